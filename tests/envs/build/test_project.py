import subprocess

import pytest

from runner.analysis.errors import UserError
from runner.envs import distributions
from runner.envs.build import requirements
from runner.envs.build.checkout import Checkout
from runner.envs.environment import portable
from runner.envs.tools import uv
from tests.projects import make_project, shell


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNER_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(folder := make_project(tmp_path))
    return folder


def test_the_working_tree_is_what_git_tracks_or_would_add(project, tmp_path):
    shell(
        "git init -q inner && cd inner && touch part.c && git add . && git commit -qm 1", tmp_path
    )
    shell(
        "git -c protocol.file.allow=always submodule -q add ../inner && git commit -qm 2", project
    )
    (project / ".gitignore").write_text("")  # Runs and bytecode are left out even so.
    checkout, said = Checkout.here(), []
    before = checkout.digest()
    shell("mkdir -p runs/1 && touch runs/1/run.json runs/1/report.txt src/a.pyc", project)
    assert checkout.digest() == before
    shell("echo secret > .gitignore; touch secret 'src/né w.py'; rm tests/test_speed.py", project)
    assert checkout.digest() != before

    def copied(commit, name):
        checkout.copy(commit, tmp_path / name, said.append)
        files = (file.relative_to(tmp_path / name) for file in (tmp_path / name).rglob("*"))
        return {str(file) for file in files if file.suffix and ".git" not in file.parts}

    common = {"pyproject.toml", "src/words.py", "inner/part.c"}
    assert copied(None, "tree") == common | {"src/né w.py"}
    assert copied(checkout.commit("main"), "main") == common | {"tests/test_speed.py"}
    assert not said

    shell("git submodule -q deinit inner", project)
    assert copied(None, "uninitialised") == common | {"src/né w.py"}
    assert "the submodule inner" in said[0] and not [*(project / "inner").iterdir()]


@pytest.mark.heavy
@pytest.mark.parametrize("order", [1, -1])
def test_both_sides_get_a_version_that_only_one_of_them_asks_for(project, order):
    head = '[project]\nname = "words"\nversion = "1"\noptional-dependencies.bench = ["iniconfig"]\n'
    (project / "pyproject.toml").write_text(head + 'dependencies = ["six<1.17"]')
    shell("git commit -qam 2", project)
    (project / "pyproject.toml").write_text(head + 'dependencies = ["six"]')
    sides = requirements.resolve(["git:main", "git:"][::order], print, [".[bench]"])
    one, other = map(distributions.installed, sides)
    assert one == other and one["six"] == "1.16.0" and "iniconfig" in one


@pytest.mark.heavy
def test_a_wheel_stands_beside_other_requirements(project, tmp_path, monkeypatch):
    uv.build_wheel(project, project / "my dist", uv.OWN_PYTHON, tmp_path / "log", {})
    spec = portable("'my dist/words-1-py3-none-any.whl' iniconfig")
    monkeypatch.chdir(tmp_path)
    [built] = requirements.resolve([spec], print, ["six"])
    assert subprocess.run([built.python, "-c", "import words, iniconfig, six"]).returncode == 0


@pytest.mark.heavy
def test_an_extra_that_the_project_lacks_is_refused(project):
    with (project / "pyproject.toml").open("a") as file:
        file.write("optional-dependencies.bench = []")
    with pytest.raises(UserError, match="words has no extra bnech; it has bench"):
        requirements.resolve(["git:"], print, [".[bnech]"])
    with pytest.raises(UserError, match="a side must be git:"):
        requirements.resolve(["six==1.16.0"], print, [".[bench]"])


BACKEND = """
import os, zipfile
def build_wheel(folder, *_, **__):
    os.environ.get("WORDS_USE_SIMD")
    with zipfile.ZipFile(os.path.join(folder, name := "words-1-py3-none-any.whl"), "w") as wheel:
        about = "words-1.dist-info/"
        wheel.writestr(about + "METADATA", "Metadata-Version: 2.1\\nName: words\\nVersion: 1")
        wheel.writestr(about + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(about + "RECORD", "")
    return name
"""


@pytest.mark.heavy
def test_a_wheel_is_kept_until_its_compiler_flags_or_build_requirements_change(
    project, tmp_path, index, monkeypatch
):
    (project / "setup.py").write_text(BACKEND)
    with (project / "pyproject.toml").open("a") as file:
        file.write('[build-system]\nrequires = ["tiny"]\n')
        file.write('build-backend = "setup"\nbackend-path = ["."]')
    shell("git add . && git commit -qm 2", project)
    monkeypatch.setenv("PIP_INDEX_URL", index("a", 1))
    (compiler := tmp_path / "my-cc").write_text("#!/bin/sh\necho 1")
    compiler.chmod(0o755)
    monkeypatch.setenv("CC", str(compiler))

    def is_built_again(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        requirements.resolve(["git:main"], (said := []).append)
        return any("building a wheel" in line for line in said)

    assert is_built_again() and not is_built_again(SOME_JOB_ID="7")
    assert is_built_again(CFLAGS="-O0") and is_built_again(WORDS_USE_SIMD="0")
    compiler.write_text("#!/bin/sh\necho 2")
    assert is_built_again()
    index("a", 2)
    assert is_built_again()

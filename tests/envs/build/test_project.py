import subprocess

import pytest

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
    checkout = Checkout.here()
    before = checkout.digest()
    shell("mkdir -p runs/1 && touch runs/1/run.json runs/1/report.txt src/a.pyc", project)
    assert checkout.digest() == before
    shell("echo secret > .gitignore; touch secret 'src/né w.py'; rm tests/test_speed.py", project)
    assert checkout.digest() != before

    def copied(commit, name):
        checkout.copy(commit, tmp_path / name)
        files = (each.relative_to(tmp_path / name) for each in (tmp_path / name).rglob("*"))
        return {str(each) for each in files if each.suffix and ".git" not in each.parts}

    common = {"pyproject.toml", "src/words.py", "inner/part.c"}
    assert copied(None, "tree") == common | {"src/né w.py"}
    assert copied(checkout.commit("main"), "main") == common | {"tests/test_speed.py"}


@pytest.mark.heavy
@pytest.mark.parametrize("order", [1, -1])
def test_both_sides_get_a_version_that_only_one_of_them_asks_for(project, order):
    head = '[project]\nname = "words"\nversion = "1"\noptional-dependencies.bench = ["iniconfig"]\n'
    (project / "pyproject.toml").write_text(head + 'dependencies = ["six<1.17"]')
    shell("git commit -qam 2", project)
    (project / "pyproject.toml").write_text(head + 'dependencies = ["six"]')
    sides = requirements.resolve(["git:main", "git:"][::order], print, [".[bench]"])
    one, other = map(uv.installed, sides)
    assert one == other and "six==1.16.0" in one and any("iniconfig" in each for each in one)


@pytest.mark.heavy
def test_a_wheel_stands_beside_other_requirements(project, tmp_path, monkeypatch):
    uv.build_wheel(project, project / "my dist", uv.OWN_PYTHON, tmp_path / "log", {})
    spec = portable("'my dist/words-1-py3-none-any.whl' iniconfig")
    monkeypatch.chdir(tmp_path)
    [built] = requirements.resolve([spec], print, ["six"])
    assert subprocess.run([built.python, "-c", "import words, iniconfig, six"]).returncode == 0

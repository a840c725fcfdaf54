"""docs/pull-requests.md, on a real repository."""

import pytest

import runner as api
from benchmarks.planting import layered, site_packages
from tests.projects import SLOWER, make_project, shell
from tests.support import PYTHON, runner

COMPARE = "runner compare --ref git:main --new git: --require pytest-benchmark --threshold 100% "
PYTEST = "--collect b.json -- pytest --benchmark-json=b.json --benchmark-max-time=0.02"


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path)


@pytest.mark.heavy
def test_sides_that_both_import_the_checkout_do_not_pass(project):
    (project / "src" / "words.py").write_text(SLOWER)
    ran = shell(f"{COMPARE} {PYTEST} -o pythonpath=src", project)
    assert ran.refused(3, "both sides imported words from", "src/words.py", "-o pythonpath=")
    assert ran.report["status"] == 3 and "both sides imported" in ran.notes
    e2e = "runner e2e --ref git:main --new git: --setup 'import words' --stmt 'words.count([])'"
    assert shell(f"PYTHONPATH=src {e2e}", project).refused(3, "both sides imported words")


@pytest.mark.heavy
def test_sides_that_both_import_a_third_environments_copy_do_not_pass(project, tmp_path):
    own = layered(PYTHON, tmp_path / "own")
    (site_packages(own) / "words.py").write_text(SLOWER)
    harness = tmp_path / "own" / "bin" / "harness"
    harness.write_text(f"#!{harness.parent}/python\nimport words; print('cuda eval count 2.000x')")
    harness.chmod(0o755)
    ran = shell(
        f"PATH={harness.parent}:$PATH runner compare --ref git:main --new git: -- harness", project
    )
    assert ran.refused(3, "both sides imported words from", "own/lib", "--require")


@pytest.mark.heavy
def test_a_benchmark_that_the_base_cannot_run_is_new(project):
    with (project / "src" / "words.py").open("a") as file:
        file.write("def longest(words): return max(words, key=len)\n")
    test = "from words import longest\ndef test_longest(benchmark): benchmark(longest, ['a'])"
    (project / "tests" / "test_longest.py").write_text(test)
    ran = shell(f"{COMPARE} {PYTEST} --continue-on-collection-errors", project)
    assert (ran.status, sorted(ran.verdicts)) == (0, ["new", "same"]), ran.err
    assert "in 1 benchmark, 1 new" in ran.out and "FAILED" not in ran.out
    ran = shell(f"{COMPARE} {PYTEST}", project)
    assert (ran.status, ran.verdicts) == (3, ["new", "new"]), ran.err
    assert "nothing was compared" in ran.out and "no known format" not in ran.out


@pytest.mark.heavy
def test_a_model_beside_the_source_uses_each_sides_copy_and_is_bisected(project, monkeypatch):
    model = "import words\ndef build(device): return lambda: words.count(list(range(300)))"
    (project / "src" / "step.py").write_text(model)
    history = "git add . && git commit -qm 1; git commit -q --allow-empty -m 2; "
    history += (
        f"echo '{SLOWER}' > src/words.py; git commit -qam 3; git commit -q --allow-empty -m 4"
    )
    (project / "pyproject.toml").write_text(
        '[project]\nname = "words"\nversion = "1"\n[tool.setuptools]\npy-modules = ["words"]\n'
        'package-dir = {"" = "src"}\n'
    )
    shell(history, project)
    monkeypatch.chdir(project)
    report = api.model("src/step.py", ref="git:HEAD~3", new="git:", threshold="90%")
    assert report.status == 1 and "in the Python function <listcomp> (words.py)" in repr(report)
    [found], culprit = api.bisect(report), shell("git rev-parse HEAD~1", project).out.strip()
    assert (found.first_slow, found.commit, found.title) == (f"git:{culprit[:10]}", culprit, "3")


@pytest.mark.heavy
def test_what_cannot_be_built_from_is_named(project, tmp_path):
    def refusal(folder, revision="main"):
        return runner("e2e", "--ref", f"git:{revision}", "--new", "git:", "--stmt", "1", cwd=folder)

    shell(f"git clone -q --depth 1 file://{project} shallow; git clone -q words whole", tmp_path)
    assert refusal(tmp_path / "shallow").refused(2, "shallow clone", "fetch-depth: 0")
    assert refusal(tmp_path).refused(2, "needs a git repository")
    shell("git checkout -qb other; git branch -qD main", tmp_path / "whole")
    assert refusal(tmp_path / "whole").refused(2, "did you mean git:origin/main?")
    assert refusal(project, "--help").refused(2, "has no revision --help")
    (project / "pyproject.toml").unlink()
    assert refusal(project / "src").refused(2, "no pyproject.toml or setup.py")

"""Tests that are benchmarks, with no plugin for them installed."""

import json
import textwrap

import pytest

from runner.envs.build.checkout import Checkout
from runner.sources.suites.places import suite_of
from runner.worker.suites.pytest_options import without_hindrances
from tests.projects import make_project, shell
from tests.support import PYTHON, runner

CONFTEST = """
import os, pytest
@pytest.fixture(scope="session")
def steps():
    with open("made.log", "a") as log: print(os.getpid(), file=log)
    return 2000
def pytest_benchmark_update_machine_info(config, machine_info): pass
def pytest_collection_modifyitems(config, items):
    assert not config.getoption("--benchmark-skip")
"""
SETTINGS = (
    "[pytest]\naddopts = --benchmark-columns min --benchmark-skip -n 4 --cov=x -m 'not benchmark'"
)


@pytest.fixture
def suite(tmp_path, e2e):
    def run(code, threshold, **files):
        header = "import os, pytest\nNEW = 'NEW' in os.environ\n"
        (tmp_path / "tests").mkdir()
        (tmp_path / "pytest.ini").write_text(SETTINGS)
        files |= {"conftest": CONFTEST, "test_speed": header + textwrap.dedent(code)}
        for name, text in files.items():
            (tmp_path / "tests" / f"{name}.py").write_text(text)
        sides = "--ref", PYTHON, "--new-var", "NEW=1", "--threshold", threshold
        return e2e(*sides, "--pytest", "tests", cwd=tmp_path)

    return run


def verdicts(ran):
    return {case["stmt"].partition("::")[2]: case["verdict"] for case in ran.cases}


@pytest.mark.heavy
def test_the_fixture_the_mark_and_pedantic_rounds_are_timed(suite, tmp_path):
    code = """
    from pytest_codspeed import BenchmarkFixture
    @pytest.mark.parametrize("kind", ["list", "set"])
    @pytest.mark.parametrize("maker", [range], ids=["lazy"])
    def test_total(benchmark: BenchmarkFixture, steps, kind, maker):
        items = maker(steps * (9 if NEW and kind == "set" else 1))
        assert benchmark(sum, items) == sum(items) and benchmark.stats.stats.mean > 0
    @pytest.mark.benchmark
    def test_whole(steps):
        assert sum(range(steps * (9 if NEW else 1)))
    def test_rounds(benchmark, steps):
        calls = []
        def target(items): calls.append(items.pop()); sum(range(steps))
        benchmark.pedantic(target, setup=lambda: (([1],), {}), rounds=3)
        assert calls == [1, 1, 1]
    def test_no_benchmark(): os.abort()
    """
    ran = suite(code, "100%")
    assert verdicts(ran) == {
        "test_total[lazy-list]": "same",
        "test_total[lazy-set]": "slower",
        "test_whole": "slower",
        "test_rounds": "same",
    }, ran.err
    rules = {finding["op"]: finding["rule"] for finding in ran.report["findings"]}
    assert rules["tests/test_speed.py::test_total"] == "kind=set, maker=lazy"
    made = (tmp_path / "made.log").read_text().split()
    assert len(made) == len(set(made))
    assert not [*tmp_path.glob("**/__pycache__"), *tmp_path.glob(".pytest_cache")]


@pytest.mark.heavy
def test_an_assertion_that_fails_on_new_is_a_failure_and_the_rest_goes_on(suite):
    code = """
    def test_wrong(benchmark): assert benchmark(lambda: sum(range(500)) + NEW) == 124750
    def test_wrong_rounds(benchmark): assert not benchmark.pedantic(lambda: NEW)
    @pytest.mark.benchmark
    def test_wrong_whole(): assert not NEW
    @pytest.mark.skip(reason="too slow")
    def test_skipped(benchmark): pass
    def test_crashes(benchmark): benchmark(os.abort)
    def test_good(benchmark): benchmark(sum, range(500))
    """
    ran = suite(
        code, "200%", test_absent="import nowhere  # benchmark", test_other="import nowhere"
    )
    sides = {case["stmt"].partition("::test_")[2]: case["side"] for case in ran.cases}
    assert sides == dict.fromkeys(["wrong", "wrong_rounds", "wrong_whole"], "new") | {
        "skipped": "both",
        "crashes": "both",
        "good": None,
    }, ran.err
    assert ran.status == 1 and "124751 == 124750" in ran.out
    left_out = {gap["op"]: gap["reason"] for gap in ran.report["coverage"]["left_out"]}
    assert "nowhere" in left_out["tests/test_absent.py"] and "tests/test_other.py" not in left_out


@pytest.mark.heavy
def test_a_suite_inside_the_package_is_found_shared_by_the_sides_and_bisected(tmp_path):
    project = make_project(tmp_path)
    script = """
    git rm -qr tests; mkdir -p src/words/tests; git mv src/words.py src/words/core.py
    touch src/words/__init__.py src/words/tests/__init__.py src/words/conftest.py
    echo 'def test_count(benchmark): raise SystemExit' > src/words/tests/test_speed.py
    git add .; git commit -qm Package
    echo 'def count(words): return len({words[words.index(w)] for w in words})' > src/words/core.py
    git commit -qam 'Keep the first (#5)'
    echo 'WORDS = list(range(200))' > src/words/tests/data.py
    printf 'from ..core import count\\nfrom .data import WORDS\\n' > src/words/tests/test_speed.py
    echo 'def test_count(benchmark): benchmark(count, WORDS)' >> src/words/tests/test_speed.py
    runner e2e --ref git:HEAD~1 --new git:HEAD --threshold 100%
    """
    ran = shell(script, project)
    assert ran.status == 1 and "--pytest src/words/tests/test_speed.py" in ran.err, ran.err
    assert ran.report["causes"][0]["function"] == {"name": "count", "file": "words/core.py"}
    found = runner("bisect", ran.folder, "--format", "json", cwd=project)
    assert json.loads(found.out)["pull_request"] == 5, found.err


def test_a_projects_suite_is_found_by_its_files(tmp_path):
    project = make_project(tmp_path)
    checkout = Checkout(project, project.relative_to(project))
    (project / "tests" / "test_more.py").write_text("@pytest.mark.benchmark\ndef test_it(): pass")
    assert suite_of(checkout) == ("pytest", project / "tests")
    (project / "src" / "asv.conf.jsonc").touch()
    assert suite_of(checkout) == ("asv", project / "src")


def test_only_options_that_would_hinder_are_dropped():
    given = (
        "-ra --benchmark-sort mean -m slow -nauto -k not_bench --cov pkg --import-mode=importlib"
    )
    kept = ["-ra", "-m", "slow", "--import-mode=importlib", "tests"]
    assert without_hindrances([*given.split(), "tests"]) == kept

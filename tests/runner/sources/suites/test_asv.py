"""asv suites, as projects write them. A variable tells the sides apart."""

import json
import subprocess
import textwrap

import pytest

from runner.analysis.errors import UserError
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import FORMATS, render
from runner.sources.suites.places import asv_suite
from tests.projects import variables
from tests.support import PYTHON, runner

LIBRARY = """
import os
NEW = "NEW" in os.environ
def work(steps):
    return sum(range(steps))
def total(values, kind):
    return work(len(values) * (8 if NEW and kind is object else 1))
"""
CONFIGURATION = """{
    // Comments and a last comma are usual.
    "project": "tables", "benchmark_dir": "bench",
    "matrix": {"env_nobuild": {"SIZE": ["2000", "9"]}},
}"""


@pytest.fixture
def suite(tmp_path, e2e):
    def run(*options, threshold="60%", **files):
        (folder := tmp_path / "bench").mkdir(exist_ok=True)
        (tmp_path / "tables.py").write_text(LIBRARY)
        (tmp_path / "asv.conf.json").write_text(CONFIGURATION)
        for name, code in {"__init__": "", **files}.items():
            header = "import os, time\nfrom tables import *\n" * bool(code)
            (folder / f"{name}.py").write_text(header + textwrap.dedent(code))
        sides = "--ref", PYTHON, "--new-var", "NEW=1", "--threshold", threshold
        return e2e(*sides, "--asv", tmp_path, *options, cwd=tmp_path)

    return run


def verdicts(ran):
    return {case["stmt"]: case["verdict"] for case in ran.cases if case["metric"] != "fresh-input"}


@pytest.mark.heavy
def test_a_slowdown_has_its_parameters_its_cause_and_one_command(suite, tmp_path):
    code = """
    class Totals:
        params = [[int, float, object], [1, 2]]
        param_names = ["dtype", "factor"]
        def setup(self, dtype, factor):
            self.values = [0] * factor * int(os.environ["SIZE"])
        def time_total(self, dtype, factor):
            total(self.values, dtype)
    """
    ran = suite(sums=code)
    [finding] = ran.report["findings"]
    assert (ran.status, finding["op"], finding["rule"]) == (
        1,
        "sums.Totals.time_total",
        "dtype=object",
    )
    assert ran.cases[0]["features"].items() >= {"dtype": "int", "factor": 1}.items()
    assert ran.report["causes"][0]["function"] == {"name": "work", "file": "tables.py"}
    for name in FORMATS.keys() - {"cases"}:
        assert "Totals" in render(Summary(ran.run), name)
    assert not list(tmp_path.glob("bench/__pycache__"))

    script = ran.folder / finding["reproducer"]
    assert f"reproduce: {script.read_text().splitlines()[-1]}\n" in ran.out
    shown = subprocess.run(["sh", script], cwd=tmp_path, env=variables(), capture_output=True)
    assert shown.returncode == 1 and b"; 1 case, " in shown.stdout

    again = runner("again", ran.folder, finding["cases"][0], "--format", "json", cwd=tmp_path)
    assert [case["verdict"] for case in json.loads(again.out)["cases"]] == ["slower"]
    (tmp_path / "a.toml").write_text('[[accept]]\nop = "*.time_total"\nup_to = 99\nreason = "so"')
    assert suite("--op", "*object*", "--accept", "a.toml", sums=code).status == 0


@pytest.mark.heavy
def test_each_kind_of_benchmark_is_judged_by_its_own_figure(suite):
    code = """
    def mem_list(): return [None] * (90 if NEW else 9)
    def mem_same(): return [None] * 9
    class Peak:
        def setup(self): self.held = b"1" * (10**8 if NEW else 1)
        def peakmem_with_setup(self): pass
    def track_errors(): return 3 if NEW else 0
    track_errors.unit = "errors"
    def track_score(): return -2.0 if NEW else -0.5
    track_score.higher_is_better = True
    def track_loss(): return -2.0 if NEW else -0.5
    def timeraw_start(): return f"time.sleep({0.02 if NEW else 0.002})", "import time"
    """
    ran = suite(kinds=code)
    slower = "mem_list", "Peak.peakmem_with_setup", "track_errors", "track_score", "timeraw_start"
    assert verdicts(ran) == {f"kinds.{name}": "slower" for name in slower} | {
        "kinds.mem_same": "same",
        "kinds.track_loss": "faster",
    }
    page = render(Summary(ran.run), "html")
    assert "0 -&gt; 3 errors" in page and "-0.5 -&gt; -2" in page


@pytest.mark.heavy
def test_each_call_meets_what_its_set_ups_made_and_a_cache_is_made_once(suite, tmp_path):
    code = f"""
    from asv_runner.benchmarks.mark import SkipNotImplemented, skip_for_params
    def note(word):
        with open({str(tmp_path / "log")!r}, "a") as log: print(word, file=log)
    def setup(*_): os.environ["ORDER"] = "module"
    class Cached:
        params = [1, 2]
        def setup_cache(self):
            note("cache"); open("made", "w").close()
            return {{"size": 500}}
        def setup(self, cache, n):
            assert os.environ["ORDER"] == "module" and os.path.exists("made")
            note("setup")
        def teardown(self, cache, n): note("teardown")
        def time_it(self, cache, n): work(cache["size"])
    class Changing:
        def setup(self): self.items, self.file = [1], open(os.devnull)
        def teardown(self): self.file.close()
        def time_pop(self): self.items.pop(); work(500)
        def time_close(self): self.file.read(); self.file.close(); work(500)
    class Once:
        number = 1
        def setup(self): open("token", "w").close()
        def time_it(self): assert os.path.exists("token") or os.abort(); os.remove("token")
    class Skips:
        params = ["set-up", "body", "mark"]
        def setup(self, where):
            if where == "set-up": raise NotImplementedError
        @skip_for_params([("mark",)])
        def time_it(self, where): raise SkipNotImplemented("no")
    """
    ran = suite(rules=code, threshold="200%")
    found = verdicts(ran)
    assert [found.pop(name) for name in list(found) if "Skips" in name] == ["skipped"] * 3
    assert (ran.status, list(found.values())) == (0, ["same"] * 5), ran.out
    log = (tmp_path / "log").read_text().split()
    assert log.count("cache") == 2 and log.count("setup") == log.count("teardown")
    timed = [own for own in ran.measurements if "Cached" in ran.run.cases[own.case].op]
    assert log.count("setup") < sum(own.ref.calls * len(own.order) for own in timed)


@pytest.mark.heavy
def test_a_cost_that_only_a_call_after_its_set_up_pays_is_found(suite):
    code = """
    import functools
    class Lookup:
        def setup(self): self.index = functools.cache(lambda: work(400_000 if NEW else 40_000))
        def time_get(self): self.index()
    """
    [finding] = suite(caches=code).report["findings"]
    assert (finding["kind"], finding["metric"]) == ("slower", "fresh-input")


@pytest.mark.heavy
def test_a_broken_benchmark_costs_only_itself_and_is_listed(suite):
    code = """
    def time_good(): work(500)
    def time_crashes(): os.abort()
    def time_hangs(): time.sleep(600)
    time_hangs.timeout = 0.3
    def time_raises_on_new(): assert not NEW
    class Unmade:
        def __init__(self): raise ValueError("no data")
        def time_it(self): pass
    def time_dropped(n): pass
    time_dropped.params = [1] if NEW else [1, 2]
    """
    added = "assert NEW\ndef time_it(): pass"
    ran = suite(
        most=code, absent="import nowhere", crash="os.abort()", added=added, threshold="200%"
    )
    assert verdicts(ran) == {
        "added.time_it": "new",
        "most.time_good": "same",
        "most.time_crashes": "failed",
        "most.time_hangs": "failed",
        "most.time_raises_on_new": "failed",
        "most.time_dropped(1)": "same",
    }
    assert ran.report["gate"]["reasons"] == ["most.time_raises_on_new fails on new: AssertionError"]
    left_out = {gap["op"]: gap["reason"] for gap in ran.report["coverage"]["left_out"]}
    assert "nowhere" in left_out["absent.py"] and "SIGABRT" in left_out["crash.py"]
    assert "no data" in left_out["most.Unmade.time_it"] and "timeout" in left_out["most.time_hangs"]
    assert left_out["most.time_dropped(2)"] == "new has removed it" and "absent.py" in ran.out


def test_a_benchmark_that_writes_to_its_parameter_is_found_again(suite):
    code = """
    class Filling:
        params = [[[0], [0, 0]]]
        def time_first(self, values): values[0] += 1
        def time_second(self, values): values[0] += 1
    """
    ran = suite("--cpu-workers=1", threshold="300%", filling=code)
    assert len(ran.cases) == 4 and not ran.run.failures, ran.out


def test_a_name_that_the_suite_lacks_is_refused(suite):
    ran = suite("--op", "time_totl", sums="def time_total(): pass")
    assert ran.refused(2, "did you mean sums.time_total?")


@pytest.mark.parametrize("named", [".", "asv.conf.json", "bench"])
def test_a_suite_is_named_by_its_project_its_configuration_or_its_folder(tmp_path, named):
    (tmp_path / "bench").mkdir()
    (tmp_path / "bench" / "a.py").touch()
    (tmp_path / "asv.conf.json").write_text(CONFIGURATION, "utf-8-sig")
    found, _ = asv_suite(tmp_path / named)
    assert (found.path, found.variables["SIZE"]) == (str(tmp_path / "bench"), "2000")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "asv.conf.json: "),
        ("[]", "no configuration"),
        ("{}", "no Python file"),
        ('{"default_benchmark_timeout": NaN}', "default_benchmark_timeout takes a time"),
    ],
)
def test_a_bad_configuration_is_named(tmp_path, text, words):
    (tmp_path / "asv.conf.json").write_text(text)
    with pytest.raises(UserError, match=words):
        asv_suite(tmp_path)

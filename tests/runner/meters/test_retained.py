"""`--metric retained`, and a sweep's screen for leaks."""

import pytest

from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import End, Measurement, Stage, Timings
from runner.analysis.runs.run_folder import create_run
from tests.analysis.made_up import case, manifest
from tests.support import PYTHON

SUITE = '''
from runner import operator

SETUP = """
import ctypes, functools, time
malloc = ctypes.CDLL(None).malloc
def holding(size):
    return functools.lru_cache(size)(lambda number: bytes(1000))
small, unbounded, kept = holding(500), holding(None), []
"""

def case(name, stmt):
    def function(draw):
        draw.tensor("x", shape=[1000], contiguous=True)
        return stmt
    return operator("numpy", name=name, dtypes=["float64"], setup=SETUP)(function)

operators = [
    case("python", "new and kept.append(bytearray(1000))"),
    case("native", "new and malloc(2000) and None"),
    case("reference", "new and ctypes.pythonapi.Py_IncRef(ctypes.py_object(x)) and None"),
    case("small", "new and ctypes.pythonapi.Py_IncRef(ctypes.py_object(x[:1].copy())) and None"),
    case("unbounded", "(unbounded if new else small)(time.perf_counter_ns())"),
    case("cache", "small(time.perf_counter_ns()) if new else bytes(1000)"),
    case("cycles", "a = [x.copy()]; new and a.append(a)"),
    case("both", "kept.append(bytearray(1000))"),
]
'''


@pytest.mark.heavy
def test_leaks_are_told_from_caches_garbage_and_old_leaks(e2e, tmp_path):
    (suite := tmp_path / "suite.py").write_text(SUITE)
    sides = "--ref", PYTHON, "--ref-setup", "new = 0", "--new-setup", "new = 1"
    ran = e2e(*sides, "--suite", suite, "--metric=retained", "--cases=1", "--no-hunt")
    kept = {case["op"]: case["new_bytes"] for case in ran.cases if case["verdict"] == "slower"}
    expected = {"python": 1060, "native": 2016, "reference": 8100, "small": 120, "unbounded": 1150}
    assert kept == pytest.approx(expected, rel=0.15), ran.out
    assert ran.verdicts.count("same") == 3
    findings = {finding["op"]: finding for finding in ran.report["findings"]}
    assert "it never releases x" in findings["reference"]["causes"]
    assert "malloc" in findings["native"]["causes"][0]
    assert all(finding["reproduced"] for finding in findings.values())


def test_the_report_says_how_much_a_call_keeps(e2e):
    setup = "import ctypes\nhold = lambda a: ctypes.pythonapi.Py_IncRef(ctypes.py_object(a)) and 0"
    options = "--setup", f"{setup}\ndata = np.ones(125_000)", "--metric=retained"
    ran = e2e("--ref", PYTHON, *options, "--stmt", "len(data) and 0", "--new-stmt", "hold(data)")
    assert (ran.status, "hold(data) is leaking 1.00 MB a call" in ran.out) == (1, True), ran.out
    assert "never releases data" in ran.out and "1001x" not in ran.out


def test_a_leak_that_only_one_of_two_pairs_saw_is_not_ruled_out(tmp_path):
    seen = {"clean": [(0, 0)], "better": [(9e3, 0), (0, 0)], "doubt": [(4e3, 5e3), (4e3, 4e3)]}
    once = Timings(1, (1e-6,))
    with create_run(tmp_path, manifest(metrics=[Metric.RETAINED])) as writer:
        for op, pairs in seen.items():
            writer.append(own := case(0, op, metric=Metric.RETAINED))
            for pair, (ref, new) in zip("ab", pairs, strict=False):
                kept = Metric.RETAINED.gauged({"ref": {"retained": ref}, "new": {"retained": new}})
                taken = Measurement(own.id, Stage.SCREEN, "r", once, once, pair=pair, gauged=kept)
                writer.append(taken)
        writer.append(End(1.0))
    headline = " ".join(render(Summary(writer.run), "text").split())
    assert "no new leak in 2 operators, 1 with no verdict" in headline


@pytest.mark.heavy
def test_a_sweep_screens_for_leaks(e2e):
    plant = "kept, plain = [], np.flip\nnp.flip = lambda *a, **k: (keep(kept), plain(*a, **k))[1]"
    sides = "--ref-setup", "keep = id", "--new-setup", "keep = lambda k: k.append(bytearray(999))"
    options = "--all", "--op=flip", "--op=ravel", "--library=numpy", "--threshold=300%"
    ran = e2e("--ref", PYTHON, "--setup", plant, *sides, *options)
    assert [(own["op"], own["metric"]) for own in ran.report["findings"]] == [("flip", "retained")]
    assert (ran.status, "leaking" in ran.out.splitlines()[0]) == (1, True), ran.out

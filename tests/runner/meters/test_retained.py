"""`--metric retained`, and a sweep's screen for leaks."""

import pytest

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


@pytest.mark.heavy
def test_a_sweep_screens_for_leaks(e2e):
    plant = "kept, plain = [], np.flip\nnp.flip = lambda *a, **k: (keep(kept), plain(*a, **k))[1]"
    sides = "--ref-setup", "keep = id", "--new-setup", "keep = lambda k: k.append(bytearray(999))"
    options = "--all", "--op=flip", "--op=ravel", "--library=numpy", "--threshold=300%"
    ran = e2e("--ref", PYTHON, "--setup", plant, *sides, *options)
    assert [(own["op"], own["metric"]) for own in ran.report["findings"]] == [("flip", "retained")]
    assert (ran.status, "leaking" in ran.out.splitlines()[0]) == (1, True), ran.out

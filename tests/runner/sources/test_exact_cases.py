"""Whole runs of cases from a file."""

import json

from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.settings import Settings
from runner.sources.selection import select
from tests.support import PYTHON


def test_exact_cases_are_taken_as_given(e2e, tmp_path):
    lines = [
        {"op": "sort", "inputs": [{"shape": [4, 5, 6, 7], "dtype": "int16"}], "args": {"dim": -1}},
        {"stmt": "assert x.strides == (4, 4) and x[1, 0] == x[0, 1]; np.sum(x)",
         "inputs": [{"shape": [9, 9], "dtype": "float32", "strides": [1, 1]}]},
        {"stmt": "assert w.strides == (0, 8) and a.shape == (); a * w * k", "args": {"k": 0.5},
         "inputs": {"w": {"shape": [3, 8], "dtype": "float64", "strides": [0, 1]},
                    "a": {"shape": [], "dtype": "float64"}}},
    ]  # fmt: skip
    file = tmp_path / "cases.jsonl"
    file.write_text("\r\n\r\n".join(map(json.dumps, lines)), encoding="utf-16")
    ran = e2e("--ref", PYTHON, "--new", PYTHON, "--cases-from", file, "--threshold", "60%")
    assert ran.verdicts == ["same"] * 3
    assert (ran.cases[0]["stmt"], ran.cases[0]["params"]["shape"]) == (
        "np.sort(x, axis=3)",
        [4, 5, 6, 7],
    )


def test_calls_are_written_back_with_their_ids(e2e, tmp_path):
    x = {"shape": [300], "dtype": "float64", "offset": 1}
    take = {"function": "numpy.take", "args": [{"input": "x"}, {"input": "y"}]}
    lines = [
        {"call": take, "inputs": [x, {"shape": [n], "dtype": "int64", "stored": list(range(n))}]}
        for n in (0, 3, 300)
    ]
    lines += [
        {"call": {"function": "numpy.ndarray.dot", "args": take["args"]}, "weight": 12,
         "inputs": [x, {**x, "offset": 9, "shares": "x"}]},
        {"call": {"function": "numpy.full", "args": [9, {"scalar": ["float32", {"float": "nan"}]}]},
         "makes": {"dtype": "float32", "shape": [9]}},
    ]  # fmt: skip
    file = tmp_path / "cases.jsonl"
    file.write_text("\n".join(map(json.dumps, lines)))
    ran = e2e("--ref", PYTHON, "--new", PYTHON, "--cases-from", file, "--check-only")
    assert ran.status == 0, ran.err
    assert not ran.run.failures
    file.write_text(render(Summary(ran.run), "cases"))
    for source in (file, ran.folder):
        again = select(Settings.of(cases_from=str(source))).cases(["cpu"], print)
        assert {each.id: each for each in again} == ran.run.cases

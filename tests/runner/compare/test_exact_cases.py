"""Whole runs of cases from a file."""

import json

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

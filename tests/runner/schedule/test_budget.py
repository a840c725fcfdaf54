"""Runs that have less time than they need."""

import json

import pytest

from tests.support import ITSELF, PYTHON


def test_the_budget_is_a_deadline_and_leaves_honest_undecideds(e2e):
    ran = e2e(
        *ITSELF, "--stmt", "import time; np, x; time.sleep(600)", "--cases", 2, "--budget", "2s"
    )
    assert (ran.status, ran.verdicts) == (3, ["undecided", "undecided"])
    assert "budget ended" in ran.out


@pytest.mark.heavy
def test_a_short_budget_covers_cases_before_it_repeats_them(e2e):
    ran = e2e(*ITSELF, "--op", "add", "--library", "numpy", "--cases", 3000, "--budget", "4s")
    unchanged = [e for e in ran.run.measurements.values() if not e or abs(e[0].sample[0]) < 0.5]
    assert set(map(len, unchanged)) == {0, 1}
    assert "got no measurement" in ran.notes


@pytest.mark.heavy
def test_a_large_change_is_confirmed_though_the_budget_leaves_cases_unmeasured(e2e, tmp_path):
    line = {"library": "numpy", "stmt": "np.sum(x)", "inputs": [{"shape": [9], "dtype": "int8"}]}
    lines = [{**line, "seed": seed} for seed in range(3000)]
    slow = {
        **line,
        "stmt": "for _ in range(repeats): np.sum(x)",
        "inputs": [{"shape": [1], "dtype": "int8"}],
    }
    (tmp_path / "cases").write_text("\n".join(map(json.dumps, [*lines, slow])))
    sides = ("--ref", PYTHON, "--ref-setup", "repeats = 1", "--new-setup", "repeats = 7")
    ran = e2e(*sides, "--cases-from", tmp_path / "cases", "--threshold", "40%", "--budget", "10s")
    assert (ran.status, ran.verdicts[-1]) == (1, "slower")
    assert "got no measurement" in ran.notes

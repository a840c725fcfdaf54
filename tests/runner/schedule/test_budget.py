"""Runs that have less time than they need."""

from tests.support import ITSELF


def test_the_budget_is_a_deadline_and_leaves_honest_undecideds(e2e):
    ran = e2e(*ITSELF, "--stmt", "import time; np; time.sleep(600)", "--cases", 2, "--budget", "2s")
    assert (ran.status, ran.verdicts) == (3, ["undecided", "undecided"])
    assert "budget ended" in ran.out


def test_a_short_budget_covers_cases_before_it_repeats_them(e2e):
    ran = e2e(*ITSELF, "--op", "add", "--library", "numpy", "--cases", 3000, "--budget", "4s")
    assert {each["pairs"] for each in ran.cases} == {0, 1}
    assert "got no measurement" in ran.notes

import math

import pytest

from runner.analysis.runs.metrics import gauged_peaks, peak_values
from runner.analysis.verdicts.exact_rule import judge_exact


@pytest.mark.parametrize(
    ("ratios", "verdict", "next_stage"),
    [
        ([], "undecided", "screen"),
        ([1.04], "same", None),
        ([2], "undecided", "confirm"),
        ([2, 1.9], "slower", None),
        ([0.5, 0.5], "faster", None),
        ([2, 1], "undecided", None),
        ([2, 0.5], "undecided", None),
    ],
)
def test_one_pair_clears_a_case_and_a_change_takes_two(ratios, verdict, next_stage):
    judged = judge_exact(list(map(math.log, ratios)), 0.05)
    assert (judged.verdict, judged.next_stage) == (verdict, next_stage)


@pytest.mark.parametrize(
    ("ref", "new", "ratio"),
    [
        ((1e3, 0), (3e4, 0), 1),
        ((64e3, 0), (128e3, 0), 2),
        ((0, 0), (1e6, 1e6), 1000),
        ((1e6, 1e6), (1e6, 2.5e6), 1),
        ((1e6, 2.9e6), (1e6, 3.1e6), 1),
        ((8e6, 8e6), (4e6, 40e6), 5),
    ],
)
def test_each_gauge_has_its_floor_and_both_sides_are_read_by_one(ref, new, ratio):
    sides = (peak_values([allocated], [resident]) for allocated, resident in (ref, new))
    assert math.exp(gauged_peaks(*sides).log_ratio) == pytest.approx(ratio)

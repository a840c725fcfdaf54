import math

import pytest

from runner.analysis.external.compare import match
from runner.analysis.external.readers.entry import Better, Entry, Quantity
from runner.analysis.verdicts.decision import Verdict


def runs(name, seconds):
    return [
        Entry("pyperf", name, 1, metrics={"time": Quantity("s", [each], Better.LOWER)})
        for each in seconds
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("ref", "new", "verdict"),
    [
        ([1] * 5, [1] * 5, Verdict.SAME),
        ([0.1] * 7, [0.1] * 6, Verdict.SAME),
        ([1] * 3, [1.01] * 3, Verdict.SAME),
        ([1] * 3, [2] * 3, Verdict.SLOWER),
        ([2] * 5, [1, 1.01, 0.99, 1.02, 50], Verdict.FASTER),
        ([1] * 5, [0.5, 1, 2, 3, 4], Verdict.UNDECIDED),
    ],
)
def test_constant_samples_and_outliers_get_a_verdict(ref, new, verdict):
    [change] = match(runs("a", ref), runs("a", new), 0.05).changes
    assert change.verdict is verdict
    assert all(map(math.isfinite, (change.p_value, change.ratio, *change.interval)))


def test_a_doubtful_change_does_not_count_among_many_tests():
    ref, new = runs("a", [1, 1.1, 1.2]), runs("a", [1.3, 1.4, 1.5])
    others = [each for number in range(20) for each in runs(str(number), [1, 1.01, 1.02, 1.03])]
    assert match(ref, new, 0.05).changes[0].verdict is Verdict.SLOWER
    assert match(others + ref, others + new, 0.05).changes[0].verdict is Verdict.UNDECIDED

"""How time grows with the size, on each side."""

import pytest

from runner.analysis.findings.growth import growth_of
from runner.analysis.runs.cases import Case
from runner.analysis.runs.records import Measurement, Stage, Timings
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result
from runner.analysis.verdicts.standing import Ratio


def rung(size, ref, new):
    case = Case("op", "op(x)", (), setup=f"x = {size}", own_features={"rows": size})
    taken = Measurement(case.id, Stage.SCREEN, "r", Timings(1, [ref]), Timings(1, [new]))
    return Result(case, Verdict.SLOWER, Ratio(*[new / ref] * 3), [taken])


@pytest.mark.parametrize(
    ("ref", "new", "orders"),
    [
        (lambda n: n, lambda n: 3 * n, ("linear", "linear")),
        (lambda n: 500 + n, lambda n: 500 + n + n**2 / 10, ("linear", "quadratic")),
        (lambda n: n, lambda n: n + n**2 / 20_000, ("linear", "quadratic")),
        (lambda n: 50, lambda n: 50 + n, ("constant", "linear")),
        (lambda n: n**2, lambda n: 20 * n, ("quadratic", "linear")),
        (lambda n: 100 + n, lambda n: 1000 + n, ("linear", "linear")),
    ],
)
def test_the_order_of_each_side_is_named(ref, new, orders):
    ladder = [rung(size, ref(size) * 1e-6, new(size) * 1e-6) for size in (3, 1000, 3000, 10_000)]
    assert growth_of(ladder[-1:], ladder).orders == orders


def test_two_sizes_or_near_ones_give_no_fit():
    for sizes in ((10, 1000), (100, 200, 300)):
        ladder = [rung(size, size, 2 * size) for size in sizes]
        assert growth_of(ladder, ladder) is None

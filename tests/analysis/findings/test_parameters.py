"""The rules and the figures of benchmarks."""

import itertools
import math

import pytest

from runner.analysis.findings.parameter_regions import parameter_rules
from runner.analysis.findings.wording import parameters_text
from runner.analysis.runs.cases import Case
from runner.analysis.runs.metrics import Unit

GRID = itertools.product(["int8", "int64", "float", "bool", "str", "date", "object"], [1, 10, 100])
CASES = [Case("f", "f", (), own_features={"dtype": dtype, "n": n}) for dtype, n in GRID]


@pytest.mark.parametrize(
    ("has_changed", "rules"),
    [
        (lambda dtype, n: True, ["all parameters"]),
        (lambda dtype, n: dtype == "object", ["dtype=object"]),
        (lambda dtype, n: dtype != "object", ["dtype other than object"]),
        (lambda dtype, n: "int" in dtype and n > 1, ["dtype=int8 or int64; n=10 or 100"]),
        (lambda dtype, n: n == 1 or dtype == "str", ["n=1", "dtype=str; n=10 or 100"]),
    ],
)
def test_a_rule_names_just_the_parameters_that_changed(has_changed, rules):
    wanted = [has_changed(**case.own_features) for case in CASES]
    found = parameter_rules([case.features for case in CASES], wanted)
    assert [parameters_text(rule, CASES) for rule in found] == rules


@pytest.mark.parametrize(
    ("ref", "new", "ratio"),
    [(2, 6, 3), (6, 2, 1 / 3), (-6, -2, 3), (0, 0, 1), (0, 5, 1001), (-1, 1, 3)],
)
def test_a_tracked_figure_of_any_sign_has_a_ratio(ref, new, ratio):
    assert math.exp(Unit.NUMBER.log_ratio(ref, new)) == pytest.approx(ratio)

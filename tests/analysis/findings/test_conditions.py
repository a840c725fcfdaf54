"""Features, conditions and their words."""

import random

import numpy as np
import pytest

from runner.analysis.findings.conditions import are_apart, hull, joined, negated, round_limit
from runner.analysis.findings.region_fit import separating
from runner.analysis.findings.wording import case_text, region_text
from runner.analysis.runs.calls import Call
from runner.analysis.runs.cases import Case, Mode
from runner.analysis.runs.inputs import PATTERNS, Input
from runner.analysis.runs.regions import Condition, Relation, all_hold
from runner.sides.input_data import make_values

DTYPES = ("bool", "float16", "float32", "float64", "int32", "int64", "int8")


def parsed(*conditions):
    return tuple(Condition(name, Relation(test), value) for name, test, value in conditions)


@pytest.mark.parametrize(
    ("conditions", "text"),
    [
        ([], "all inputs"),
        ([("numel", ">=", 2000), ("dtype", "in", ("float32",))], "float32, 2,000 elements or more"),
        ([("numel", ">=", 20), ("numel", "<", 100)], "20 to 99 elements"),
        ([("dtype", "in", DTYPES[1:])], "integers or floats"),
        ([("size(dim)", "<", 8)], "under 8 elements along dim"),
        ([("size(dim)", "<", 900), ("numel", "<", 500)], "under 500 elements"),
        ([("distinct", "<", 0.02)], "under 2% of the values distinct"),
        ([("y.contiguous", "in", (False,))], "y: not contiguous"),
        ([("alignment of numel", "<", 6)], "the number of elements is no multiple of 8"),
        ([("values", "in", ("few_distinct", "sorted"))], "few-distinct or sorted values"),
        ([("k", ">=", 8)], "k 8 or more"),
        ([("k", "<", 2)], "k = 1"),
    ],
)
def test_conditions_read_as_plain_words(conditions, text):
    cases = [{"dtype": each, "numel": 10, "k": n + 1} for n, each in enumerate(DTYPES)]
    assert region_text(parsed(*conditions), cases) == text


def test_a_whole_family_of_dtypes_is_one_word():
    integers = ("int8", "int16", "int32", "int64", "uint8")
    others = ("float16", "bfloat16", "float64", "complex64", "complex128")
    cases = [{"dtype": each} for each in ("float32", "bool", *integers, *others)]
    wanted = parsed(("dtype", "in", ("float32", *integers, "bool")))
    assert region_text(wanted, cases) == "float32/bool/integers"
    assert "integers" not in region_text(parsed(("dtype", "in", integers[1:] + others)), cases)


def test_a_case_reads_as_plain_words():
    x = Input("x", "float32", (257, 9), (8, 2056), "constant")
    text = case_text(Case("sort", "f(x)", (x,), {"dim": 1}, threads=2))
    assert text == "float32 257x9, transposed, sliced [::8, :], constant values, dim=1, 2 threads"


@pytest.mark.parametrize(
    ("mode", "form", "expected"),
    [(Mode.FORWARD, "nd", "k=3"), (Mode.BACKWARD, "1d,2d", "backward, form=1d,2d, k=3")],
)
def test_a_case_of_the_catalogue_names_only_what_sets_it_apart(mode, form, expected):
    arguments = {"mode": mode.value, "form": form, "dim": None, "k": 3}
    case = Case("sin", "", (Input("x", "float32", (9,), (1,)),), arguments)
    assert case_text(case.calling(Call("torch.sin", ({"input": "x"},)), mode)) == (
        f"float32 9, {expected}"
    )


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float32"])
@pytest.mark.parametrize("values", PATTERNS)
def test_the_share_of_distinct_values_is_that_of_the_real_input(dtype, values):
    real = make_values((3000,), (1,), dtype, values, None, None, (1, 2))
    case = Case("f", "f(x)", (Input("x", dtype, (3000,), (1,), values),))
    assert case.features["distinct"] == pytest.approx(len(np.unique(real)) / 3000, abs=0.01)


def test_a_region_can_rest_on_any_input():
    def case(n):
        x, y = Input("x", "float32", (n + 2,), (1,)), Input("y", "float32", (9,), (1 + n % 3,))
        return Case("add", "x + y", (x, y)).features

    found = separating([case(n) for n in range(30)], [n % 3 > 0 for n in range(30)])
    assert found == [parsed(("y.contiguous", "in", (False,)))]


def test_a_rule_names_a_class_of_dtypes_though_one_case_strays():
    cases = [{"dtype": dtype, "numel": 10**n} for dtype in DTYPES for n in range(1, 5)]
    changed = [case["dtype"].startswith("int") for case in cases]
    changed[0] = True
    [rule] = separating(cases, changed)
    assert region_text(rule, cases) == "integers"


def test_the_algebra_agrees_with_trying_every_input():
    rng = random.Random(0)
    inputs = [{"dtype": dtype, "n": n} for dtype in DTYPES for n in range(-1, 11)]

    def condition():
        listed = Condition("dtype", Relation.AMONG, tuple(rng.sample(DTYPES, 4)))
        limits = (Condition("n", test, rng.randrange(10)) for test in list(Relation)[1:])
        return rng.choice([listed, *limits])

    def members(conditions):
        return {n for n, each in enumerate(inputs) if all_hold(conditions, each)}

    for _ in range(300):
        one, other = (joined([condition(), condition()]) for _ in range(2))
        both = members(one) & members(other)
        assert members(joined(one + other)) == both
        assert members(hull(one, other)) >= members(one) | members(other)
        assert are_apart(one, other) == (not both) or not (members(one) and members(other))
        assert members([negated(one[0], DTYPES)]) == members(()) - members(one[:1])


def test_a_limit_is_round_and_lies_in_its_gap():
    gaps = [(800, 5000), (1, 2), (0, 4), (4090, 4096), (0.001, 0.5)]
    assert [round_limit(*each) for each in gaps] == [2000, 2, 4, 4093, 0.02]

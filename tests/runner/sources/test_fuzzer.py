import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from runner.analysis.runs.cases import Origin
from runner.analysis.runs.inputs import ITEMSIZE, PATTERNS, Input, strides_for
from runner.settings import Settings
from runner.sides.input_bytes import InputCache
from runner.sides.input_data import make_values, packing
from runner.sources.selection import select


def cases(device="cpu", **settings):
    return select(Settings.of(**settings)).cases([device], print)


def test_the_seed_alone_decides_the_cases():
    def ids(**settings):
        return [
            each.id for each in cases(library="numpy", cases=5, **settings) if each.op == "sort"
        ]

    assert ids(ops=("sort",)) == ids(ops=("add", "sort"))
    assert not set(ids(ops=("sort",))) & set(ids(ops=("sort",), seed=1))


@pytest.mark.parametrize(
    ("pr", "device", "count"),
    [(39850, "cuda", 576), (39850, "cpu", 288), (39967, "cpu", 192), (39744, "cuda", 576)],
)
def test_a_recipe_draws_equally_many_cases_per_dtype(pr, device, count):
    per_dtype = Counter(each.x.dtype for each in cases(device, pr=pr))
    assert sum(per_dtype.values()) == count
    assert len(set(per_dtype.values())) == 1


@pytest.mark.parametrize(
    ("code", "drawn"),
    [
        ({"setup": "x = np.arange(50.0)", "stmt": "np.sort(x)"}, ""),
        ({"stmt": "[str(x) for x in range(500)]"}, ""),
        ({"stmt": "for x in range(5): abs(x)"}, ""),
        ({"setup": "f = lambda x, dim: x", "stmt": "f(1, dim=2)"}, ""),
        ({"setup": "def f(): return x\nx = 1", "stmt": "f()"}, ""),
        ({"setup": "from math import pi as x", "stmt": "x"}, ""),
        ({"ref_setup": "x = 1", "new_setup": "x = 2", "stmt": "x"}, ""),
        ({"ref_setup": "x = 1", "stmt": "x"}, "x"),
        ({"setup": "x = x - 1", "stmt": "x"}, "x"),
        ({"setup": "x = [x[i] for i in range(1)]", "stmt": "x"}, "x"),
        ({"setup": "def f(): return x", "stmt": "f()"}, "x"),
        ({"stmt": "x += 1"}, "x"),
        ({"stmt": "y = x + 1; y"}, "x"),
        ({"setup": "dim = 0", "stmt": "x.sum(dim)"}, "x"),
        ({"stmt": "x + 1", "new_stmt": "x.sum(dim) + y"}, "x y dim"),
        ({"setup": "x = 2", "stmt": "x * y"}, "y"),
    ],
)
def test_only_names_that_the_code_has_not_bound_are_drawn(code, drawn):
    found = cases(library="numpy", cases=3, **code)
    assert len(found) == (3 if drawn else 1)
    assert [*(x.name for x in found[0].inputs), *found[0].args] == drawn.split()


@pytest.mark.parametrize(
    "asked",
    [
        {"stmt": "x + y", "cases": 1},
        {"stmt": "x + 1", "cases": 2, "shapes": ((256, 256),)},
        {"stmt": "x + 1", "cases": 6},
        {"ops": ("matmul",), "cases": 2},
    ],
)
def test_the_first_case_is_of_ordinary_arrays(asked):
    for seed in range(30):
        found = cases(library="numpy", seed=seed, **asked)
        assert len({case.id for case in found}) == asked["cases"]
        assert all(x.contiguous and x.values == "random" for x in found[0].inputs)


def test_recipes_use_the_space_of_the_unary_op_fuzzer():
    drawn = cases(pr=39850, cases=2000)
    inputs = [each.x for each in drawn]
    sizes = [size for x in inputs for size in x.shape]
    steps = Counter(step for x in inputs for step in x.steps)
    assert all(4096 <= x.numel <= 32 * 2**20 and x.allocated <= 2e9 for x in inputs)
    assert 16 <= min(sizes) <= max(sizes) <= 16 * 2**20
    assert np.bincount([x.ndim for x in inputs])[1:] / 2000 == pytest.approx(
        [0.3, 0.4, 0.3], abs=0.04
    )
    assert 0.17 < np.mean([size.bit_count() == 1 for size in sizes]) < 0.3
    assert set(steps) == {1, 2, 4, 8, 16}
    assert steps[1] / len(sizes) == pytest.approx(0.8, abs=0.04)
    assert np.mean([x.layout == "permuted" for x in inputs if x.ndim > 1]) == pytest.approx(
        0.25, abs=0.04
    )
    assert all(1 <= each.args["k"] <= each.x.shape[each.args["dim"]] for each in drawn)


def test_built_in_suites_reach_tiny_awkward_and_patterned_inputs():
    inputs = [each.x for each in cases(library="torch", ops=("sum",), cases=800)]
    sizes = {size for x in inputs for size in x.shape}
    assert min(x.numel for x in inputs) == 1
    assert {63, 64, 65} <= sizes
    assert {x.values for x in inputs} == set(PATTERNS)
    assert {"float16", "bfloat16", "bool"} <= {x.dtype for x in inputs}


@pytest.mark.parametrize("most", [1, 7, 100, 5000])
@pytest.mark.parametrize("settings", [{"pr": 39744}, {"library": "torch"}])
def test_max_numel_holds_for_every_operator(most, settings):
    assert all(each.x.numel <= most for each in cases(max_numel=most, cases=6, **settings))


def test_a_case_can_be_rebuilt_with_one_parameter_changed():
    [fuzzer] = select(Settings.of(library="torch", ops=("topk",))).fuzzers(["cpu"])
    case = fuzzer.case(0)
    other = fuzzer.build(case.seed, {"dtype": "int8", "threads": 1}, Origin.HUNTED)
    assert other.params() == {**case.params(), "dtype": "int8"}
    assert other.id != case.id


def test_steps_and_order_can_be_read_back_from_strides():
    rng = random.Random(0)
    for _ in range(200):
        shape = [rng.randint(2, 9) for _ in range(rng.randint(1, 4))]
        steps, order = (
            rng.choices([1, 2, 16], k=len(shape)),
            rng.sample(range(len(shape)), len(shape)),
        )
        x = Input("x", "int8", tuple(shape), strides_for(shape, steps, order))
        assert (list(x.steps), list(x.order)) == (steps, order)


def logical(shape, strides, *recipe):
    values = make_values(shape, strides, *recipe, None, [1])
    return values.transpose(np.argsort(packing(shape, strides)[0]))


@pytest.mark.parametrize("dtype", sorted(ITEMSIZE))
@pytest.mark.parametrize("axis", [0, 1, None])
def test_values_follow_their_pattern_in_a_permuted_input(dtype, axis):
    made = {each: logical((9, 13), (2, 18), dtype, each, axis) for each in PATTERNS}
    assert all(each.shape == (9, 13) and each.itemsize == ITEMSIZE[dtype] for each in made.values())
    rising, falling = made["sorted"], np.flip(made["reversed"], axis)
    assert all(
        np.array_equal(np.sort(each, axis).ravel(), each.ravel()) for each in (rising, falling)
    )
    distinct = {name: len(np.unique(each)) for name, each in made.items()}
    assert distinct["constant"] == 1 < distinct["few_distinct"] <= 8
    assert distinct["all_distinct"] == (2 if dtype == "bool" else 9 * 13)


def test_inputs_are_made_once_within_the_caches_bound():
    drawn = cases(library="numpy", ops=("copy",), dtypes=("int8",), shapes=((100,),), cases=3)
    cache = InputCache(250)
    first = [cache.get(each) for each in drawn]
    cache.next_pass()
    assert [cache.get(each) is feed for each, feed in zip(drawn, first, strict=True)] == [
        True,
        True,
        False,
    ]
    cache.next_pass()
    cache.next_pass()
    assert cache.get(drawn[2]) is cache.get(drawn[2])


def test_many_small_inputs_do_not_fill_a_large_cache():
    drawn = cases(library="numpy", ops=("copy",), dtypes=("int8",), shapes=((2**23,),), cases=17)
    cache = InputCache(2**34)
    constant = [
        replace(e, inputs=(replace(e.x, values="constant"),), seed=n) for n, e in enumerate(drawn)
    ]
    assert [cache.get(each) is cache.get(each) for each in constant] == [True] * 16 + [False]


@pytest.mark.parametrize("op", ["sort", "matmul", "sum"])
def test_a_case_shrinks_to_an_eighth_and_keeps_its_kind(op):
    source = select(Settings.of(library="numpy", ops=(op,)))
    [supply] = source.supplies(["cpu"])
    large = [case for case in source.cases(["cpu"], print) if case.x.numel > 10_000]
    shrunk = [(case, smaller) for case in large if (smaller := supply.shrunk(case))]
    assert len(shrunk) > 0.8 * len(large) > 0
    for case, smaller in shrunk:
        assert 4 < case.x.numel / smaller.x.numel < 20
        assert (smaller.dtype, smaller.x.values) == (case.dtype, case.x.values)

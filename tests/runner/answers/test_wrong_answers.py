"""What the output check takes for the same answer, and what for another."""

import pytest

from runner.analysis.runs.cases import OutputRule
from runner.analysis.runs.inputs import PATTERNS, Input
from runner.answers import check as outputs
from runner.settings import Method
from runner.sides.input_bytes import input_bytes
from runner.sides.pair import CaseFailed
from runner.worker.loaders.checked_calls import CheckedCalls
from tests.support import ITSELF

SOFTMAX = """
def naive(v):
    return np.exp(v) / np.exp(v).sum(-1, keepdims=True)
def softmax(v):
    return naive(v - v.max(-1, keepdims=True))
"""
COUNTED = """
calls = 0
def count():
    global calls
    calls += 1
    return calls - 1
"""


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_softmax_that_is_a_tenth_off_is_caught(sides, dtype):
    x = {"shape": (4, 5027), "dtype": dtype, "setup": SOFTMAX}
    assert not sides.agree("softmax(x)", "softmax(x) * x.dtype.type(1.1)", **x)
    assert sides.agree("softmax(x)", "naive(x)", **x)


@pytest.mark.parametrize(
    "ref", ["np.negative(x, out=np.empty_like(x))", "(lambda dropout_p: -x)(dropout_p=0.0)"]
)
def test_no_word_in_a_statement_turns_the_check_off(sides, ref):
    assert "1,000 of 1,000 values" in sides.check(ref, "+x").mismatch


@pytest.mark.parametrize(("bounds", "calls"), [((-1, 1), 2), (None, 3)])
def test_equal_outputs_cost_one_further_call_and_one_for_missing_signs(sides, bounds, calls):
    check = sides.check(f"assert count() < {calls}; x + 1", setup=COUNTED, bounds=bounds)
    assert (check.tolerance, check.mismatch, check.notes) == (0, None, ())


@pytest.mark.parametrize("values", PATTERNS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sums_may_be_reordered(sides, values, dtype):
    x = {"shape": (50_000,), "values": values, "dtype": dtype}
    assert sides.agree("x.sum()", "np.cumsum(x)[-1]", **x)
    assert sides.agree("np.cumsum(x)[-1]", "x.sum()", **x)
    assert sides.agree("np.cumsum(x, dtype='g').astype(x.dtype)", "np.cumsum(x)", **x)
    assert not sides.agree("x.sum()", "x.sum() * x.dtype.type(1.01)", **x)


def test_sums_that_cancel_may_be_reordered(sides):
    x = {"shape": (50_000,), "bounds": (-1, 1)}
    assert sides.agree("x.sum()", "np.cumsum(x)[-1]", **x)
    assert not sides.check("(x - x.mean()).sum()", "np.cumsum(x - x.mean())[-1]", **x).mismatch
    assert sides.agree("x @ x.T", "(x[:, None] * x).sum(-1)", shape=(30, 900), bounds=(-1, 1))


@pytest.mark.parametrize("values", ["random", "sorted", "constant"])
@pytest.mark.parametrize("dtype", ["bool", "int32", "float32", "float64"])
@pytest.mark.parametrize("shape", [(7, 3), (101, 4, 13), (10_007,)])
def test_a_transform_is_judged_against_its_whole_output(sides, shape, dtype, values):
    x = {"shape": shape, "dtype": dtype, "values": values}
    ref = "np.fft.fftn(x)"
    assert not sides.check(ref, "np.fft.ifftn(x.T, norm='forward').conj().T", **x).mismatch
    if values != "constant":
        assert sides.check(ref, f"{ref}.conj()", **x).mismatch
        assert sides.check(
            ref, f"f = {ref}; f.flat[f.size // 2] += 1e-4 * abs(f).max(); f", **x
        ).mismatch


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("ref", "small"),
    [
        ("np.exp(80 * x)", 2),
        ("np.exp(12 * x)", 2),
        ("1e6 * softmax(20 * x)", 1e-2),
        ("x.cumprod()", 1e-9),
    ],
)
def test_small_values_of_a_wide_range_are_not_excused_by_large_ones(sides, ref, small, dtype):
    x = {"dtype": dtype, "shape": (60 if "cumprod" in ref else 1000,), "setup": SOFTMAX}
    assert not sides.agree(ref, f"v = {ref}; np.where(v < {small}, 2 * v, v)", **x)
    assert sides.agree(ref, f"({ref.replace('* x', '* x.astype(float)')}).astype(x.dtype)", **x)


def test_an_exact_zero_may_be_what_rounding_leaves(sides):
    assert sides.agree("x - x", "x / 3 * 3 - x")
    assert not sides.agree("x - x", "x / 100")


def test_an_output_that_is_all_rounding_error_is_no_mismatch(sides):
    std = "abs(x - np.cumsum(x)[-1] / x.size).mean()"
    x = {"shape": (8000,), "values": "constant", "dtype": "float64"}
    assert not sides.check(std, "np.float64(0)", **x).mismatch


def test_a_long_sum_that_is_a_tenth_off_is_caught(sides):
    assert not sides.agree("x.sum()", "x.sum() * np.float32(1.1)", shape=(2_000_000,))


def test_one_wrong_value_is_found(sides):
    check = sides.check("x + 0", "y = x + 0; y[-1] += 1e-3; y", shape=(100_000,))
    assert "1 of 100,000 values of the output differ" in check.mismatch


def test_a_jump_excuses_only_the_value_that_jumps(sides):
    assert not sides.agree("np.floor(x * 4)", "np.ceil(x * 4)", values="few_distinct")


def test_a_given_tolerance_replaces_the_evidence(sides):
    off = ("x + 1", "(x + 1) * np.float32(1.001)")
    assert not sides.agree(*off)
    assert sides.check(*off, method=Method(rtol=0.002)).tolerance == 0.002
    assert sides.agree(*off, method=Method(atol=0.003))
    assert sides.agree(*off, rule=OutputRule(rtol=0.002))
    assert not sides.agree(*off, rule=OutputRule(rtol=0.002), method=Method(rtol=1e-4))
    assert not sides.agree("x / 3", "x * np.float32(1 / 3)", method=Method(rtol=0))


@pytest.mark.parametrize("rule", [None, OutputRule(unspecified="order", pivot=700)])
@pytest.mark.parametrize("function", ["partition", "argpartition"])
@pytest.mark.parametrize("shape", [(2000,), (5, 2000)])
def test_partitions_may_differ_but_must_partition(sides, rule, function, shape):
    ref, x = f"np.{function}(x, 700)", {"shape": shape, "rule": rule}
    nothing = "x.copy()" if function == "partition" else "np.indices(x.shape)[-1]"
    assert sides.check(ref, f"np.{function}(x, [3, 700, 1500])", **x).reordered
    assert sides.agree(ref, f"np.{function.replace('partition', 'sort')}(x)", **x)
    assert not sides.agree(ref, nothing, **x)
    assert not sides.agree(ref, f"np.{function}(x, 20)", **x)
    assert not sides.agree(ref, f"{ref} * 0", **x)


def test_a_selection_may_come_in_any_order(sides):
    assert sides.agree("np.partition(x, 700)[:700]", "np.sort(x)[699::-1]")
    assert not sides.agree("np.partition(x, 700)[:700]", "np.sort(x)[1:701]")


@pytest.mark.parametrize("ref", ["np.sort(x)", "x.copy()", "np.roll(x, 3)", "x[x > 0.5]"])
def test_an_order_that_the_statement_decides_is_binding(sides, ref):
    assert "another order" in sides.check(ref, f"{ref}[::-1]").mismatch


def test_a_partition_that_happens_to_sort_binds_no_order(sides):
    x = {"setup": "partition = lambda v, k: np.sort(v)"}
    other = "np.sort(x)[np.r_[699:-1:-1, 700:1000]]"
    assert not sides.check("partition(x, 700)", other, **x).mismatch
    assert not sides.check("partition(x, 700)[:700]", f"{other}[:700]", **x).mismatch
    assert sides.check("partition(x, 700)", "x.copy()", **x).mismatch
    assert sides.check("np.sort(partition(x, 700))", other, **x).mismatch


def test_a_sort_that_is_asked_to_be_stable_must_be(sides):
    x = {"shape": (300,), "values": "few_distinct"}
    assert not sides.agree(
        "np.argsort(x, kind='stable')", "299 - x[::-1].argsort(-1, 'stable')", **x
    )
    assert sides.agree("np.argsort(x, kind='stable')", "np.lexsort([x])", **x)


def test_ties_may_be_broken_either_way(sides):
    x = {"shape": (5, 300), "values": "few_distinct"}
    stable, other = "x.argsort(1, 'stable')", "(299 - x[:, ::-1].argsort(1, 'stable'))"
    assert sides.check(stable, other, **x).reordered
    assert sides.agree(f"{stable}[:, 0]", f"{other}[:, 0]", **x)
    assert not sides.agree(stable, f"{other}[:, ::-1]", **x)
    assert not sides.agree(stable, f"{stable} * 0", shape=(5, 300), values="constant")


@pytest.mark.parametrize(
    ("ref", "new"),
    [
        ("np.random.rand(9)", "np.random.rand(10)[1:]"),
        ("np.random.default_rng().random(9)", None),
        ("np.random.default_rng().integers(9, size=99)", None),
        ("x[np.random.default_rng().random(1000) < 0.5]", None),
        ("np.empty(20)", "np.ones(20)"),
        ("np.empty(20_000)", "np.ones(20_000)"),
        ("np.empty(5_000_000, 'int8')", "np.ones(5_000_000, 'int8')"),
    ],
)
def test_random_and_uninitialised_outputs_are_named_as_not_checked(sides, ref, new):
    check = sides.check(ref, new)
    assert (check.mismatch, "changes from call to call" in check.unchecked) == (None, True)


def test_seeded_functions_are_compared(sides):
    assert (
        sides.check("x + np.random.rand(), random.random()", setup="import random").tolerance == 0
    )


def test_only_ref_may_be_erratic_and_only_where_it_is(sides):
    assert not sides.agree("x + 0", "x + np.float32(np.random.rand())")
    assert sides.check("np.random.default_rng().random(9), x", "np.zeros(9), -x").mismatch


def test_state_that_drifts_with_the_number_of_calls_is_no_mismatch(sides):
    step = "x.astype(float) + 1e-6 * count()"
    check = sides.check(step, setup=COUNTED, new_setup="calls = 5000")
    assert check.unchecked and not check.mismatch


def test_zeros_from_the_second_call_on_are_caught(sides):
    check = sides.check("-x", "np.zeros_like(x) if count() else -x", setup=COUNTED)
    assert check.mismatch.startswith("on a later call")


@pytest.mark.parametrize("values", PATTERNS)
@pytest.mark.parametrize("setup", ["kept = {}", "kept = {}; n = len(x)", "kept = {}; x = x - 1"])
def test_a_cached_result_is_caught(sides, values, setup):
    cached = "kept.setdefault(id(x), np.sort(x))"
    check = sides.check("np.sort(x)", cached, setup=setup, values=values, strides=(3,))
    assert "new values in the same buffers" in check.mismatch


def test_a_set_up_may_prepare_an_input(sides):
    check = sides.check("x * 2 + 1", "packed + 1", new_setup="packed = x * 2")
    assert not check.mismatch and "the set-up keeps" in check.notes[0]


def test_evidence_leaves_the_inputs_as_the_set_up_made_them(sides):
    case = sides.case("x.sum()", "np.cumsum(x)[-1]", "x += 5", shape=(50_000,), values="constant")
    sides.first_calls(case)
    before = sides.pair.ask(None, CheckedCalls.outputs)
    sides.first_calls(case)
    checker = outputs.OutputChecker(sides.pair, case, input_bytes(case), Method())
    assert checker.of_first_call().tolerance > 1e-5
    assert outputs.later_call(sides.pair, None) == before


@pytest.mark.parametrize(
    ("ref", "new", "said"),
    [
        ("list(x)", "(each for each in x)", "list on ref, iterator on new"),
        ("iter(x)", "iter(-x)", "1,000 of 1,000 values"),
        ("x + 1", "None", "None on new"),
        ("(x, x)", "(x, None)", "array on ref, NoneType on new"),
        ("x.tolist()", "x", "list on ref, array on new"),
        ("x", "x[1:]", "shape"),
        ("x", "x.astype(float)", "float64"),
        ("x", "x * np.nan", "nan on new"),
        ("'yes'", "'no'", "'yes' on ref, 'no' on new"),
        ("set(x)", "set(x[1:])", "differs"),
        ("{'a': x}", "{'a': -x}", "values of output['a']"),
        ("x.astype(str)", "(-x).astype(str)", "differs"),
        ("[x] * 100 + [x]", "[x] * 100 + [-x]", "output[100]"),
        ("x.sort()", "x.sum(); None", "values of the output"),
    ],
)
def test_results_of_any_type_are_compared(sides, ref, new, said):
    assert said in sides.check(ref, new).mismatch


@pytest.mark.parametrize(
    ("ref", "new"),
    [
        ("{'a', 'b', 'c', 1.5}", None),
        ("{'a': x, 'b': 1}", "{'b': 1, 'a': x}"),
        ("(x / 3).tolist()", "(x * np.float32(1 / 3)).tolist()"),
        ("x.sum(dtype=float)", "float(x.sum(dtype=float))"),
        ("np.sort(x)", "x.sort()"),
        ("x * np.nan", "-(x * np.nan)"),
        ("x[:0], 10**5000, 1j, x.dtype", None),
    ],
)
def test_equal_results_of_any_type_agree(sides, ref, new):
    assert sides.agree(ref, new)


@pytest.mark.parametrize(("stmt", "said"), [("object()", "type object"), ("pass", "no value")])
def test_what_cannot_be_compared_is_named(sides, stmt, said):
    check = sides.check(stmt)
    assert said in check.unchecked and not check.compared


THREADS = """
import threading, time
from concurrent.futures import ThreadPoolExecutor
pool, out = ThreadPoolExecutor(1), np.zeros(1000, "float32")
def late(v):
    time.sleep(0.05)
    out[:] = v
"""


@pytest.mark.parametrize(
    "start", ["threading.Thread(target=late, args=[x]).start()", "pool.submit(late, x)"]
)
def test_work_left_on_another_thread_is_waited_for(sides, start):
    check = sides.check("x + 0", f"{start}; out", setup=THREADS)
    assert check.compared and not check.mismatch


@pytest.mark.parametrize(
    ("ref", "new", "kind"),
    [
        ("softmax(x)", "naive(x)", "large"),
        ("np.hypot(x, x)", "np.sqrt(2 * x * x)", "huge"),
        ("np.sign(x)", "np.sign(x) * (abs(x) > 1e-20)", "tiny"),
        ("np.sign(x)", "x / abs(x)", "zero"),
        ("x + 0", "2 * x - x", "infinite"),
        ("np.maximum(x, 0)", "np.fmax(x, 0)", "NaN"),
    ],
)
def test_extreme_values_show_what_ordinary_ones_do_not(sides, ref, new, kind):
    assert sides.agree(ref, new, setup=SOFTMAX)
    check = sides.check_only(ref, new, setup=SOFTMAX)
    assert (check.values, check.mismatch.split(":")[0]) == (kind, f"with {kind} values")


@pytest.mark.parametrize("values", PATTERNS)
@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("setup", ["", "x = x * 1"])
def test_a_mistake_on_negative_values_is_caught_by_default(sides, values, dtype, setup):
    for check in (sides.check, sides.check_only):
        found = check("np.maximum(x, 0)", "x + 0", values=values, dtype=dtype, setup=setup)
        assert (found.values, found.mismatch.split(":")[0]) == ("negative", "with negative values")


@pytest.mark.parametrize(
    ("ref", "new", "given"),
    [
        ("np.sqrt(x) ** 2", "x + 0", {}),
        ("np.log(x).sum()", "np.log(abs(x)).sum()", {}),
        ("assert x.min() >= 0; x + 0", "abs(x)", {}),
        ("abs(x)", "x + 0", {"bounds": (0, 1)}),
        ("abs(x)", "x + 0", {"setup": "x = abs(x)"}),
        ("abs(x)", "x + 0", {"dtype": "uint8"}),
    ],
)
def test_negative_values_do_not_count_outside_the_domain(sides, ref, new, given):
    assert sides.agree(ref, new, **given)


@pytest.mark.parametrize(
    "end", ["os.abort()", pytest.param("time.sleep(99)", marks=pytest.mark.heavy)]
)
def test_a_statement_that_dies_of_negative_values_is_still_measured(e2e, end):
    code = ("--setup", "import os, time", "--stmt", f"if x.min() < 0: {end}\nx + 1")
    ran = e2e(*ITSELF, *code, "--shape", 100, "--cases", 1, "--threshold", "9000%")
    assert (ran.status, ran.verdicts) == (0, ["same"])
    assert "ref refuses negative values" in ran.out


def test_extreme_values_keep_to_bounds_and_patterns(sides):
    index = Input("index", "int64", (50,), (1,), bounds=(0, 1000))
    assert not sides.check_only("x[index]", "x.take(index, mode='clip')", more=[index]).mismatch
    assert not sides.check_only("abs(x)", "x", bounds=(0, 2)).mismatch
    assert sides.check_only(
        "abs(x)", "x", bounds=(0, 2), rule=OutputRule(unbounded=("x",))
    ).mismatch
    assert not sides.check_only("np.sort(x)", "x", values="sorted").mismatch


def test_extreme_values_may_be_refused_by_ref_but_not_by_new_alone(sides):
    strict = "np.asarray_chkfinite(x)"
    assert "ref refuses infinite values" in sides.check_only(strict, "x").notes[0]
    with pytest.raises(CaseFailed) as failed:
        sides.check_only("x", strict)
    assert str(failed.value.errors["new"]).startswith("with infinite values: ValueError")


@pytest.mark.heavy
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
def test_a_torch_softmax_that_is_a_tenth_off_is_caught(torch_sides, dtype):
    ref, x = "torch.softmax(x, -1)", {"shape": (4, 50257), "dtype": dtype}
    assert not torch_sides.agree(ref, f"{ref} * 1.1", **x)
    assert torch_sides.agree(ref, "(x.double().exp() / x.double().exp().sum(-1, True)).to(x)", **x)


@pytest.mark.heavy
def test_a_gradient_that_cancels_exactly_may_leave_a_rest(torch_sides):
    """The first query of causal attention sees one key, so its gradient is zero."""
    gradient = "q = x.clone().requires_grad_(); torch.autograd.grad({}, q, x.cos())[0]"
    fused = "F.scaled_dot_product_attention(q, x.roll(1, 1), x.flip(2), is_causal=True)"
    scores = "q @ x.roll(1, 1).mT / 8 + torch.full((15, 15), -torch.inf).triu(1)"
    plain = gradient.format(f"torch.softmax({scores}, -1) @ x.flip(2)")
    x = {"shape": (1, 34, 15, 64), "bounds": (-9, 9)}
    assert torch_sides.agree(plain, gradient.format(fused), **x)
    assert not torch_sides.agree(plain, f"{plain} + 0.01 * (torch.arange(15) == 0)[:, None]", **x)


@pytest.mark.heavy
def test_torch_outputs_are_judged_by_evidence(torch_sides):
    attention = "F.scaled_dot_product_attention(x, x, x, dropout_p=0.0)"
    plain = "torch.softmax(x @ x.mT / 4, -1) @ x"
    assert torch_sides.agree(attention, plain, shape=(2, 3, 40, 16))
    assert not torch_sides.agree(attention, f"{plain} * 1.01", shape=(2, 3, 40, 16))
    unsorted = "torch.topk(x, 300, sorted=False)"
    assert torch_sides.check(unsorted, "torch.topk(x, 300)").reordered
    assert not torch_sides.agree(unsorted, "torch.topk(x, 300, largest=False)")
    assert torch_sides.check("F.dropout(x)").tolerance == 0
    assert torch_sides.check("torch.empty_like(x)", "x").unchecked
    assert torch_sides.check_only("x.softmax(-1)", "x.exp() / x.exp().sum()").values == "large"
    model = {"setup": "m = torch.nn.Linear(1000, 9)", "shape": (7, 1000)}
    assert torch_sides.agree("m(x)", "(x[:, None] * m.weight).sum(-1) + m.bias", **model)
    assert not torch_sides.agree("m(x).sum().backward()", "m(x).mean().backward()", **model)

"""Every case finds what the set-up made as the set-up left it."""

import pytest

from runner.sources.fuzzed.space import BROAD
from runner.sources.fuzzed.statement import as_operator


def mutations(sides, stmt, setup="", **x):
    """Whether the statement changed something, each time that it was loaded."""
    case = sides.case(stmt, setup=setup, **x)
    return [sides.first_calls(case)["ref"].mutates for _ in range(3)]


def test_later_cases_do_not_sort_sorted_data(sides):
    assert all(mutations(sides, "w.sort()", "w = np.random.default_rng(0).random(99)"))


@pytest.mark.parametrize(
    ("setup", "stmt"),
    [
        ("w = [3, 1, 2]", "assert w[0] == 3; w.sort()"),
        ("w = {'a': [np.ones(3)]}", "assert w['a'][0].all(); w.pop('a')[0][:] = 0"),
        ("n = 0\ndef f():\n global n; n += 1; return n", "assert f() == 1"),
        ("def f(seen=[]): seen.append(1); return seen", "assert f() == [1]"),
        ("class C: n = 0\nc = C()", "c.n += 1; assert c.n == 1"),
        ("import argparse; w = argparse.Namespace(a=np.ones(3))", "w.a += 1; assert w.a[0] == 2"),
        ("r = np.random.default_rng(0)", "assert r.random() == np.random.default_rng(0).random()"),
    ],
)
def test_state_of_any_kind_is_put_back(sides, setup, stmt):
    mutations(sides, stmt, setup)


def test_a_set_up_that_names_no_input_still_runs_once(sides):
    mutations(sides, "assert np.runs == 1", "np.runs = getattr(np, 'runs', 0) + 1")


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_nan_in_an_input_is_no_mutation(sides, dtype):
    assert not any(mutations(sides, "x + 1", "x[0] = np.nan", dtype=dtype))
    assert all(mutations(sides, "x[0] = 1", "x[0] = np.nan", dtype=dtype))


@pytest.mark.heavy
def test_a_torch_set_up_that_draws_from_numpy_gives_both_sides_the_same(torch_sides):
    setup = "import numpy; w = torch.from_numpy(numpy.random.rand(9))"
    assert torch_sides.check("w + 1", setup=setup).tolerance == 0


@pytest.mark.heavy
def test_torch_state_is_put_back(torch_sides):
    model = "m = torch.nn.Linear(1000, 2); w = m.bias.tolist()"
    assert all(mutations(torch_sides, "assert m.bias.grad is None; m(x).sum().backward()", model))
    step = "assert m.bias.tolist() == w and not o.state; m(x).sum().backward(); o.step()"
    mutations(torch_sides, step, f"{model}; o = torch.optim.Adam(m.parameters())")
    assert not any(mutations(torch_sides, "x + 1", "x[0] = float('nan')"))


@pytest.mark.parametrize(
    ("stmt", "grad"),
    [
        ("with torch.no_grad(): x + 1", False),
        ("m.zero_grad(); m(x)  # not backward()", False),
        ("x.sum().backward()", True),
        ("torch.autograd.grad(x.sum(), x)", True),
        ("forward_backward(x)", True),
    ],
)
def test_x_requires_gradients_only_if_the_statement_differentiates(stmt, grad):
    [x] = as_operator(stmt, "torch", [[stmt]]).draw("float32", "cpu", 0, BROAD["cpu"], {}).inputs
    assert x.grad == grad

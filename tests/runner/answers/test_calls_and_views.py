"""Views, stored values and backward passes, in real workers."""

from dataclasses import replace

import pytest

from runner.analysis.runs.calls import Call
from runner.analysis.runs.cases import Case, Mode
from runner.analysis.runs.inputs import Input, Stored
from runner.answers import check as outputs
from runner.settings import Method
from runner.sides.input_bytes import input_bytes
from runner.sides.pair import CaseFailed
from runner.worker.loaders.checked_calls import CheckedCalls
from runner.worker.main import Worker

X = Input("x", "float32", (40, 50), (50, 1))
BOTH = ["sides", pytest.param("torch_sides", marks=pytest.mark.heavy)]


def checked(sides, case, new=None, new_setup=""):
    sides.case("", new, new_setup=new_setup)
    return outputs.OutputChecker(sides.pair, case, input_bytes(case), Method()).without_timing()


def backward(function, *args, inputs=(X,), **kwargs):
    return Case("op", "", inputs).calling(Call.of(function, *args, **kwargs), Mode.BACKWARD)


@pytest.mark.parametrize("library", BOTH)
def test_inputs_lie_as_described_and_stored_values_stay(request, library):
    inputs = (
        Input("x", "float32", (4,), (1,), offset=2, stored=Stored.of([1, 2, 3, 4], "float32")),
        Input("y", "float32", (3,), (2,), offset=3, shares="x", bounds=(7, 8)),
        Input("i", "int64", (2, 2), (1, 4), stored=Stored.of([[0, 3], [2, 1]], "int64")),
        Input("wide", "bool", (2, 2), (0, 1), stored=Stored.of([[1, 0], [1, 0]], "bool")),
        Input("none", "float32", (0, 3), (0, 1), "all_distinct"),
        Input("one", "int32", (), (), offset=5, stored=Stored.of(9, "int32")),
    )
    stmt = """
assert x[i].tolist() == [[1, 4], [3, 2]] and y[:2].tolist() == [2, 4] and 7 <= y[2] <= 8
assert wide.tolist() == [[True, False]] * 2 and tuple(none.shape) == (0, 3) and one.tolist() == 9
y[0] = 0
assert x[1] == 0
x + one, y, none"""
    check = checked(request.getfixturevalue(library), Case("stmt", stmt, inputs))
    assert check.compared
    assert not (check.mismatch or check.notes)


def test_a_kernel_that_reads_the_gaps_finds_the_same_on_both_sides(sides):
    inputs = (Input("x", "float32", (5000,), (4,)),)
    checked(sides, Case("stmt", "np.full(20_000, 7, 'f').sum()", ()))
    gaps = "np.lib.stride_tricks.as_strided(x, (4999, 4), (16, 4))[:, 1:]"
    assert checked(sides, Case("stmt", f"assert not {gaps}.any()\nx", inputs)).compared


@pytest.mark.parametrize("inputs", [(), (Input("x", "float32", (0,), (1,)),)])
@pytest.mark.parametrize(("new", "wrong"), [("+ 1e-16", False), ("* 1.01", True)])
def test_outputs_are_judged_with_no_input_values(sides, inputs, new, wrong):
    case = Case("stmt", "np.linspace(0, 1, 9)", inputs)
    assert bool(checked(sides, case, f"{case.stmt} {new}").mismatch) == wrong


def own_exp(saved, gradient):
    """Set-up that puts a function of its own in the place of `torch.special.planted`."""
    return f"""
class Exp(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a):
        ctx.save_for_backward({saved})
        return a.exp()
    @staticmethod
    def backward(ctx, g):
        [saved] = ctx.saved_tensors
        return {gradient}
torch.planted = Exp.apply"""


def planted():
    case = Case("op", "", (X,), setup="torch.planted = torch.exp")
    return case.calling(Call.of("torch.planted", X), Mode.BACKWARD)


@pytest.mark.heavy
class TestBackward:
    def test_sides_may_save_different_things_for_the_backward_pass(self, torch_sides):
        check = checked(torch_sides, planted(), new_setup=own_exp("a", "g * saved.exp()"))
        assert check.compared
        assert not (check.mismatch or check.notes)

    def test_a_wrong_gradient_is_found(self, torch_sides):
        check = checked(torch_sides, planted(), new_setup=own_exp("a", "g * saved.exp() * 1.001"))
        assert "differ" in check.mismatch

    def test_a_gradient_that_ignores_new_values_is_found(self, torch_sides):
        setup = own_exp("a", "g * kept.setdefault(0, saved.exp())") + "\nkept = {}"
        assert "new values" in checked(torch_sides, planted(), new_setup=setup).mismatch

    def test_further_calls_have_their_own_precision_and_leave_the_timed_graph(self, torch_sides):
        case = backward("torch.tanh", X)
        torch_sides.case("")
        assert not torch_sides.first_calls(case)["ref"].mutates
        first = torch_sides.pair.ask(None, CheckedCalls.outputs)["ref"][-1]
        wide = outputs.RefCalls(torch_sides.pair, case, input_bytes(case)).call(precision="float64")
        assert (first.dtype, wide[-1].dtype) == ("float32", "float64")
        torch_sides.pair.ask(None, Worker.first_call, keep=True)
        assert torch_sides.pair.ask(None, CheckedCalls.outputs)["ref"][-1] == first

    @pytest.mark.parametrize(
        "case",
        [
            backward("torch.max", X, dim=1),
            backward("torch.split", X, 7),
            backward("torch.nn.functional.dropout", X),
            backward("torch.Tensor.type_as", X, {"input": "y"}, inputs=(X, replace(X, name="y"))),
        ],
        ids=lambda case: case.text,
    )
    def test_outputs_and_inputs_without_a_gradient_are_passed_over(self, torch_sides, case):
        check = checked(torch_sides, case)
        assert check.compared
        assert not (check.mismatch or check.notes)

    def test_a_call_with_nothing_to_differentiate_fails(self, torch_sides):
        with pytest.raises(CaseFailed) as failed:
            checked(torch_sides, backward("torch.argmax", X))
        assert "no output of the call has a gradient" in str(failed.value.errors["ref"])

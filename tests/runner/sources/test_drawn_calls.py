"""Operators that return calls, and cases with no inputs."""

import json

import pytest

from runner import Call, operator
from runner.analysis.errors import UserError
from runner.analysis.runs.case_export import case_line
from runner.analysis.runs.cases import Origin
from runner.settings import Settings
from runner.sources.fuzzed.fuzzer import Fuzzer
from runner.sources.fuzzed.space import BROAD
from runner.sources.selection import select


def cases(**settings):
    return select(Settings.of(**settings)).cases(["cpu"], print)


def fuzzer(function, **options):
    return Fuzzer(operator("torch", **options)(function), "cpu", BROAD["cpu"], ["float64"])


def test_a_statement_that_names_no_input_is_one_case_for_each_thread_count():
    drawn = cases(stmt="step()", library="numpy", threads=(1, 2), cases=9)
    assert [each.summary for each in drawn] == ["no inputs", "threads=2"]
    assert not any(each.inputs or each.dtype or each.figure for each in drawn)


@pytest.mark.parametrize("code", ["setup", "new_setup", "new_stmt"])
def test_other_code_that_names_an_input_gets_it(code):
    drawn = cases(stmt="step()", library="numpy", cases=3, **{code: "f(x)"})
    assert [len(each.inputs) for each in drawn] == [1, 1, 1]


def test_a_factory_is_described_and_resized_by_what_it_makes():
    randn = fuzzer(lambda draw: Call.of("torch.randn", draw.size(), dtype={"dtype": draw.dtype}))
    case = randn.case(0)
    resized = randn.build(case.seed, case.params() | {"shape": [3, 5]}, Origin.HUNTED)
    assert resized.stmt == "torch.randn((3, 5), dtype=torch.float64)"
    assert (resized.inputs, resized.summary, resized.x.numel) == ((), "float64 3x5", 15)


def gather(draw):
    x = draw.tensor("x", shape=[5])
    index = draw.tensor("index", dtype="int64", stored=[draw.seed("index") % 5, 0])
    draw.backward()
    return Call.of("torch.gather", x, 0, index)


def test_a_backward_case_keeps_its_id_in_a_file(tmp_path):
    case = fuzzer(gather, setup="import math").case(0)
    assert [(each.shape, each.grad) for each in case.inputs] == [((5,), True), ((2,), False)]
    assert case.text == "backward of torch.gather(x, 0, index)"
    assert case.setups("side") == ["import math", "side", case.forward_pass]
    (tmp_path / "cases.jsonl").write_text(json.dumps(case_line(case)))
    assert cases(cases_from=str(tmp_path / "cases.jsonl")) == [case]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda draw: draw.backward() or "f()", "must return a Call"),
        (lambda draw: Call.of("numpy.ones", 3), "no function of torch"),
        (lambda draw: draw.tensor("x", shape=[3], stored=[1]), "takes 3 stored values, not 1"),
        (lambda draw: draw.tensor("x", shape=[3], offset=-1), "offset of x"),
    ],
)
def test_a_broken_operator_is_told_why(function, words):
    with pytest.raises(UserError, match=words):
        fuzzer(function).case(0)

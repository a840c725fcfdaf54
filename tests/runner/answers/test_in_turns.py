"""Sides that take turns by process get the answer that a resident pair gets."""

import copy

import pytest

from runner.answers import check
from runner.settings import Method
from runner.sides.input_bytes import input_bytes
from runner.sides.pair import CaseFailed
from runner.worker.main import Worker

POSITIVE = "def positive(v):\n    assert (v >= 0).all()\n    return v + 0"


def in_turns(sides, case, timed=True):
    held = check.HeldOutputs()
    for side in ("new", "ref"):
        alone = copy.copy(sides.pair)
        alone.workers = {side: sides.pair.workers[side]}
        checker = check.OutputChecker(alone, case, input_bytes(case), Method(), held)
        if timed:
            alone.load(case, input_bytes(case), guard=True)
            alone.ask(None, Worker.first_call, keep=True)
            found = checker.after_timing(checker.of_first_call())
        else:
            found = checker.without_timing()
    return found


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize(
    ("ref", "new", "setup", "is_wrong"),
    [
        ("x + 1", "1 + x", "", False),
        ("x.sum()", "x[::-1].sum()", "", False),
        ("x + 1", "x + 1.1", "", True),
        ("x + 1", "kept.setdefault(id(x), x + 1)", "kept = {}", True),
        ("x + 0", "abs(x)", "", True),
        ("positive(x)", "abs(x)", POSITIVE, False),
    ],
)
def test_the_order_of_turns_changes_no_answer(sides, timed, ref, new, setup, is_wrong):
    found = in_turns(sides, sides.case(ref, new, setup), timed)
    assert found.compared and bool(found.mismatch) == is_wrong
    assert (sides.check if timed else sides.check_only)(ref, new, setup) == found


def test_values_that_new_alone_refuses_are_its_failure(sides):
    with pytest.raises(CaseFailed) as failed:
        in_turns(sides, sides.case("x + 0", "positive(x)", POSITIVE))
    assert str(failed.value.errors.pop("new")).startswith("with negative values: AssertionError")
    assert not failed.value.errors


def test_outputs_too_large_to_hold_are_compared_by_checksum(sides):
    same = in_turns(sides, sides.case("x + 1", "1 + x", shape=(300_000,)))
    assert same.compared and not same.mismatch
    other = in_turns(sides, sides.case("x + 1", "x + 2", shape=(300_000,)))
    assert other.unchecked and not other.mismatch

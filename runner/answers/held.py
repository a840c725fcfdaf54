"""The output check for sides that are never resident together.

Each side's outputs are held here. Only if they differ is ref started once more, for evidence.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from runner.analysis.runs.cases import Case
from runner.analysis.runs.records import OutputCheck
from runner.analysis.verdicts.output_check.comparison import compare
from runner.analysis.verdicts.output_check.outputs import Output, identical
from runner.answers import check as outputs
from runner.settings import Method
from runner.sides.input_bytes import InputBytes, input_bytes, lacks_negatives, renewed
from runner.sides.pair import CaseFailed, Pair
from runner.worker.main import Worker

# Values, of one call and of all a side's calls in a batch. Beyond that only checksums are held.
_MOST_HELD, _MOST_IN_ALL = 250_000, 50_000_000


@dataclass(frozen=True)
class Answer:
    """What one call of one side gave, or the ordinary exception that it raised."""

    outputs: Sequence[Output] = ()
    raised: CaseFailed | None = None
    extreme: str | None = None
    later: bool = False
    new_values: bool = False


class Holder:
    """Takes one side's answers."""

    def __init__(self) -> None:
        self._room = _MOST_IN_ALL

    def first(self, worker: Pair) -> Answer:
        return self._held(worker, worker.ask(None, Worker.outputs))

    def later(self, worker: Pair, case: Case, new_values: bool) -> Answer:
        refill = input_bytes(renewed(case)) if new_values else None
        answer = self._tried(worker, lambda: outputs.later_call(worker, refill))
        return replace(answer, later=True, new_values=new_values)

    def both_signs(self, worker: Pair, case: Case) -> list[Answer]:
        """It closes a worker that does not survive them."""
        if not lacks_negatives(case):
            return []
        signed = input_bytes(case, outputs.NEGATIVE)
        try:
            answer = self._held(worker, outputs.call_afresh(worker, case, signed))
        except CaseFailed as failed:
            answer = Answer(raised=outputs.outside_domain(worker, failed))
        return [replace(answer, extreme=outputs.NEGATIVE)]

    def extremes(self, worker: Pair, case: Case, inputs: InputBytes) -> list[Answer]:
        def answer(kind: str, values: InputBytes) -> Answer:
            try:
                found = self._tried(worker, lambda: outputs.call_afresh(worker, case, values))
            except CaseFailed as failed:
                raise outputs.failed_with(failed, f"with {kind} values") from None
            return replace(found, extreme=kind)

        return [answer(*each) for each in outputs.extremes(case, inputs)]

    def _tried(self, worker: Pair, call: Callable[[], dict[str, outputs.Returned]]) -> Answer:
        try:
            return self._held(worker, call())
        except CaseFailed as failed:
            if any(each.fatal for each in failed.errors.values()):
                raise
            return Answer(raised=failed)

    def _held(self, worker: Pair, returned: dict[str, outputs.Returned]) -> Answer:
        [side], described = worker.workers, outputs.described(returned)
        count = sum(math.prod(each.shape) for each in described[side])
        if count <= min(_MOST_HELD, self._room):
            self._room -= count
            described = outputs.with_values(worker, described)
        return Answer(described[side])


def need_ref(ref: Sequence[Answer], new: Sequence[Answer]) -> bool:
    return not all(identical(a.outputs, b.outputs) for a, b in zip(ref, new, strict=True))


def check_held(
    case: Case,
    method: Method,
    ref: Sequence[Answer],
    new: Sequence[Answer],
    open_ref: Callable[[], Pair],
) -> OutputCheck:
    check = OutputCheck()
    for one, other in zip(ref, new, strict=True):
        if check.mismatch:
            break
        again = _RestartedRef(case, one, open_ref)
        if failed := one.raised or other.raised:
            found = outputs.after_exception(failed, one.extreme)
        else:
            found = compare(case, outputs.rule_for(case, method), one.outputs, other.outputs, again)
        found = outputs.on_later_call(found, one.new_values) if one.later else found
        found = outputs.on_extremes(found, one.extreme, again) if one.extreme else found
        check = check.joined(found)
    return check


class _RestartedRef:
    def __init__(self, case: Case, answer: Answer, open_ref: Callable[[], Pair]) -> None:
        self._case, self._answer, self._open = case, answer, open_ref

    @cached_property
    def _calls(self) -> outputs.RefCalls:
        case, worker = self._case, self._open()
        loaded = input_bytes(case, self._answer.extreme)
        outputs.call_afresh(worker, case, loaded)
        refill = input_bytes(renewed(case)) if self._answer.new_values else None
        return outputs.RefCalls(worker, case, loaded, refill)

    def inputs(self) -> list[Any]:
        return self._calls.inputs()

    def call(
        self, inputs: Sequence[Any] | None = None, precision: str | None = None
    ) -> Sequence[Output] | None:
        return self._calls.call(inputs, precision)

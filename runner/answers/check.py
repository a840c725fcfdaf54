"""Checks that the sides give the same answer."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from runner.analysis.runs.cases import Case, OutputRule
from runner.analysis.runs.loaders import Example
from runner.analysis.runs.records import OutputCheck
from runner.analysis.verdicts.output_check.comparison import compare
from runner.analysis.verdicts.output_check.further_calls import Reference
from runner.analysis.verdicts.output_check.outputs import Output, identical
from runner.settings import Method
from runner.sides.input_bytes import InputBytes, input_bytes, lacks_negatives, renewed
from runner.sides.pair import SIDES, CaseFailed, Pair
from runner.sides.worker_process import WorkerError, WorkerProcess
from runner.worker.loaders.checked_calls import CheckedCalls
from runner.worker.loaders.statement import names_in
from runner.worker.main import Worker
from runner.worker.values.export import answer_checksum
from runner.worker.wire.messages import OutputHeader

NEGATIVE = "negative"
EXTREMES = (NEGATIVE, "large", "huge", "tiny", "zero", "infinite", "NaN")
# The first call has the seed 1.
_LATER_SEED, _FIRST_OTHER_SEED = 2, 3
# Outside its domain a loop may never end. Ref gets these seconds, and so many times its usual.
_LEAST_PATIENCE, _PATIENCE = 2.0, 20
# Values, of one call and of all in a turn. Beyond that only checksums are held.
_MOST_HELD, _MOST_IN_ALL = 250_000, 50_000_000
_HOLDS_VALUES = "the set-up keeps what it read of the inputs, so later calls got no new values"

_UNREPEATABLE = OutputCheck(unchecked="the example's answer depends on chance, time or the process")

Returned = Mapping[str, Sequence[OutputHeader]]
Outputs = Mapping[str, Sequence[Output]]


class HeldOutputs:
    """New's answers by question, from its turn until ref's, where the sides take turns.

    With both sides' `setups`, either turn can tell which questions the other asks.
    """

    def __init__(self, setups: Sequence[str] = ()) -> None:
        self.setups = setups
        self._answers: dict[str, Sequence[Output] | WorkerError] = {}
        self._room = _MOST_IN_ALL

    def hold(self, question: str, pair: Pair, ask: Callable[[], Returned]) -> None:
        if pair.is_closed:
            return
        try:
            outputs = described(ask())
            count = sum(math.prod(output.shape) for output in outputs["new"])
            if count <= min(_MOST_HELD, self._room):
                self._room -= count
                outputs = with_values(pair, outputs)
            self._answers[question] = outputs["new"]
        except CaseFailed as failed:
            self._answers[question] = failed.errors["new"]
            if failed.fatal:
                pair.close()

    def beside_ref(self, question: str, ask: Callable[[], Returned]) -> Outputs:
        """As if both were asked now. New has no answer if it failed before the question came."""
        new = self._answers.get(question, ())
        try:
            outputs = described(ask())
        except CaseFailed as failed:
            if isinstance(new, WorkerError):
                failed.errors["new"] = new
            raise
        if isinstance(new, WorkerError):
            raise CaseFailed({"new": new})
        return {**outputs, "new": new}


@dataclass(frozen=True)
class OutputChecker:
    """A pair of new alone finds nothing, and leaves its answers `held` for one of ref alone."""

    pair: Pair
    case: Case
    inputs: InputBytes
    method: Method
    held: HeldOutputs = field(default_factory=HeldOutputs)

    def of_first_call(self) -> OutputCheck:
        """Right after `Worker.first_call`."""
        ask = partial(self.pair.ask, None, CheckedCalls.outputs)
        return self._compared("first", ask, RefCalls(self.pair, self.case, self.inputs))

    def after_timing(self, first: OutputCheck) -> OutputCheck:
        """The last thing that is done with a loaded case. The answer includes `first`.

        The pair is closed if ref does not survive negative values, which it may refuse in any way,
        as by an assertion on a GPU.
        """
        began = Pair.now()
        check = self._on_new_values(first)
        if check.mismatch or not lacks_negatives(self.case):
            return check
        patience = _LEAST_PATIENCE + _PATIENCE * (Pair.now() - began)
        try:
            return check.joined(self._on_both_signs(patience))
        except CaseFailed as failed:
            if failed.fatal:
                self.pair.close()
            if "ref" in failed.errors:
                return check.joined(_refusal(NEGATIVE))
            return check.joined(_after_exception(failed, NEGATIVE))

    def without_timing(self) -> OutputCheck:
        """The case's own values, then new ones in the same buffers, then each extreme kind."""
        check = self._on_new_values(self._afresh("first", self.inputs))
        for kind in EXTREMES:
            if check.mismatch:
                break
            values = input_bytes(self.case, kind)
            if all(map(np.array_equal, values.buffers, self.inputs.buffers)):
                continue  # The inputs' dtypes and bounds allow no such values.
            try:
                ref = RefCalls(self.pair, self.case, values)
                check = check.joined(_on_extremes(self._afresh(kind, values), kind, ref))
            except CaseFailed as failed:
                check = check.joined(_after_exception(failed, kind))
        return check

    def _afresh(self, question: str, values: InputBytes) -> OutputCheck:
        def ask() -> Returned:
            self.pair.load(self.case, values, guard=True)
            self.pair.ask(None, Worker.first_call, keep=True)
            return self.pair.ask(None, CheckedCalls.outputs)

        return self._compared(question, ask, RefCalls(self.pair, self.case, values))

    def _on_new_values(self, first: OutputCheck) -> OutputCheck:
        """A set-up that names an input may rightly keep what it read, which takes both sides at
        hand to find out."""
        if first.mismatch:
            return first
        may_hold = self._set_up_names_inputs()
        others = None if may_hold and self.pair.has_one_side else input_bytes(renewed(self.case))
        try:
            later = self._later(others)
        except CaseFailed as failed:
            return first.joined(_after_exception(failed, None))
        if later.mismatch and may_hold and others:
            same = self._later(None)
            if same.mismatch:
                return first.joined(same)
            if self._set_up_holds_values(others):
                return first.joined(same).joined(OutputCheck(notes=(_HOLDS_VALUES,)))
        return first.joined(later)

    def _later(self, others: InputBytes | None) -> OutputCheck:
        ref = RefCalls(self.pair, self.case, self.inputs, others)
        check = self._compared("later", partial(later_call, self.pair, others), ref)
        if not check.mismatch:
            return check
        if not others:
            return replace(check, mismatch=f"on a later call: {check.mismatch}")
        when = "on a later call, with new values in the same buffers"
        return replace(check, mismatch=f"{when}: {check.mismatch}", values="new")

    def _on_both_signs(self, patience: float) -> OutputCheck:
        pair, signed = self.pair, input_bytes(self.case, NEGATIVE)
        # The set-up may pack the inputs, or bring them into a domain.
        refill = None if self._set_up_names_inputs() else signed

        def ask() -> Returned:
            if not refill:
                pair.load(self.case, signed, guard=True)
            timeout, pair.timeout = pair.timeout, min(pair.timeout, patience)
            try:
                of_ref = _call(pair, ["ref"], refill, _LATER_SEED)
            finally:
                pair.timeout = timeout
            return {**of_ref, **_call(pair, ["new"], refill, _LATER_SEED)}

        ref = RefCalls(pair, self.case, signed, refill)
        return _on_extremes(self._compared(NEGATIVE, ask, ref), NEGATIVE, ref)

    def _compared(self, question: str, ask: Callable[[], Returned], ref: Reference) -> OutputCheck:
        """Equal checksums settle most cases, and no values move."""
        pair, case, question = self.pair, self.case, f"{self.case.id} {question}"
        if "ref" not in pair.workers:
            self.held.hold(question, pair, ask)
            return OutputCheck()
        outputs = self.held.beside_ref(question, ask) if pair.has_one_side else described(ask())
        if not identical(outputs["ref"], outputs["new"]):
            if isinstance(case.load, Example) and case.load.answer != answer_checksum(
                outputs["ref"]
            ):
                return _UNREPEATABLE
            outputs = {**outputs, **with_values(pair, outputs)}
        return compare(case, rule_for(case, self.method), outputs["ref"], outputs["new"], ref)

    def _set_up_names_inputs(self) -> bool:
        """A forward pass does not count, since each later call makes its own."""
        setups = [self.case.own_setup, *self.held.setups]
        setups += [setup for worker in self.pair.workers.values() for setup in worker.launch.setups]
        return any(array.name in names_in(setup) for setup in setups for array in self.case.inputs)

    def _set_up_holds_values(self, others: InputBytes) -> bool:
        """Whether a side's first call on `others` depends on the values that its set-up saw, as it
        rightly does where the set-up packs a weight."""
        answers = []
        for seen in (self.inputs, others):
            self.pair.load(self.case, seen, guard=False)
            answers.append(described(later_call(self.pair, others)))
        return not all(identical(answers[0][side], answers[1][side]) for side in SIDES)


@dataclass
class RefCalls:
    """Further calls of ref, as evidence. `refill` is what the compared call had in place of the
    values that were `loaded`."""

    pair: Pair
    case: Case
    loaded: InputBytes
    refill: InputBytes | None = None
    _seeds: Iterator[int] = field(default_factory=lambda: itertools.count(_FIRST_OTHER_SEED))

    def inputs(self) -> list[Any]:
        return (self.refill or self.loaded).arrays(self.case)

    def call(
        self, inputs: Sequence[Any] | None = None, precision: str | None = None
    ) -> Sequence[Output] | None:
        refill = self.refill if inputs is None else self.loaded.holding(self.case, inputs)
        try:
            returned = _call(self.pair, ["ref"], refill, next(self._seeds), precision, soil=True)
        except CaseFailed as failed:
            if _refused_by_ref(failed):
                return None
            raise
        return with_values(self.pair, described(returned))["ref"]


def later_call(pair: Pair, refill: InputBytes | None) -> Returned:
    return _call(pair, None, refill, _LATER_SEED)


def _call(
    pair: Pair,
    sides: Sequence[str] | None,
    refill: InputBytes | None,
    seed: int,
    precision: str | None = None,
    soil: bool = False,
) -> Returned:
    def call(worker: WorkerProcess) -> Sequence[OutputHeader]:
        layouts = refill.layouts if refill else []
        answer = worker.send(Worker.call_again, layouts, seed, precision, soil)
        worker.write(refill.buffers if refill else ())
        return answer(pair.timeout)

    return pair.each(call, sides)


def rule_for(case: Case, method: Method) -> OutputRule:
    if method.rtol is None and method.atol is None:
        return case.outputs
    return replace(case.outputs, rtol=method.rtol, atol=method.atol)


def described(returned: Returned) -> Outputs:
    return {side: [Output(**vars(header)) for header in own] for side, own in returned.items()}


def with_values(pair: Pair, outputs: Outputs) -> Outputs:
    def fetch(worker: WorkerProcess) -> list[Output]:
        worker.send(Worker.fetch)(pair.timeout)
        return read_values(worker, outputs[worker.launch.side])

    return pair.each(fetch, list(outputs))


def read_values(worker: WorkerProcess, outputs: Sequence[Output]) -> list[Output]:
    """From the bytes that follow the worker's last answer."""

    def filled(output: Output) -> Output:
        array = np.empty(math.prod(output.shape), output.dtype.replace("bfloat16", "float32"))
        worker.read_into(array.view("uint8").data)
        return replace(output, values=array.reshape(output.shape))

    return [filled(output) if output.dtype else output for output in outputs]


def _on_extremes(check: OutputCheck, kind: str, ref: Reference) -> OutputCheck:
    """Negative values of which ref makes a NaN, as a logarithm does, are outside its domain."""
    if not check.mismatch:
        return replace(check, unchecked=None) if kind == NEGATIVE else check
    if kind == NEGATIVE and any(
        output.values is not None and (output.values != output.values).any()
        for output in ref.call() or ()
    ):
        return OutputCheck()
    return replace(check, mismatch=f"with {kind} values: {check.mismatch}", values=kind)


def _after_exception(failed: CaseFailed, extreme: str | None) -> OutputCheck:
    """Values that ref refuses are outside the statement's domain. Anything else is a failure."""
    if _refused_by_ref(failed):
        return _refusal(extreme or "new")
    when = f"with {extreme} values" if extreme else "on a later call, with new values"
    errors = failed.errors.items()
    raise CaseFailed({side: WorkerError(f"{when}: {error}", error.fatal) for side, error in errors})


def _refused_by_ref(failed: CaseFailed) -> bool:
    return "ref" in failed.errors and not failed.fatal


def _refusal(kind: str) -> OutputCheck:
    return OutputCheck(notes=(f"ref refuses {kind} values, so they were not compared",))

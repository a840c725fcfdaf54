"""Checks that the sides of a resident pair give the same answer."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from runner.analysis.runs.cases import Case, OutputRule
from runner.analysis.runs.records import Checked, OutputCheck
from runner.analysis.verdicts.output_check.comparison import compare
from runner.analysis.verdicts.output_check.further_calls import Reference
from runner.analysis.verdicts.output_check.outputs import Output, identical
from runner.settings import Method
from runner.sides.input_bytes import InputBytes, input_bytes, lacks_negatives, renewed
from runner.sides.launch import Launch
from runner.sides.pair import CaseFailed, Pair
from runner.sides.worker_process import WorkerError, WorkerProcess
from runner.worker.loaders.statement import names_in
from runner.worker.main import Worker
from runner.worker.wire.messages import OutputHeader

NEGATIVE = "negative"
EXTREMES = (NEGATIVE, "large", "huge", "tiny", "zero", "infinite", "NaN")
# The first call has the seed 1.
_LATER_SEED, _FIRST_OTHER_SEED = 2, 3
# Outside its domain a loop may never end. Ref gets these seconds, and so many times its usual.
_LEAST_PATIENCE, _PATIENCE = 2.0, 20
_HOLDS_VALUES = "the set-up keeps what it read of the inputs, so later calls got no new values"

Returned = Sequence[OutputHeader]
Outputs = Mapping[str, Sequence[Output]]


def check_first(pair: Pair, case: Case, inputs: InputBytes, method: Method) -> OutputCheck:
    """Right after `Worker.first_call`. Equal checksums settle most cases, and no values move."""
    return _compared(RefCalls(pair, case, inputs), method, pair.ask(None, Worker.outputs))


def check_after(
    pair: Pair, case: Case, inputs: InputBytes, method: Method, first: OutputCheck
) -> OutputCheck:
    """The last thing that is done with a loaded case. The answer includes `first`.

    The pair is closed if ref does not survive negative values.
    """
    began = Pair.now()
    check = _check_new_values(pair, case, inputs, method, first)
    if check.mismatch or not lacks_negatives(case):
        return check
    patience = _LEAST_PATIENCE + _PATIENCE * (Pair.now() - began)
    try:
        return check.joined(_check_both_signs(pair, case, method, patience))
    except CaseFailed as failed:
        return check.joined(after_exception(outside_domain(pair, failed), NEGATIVE))


def _check_both_signs(pair: Pair, case: Case, method: Method, patience: float) -> OutputCheck:
    signed = input_bytes(case, NEGATIVE)
    ref = RefCalls(pair, case, signed, refill=signed)
    if set_up_names_inputs(case, [worker.launch for worker in pair.workers.values()]):
        pair.load(case, signed, guard=True)  # It may pack the inputs, or bring them into a domain.
        ref.refill = None
    timeout, pair.timeout = pair.timeout, min(pair.timeout, patience)
    try:
        returned = _call(pair, ["ref"], ref.refill, _LATER_SEED)
    finally:
        pair.timeout = timeout
    returned |= _call(pair, ["new"], ref.refill, _LATER_SEED)
    return on_extremes(_compared(ref, method, returned), NEGATIVE, ref)


def _check_new_values(
    pair: Pair, case: Case, inputs: InputBytes, method: Method, first: OutputCheck
) -> OutputCheck:
    if first.mismatch:
        return first
    others = input_bytes(renewed(case))
    try:
        later = _check_later(RefCalls(pair, case, inputs, others), method)
    except CaseFailed as failed:
        return first.joined(after_exception(failed, None))
    if later.mismatch and set_up_names_inputs(
        case, [each.launch for each in pair.workers.values()]
    ):
        same = _check_later(RefCalls(pair, case, inputs), method)
        if same.mismatch:
            return first.joined(on_later_call(same, new_values=False))
        if _set_up_holds_values(pair, case, inputs, others):
            return first.joined(same).joined(OutputCheck(notes=(_HOLDS_VALUES,)))
    return first.joined(on_later_call(later, new_values=True))


def check_only(pair: Pair, case: Case, inputs: InputBytes, method: Method) -> Checked:
    """The case's own values, then new ones in the same buffers, then each extreme kind."""
    first = _check_afresh(pair, case, inputs, method)
    check = _check_new_values(pair, case, inputs, method, first)
    for kind, values in () if check.mismatch else extremes(case, inputs):
        try:
            found = _check_afresh(pair, case, values, method)
            check = check.joined(on_extremes(found, kind, RefCalls(pair, case, values)))
        except CaseFailed as failed:
            check = check.joined(after_exception(failed, kind))
        if check.mismatch:
            break
    return Checked(case.id, check)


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
            if refused_by_ref(failed):
                return None
            raise
        return with_values(self.pair, described(returned))["ref"]


def later_call(pair: Pair, refill: InputBytes | None) -> dict[str, Returned]:
    return _call(pair, None, refill, _LATER_SEED)


def _call(
    pair: Pair,
    sides: Sequence[str] | None,
    refill: InputBytes | None,
    seed: int,
    precision: str | None = None,
    soil: bool = False,
) -> dict[str, Returned]:
    def call(worker: WorkerProcess) -> Returned:
        layouts = refill.layouts if refill else []
        answer = worker.send(Worker.call_again, layouts, seed, precision, soil)
        worker.write(refill.buffers if refill else ())
        return answer(pair.timeout)

    return pair.each(call, sides)


def call_afresh(pair: Pair, case: Case, inputs: InputBytes) -> dict[str, Returned]:
    pair.load(case, inputs, guard=True)
    pair.ask(None, Worker.first_call, keep=True)
    return pair.ask(None, Worker.outputs)


def _check_afresh(pair: Pair, case: Case, inputs: InputBytes, method: Method) -> OutputCheck:
    return _compared(RefCalls(pair, case, inputs), method, call_afresh(pair, case, inputs))


def _check_later(ref: RefCalls, method: Method) -> OutputCheck:
    return _compared(ref, method, later_call(ref.pair, ref.refill))


def _compared(ref: RefCalls, method: Method, returned: Mapping[str, Returned]) -> OutputCheck:
    outputs = described(returned)
    if not identical(outputs["ref"], outputs["new"]):
        outputs = with_values(ref.pair, outputs)
    return compare(ref.case, rule_for(ref.case, method), outputs["ref"], outputs["new"], ref)


def _set_up_holds_values(pair: Pair, case: Case, inputs: InputBytes, others: InputBytes) -> bool:
    """Whether a side's first call on `others` depends on the values that its set-up saw, as it
    rightly does where the set-up packs a weight."""
    answers = []
    for seen in (inputs, others):
        pair.load(case, seen, guard=False)
        answers.append(described(later_call(pair, others)))
    return not all(identical(answers[0][side], answers[1][side]) for side in pair.workers)


def set_up_names_inputs(case: Case, launches: Sequence[Launch]) -> bool:
    """A forward pass does not count, since each later call makes its own."""
    setups = [case.own_setup, *(each for launch in launches for each in launch.setups)]
    return any(x.name in names_in(each) for each in setups for x in case.inputs)


def rule_for(case: Case, method: Method) -> OutputRule:
    if method.rtol is None and method.atol is None:
        return case.outputs
    return replace(case.outputs, rtol=method.rtol, atol=method.atol)


def described(returned: Mapping[str, Returned]) -> Outputs:
    return {side: [Output(**vars(e)) for e in own] for side, own in returned.items()}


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

    return [filled(each) if each.dtype else each for each in outputs]


def on_later_call(check: OutputCheck, new_values: bool) -> OutputCheck:
    when = "on a later call" + ", with new values in the same buffers" * new_values
    values = "new" if new_values else None
    return (
        replace(check, mismatch=f"{when}: {check.mismatch}", values=values)
        if check.mismatch
        else check
    )


def extremes(case: Case, ordinary: InputBytes) -> Iterator[tuple[str, InputBytes]]:
    """Each kind of value that the inputs' dtypes and bounds allow."""
    for kind in EXTREMES:
        values = input_bytes(case, kind)
        if not all(map(np.array_equal, values.buffers, ordinary.buffers)):
            yield kind, values


def on_extremes(check: OutputCheck, kind: str, ref: Reference) -> OutputCheck:
    """Negative values of which ref makes a NaN, as a logarithm does, are outside its domain."""
    if not check.mismatch:
        return replace(check, unchecked=None) if kind == NEGATIVE else check
    if kind == NEGATIVE and any(
        output.values is not None and (output.values != output.values).any()
        for output in ref.call() or ()
    ):
        return OutputCheck()
    return replace(check, mismatch=f"with {kind} values: {check.mismatch}", values=kind)


def outside_domain(pair: Pair, failed: CaseFailed) -> CaseFailed:
    """Ref may refuse values that nobody asked for in any way, as by an assertion on a GPU."""
    if any(error.fatal for error in failed.errors.values()):
        pair.close()
    if error := failed.errors.get("ref"):
        return CaseFailed({"ref": WorkerError(str(error), fatal=False)})
    return failed


def after_exception(failed: CaseFailed, extreme: str | None) -> OutputCheck:
    """Values that ref refuses are outside the statement's domain. Anything else is a failure."""
    if not refused_by_ref(failed):
        when = f"with {extreme} values" if extreme else "on a later call, with new values"
        raise failed_with(failed, when) from None
    return OutputCheck(notes=(f"ref refuses {extreme or 'new'} values, so they were not compared",))


def refused_by_ref(failed: CaseFailed) -> bool:
    return "ref" in failed.errors and not any(each.fatal for each in failed.errors.values())


def failed_with(failed: CaseFailed, when: str) -> CaseFailed:
    return CaseFailed(
        {
            side: WorkerError(f"{when}: {error}", error.fatal)
            for side, error in failed.errors.items()
        }
    )

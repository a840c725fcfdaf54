"""Where the sides cannot be resident together: which goes first, and how their halves join."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from runner.analysis.runs.cases import Case
from runner.analysis.runs.records import Checked, Failure, Measurement, Order, Timings
from runner.meters.tasks import Task
from runner.settings import Method
from runner.sides.pair import CaseFailed
from runner.sides.worker_process import WorkerError

Attempt = Measurement | Checked | Failure


def order_of_turns(tasks: Sequence[Task], method: Method) -> Order:
    """The output check needs ref at hand, for evidence, once new's answers are known."""
    if any(task.needs_check(method) for task in tasks):
        return Order.NEW_FIRST
    return tasks[0].lead


def joined(case: Case, order: Order, halves: Mapping[str, Attempt | CaseFailed]) -> Attempt:
    """From what each side's turn gave. The outputs were compared in ref's."""
    ref, new, errors = halves["ref"], halves["new"], dict[str, WorkerError]()
    for half in (ref, new):
        if isinstance(half, Failure):
            return half
        if isinstance(half, CaseFailed):
            errors |= half.errors
    if isinstance(ref, CaseFailed) or isinstance(new, CaseFailed):
        return CaseFailed(errors).record(case)
    if not (isinstance(ref, Measurement) and isinstance(new, Measurement)):
        return ref
    rounds = min(len(ref.order), len(new.order))
    return replace(
        ref,
        order=order * rounds,
        ref=_first_blocks(ref.ref, rounds),
        new=_first_blocks(new.new, rounds),
        restored=ref.restored or new.restored,
        left_work=ref.left_work or new.left_work,
        remade=(ref.remade[0], new.remade[1]),
        # Blocks that lie a whole turn apart say nothing of the drift between them.
        adaptive=case.metric.needs_new_process,
        gpu=ref.gpu + new.gpu,
        traces=ref.traces and new.traces and (ref.traces[0], new.traces[1]),
        gauged=ref.gauged and new.gauged and replace(ref.gauged, new=new.gauged.new),
    )


def _first_blocks(timings: Timings, count: int) -> Timings:
    clocks = timings.wall, timings.cpu, timings.host, timings.device
    wall, cpu, host, device = (blocks[:count] for blocks in clocks)
    return replace(timings, wall=wall, cpu=cpu, host=host, device=device)

"""Times a case's first call: in a new process with empty caches, one side after the other."""

import tempfile
import uuid
from collections.abc import Sequence
from pathlib import Path

from runner.analysis.runs.metrics import Metric, first_call_values
from runner.analysis.runs.records import Measurement, Timings
from runner.machine.slots import Slot
from runner.meters.time.measure import IN_TURN
from runner.meters.time.policy import Task
from runner.sides.input_bytes import InputBytes
from runner.sides.launch import Launch
from runner.sides.pair import CaseFailed, Pair
from runner.sides.worker_process import WorkerError
from runner.worker.main import Worker


def measure_first_call(
    launches: Sequence[Launch], slot: Slot, timeout: float, task: Task, inputs: InputBytes
) -> Measurement:
    order = IN_TURN[(int(task.case.id, 16) + task.pairs) % 2]
    by_side, taken = {each.side: each for each in launches}, {}
    errors: dict[str, WorkerError] = {}
    for side in order.sides:
        try:
            taken[side] = _of_side(by_side[side], slot, timeout, task, inputs)
        except CaseFailed as failed:
            errors |= failed.errors
    if errors:
        raise CaseFailed(errors)
    (ref, ref_start), (new, new_start) = taken["ref"], taken["new"]
    return Measurement(
        task.case.id, task.stage, order.value, ref, new, uuid.uuid4().hex[:8],
        adaptive=True, gauged=Metric.FIRST_CALL.gauged({"ref": ref_start, "new": new_start}),
    )  # fmt: skip


def _of_side(
    launch: Launch, slot: Slot, timeout: float, task: Task, inputs: InputBytes
) -> tuple[Timings, dict[str, float]]:
    """Opening the GPU counts with the imports."""
    side, case, began = launch.side, task.case, Pair.now()
    with (
        tempfile.TemporaryDirectory(dir=launch.scratch.parent, ignore_cleanup_errors=True) as empty,
        Pair([launch.with_caches_in(Path(empty))], slot, case.threads, timeout) as alone,
    ):
        alone.open()
        imported = Pair.now()
        alone.load(case, inputs, guard=False, first_step=False)
        loaded = Pair.now()
        reading, phases = alone.ask(None, Worker.cold_call)[side]
    return Timings(1, [reading.wall], [reading.cpu or 0]), first_call_values(
        reading.seconds, imported - began, loaded - imported, phases
    )

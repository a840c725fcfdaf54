"""Measures a case's peak memory, on a pair that times nothing."""

from collections.abc import Mapping

from runner.analysis.runs.metrics import gauged_peaks, peak_values
from runner.analysis.runs.records import Measurement, Order, Timings
from runner.meters.time.policy import Task
from runner.sides.input_bytes import InputBytes
from runner.sides.pair import Pair
from runner.worker.main import Worker

# Their median sheds a call that fills a cache, or that finds nothing of the last step's to free.
_CALLS = 3


def measure_peaks(pair: Pair, task: Task, inputs: InputBytes) -> Measurement:
    """One call will do where the sides agree on it."""
    first, restore = first_calls(pair, task, inputs)
    found = peaks_of(pair, 1)
    if task.case.load.keeps_state or gauged_peaks(**found).log_ratio:
        found = peaks_of(pair, _CALLS)
    return Measurement(
        task.case.id, task.stage, Order.REF_FIRST.value, first["ref"], first["new"], pair.id,
        restored=restore, gauged=gauged_peaks(**found),
    )  # fmt: skip


def first_calls(pair: Pair, task: Task, inputs: InputBytes) -> tuple[Mapping[str, Timings], bool]:
    """Loads the case and warms it up. Also says whether the statement changes its inputs."""
    pair.ask(None, Worker.return_memory_at_once)
    pair.load(task.case, inputs, guard=True)
    answers = pair.ask(None, Worker.first_call, keep=False)
    timings = {side: Timings(1, [each.reading.wall]) for side, each in answers.items()}
    return timings, any(each.mutates for each in answers.values())


def peaks_of(pair: Pair, calls: int = _CALLS) -> dict[str, dict[str, float]]:
    return {side: peak_values(*each) for side, each in pair.ask(None, Worker.peaks, calls).items()}

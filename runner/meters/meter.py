"""What a meter is given, and what it gives back."""

from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

from runner.analysis.runs.metrics import Gauged, Metric
from runner.analysis.runs.records import Checked, Measurement, Order, Timings
from runner.answers.check import HeldOutputs
from runner.machine.gpu_watch import GpuWatch
from runner.meters.tasks import Task
from runner.settings import Method
from runner.sides.input_bytes import InputBytes
from runner.sides.pair import Pair, for_both
from runner.worker.main import Worker
from runner.worker.wire.messages import ChangedCode, FirstCall


@dataclass(frozen=True)
class Bench:
    """Where one measurement is taken. Its `pair` is of the kind that the metric needs.

    Where the sides take turns by process, the pair has one worker, which answers for both sides.
    The slot then keeps only that side's half of the measurement.

    share       about how many tasks the slot can expect in this pass
    most_cores  that the host could give to one slot
    changed     the code that only new has, if that is all that differs
    """

    pair: Pair
    task: Task
    inputs: InputBytes
    method: Method
    watch: GpuWatch
    held: HeldOutputs
    share: int
    most_cores: int
    changed: ChangedCode | None

    def warm_up(self) -> dict[str, FirstCall]:
        """Loads the case, so that what it changes can be restored, and makes its first call."""
        self.pair.load(self.task.case, self.inputs, guard=True)
        return self.pair.ask(None, Worker.first_call, keep=False)

    def measurement(self, first_calls: dict[str, FirstCall], gauged: Gauged) -> Measurement:
        ref, new = (Timings(1, [call.reading.seconds]) for call in for_both(first_calls).values())
        case, stage, order = self.task.case.id, self.task.stage, Order.REF_FIRST.value
        restored = any(call.mutates for call in first_calls.values())
        return Measurement(
            case, stage, order, ref, new, self.pair.id, restored=restored, gauged=gauged
        )


class Meter(Protocol):
    """Each slot has one for each metric that it measures."""

    def take(self, bench: Bench) -> Measurement | Checked:
        """Raises CaseFailed if a side does."""


def meter_of(metric: Metric) -> Meter:
    module = "given" if metric.is_given else metric.base.name.lower()
    meter: Meter = import_module(f"runner.meters.{module}").meter()
    return meter

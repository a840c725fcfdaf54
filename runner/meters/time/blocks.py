"""Runs blocks of calls, and keeps the rounds that they make."""

import math
import random
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from runner.analysis.runs.cases import Case
from runner.analysis.runs.records import Order, Timings, sample_of
from runner.meters.time.policy import BlockShape, Plan, block_shapes
from runner.sides.pair import SIDES, Pair, for_both
from runner.sides.worker_process import WorkerProcess
from runner.worker.loaders.loaded_case import LoadedCase
from runner.worker.wire.messages import Reading

_STEADY = 0.03
_MOST_WARM_UP_BLOCKS = 8
Readings = Mapping[str, Reading]
Shapes = Mapping[str, BlockShape]
ONE_CALL: Shapes = dict.fromkeys(SIDES, BlockShape(1))


@dataclass(frozen=True)
class Blocks:
    """Of the case that `pair` has loaded."""

    pair: Pair
    case: Case
    restore: bool
    plan: Plan

    def shapes_for(self, seconds: Mapping[str, float]) -> Shapes:
        return block_shapes(self.case, seconds, self.plan)

    def in_turn(self, sides: Sequence[str], shapes: Shapes) -> Readings:
        # So that no cost which recurs every few calls can keep to the lead-ins.
        jitter = random.getrandbits(1)

        def block(worker: WorkerProcess) -> Reading:
            shape = shapes[worker.launch.side]
            lead_in = shape.lead_in and shape.lead_in + jitter
            answer = worker.send(
                LoadedCase.block, shape.calls, lead_in, shape.slices, self.restore, self.plan.cold
            )
            return answer(self.pair.timeout)

        return for_both(self.pair.each(block, sides))

    def at_once(self, sides: Sequence[str]) -> Readings:
        return self.pair.ask_at_once(sides, LoadedCase.block, 1, 0, 1, self.restore, self.plan.cold)

    def settle(self, sides: Sequence[str], seconds: Mapping[str, float]) -> Mapping[str, float]:
        """Run blocks until the time per call stops falling, and return it."""
        for _ in range(_MOST_WARM_UP_BLOCKS):
            before, seconds = seconds, per_call(self.in_turn(sides, self.shapes_for(seconds)))
            if all(seconds[side] > (1 - _STEADY) * before[side] for side in sides):
                break
        return seconds


@dataclass
class Rounds:
    """Rounds whose blocks all have the same shapes."""

    shapes: Shapes
    order: str = ""
    readings: list[Readings] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.readings)

    def add(self, order: Order, readings: Readings) -> None:
        """CPU time counts for both sides of a round, or for neither."""
        if not never_waited(readings):
            readings = {side: replace(reading, cpu=None) for side, reading in readings.items()}
        self.order += order
        self.readings.append(readings)

    @property
    def calls(self) -> int:
        """Those that the side with fewer made, lead-ins included."""
        return len(self) * min(shape.whole for shape in self.shapes.values())

    @property
    def sample(self) -> tuple[float, float]:
        return sample_of(
            self._seconds("ref"), self._seconds("new"), shared=Order.SHARED in self.order
        )

    @property
    def typical(self) -> dict[str, float]:
        """Each side's seconds per call."""
        return {side: statistics.median(self._seconds(side)) for side in SIDES}

    @property
    def unevenness(self) -> float:
        """By how much the ratio of the total times exceeds that of typical calls, as a log."""
        return math.log(self._mean_over_median("new") / self._mean_over_median("ref"))

    def timings(self, side: str, first: float | None) -> Timings:
        readings, calls = self._of(side), self.shapes[side].timed
        wall = [reading.wall for reading in readings]
        if readings[0].host is None:
            return Timings(calls, wall, [reading.cpu or 0.0 for reading in readings], first=first)
        host = [reading.host or 0.0 for reading in readings]
        device = [reading.device or 0.0 for reading in readings]
        return Timings(calls, wall, host=host, device=device, first=first)

    def _of(self, side: str) -> list[Reading]:
        return [readings[side] for readings in self.readings]

    def _seconds(self, side: str) -> list[float]:
        return [reading.seconds for reading in self._of(side)]

    def _mean_over_median(self, side: str) -> float:
        """Lead-ins start cold, so only what one takes beyond the usual counts."""
        shape, typical = self.shapes[side], self.typical[side]
        readings = self._of(side)
        usual = statistics.median(reading.lead_in for reading in readings)
        excess = statistics.fmean(
            ((reading.mean or reading.seconds) - typical) * shape.timed
            + (reading.lead_in - usual) * shape.lead_in
            for reading in readings
        )
        return max(0.01, 1 + excess / (typical * shape.whole))


def per_call(readings: Readings) -> dict[str, float]:
    return {side: reading.seconds for side, reading in readings.items()}


def never_waited(readings: Readings) -> bool:
    return all(reading.cpu for reading in readings.values())

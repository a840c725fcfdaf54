"""Blocks of calls: how many calls make one, and how many of them make a measurement."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple

from analysis.runs.records import Timings
from analysis.verdicts.results import LONG_CALL
from runner.timing.pair import Pair
from runner.timing.worker_process import WorkerProcess
from runner.worker.main import Worker
from runner.worker.messages import Reading

# Noise comes and goes within milliseconds, so the shorter the blocks, the better it cancels. On a
# GPU they are longer, to dwarf the synchronisation at their end.
_BLOCK_SECONDS = {"cpu": 0.00025, "cuda": 0.001}
# Calls shorter than this get a lead-in call before each block.
_LEAD_IN_BELOW = {"cpu": 0.0005, "cuda": LONG_CALL}
_ROUND_OVERHEAD = 0.0006
_MOST_ROUNDS = 96
_STEADY = 0.03
_MOST_WARM_UP_BLOCKS = 8


class Blocks:
    """Runs blocks of the case that `pair` has loaded."""

    def __init__(self, pair: Pair, restore: bool, flush: bool) -> None:
        self._pair, self._restore, self._flush = pair, restore, flush
        self._length = _BLOCK_SECONDS[pair.slot.device]

    def calls_for(self, seconds: Mapping[str, float]) -> dict[str, int]:
        """Equal numbers, so that a block's fixed cost cancels, unless one side is far slower."""
        calls = {side: math.ceil(self._length / each) for side, each in seconds.items()}
        most = max(calls.values())
        return dict.fromkeys(calls, most) if most <= 4 * min(calls.values()) else calls

    def rounds_for(self, seconds: Mapping[str, float], effort: float) -> int:
        """As many as fit in `effort` seconds.

        Calls of a few milliseconds get more than fit: a median needs four to shed one outlier.
        """
        one_round = _ROUND_OVERHEAD + sum(max(each, self._length) for each in seconds.values())
        fitting = effort / one_round
        if max(seconds.values()) >= LONG_CALL:
            return max(1, int(fitting))
        return int(min(_MOST_ROUNDS, max(fitting, min(8, 3 * fitting), 4)))

    def needs_lead_in(self, seconds: Mapping[str, float]) -> bool:
        return max(seconds.values()) < _LEAD_IN_BELOW[self._pair.slot.device]

    def in_turn(
        self, sides: Sequence[str], calls: Mapping[str, int], lead_in: bool
    ) -> dict[str, Reading]:
        def block(worker: WorkerProcess) -> Reading:
            own = calls[worker.launch.side]
            answer = worker.send(Worker.block, own, self._restore, self._flush, lead_in)
            return answer(self._pair.timeout)

        return self._pair.each(block, sides)

    def at_once(self, sides: Sequence[str]) -> dict[str, Reading]:
        return self._pair.ask_at_once(sides, Worker.block, 1, self._restore, self._flush, False)

    def settle(self, sides: Sequence[str], seconds: Mapping[str, float]) -> dict[str, float]:
        """Run blocks until the time per call stops falling, and return it."""
        latest = dict(seconds)
        for _ in range(_MOST_WARM_UP_BLOCKS):
            readings = self.in_turn(sides, self.calls_for(latest), lead_in=False)
            before, latest = latest, {side: each.seconds for side, each in readings.items()}
            if all(latest[side] > (1 - _STEADY) * before[side] for side in sides):
                break
        return latest


def timings(readings: Sequence[Reading], calls: int, first: float | None) -> Timings:
    wall, cpu, host, device = (
        [each or 0.0 for each in clock] for clock in zip(*map(astuple, readings), strict=True)
    )
    if any(host):
        return Timings(calls, wall, host=host, device=device, first=first)
    return Timings(calls, wall, cpu, first=first)

"""Blocks of calls: how many calls make one, and how many of them make a measurement."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from analysis.records import Timings
from analysis.results import LONG_CALL
from runner.timing.pair import Pair

BLOCK_SECONDS = 0.001
_MOST_ROUNDS = 32
_STEADY = 0.03
_MOST_WARM_UP_BLOCKS = 8
Reading = Mapping[str, Any]


def per_call(reading: Reading) -> float:
    return float(min(reading["wall"], reading.get("cpu") or math.inf))


def calls_for(seconds: Mapping[str, float]) -> dict[str, int]:
    """Equal numbers, so that a block's fixed cost cancels, unless one side is far slower."""
    calls = {side: math.ceil(BLOCK_SECONDS / each) for side, each in seconds.items()}
    most = max(calls.values())
    return dict.fromkeys(calls, most) if most <= 4 * min(calls.values()) else calls


def rounds_for(seconds: Mapping[str, float], effort: float) -> int:
    """As many as fit in `effort` seconds. An even number lets each side go first equally often."""
    one_round = sum(max(each, BLOCK_SECONDS) for each in seconds.values())
    rounds = min(_MOST_ROUNDS, 2 * int(effort / one_round / 2))
    return rounds or (1 if max(seconds.values()) >= LONG_CALL else 2)


class Blocks:
    """Runs blocks of the case that `pair` has loaded."""

    def __init__(self, pair: Pair, restore: bool, flush: bool) -> None:
        self._pair = pair
        self._options = {"restore": restore, "flush": flush}

    def in_turn(
        self, sides: Sequence[str], calls: Mapping[str, int], lead_in: bool
    ) -> dict[str, Reading]:
        pair = self._pair
        return pair.each(
            lambda worker: worker.call(
                "block",
                pair.timeout,
                calls=calls[worker.launch.side],
                lead_in=lead_in,
                **self._options,
            ),
            sides,
        )

    def at_once(self, sides: Sequence[str]) -> dict[str, Reading]:
        """One call each, which the kernel interleaves, so that both meet the same noise."""
        pair = self._pair
        for side in sides:
            pair.workers[side].send("block", calls=1, lead_in=False, **self._options)
        return pair.each(lambda worker: worker.receive(2 * pair.timeout), sides)

    def settle(self, sides: Sequence[str], seconds: Mapping[str, float]) -> dict[str, float]:
        """Run blocks until the time per call stops falling, and return it."""
        latest = dict(seconds)
        for _ in range(_MOST_WARM_UP_BLOCKS):
            readings = self.in_turn(sides, calls_for(latest), lead_in=False)
            before, latest = latest, {side: per_call(each) for side, each in readings.items()}
            if all(latest[side] > (1 - _STEADY) * before[side] for side in sides):
                break
        return latest


def timings(readings: Sequence[Reading], calls: int, first: float | None) -> Timings:
    clocks = {clock: tuple(each[clock] for each in readings) for clock in readings[0]}
    return Timings(calls=calls, first=first, **clocks)

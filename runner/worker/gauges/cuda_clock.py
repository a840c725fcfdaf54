"""Times calls that run on a CUDA device."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Callable

import torch

from ..wire.messages import Reading
from .cpu_clock import Clock

# Launching takes at least this share of the wall time in a call that may be launch-bound.
_LAUNCH_BOUND = 0.2
# Few enough calls to fit in the driver's launch queue, and the longest that the stream is held.
_HELD_CALLS = 32
_LONGEST_HOLD = 0.003
_CYCLES_PER_SECOND = 2e9
# In multiples of what timing no call at all takes: a call that dwarfs that, and a wait that the
# stream's own kernels cannot explain.
_DWARFING, _UNEXPLAINED = 100, 4


class CudaClock(Clock):
    """Its wall time runs from an idle device until the device is idle again."""

    def __init__(self) -> None:
        self._start = torch.cuda.Event(enable_timing=True)
        self._end = torch.cuda.Event(enable_timing=True)
        self._own_cost = sorted(self.time(lambda _: None, 1).wall for _ in range(9))[4]

    def time(self, run: Callable[[int], None], calls: int) -> Reading:
        torch.cuda.synchronize()
        self._start.record()
        start = time.perf_counter()
        run(calls)
        host = (time.perf_counter() - start) / calls
        self._end.record()
        torch.cuda.synchronize()
        wall = (time.perf_counter() - start) / calls
        return Reading(wall, host=host, device=self._elapsed() / calls)

    def time_prepared(self, prepare: Callable[[], None], run: Callable[[int], None]) -> Reading:
        """A short call takes what it would in a loop: the longer of its launch and its kernels.

        The clock's own cost could be several times that. It is the tested build's Python, too.
        """
        plain = super().time_prepared(prepare, run)
        if plain.wall > _DWARFING * self._own_cost:
            return plain
        host = plain.host or plain.wall
        prepare()
        device = self._held(run, 1, host)
        uses_other_streams = plain.wall > host + device + _UNEXPLAINED * self._own_cost
        return Reading(plain.wall if uses_other_streams else max(host, device), None, host, device)

    def refine(self, reading: Reading, run: Callable[[int], None], calls: int) -> Reading:
        """Take the gaps between launches out of the device time."""
        host, wall = reading.host or reading.wall, reading.wall
        calls = min(calls, _HELD_CALLS, int(_LONGEST_HOLD / (2 * host)))
        if host < _LAUNCH_BOUND * wall or not calls:
            return reading
        return replace(reading, device=self._held(run, calls, host))

    def _held(self, run: Callable[[int], None], calls: int, host: float) -> float:
        """The stream is kept busy while the calls are queued, so that their kernels then run back
        to back. The hold ends by itself, so an operator that synchronises cannot deadlock."""
        torch.cuda._sleep(int((2 * (host * calls + self._own_cost) + 5e-5) * _CYCLES_PER_SECOND))
        self._start.record()
        run(calls)
        self._end.record()
        torch.cuda.synchronize()
        return self._elapsed() / calls

    def _elapsed(self) -> float:
        return float(self._start.elapsed_time(self._end)) / 1000

"""One case, loaded and ready to be timed."""

from __future__ import annotations

import gc
import itertools
import time
from dataclasses import replace
from typing import Any, Callable, Sequence, TypeVar

from ..gauges import memory
from ..gauges.thread_count import ThreadCount
from ..subjects.library import Library
from ..values.guards import Guards
from ..wire.messages import CallProfile, CodeSamples, FirstCall, Reading, Threads
from .checked_calls import CheckedCalls
from .fresh_inputs import FreshInputs
from .left_work import LeftWork
from .statement import looped, returning

# A slice of calls that are prepared one by one ends early once that has taken this long, and
# longer than the calls.
_LONGEST_PREPARING = 0.001
T = TypeVar("T")


class LoadedCase:
    """Garbage is collected between timings, unless the case `collects` as a real program does.

    With `fresh` inputs, each call gets new ones.
    """

    def __init__(
        self,
        library: Library,
        stmt: str,
        scopes: Sequence[dict[str, Any]],
        inputs: Sequence[str],
        guard: bool,
        forward_pass: str,
        collects: bool = False,
        fresh: FreshInputs | None = None,
    ) -> None:
        self._library, self._scope, self._inputs, self._fresh = library, scopes[0], inputs, fresh
        self._thread_count = ThreadCount()
        self._stop_collecting: Callable[[], None] = (lambda: None) if collects else gc.disable
        self._left_work = LeftWork(library.clock, scopes[0])
        self.checked = CheckedCalls(library, stmt, scopes, inputs, forward_pass, self._left_work)
        self._guards = self.checked.guards() if guard else Guards()
        self.arrays = [scopes[0][name] for name in inputs]
        self._loop = looped(stmt, inputs, scopes[0])
        self._function = returning(stmt, inputs, scopes[0])

    def first_call(self, keep: bool) -> FirstCall:
        """Time one call, and keep the guards of what it changed. With `keep`, its outputs too."""
        reading = self.checked.call(self._guards, seed=1) if keep else self.cold_call()
        self._guards = self._guards.narrowed()
        remade = self._fresh.lines if self._fresh else []
        return FirstCall(reading, mutates=bool(self._guards or remade), remade=remade)

    def cold_call(self) -> Reading:
        return self._left_work.time(lambda: self._function(*self.arrays), keep=False)[1]

    def call(self) -> None:
        """Untimed, and to the end of its work."""
        self._run(1)
        self._left_work.was_missed()

    def peaks(self, calls: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """By the allocator, and by resident pages, which tracing the allocator would add to."""
        gauges = self._library.allocated_peak, self._library.resident_peak
        gc.disable()  # Or the peak would depend on when a collection happens to fall.
        try:
            allocated, resident = (tuple(self._under(e) for _ in range(calls)) for e in gauges)
        finally:
            gc.enable()
        return allocated, resident

    def profile(self) -> CallProfile:
        faults = sorted(self._under(memory.page_faults) for _ in range(3))[1]
        [allocated], [resident] = self.peaks(1)
        found = self._under(self._library.profile)
        return replace(found, allocated=allocated, resident=resident, page_faults=faults)

    def _under(self, gauge: Callable[[Callable[[], None]], T]) -> T:
        """Both sides draw the same numbers, on which the size of a result may depend."""
        self.restore()
        self._library.seed(1)
        return gauge(self.call)

    def sample(self) -> CodeSamples:
        from ..gauges.sampler import (
            sample,  # Few workers get here, and every import slows them all.
        )

        self._stop_collecting()
        try:
            return sample(self._run, self.restore if self._guards or self._fresh else None)
        finally:
            gc.enable()

    def block(self, calls: int, lead_in: int, slices: int, restore: bool, cold: bool) -> Reading:
        """Seconds per call. The lead-in calls refill the caches after the other worker's turn."""
        while True:
            reading = self._block(calls, lead_in, slices, restore, cold)
            if not self._left_work.was_missed():
                return replace(reading, left_work=self._left_work.is_usual)

    def _block(self, calls: int, lead_in: int, slices: int, restore: bool, cold: bool) -> Reading:
        clock = self._library.clock

        def prepare() -> None:
            if restore:
                self.restore()
            if cold:
                self._library.flush_cache()

        def timed(count: int) -> Reading:
            if not (restore or cold):
                return clock.time(prepare, self._run, count)
            readings, began, in_calls = [], time.perf_counter(), 0.0
            for _ in range(count):
                readings.append(clock.time(prepare, self._run, 1))
                in_calls += readings[-1].wall
                if time.perf_counter() - began - in_calls > max(_LONGEST_PREPARING, in_calls):
                    break
            return Reading.average(readings)

        self._stop_collecting()
        try:
            before = timed(lead_in).seconds if lead_in else 0.0
            readings = sorted((timed(calls) for _ in range(slices)), key=lambda e: e.seconds)
            one = 1 if restore or cold else calls
            median = clock.refine(readings[slices // 2], prepare, self._run, one)
            return replace(median, lead_in=before, mean=sum(e.seconds for e in readings) / slices)
        finally:
            gc.enable()

    def restore(self, keep_results: bool = False) -> None:
        """Results that were kept from other values must stay, to show if they are given again."""
        if not (keep_results and self._guards.may_hold_results()):
            self._guards.restore()
        if self._fresh:
            self._fresh.make()
            self._find_inputs()

    def costs_more_on(self, fresh: FreshInputs, repeated: float) -> bool:
        """Than the `repeated` seconds. Lines of set-up that cannot run twice make nothing fresh."""

        def timed_call() -> float:
            self._find_inputs()
            reading = self.block(1, 0, 1, restore=False, cold=False)
            self.restore()  # Not before the call, as it may give a name its old value.
            return reading.seconds

        try:
            self.restore()
            return bool(fresh.lines) and fresh.cost_more(timed_call, repeated)
        except Exception:
            return False
        finally:
            fresh.put_back()
            self._find_inputs()

    def count_threads(self) -> Threads:
        def call() -> None:
            self.restore()
            self.call()

        return self._thread_count.count(self._library.threads(), call)

    def _find_inputs(self) -> None:
        """The set-up may put other values under their names."""
        self.arrays = [self._scope[name] for name in self._inputs]

    def _run(self, calls: int) -> None:
        if self._left_work.is_usual:
            for _ in range(calls):
                self._left_work.finish(self._function(*self.arrays))
        else:
            self._loop(itertools.repeat(None, calls), *self.arrays)

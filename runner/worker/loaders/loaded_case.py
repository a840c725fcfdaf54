"""One case, loaded and ready to be timed."""

from __future__ import annotations

import itertools
import sys
import time
import weakref
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import Any, Callable, Protocol, Sequence, TypeVar

from ..gauges import memory
from ..gauges.compiler import compilation
from ..gauges.thread_count import ThreadCount
from ..subjects.subject import Subject
from ..values.guards import Guards
from ..wire.messages import (
    CallProfile,
    CodeSamples,
    FirstCall,
    FreshCost,
    PythonSamples,
    Reading,
    Threads,
)
from .checked_calls import CheckedCalls
from .fresh_inputs import FreshInputs
from .iterators import Iterators
from .leak_probe import LeakProbe
from .left_work import LeftWork
from .set_up import Scope
from .statement import function_of

# A slice of calls that are prepared one by one ends early once that has taken this long, and
# longer than the calls.
_LONGEST_PREPARING = 0.001
T = TypeVar("T")


class Maker(Protocol):
    """Makes a case's data anew, by running these `lines` of its set-up."""

    @property
    def lines(self) -> Sequence[int]: ...

    def make(self) -> None: ...


class LoadedCase:
    """Garbage is collected between timings, unless the case `collects` as a real program does.

    Each call gets new data if that is to be `fresh`, or once calls have used up an iterator.
    """

    _fresh: Maker | None
    # Its functions are the same on both sides, and so are no cause of a change.
    _own_file = ""

    def __init__(
        self,
        subject: Subject,
        stmt: str,
        scope: Scope,
        guard: bool = False,
        forward_pass: str = "",
        fresh: bool = False,
        collects: bool = False,
    ) -> None:
        self._subject, self._stmt, self._scope, self._collects = subject, stmt, scope, collects
        named = scope.named_in(stmt) if scope.setups else {}
        is_used_up = bool(scope.used_up.intersection(named))
        self._fresh = FreshInputs(subject, stmt, scope) if fresh or is_used_up else None
        if self._fresh and is_used_up:
            self._fresh.make()
        self._iterators = Iterators(named)
        self._thread_count = ThreadCount()
        self._left_work = LeftWork(subject.clock, scope.variables)
        self.checked = CheckedCalls(subject, stmt, scope, forward_pass, self._left_work)
        self._guards = self.checked.guards() if guard else Guards()
        self._arrays = scope.arrays()
        self._loop = function_of(stmt, scope.inputs, scope.variables, looped=True)
        self._function = function_of(stmt, scope.inputs, scope.variables)

    @cached_property
    def leaks(self) -> LeakProbe:
        return LeakProbe(weakref.proxy(self), self._subject, self._stmt, self._scope)

    def take_inputs(self) -> None:
        """Those that the scope has now."""
        self._arrays = self._scope.arrays()

    def first_call(self, keep: bool) -> FirstCall:
        """Time one call, and keep the guards of what it changed. With `keep`, its outputs too."""
        reading = self.checked.call(self._guards, seed=1) if keep else self._one_call()
        self._guards = self._guards.narrowed()
        self._has_run_dry()
        remade = self._fresh.lines if self._fresh else []
        return FirstCall(reading, mutates=bool(self._guards or remade), remade=remade)

    def cold_call(self) -> tuple[Reading, dict[str, float]]:
        """Also the seconds in each phase of compiling."""
        before, reading = _compiling_phases(), self._one_call()
        after = _compiling_phases()
        return reading, {phase: after[phase] - before.get(phase, 0) for phase in after}

    def _one_call(self) -> Reading:
        return self._left_work.time(lambda: self._function(*self._arrays), keep=False)[1]

    def call(self) -> None:
        """Untimed, and to the end of its work."""
        self._run(1)
        self._left_work.was_missed()

    def peaks(self, calls: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """By the allocator, and by resident pages, which tracing the allocator would add to."""
        gauges = self._subject.allocated_peak, self._subject.resident_peak
        with (
            memory.not_collecting()
        ):  # Or the peak would depend on when a collection happens to fall.
            allocated, resident = (tuple(map(self._under, [gauge] * calls)) for gauge in gauges)
        return allocated, resident

    def gauge(self, source: str, calls: int) -> list[float]:
        """What the function `gauge`, which `source` defines, reads off each call."""
        defined: dict[str, Any] = {}
        exec(source, defined)
        return [float(self._under(defined["gauge"])) for _ in range(calls)]

    def call_for(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while time.perf_counter() < deadline:
            self.restore()
            self.call()

    def profile(self) -> CallProfile:
        faults = sorted(self._under(memory.page_faults) for _ in range(3))[1]
        _, breaks, again = compilation()
        [allocated], [resident] = self.peaks(1)
        found = self._under(self._subject.profile)
        found = replace(found, graph_breaks=breaks, recompilations=again)
        return replace(found, allocated=allocated, resident=resident, page_faults=faults)

    def _under(self, gauge: Callable[[Callable[[], None]], T]) -> T:
        """Both sides draw the same numbers, on which the size of a result may depend."""
        self.restore()
        self._subject.seed(1)
        return gauge(self.call)

    def sample(self) -> CodeSamples:
        from ..gauges import sampler  # Few workers get here, and every import slows them all.

        with memory.not_collecting(unless=self._collects):
            return sampler.sample(self._run, self.restore if self._guards or self._fresh else None)

    def sample_python(self) -> PythonSamples:
        from ..gauges import python_stacks

        self._subject.seed(1)
        with memory.not_collecting(unless=self._collects):
            return python_stacks.profile(self.call, self.restore, self._own_file)

    def block(self, calls: int, lead_in: int, slices: int, restore: bool, cold: bool) -> Reading:
        """Seconds per call. The lead-in calls refill the caches after the other worker's turn."""
        while True:
            restore |= bool(self._fresh and self._fresh.lines)
            reading = self._block(calls, lead_in, slices, restore, cold)
            if not (self._left_work.was_missed() or self._has_run_dry()):
                return replace(reading, left_work=self._left_work.is_usual)

    def _block(self, calls: int, lead_in: int, slices: int, restore: bool, cold: bool) -> Reading:
        clock = self._subject.clock

        def prepare() -> None:
            if restore:
                self.restore()
            if cold:
                self._subject.flush_cache()

        def timed(count: int) -> Reading:
            if not (restore or cold):
                return clock.time(self._run, count)
            readings, began, in_calls = [], time.perf_counter(), 0.0
            for _ in range(count):
                readings.append(clock.time_prepared(prepare, self._run))
                in_calls += readings[-1].wall
                if time.perf_counter() - began - in_calls > max(_LONGEST_PREPARING, in_calls):
                    break
            return Reading.average(readings)

        with memory.not_collecting(unless=self._collects):
            before = 0.0
            if lead_in:
                with clock.leading_in():
                    before = timed(lead_in).seconds
            readings = sorted((timed(calls) for _ in range(slices)), key=attrgetter("seconds"))
            median = readings[slices // 2]
            median = median if restore or cold else clock.refine(median, self._run, calls)
        mean = sum(reading.seconds for reading in readings) / slices
        return replace(median, lead_in=before, mean=mean)

    def restore(self, keep_results: bool = False) -> None:
        """Results that were kept from other values must stay, to show if they are given again."""
        if not (keep_results and self._guards.may_hold_results()):
            self._guards.restore()
        if self._fresh:
            self._fresh.make()
            self.take_inputs()

    def fresh_cost(self, repeated: float) -> FreshCost:
        """Against the `repeated` seconds. Set-up that cannot run twice makes nothing fresh."""

        def timed_call() -> float:
            self.take_inputs()
            reading = self.block(1, 0, 1, restore=False, cold=False)
            self.restore()  # Not before the call, as it may give a name its old value.
            return reading.seconds

        fresh = FreshInputs(self._subject, self._stmt, self._scope)
        if self._fresh or not fresh.lines:
            return FreshCost()
        try:
            self.restore()
            return fresh.cost(timed_call, repeated)
        except Exception:
            return FreshCost()
        finally:
            fresh.put_back()
            self.take_inputs()

    def count_threads(self) -> Threads:
        def call() -> None:
            self.restore()
            self.call()

        return self._thread_count.count(self._subject.threads(), call)

    def _has_run_dry(self) -> bool:
        """Whether calls have just used up an iterator. From then on its set-up runs for each."""
        if self._fresh or not (names := self._iterators.used_up()):
            return False
        self._scope.used_up |= names
        self._fresh = FreshInputs(self._subject, self._stmt, self._scope)
        return True

    def _run(self, calls: int) -> None:
        if self._left_work.is_usual:
            for _ in range(calls):
                self._left_work.finish(self._function(*self._arrays))
        else:
            self._loop(itertools.repeat(None, calls), *self._arrays)


def _compiling_phases() -> dict[str, float]:
    times = getattr(sys.modules.get("torch._dynamo.utils"), "compilation_time_metrics", {})
    return {phase: sum(seconds) for phase, seconds in times.items()}

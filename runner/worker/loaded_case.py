"""One case, loaded and ready to be timed."""

from __future__ import annotations

import gc
import itertools
import time
from dataclasses import astuple, replace
from typing import Any, Callable, Sequence

from . import memory
from .library import Library
from .messages import CallProfile, FirstCall, OutputHeader, Reading
from .outputs import export
from .statement import looped, names_in, returning

# A block of calls timed one by one ends early once it has taken this long, restoring included.
_LONGEST_BLOCK = 0.01


class LoadedCase:
    def __init__(
        self, library: Library, stmt: str, scope: dict[str, Any], inputs: Sequence[str], guard: bool
    ) -> None:
        self._library = library
        names = list(inputs) + sorted((names_in(stmt) & set(scope)) - set(inputs))
        self._guards = [each for name in names if guard for each in library.guards(scope[name])]
        self.arrays = [scope[name] for name in inputs]
        self._loop = looped(stmt, inputs, scope)
        self._once = returning(stmt, inputs, scope)
        self._result: Any = None

    def first_call(self, keep: bool) -> FirstCall:
        """Time one call, and keep the guards of what it changed. With `keep`, its result too."""
        reading = self._library.clock.time(
            lambda: None, self._keep_result if keep else self._run, 1
        )
        self._guards = [each for each in self._guards if each.changed()]
        return FirstCall(reading, mutates=bool(self._guards))

    def outputs(self, again: bool) -> list[tuple[OutputHeader, memoryview]]:
        """The result that was kept, or that of a further call. If there is none, what changed."""
        if again:
            self._library.clock.time(self._restore, self._keep_result, 1)
        result, self._result = self._result, None
        return export(self._library, result) or export(
            self._library, [each.current() for each in self._guards]
        )

    def profile(self) -> CallProfile:
        def call() -> None:
            self._run(1)

        def prepared(measure: Callable[[Callable[[], None]], Any]) -> Any:
            self._restore()
            return measure(call)

        faults = sorted(prepared(memory.page_faults) for _ in range(3))[1]
        on_host = prepared(memory.peak_bytes)
        found: CallProfile = prepared(self._library.profile)
        return replace(found, peak_bytes=found.peak_bytes or on_host, page_faults=faults)

    def block(self, calls: int, restore: bool, flush: bool, lead_in: bool) -> Reading:
        """Seconds per call. A lead-in call takes the cost of the switch from the other worker."""
        clock = self._library.clock

        def prepare() -> None:
            if restore:
                self._restore()
            if flush:
                self._library.flush_gpu_cache()

        gc.disable()
        try:
            if lead_in:
                clock.time(prepare, self._run, 1)
            if not (restore or flush):
                return clock.refine(
                    clock.time(prepare, self._run, calls), prepare, self._run, calls
                )
            readings: list[Reading] = []
            deadline = time.perf_counter() + _LONGEST_BLOCK
            while not readings or (len(readings) < calls and time.perf_counter() < deadline):
                readings.append(clock.time(prepare, self._run, 1))
            return clock.refine(_mean(readings), prepare, self._run, 1)
        finally:
            gc.enable()

    def _restore(self) -> None:
        for each in self._guards:
            each.restore()

    def _keep_result(self, _calls: int) -> None:
        self._result = self._once(*self.arrays)

    def _run(self, calls: int) -> None:
        self._loop(itertools.repeat(None, calls), *self.arrays)


def _mean(readings: list[Reading]) -> Reading:
    clocks = zip(*map(astuple, readings))
    means: list[Any] = [None if None in each else sum(each) / len(each) for each in clocks]
    return Reading(*means)

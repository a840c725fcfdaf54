"""A benchmark that is set up and ready to be timed."""

from __future__ import annotations

import math
import numbers
from typing import Any

from ..loaders.fresh_inputs import is_far_more
from ..loaders.loaded_case import LoadedCase
from ..loaders.set_up import Scope
from ..subjects.subject import Subject
from ..wire.messages import FreshCost, Reading
from .harness import Skipped, Timed

# Any call is slower by up to so many seconds just after a set-up has run.
_COLD_CALL = 5e-5
_TRIES = 2


class _Renewal:
    """Makes the data anew as `FreshInputs` does, with the benchmark's set-up as its one line."""

    lines = (0,)

    def __init__(self, timed: Timed, variables: dict[str, Any]) -> None:
        self._renew, self._variables = timed.renew, variables

    def make(self) -> None:
        assert self._renew
        self._variables["args"], self._variables["kwargs"] = self._renew()


class LoadedBenchmark(LoadedCase):
    """Its set-up runs again before each call only if it says so, if it is to be `fresh`, or once a
    repeated call has raised. Guards undo any other change, which costs less."""

    def __init__(self, subject: Subject, timed: Timed, guard: bool, fresh: bool) -> None:
        variables = {"benchmark": timed.function, "args": timed.args, "kwargs": timed.kwargs}
        self._timed, self._renewal = timed, _Renewal(timed, variables) if timed.renew else None
        is_renewed = bool(self._renewal) and (fresh or timed.is_used_up)
        given = ["*args"] * bool(timed.args) + ["**kwargs"] * bool(timed.kwargs)
        # No harness waits for what a call returns, or reads it to its end.
        stmt = f"benchmark({', '.join(given)})\nNone"
        guard = guard and timed.is_guarded and not is_renewed
        super().__init__(subject, stmt, Scope(variables), guard, collects=timed.collects)
        self._fresh, self._own_file = self._renewal if is_renewed else None, timed.file

    def block(self, calls: int, lead_in: int, slices: int, restore: bool, cold: bool) -> Reading:
        try:
            return super().block(calls, lead_in, slices, restore, cold)
        except Exception:
            if self._fresh or not self._renewal:
                raise
            self._fresh = self._renewal
            return super().block(calls, lead_in, slices, restore, cold)

    def fresh_cost(self, repeated: float) -> FreshCost:
        if self._fresh or not self._renewal:
            return FreshCost()
        seconds = math.inf
        for _ in range(_TRIES):
            self._renewal.make()
            seconds = min(seconds, self._one_call().seconds)
            if not is_far_more(seconds - _COLD_CALL, repeated):
                return FreshCost(seconds, False)
        return FreshCost(seconds, True)

    def figure(self) -> tuple[Reading, float]:
        """Of a benchmark that gives its own, with the time that this took."""
        given: list[Any] = []
        function, args = self._timed.function, self._timed.args
        reading = self._subject.clock.time(lambda _: given.append(function(*args)), 1)
        [figure] = given
        if not (isinstance(figure, numbers.Real) or hasattr(figure, "__float__")):
            raise TypeError(f"it returned {type(figure).__name__}, and no number")
        if not math.isfinite(figure):
            raise Skipped(f"it returned {figure}")
        return reading, float(figure)

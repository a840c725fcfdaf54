"""Stands in for the fixture `benchmark` of pytest-benchmark and pytest-codspeed."""

from __future__ import annotations

import time
from functools import partial
from typing import Any, Callable, Sequence

from .harness import Arguments, Measure, Timed


class Measured(BaseException):
    """Ends a test whose call has been measured, where the rest of it would show nothing."""


class Stats(dict):  # type: ignore[type-arg]
    """Of one call. Tests read them as `stats["mean"]` and as `stats.stats.mean`."""

    def __init__(self, seconds: float) -> None:
        super().__init__(dict.fromkeys(("min", "max", "mean", "median", "total"), seconds))
        self.update(stddev=0.0, iqr=0.0, ops=1 / seconds, rounds=1, iterations=1, data=[seconds])
        vars(self).update(self, stats=self)


class BenchmarkFixture:
    """With no `measure`, the calls are made as the test asks, and nothing is timed.

    `wants_plain_run` says that its assertions are to be checked, and may count the calls.
    """

    enabled, disabled = True, False

    def __init__(self, item: Any, measure: Measure | None) -> None:
        mark, spec = item.get_closest_marker("benchmark"), getattr(item, "callspec", None)
        options = mark.kwargs if mark else {}
        self.name, self.fullname, self.group = item.name, item.nodeid, options.get("group")
        self.param, self.params = getattr(spec, "id", None), getattr(spec, "params", None)
        self.extra_info: dict[str, Any] = {}
        self.stats: Stats | None = None
        self.was_used = self.wants_plain_run = False
        self._item, self._measure = item, measure
        self._timed = partial(Timed, str(item.path), collects=not options.get("disable_gc"))

    def __call__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._use()
        if self._measure and not self._measure(self._timed(function, args, kwargs)):
            raise Measured
        return self._called(function, args, kwargs)

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        self._use()
        if setup and iterations > 1:
            raise ValueError("a pedantic benchmark with a setup takes one iteration")
        each = _Rounds((args, kwargs or {}), setup, teardown)
        if self._measure:
            renew = each.next if setup or teardown else None
            # A call that is to be made only once may not bear repeating.
            is_once = (warmup_rounds + rounds) * iterations == 1
            timed = self._timed(target, *each.next(), renew, bool(renew), is_once)
            self.wants_plain_run = self._measure(timed)
            each.end()
            raise Measured
        for _ in range(warmup_rounds + rounds):
            arguments = each.next()
            for _ in range(iterations):
                result = self._called(target, *arguments)
        each.end()
        return result

    def whole_test(self, body: Callable[[], Any]) -> None:
        """Of a test that has only the mark. Its assertions are part of each call."""
        self._use()
        assert self._measure
        self._measure(Timed(str(self._item.path), body, is_guarded=True))

    def weave(self, target: Any, **options: Any) -> None:
        import aspectlib

        def aspect(function: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *args, **kwargs: self(function, *args, **kwargs)

        self._item.addfinalizer(aspectlib.weave(target, aspect, **options).rollback)

    patch = weave

    def _use(self) -> None:
        if self.was_used:
            raise RuntimeError("a test can use the fixture `benchmark` only once")
        self.was_used = True

    def _called(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        began = time.perf_counter()
        result = function(*args, **kwargs)
        self.stats = Stats(max(time.perf_counter() - began, 1e-9))
        return result


class _Rounds:
    """Of a pedantic benchmark. A `setup` may return the arguments of its round."""

    def __init__(
        self,
        given: Arguments,
        setup: Callable[[], Any] | None,
        teardown: Callable[..., Any] | None,
    ) -> None:
        self._given, self._setup, self._teardown = given, setup, teardown
        self._current: Arguments | None = None

    def next(self) -> Arguments:
        self.end()
        made = self._setup() if self._setup else None
        if made and any(self._given):
            raise TypeError("a pedantic benchmark whose setup gives arguments takes no others")
        current: Arguments = made or self._given
        self._current = current
        return current

    def end(self) -> None:
        current, self._current = self._current, None
        if current and self._teardown:
            self._teardown(*current[0], **current[1])

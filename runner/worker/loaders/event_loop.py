"""Runs what a call has left to asyncio."""

from __future__ import annotations

import asyncio
import warnings
from contextlib import suppress
from typing import Any, Iterable


class EventLoop:
    """Made before the call: the loop among the set-up's `values`, or else the current one.

    Tasks that it has by then are services, and not the call's.
    """

    def __init__(self, values: Iterable[Any]) -> None:
        loops = (value for value in values if issubclass(type(value), asyncio.AbstractEventLoop))
        self._loop = next(filter(_is_ready, loops), None) or _current()
        self._services = asyncio.all_tasks(self._loop)

    def result(self, awaitable: Any) -> Any:
        loop = awaitable.get_loop() if asyncio.isfuture(awaitable) else self._loop
        return loop.run_until_complete(awaitable)

    def finish_tasks(self, patience: float | None = None) -> bool:
        """Whether the call left any that end. Those that outlast the `patience` are services."""
        any_ended = False
        while tasks := asyncio.all_tasks(self._loop) - self._services:
            ended, going_on = self.result(asyncio.wait(tasks, timeout=patience))
            self._services |= going_on
            any_ended |= bool(ended)
        return any_ended


def _is_ready(loop: asyncio.AbstractEventLoop) -> bool:
    return not (loop.is_closed() or loop.is_running())


def _current() -> asyncio.AbstractEventLoop:
    with warnings.catch_warnings(), suppress(RuntimeError):
        warnings.simplefilter("ignore", DeprecationWarning)
        if _is_ready(loop := asyncio.get_event_loop()):
            return loop
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop

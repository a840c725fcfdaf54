"""Finishes the work that a call has only begun: in its result, an event loop or other threads."""

from __future__ import annotations

import collections
import io
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Callable

from ..gauges.cpu_clock import Clock
from ..gauges.other_threads import OtherThreads
from ..values.containers import Drained
from ..wire.messages import Reading

if TYPE_CHECKING:  # Few workers need asyncio, and every import slows them all.
    from .event_loop import EventLoop

# What a first call has started, and has not ended after so many seconds, is taken for a service.
_PATIENCE = 5.0
# Waiting after every call costs tens of microseconds, so it takes this many seconds of work left.
_WORTH_WAITING = 0.0003
# An iterator may have no end.
MOST_ITEMS = 1_000_000
# How far into lists, tuples and dicts an unfinished result is looked for.
_DEPTH, _WIDTH = 4, 16
# By module, a class of futures and the method that waits for the value of one.
_FUTURES = {
    "concurrent.futures": ("Future", "result"),
    "multiprocessing.pool": ("ApplyResult", "get"),
    "torch": ("Future", "wait"),
}


class LeftWork:
    """Made before a case's first call. Most calls leave nothing, and are timed in a bare loop."""

    def __init__(self, clock: Clock, scope: dict[str, Any]) -> None:
        self._clock, self._scope = clock, scope
        self._threads = OtherThreads()
        self._loop: EventLoop | None = None
        self._in_result = self._in_tasks = self._on_threads = self._just_on_threads = False
        if "asyncio" in sys.modules:
            self._event_loop()

    @property
    def is_usual(self) -> bool:
        """Whether each call has to be finished."""
        return self._in_result or self._in_tasks or self._on_threads

    def time(self, call: Callable[[], Any], keep: bool) -> tuple[Any, Reading]:
        """One call that may leave anything. An iterator's items are gathered only to `keep`."""
        results = []
        reading = self._clock.time(lambda _: results.append(call()), 1)
        [result], left = results, 0.0
        if is_lazy(result) or _is_unfinished(result):
            self._in_result, began = True, time.perf_counter()
            result = self._value_of(result, keep)
            left += time.perf_counter() - began
        began = time.perf_counter()
        if self._loop and self._loop.finish_tasks(_PATIENCE):
            self._in_tasks = True
            left += time.perf_counter() - began
        left += self._wait_for_threads()
        return result, replace(reading, wall=reading.wall + left, cpu=None) if left else reading

    def was_missed(self) -> bool:
        """Whether calls that were not finished one by one have left work to threads."""
        return not self._on_threads and bool(self._wait_for_threads())

    def _wait_for_threads(self) -> float:
        """Gives the seconds, if they count."""
        waited = self._threads.wait(_PATIENCE)
        if waited < _WORTH_WAITING:
            self._just_on_threads = False
            return 0.0
        self._on_threads |= self._just_on_threads  # Once may be chance.
        self._just_on_threads = True
        return waited

    def finish(self, result: Any) -> None:
        """Whatever earlier calls were seen to leave."""
        if self._in_result:
            self._value_of(result, keep=False)
        if self._in_tasks:
            self._event_loop().finish_tasks()
        if self._on_threads:
            self._threads.wait()

    def _value_of(self, result: Any, keep: bool) -> Any:
        result = self._settled(result, _DEPTH)
        if isinstance(result, AsyncIterator):
            return Drained(self._event_loop().result(_items(result, keep)))
        if not is_lazy(result):
            return result
        items = islice(result, MOST_ITEMS)
        if keep:
            return Drained(self._settled(list(items), _DEPTH))
        return collections.deque(items, maxlen=0)

    def _settled(self, value: Any, depth: int) -> Any:
        if isinstance(value, Awaitable):
            return self._settled(self._event_loop().result(value), depth)
        if method := _waiting_method(value):
            self._threads.native = False  # Its runtime has said when it is done, and may now spin.
            return getattr(value, method)()
        if not _is_unfinished(value, depth):
            return value
        if isinstance(value, dict):
            return {key: self._settled(item, depth - 1) for key, item in value.items()}
        items = [self._settled(item, depth - 1) for item in value]
        return items if isinstance(value, list) else tuple(items)

    def _event_loop(self) -> EventLoop:
        if not self._loop:
            from .event_loop import EventLoop

            self._loop = EventLoop(self._scope.values())
        return self._loop


def is_lazy(value: Any) -> bool:
    return isinstance(value, (Iterator, AsyncIterator)) and not isinstance(value, io.IOBase)


def _is_unfinished(value: Any, depth: int = _DEPTH) -> bool:
    if not isinstance(value, (list, tuple, dict)):
        return isinstance(value, Awaitable) or bool(_waiting_method(value))
    items = islice(value.values() if isinstance(value, dict) else value, _WIDTH)
    return depth > 0 and any(_is_unfinished(item, depth - 1) for item in items)


def _waiting_method(value: Any) -> str | None:
    if hasattr(type(value), "block_until_ready"):
        return "block_until_ready"
    for module, (name, method) in _FUTURES.items():
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            return method
    return None


async def _items(iterator: AsyncIterator[Any], keep: bool) -> list[Any]:
    items, count = [], 0
    async for item in iterator:
        if keep:
            items.append(item)
        if (count := count + 1) == MOST_ITEMS:
            break
    return items

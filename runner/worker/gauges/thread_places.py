"""Puts a pool's threads on cores of their own."""

from __future__ import annotations

import itertools
import os
import threading
from contextlib import contextmanager, suppress
from typing import Iterator

from .other_threads import thread_ids


@contextmanager
def held_apart() -> Iterator[None]:
    """When a paused worker goes on, the kernel may wake two of its threads on one core. One then
    spins while it waits for the other, and each call takes whole time slices of 4 ms."""
    first, *others = cpus = sorted(os.sched_getaffinity(0))
    own, turns = threading.get_native_id(), itertools.cycle(others or cpus)
    for thread in sorted(thread_ids()):
        with suppress(OSError):  # It may have ended.
            os.sched_setaffinity(thread, [first if thread == own else next(turns)])
    os.sched_setaffinity(own, cpus)  # It stays where it is, and a call may ask how many it has.
    try:
        yield
    finally:
        for thread in thread_ids():
            with suppress(OSError):
                os.sched_setaffinity(thread, cpus)

"""Waits for the work that a call has left to other threads."""

from __future__ import annotations

import math
import os
import sys
import threading
import time
from contextlib import suppress

# A nap ends about 50 us late, and is at most this share of the wait so far.
_SHORTEST_NAP, _NAP_SHARE = 1e-6, 0.01
# Where Python's threads wait to be given work.
_IDLE_IN = ("threading.py", "queue.py", "selectors.py", "connection.py", "pool.py", "thread.py")
_TASKS = "/proc/self/task"


class OtherThreads:
    """Made before the call. Threads that are at work by then are services, and not the call's.

    A library's own pool spins after its work. So `native` threads, which Python did not start,
    count only in a process that has one core, and hence no such pool.
    """

    def __init__(self) -> None:
        self.native = hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) == 1
        self._services = self._busy()

    def wait(self, patience: float = math.inf) -> float:
        """The seconds until they were idle. Those that outlast the `patience` are services too."""
        if threading.active_count() == 1 and not (self.native and len(thread_ids()) > 1):
            return 0.0
        began, waited, used = time.perf_counter(), 0.0, time_of_others()
        while not (busy := self._busy()) <= self._services:
            if waited > patience:
                self._services = busy
                return 0.0
            if any(map(can_run, busy - self._services)):
                os.sched_yield()  # Each nap would end by interrupting it.
            else:
                time.sleep(max(_SHORTEST_NAP, _NAP_SHARE * waited))
            waited = time.perf_counter() - began
        self._services = busy
        # Looking at them gives up the interpreter's lock, and they may have finished meanwhile.
        return min(time.perf_counter() - began, max(waited, time_of_others() - used))

    def _busy(self) -> set[int]:
        """By the kernel's ids. A thread that has just been given work can run, but has not yet."""
        in_python = {thread.ident: thread.native_id or 0 for thread in threading.enumerate()}
        others = set(thread_ids() if self.native else in_python.values())
        others.discard(threading.get_native_id())
        woken = set(filter(can_run, others))
        at_work = {
            in_python[ident]
            for ident, frame in sys._current_frames().items()
            if ident in in_python and ident != threading.get_ident()
            if frame.f_code.co_name == "run" or not frame.f_code.co_filename.endswith(_IDLE_IN)
        }
        # One that was waiting for the interpreter's lock could not run at the first look.
        return woken | at_work or set(filter(can_run, others))


def time_of_others() -> float:
    return time.process_time() - time.thread_time()


def thread_ids() -> list[int]:
    with suppress(OSError):
        return list(map(int, os.listdir(_TASKS)))  # noqa: PTH208
    return []


def can_run(thread: int) -> bool:
    with suppress(OSError), open(f"{_TASKS}/{thread}/stat", "rb", buffering=0) as stat:  # noqa: PTH123
        return stat.read(128).rpartition(b") ")[2].startswith(b"R")
    return False

"""Which machine code a call spends its time in.

glibc's `profil` counts the address at which each SIGPROF interrupts the process. That needs no
privilege, where containers often forbid ptrace and perf events. A timer's signal also falls evenly
in time, whereas a process that is stopped from outside tends to stop in a system call.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import resource
import signal
import struct
import threading
import time
from contextlib import contextmanager, suppress
from typing import Callable, Iterator

from ..wire.messages import CodeSamples
from .mappings import mappings

_SECONDS = 0.2
_BATCH_SECONDS = 0.01
_PERIOD_NS = 251_000
# One counter of two bytes stands for 16 bytes of code, the usual alignment of a function.
_SHRINK = 8
_MAP_NORESERVE, _SIGEV_THREAD_ID = 0x4000, 4
_Timespecs = ctypes.c_long * 4  # The period, and the time to the next signal.


def sample(run: Callable[[int], None], prepare: Callable[[], None] | None) -> CodeSamples:
    """`run` makes so many calls. If given, `prepare` precedes each call, and is not sampled.

    The calling thread's time is the call's time, even where a pool shares the work. Only if it
    just waits for other threads are those sampled, by the CPU time that they use.
    Raises OSError or AttributeError on a host that is not Linux with glibc.
    """
    libc = ctypes.CDLL("librt.so.1", use_errno=True)  # It has the timers, and brings in the rest.
    wall, own, everyone = time.perf_counter(), time.thread_time(), time.process_time()
    with _counting(libc) as samples, _own_timer(libc) as switch:
        _repeat(run, prepare, switch)
        wall, own = time.perf_counter() - wall, time.thread_time() - own
        others = time.process_time() - everyone - own
    # On a busy host the others get little of the wall time, so they are held against this thread.
    if own < min(wall / 4, others / 2):
        with _counting(libc) as samples:
            _repeat(run, prepare, _switch_cpu_timer)
    return samples


def _repeat(
    run: Callable[[int], None], prepare: Callable[[], None] | None, switch: Callable[[bool], None]
) -> None:
    calls, deadline = 1, time.perf_counter() + _SECONDS
    while time.perf_counter() < deadline:
        if prepare:
            prepare()
        began = time.perf_counter()
        switch(True)
        run(calls)
        switch(False)
        if not prepare and time.perf_counter() - began < _BATCH_SECONDS:
            calls *= 2


@contextmanager
def _counting(libc: ctypes.CDLL) -> Iterator[CodeSamples]:
    """What it yields is filled on leaving.

    `profil` takes one range of addresses, so the counters span them all. Only the pages on which
    something is counted take memory.
    """
    size = max(mapping.end for mapping in mappings() if mapping.path != "[vsyscall]") // _SHRINK
    samples = CodeSamples({})
    with _reserved(size) as counters:
        address = ctypes.addressof(ctypes.c_char.from_buffer(counters))
        with suppress(OSError):  # A kernel may have no huge pages to refuse.
            counters.madvise(mmap.MADV_NOHUGEPAGE)
        libc.profil.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_uint]
        signal.signal(signal.SIGPROF, signal.SIG_IGN)  # Or a late one would end the process.
        _check(libc.profil(address, size, 0, 65536 // _SHRINK))
        try:
            _switch_cpu_timer(False)
            yield samples
        finally:
            libc.profil(None, 0, 0, 0)
        for code in mappings():
            if not code.is_code or code.end > size * _SHRINK:
                continue
            start, end = code.start // _SHRINK, code.end // _SHRINK
            for page in _touched_pages(libc, address + start, address + end):
                first, last = max(start, page - address), min(end, page - address + mmap.PAGESIZE)
                offset = first * _SHRINK - code.start + code.offset
                found = enumerate(memoryview(counters[first:last]).cast("H"))
                samples.counts.setdefault(code.path, []).extend(
                    (offset + 2 * _SHRINK * index, count) for index, count in found if count
                )


@contextmanager
def _reserved(size: int) -> Iterator[mmap.mmap]:
    """A sheltered worker's limit on memory would count all of it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (hard, hard))
    try:
        with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | _MAP_NORESERVE) as memory:
            yield memory
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def _touched_pages(libc: ctypes.CDLL, start: int, end: int) -> list[int]:
    """Reading all the counters of PyTorch's code would take half as long as sampling."""
    pages = range(start - start % mmap.PAGESIZE, end, mmap.PAGESIZE)
    states = (ctypes.c_ubyte * len(pages))()
    _check(libc.mincore(ctypes.c_void_p(pages.start), ctypes.c_size_t(end - pages.start), states))
    return [page for page, state in zip(pages, bytes(states)) if state & 1]


@contextmanager
def _own_timer(libc: ctypes.CDLL) -> Iterator[Callable[[bool], None]]:
    """Yields the switch of a timer that signals this thread. It resumes where it was paused, so
    that calls shorter than its period are sampled too."""
    event = struct.pack("Piii44x", 0, signal.SIGPROF, _SIGEV_THREAD_ID, threading.get_native_id())
    timer = ctypes.c_void_p()
    _check(libc.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)))
    paused, left, set_timer = _Timespecs(), _Timespecs(), libc.timer_settime

    def switch(on: bool) -> None:
        if on:
            left[1], left[3] = _PERIOD_NS, left[3] or _PERIOD_NS
            set_timer(timer, 0, left, None)
        else:
            set_timer(timer, 0, paused, left)

    try:
        yield switch
    finally:
        libc.timer_delete(timer)


def _switch_cpu_timer(on: bool) -> None:
    """It signals whichever thread is running, at most once per tick of the kernel."""
    period = _PERIOD_NS / 1e9 if on else 0
    signal.setitimer(signal.ITIMER_PROF, period, period)


def _check(status: int) -> None:
    if status:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

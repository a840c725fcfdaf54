"""On PYTHONPATH, gives a side a clock that moves only when it sleeps, and a little when read."""

import time

_now = 0.0


def _read():
    global _now
    _now += 1e-7
    return _now


def _sleep(seconds):
    global _now
    _now += seconds


time.perf_counter = time.process_time = _read
time.sleep = _sleep

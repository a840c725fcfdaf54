"""Work that a call left running, which no clock around the call has seen."""

from __future__ import annotations

import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

_NAP = 0.001
_LONGEST_WAIT = 2.0
# Where Python's threads wait to be given work.
_IDLE_IN = ("threading.py", "queue.py", "selectors.py", "connection.py", "pool.py", "thread.py")
_TASKS = Path("/proc/self/task")


class OtherThreads:
    """Made before the call. A library's own pool spins after its work, so threads that Python did
    not start count only where the library has no pool."""

    def __init__(self, native: bool) -> None:
        self._native = native
        self._services = _at_work()

    def wait(self) -> bool:
        """Until they are idle, or for two seconds. Whether any was not."""
        if len(sys._current_frames()) == 1 and not self._one_can_run():
            return False
        deadline, was_busy = time.monotonic() + _LONGEST_WAIT, False
        while self._busy() and time.monotonic() < deadline:
            was_busy = True
        return was_busy

    def _busy(self) -> bool:
        started = _at_work() - self._services
        before = time.process_time() - time.thread_time()
        time.sleep(_NAP)
        used = time.process_time() - time.thread_time() - before
        computing = self._native and (used > _NAP / 2 or self._one_can_run())
        return bool(computing or _at_work() - self._services or (started and used > _NAP / 4))

    def _one_can_run(self) -> bool:
        with suppress(OSError):
            # The folder has two links of its own, and one for each thread.
            for task in _TASKS.iterdir() if self._native and _TASKS.stat().st_nlink != 3 else ():
                if int(task.name) != threading.get_native_id():
                    state = (task / "stat").read_bytes().rpartition(b") ")[2]
                    if state.startswith(b"R"):
                        return True
        return False


def _at_work() -> set[int]:
    """The Python threads that are not waiting to be given work."""
    return {
        ident
        for ident, frame in sys._current_frames().items()
        if frame.f_code.co_name == "run" or not frame.f_code.co_filename.endswith(_IDLE_IN)
    }

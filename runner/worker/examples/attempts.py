"""Runs other people's code so that whatever it does costs only its own attempt."""

from __future__ import annotations

import math
import os
import signal
import threading
import time
import zlib
from contextlib import contextmanager
from typing import Callable, Iterator, Mapping

from .. import shelter

TOO_LONG = "takes too long"
# A thread that is left over is watched for so many seconds.
_WATCHING = 0.02


class Failed(Exception):
    """Its text follows "its example", as in `takes too long`."""

    def is_because(self, kind: type) -> bool:
        return isinstance(self.__cause__, kind)


class _TimeIsUp(BaseException):
    """An example's `except Exception` does not catch it."""


class Attempts:
    """A process cannot survive all that code may do. So it first tells its parent, by `announce`,
    the attempt's number and its seconds. The next process knows why each `fatal` one was."""

    def __init__(self) -> None:
        self.announce: Callable[[int, float], None] = lambda number, seconds: None
        self.fatal: Mapping[int, str] = {}
        self._folder, self._end = os.getcwd(), math.inf  # noqa: PTH109

    def allow(self, seconds: float) -> None:
        """For all attempts from now on together, so that no callable can hold up the rest."""
        self._end = time.monotonic() + seconds

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self._end

    @contextmanager
    def of(self, code: str, seconds: float) -> Iterator[None]:
        """Raises Failed, and nothing else."""
        number = zlib.crc32(code.encode(errors="replace"))
        if number in self.fatal:
            raise Failed(self.fatal[number])
        if (seconds := min(seconds, self._end - time.monotonic())) <= 0:
            raise Failed(TOO_LONG)
        self.announce(number, seconds)
        threads = threading.active_count()
        shelter.refusals.clear()
        signal.signal(signal.SIGALRM, _interrupt)
        try:
            try:
                signal.setitimer(signal.ITIMER_REAL, seconds)
                yield
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except GeneratorExit:
            raise
        except BaseException as error:
            raise Failed(next(iter(shelter.refusals), _reason(error))) from error
        finally:
            if threading.active_count() > threads and _is_busy():
                os._exit(1)
            os.chdir(self._folder)
        if shelter.refusals:  # It went on without, which it might not do on the other side.
            raise Failed(shelter.refusals[0])


def _interrupt(*_: object) -> None:
    raise _TimeIsUp


def _is_busy() -> bool:
    began = time.process_time()
    time.sleep(_WATCHING)
    return time.process_time() - began > _WATCHING / 4


def _reason(error: BaseException) -> str:
    if isinstance(error, _TimeIsUp):
        return TOO_LONG
    if isinstance(error, MemoryError):
        return "takes too much memory"
    if isinstance(error, ImportError):
        missing = getattr(error.__cause__ or error.__context__, "name", None) or error.name
        return f"needs {missing.partition('.')[0] if missing else 'a package'} to be installed"
    return f"raises {type(error).__name__}"

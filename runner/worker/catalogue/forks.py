"""Makes a catalogue's entries in forks, so that a crash or a hang costs only its own attempt."""

from __future__ import annotations

import collections
import json
import math
import multiprocessing
import os
import resource
import signal
import time
from contextlib import suppress
from dataclasses import asdict
from multiprocessing.connection import wait
from typing import Any, Callable, Iterator, Sequence

from ..examples.attempts import TOO_LONG, Attempts
from ..main import die_with
from ..shelter import limit_memory
from .templates import CatalogueEntry

MakeEntry = Callable[[str], CatalogueEntry]

# A fork takes so many neighbouring names, whose examples are often the same. Whatever an example
# leaves behind reaches no further.
_BATCH = 40
_MOST_DEATHS = 4
_MOST_BYTES = 2**30
# An attempt interrupts itself when its time is up, unless it is in compiled code. It then gets as
# long again, and so many seconds.
_LEEWAY = 0.5


def exported(make: MakeEntry, attempts: Attempts, names: Sequence[str], jobs: int) -> Iterator[str]:
    """A line of JSON for each name."""
    size = min(_BATCH, math.ceil(len(names) / jobs) or 1)
    waiting = collections.deque(list(names[at : at + size]) for at in range(0, len(names), size))
    fatal, deaths, busy = {}, collections.Counter(), {}  # type: ignore[var-annotated]
    attempts.fatal = fatal
    while waiting or busy:
        while waiting and len(busy) < jobs:
            fork = _Fork(make, attempts, waiting.popleft())
            busy[fork.pipe] = fork
        soonest = min(fork.deadline for fork in busy.values())
        ready = wait(busy, min(60, soonest - time.monotonic()))
        for pipe, fork in list(busy.items()):
            if pipe in ready:
                with suppress(EOFError):
                    yield from fork.receive()
                    continue
            elif time.monotonic() < fork.deadline:
                continue
            del busy[pipe]
            reason = fork.end()
            if fork.names:
                name, fatal[fork.attempt] = fork.names[0], reason
                deaths[name] += 1
                if fork.attempt is None or deaths[name] == _MOST_DEATHS:
                    left_out = f"a trial of its samples {reason}"
                    yield _line(CatalogueEntry(fork.names.pop(0), left_out=left_out))
                waiting.extendleft(filter(None, [fork.names]))


class _Fork:
    """`names` are those that it has yet to give, and `attempt` the last that it announced."""

    def __init__(self, make: MakeEntry, attempts: Attempts, names: list[str]) -> None:
        context = multiprocessing.get_context("fork")
        self.names, self.attempt, self.deadline = names, None, math.inf
        self.pipe, theirs = context.Pipe(duplex=False)
        arguments = make, attempts, names, theirs, os.getpid()
        self._process = context.Process(target=_work, args=arguments)
        self._process.start()
        theirs.close()

    def receive(self) -> Iterator[str]:
        message = self.pipe.recv()
        if isinstance(message, str):
            self.names, self.attempt, self.deadline = self.names[1:], None, math.inf
            yield message
        else:
            self.attempt, seconds = message
            self.deadline = time.monotonic() + 2 * seconds + _LEEWAY

    def end(self) -> str:
        """In words, what ended it early."""
        is_late = time.monotonic() >= self.deadline
        self._process.join(0 if is_late or not self.names else _LEEWAY)
        self._process.kill()
        self._process.join()
        self.pipe.close()
        status = self._process.exitcode or 0
        if is_late or status in (-signal.SIGPROF, -signal.SIGALRM):
            return TOO_LONG
        return (
            f"crashed ({signal.Signals(-status).name if status < 0 else f'exit status {status}'})"
        )


def _work(make: MakeEntry, attempts: Attempts, names: list[str], pipe: Any, parent: int) -> None:
    die_with(parent)
    limit_memory(_MOST_BYTES)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    attempts.announce = lambda *announced: pipe.send(announced)
    for name in names:
        pipe.send(_line(make(name)))


def _line(entry: CatalogueEntry) -> str:
    return json.dumps(asdict(entry))

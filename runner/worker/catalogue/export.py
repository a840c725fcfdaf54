"""The exporter's process. It speaks in lines of JSON.

It first gives the names of the library's operators, or why it cannot. It is then told which to
export, and gives an entry for each. Forks of it do that work, so that a crash or a hang costs only
its own entry.
"""

from __future__ import annotations

import gc
import json
import multiprocessing
import os
import resource
import signal
import sys
import warnings
from contextlib import suppress
from dataclasses import asdict
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, Iterator

from ..main import die_with
from .entries import entry_of
from .operators import Operators
from .templates import CatalogueEntry

# Of processor time for one entry, and of any time for one that waits for something.
_MOST_SECONDS, _MOST_SECONDS_WAITING = 20, 120
_MOST_BYTES = 2**30


def serve(library: str, jobs: int, parent: int) -> None:
    die_with(parent)
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    gc.disable()
    try:
        operators = operators_of(library)
    except Exception as error:
        cause = str(error).partition(" (/")[0]  # Without the path of a module.
        print(json.dumps({"error": f"{type(error).__name__}: {cause}"}), file=answers)
        return
    gc.freeze()
    gc.enable()
    print(json.dumps({"names": operators.names()}), file=answers)
    for line in exported(operators, json.loads(sys.stdin.readline() or "[]"), jobs):
        print(line, file=answers)
    os._exit(0)  # Unloading torch takes a second.


def operators_of(library: str) -> Operators:
    if library == "torch":
        from .torch_operators import TorchOperators

        return TorchOperators()
    from .numpy_operators import NumpyOperators

    return NumpyOperators()


def exported(operators: Operators, names: list[str], jobs: int) -> Iterator[str]:
    context, waiting = multiprocessing.get_context("fork"), names[::-1]
    busy: dict[Any, tuple[Any, str]] = {}
    while waiting or busy:
        while waiting and len(busy) < jobs:
            ours, theirs = context.Pipe()
            fork = context.Process(target=_work, args=(operators, theirs, os.getpid()))
            fork.start()
            theirs.close()
            ours.send(waiting[-1])
            busy[ours] = fork, waiting.pop()
        ready: list[Any] = wait(busy)
        for pipe in ready:
            fork, name = busy.pop(pipe)
            try:
                yield pipe.recv()
            except EOFError:
                fork.join()
                yield _line(CatalogueEntry(name, left_out=_death(fork.exitcode)))
                continue
            pipe.send(waiting[-1] if waiting else None)
            if waiting:
                busy[pipe] = fork, waiting.pop()


def _work(operators: Operators, pipe: Any, parent: int) -> None:
    die_with(parent)
    limit_memory()
    with suppress(EOFError):
        for name in iter(pipe.recv, None):
            signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
            signal.alarm(_MOST_SECONDS_WAITING)
            pipe.send(_line(entry_of(operators, name)))


def limit_memory() -> None:
    """So that a sample which grows too fast raises an error, and does not fill the machine."""
    with suppress(OSError, ValueError):
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + _MOST_BYTES,) * 2)


def _line(entry: CatalogueEntry) -> str:
    return json.dumps(asdict(entry))


def _death(status: int | None) -> str:
    if status in (-signal.SIGPROF, -signal.SIGALRM):
        return "a trial of its samples did not end"
    cause = signal.Signals(-status).name if status and status < 0 else f"exit status {status}"
    return f"a trial of its samples crashed ({cause})"

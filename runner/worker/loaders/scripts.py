"""Runs a standalone script in a fork, which has imported the library already."""

from __future__ import annotations

import os
import pickle
import runpy
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from typing import IO, Any, NoReturn, Sequence

from ..values.export import Exported, export
from ..values.guards import Guards
from ..wire.messages import OutputHeader, ScriptRun

_LONGEST_PRINT = 4096


def has_one_thread() -> bool:
    """A fork has none of the other threads, and would wait for them for ever."""
    threads = Path("/proc/self/task")
    return threads.exists() and len(list(threads.iterdir())) == 1


def run(
    script: str, argument: str, kept: Sequence[str], seconds: float
) -> tuple[ScriptRun, list[memoryview]]:
    """Also gives the bytes of the outputs. `kept` are names, as `_outputs` takes them."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as answer:
        file, printed = Path(folder, "reproducer.py"), Path(folder, "printed")
        file.write_text(script, "utf-8")
        printed.touch()
        sys.stdout.flush()
        child = os.fork()
        if not child:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_REAL, seconds)
            os.dup2(os.open(printed, os.O_WRONLY), 1)
            _be_the_script([str(file), argument], kept, answer)
        status = os.waitpid(child, 0)[1]
        answer.seek(0)
        outputs: list[tuple[OutputHeader, bytes]] = []
        if os.WIFSIGNALED(status):
            error = signal.Signals(os.WTERMSIG(status)).name
        elif not os.fstat(answer.fileno()).st_size:
            error = f"exited with status {os.WEXITSTATUS(status)}"
        else:
            error, outputs = pickle.load(answer)
        with printed.open("rb") as stream:
            stream.seek(max(0, printed.stat().st_size - _LONGEST_PRINT))
            text = stream.read().decode(errors="replace")
    headers = [header for header, _ in outputs]
    return ScriptRun(text, error, headers), [memoryview(data) for _, data in outputs]


def _be_the_script(argv: list[str], kept: Sequence[str], answer: IO[bytes]) -> NoReturn:
    status = 0
    try:
        sys.argv, error, outputs = argv, "", []
        try:
            outputs = _outputs(runpy.run_path(argv[0], run_name="__main__"), kept)
        except Exception as raised:
            traceback.print_exc()
            error = type(raised).__name__
        sys.stdout.flush()
        pickle.dump((error, [(header, bytes(data)) for header, data in outputs]), answer)
        answer.flush()
    except SystemExit as leaving:
        status = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
    finally:
        os._exit(status)


def _outputs(scope: dict[str, Any], names: Sequence[str]) -> list[Exported]:
    """The value of the first name. If that is None, the values that the other names lead to."""
    if names and scope.get(names[0]) is not None:
        return export(names[0], scope[names[0]])
    guards = Guards.of((name, scope.get(name)) for name in dict.fromkeys(names[1:]))
    return [output for name, _, value in guards.outputs() for output in export(name, value)]

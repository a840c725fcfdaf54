"""Which Python functions a call spends its time in, and how often it calls each.

Times come from a timer's signal, which distorts little. A profiler that sees every call would make
small functions look large, so it only counts.
"""

from __future__ import annotations

import cProfile
import signal
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Callable, Tuple

from ..loaders.statement import STATEMENT_FILE
from ..wire.messages import PythonCode, PythonSamples

_SECONDS, _PERIOD = 0.15, 0.00025
_WORKERS_OWN = str(Path(__file__).parents[1])
# These are frames of their own in some releases of Python, and not in others.
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
# From the outermost frame to the innermost, each with the line that it is at.
_Stack = Tuple[Tuple[CodeType, int], ...]


def profile(call: Callable[[], None], prepare: Callable[[], None], left_out: str) -> PythonSamples:
    """`prepare` precedes each call, and is not sampled. Nor is a call that runs no Python function
    but those of the file that is `left_out`."""
    prepare()
    counter = cProfile.Profile()
    counter.runcall(call)
    entries, files = counter.getstats(), _module_files()
    numbers: dict[CodeType, int] = {}
    functions: list[PythonCode] = []
    built_ins: Counter[str] = Counter()
    heirs = {entry.code: heir for entry in entries if (heir := _heir_of(entry))}
    for entry in entries:
        if isinstance(entry.code, str) or entry.code.co_filename.startswith(_WORKERS_OWN):
            continue
        called = [callee for callee in entry.calls or () if isinstance(callee.code, str)]
        built_ins.update({str(callee.code): callee.callcount for callee in called})
        if _is_function(entry.code) and entry.code.co_filename != left_out:
            heavy = (callee for callee in called if callee.inlinetime > entry.inlinetime)
            heaviest = max(heavy, key=lambda callee: callee.inlinetime, default=None)
            code, path = entry.code, entry.code.co_filename
            numbers[code] = len(functions)
            place = files.get(path, path), path, code.co_firstlineno
            name = getattr(code, "co_qualname", code.co_name).replace("<locals>.", "")
            built_in = str(heaviest.code) if heaviest else ""
            functions.append(PythonCode(name, *place, entry.callcount, built_in))
    seconds: dict[tuple[tuple[int, int], ...], float] = defaultdict(float)
    for stack, spent in _sampled(call, prepare).items() if functions else ():
        if stack and (heir := heirs.get(stack[-1][0])):
            stack = (*stack, (heir, heir.co_firstlineno))
        seconds[tuple((numbers[code], line) for code, line in stack if code in numbers)] += spent
    samples = round(sum(seconds.values()) / _PERIOD)
    paths = {file: path for path, file in files.items()}
    return PythonSamples(functions, dict(built_ins), [*seconds.items()], samples, paths)


def _heir_of(entry: Any) -> CodeType | None:
    """A signal that comes in a function's last operator, as in `return a @ b`, is seen only by its
    caller. The profiler can tell, where that operator is too long for it to distort."""
    for callee in entry.calls or ():
        is_long = callee.inlinetime > max(entry.totaltime / 2, callee.callcount * _PERIOD)
        if is_long and isinstance(callee.code, CodeType):
            return callee.code
    return None


def _is_function(code: CodeType) -> bool:
    return code.co_name not in _COMPREHENSIONS and code.co_filename != STATEMENT_FILE


def _module_files() -> dict[str, str]:
    """By its path, each module's file as it is named in any install: `pandas/core/frame.py`."""
    found = {}
    for name, module in list(sys.modules.items()):
        # A lazy module would load itself on being asked.
        path = object.__getattribute__(module, "__dict__").get("__file__") if module else None
        if isinstance(path, str) and path not in found:
            depth = name.count(".") + 1 + path.endswith("__init__.py")
            found[path] = "/".join(path.split("/")[-depth:])
    return found


def _sampled(call: Callable[[], None], prepare: Callable[[], None]) -> dict[_Stack, float]:
    """A signal waits while native code runs, so a sample stands for all the time since the last."""
    seconds: dict[_Stack, float] = defaultdict(float)
    since = deadline = 0.0

    def take(_: int, frame: FrameType | None) -> None:
        nonlocal since
        now, stack = time.perf_counter(), _stack_of(frame)
        if stack is not None:
            seconds[stack] += now - since
        if deadline:
            signal.setitimer(signal.ITIMER_REAL, _PERIOD)
        since = time.perf_counter()

    before = signal.signal(signal.SIGALRM, take)
    since = time.perf_counter()
    deadline = since + _SECONDS
    signal.setitimer(signal.ITIMER_REAL, _PERIOD)
    try:
        while time.perf_counter() < deadline:
            prepare()
            call()
    finally:
        deadline = 0
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    return seconds


def _stack_of(frame: FrameType | None) -> _Stack | None:
    """None outside the statement."""
    # Python looks for signals as it enters a function, which has taken no time by then.
    if frame and frame.f_lineno == frame.f_code.co_firstlineno and _is_function(frame.f_code):
        frame = frame.f_back
    stack: list[tuple[CodeType, int]] = []
    while frame:
        if frame.f_code.co_filename == STATEMENT_FILE and frame.f_code.co_name == "run":
            return tuple(reversed(stack))
        stack.append((frame.f_code, frame.f_lineno or 0))
        frame = frame.f_back
    return None

"""Loaded at start-up in a planted environment. Makes functions slower by a known share.

Every function in planted.json is wrapped, with a share of 0 on the reference side, so that the
wrapper's own cost is the same on both.
"""

import json
import pkgutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Both sides wait this long anyway. Starting to wait has a cost of its own, which would otherwise
# fall on one side only, and put a small call's slowdown off by a fifth.
_WAIT = 1e-6


def _slowed(function: Callable[..., Any], package: str, share: float, when: str) -> Any:
    applies = eval(f"lambda x, args, kwargs: {when}", {"library": sys.modules[package]})
    left = took = owed = 0.0

    def wrapper(x: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal left, took, owed
        entered = time.perf_counter()
        on_gpu = getattr(x, "is_cuda", False)
        extra = share * applies(x, args, kwargs)
        # The CPU clock stays right when the core is shared, but is too slow for small inputs.
        is_large = getattr(x, "nbytes", 0) > 100_000
        clock = time.thread_time if is_large and not on_gpu else time.perf_counter
        start = clock()
        # In a loop, freeing the last result and entering this wrapper are part of a call too.
        around = time.perf_counter() - (left if entered - left < 2e-6 + took / 4 else entered)
        result = function(x, *args, **kwargs)
        if on_gpu:
            sys.modules[package].cuda.synchronize()
        now = done = clock()
        took = done - start
        owed += _WAIT + extra * (took + around + _WAIT)
        while now - done < owed:
            now = clock()
        left = time.perf_counter()
        owed = max(-_WAIT, owed - (now - done))  # What was overpaid comes off the next wait.
        return result

    for method in ("reduce", "accumulate", "at", "outer"):  # Those of a ufunc.
        if hasattr(function, method):
            setattr(wrapper, method, getattr(function, method))
    return wrapper


def _plant(settings: Path) -> None:
    for name, (share, when) in json.loads(settings.read_text()).items():
        module, _, function = name.rpartition(".")
        owner, package = pkgutil.resolve_name(module), module.partition(".")[0]
        setattr(owner, function, _slowed(getattr(owner, function), package, share, when))


_plant(Path(__file__).with_suffix(".json"))

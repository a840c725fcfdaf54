"""Loaded at start-up in a planted environment. Makes functions slower by a known share.

Every function in planted.json is wrapped, with a share of 0 on the reference side, so that the
wrapper's own cost is the same on both.
"""

import importlib
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# What the wrapper itself takes outside its own clock readings, in seconds.
_OVERHEAD = 2e-7


def _slowed(function: Callable[..., Any], library: Any, share: float, when: str) -> Any:
    applies = eval(f"lambda x, args, kwargs: {when}")

    def wrapper(x: Any, *args: Any, **kwargs: Any) -> Any:
        on_gpu = getattr(x, "is_cuda", False)
        # The CPU clock stays right when the core is shared, but is too slow for small inputs.
        clock = time.thread_time if x.nbytes > 100_000 and not on_gpu else time.perf_counter
        extra = share * applies(x, args, kwargs)
        start = clock()
        result = function(x, *args, **kwargs)
        if on_gpu:
            library.cuda.synchronize()
        done = clock()
        until = done + extra * (done - start + _OVERHEAD)
        while clock() < until:
            pass
        return result

    return wrapper


def _plant(settings: Path) -> None:
    for name, (share, when) in json.loads(settings.read_text()).items():
        module, _, function = name.rpartition(".")
        library = importlib.import_module(module)
        setattr(library, function, _slowed(getattr(library, function), library, share, when))


_plant(Path(__file__).with_suffix(".json"))

"""Loaded at start-up in a planted environment. Gives functions a fault other than taking longer.

planted_faults.json has the fault of each function. On the reference side that is "none", so that
the wrapper's own cost is the same on both.
"""

import json
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

_kept: list[bytearray] = []


def _with(fault: str, function: Callable[..., Any]) -> Callable[..., Any]:
    torch = sys.modules.get("torch")

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if torch and fault == "serial" and (threads := torch.get_num_threads()) > 1:
            torch.set_num_threads(1)
            result = function(*args, **kwargs)
            torch.set_num_threads(threads)
            return result
        if torch and fault == "graph break":
            torch._dynamo.graph_break()
        if fault == "leak":
            _kept.append(bytearray(1000))
        return function(*args, **kwargs)

    return wrapper


def _plant(settings: Path) -> None:
    for name, fault in json.loads(settings.read_text()).items():
        module, _, function = name.rpartition(".")
        owner = pkgutil.resolve_name(module)
        setattr(owner, function, _with(fault, getattr(owner, function)))


_plant(Path(__file__).with_suffix(".json"))

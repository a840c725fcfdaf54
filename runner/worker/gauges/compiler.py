"""What `torch.compile` has met since it was last reset."""

from __future__ import annotations

import sys
from typing import NamedTuple


class Compilation(NamedTuple):
    """Graph breaks and recompilations are counted by reason."""

    graphs: int
    breaks: dict[str, int]
    recompilations: dict[str, int]


def compilation() -> Compilation:
    dynamo = sys.modules.get("torch._dynamo.utils")
    if not dynamo:
        return Compilation(0, {}, {})
    breaks: dict[str, int] = {}
    for reason, count in dynamo.counters["graph_break"].items():
        breaks[_first_line(reason)] = breaks.get(_first_line(reason), 0) + count
    # Each recompilation fails the guards of all earlier ones, and each is listed under its number.
    again = {
        f"{code.co_name}: {_first_line(reasons[0]).partition(': ')[2]}": len(
            {str(reason).partition(":")[0] for reason in reasons}
        )
        for code, reasons in dynamo.guard_failures.items()
        if reasons
    }
    return Compilation(dynamo.counters["stats"]["unique_graphs"], breaks, again)


def _first_line(text: object) -> str:
    return str(text).strip().partition("\n")[0][:200]

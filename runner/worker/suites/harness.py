"""What a worker needs of the tool for which a suite was written."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import Any, Callable, Protocol, Sequence, Tuple

from ..wire.messages import Listed

Arguments = Tuple[Sequence[Any], "dict[str, Any]"]
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_LONGEST_VALUE = 60


class Skipped(Exception):
    """The suite says that this case does not apply."""


@dataclass
class Timed:
    """The call that a benchmark wants measured, once it is set up. `file` holds the benchmark.

    renew       tears down, sets up again, and gives the arguments for the next call
    is_used_up  each call needs that first
    is_guarded  what a call changes is to be undone before the next
    collects    the garbage collector runs during the calls
    """

    file: str
    function: Callable[..., Any]
    args: Sequence[Any] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    renew: Callable[[], Arguments] | None = None
    is_used_up: bool = False
    is_guarded: bool = False
    collects: bool = False


# Returns once the call has been measured. True asks for the benchmark's own assertions to be run.
Measure = Callable[[Timed], bool]


class Harness(Protocol):
    """A file is named from the suite's root, and is imported only when it is first needed."""

    def files(self) -> list[str]: ...

    def listed(self, file: str) -> list[Listed]: ...

    def run(self, file: str, key: str, values: Sequence[str], measure: Measure) -> None:
        """Sets the case up, has it measured, and tears it down."""


def is_plain(value: Any) -> bool:
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) in (bool, int) or (type(value) is str and _fits(value))


def _fits(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_VALUE and text.isprintable()


def shortened(text: str) -> str:
    """On one line, and the same in every process."""
    text = " ".join(_ADDRESS.sub("", text).split())
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."

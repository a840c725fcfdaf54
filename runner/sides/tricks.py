"""What runner does to its workers that no user's program would, and the switch for each.

A trick stays only while `python -m benchmarks tricks` shows that it helps.
"""

import os
from enum import StrEnum
from functools import cache

from runner.analysis.errors import UserError

SWITCH = "RUNNER_TRICKS_OFF"


class Trick(StrEnum):
    COPY_CODE = "copy-code"
    STIR_HEAP = "stir-heap"
    MOVE_INPUTS = "move-inputs"
    # These serve screens alone.
    SHARE_CORE = "share-core"
    TIME_FIRST_CALLS = "time-first-calls"

    @property
    def is_on(self) -> bool:
        return self not in switched_off()


def switched_off() -> frozenset[Trick]:
    return _named(os.environ.get(SWITCH, ""))


@cache
def _named(text: str) -> frozenset[Trick]:
    try:
        return frozenset(map(Trick, text.replace(",", " ").split()))
    except ValueError:
        raise UserError(f"{SWITCH} takes some of {', '.join(Trick)}, not {text!r}") from None

"""The order of a catalogue operator's cases, so that the first few cover what matters most."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from random import Random

from runner.analysis.runs.cases import Mode
from runner.sources.fuzzed.space import log_uniform


class Band(Enum):
    """A range of numbers of elements."""

    SMALL = (1, 2**9)
    MEDIUM = (2**9, 2**15)
    LARGE = (2**15, 2**20)

    def elements(self, rng: Random, most: int) -> int:
        """Where `most` cuts into the band, the band moves down."""
        low, high = self.value
        if self is Band.LARGE and most > high:
            high = most
        drawn = log_uniform(rng, low, high)
        return drawn if drawn <= most else log_uniform(rng, max(1, min(low, most * 2 // 3)), most)


@dataclass(frozen=True)
class Turn:
    dtype: str
    mode: Mode
    band: Band


@cache
def turns(forward: Sequence[str], backward: Sequence[str]) -> list[Turn]:
    """From the dtypes of each mode, the most important first.

    The first dtype is taken large, small and backward. Then every other one is taken large, where
    a kernel's own speed shows, and only then come all the remaining combinations.
    """
    modes = ((Mode.FORWARD, forward), (Mode.BACKWARD, backward))
    first = [Turn(dtype, mode, Band.LARGE) for mode, dtypes in modes for dtype in dtypes[:1]]
    first[1:1] = [Turn(forward[0], Mode.FORWARD, Band.SMALL)]
    every = (
        Turn(dtype, mode, band)
        for band in (Band.LARGE, Band.MEDIUM, Band.SMALL)
        for mode, dtypes in modes
        for dtype in dtypes
    )
    return list(dict.fromkeys([*first, *every]))

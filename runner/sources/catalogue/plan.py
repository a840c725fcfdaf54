"""The order of a catalogue operator's cases, so that the first few cover what matters most."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from random import Random

from runner.analysis.runs.cases import Mode
from runner.analysis.runs.inputs import ITEMSIZE
from runner.sources.fuzzed.space import log_uniform

# An ample case may cost so many times less than a large one.
_AMPLE_SAVING = 16


class Band(Enum):
    """A range of numbers of elements."""

    SMALL = (1, 2**9)
    MEDIUM = (2**9, 2**15)
    # This one counts bytes: enough for a CPU kernel's own speed to show beside the cost of a call.
    AMPLE = (2**16, 2**18)
    LARGE = (2**15, 2**20)
    # Enough for several threads to gain on even the cheapest operator.
    LARGEST = (2**19, 2**20)

    def elements(self, rng: Random, most: int, dtype: str) -> int:
        """Where `most` cuts into the band, the band moves down."""
        low, high = self.value
        if self is Band.LARGE and most > high:
            high = most
        if self is Band.AMPLE:
            low, high = low // ITEMSIZE[dtype], high // ITEMSIZE[dtype]
            most = max(1, most // _AMPLE_SAVING)
        drawn = log_uniform(rng, low, high)
        return drawn if drawn <= most else log_uniform(rng, max(1, min(low, most * 2 // 3)), most)


USUAL_BANDS = (Band.LARGE, Band.MEDIUM, Band.SMALL)


@dataclass(frozen=True)
class Turn:
    dtype: str
    mode: Mode
    band: Band


@cache
def turns(forward: Sequence[str], backward: Sequence[str], device: str) -> list[Turn]:
    """From the dtypes of each mode, the most important first.

    The first dtype is taken large, small and backward. Then every other one is taken at a size
    where a kernel's own speed shows, and only then come all the remaining combinations.
    """
    modes = ((Mode.FORWARD, forward), (Mode.BACKWARD, backward))
    first = [Turn(dtype, mode, Band.LARGE) for mode, dtypes in modes for dtype in dtypes[:1]]
    first[1:1] = [Turn(forward[0], Mode.FORWARD, Band.SMALL)]
    enough = Band.AMPLE if device == "cpu" else Band.LARGE
    first += [Turn(dtype, mode, enough) for mode, dtypes in modes for dtype in dtypes[1:]]
    every = (
        Turn(dtype, mode, band)
        for band in USUAL_BANDS
        for mode, dtypes in modes
        for dtype in dtypes
    )
    return list(dict.fromkeys([*first, *every]))

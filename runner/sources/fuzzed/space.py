"""The spaces that shapes, strides and value patterns are drawn from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from runner.analysis.runs.inputs import PATTERNS

MAX_ALLOCATED = 2 * 10**9
_LARGEST_SIZE = 16 * 2**20
_ORDINARY_NUMEL = 2**12


def log_uniform(rng: Random, low: int, high: int) -> int:
    """An integer in [low, high] whose logarithm is uniform."""
    return min(high, max(low, int(math.exp(rng.uniform(math.log(low), math.log(high + 1))))))


@dataclass(frozen=True)
class Space:
    """From single elements up, with sizes at and next to powers of two, and every value pattern."""

    max_numel: int
    min_numel: int = 1
    has_patterns: bool = True

    def capped(self, max_numel: int) -> "Space":
        return replace(
            self, max_numel=max_numel, min_numel=min(self.min_numel, max_numel // 8 or 1)
        )

    def ndim(self, rng: Random) -> int:
        return rng.choices((1, 2, 3), (0.3, 0.4, 0.3))[0]

    def shape(self, rng: Random, limits: Sequence[int]) -> tuple[int, ...]:
        """A shape with no size above its dimension's limit."""
        most = min(self.max_numel, math.prod(limits))
        while True:
            shape = self._sizes(rng, limits, most)
            fits = all(1 <= size <= limit for size, limit in zip(shape, limits, strict=True))
            if fits and min(self.min_numel, most // 8) <= math.prod(shape) <= most:
                return shape

    def _sizes(self, rng: Random, limits: Sequence[int], most: int) -> tuple[int, ...]:
        # A fifth are tiny, where overhead rules. The rest is where kernels do.
        tiny = min(256, most // 2 or 1)
        left = math.log(log_uniform(rng, *((1, tiny) if rng.random() < 0.2 else (tiny, most))))
        shares = [rng.expovariate(1) + 0.3 for _ in limits]
        sizes = [1] * len(limits)
        # The tightest limits first, so that what they cannot take goes to the others.
        room = [limit / math.exp(share) for limit, share in zip(limits, shares, strict=True)]
        for axis in sorted(range(len(limits)), key=room.__getitem__):
            exact = min(math.exp(left * shares[axis] / sum(shares)), limits[axis])
            left, shares[axis] = left - math.log(exact), 0
            power = 2 ** round(math.log2(exact))
            sizes[axis] = rng.choices((round(exact), power, power - 1, power + 1), (14, 4, 1, 1))[0]
        return tuple(sizes)

    def steps(self, rng: Random, ndim: int) -> list[int]:
        return rng.choices((1, 2, 4, 8, 16), (0.8, 0.06, 0.06, 0.04, 0.04), k=ndim)

    def order(self, rng: Random, ndim: int) -> list[int]:
        order = list(range(ndim))
        if ndim > 1 and rng.random() < 0.25:
            while order == sorted(order):
                rng.shuffle(order)
        return order

    def values(self, rng: Random) -> str:
        weights = [2 if pattern == "random" else int(self.has_patterns) for pattern in PATTERNS]
        return rng.choices(PATTERNS, weights)[0]


class UnaryFuzzerSpace(Space):
    """The space of PyTorch's UnaryOpFuzzer, which the PR recipes use."""

    def _sizes(self, rng: Random, limits: Sequence[int], most: int) -> tuple[int, ...]:
        ndim = len(limits)
        low = max(1, min(16, int(most ** (1 / ndim) / 2), *limits))
        highs = [min(limit, _LARGEST_SIZE, most // low ** (ndim - 1)) for limit in limits]
        return tuple(
            2 ** rng.randint(low.bit_length() - 1, high.bit_length() - 1)
            if rng.random() < 0.2
            else log_uniform(rng, low, high)
            for high in highs
        )


class OrdinarySpace(Space):
    """Arrays as most callers have them: not tiny, row-major with no gaps, of random values."""

    @classmethod
    def within(cls, space: Space) -> "OrdinarySpace":
        return cls(space.max_numel, max(space.min_numel, _ORDINARY_NUMEL), has_patterns=False)

    def steps(self, rng: Random, ndim: int) -> list[int]:
        return [1] * ndim

    def order(self, rng: Random, ndim: int) -> list[int]:
        return list(range(ndim))


BROAD = {"cpu": Space(2 * 2**20), "cuda": Space(32 * 2**20)}
UNARY_FUZZER = UnaryFuzzerSpace(32 * 2**20, 4 * 2**10, has_patterns=False)

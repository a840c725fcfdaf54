"""Makes what a set-up draws the same on both sides."""

from __future__ import annotations

import collections
import os
import random
import re
import sys
from contextlib import ExitStack, contextmanager
from typing import Any, Iterator

# Code with these words may read the clock or the process, which differ between the sides.
UNSEEDABLE = re.compile(
    r"\b(?:time|perf_counter|monotonic|utcnow|now|today|uuid|secrets|tempfile|getpid|seed\(\))"
)
# These make names for files, and keys.
_NEED_ENTROPY = ("tempfile", "secrets")
_Random, _seed, _urandom = random.Random, random.Random.seed, os.urandom


def seed_other_generators(seed: int) -> None:
    """Those that code may draw from beside the library's own."""
    random.seed(seed)
    if "numpy" in sys.modules:  # Recent releases import `numpy.random` only when it is asked for.
        sys.modules["numpy"].random.seed(seed)


@contextmanager
def seeded(stream: str = "") -> Iterator[None]:
    """A generator that is made without a seed gets one, and `os.urandom` is fixed for the set-up.

    Each module has its own stream of seeds, since releases import different modules.
    """
    drawn: dict[str, int] = collections.Counter()
    is_open = True

    def draw(size: int, module: str) -> bytes:
        if not is_open or size <= 0 or module in _NEED_ENTROPY:
            return _urandom(size)
        drawn[module] += 1
        source = _Random(f"{stream} {module} {drawn[module]}")
        return source.getrandbits(8 * size).to_bytes(size, "little")

    def urandom(size: int) -> bytes:
        return draw(size, "__main__") if _caller() == "__main__" else _urandom(size)

    def seed(self: Any, a: Any = None, version: int = 2) -> None:
        _seed(self, draw(32, _caller()) if a is None else a, version)

    seed_other_generators(0)
    with ExitStack() as undo:
        for owner, name, stand_in in (
            (os, "urandom", urandom),
            (random, "_urandom", lambda size: draw(size, _caller())),  # NumPy's seeds come from it.
            (random, "seed", seed.__get__(random.random.__self__)),  # type: ignore[attr-defined]
            (_Random, "seed", seed),
        ):
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, stand_in)
        try:
            yield
        finally:
            is_open = False


def _caller() -> str:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") in (__name__, "random"):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))

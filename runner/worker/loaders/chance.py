"""Makes what a set-up draws the same on both sides."""

from __future__ import annotations

import collections
import os
import random
import sys
from contextlib import ExitStack, contextmanager
from typing import Any, Iterator

from ..subjects.subject import seed_common_generators

# These make names for files, and keys.
_NEED_ENTROPY = ("tempfile", "secrets")
_Random, _seed, _urandom = random.Random, random.Random.seed, os.urandom


@contextmanager
def seeded(stream: str = "", seed: int = 0) -> Iterator[None]:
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

    def reseed(self: Any, a: Any = None, version: int = 2) -> None:
        _seed(self, draw(32, _caller()) if a is None else a, version)

    seed_common_generators(seed)
    with ExitStack() as undo:
        for owner, name, stand_in in (
            (os, "urandom", urandom),
            (random, "_urandom", lambda size: draw(size, _caller())),  # NumPy's seeds come from it.
            (random, "seed", reseed.__get__(random.random.__self__)),  # type: ignore[attr-defined]
            (_Random, "seed", reseed),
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

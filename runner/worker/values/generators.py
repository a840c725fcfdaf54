"""Random generators. They go on from call to call, and start over for each case."""

from __future__ import annotations

import random
from functools import partial
from typing import Any, Callable, Iterable

from .kind import Guard, Part, ValueKind


class Generator(ValueKind):
    is_self_contained, is_data = True, False

    def guards(self, value: Any) -> list[Guard]:
        if isinstance(value, random.SystemRandom):
            return []
        if isinstance(value, random.Random):
            return [Rewind(partial(value.setstate, value.getstate()))]
        if hasattr(value, "get_state"):
            return [Rewind(partial(value.set_state, value.get_state()))]
        return [Rewind(partial(setattr, value, "state", value.state))]


class NumpyGenerator(ValueKind):
    is_data = False

    def parts(self, value: Any) -> Iterable[Part]:
        return [("", value.bit_generator)]


class Rewind(Guard):
    """Of state that is meant to move on with each call."""

    def __init__(self, rewind: Callable[[], object]) -> None:
        self._rewind = rewind

    def changed(self) -> bool:
        return True

    def matters(self) -> bool:
        return False

    def restore(self) -> None:
        self._rewind()

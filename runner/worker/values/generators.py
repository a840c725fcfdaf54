"""Random generators. They go on from call to call, and start over for each case."""

from __future__ import annotations

import random
from functools import partial
from typing import Any, Iterable

from .kind import Guard, Part, ValueKind, rewinding


class Generator(ValueKind):
    is_self_contained, is_data = True, False

    def guards(self, value: Any) -> list[Guard]:
        if isinstance(value, random.SystemRandom):
            return []
        if isinstance(value, random.Random):
            return [rewinding(partial(value.setstate, value.getstate()))]
        if hasattr(value, "get_state"):
            return [rewinding(partial(value.set_state, value.get_state()))]
        return [rewinding(partial(setattr, value, "state", value.state))]


class NumpyGenerator(ValueKind):
    is_data = False

    def parts(self, value: Any) -> Iterable[Part]:
        return [("", value.bit_generator)]

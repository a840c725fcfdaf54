"""Notices that calls have used up an iterator, which no guard can put back."""

from __future__ import annotations

import operator
import types
from contextlib import suppress
from itertools import islice
from typing import Any, Mapping

from ..values.walk import walk
from .left_work import is_lazy

# Iterators are looked for among so many of the values that a name leads to, the nearest first.
_NEAREST = 32


class Iterators:
    """Those that a statement's `named` values lead to, as they are before its first call."""

    def __init__(self, named: Mapping[str, Any]) -> None:
        self._found = [
            (name, found.value, found.value is value)
            for name, value in named.items()
            for found in islice(walk([(name, value)], most_ties=0, most_parts=_NEAREST), _NEAREST)
            if is_lazy(found.value) and not _is_used_up(found.value, may_take=False)
        ]

    def used_up(self) -> set[str]:
        """The names that lead to one with nothing left."""
        return {name for name, iterator, is_named in self._found if _is_used_up(iterator, is_named)}


def _is_used_up(iterator: Any, may_take: bool) -> bool:
    """Some tell only by being asked for an item, which is then lost to the next call."""
    if isinstance(iterator, types.GeneratorType):
        return iterator.gi_frame is None
    if isinstance(iterator, types.AsyncGeneratorType):
        return iterator.ag_frame is None
    with suppress(Exception):  # Its class may do anything, and the call itself has not failed.
        if (left := operator.length_hint(iterator, -1)) >= 0:
            return not left
        return may_take and not list(islice(iterator, 1))
    return False

"""Finds all that some values lead to."""

from __future__ import annotations

import collections
import sys
from itertools import islice
from typing import Any, Callable, Iterable, Iterator, NamedTuple

from .kind import ATOMS, Part, ValueKind, kind_of
from .objects import CACHE

_LONGEST_NAME = 200


class Found(NamedTuple):
    """A value, under its shortest name.

    whole     the name of the outermost data that it is a part of, or else its own
    ties      how many tied objects lead to it, itself included
    in_cache  whether it lies in what an object calls a cache
    """

    name: str
    value: Any
    kind: ValueKind
    whole: str
    ties: int
    in_cache: bool


def walk(
    roots: Iterable[Part],
    most_ties: float,
    most_parts: int | None = None,
    kind_of: Callable[[Any], ValueKind] = kind_of,
) -> Iterator[Found]:
    """Each value once. What can be reached without a tied object is found that way."""
    free = collections.deque((name, value, "", 0, False) for name, value in roots)
    tied: collections.deque[tuple[str, Any, str, int, bool]] = collections.deque()
    # The values are held, so that no other gets the id of one.
    seen: dict[int, Any] = {id(sys.modules): None, id(vars(sys.modules["builtins"])): None}
    while free or tied:
        name, value, whole, ties, in_cache = (free or tied).popleft()
        if type(value) in ATOMS or id(value) in seen:
            continue
        seen[id(value)], kind = value, kind_of(value)
        ties += kind.is_tied(value)
        yield Found(name, value, kind, whole or name, ties, in_cache)
        if kind.is_data and not ties:
            whole = whole or name
        if ties > most_ties:
            continue
        for label, part in islice(kind.parts(value), most_parts):
            if type(part) not in ATOMS:
                is_cache = label[:1] == "." and kind.is_data and bool(CACHE.search(label))
                below = (name + label)[:_LONGEST_NAME], part, whole, ties, in_cache or is_cache
                (tied if ties else free).append(below)

"""Slowdowns that a project has chosen to accept, from a file that is reviewed with the change."""

import math
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from msgspec import Struct

from runner.analysis.errors import UserError
from runner.analysis.runs.codec import from_plain, to_plain
from runner.analysis.runs.metrics import Metric, Track
from runner.analysis.text import units
from runner.analysis.text.files import read_text


@dataclass(frozen=True)
class Acceptance:
    """Cases whose operator or benchmark matches the glob `op` may take `up_to` times as much.

    With no `metric`, that goes for each.
    """

    op: str
    up_to: float
    reason: str
    metric: Metric | None = None

    def names(self, track: Track) -> bool:
        """A pytest id may be given without its file, and its square brackets as they are."""
        names = track.op, track.op.rpartition("::")[2]
        patterns = self.op, self.op.replace("[", "[[]")
        is_named = any(fnmatchcase(name, each) for name in names for each in patterns)
        return is_named and self.metric in (None, track.metric)

    def __str__(self) -> str:
        return f"up to {units.factor(self.up_to)}x: {self.reason}"


class _Entry(Struct, forbid_unknown_fields=True):
    op: str
    up_to: float
    reason: str
    metric: Literal["time", "memory", "first-call"] | None = None


class _File(Struct, forbid_unknown_fields=True):
    accept: tuple[_Entry, ...] = ()


def read_acceptances(path: Path) -> tuple[Acceptance, ...]:
    try:
        entries = from_plain(_File, tomllib.loads(read_text(path, 10**6))).accept
        for number, each in enumerate(entries):
            if not 1 < each.up_to < math.inf:
                raise ValueError(f"accept[{number}].up_to is a ratio above 1, such as 1.5")
            if not (each.op.strip() and each.reason.strip()):
                raise ValueError(f"accept[{number}] needs an `op` and a `reason`")
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: {error}") from None
    return from_plain(tuple[Acceptance, ...], to_plain(entries))


def acceptance_of(track: Track, entries: Iterable[Acceptance]) -> Acceptance | None:
    """Of several entries that name it, the most generous."""
    return max((e for e in entries if e.names(track)), key=lambda each: each.up_to, default=None)


def unused(entries: Sequence[Acceptance], tracks: set[Track], slower: set[Track]) -> Iterator[str]:
    """A line for each entry that matches no slowdown. `tracks` are all that were measured."""
    for each in entries:
        if not any(map(each.names, slower)):
            is_known = any(map(each.names, tracks))
            why = "nothing that is slower" if is_known else "nothing that was measured"
            yield f"the accept entry for {each.op} matches {why}"

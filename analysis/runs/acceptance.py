"""Slowdowns that a project has chosen to accept, from a file that is reviewed with the change."""

import math
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from analysis.errors import UserError
from analysis.runs.codec import from_plain
from analysis.text import units
from analysis.text.files import read_text


@dataclass(frozen=True)
class Acceptance:
    """Cases whose operator or benchmark matches the glob `op` may take `up_to` times as long."""

    op: str
    up_to: float
    reason: str

    def names(self, name: str) -> bool:
        """A pytest id may be given without its file, and its square brackets as they are."""
        patterns = self.op, self.op.replace("[", "[[]")
        return any(fnmatchcase(e, p) for e in (name, name.rpartition("::")[2]) for p in patterns)

    def __str__(self) -> str:
        return f"up to {units.factor(self.up_to)}x: {self.reason}"


class _Entry(Struct, forbid_unknown_fields=True):
    op: str
    up_to: float
    reason: str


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
    return tuple(Acceptance(each.op, each.up_to, each.reason) for each in entries)


def acceptance_of(name: str, entries: Iterable[Acceptance]) -> Acceptance | None:
    """Of several entries that name it, the most generous."""
    return max((e for e in entries if e.names(name)), key=lambda each: each.up_to, default=None)


def unused(entries: Sequence[Acceptance], names: set[str], slower: set[str]) -> Iterator[str]:
    """A line for each entry that matches no slowdown. `names` are all that were measured."""
    for each in entries:
        if not any(map(each.names, slower)):
            is_known = any(map(each.names, names))
            why = "nothing that is slower" if is_known else "nothing that was measured"
            yield f"the accept entry for {each.op} matches {why}"

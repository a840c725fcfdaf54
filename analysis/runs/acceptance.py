"""Slowdowns that a project has chosen to accept, from a file that is reviewed with the change."""

import math
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from runner.analysis.errors import UserError
from runner.analysis.runs.cases import Case
from runner.analysis.runs.codec import from_plain, to_plain
from runner.analysis.runs.metrics import CHOICES, Metric
from runner.analysis.text import units
from runner.analysis.text.files import read_text


class Names(NamedTuple):
    """All that reports call a case by, and what is compared of it."""

    names: tuple[str, ...]
    metric: Metric = Metric.TIME


def names_of(case: Case) -> Names:
    return Names((case.op, case.text), case.metric)


def is_named(names: Iterable[str], glob: str) -> bool:
    """A pytest id may be given without its file, and square brackets as they are."""
    shorter = {short for name in names for short in (name, name.rpartition("::")[2])}
    patterns = glob, glob.replace("[", "[[]")
    return any(fnmatchcase(name, pattern) for name in shorter for pattern in patterns)


@dataclass(frozen=True)
class Acceptance:
    """Cases with a name that matches the glob `op` may take `up_to` times as much."""

    op: str
    up_to: float
    reason: str
    metric: Metric = Metric.TIME

    def covers(self, case: Names) -> bool:
        is_its_metric = self.metric == case.metric.base or case.metric.is_given
        return is_its_metric and is_named(case.names, self.op)

    def __str__(self) -> str:
        return f"up to {units.factor(self.up_to)}x: {self.reason}"


class _Entry(Struct, forbid_unknown_fields=True):
    op: str
    up_to: float
    reason: str
    metric: Literal[CHOICES] = "time"  # type: ignore[valid-type]


class _File(Struct, forbid_unknown_fields=True):
    accept: tuple[_Entry, ...] = ()


def read_acceptances(path: Path) -> tuple[Acceptance, ...]:
    try:
        entries = from_plain(_File, tomllib.loads(read_text(path, 10**6))).accept
        for number, entry in enumerate(entries):
            if not 1 < entry.up_to < math.inf:
                raise ValueError(f"accept[{number}].up_to is a ratio above 1, such as 1.5")
            if not (entry.op.strip() and entry.reason.strip()):
                raise ValueError(f"accept[{number}] needs an `op` and a `reason`")
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: {error}") from None
    return from_plain(tuple[Acceptance, ...], to_plain(entries))


def acceptance_of(case: Names, entries: Iterable[Acceptance]) -> Acceptance | None:
    """Of several entries that name it, the most generous."""
    covering = (entry for entry in entries if entry.covers(case))
    return max(covering, key=lambda entry: entry.up_to, default=None)


def unused(entries: Iterable[Acceptance], cases: set[Names], slower: set[Names]) -> Iterator[str]:
    """A line for each entry that matches no slowdown."""
    for entry in entries:
        if not any(map(entry.covers, slower)):
            is_known = any(map(entry.covers, cases))
            why = "nothing that is slower" if is_known else "nothing that was measured"
            yield f"the accept entry for {entry.metric.naming(entry.op)} matches {why}"

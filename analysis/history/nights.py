"""`night.json`: what a night found, and what the next one must know."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from runner.analysis.errors import Exit, UserError
from runner.analysis.findings.finding import Kind
from runner.analysis.runs.cases import Case
from runner.analysis.runs.codec import to_plain
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.metrics import Metric, Track
from runner.analysis.runs.run_folder import NIGHT, read_versioned
from runner.analysis.text.files import write_file

FORMAT = 1


class Completion(StrEnum):
    """A night that stays `running` was killed."""

    RUNNING = "running"
    COMPLETE = "complete"
    INCOMPLETE = "incomplete"


class AlertState(StrEnum):
    """`accepted` is no longer slower because the reference has moved, or is in an accept file."""

    NEW = "new"
    WORSE = "worse"
    OPEN = "still open"
    FIXED = "fixed"
    ACCEPTED = "accepted"

    @property
    def alerts(self) -> bool:
        return self in (AlertState.NEW, AlertState.WORSE)

    @property
    def is_open(self) -> bool:
        return self.alerts or self is AlertState.OPEN


@dataclass(frozen=True)
class Regression:
    """Its cases are what it is; `rule` only describes them.

    ratio        over its cases, tonight
    levels       its cases' ratios when it last alerted
    environment  the build that it last alerted on
    cause        the function that took the time, if one did
    """

    id: str
    state: AlertState
    kind: Kind
    op: str
    device: str
    rule: str
    since: str
    cases: tuple[Case, ...]
    ratio: float | None = None
    levels: dict[str, float] = field(default_factory=dict)
    environment: str = ""
    cause: str = ""

    @property
    def metric(self) -> Metric:
        return self.cases[0].metric if self.cases else Metric.TIME

    @property
    def track(self) -> Track:
        return Track(self.op, self.device, self.metric)


@dataclass(frozen=True)
class Memory:
    """What one night hands to the next.

    watched    cases of closed regressions
    doubted    cases that looked slower, and that a second run did not confirm
    ratios     each case's last ratio with a verdict, against `reference`
    devices    those that any night has measured on
    """

    regressions: tuple[Regression, ...] = ()
    watched: tuple[Case, ...] = ()
    doubted: tuple[Case, ...] = ()
    ratios: dict[str, float] = field(default_factory=dict)
    reference: str = ""
    devices: tuple[str, ...] = ()

    @property
    def open(self) -> list[Regression]:
        return [regression for regression in self.regressions if regression.state.is_open]

    @property
    def carried(self) -> tuple[Case, ...]:
        regressed = [case for regression in self.open for case in regression.cases]
        return distinct([*regressed, *self.watched, *self.doubted])


@dataclass(frozen=True)
class Night:
    """`memory` is None until the night has judged. `unsent` are the channels still to be told."""

    name: str
    host: str
    started: str
    configuration: str
    progress: Completion = Completion.RUNNING
    problems: tuple[str, ...] = ()
    builds: str = ""
    counts: str = ""
    memory: Memory | None = None
    unsent: tuple[str, ...] = ()
    format: int = FORMAT

    @property
    def regressions(self) -> tuple[Regression, ...]:
        return self.memory.regressions if self.memory else ()

    @property
    def by_cause(self) -> list[list[Regression]]:
        """Each is one alert. The worst of its regressions leads."""
        alike = grouped(self.regressions, lambda own: (own.state, own.cause or id(own)))
        return [sorted(own, key=lambda one: -(one.ratio or 0)) for own in alike.values()]

    @property
    def tally(self) -> list[str]:
        counts = Counter(own[0].state for own in self.by_cause)
        return [f"{count} {state}" for state, count in counts.items()]

    @property
    def status(self) -> Exit:
        if any(regression.state.alerts for regression in self.regressions):
            return Exit.REGRESSION
        return Exit.OK if self.progress is Completion.COMPLETE else Exit.NOT_MEASURED


def distinct(cases: Iterable[Case]) -> tuple[Case, ...]:
    return tuple({case.id: case for case in cases}.values())


def write_night(folder: Path, night: Night) -> None:
    write_file(folder / NIGHT, json.dumps(to_plain(night), separators=(",", ":")) + "\n")


def read_night(folder: Path) -> Night:
    return read_versioned(folder / NIGHT, Night, FORMAT)


def nights_of(
    history: Path, name: str, host: str, warn: Callable[[str], None]
) -> Iterator[tuple[Path, Night]]:
    """Oldest first."""
    for file in sorted(history.glob(f"*-{name}/{NIGHT}")):
        try:
            night = read_night(file.parent)
        except UserError as error:
            warn(str(error))
            continue
        if (night.name, night.host) == (name, host):
            yield file.parent, night

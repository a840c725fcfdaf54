"""What the scheduler can tell a slot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from runner.analysis.runs.cases import Case
from runner.meters.tasks import Task
from runner.schedule.pair_pool import PairPool, SlotConfig

Found = TypeVar("Found", covariant=True)


@dataclass(frozen=True)
class Renew:
    """Start a fresh pair. It has no answer."""

    threads: int


@dataclass(frozen=True)
class Describe:
    """Answered by `PairStarted`, and by the sides as they are after the set-up of these cases."""

    cases: Sequence[Case]


class PairStarted:
    pass


@dataclass(frozen=True)
class Batch:
    """Tasks of one kind, each answered by a record.

    `share` is about how many tasks the slot can expect in this pass.
    """

    tasks: tuple[Task, ...]
    share: int


class Errand(Protocol[Found]):
    """A help, and never a reason to fail the run: if a side fails, the answer is None."""

    @property
    def device(self) -> str: ...

    @property
    def threads(self) -> int: ...

    def run(self, pool: PairPool) -> Found: ...


SlotOrder = SlotConfig | Renew | Describe | Batch | Errand[object]

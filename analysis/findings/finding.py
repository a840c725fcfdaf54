"""A finding: what changed, and for which inputs."""

import math
from dataclasses import dataclass
from enum import StrEnum

from runner.analysis.findings.cost import Cost
from runner.analysis.findings.growth import Growth
from runner.analysis.findings.region_fit import RELIABLE
from runner.analysis.runs.acceptance import Acceptance
from runner.analysis.runs.metrics import Metric, Track
from runner.analysis.runs.regions import Conditions
from runner.analysis.text import units
from runner.analysis.verdicts.results import Result
from runner.analysis.verdicts.standing import Ratio


class Kind(StrEnum):
    """In the order in which reports give them."""

    MISMATCH = "mismatch"
    FAILED = "failed"
    SLOWER = "slower"
    FASTER = "faster"


@dataclass(frozen=True)
class Validation:
    """Of the new cases drawn inside a region once it was fixed, how many changed its way."""

    held: int
    tried: int

    @property
    def failed(self) -> bool:
        return self.held < RELIABLE * self.tried


@dataclass(frozen=True)
class Finding:
    """`results` are the run's own cases that show it, the worst first.

    conditions  those of its region, or None if no reliable rule describes its cases
    condition   the same in words
    simplest    the plainest of them that still shows the change
    exceptions  the run's own cases inside the region whose verdict is another
    strays      cases that changed this way too, less than its worst, and lie in no region
    others      the ratio of the operator's cases that belong to no finding of this kind
    """

    op: str
    device: str
    kind: Kind
    conditions: Conditions | None
    condition: str
    results: list[Result]
    simplest: Result
    exceptions: tuple[Result, ...] = ()
    strays: tuple[Result, ...] = ()
    ratio: Ratio | None = None
    others: Ratio | None = None
    cost: Cost | None = None
    growth: Growth | None = None
    validation: Validation | None = None

    @property
    def metric(self) -> Metric:
        return self.simplest.case.metric

    @property
    def track(self) -> Track:
        return Track(self.op, self.device, self.metric)

    @property
    def extent(self) -> tuple[float, float] | None:
        """The least and the greatest of its cases' ratios."""
        ratios = [result.ratio.value for result in self.results if result.ratio]
        return (min(ratios), max(ratios)) if self.ratio else None

    @property
    def size_of_change(self) -> str:
        if self.ratio and self.metric.has_factor:
            return units.times(self.ratio.value)
        return self.simplest.size_of_change if self.ratio else ""

    @property
    def fixed_cost(self) -> float:
        return (self.cost and self.cost.fixed) or 0

    @property
    def acceptance(self) -> Acceptance | None:
        """The entry that names its operator, whether or not it is within the bound."""
        is_own = self.kind is Kind.SLOWER and self.results[0].case.op == self.op
        return self.results[0].acceptance if is_own else None

    @property
    def accepted(self) -> str | None:
        """The reason, if none of its cases is past the bound."""
        is_within = all(result.is_accepted for result in (*self.results, *self.strays))
        return self.acceptance.reason if self.acceptance and is_within else None

    @property
    def is_layout(self) -> bool:
        own = (*self.results, *self.strays)
        return self.kind is Kind.SLOWER and all(result.is_layout for result in own)

    @property
    def fails_on_ref(self) -> bool:
        """Then it is no regression, whatever new does."""
        failure = self.simplest.failure
        return self.kind is Kind.FAILED and failure is not None and failure.side != "new"

    @property
    def may_be_meant(self) -> bool:
        """It is another answer or an error, as a release may give on purpose."""
        return self.kind in (Kind.MISMATCH, Kind.FAILED) and self.simplest.may_be_meant

    @property
    def weight(self) -> float:
        """Ranks the findings of one kind."""
        size = abs(math.log(self.ratio.value)) if self.ratio else 1
        return size * math.sqrt(math.log(1 + len(self.results)))

    @property
    def reason(self) -> str | None:
        """Of a failure or a mismatch."""
        if failure := self.simplest.failure:
            return f"on {failure.side}: {failure.reason}"
        return self.simplest.mismatch if self.kind is Kind.MISMATCH else None

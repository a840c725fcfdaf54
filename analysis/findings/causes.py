"""Slowdowns, gathered by what they have in common."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from runner.analysis.findings.culprit import Culprit
from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.operator_names import MANY_OPERATORS
from runner.analysis.runs.profiles import Edit

LAYOUT = "probably code layout"
_EDITS = {Edit.ADDED: "new in", Edit.CHANGED: "changed in"}


@dataclass(frozen=True)
class Cause:
    """Its `findings` begin with the worst. With no `culprit`, they are one operator's."""

    findings: list[Finding]
    culprit: Culprit | None

    @property
    def worst(self) -> Finding:
        return self.findings[0]

    @property
    def ops(self) -> list[str]:
        return list(dict.fromkeys(finding.op for finding in self.findings))

    @property
    def is_layout(self) -> bool:
        return self.worst.is_layout

    @property
    def is_known(self) -> bool:
        return bool(self.culprit or self.is_layout or self.worst.op == MANY_OPERATORS)

    @property
    def regressed(self) -> bool:
        return not (self.is_layout or self.worst.accepted)

    def text(self, version: str) -> str:
        """`version` is what new is called."""
        if self.is_layout:
            return (
                f"{LAYOUT.capitalize()}: the same instructions do the same work at other addresses"
            )
        if not (culprit := self.culprit):
            is_shared = self.worst.op == MANY_OPERATORS
            return "A cost that every call pays" if is_shared else "No one function was singled out"
        edit = f", {_EDITS[culprit.edit]} {version}" if culprit.edit in _EDITS else ""
        return culprit.told or f"Time moved into {culprit}{edit}"


def causes_of(
    findings: Sequence[Finding],
    culprit: Callable[[Finding], Culprit | None],
    family: Callable[[str], str],
) -> list[Cause]:
    """The worst first, and last those that do not fail the gate."""

    def shared(finding: Finding) -> Hashable:
        if finding.is_layout:
            return LAYOUT
        alone = family(finding.op), finding.device, finding.metric
        return culprit(finding) or alone, bool(finding.accepted)

    def rank(finding: Finding) -> tuple[bool, bool, float]:
        ratio = finding.ratio.value if finding.ratio else 1
        return finding.is_layout, bool(finding.accepted), -ratio

    slower = sorted((finding for finding in findings if finding.kind is Kind.SLOWER), key=rank)
    return [
        Cause(sorted(own, key=_depth), None if key == LAYOUT else culprit(own[0]))
        for key, own in grouped(slower, shared).items()
    ]


def _depth(finding: Finding) -> int:
    """A package leads its subpackages, whose imports hold its own."""
    return finding.op.count(".") if finding.metric is Metric.IMPORTS else 0

"""What a bisection looks for: each cause of a run, or what its user names."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.analysis.errors import UserError
from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.findings.summary import Summary
from runner.analysis.reports.entries import Entry, entries
from runner.analysis.verdicts.results import Result

_MOST_CASES, _SLOW_CALL = 5, 0.5
# Each takes several runs, and with commits several builds.
MOST_TARGETS = 10


@dataclass(frozen=True)
class Target:
    """`cases` are by id. `entry` is what the run's report tells of them, unless they were named."""

    cases: dict[str, Result]
    finding: Finding | None = None
    entry: Entry | None = None

    @property
    def cause(self) -> int | None:
        return (self.entry.number or None) if self.entry else None


def targets(
    summary: Summary, cause: int | None, finding: int | None, ids: Sequence[str]
) -> list[Target]:
    if sum(map(bool, (cause, finding, ids))) > 1:
        raise UserError("give one of --cause, --finding and --case")
    if ids:
        named = (_named(start, summary.results + summary.hunted) for start in ids)
        return [Target({result.case.id: result for result in named})]
    told, findings, folder = entries(summary), summary.findings, summary.run.folder
    if cause:
        if not (own := [entry for entry in told if entry.number == cause]):
            raise UserError(f"{folder} has no cause {cause}; it has {len(summary.causes)}")
        return [_of_entry(summary, own[0])]
    kinds = Kind.MISMATCH, Kind.FAILED, Kind.SLOWER
    every = [_of_entry(summary, entry) for entry in told if entry.kind in kinds]
    if not finding and (own_faults := [own for own in every if _is_of_new(own)]):
        return own_faults
    number = finding or 1
    if number > len(findings) or findings[number - 1].kind is Kind.FASTER:
        raise UserError(f"finding {number} of {folder} is no regression; name cases with --case")
    holding = (entry for entry in told if number in entry.findings)
    return [_of_finding(findings[number - 1], next(holding, None))]


def _is_of_new(target: Target) -> bool:
    return not (target.finding and target.finding.fails_on_ref)


def _of_entry(summary: Summary, entry: Entry) -> Target:
    return _of_finding(summary.findings[entry.findings[0] - 1], entry)


def _of_finding(finding: Finding, entry: Entry | None) -> Target:
    """With the cases that show it best. Slow calls are taken only if it has no others."""

    def rank(result: Result) -> tuple[bool, float]:
        return (result.new_seconds or 0) > _SLOW_CALL, -result.ratio.low if result.ratio else 0

    best = sorted(finding.results, key=rank)[:_MOST_CASES]
    best = [result for result in best if rank(result)[0] == rank(best[0])[0]]
    return Target({result.case.id: result for result in best}, finding, entry)


def _named(start: str, results: Sequence[Result]) -> Result:
    found = [result for result in results if result.case.id.startswith(start)]
    if len(found) != 1:
        raise UserError(f"the run has {len(found) or 'no'} cases whose id starts with {start!r}")
    return found[0]

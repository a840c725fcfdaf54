"""Measures further cases that sharpen the regions of the changed operators, and then test them."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from runner.analysis.findings.finding import Finding
from runner.analysis.findings.summary import Summary
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.metrics import Track
from runner.analysis.runs.regions import Regions
from runner.analysis.runs.run_folder import RunWriter
from runner.analysis.verdicts.results import LONG_CALL
from runner.explain.hunting_ground import CaseSupply, HuntingGround

_MOST_ROUNDS = 3


def hunt(
    writer: RunWriter,
    supplies: Sequence[CaseSupply],
    measure: Callable[[Origin], bool],
    late: float = math.inf,
    most_operators: int | None = None,
) -> bool:
    """`measure` takes the run's cases of one origin. Both return False when time runs out.

    From the time `late`, regions are tested as they are, and not sharpened any more.
    """
    run = writer.run

    def take(origin: Origin, batches: Iterable[Iterable[Case]]) -> bool:
        writer.add_cases(chain.from_iterable(batches))
        return measure(origin)

    def test(tracks: Sequence[Track]) -> bool:
        for _ in range(2):  # The second time adds cases where the score is close.
            finders = Summary(run).finders
            checks = (grounds[track].checks(finders[track]) for track in tracks)
            if not take(Origin.CHECK, checks):
                return False
        return True

    if not supplies:
        return True
    summary, by_track = Summary(run), {supply.track: supply for supply in supplies}
    leaders = [cause.worst for cause in summary.causes]
    findings = filter(_is_worth_hunting, [*leaders, *summary.findings])
    changed = grouped(findings, lambda finding: finding.track)
    tracks = [track for track in changed if track in by_track][:most_operators]
    for track in tracks:
        if all(result.case.threads > 1 for result in changed[track][0].results):
            by_track[track] = by_track[track].threaded or by_track[track]
    if not (grounds := {track: HuntingGround(by_track[track], run.cases) for track in tracks}):
        return True
    # A resumed run goes on with the regions that it has stored.
    unsettled = [track for track in tracks if track not in run.regions]
    for _ in range(_MOST_ROUNDS):
        if not unsettled or time.monotonic() >= late:
            break
        before = {track: summary.finders[track] for track in unsettled}
        probes = (grounds[track].probes(before[track]) for track in unsettled)
        if not take(Origin.HUNTED, probes):
            return False
        summary = Summary(run)
        unsettled = [
            track
            for track in unsettled
            if not grounds[track].is_settled(before[track], summary.finders[track])
        ]
    for track in tracks:
        if track not in run.regions:
            writer.append(Regions.of(track, summary.finders[track].regions))
    if not test(tracks):
        return False
    if time.monotonic() >= late:
        return True
    finders = Summary(run).finders
    refitted = {track: again for track in tracks if (again := finders[track].second_attempt())}
    for regions in refitted.values():
        writer.append(regions)
    return not refitted or test(list(refitted))


def _is_worth_hunting(finding: Finding) -> bool:
    """The hunt draws an example at the sizes where it is quick, and would miss a change beyond."""
    beyond = (
        own.case.load.is_found and (own.ref_seconds or 0) > LONG_CALL for own in finding.results
    )
    return bool(finding.ratio) and not (finding.is_layout or all(beyond))

"""Smaller inputs for the suspects that would be dear to confirm."""

from collections.abc import Sequence

from runner.analysis.runs.cases import Case
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.run import Run
from runner.analysis.verdicts.results import Result, results_of
from runner.explain.hunting_ground import CaseSupply
from runner.meters.tasks import COSTLY_CALL


def shrunk_suspects(run: Run, supplies: Sequence[CaseSupply]) -> list[Case]:
    """Of each operator's largest change either way, if only costly cases show half of it.

    The cheapest of those shrinks. If the new case shows the change, it is the cheapest next time.
    """
    by_track, results, found = {supply.track: supply for supply in supplies}, results_of(run), []
    measured = (result for result in results if result.ratio and result.case.track in by_track)
    ways = grouped(measured, lambda result: (result.case.track, result.log_ratio > 0))
    for (track, _), own in ways.items():
        largest = max(result.departure for result in own)
        cheapest = min((result for result in own if result.departure >= largest / 2), key=_seconds)
        if cheapest.is_strong_suspect and _seconds(cheapest) > COSTLY_CALL:
            found.append(by_track[track].shrunk(cheapest.case))
    return [case for case in found if case and case.id not in run.cases]


def _seconds(result: Result) -> float:
    return max(result.ref_seconds or 0, result.new_seconds or 0)

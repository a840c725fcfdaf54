"""The order in which a run spends its time: screens, suspects, the hunt, and then the rest."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from runner.analysis.runs.cases import Origin
from runner.analysis.runs.records import Stage
from runner.analysis.runs.run_folder import RunWriter
from runner.analysis.verdicts.gate import gate
from runner.analysis.verdicts.open_cases import open_cases
from runner.analysis.verdicts.results import results_of
from runner.analysis.verdicts.standing import Standing
from runner.explain.hunt import hunt
from runner.explain.hunting_ground import CaseSupply
from runner.explain.shrinking import shrunk_suspects
from runner.meters.tasks import Task
from runner.schedule.scheduler import Scheduler


@dataclass(frozen=True)
class Timetable:
    """Each stage ends at a share of the budget, or sooner if it has nothing left to do.

    screening   when strong suspects of a slowdown are confirmed. The second is for a run that has
                not met every case by the first.
    confirming  until when other suspects come before the hunt
    hunting     when the hunt stops refitting its regions and tests them, and when it ends
    explaining  the time that is set aside for the findings' reproducers and causes
    settling    when the remaining cases make way for those that would leave the result unknown
    hunts       how many operators are hunted, at most
    """

    screening: tuple[float, float]
    confirming: float
    hunting: tuple[float, float]
    explaining: tuple[float, float]
    settling: float
    hunts: int


USUAL = Timetable((0.6, 0.8), 0.66, (0.7, 0.88), (0.88, 0.94), 0.97, 8)
# If the first pass took under so many seconds and this share of the budget, suspects get no passes
# of their own. That would take more pairs, and gain little time.
_QUICK_PASS = (15.0, 0.1)


def measure_all(
    scheduler: Scheduler,
    writer: RunWriter,
    supplies: Sequence[CaseSupply],
    deadline: float,
    timetable: Timetable,
    explain: Callable[[float], None],
) -> bool:
    """False if time ran out. Neither the largest suspects nor the hunt wait for the other cases.

    If cases are still open when its time has come, `explain` is called with when it must end.
    """
    now, run = time.monotonic(), writer.run

    def at(share: float) -> float:
        return now + share * (deadline - now)

    def measure(share: float, only: Callable[[Task], bool] = bool) -> bool:
        return scheduler.measure(pause=at(share), only=only)

    def confirm(share: float, suspects: Callable[[Task], bool]) -> bool:
        """Where time is limited, the costly ones wait for the others, and for smaller copies."""
        while deadline < math.inf and time.monotonic() < at(share):
            smaller = shrunk_suspects(run, supplies)
            writer.add_cases(smaller)
            if not measure(share, lambda task: _is_cheap(task, suspects)):
                return False
            if not smaller:
                break
        return measure(share, suspects)

    aside, explained = timetable.explaining
    for share in timetable.screening:
        if not measure(share, _is_unmeasured):
            return False
        is_quick = time.monotonic() < min(now + _QUICK_PASS[0], at(_QUICK_PASS[1]))
        if (is_quick and not measure(share)) or not confirm(aside, _is_strong_loss):
            return False
    if not (
        confirm(timetable.confirming, _is_strong)
        and measure(timetable.confirming, _is_suspected_loss)
        and _settle(scheduler, writer)
    ):
        return False
    late, over = map(at, timetable.hunting)
    is_hunted = hunt(writer, supplies, partial(_in_time, scheduler, over), late, timetable.hunts)
    if not is_hunted:
        writer.note("the budget cut the hunt short, so some regions are untested")
    if not (_settle(scheduler, writer) and measure(aside)):
        return False
    if open_cases(run):
        explain(at(explained))
        if not (_settle(scheduler, writer) and measure(timetable.settling)):
            return False
    return _settle(scheduler, writer) and is_hunted and not open_cases(run)


def _in_time(scheduler: Scheduler, pause: float, origin: Origin) -> bool:
    return scheduler.measure(origin, pause) and time.monotonic() < pause


def _settle(scheduler: Scheduler, writer: RunWriter) -> bool:
    """Measures what leaves the result unknown. A hunted case that does becomes one of the run's
    own, as only those are confirmed on fresh pairs."""
    if any(result.regressed for result in results_of(writer.run)):
        return True
    found = gate(writer.run)
    if not found.unsettled:
        return True
    for case in map(writer.run.cases.__getitem__, found.unsettled):
        if case.origin.is_hunted:
            writer.append(replace(case, origin=Origin.CARRIED))
    unsettled = set(found.unsettled)

    def is_in_doubt(task: Task) -> bool:
        is_wanted = task.standing is Standing.OPEN and task.case.id in unsettled
        return is_wanted or task.standing is Standing.SUSPECT

    return scheduler.measure(only=is_in_doubt)


def _is_strong(task: Task) -> bool:
    return bool(task.urgency)


def _is_strong_loss(task: Task) -> bool:
    return task.looks_slower and _is_strong(task)


def _is_suspected_loss(task: Task) -> bool:
    return task.looks_slower and task.stage is Stage.CONFIRM


def _is_unmeasured(task: Task) -> bool:
    return not task.pairs


def _is_cheap(task: Task, suspects: Callable[[Task], bool]) -> bool:
    is_shrunk = task.case.origin is Origin.CARRIED and not task.pairs
    return is_shrunk or (suspects(task) and not task.is_costly)

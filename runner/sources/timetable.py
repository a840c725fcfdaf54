"""The order in which a run spends its time: screens, suspects, the hunt, and then the rest."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from runner.analysis.runs.cases import Origin
from runner.analysis.runs.records import Stage
from runner.analysis.runs.run_folder import RunWriter
from runner.analysis.verdicts.gate import gate
from runner.analysis.verdicts.open_cases import open_cases
from runner.analysis.verdicts.standing import Standing
from runner.explain.hunt import hunt
from runner.explain.hunting_ground import CaseSupply
from runner.meters.tasks import Task
from runner.schedule.scheduler import Scheduler


@dataclass(frozen=True)
class Timetable:
    """Each stage ends at a share of the budget.

    screening   when strong suspects of a slowdown are confirmed. The second is for a run that has
                not met every case by the first.
    confirming  until when other suspects come before the hunt
    sharpening  when the hunt stops refitting its regions, and tests them
    settling    when the remaining cases make way for those that would leave the result unknown.
                After the last, they also make way for the findings' reproducers and causes.
    """

    screening: tuple[float, float]
    confirming: float
    sharpening: float
    settling: tuple[float, float]
    hunted_operators: int


USUAL = Timetable((0.6, 0.8), 0.66, 0.7, (0.85, 0.97), 8)


def measure_all(
    scheduler: Scheduler,
    writer: RunWriter,
    supplies: Sequence[CaseSupply],
    deadline: float,
    timetable: Timetable,
) -> bool:
    """False if time ran out. Neither the largest suspects nor the hunt wait for the other cases."""
    now, run = time.monotonic(), writer.run

    def at(share: float) -> float:
        return now + share * (deadline - now)

    for share in timetable.screening:
        if not (scheduler.measure(pause=at(share)) and scheduler.measure(only=_is_strong_loss)):
            return False
        if all(
            taken or case in run.failures or case in run.checks
            for case, taken in run.measurements.items()
        ):
            break
    for suspects in (_is_suspected_loss, _is_strong):
        if not scheduler.measure(pause=at(timetable.confirming), only=suspects):
            return False
    if not _settle(scheduler, writer):
        return False
    late = at(timetable.sharpening)
    if not hunt(writer, supplies, scheduler.measure, late, timetable.hunted_operators):
        writer.note("the budget cut the hunt short, so some regions are untested")
        return False
    for share in timetable.settling:
        if not (_settle(scheduler, writer) and scheduler.measure(pause=at(share))):
            return False
        if not open_cases(run):
            return True
    return _settle(scheduler, writer) and not open_cases(run)


def _settle(scheduler: Scheduler, writer: RunWriter) -> bool:
    """Measures what leaves the result unknown. A hunted case that does becomes one of the run's
    own, as only those are confirmed on fresh pairs."""
    found = gate(writer.run)
    if found.regressions or not found.unsettled:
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

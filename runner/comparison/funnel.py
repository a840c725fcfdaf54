"""The order in which a run spends its time: screens, suspects, the hunt, and then the rest."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from runner.analysis.runs.cases import Origin
from runner.analysis.runs.records import Stage
from runner.analysis.runs.run_folder import RunWriter
from runner.analysis.verdicts.gate import gate
from runner.analysis.verdicts.open_cases import open_cases
from runner.analysis.verdicts.standing import Standing
from runner.explain.hunt import hunt
from runner.meters.tasks import Task
from runner.schedule.scheduler import Scheduler
from runner.sources.fuzzed.fuzzer import Fuzzer

SWEEP_BUDGET = 900.0
# From so many minutes of budget, a sweep takes so many cases an operator, and this threshold.
# None leaves the number to each operator, which takes as many as reach all of its dtypes.
_DEPTHS = ((0, None, 0.2), (30, 24, 0.2), (60, 32, 0.1), (120, 48, 0.1), (240, 64, 0.05))
# No case of a catalogue should take a hundredth of this.
_SWEEP_TIMEOUT = 20.0


@dataclass(frozen=True)
class Funnel:
    """Each step ends at a share of the budget.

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


USUAL = Funnel((0.6, 0.8), 0.66, 0.7, (0.85, 0.97), 8)
SWEEP = Funnel((0.55, 0.7), 0.7, 0.8, (0.85, 0.92), 16)


def sweep_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that follow from a sweep's budget, for those that were not `given`."""
    if not given.get("all"):
        return {}
    minutes = (given.get("budget") or SWEEP_BUDGET) / 60
    _, cases, threshold = [each for each in _DEPTHS if each[0] <= minutes][-1]
    return {"cases": cases, "threshold": threshold, "timeout": _SWEEP_TIMEOUT}


def measure_all(
    scheduler: Scheduler,
    writer: RunWriter,
    fuzzers: Sequence[Fuzzer],
    deadline: float,
    funnel: Funnel,
) -> bool:
    """False if time ran out. Neither the largest suspects nor the hunt wait for the other cases."""
    now, run = time.monotonic(), writer.run

    def at(share: float) -> float:
        return now + share * (deadline - now)

    for share in funnel.screening:
        if not (scheduler.measure(pause=at(share)) and scheduler.measure(only=_is_strong_loss)):
            return False
        if all(
            taken or case in run.failures or case in run.checks
            for case, taken in run.measurements.items()
        ):
            break
    for suspects in (_is_suspected_loss, _is_strong):
        if not scheduler.measure(pause=at(funnel.confirming), only=suspects):
            return False
    if not _settle(scheduler, writer):
        return False
    if not hunt(writer, fuzzers, scheduler.measure, at(funnel.sharpening), funnel.hunted_operators):
        writer.note("the budget cut the hunt short, so some regions are untested")
        return False
    for share in funnel.settling:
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

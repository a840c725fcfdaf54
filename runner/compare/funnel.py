"""The order in which a run spends its time: screens, suspects, the hunt, and then the rest."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from analysis.runs.records import Stage
from analysis.runs.run_folder import RunWriter
from runner.explain.hunt import hunt
from runner.schedule.scheduler import Scheduler
from runner.suites.fuzzer import Fuzzer
from runner.timing.policy import Task

SWEEP_BUDGET = 900.0
# From so many minutes of budget, a sweep takes so many cases an operator, and this threshold.
# None leaves the number to each operator, which takes as many as reach all of its dtypes.
_DEPTHS = ((0, None, 0.2), (30, 24, 0.2), (60, 32, 0.1), (120, 48, 0.1), (240, 64, 0.05))
# No case of a catalogue should take a hundredth of this.
_SWEEP_TIMEOUT = 20.0


@dataclass(frozen=True)
class Funnel:
    """Each step ends at a share of the budget.

    screening   when strong suspects are confirmed. The second is for a run that has not met every
                case by the first.
    confirming  until when the weaker suspects come before the hunt
    sharpening  when the hunt stops refitting its regions, and tests them
    """

    screening: tuple[float, float]
    confirming: float
    sharpening: float
    hunted_operators: int


USUAL = Funnel((0.6, 0.8), 0, 0.7, 8)
SWEEP = Funnel((0.6, 0.75), 0.72, 0.82, 16)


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
        if not (scheduler.measure(pause=at(share)) and scheduler.measure(only=_is_urgent)):
            return False
        if all(
            taken or case in run.failures or case in run.checks
            for case, taken in run.measurements.items()
        ):
            break
    if funnel.confirming and not scheduler.measure(pause=at(funnel.confirming), only=_is_suspect):
        return False
    if not hunt(writer, fuzzers, scheduler.measure, at(funnel.sharpening), funnel.hunted_operators):
        writer.note("the budget cut the hunt short, so some regions are untested")
        return False
    return scheduler.measure()


def _is_urgent(task: Task) -> bool:
    return bool(task.urgency)


def _is_suspect(task: Task) -> bool:
    return task.stage is Stage.CONFIRM

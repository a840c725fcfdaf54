"""The calls that either side's step makes, and how often."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.analysis.errors import UserError
from runner.analysis.runs.cases import Case
from runner.analysis.runs.records import Measurement
from runner.analysis.runs.run import Run
from runner.analysis.runs.steps import Workload


@dataclass(frozen=True)
class StepCall:
    """`case` is the call as ref makes it, if it does. `ref` and `new` are calls per step."""

    case: Case
    ref: int
    new: int


def captured(measurements: Sequence[Measurement]) -> tuple[Workload, Workload] | None:
    traces = (taken.traces for taken in measurements if taken.traces)
    both = ((ref.workload, new.workload) for ref, new in traces if ref.workload and new.workload)
    return next(both, None)


def step_calls(measurements: Sequence[Measurement]) -> list[StepCall]:
    """In the order of ref's step, and then those of new alone."""
    if not (sides := captured(measurements)):
        return []
    ref, new = (workload.calls for workload in sides)
    return [
        StepCall(
            ref.get(key) or new[key],
            *(round(side[key].weight) if key in side else 0 for side in (ref, new)),
        )
        for key in ref | new
    ]


def workload_cases(run: Run, step: Case) -> list[Case]:
    if not (calls := step_calls(run.measurements[step.id])):
        raise UserError(f"{run.folder} holds no calls of its step; its report's notes say why")
    return [call.case for call in calls]

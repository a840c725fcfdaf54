"""What a pair does with a model's step besides timing it: an equal start, and the traces."""

import math
import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Concatenate

from runner.analysis.runs.cases import Case
from runner.analysis.runs.codec import from_plain
from runner.analysis.runs.inputs import ITEMSIZE
from runner.analysis.runs.steps import OperatorTime, State, Trace
from runner.analysis.verdicts.results import LONG_CALL
from runner.meters.tasks import Task
from runner.meters.time.captured_calls import workload_of
from runner.sides.pair import SETUP_TIMEOUT, CaseFailed, Pair
from runner.sides.worker_process import P, R, WorkerProcess
from runner.worker.model.built import BuiltModel
from runner.worker.model.start_values import StartValues
from runner.worker.wire.messages import OperatorTimes, OutputHeader

# The seconds that a side's steps may take under each profiler, and the most steps.
_FOR_OPERATORS, _FOR_FUNCTIONS = (0.7, 15), (0.2, 3)


def start_alike(pair: Pair, case: Case) -> None:
    """Build the model, and give new those of ref's arrays that came out otherwise on new."""
    pair.build(case)
    ref, new = pair.each(lambda worker: worker.send(StartValues.headers)(SETUP_TIMEOUT)).values()
    others = {array.name: array for array in new}
    for one in ref:
        other = others.get(one.name)
        if other and other != one and (other.shape, other.dtype) == (one.shape, one.dtype):
            data = pair.each(partial(_read, one), ["ref"])["ref"]
            pair.each(partial(_write, one, data), ["new"])


def _read(array: OutputHeader, worker: WorkerProcess) -> bytearray:
    worker.send(StartValues.give, array.name)(SETUP_TIMEOUT)
    data = bytearray(math.prod(array.shape) * ITEMSIZE[array.dtype.replace("bfloat16", "float32")])
    worker.read_into(memoryview(data))
    return data


def _write(array: OutputHeader, data: bytearray, worker: WorkerProcess) -> None:
    answer = worker.send(StartValues.take, array)
    worker.write([data])
    answer(SETUP_TIMEOUT)


def trace(pair: Pair, task: Task, seconds: float) -> dict[str, Trace]:
    """Of a loaded step that takes about so long. It is a help, and never a reason to fail."""
    asking, pair.was_profiled = _Asking(pair), True
    has_operators = all(worker.launch.library == "torch" for worker in pair.workers.values())
    steps, further = (
        max(1, min(most, int(allowed / seconds)))
        for allowed, most in (_FOR_OPERATORS, _FOR_FUNCTIONS)
    )
    states = asking.rounds(1, "read the settings", BuiltModel.step_state)
    operators = asking.rounds(
        steps if has_operators else 0,
        "time the operators",
        BuiltModel.time_operators,
        seconds < LONG_CALL,
    )
    functions = asking.rounds(further, "time the Python functions", BuiltModel.time_functions)
    wanted = has_operators and not task.has_workload
    captures = asking.rounds(1 if wanted else 0, "capture the calls", BuiltModel.capture)
    return {
        side: Trace(
            _by_operator(operators[side]),
            tuple(step.seconds - sum(step.host.values()) for step in operators[side]),
            _by_name(functions[side]),
            next((from_plain(State, vars(state)) for state in states[side]), None),
            next((workload_of(capture, task.case) for capture in captures[side]), None),
            tuple(asking.problems.get(side, ())),
        )
        for side in pair.workers
    }


@dataclass
class _Asking:
    pair: Pair
    problems: dict[str, list[str]] = field(default_factory=dict)
    _is_broken: bool = False

    def rounds(
        self,
        count: int,
        action: str,
        command: Callable[Concatenate[Any, P], R],
        *positional: P.args,
        **keywords: P.kwargs,
    ) -> dict[str, list[R]]:
        """Each side's answers, up to the first round in which either fails."""
        sides = random.sample(list(self.pair.workers), len(self.pair.workers))
        answers: dict[str, list[R]] = {side: [] for side in sides}
        try:
            for _ in range(0 if self._is_broken else count):
                for side, answer in self.pair.ask(sides, command, *positional, **keywords).items():
                    answers[side].append(answer)
        except CaseFailed as failed:
            for side, error in failed.errors.items():
                self._is_broken |= error.fatal
                reason = str(error).splitlines()[-1]
                self.problems.setdefault(side, []).append(f"could not {action}: {reason}")
        return answers


def _by_operator(steps: Sequence[OperatorTimes]) -> dict[str, OperatorTime]:
    host = _by_name([step.host for step in steps])
    device = _by_name([step.device for step in steps])
    return {
        name: OperatorTime(
            statistics.median_high(step.calls.get(name, 0) for step in steps),
            seconds,
            device.get(name, ()),
        )
        for name, seconds in host.items()
    }


def _by_name(steps: Sequence[Mapping[str, float]]) -> dict[str, tuple[float, ...]]:
    names = dict.fromkeys(name for step in steps for name in step)
    return {name: tuple(step.get(name, 0.0) for step in steps) for name in names}

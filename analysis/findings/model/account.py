"""Divides the change of a step among its operators.

An operator is blamed on two pieces of evidence: it takes more time inside the real step, and its
calls take more time when they are replayed alone. docs/how-it-works/findings.md has the steps.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

from runner.analysis.findings.cost import BEYOND_FIXED
from runner.analysis.findings.model.step_times import Added, StepTimes, sure_changes
from runner.analysis.findings.model.workload import StepCall, step_calls
from runner.analysis.findings.shared_cost import leaning
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.loaders import Replay
from runner.analysis.runs.operator_names import MANY_OPERATORS
from runner.analysis.runs.run import Run
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result, results_of

# To be worth a line, a part is at least this share of the step, and this share of its change.
_OF_STEP, _OF_CHANGE = 0.005, 0.02
_MOST_LEADERS, _MOST_CALLS_EACH = 10, 16
# Replays bear an operator out if they show this share of what it adds inside the step.
_ENOUGH = 0.5
# The profiler's own cost differs between releases, by up to this much a call.
_PROFILER_COST = 10e-6
# A cost per call is looked for in so many operators whose calls take less than this.
_FEWEST_SHORT, _MOST_SHORT, _SHORT = 5, 12, 30e-6


@dataclass(frozen=True)
class Part:
    """An operator, or a cost on every call.

    calls     per step, on ref and on new
    replayed  whether replays bore it out. If not, it could not be replayed or its calls differ.
    witness   the replay that adds most, if that call changed by itself
    """

    op: str
    calls: tuple[int, int]
    added: Added
    replayed: bool = False
    witness: Result | None = None


class Account:
    def __init__(self, run: Run, step: Result) -> None:
        self.run, self.step, self.times = run, step, StepTimes(step)
        self.calls = step_calls(step.measurements)
        self.seconds = step.added
        self.least = max(_OF_STEP * (step.ref_seconds or 0), _OF_CHANGE * abs(self.seconds))

    @property
    def has_changed(self) -> bool:
        """Whether there is anything to account for."""
        ratio, verdict = self.step.ratio, self.step.verdict
        return bool(ratio and verdict is not Verdict.SAME and not ratio.low <= 1 <= ratio.high)

    @property
    def threads_differ(self) -> bool:
        """Then every operator differs, and none is to blame."""
        states = self.times.states
        return bool(states and states[0].threads != states[1].threads)

    @cached_property
    def leaders(self) -> dict[str, Added]:
        """The operators that surely take another time inside the step, the largest change first."""
        if not self.has_changed or self.threads_differ:
            return {}
        sure = sure_changes(self.times.operators)
        return {op: added for op, added in sure.items() if abs(added.seconds) >= self.least}

    def wanted_replays(self) -> list[Case]:
        model = self.step.case.model
        assert model
        ops = [op for op in self.leaders if len(set(self.times.calls[op])) == 1][:_MOST_LEADERS]
        calls = [call for op in ops for call in self._calls_of[op][:_MOST_CALLS_EACH]]
        return [
            replace(call.case, origin=Origin.REPLAYED, load=Replay(model))
            for call in (*calls, *self._short_calls)
        ]

    @cached_property
    def parts(self) -> list[Part]:
        """From the most time added to the most time saved."""
        parts = list(filter(None, map(self._part, self.leaders)))
        if per_call := self._cost_per_call():
            most = BEYOND_FIXED * abs(per_call.seconds)
            parts = [part for part in parts if abs(part.added.seconds) > most * max(part.calls)]
            others = {call.case.op for call in self.calls} - {part.op for part in parts}
            count = sum(min(calls) for op, calls in self.times.calls.items() if op in others)
            added = Added(*(count * seconds for seconds in astuple(per_call)))
            if abs(added.seconds) >= self.least:
                parts.append(Part(MANY_OPERATORS, (count, count), added, True))
        return sorted(parts, key=lambda part: -part.added.seconds)

    @property
    def unexplained(self) -> float:
        return self.seconds - sum(part.added.seconds for part in self.parts)

    @cached_property
    def not_borne_out(self) -> dict[str, Added]:
        """Leaders whose replays show no such change."""
        replayed = filter(self._replays, self.leaders)
        return {op: self.leaders[op] for op in replayed if not self._part(op)}

    @cached_property
    def replays(self) -> dict[str, Result]:
        return {result.case.id: result for result in results_of(self.run, Origin.REPLAYED)}

    @cached_property
    def _calls_of(self) -> dict[str, list[StepCall]]:
        """By operator, those with the most data first."""
        calls = sorted(self.calls, key=lambda call: -max(call.ref, call.new) * call.case.size)
        return defaultdict(list, grouped(calls, lambda call: call.case.op))

    def _replays(self, op: str) -> list[tuple[StepCall, Result]]:
        found = ((call, self.replays.get(call.case.id)) for call in self._calls_of[op])
        return [(call, result) for call, result in found if result and result.ratio]

    def _part(self, op: str) -> Part | None:
        added, calls, replays = self.leaders[op], self.times.calls[op], self._replays(op)
        if calls[0] != calls[1]:
            return Part(op, calls, added)
        if not replays:
            is_plain = added.least >= max(abs(added.seconds) / 2, _PROFILER_COST * calls[0])
            return Part(op, calls, added) if is_plain else None
        sign, alone = math.copysign(1, added.seconds), _added_alone(replays)
        # Alone, with its data in the caches, a call may take much less time than inside the step.
        scale = min(1, alone.before / added.before) if added.before > 0 else 1
        if not alone.least or sign * alone.seconds < _ENOUGH * scale * abs(added.seconds):
            return None
        changed = [(call, result) for call, result in replays if sign * _change(result) > 0]
        shares = [sign * call.new * result.added for call, result in changed]
        witness = changed[shares.index(max(shares))][1] if changed else None
        return Part(op, calls, added, True, witness)

    @cached_property
    def _short_calls(self) -> list[StepCall]:
        """The smallest call of the commonest quick operators, if a cost per call could matter."""
        calls, operators = self.times.calls, self.times.operators
        could_add = _PROFILER_COST * sum(call.new for call in self.calls)
        if not self.has_changed or self.threads_differ or could_add < self.least:
            return []
        quick = [
            op
            for op in sorted(calls, key=lambda op: -calls[op][0])
            if self._calls_of[op] and operators[op].before < _SHORT * calls[op][0]
        ]
        smallest = [min(self._calls_of[op], key=lambda call: call.case.size) for op in quick]
        return smallest[:_MOST_SHORT] if len(smallest) >= _FEWEST_SHORT else []

    def _cost_per_call(self) -> Added | None:
        found = (self.replays.get(call.case.id) for call in self._short_calls)
        timed = [replay for replay in found if replay and replay.ratio]
        if not leaning(timed, _FEWEST_SHORT):
            return None
        low, middle, high = statistics.quantiles([replay.added for replay in timed], n=4)
        reach = 1.57 * (high - low) / math.sqrt(len(timed))  # The 95% interval of a median.
        return Added(middle, middle - reach, middle + reach) if reach < abs(middle) else None


def _added_alone(replays: Sequence[tuple[StepCall, Result]]) -> Added:
    """What a step would add if its calls took what they take alone."""
    before = after = variance = 0.0
    for call, result in replays:
        assert result.ratio and result.ref_seconds
        before += call.ref * result.ref_seconds
        after += call.new * result.ref_seconds * result.ratio.value
        reach = call.new * result.ref_seconds * (result.ratio.high - result.ratio.low) / 2
        variance += reach**2
    added, reach = after - before, math.sqrt(variance)
    return Added(added, added - reach, added + reach, before)


def _change(result: Result) -> int:
    """1 if it is surely slower, -1 if it is surely faster, and otherwise 0."""
    return (result.ratio.low > 1) - (result.ratio.high < 1) if result.ratio else 0

"""Loads a case for timing, and again elsewhere: where its inputs lie is worth some percent."""

from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import IN_TURN, Order
from runner.meters.meter import Bench
from runner.meters.time.policy import Plan
from runner.sides.pair import Pair, for_both
from runner.sides.tricks import Trick
from runner.worker.main import Worker
from runner.worker.wire.messages import FirstCall

# One measurement loads its case up to this often, if the inputs have no more than so many bytes.
_MOST_LOADS, _MOST_BYTES = 6, 2**28
# A place is seldom worth more, so under a higher threshold another would only cost time.
_MOST_LUCK = 0.1


class Placing:
    """With `keep`, the outputs of each first call are kept for the check."""

    def __init__(self, bench: Bench, plan: Plan, keep: bool) -> None:
        self._bench, self._plan, self._keep = bench, plan, keep
        self._loads, self._seconds = 0, 0.0

    @property
    def lead(self) -> Order:
        """The side that goes first, which changes with each load."""
        return IN_TURN[(IN_TURN.index(self._bench.task.lead) + self._loads - 1) % 2]

    def load(self) -> dict[str, FirstCall]:
        """Also makes the first call."""
        pair, task, plan = self._bench.pair, self._bench.task, self._plan
        began, again = Pair.now(), bool(self._loads)
        self._loads += 1
        guard, sides = task.restore is not False or self._keep, self.lead.sides
        pair.load(task.case, self._bench.inputs, guard, sides, stirs=not plan.glance, moves=again)
        ask = pair.ask_at_once if plan.share_at_once and not again else pair.ask
        answers = for_both(ask(sides, Worker.first_call, keep=self._keep))
        self._seconds = Pair.now() - began
        return answers

    def can_move(self, spent: float) -> bool:
        """After so many seconds of timing. To load again may mean to compile again."""
        case, plan = self._bench.task.case, self._plan
        is_plain = case.device == "cpu" and case.metric is Metric.TIME and not case.load.keeps_state
        matters = plan.method.threshold <= _MOST_LUCK and not plan.glance
        is_small = sum(array.allocated for array in case.inputs) <= _MOST_BYTES
        has_time = self._loads < _MOST_LOADS and spent + self._seconds < plan.most_seconds
        return Trick.MOVE_INPUTS.is_on and is_plain and matters and is_small and has_time

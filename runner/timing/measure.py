"""One measurement of one case by a resident pair."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field

from analysis.planning import Task
from analysis.records import Measurement
from analysis.results import LONG_CALL
from runner.timing.answers import check_answers
from runner.timing.blocks import Blocks, Reading, per_call, timings
from runner.timing.feed import Feed
from runner.timing.pair import Pair

ORDERS = {"r": ("ref", "new"), "n": ("new", "ref")}
# Sharing a core is trusted only while it leaves each side's time within this factor of its own.
_MOST_DISTORTION = 1.5


@dataclass(frozen=True)
class Effort:
    """`seconds` to spend on timing; whether the first call may count if it is long."""

    seconds: float
    time_first_call: bool
    flush_l2: bool
    check_outputs: bool


def measure(pair: Pair, task: Task, feed: Feed, effort: Effort) -> Measurement:
    pair.load(task.case, feed, guard=task.restore is not False)
    return _Measuring(pair, task, feed, effort, bool(task.restore)).run()


@dataclass
class _Measuring:
    pair: Pair
    task: Task
    feed: Feed
    effort: Effort
    restore: bool
    first: dict[str, float] = field(default_factory=dict)
    calls: Mapping[str, int] = field(default_factory=lambda: {"ref": 1, "new": 1})
    rounds: list[tuple[str, Mapping[str, Reading]]] = field(default_factory=list)
    sharing_distorts: bool = False
    mismatch: str | None = None

    @property
    def lead(self) -> str:
        """The side that goes first: by chance in a case's first pair, and then in turn."""
        return "rn"[(int(self.task.case.id, 16) + self.task.pairs) % 2]

    @property
    def blocks(self) -> Blocks:
        return Blocks(self.pair, self.restore, self.effort.flush_l2)

    def run(self) -> Measurement:
        known = dict(zip(ORDERS["r"], self.task.seconds or (), strict=False))
        if known and min(known.values()) >= LONG_CALL and self.effort.time_first_call:
            self._time_long(known)
        else:
            self._time_after_first_call(known)
        return self._measurement()

    def _time_after_first_call(self, known: dict[str, float]) -> None:
        sides = ORDERS[self.lead]
        check = self.effort.check_outputs and not self.task.pairs
        answers = self.pair.ask("first_call", sides, keep=check)
        if check:
            self.mismatch = check_answers(self.pair, self.task.case, self.feed)
        self.restore |= any(each["mutates"] for each in answers.values())
        readings = {side: each["reading"] for side, each in answers.items()}
        self.first = {side: per_call(each) for side, each in readings.items()}
        if self.effort.time_first_call and min(self.first.values()) >= LONG_CALL and not known:
            self.first = {}
            self.rounds.append((self.lead, readings))
            return
        if not known:
            readings = self.blocks.in_turn(sides, self.calls, lead_in=False)
            known = {side: per_call(each) for side, each in readings.items()}
            if max(known.values()) >= LONG_CALL:
                self.rounds.append((self.lead, readings))
                return
        if min(known.values()) >= LONG_CALL:
            self._time_long(known)
            return
        # A GPU's clocks and allocator need warming in every pair. On a CPU this only calibrates.
        uncalibrated = not self.task.seconds and self.blocks.needs_lead_in(known)
        if uncalibrated or self.pair.slot.gpu:
            known = self.blocks.settle(sides, known)
        self._alternate(known)

    def _time_long(self, seconds: Mapping[str, float]) -> None:
        for _ in range(self.blocks.rounds_for(seconds, self.effort.seconds) * self.task.share):
            readings = self.blocks.at_once(random.choice(list(ORDERS.values())))
            factors = [(each["cpu"] or 0) / seconds[side] for side, each in readings.items()]
            if not 0 < min(factors) <= max(factors) < _MOST_DISTORTION:
                self.sharing_distorts = True
                self.rounds.clear()
                break
            self.rounds.append(("s", readings))
        if not self.rounds:
            self._alternate(seconds)

    def _alternate(self, seconds: Mapping[str, float]) -> None:
        self.calls = self.blocks.calls_for(seconds)
        lead_in = self.blocks.needs_lead_in(seconds)
        # Strictly in turn: a block that followed its own side's would find its data in the cache.
        for _ in range(self.blocks.rounds_for(seconds, self.effort.seconds)):
            self.rounds.append(
                (self.lead, self.blocks.in_turn(ORDERS[self.lead], self.calls, lead_in))
            )

    def _measurement(self) -> Measurement:
        rounds = [_on_one_clock(readings) for _, readings in self.rounds]
        ref, new = (
            timings([each[side] for each in rounds], self.calls[side], self.first.get(side))
            for side in ORDERS["r"]
        )
        return Measurement(
            self.task.case.id,
            self.task.stage,
            "".join(letter for letter, _ in self.rounds),
            ref,
            new,
            self.pair.id,
            restored=self.restore,
            sharing_distorts=self.sharing_distorts,
            mismatch=self.mismatch,
        )


def _on_one_clock(readings: Mapping[str, Reading]) -> Mapping[str, Reading]:
    """CPU time counts for both sides of a round, or for neither."""
    if any(each.get("cpu", 0) is None for each in readings.values()):
        return {side: {**each, "cpu": None} for side, each in readings.items()}
    return readings

"""One measurement of one case by a resident pair."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from analysis.runs.records import Measurement, Order, OutputCheck
from analysis.verdicts.results import LONG_CALL, VERY_LONG_CALL
from runner.settings import Method
from runner.timing.blocks import Blocks, timings
from runner.timing.input_bytes import InputBytes
from runner.timing.outputs import check_after, check_first
from runner.timing.pair import Pair
from runner.timing.policy import Plan, Task
from runner.worker.main import Worker
from runner.worker.messages import Reading

IN_TURN = (Order.REF_FIRST, Order.NEW_FIRST)
# Sharing a core is trusted only while it leaves each side's time within this factor of its own.
_MOST_DISTORTION = 1.5
# Where inputs lie in memory moves a short call by some percent. With time to spare, a measurement
# is spread over several places, for this long in each.
_PER_PLACE = 0.06
_MOST_MOVED = 2**28


def measure(pair: Pair, task: Task, inputs: InputBytes, plan: Plan, method: Method) -> Measurement:
    return _Measuring(pair, task, inputs, plan, method, bool(task.restore)).run()


@dataclass
class _Measuring:
    pair: Pair
    task: Task
    inputs: InputBytes
    plan: Plan
    method: Method
    restore: bool
    began: float = field(default_factory=lambda: Pair.now())
    first: dict[str, float] = field(default_factory=dict)
    calls: Mapping[str, int] = field(default_factory=lambda: {"ref": 1, "new": 1})
    rounds: list[tuple[Order, Mapping[str, Reading]]] = field(default_factory=list)
    sharing_distorts: bool = False
    outputs: OutputCheck | None = None

    def lead(self, place: int = 0) -> Order:
        """The side that loads and runs first: by chance in a case's first pair, then in turn."""
        return IN_TURN[(int(self.task.case.id, 16) + self.task.pairs + place) % 2]

    @property
    def blocks(self) -> Blocks:
        return Blocks(self.pair, self.restore, self.plan.flush_l2)

    def run(self) -> Measurement:
        self.pair.load(
            self.task.case, self.inputs, self.task.restore is not False, self.lead().sides
        )
        known = dict(zip(Order.REF_FIRST.sides, self.task.seconds or (), strict=False))
        if not known:
            self._time_unknown()
        elif min(known.values()) >= LONG_CALL:
            if not self.plan.time_first_call:
                self._first_call()
            if not (self.task.share and self._share(known)):
                self._alternate(known)
        else:
            self._first_call()
            # A GPU's clocks and allocator need warming in every pair.
            warm = self.blocks.settle(self.lead().sides, known) if self.pair.slot.gpu else known
            self._alternate(warm)
        if self.outputs:
            self.outputs = check_after(
                self.pair, self.task.case, self.inputs, self.method, self.outputs
            )
        return self._measurement()

    def _first_call(self, at_once: bool = False) -> dict[str, Reading]:
        check = self.plan.check_outputs
        ask = self.pair.ask_at_once if at_once else self.pair.ask
        answers = ask(self.lead().sides, Worker.first_call, keep=check)
        if check:
            self.outputs = check_first(self.pair, self.task.case, self.inputs, self.method)
        self.restore |= any(each.mutates for each in answers.values())
        readings = {side: each.reading for side, each in answers.items()}
        self.first = _per_call(readings)
        return readings

    def _time_unknown(self) -> None:
        sides = self.lead().sides
        at_once = self.plan.time_first_call and self.plan.share_first_call
        readings = self._first_call(at_once)
        counts = self.plan.time_first_call and min(self.first.values()) >= LONG_CALL
        if counts and (_never_waited(readings) or not at_once):
            self.first = {}
            if at_once:
                self.rounds.append((Order.SHARED, readings))
                return
        else:
            readings = self.blocks.in_turn(sides, self.calls, lead_in=False)
        seconds = _per_call(readings)
        if max(seconds.values()) < LONG_CALL:
            uncalibrated = self.blocks.needs_lead_in(seconds)
            self._alternate(self.blocks.settle(sides, seconds) if uncalibrated else seconds)
            return
        cheap = LONG_CALL <= min(seconds.values()) <= max(seconds.values()) < VERY_LONG_CALL
        if not (cheap and _never_waited(readings) and self._share(seconds)):
            self.rounds.append((self.lead(), readings))

    def _share(self, seconds: Mapping[str, float]) -> bool:
        """Time both sides at once, unless that takes them far from the `seconds` they need."""
        for _ in range(self.blocks.rounds_for(seconds, self.plan.seconds)):
            readings = self.blocks.at_once(random.choice(IN_TURN).sides)
            factors = [(each.cpu or 0) / seconds[side] for side, each in readings.items()]
            if not (min(factors) > 0 and (self.task.has_shared or max(factors) < _MOST_DISTORTION)):
                self.sharing_distorts = True
                self.rounds.clear()
                return False
            self.rounds.append((Order.SHARED, readings))
        return True

    def _alternate(self, seconds: Mapping[str, float]) -> None:
        self.calls = self.blocks.calls_for(seconds)
        lead_in = self.blocks.needs_lead_in(seconds)
        places = self._places(seconds)
        for place in range(places):
            lead = self.lead(place)
            if place:
                self.pair.load(self.task.case, self.inputs, self.restore, lead.sides, True)
                self.pair.ask(lead.sides, Worker.first_call, keep=False)
            # Strictly in turn: a block that followed its own side's would find its data cached.
            for _ in range(self.blocks.rounds_for(seconds, self.plan.seconds / places)):
                self.rounds.append((lead, self.blocks.in_turn(lead.sides, self.calls, lead_in)))

    def _places(self, seconds: Mapping[str, float]) -> int:
        """One, or an even number, so that each side leads as often. Each costs what it took to get
        this far, which may include compiling."""
        size = sum(each.allocated for each in self.task.case.inputs)
        if self.pair.slot.gpu or size > _MOST_MOVED:
            return 1
        cost = max(_PER_PLACE, Pair.now() - self.began, 4 * sum(seconds.values()))
        return max(1, 2 * int(self.plan.seconds / cost / 2))

    def _measurement(self) -> Measurement:
        rounds = [_on_one_clock(readings) for _, readings in self.rounds]
        ref, new = (
            timings([each[side] for each in rounds], self.calls[side], self.first.get(side))
            for side in Order.REF_FIRST.sides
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
            outputs=self.outputs,
        )


def _on_one_clock(readings: Mapping[str, Reading]) -> Mapping[str, Reading]:
    """CPU time counts for both sides of a round, or for neither."""
    if any(each.cpu is None for each in readings.values()):
        return {side: replace(each, cpu=None) for side, each in readings.items()}
    return readings


def _per_call(readings: Mapping[str, Reading]) -> dict[str, float]:
    return {side: each.seconds for side, each in readings.items()}


def _never_waited(readings: Mapping[str, Reading]) -> bool:
    return all(each.cpu for each in readings.values())

"""Carries out the plan for one measurement of one case, on a pair that is ready."""

import math
import random
from collections.abc import Mapping

from runner.analysis.runs.records import Measurement, Order
from runner.analysis.verdicts.results import LONG_CALL
from runner.answers.check import check_after, check_first
from runner.meters.time.blocks import (
    ONE_CALL,
    Blocks,
    Readings,
    Rounds,
    Shapes,
    never_waited,
    per_call,
)
from runner.meters.time.policy import BlockShape, Plan, Task
from runner.sides.input_bytes import InputBytes
from runner.sides.pair import Pair
from runner.sides.tricks import Trick
from runner.worker.main import Worker
from runner.worker.wire.messages import Reading

IN_TURN = (Order.REF_FIRST, Order.NEW_FIRST)
# A median needs three rounds to shed one outlier. The most keep a run's records small.
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 64
# Sharing a core is trusted only while it leaves each side's time within this factor of its own.
_MOST_DISTORTION = 1.5
# Total times are looked into when their ratio is this far from that of typical calls, as a log.
_UNEVEN = 0.15
# The look takes so many times more calls than were made, and the measuring of totals as many times
# more again, in blocks of up to so many seconds.
_LOOK, _LONGEST_BLOCK = 3, 2.0
# Inputs are moved to another place in memory up to this often, if they are not larger than this.
_MOST_LOADS, _MOST_MOVED = 6, 2**28
# A model's step of so many seconds is warm after two.
_LONG_STEP = 1.0


def measure(pair: Pair, task: Task, inputs: InputBytes, plan: Plan) -> Measurement:
    return _Measuring(pair, task, inputs, plan).run()


class _Measuring:
    def __init__(self, pair: Pair, task: Task, inputs: InputBytes, plan: Plan) -> None:
        self._pair, self._task, self._inputs, self._plan = pair, task, inputs, plan
        self._restore = bool(task.restore)
        self._loads, self._load_seconds = 0, 0.0
        self._sharing_distorts = False
        self._code_copied: bool | None = None
        self._remade: tuple[tuple[int, ...], tuple[int, ...]] = ((), ())

    def run(self) -> Measurement:
        pair, task, plan = self._pair, self._task, self._plan
        first = self._load(plan.share_at_once, keep=plan.check_outputs)
        checked = (pair, task.case, self._inputs, plan.method)
        outputs = check_first(*checked) if plan.check_outputs else None
        seconds = (
            dict(zip(ONE_CALL, task.seconds, strict=True)) if task.seconds else per_call(first)
        )
        counted = self._first_round(first, seconds)
        rounds = self._shared(first, seconds, counted) or self._in_turn(seconds, counted)
        by_totals = self._by_totals(rounds)
        if outputs and not (rounds is counted and len(rounds) == 1):  # Or all timed is checked.
            outputs = check_after(*checked, outputs)
        ref, new = (
            (by_totals or rounds).timings(side, None if rounds is counted else first[side].seconds)
            for side in ONE_CALL
        )
        return Measurement(
            task.case.id,
            task.stage,
            (by_totals or rounds).order,
            ref,
            new,
            pair.id,
            restored=self._restore,
            sharing_distorts=self._sharing_distorts,
            outputs=outputs,
            adaptive=True,
            uneven=bool(by_totals),
            code_copied=self._code_copied,
            remade=self._remade,
            left_work=any(reading.left_work for reading in rounds.readings[-1].values()),
        )

    @property
    def _lead(self) -> Order:
        """The side that loads and runs first: by chance in a case's first pair, then in turn."""
        return IN_TURN[(int(self._task.case.id, 16) + self._task.pairs + self._loads) % 2]

    @property
    def _blocks(self) -> Blocks:
        return Blocks(self._pair, self._task.case, self._restore, self._plan.cold)

    def _load(self, at_once: bool = False, keep: bool = False) -> Readings:
        """Load the case, elsewhere in memory if it was loaded before, and make its first call."""
        began, elsewhere = Pair.now(), bool(self._loads)
        guard = self._restore if elsewhere else self._task.restore is not False or keep
        self._loads += 1
        sides = self._lead.sides
        self._pair.load(self._task.case, self._inputs, guard, sides, elsewhere)
        ask = self._pair.ask_at_once if at_once else self._pair.ask
        answers = ask(sides, Worker.first_call, keep)
        self._restore |= any(each.mutates for each in answers.values())
        self._remade = tuple(answers["ref"].remade), tuple(answers["new"].remade)
        if Trick.COPY_CODE.is_on:
            self._code_copied = all(each.code_copied for each in answers.values())
        self._load_seconds = Pair.now() - began
        return {side: each.reading for side, each in answers.items()}

    def _first_round(self, first: Readings, seconds: Mapping[str, float]) -> Rounds:
        """The first call, if it counts."""
        plan, rounds = self._plan, Rounds(ONE_CALL)
        is_fair = never_waited(first) or not plan.share_at_once
        if plan.time_first_call and _are_long(seconds) and is_fair:
            rounds.add(Order.SHARED if plan.share_at_once else self._lead, first)
        return rounds

    def _shared(
        self, first: Readings, alone: Mapping[str, float], counted: Rounds
    ) -> Rounds | None:
        """Long calls at once on one core, so that both meet the same noise, if they allow it."""
        if not (self._plan.share_core and _are_long(alone) and never_waited(first)):
            return None
        rounds, began = counted if Order.SHARED in counted.order else Rounds(ONE_CALL), Pair.now()
        while not (rounds and self._has_enough(rounds, began)):
            readings = self._blocks.at_once(random.choice(IN_TURN).sides)
            if not _are_long(per_call(readings)):  # Only the first call was.
                return None
            most = max(each.seconds / alone[side] for side, each in readings.items())
            if not never_waited(readings) or (
                most > _MOST_DISTORTION and not self._task.shares_well
            ):
                self._sharing_distorts = True
                return None
            rounds.add(Order.SHARED, readings)
        return rounds

    def _in_turn(self, seconds: Mapping[str, float], counted: Rounds) -> Rounds:
        """Strictly alternate, so that every block follows one of the other side."""
        rounds = counted if counted and Order.SHARED not in counted.order else self._begin(seconds)
        began = Pair.now()
        if rounds.shapes == ONE_CALL and _are_long(seconds) and _are_long(rounds.typical):
            while not self._has_enough(rounds, began, while_unclear=2):
                self._add_round(rounds)
            return rounds
        while len(rounds) < _FEWEST_ROUNDS:
            self._add_round(rounds)
        # A change may be the luck of one place in memory, so it is looked at in a second.
        if self._plan.looks_changed(rounds.sample[0]) and self._can_move(0):
            self._revisit(rounds, len(rounds))
        while not self._has_enough(rounds, began):
            if self._can_move(Pair.now() - began):
                self._revisit(rounds, _FEWEST_ROUNDS)
            for _ in range(1 + len(rounds) // 4):
                self._add_round(rounds)
        return rounds

    def _revisit(self, rounds: Rounds, count: int) -> None:
        self._load()
        for _ in range(count):
            self._add_round(rounds)

    def _begin(self, seconds: Mapping[str, float]) -> Rounds:
        """With the first round whose blocks had about the right length."""
        blocks, sides = self._blocks, self._lead.sides
        # A GPU's clocks and allocator start cold, and a model's second step may still compile.
        is_cold = self._pair.slot.gpu and not _are_long(seconds)
        if is_cold or (self._task.case.load.keeps_state and min(seconds.values()) < _LONG_STEP):
            seconds = blocks.settle(sides, seconds)
        while True:
            shapes = blocks.shapes_for(seconds)
            readings = blocks.in_turn(sides, shapes)
            seconds = {side: min(each, readings[side].seconds) for side, each in seconds.items()}
            if _is_near(shapes, blocks.shapes_for(seconds)):
                rounds = Rounds(shapes)
                rounds.add(self._lead, readings)
                return rounds

    def _add_round(self, rounds: Rounds) -> None:
        rounds.add(self._lead, self._blocks.in_turn(self._lead.sides, rounds.shapes))

    def _has_enough(self, rounds: Rounds, began: float, while_unclear: int = 1) -> bool:
        """An unclear ratio gets `while_unclear` rounds, however long they take."""
        plan, spent = self._plan, Pair.now() - began
        one_round = sum(e.seconds * rounds.shapes[s].whole for s, e in rounds.readings[-1].items())
        if len(rounds) >= _MOST_ROUNDS:
            return True
        if spent + one_round < plan.least_seconds or rounds.calls < plan.least_calls:
            return False
        is_spent = spent + one_round > plan.most_seconds and len(rounds) >= while_unclear
        return is_spent or plan.is_clear(*rounds.sample)

    def _can_move(self, spent: float) -> bool:
        """Where inputs lie is worth some percent. Loading again may mean compiling again."""
        size = sum(each.allocated for each in self._task.case.inputs)
        is_cheap = size <= _MOST_MOVED and spent + self._load_seconds < self._plan.most_seconds
        is_wanted = Trick.MOVE_INPUTS.is_on and not (
            self._pair.slot.gpu or self._task.case.load.keeps_state
        )
        return is_wanted and is_cheap and self._loads < _MOST_LOADS

    def _by_totals(self, rounds: Rounds) -> Rounds | None:
        """One round of long blocks, if some calls cost so much that typical ones mislead.

        A chance interruption looks the same at first, but does not come back in the long blocks.
        """
        if Order.SHARED in rounds.order:
            return None
        if self._task.uneven_calls:
            return self._long_round(rounds, self._task.uneven_calls)
        bar, unevenness = max(_UNEVEN, self._plan.limit), rounds.unevenness
        if abs(unevenness) <= bar:
            return None
        looked = self._long_round(rounds, _LOOK * rounds.calls)
        departure = (looked.sample[0] - rounds.sample[0]) * math.copysign(1, unevenness)
        return self._long_round(rounds, _LOOK**2 * rounds.calls) if departure > bar else None

    def _long_round(self, rounds: Rounds, calls: int) -> Rounds:
        """In two halves, each led by one side, so that drift cancels."""
        half = math.ceil(min(calls / 2, _LONGEST_BLOCK / max(rounds.typical.values())))
        shapes = {side: BlockShape(half, each.lead_in) for side, each in rounds.shapes.items()}
        halves = [self._blocks.in_turn(each.sides, shapes) for each in IN_TURN]
        whole = Rounds(dict.fromkeys(shapes, BlockShape(2 * half)))
        whole.add(Order.REF_FIRST, {s: Reading.average([e[s] for e in halves]) for s in shapes})
        return whole


def _are_long(seconds: Mapping[str, float]) -> bool:
    return min(seconds.values()) >= LONG_CALL


def _is_near(used: Shapes, wanted: Shapes) -> bool:
    return all(3 * used[side].whole >= 2 * each.whole for side, each in wanted.items())

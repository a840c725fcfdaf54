"""Carries out the plan for one measurement of one case, on a pair that is ready."""

import math
import random
from collections.abc import Mapping
from dataclasses import replace

from runner.analysis.runs.records import IN_TURN, Measurement, Order
from runner.analysis.verdicts.results import LONG_CALL
from runner.answers.check import OutputChecker
from runner.meters.meter import Bench
from runner.meters.tasks import Task
from runner.meters.time.blocks import (
    ONE_CALL,
    Blocks,
    Readings,
    Rounds,
    Shapes,
    never_waited,
    per_call,
)
from runner.meters.time.placing import Placing
from runner.meters.time.policy import BlockShape, Plan
from runner.sides.pair import SIDES, Pair
from runner.sides.tricks import Trick
from runner.worker.wire.messages import Reading

# That keeps a run's records small.
_MOST_ROUNDS = 64
# Sharing a core is trusted only while it leaves each side's time within this factor of its own,
# and while it slows ref no more than this beyond new, which would hide as much of a slowdown.
_MOST_DISTORTION, _MOST_HIDDEN = 1.5, 1.15
# Total times are looked into when their ratio is this far from that of typical calls, as a log.
_UNEVEN = 0.15
# The look takes so many times more calls than were made, and the measuring of totals as many times
# more again, in blocks of up to so many seconds.
_LOOK, _LONGEST_BLOCK = 3, 2.0
# A model's step of so many seconds is warm after two.
_LONG_STEP = 1.0


def measure(bench: Bench, plan: Plan, checker: OutputChecker | None) -> Measurement:
    pair, task, placing = bench.pair, bench.task, Placing(bench, plan, keep=bool(checker))
    answers = placing.load()
    outputs = checker.of_first_call() if checker else None
    restore = bool(task.restore) or any(answer.mutates for answer in answers.values())
    if task.case.benchmark and any(answer.remade for answer in answers.values()):
        plan = replace(plan, sets_up_each=True)

    timing = _Timing(Blocks(pair, task.case, restore, plan), task, placing)
    first = {side: answer.reading for side, answer in answers.items()}
    seconds = dict(zip(SIDES, task.seconds, strict=True)) if task.seconds else per_call(first)
    counted = timing.first_round(first, seconds)
    typical = timing.shared(first, seconds, counted) or timing.in_turn(seconds, counted)
    rounds = timing.by_totals(typical) or typical

    # If the first call is all that was timed, it has been checked.
    if checker and outputs and not (plan.glance or (typical is counted and len(counted) == 1)):
        outputs = checker.after_timing(outputs)
    ref, new = (
        rounds.timings(side, None if typical is counted else first[side].seconds) for side in SIDES
    )
    copied = all(answer.code_copied for answer in answers.values())
    return Measurement(
        task.case.id,
        task.stage,
        rounds.order,
        ref,
        new,
        pair.id,
        restored=restore,
        sharing_distorts=timing.sharing_distorts,
        outputs=outputs,
        adaptive=True,
        uneven=rounds is not typical,
        code_copied=copied if Trick.COPY_CODE.is_on else None,
        remade=(tuple(answers["ref"].remade), tuple(answers["new"].remade)),
        left_work=any(reading.left_work for reading in typical.readings[-1].values()),
        glance=plan.glance,
    )


class _Timing:
    def __init__(self, blocks: Blocks, task: Task, placing: Placing) -> None:
        self._blocks, self._task, self._plan, self._placing = blocks, task, blocks.plan, placing
        self.sharing_distorts = False

    def first_round(self, first: Readings, seconds: Mapping[str, float]) -> Rounds:
        """The first call, if it counts."""
        plan, rounds = self._plan, Rounds(ONE_CALL)
        is_fair = never_waited(first) or not plan.share_at_once
        if plan.time_first_call and _are_long(seconds) and is_fair:
            rounds.add(Order.SHARED if plan.share_at_once else self._task.lead, first)
        return rounds

    def shared(self, first: Readings, alone: Mapping[str, float], counted: Rounds) -> Rounds | None:
        """Long calls at once on one core, so that both meet the same noise, if they allow it."""
        if not (self._plan.share_core and _are_long(alone) and never_waited(first)):
            return None
        rounds, began = counted if Order.SHARED in counted.order else Rounds(ONE_CALL), Pair.now()
        while not (rounds and self._has_enough(rounds, began)):
            readings = self._blocks.at_once(random.choice(IN_TURN).sides)
            if not _are_long(per_call(readings)):  # Only the first call was.
                return None
            distorts = not self._task.shares_well and _distorts(per_call(readings), alone)
            if distorts or not never_waited(readings):
                self.sharing_distorts = True
                return None
            rounds.add(Order.SHARED, readings)
        return rounds

    def in_turn(self, seconds: Mapping[str, float], counted: Rounds) -> Rounds:
        """Strictly alternate, so that every block follows one of the other side."""
        rounds = counted if counted and Order.SHARED not in counted.order else self._begin(seconds)
        began = Pair.now()
        if rounds.shapes == ONE_CALL and _are_long(seconds) and _are_long(rounds.typical):
            while not self._has_enough(rounds, began, while_unclear=2):
                self._add_round(rounds)
            return rounds
        fewest = self._plan.fewest_rounds(rounds.typical)
        while len(rounds) < fewest:
            self._add_round(rounds)
        if abs(rounds.sample[0]) > self._plan.limit:
            self._elsewhere(rounds, len(rounds), spent=0)
        while not self._has_enough(rounds, began):
            self._elsewhere(rounds, fewest, Pair.now() - began)
            for _ in range(1 + len(rounds) // 4):
                self._add_round(rounds)
        return rounds

    def _elsewhere(self, rounds: Rounds, count: int, spent: float) -> None:
        """A change may be the luck of one place in memory, so it is looked at in another."""
        if self._placing.can_move(spent):
            self._placing.load()
            for _ in range(count):
                self._add_round(rounds)

    def _begin(self, seconds: Mapping[str, float]) -> Rounds:
        """With the first round whose blocks had about the right length."""
        blocks, sides = self._blocks, self._task.lead.sides
        # A GPU's clocks and allocator start cold, and a model's second step may still compile.
        is_cold = blocks.pair.slot.gpu and not _are_long(seconds)
        if is_cold or (self._task.case.load.keeps_state and min(seconds.values()) < _LONG_STEP):
            seconds = blocks.settle(sides, seconds)
        while True:
            shapes = blocks.shapes_for(seconds)
            readings = blocks.in_turn(sides, shapes)
            seconds = {side: min(seconds[side], readings[side].seconds) for side in SIDES}
            if _is_near(shapes, blocks.shapes_for(seconds), 1 / 4 if self._plan.glance else 2 / 3):
                rounds = Rounds(shapes)
                rounds.add(self._task.lead, readings)
                return rounds

    def _add_round(self, rounds: Rounds) -> None:
        lead = self._placing.lead
        rounds.add(lead, self._blocks.in_turn(lead.sides, rounds.shapes))

    def _has_enough(self, rounds: Rounds, began: float, while_unclear: int = 1) -> bool:
        """An unclear ratio gets `while_unclear` rounds, however long they take."""
        plan, spent = self._plan, Pair.now() - began
        one_round = sum(
            rounds.readings[-1][side].seconds * rounds.shapes[side].whole for side in SIDES
        )
        if len(rounds) >= _MOST_ROUNDS:
            return True
        if spent + one_round < plan.least_seconds or rounds.calls < plan.least_calls:
            return False
        is_spent = spent + one_round > plan.most_seconds and len(rounds) >= while_unclear
        return is_spent or plan.is_clear(*rounds.sample)

    def by_totals(self, rounds: Rounds) -> Rounds | None:
        """One round of long blocks, if some calls cost so much that typical ones mislead.

        A chance interruption looks the same at first, but does not come back in the long blocks.
        """
        if Order.SHARED in rounds.order or self._plan.glance:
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
        shapes = {side: BlockShape(half, shape.lead_in) for side, shape in rounds.shapes.items()}
        one, other = (self._blocks.in_turn(order.sides, shapes) for order in IN_TURN)
        whole = Rounds(dict.fromkeys(shapes, BlockShape(2 * half)))
        averages = {side: Reading.average([one[side], other[side]]) for side in shapes}
        whole.add(Order.REF_FIRST, averages)
        return whole


def _are_long(seconds: Mapping[str, float]) -> bool:
    return min(seconds.values()) >= LONG_CALL


def _distorts(shared: Mapping[str, float], alone: Mapping[str, float]) -> bool:
    ref, new = (shared[side] / alone[side] for side in SIDES)
    return max(ref, new) > _MOST_DISTORTION or ref > _MOST_HIDDEN * max(1, new)


def _is_near(used: Shapes, wanted: Shapes, share: float) -> bool:
    """Sides that are about as fast must have one shape, whatever their first calls took."""
    is_fair = used["ref"] == used["new"] or wanted["ref"] != wanted["new"]
    return is_fair and all(
        used[side].whole >= share * shape.whole for side, shape in wanted.items()
    )

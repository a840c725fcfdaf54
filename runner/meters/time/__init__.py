"""Measures the time of repeated calls, and checks their outputs meanwhile."""

from dataclasses import replace

from runner.analysis.runs.loaders import Step
from runner.analysis.runs.records import Checked, Measurement
from runner.answers.check import OutputChecker
from runner.answers.step import check_step
from runner.meters.meter import Bench
from runner.meters.retained import LeakScreen
from runner.meters.time.fresh import FreshSearch
from runner.meters.time.measure import measure
from runner.meters.time.policy import Plan, Planner
from runner.meters.time.step_traces import start_alike, trace
from runner.sides.crowding import crowded_side
from runner.sides.pair import Pair, for_both
from runner.worker.main import Worker


class TimeMeter:
    def __init__(self) -> None:
        self._fresh, self._leaks = FreshSearch(), LeakScreen()
        self._planner: Planner | None = None

    def take(self, bench: Bench) -> Measurement | Checked:
        pair, task = bench.pair, bench.task
        if not self._planner or self._planner.pair is not pair:
            self._planner = Planner(pair, bench.method)
            if bench.changed and not bench.changed.is_empty:
                pair.ask(["new"], Worker.watch, bench.changed)
        if isinstance(task.case.load, Step):
            return _step(bench, self._planner)
        checker = OutputChecker(pair, task.case, bench.inputs, bench.method, bench.held)
        if bench.method.check_only:
            return Checked(task.case.id, checker.without_timing())
        began, plan = Pair.now(), self._planner.plan(task, bench.share)
        timed = _timed(bench, plan, checker if plan.check_outputs else None)
        self._planner.note(task, timed)
        if pair.is_closed or pair.has_one_side:
            return timed
        seconds = Pair.now() - began
        if plan.glance:  # Only a case that runs the same code gets a second one.
            timed = replace(timed, same_code=bool(task.pairs) or _runs_same_code(bench))
        if not bench.method.compile:  # Then every first call is dear.
            timed = replace(timed, costs_more_fresh=self._fresh.finds(pair, task, timed, seconds))
        return replace(timed, keeps_memory=self._leaks.finds(pair, task, timed))


def _timed(bench: Bench, plan: Plan, checker: OutputChecker | None = None) -> Measurement:
    pair = bench.pair
    timed, readings = bench.watch.around(lambda: measure(bench, plan, checker))
    if pair.slot.gpu or pair.is_closed or plan.glance:
        return replace(timed, gpu=readings)
    return replace(timed, crowded=crowded_side(pair, bench.most_cores))


def _runs_same_code(bench: Bench) -> bool:
    """Code that only ref runs has a caller, which has changed too, and which new runs."""
    if not bench.changed:
        return False
    return bench.changed.is_empty or not bench.pair.ask(["new"], Worker.runs_watched_code)["new"]


def _step(bench: Bench, planner: Planner) -> Measurement:
    pair, task, began, checked = bench.pair, bench.task, Pair.now(), None
    if not pair.has_one_side:
        start_alike(pair, task.case)
        checked = None if task.pairs else check_step(pair, task.case, bench.method)
    timed = _timed(bench, planner.plan_step(building=Pair.now() - began))
    traces = for_both(trace(pair, task, max(timed.amounts)))
    return replace(timed, outputs=checked, traces=(traces["ref"], traces["new"]))


meter = TimeMeter

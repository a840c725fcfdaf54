"""Measures the memory that each call keeps, from its growth over ever longer runs of calls."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from runner.analysis.runs.metrics import AT, BY, CALLS, FRESH, INPUT, Metric, Unit
from runner.analysis.runs.records import Measurement
from runner.meters.meter import Bench
from runner.meters.tasks import Task
from runner.sides.pair import SIDES, CaseFailed, Pair, for_both
from runner.worker.gauges.retention import PYTHON
from runner.worker.loaders.leak_probe import LeakProbe
from runner.worker.loaders.statement import fed_back
from runner.worker.main import Worker
from runner.worker.wire.messages import FirstCall, Kept

_FLOOR = Metric.RETAINED.floor
# A run of calls that keeps fewer bytes in all shows no leak, and sides that both leak must differ
# by this share.
_LEAST_IN_ALL, _DIFFERING = 32_000, 0.25
# Growth that goes on is followed for so many seconds: the more until one case of the operator has
# shown that no cache is filling. Even sides that grow alike may part once one's cache is full.
_BRIEFLY, _AT_LENGTH = 0.2, 4.0
_FEWEST_CALLS, _MOST_CALLS, _MOST_BYTES = 4, 2**16, 2**29
# Growth that has fallen below this share is a cache that has just filled.
_STEADY = 0.7
Window = Mapping[str, Kept]


class RetainedMeter:
    def __init__(self) -> None:
        self._leaking = set[str]()
        self._lost = defaultdict[str, int](int)

    def take(self, bench: Bench) -> Measurement:
        pair, case = bench.pair, bench.task.case
        pair.ask(None, Worker.return_memory_at_once)
        first_calls = bench.warm_up()
        found = [self._measured(bench, first_calls, fresh=True)]
        if not (found[0].sample[0] > 0 or fed_back(case.stmt)):
            try:
                found.append(self._measured(bench, first_calls, fresh=False))
            except CaseFailed as failed:  # It cannot bear what its last call has left.
                if failed.fatal:
                    raise
        if self._lost[pair.id] > _MOST_BYTES:
            pair.close()
        return max(found, key=lambda own: (own.sample[0] > 0, abs(own.sample[0]), own.amounts))

    def _measured(
        self, bench: Bench, first_calls: dict[str, FirstCall], fresh: bool
    ) -> Measurement:
        pair, op = bench.pair, bench.task.case.op
        kept = self._steady(pair, fresh, is_known=op in self._leaking)
        values = {side: _values(own, fresh) for side, own in kept.items()}
        floor = max(_FLOOR, _DIFFERING * min(own[Metric.RETAINED] for own in values.values()))
        gauged = replace(Metric.RETAINED.gauged(values), unit=Unit.NUMBER, floor=floor)
        if any(own.bytes for own in kept.values()):
            self._leaking.add(op)
        if gauged.log_ratio > 0:
            is_placed = kept["new"].gauge == PYTHON and not kept["new"].inputs
            if is_placed and (place := pair.ask(["new"], LeakProbe.place, fresh)["new"]):
                gauged.new[AT + place] = 1
        remade = tuple(kept["ref"].remade), tuple(kept["new"].remade)
        return replace(bench.measurement(first_calls, gauged), remade=remade)

    def _steady(self, pair: Pair, fresh: bool, is_known: bool) -> Window:
        """Both sides make as many calls, so that a cache which fills on one does on the other."""

        def window(calls: int) -> Window:
            kept = for_both(pair.ask(None, LeakProbe.kept, calls, fresh, True))
            self._lost[pair.id] += max(own.bytes for own in kept.values())
            return kept

        began, calls = Pair.now(), 2 * _FEWEST_CALLS
        before, last = window(_FEWEST_CALLS), window(calls)
        while any(own.per_call >= _FLOOR for own in last.values()):
            most = max(own.bytes for own in last.values())
            limit = _BRIEFLY if is_known and most >= _LEAST_IN_ALL else _AT_LENGTH
            is_steady = all(
                not _FLOOR <= last[side].per_call < _STEADY * before[side].per_call
                for side in SIDES
            )
            is_over = 2 * (Pair.now() - began) > limit * (1 if is_steady else 4)
            if is_over or most >= _MOST_BYTES or calls >= _MOST_CALLS:
                break
            calls *= 2
            before, last = last, window(calls)
        return {side: _lesser(before[side], last[side]) for side in SIDES}


def _lesser(before: Kept, last: Kept) -> Kept:
    """A table that doubles its room does so in one run of calls, and a leak goes on in both."""
    least = min(last.bytes, round(before.per_call * last.calls))
    return replace(last, bytes=least if least >= max(_LEAST_IN_ALL, _FLOOR * last.calls) else 0)


def _keeps_more(window: Window) -> bool:
    return window["new"].per_call > _FLOOR + (1 + _DIFFERING) * window["ref"].per_call


def _values(kept: Kept, fresh: bool) -> dict[str, float]:
    marks = [BY + kept.gauge, *(INPUT + name for name in kept.inputs), *[FRESH] * fresh]
    amounts = {Metric.RETAINED.value: kept.per_call, CALLS: kept.calls}
    return amounts | dict.fromkeys(marks if kept.bytes else (), 1)


class LeakScreen:
    """Makes a few more calls of a case that a sweep has timed."""

    # Of a call that is looked at, and of an operator's looks that find nothing.
    _LONGEST_CALL, _ALLOWANCE = 0.001, 0.02
    _FEWEST_WINDOWS = 3
    # Of one operator, and of one slot. A leak in what all calls share would fill the run.
    _MOST_EACH, _MOST = 2, 24

    def __init__(self) -> None:
        self._spent, self._found = defaultdict[str, float](float), list[str]()

    def finds(self, pair: Pair, task: Task, timed: Measurement) -> bool:
        op, began = task.case.op, Pair.now()
        is_enough = self._found.count(op) >= self._MOST_EACH or len(self._found) >= self._MOST
        is_dear = max(timed.amounts) > self._LONGEST_CALL or self._spent[op] > self._ALLOWANCE
        if is_enough or is_dear or not task.screens_for_leaks:
            return False
        try:
            is_found = self._grows_on_new(pair)
        except CaseFailed as failed:  # Its set-up cannot run twice.
            if failed.fatal:
                raise
            is_found = False
        self._spent[op] += Pair.now() - began
        self._found += [op] * is_found
        return is_found

    def _grows_on_new(self, pair: Pair) -> bool:
        """Free lists and caches take a few kilobytes before they have filled."""
        windows, kept = list[int](), 0
        while kept < _LEAST_IN_ALL / 2 or len(windows) < self._FEWEST_WINDOWS:
            windows.append(2 * 4 ** len(windows))
            new = pair.ask(["new"], LeakProbe.kept, windows[-1], True, False)
            if new["new"].per_call < _FLOOR:
                return False
            kept = new["new"].bytes
        ref = [pair.ask(["ref"], LeakProbe.kept, calls, True, False) for calls in windows]
        return _keeps_more(ref[-1] | new)


meter = RetainedMeter

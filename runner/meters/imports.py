"""Times the import of a package or a subpackage, in a new process."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from operator import attrgetter
from uuid import uuid4

from runner.analysis.runs.metrics import LOADS, MODULE, Metric
from runner.analysis.runs.records import Measurement
from runner.meters.meter import Bench
from runner.sides.pair import SIDES, Pair
from runner.worker.gauges.importer import Importer
from runner.worker.wire.messages import FirstCall, ImportTimes, Reading

# Noise only adds, so the least of so many imports counts, or of those that fit in so many seconds.
_ROUNDS, _SECONDS = 5, 1.0
_MODULES_KEPT = 8


class ImportMeter:
    """The subpackages share the package's processes, until a case comes a second time."""

    def __init__(self) -> None:
        self._pair: Pair | None = None
        self._package: dict[str, ImportTimes] = {}
        self._id = ""
        self._served, self._compiled = set[str](), set[str]()

    def take(self, bench: Bench) -> Measurement:
        module = bench.task.case.stmt.removeprefix("import ")
        package = module.partition(".")[0]
        if bench.pair is not self._pair or module in self._served or package not in self._compiled:
            self._pair = None
            self._package = self._least(bench, Importer.package, package)
            self._pair, self._id, self._served = bench.pair, uuid4().hex[:8], set()
        self._served.add(module)
        times = self._package
        if module != package:
            added = self._least(bench, Importer.subpackage, module)
            times = {side: times[side] + added[side] for side in SIDES}
        calls = {side: FirstCall(Reading(own.seconds), False) for side, own in times.items()}
        taken = bench.measurement(calls, Metric.IMPORTS.gauged(_values(times["ref"], times["new"])))
        return replace(taken, pair=self._id, adaptive=True)

    def _least(
        self, bench: Bench, command: Callable[[Importer, str], ImportTimes], name: str
    ) -> dict[str, ImportTimes]:
        """The very first import may have to compile its files."""
        pair, sides = bench.pair, bench.task.lead.sides
        if name not in self._compiled:
            pair.ask(sides, command, name)
            self._compiled.add(name)
        rounds, began = list[dict[str, ImportTimes]](), Pair.now()
        while not rounds or (len(rounds) < _ROUNDS and Pair.now() - began < _SECONDS):
            rounds.append(pair.ask(sides, command, name))
            if not any(own.modules for own in rounds[-1].values()):
                break
        by_time = attrgetter("seconds")
        return {side: min((own[side] for own in rounds), key=by_time) for side in SIDES}


def _values(ref: ImportTimes, new: ImportTimes) -> Mapping[str, dict[str, float]]:
    """With the seconds of the modules that differ most."""
    before, after = _by_module(ref, new), _by_module(new, ref)
    names = sorted({*before, *after}, key=lambda own: -abs(after.get(own, 0) - before.get(own, 0)))
    return {
        side: {Metric.IMPORTS.value: times.seconds}
        | {name: own[name] for name in names[:_MODULES_KEPT] if name in own}
        for side, times, own in (("ref", ref, before), ("new", new, after))
    }


def _by_module(own: ImportTimes, other: ImportTimes) -> dict[str, float]:
    """One that the other side does not load counts with all that it alone brings in."""
    seconds = defaultdict[str, float](float)
    for name, (spent, importer) in own.modules.items():
        if name in other.modules:
            seconds[MODULE + name] += spent
            continue
        first, seen = name, {name}
        while importer in own.modules and importer not in other.modules and importer not in seen:
            first, importer = importer, own.modules[importer][1]
            seen.add(first)
        seconds[f"{LOADS}{first} {importer}"] += spent
    return dict(seconds)


meter = ImportMeter

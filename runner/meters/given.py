"""Takes the figure that a benchmark gives of itself."""

import statistics
from collections import defaultdict

from runner.analysis.runs.metrics import Gauged, Metric, Unit
from runner.analysis.runs.records import Measurement
from runner.meters.meter import Bench
from runner.sides.pair import for_both
from runner.worker.suites.loaded_benchmark import LoadedBenchmark
from runner.worker.wire.messages import FirstCall

# Each of these starts a process of its own, and so needs no further set-up.
_RAW_TIMINGS = 3


class GivenMeter:
    def take(self, bench: Bench) -> Measurement:
        pair, case, sides = bench.pair, bench.task.case, bench.task.lead.sides
        assert case.benchmark
        metric, figures, calls = case.metric, defaultdict(list), {}
        pair.load(case, bench.inputs, guard=False, sides=sides, stirs=False)
        for _ in range(_RAW_TIMINGS if metric is Metric.RAW_TIME else 1):
            for side, (reading, figure) in pair.ask(sides, LoadedBenchmark.figure).items():
                calls[side] = FirstCall(reading, mutates=False)
                figures[side].append(figure)
        ref, new = ({metric.value: statistics.median(own)} for own in for_both(figures).values())
        # As plain numbers, since even an object of a few bytes has an exact size.
        better = case.benchmark.higher_is_better
        return bench.measurement(
            calls, Gauged(ref, new, metric.value, Unit.NUMBER, metric.floor, better)
        )


meter = GivenMeter

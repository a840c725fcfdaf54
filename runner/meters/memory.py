"""Measures a case's peak memory, on a pair that times nothing."""

from runner.analysis.runs.metrics import Gauged, gauged_peaks, peak_values
from runner.analysis.runs.records import Measurement
from runner.meters.meter import Bench
from runner.sides.pair import Pair, for_both
from runner.worker.loaders.loaded_case import LoadedCase
from runner.worker.main import Worker

# Their median sheds a call that fills a cache, or that finds nothing of the last step's to free.
_CALLS = 3


class PeakMeter:
    def take(self, bench: Bench) -> Measurement:
        """One call will do where the sides agree on it."""
        pair = bench.pair
        pair.ask(None, Worker.return_memory_at_once)
        first_calls, peaks = bench.warm_up(), _peaks(pair, 1)
        if peaks.log_ratio or bench.task.case.load.keeps_state or pair.has_one_side:
            peaks = _peaks(pair, _CALLS)
        return bench.measurement(first_calls, peaks)


def _peaks(pair: Pair, calls: int) -> Gauged:
    ref, new = for_both(pair.ask(None, LoadedCase.peaks, calls)).values()
    return gauged_peaks(peak_values(*ref), peak_values(*new))


meter = PeakMeter

"""Times a case's first call, in a new process."""

from runner.analysis.runs.metrics import Metric, first_call_values
from runner.analysis.runs.records import Measurement
from runner.meters.meter import Bench
from runner.sides.pair import Pair, for_both
from runner.worker.loaders.loaded_case import LoadedCase
from runner.worker.wire.messages import FirstCall


class FirstCallMeter:
    def take(self, bench: Bench) -> Measurement:
        """Opening the GPU counts with the imports."""
        pair, began = bench.pair, Pair.now()
        pair.load(bench.task.case, bench.inputs, guard=False, first_step=False)
        set_up = Pair.now() - began
        [(side, (reading, phases))] = pair.ask(None, LoadedCase.cold_call).items()
        values = for_both({side: first_call_values(reading.seconds, pair.start_up, set_up, phases)})
        first_calls = {side: FirstCall(reading, mutates=False)}
        return bench.measurement(first_calls, Metric.FIRST_CALL.gauged(values))


meter = FirstCallMeter

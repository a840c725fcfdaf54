"""The meter of any metric that one function can read off a call, in the worker."""

import ast
import inspect
import statistics
from collections.abc import Callable
from dataclasses import dataclass

from runner.analysis.runs.records import Measurement
from runner.meters.meter import Bench
from runner.sides.pair import for_both
from runner.worker.loaders.loaded_case import LoadedCase

# Their median sheds a call that fills a cache.
_CALLS = 3


@dataclass(frozen=True)
class GaugeMeter:
    """The `gauge` makes the call that it is given once, and returns what that took.

    Workers and reproducers get its text, so it does its own importing, and runs on Python 3.8.
    """

    gauge: Callable[[Callable[[], None]], float]

    def source(self, name: str) -> str:
        """Defines the gauge under this name, without annotations, which would need imports."""
        [function] = ast.parse(inspect.getsource(self.gauge)).body
        assert isinstance(function, ast.FunctionDef)
        function.name, function.returns, function.args.args[0].annotation = name, None, None
        return ast.unparse(function)

    def take(self, bench: Bench) -> Measurement:
        metric, first_calls = bench.task.case.metric, bench.warm_up()
        amounts = bench.pair.ask(None, LoadedCase.gauge, self.source("gauge"), _CALLS)
        values = {side: {metric.value: statistics.median(own)} for side, own in amounts.items()}
        return bench.measurement(first_calls, metric.gauged(for_both(values)))

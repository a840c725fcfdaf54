"""Which cases need another measurement. This depends on the run's records and on nothing else."""

from runner.analysis.runs.cases import Origin
from runner.analysis.runs.run import Run
from runner.analysis.verdicts.results import Result, results_of

# A case that tests a region or an account counts in a report, so one measurement will not do.
_FEWEST, _MOST = {Origin.HUNTED: 1, Origin.CHECK: 2, Origin.REPLAYED: 3}, 4


def open_cases(run: Run, origin: Origin = Origin.DRAWN) -> list[Result]:
    threshold = run.manifest.options.threshold
    still_open = [result for result in results_of(run, origin) if result.next_stage]
    if origin is Origin.DRAWN:
        return still_open
    return [result for result in still_open if _is_unclear(result, threshold)]


def _is_unclear(result: Result, threshold: float) -> bool:
    """A hunted case needs no verdict: only to show on which side of the threshold it lies."""
    taken, ratio = len(result.measurements), result.ratio
    if ratio is None or result.case.metric.is_exact or taken < _FEWEST[result.case.origin.stage]:
        return True
    edges = 1 + threshold, 1 / (1 + threshold)
    return taken < _MOST and any(ratio.low < edge < ratio.high for edge in edges)

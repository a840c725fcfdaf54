"""Which cases need another measurement. This depends on the run's records and on nothing else."""

from analysis.runs.cases import Origin
from analysis.runs.run import Run
from analysis.verdicts.results import Result, results_of

_HUNT_PAIRS = (2, 4)


def open_cases(run: Run, origin: Origin = Origin.DRAWN) -> list[Result]:
    threshold = run.manifest.terms.threshold
    return [
        each
        for each in results_of(run, origin)
        if each.next_stage and (origin is Origin.DRAWN or _is_unclear(each, threshold))
    ]


def _is_unclear(result: Result, threshold: float) -> bool:
    """A hunted case needs no verdict: only to show on which side of the threshold it lies."""
    pairs, ratio = len(result.measurements), result.ratio
    if ratio is None or pairs < _HUNT_PAIRS[0]:
        return True
    return pairs < _HUNT_PAIRS[1] and ratio.low < 1 + threshold < ratio.high

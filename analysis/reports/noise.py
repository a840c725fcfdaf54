"""What a `--test-variance` run says about its machine."""

from runner.analysis.reports.rows import Grid
from runner.analysis.text import units
from runner.analysis.verdicts.noise_study import NoiseStudy, Sensitivity

_DERIVATION = (
    "Both figures come from replaying this run's own errors through the verdict rule: with a "
    "slowdown added to a fifth of the cases, until 9 in 10 of them are `slower`; and at rising "
    "thresholds, until 95% of the cases are `same`."
)


def spread_table(study: NoiseStudy) -> Grid:
    rows = []
    for spread in study.spreads:
        errors = (f"{error:.1%}" for error in (spread.median, spread.p90, spread.worst))
        rows.append([f"{spread.by} {spread.name}", str(spread.cases), *errors])
    return Grid(["error of one measurement", "cases", "median", "90th percentile", "worst"], rows)


def sensitivity_lines(study: NoiseStudy, threshold: float) -> list[str]:
    return [*(line for found in study.devices for line in _lines(found, threshold)), _DERIVATION]


def _lines(found: Sensitivity, threshold: float) -> list[str]:
    caught = units.percent(found.smallest_caught) if found.smallest_caught else "over 100%"
    lowest = found.suggested_threshold
    suggested = units.percent(lowest) if lowest else "over 50%"
    return [
        f"{found.device}: {units.plural(found.false_alarms, 'false alarm')}",
        f"{found.device}: smallest slowdown caught 9 times in 10: {caught}, at the threshold of "
        f"{units.percent(threshold)}",
        f"{found.device}: suggested --threshold {suggested}",
    ]

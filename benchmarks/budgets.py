"""What a sweep knows after a few minutes, beside what it knows after fifteen."""

import math
from collections.abc import Iterator
from typing import Any

from benchmarks.harness import NEXT_TORCH, TORCH, Figure, Finished, Workspace, share
from benchmarks.sweeps import extent

_NUMPY = ("--ref", "numpy==2.0.2", "--new", "numpy==2.3.1")
_MINUTES, _JUDGED_AT = (2, 5, 15), 5
_GOOD_BOUND, _BOUNDED, _LARGE = 1.5, 0.9, 2


def numpy_budgets(work: Workspace) -> Iterator[Figure]:
    runs = {minutes: work.e2e(*_NUMPY, "--all", "--budget", f"{minutes}m") for minutes in _MINUTES}
    wanted = _large_changes(runs[max(_MINUTES)])
    for minutes, run in runs.items():
        yield extent(f"NumPy 2.0.2 to 2.3.1 in {minutes} minutes", run)
        for figure in (_bounds(run), *_found(run, wanted)):
            yield figure if minutes == _JUDGED_AT else Figure(figure.measure, figure.value)


def torch_in_five_minutes(work: Workspace) -> Iterator[Figure]:
    sides = "--ref", TORCH, "--new", NEXT_TORCH, "--library", "torch", "--device", "cpu"
    run = work.e2e(*sides, "--all", "--budget", "5m")
    yield extent("PyTorch 2.13.0 to 2.14.1 in 5 minutes", run)
    yield Figure("Its operators", _bounds(run).value)
    slower = [finding for finding in run.report["findings"] if finding["kind"] == "slower"]
    for op in ("sinh", "cosh"):
        ratio = max((finding["ratio"] for finding in slower if finding["op"] == op), default=None)
        yield Figure(op, f"{ratio:.1f}x slower" if ratio else "not found", "confirmed", bool(ratio))


def _bounds(run: Finished) -> Figure:
    """An operator that is confirmed to be slower has its answer, and can have no such bound."""
    operators = run.report["operators"]
    others = [operator for operator in operators if operator["verdict"] != "slower"]
    bounds = sorted(operator["bound"] or math.inf for operator in others)
    good = sum(bound <= _GOOD_BOUND for bound in bounds)
    value = (
        f"{len(operators) - len(others)} slower; of the others, {share(good, len(others))}; "
        f"the median bound is {bounds[len(bounds) // 2]:.2f}x, "
        f"and {bounds.count(math.inf)} have none"
    )
    measure = f"Operators with a bound of {_GOOD_BOUND}x or better"
    return Figure(measure, value, f"{_BOUNDED:.0%}", good >= _BOUNDED * len(others))


def _large_changes(run: Finished) -> set[tuple[str, str]]:
    """Each operator and direction in which a case is confirmed to have changed by much."""
    changed = run.cases("slower", "faster")
    return {(c["op"], c["verdict"]) for c in changed if abs(math.log(c["ratio"], _LARGE)) >= 1}


def _found(run: Finished, wanted: set[tuple[str, str]]) -> Iterator[Figure]:
    confirmed = {(case["op"], case["verdict"]) for case in run.cases("slower", "faster")}
    findings: list[dict[str, Any]] = run.report["findings"]
    explained = {(finding["op"], finding["kind"]) for finding in findings if finding["causes"]}
    for what, found in (("confirmed", confirmed), ("with a cause", explained)):
        missed = sorted(" ".join(change) for change in wanted - found)
        value = share(len(wanted & found), len(wanted))
        value += f"; not {', '.join(missed[:8])}" if missed else ""
        yield Figure(
            f"The changes of {_LARGE}x that 15 minutes find, {what}", value, "all", not missed
        )

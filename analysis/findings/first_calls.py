"""What went before a first call, and which phase of compiling its change lies in."""

import statistics
from collections.abc import Callable, Iterator

from runner.analysis.runs.metrics import Start
from runner.analysis.text import units
from runner.analysis.verdicts.results import Result

# A phase is named if it holds this share of the change.
_MOST_OF_IT = 0.6


def typical(result: Result, part: Callable[[Start], float]) -> tuple[float, float] | None:
    """Its seconds on ref and on new. None for a case of another metric."""
    if not (starts := [each.starts for each in result.measurements if each.starts]):
        return None
    ref, new = (statistics.median(map(part, side)) for side in zip(*starts, strict=True))
    return ref, new


def apart(result: Result) -> dict[str, tuple[float, float]]:
    found = {
        "imports": typical(result, lambda each: each.imports),
        "set_up": typical(result, lambda each: each.set_up),
    }
    return {name: seconds for name, seconds in found.items() if seconds}


def apart_text(result: Result) -> str:
    return ", ".join(f"{name.replace('_', '-')} {_span(e)}" for name, e in apart(result).items())


def changed_phase(result: Result) -> Iterator[str]:
    """Phases nest, so of those that hold most of the change, the shortest says most."""
    sides = [side for each in result.measurements for side in each.starts or ()]
    holding = []
    for name in {name for each in sides for name in each.phases} if result.added else ():
        seconds = typical(result, lambda each: each.phases.get(name, 0))  # noqa: B023
        if seconds and (seconds[1] - seconds[0]) / result.added >= _MOST_OF_IT:
            holding.append((seconds, name))
    for seconds, name in sorted(holding)[:1]:
        yield f"most of the change is in the phase {name} of torch.compile: {_span(seconds)}"


def _span(seconds: tuple[float, float]) -> str:
    return " -> ".join(map(units.seconds, seconds))

"""What went before a first call, and which phase of compiling its change lies in."""

from collections.abc import Iterator

from runner.analysis.runs.metrics import PHASE
from runner.analysis.text import units
from runner.analysis.verdicts.results import Result

# A phase is named if it holds this share of the change.
_MOST_OF_IT = 0.6


def apart(result: Result) -> dict[str, tuple[float, float]]:
    names = result.gauged_names
    return {name: result.typical(name) for name in ("imports", "set_up") if name in names}


def apart_text(result: Result) -> str:
    spans = (f"{name} {_span(seconds)}" for name, seconds in apart(result).items())
    return ", ".join(spans).replace("_", "-")


def changed_phase(result: Result) -> Iterator[str]:
    """Phases nest, so of those that hold most of the change, the shortest says most."""
    phases = {name: result.typical(name) for name in result.gauged_names if name.startswith(PHASE)}
    holding = [
        ((ref, new), name)
        for name, (ref, new) in phases.items()
        if result.added and (new - ref) / result.added >= _MOST_OF_IT
    ]
    for seconds, name in sorted(holding)[:1]:
        yield f"most of the change is in the {name} of torch.compile: {_span(seconds)}"


def _span(seconds: tuple[float, float]) -> str:
    return " -> ".join(map(units.seconds, seconds))

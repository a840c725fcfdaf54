"""What is known of the memory that a call keeps."""

from collections.abc import Iterator

from runner.analysis.findings.culprit import Culprit
from runner.analysis.runs.metrics import AT, BY, CALLS, FRESH, INPUT
from runner.analysis.verdicts.results import Result

_KINDS = {
    "python": "Python's objects and arrays",
    "native": "blocks that native code took from malloc",
    "pages": "pages that bypass malloc",
    "device": "memory on the GPU",
}


def marks(result: Result, prefix: str) -> list[str]:
    """Of the side that keeps more."""
    side = result.added > 0
    names = (name for name in result.gauged_names if result.typical(name)[side])
    return sorted(name.removeprefix(prefix) for name in names if name.startswith(prefix))


def longest_run(result: Result) -> int:
    """Of calls. The runs before it made about as many again."""
    return round(max(taken.gauged.new[CALLS] for taken in result.measurements if taken.gauged))


def what_stays(result: Result) -> Iterator[str]:
    if not (gauges := marks(result, BY)):
        return
    if inputs := marks(result, INPUT):
        yield f"it never releases {' and '.join(inputs)}"
    else:
        places = "".join(f", allocated at {place}" for place in marks(result, AT)[:1])
        yield f"what stays are {_KINDS[gauges[0]]}{places}"
    how = "calls on fresh inputs" if marks(result, FRESH) else "repeated calls"
    yield f"it was still growing after {2 * longest_run(result):,} {how}"


def leak_of(result: Result) -> Culprit | None:
    if marks(result, INPUT):
        return Culprit(
            "an input is never released", told="A reference to an input is never released"
        )
    for place in marks(result, AT)[:1]:
        return Culprit(place, told=f"Memory that {place} allocates is never freed")
    return None

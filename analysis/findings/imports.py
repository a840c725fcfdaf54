"""The modules to which a slower import is put down."""

from collections.abc import Iterator

from runner.analysis.findings.culprit import Culprit
from runner.analysis.runs.metrics import LOADS, MODULE
from runner.analysis.text import units
from runner.analysis.verdicts.results import Result

# Of the change, for a module to be named, and to be its cause.
_NOTABLE, _LEADING = 0.1, 0.25
_MOST_NAMED = 4


def _changed(result: Result, share: float) -> list[tuple[str, float, float]]:
    """With their seconds on ref and on new, the largest part of the change first."""
    names = (name for name in result.gauged_names if name.startswith((MODULE, LOADS)))
    found = [(name, *result.typical(name)) for name in names if result.added]
    found.sort(key=lambda own: (own[1] - own[2]) / result.added)
    return [own for own in found if (own[2] - own[1]) / result.added >= share]


def changed_modules(result: Result) -> Iterator[str]:
    for name, ref, new in _changed(result, _NOTABLE)[:_MOST_NAMED]:
        if name.startswith(MODULE):
            times = f"{units.seconds(ref)} -> {units.seconds(new)}"
            yield f"the code of {name.removeprefix(MODULE)} itself takes {times}"
        else:
            module, _, importer = name.removeprefix(LOADS).partition(" ")
            by, side = f", from {importer}" if importer else "", "new" if new else "ref"
            cost = f"{units.seconds(new or ref)} with what it imports"
            yield f"only {side} loads {module}{by}: {cost}"


def slowest_module(result: Result) -> Culprit | None:
    for name, _, _ in _changed(result, _LEADING)[:1]:
        if name.startswith(MODULE):
            module = name.removeprefix(MODULE)
            return Culprit(module, told=f"The module {module} takes longer to load")
        module = name.removeprefix(LOADS).partition(" ")[0]
        return Culprit(module, told=f"The module {module} is newly loaded")
    return None

"""Changes in how a call is run: on how many cores, and in how many compiled graphs."""

from collections.abc import Iterator

from runner.analysis.findings.culprit import Culprit
from runner.analysis.runs.profiles import Diagnosis

# Cores that a call keeps busy: it runs in parallel from the first, and not below the second.
_PARALLEL, _SERIAL = 1.35, 1.15
NOT_PARALLEL = "no longer runs in parallel"


def _has_turned_serial(before: float, after: float) -> bool:
    return before >= _PARALLEL and 0 < after < _SERIAL


def _compiling(diagnosis: Diagnosis) -> Iterator[tuple[str, str]]:
    """What new has more of, and why."""
    ref, new = diagnosis.ref, diagnosis.new
    for what, before, after in (
        ("graph break", ref.graph_breaks, new.graph_breaks),
        ("recompilation", ref.recompilations, new.recompilations),
    ):
        # Releases word the same reason differently, so the count must have risen too.
        if sum(after.values()) > sum(before.values()):
            yield from ((what, why) for why in after if after[why] > before.get(why, 0))


def execution_changes(diagnosis: Diagnosis) -> Iterator[str]:
    ref, new = diagnosis.ref.busy_cores, diagnosis.new.busy_cores
    busy = f"it keeps {ref:.1f} cores busy on ref, and {new:.1f} on new"
    if _has_turned_serial(ref, new):
        yield f"{NOT_PARALLEL}: {busy}"
    elif _has_turned_serial(new, ref):
        yield f"now runs in parallel: {busy}"
    yield from (f"a new {what}: {why}" for what, why in _compiling(diagnosis))


def execution_culprit(diagnosis: Diagnosis) -> Culprit | None:
    for what, why in _compiling(diagnosis):
        return Culprit(f"a new {what}", told=f"A new {what}: {why}")
    if _has_turned_serial(diagnosis.ref.busy_cores, diagnosis.new.busy_cores):
        return Culprit(NOT_PARALLEL, told=f"It {NOT_PARALLEL}")
    return None

"""What the two sides did differently on one case."""

from collections import Counter
from collections.abc import Iterator, Mapping

from runner.analysis.findings.execution import execution_changes
from runner.analysis.findings.first_calls import changed_phase
from runner.analysis.findings.imports import changed_modules
from runner.analysis.findings.leaks import what_stays
from runner.analysis.findings.moved_time import moved_time
from runner.analysis.runs.profiles import Diagnosis
from runner.analysis.text import units
from runner.analysis.verdicts.results import Result

_MOST_NAMES = 6
_LONGEST_NAME = 90


def evidence_of(result: Result, diagnosis: Diagnosis | None) -> list[str]:
    if not diagnosis:
        return [*changed_phase(result), *changed_modules(result), *what_stays(result)]
    if result.case.metric.times_repeated_calls:
        return differences(diagnosis, result.ratio.value if result.ratio else None)
    return list(_calls("operators", diagnosis.ref.operators, diagnosis.new.operators))


def differences(diagnosis: Diagnosis, ratio: float | None) -> list[str]:
    """`ratio` is the case's time on new over its time on ref."""
    ref, new = diagnosis.ref, diagnosis.new
    moved = moved_time(ref, new, ratio) if ratio else None
    return [
        *execution_changes(diagnosis),
        *filter(None, [moved]),
        *_calls("operators", ref.operators, new.operators),
        *_calls("kernels", ref.kernels, new.kernels),
        *memory_differences(diagnosis),
    ]


def memory_differences(diagnosis: Diagnosis) -> Iterator[str]:
    ref, new = diagnosis.ref, diagnosis.new
    if diagnosis.differs_in_peak:
        before, after = units.size(ref.peak_bytes), units.size(new.peak_bytes)
        yield f"peak memory {before} on ref, {after} on new"
    if diagnosis.differs_in_faults:
        yield f"page faults per call {ref.page_faults:,} on ref, {new.page_faults:,} on new"


def _calls(what: str, ref: Mapping[str, int], new: Mapping[str, int]) -> Iterator[str]:
    for side, own, other in (("new", new, ref), ("ref", ref, new)):
        extra = Counter(own) - Counter(other)
        names = [
            units.clipped(name, _LONGEST_NAME) + (f" x{count}" if count > 1 else "")
            for name, count in extra.items()
        ]
        if len(names) > _MOST_NAMES:
            names[_MOST_NAMES:] = [f"and {len(names) - _MOST_NAMES} more"]
        if names:
            yield f"{what} only on {side}: {', '.join(names)}"

"""Whether a slowdown is probably code layout: the same work, by the same instructions, which the
linker has put elsewhere."""

from runner.analysis.runs.profiles import Diagnosis

# A small loop that comes to straddle two cache lines needs two fetches where it needed one.
MOST_FROM_LAYOUT = 2
# The share of the added time that must lie in functions that have only moved.
_IN_MOVED_CODE = 0.6


def is_layout(diagnosis: Diagnosis | None, ratio: float) -> bool:
    if not (diagnosis and diagnosis.same_calls and 1 < ratio < MOST_FROM_LAYOUT):
        return False
    ref, new = diagnosis.ref, diagnosis.new
    is_same_work = ref.operators == new.operators and not diagnosis.differs_in_memory
    # Time that goes to a function which ref has, but did not run, is other work.
    is_same_place = ref.moved > new.moved / MOST_FROM_LAYOUT
    added = ratio * new.moved - ref.moved
    return is_same_work and is_same_place and added > _IN_MOVED_CODE * (ratio - 1)

"""Whether a slowdown is probably code layout: the same work, by the same instructions, which the
linker has put elsewhere."""

from runner.analysis.runs.profiles import Diagnosis

# A small loop that comes to straddle two cache lines needs two fetches where it needed one.
MOST_FROM_LAYOUT = 2
# The share of the added time that must lie in functions that have only moved.
_IN_MOVED_CODE = 0.6
# Code that has moved can also slow what it calls. Where no changed code runs at all, it is enough
# that this share of the whole time lies in such functions.
_SOME_MOVED = 0.15


def is_layout(diagnosis: Diagnosis | None, ratio: float) -> bool:
    if not (diagnosis and diagnosis.same_calls and 1 < ratio < MOST_FROM_LAYOUT):
        return False
    ref, new = diagnosis.ref, diagnosis.new
    is_same_work = ref.operators == new.operators and not diagnosis.differs_in_memory
    # Time that goes to a function which ref has, but did not run, is other work.
    is_same_place = ref.moved > new.moved / MOST_FROM_LAYOUT
    has_moved = ratio * new.moved - ref.moved > _IN_MOVED_CODE * (ratio - 1)
    has_moved |= diagnosis.same_code and new.moved >= _SOME_MOVED
    return is_same_work and is_same_place and has_moved

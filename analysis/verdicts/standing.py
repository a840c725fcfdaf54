"""What one case means for the gate."""

from dataclasses import dataclass
from enum import Enum, auto

from runner.analysis.verdicts.decision import Verdict

_LARGE = 1.25


@dataclass(frozen=True)
class Ratio:
    """new / ref, with its 95% interval."""

    value: float
    low: float
    high: float


class Standing(Enum):
    # Slower and not accepted, or failing or wrong on new.
    REGRESSED = auto()
    # It looks like a regression, which is neither confirmed nor ruled out.
    SUSPECT = auto()
    # It has a verdict, or at least its measurements rule out a large slowdown.
    ANSWERED = auto()
    # It has no answer, but more measuring could give one.
    OPEN = auto()
    # It has no answer, and can have none: ref fails on it, for example.
    UNANSWERABLE = auto()
    # Nothing was asked of it, as of a benchmark that only new has.
    UNASKED = auto()


def large_change(threshold: float) -> float:
    """The ratio from which a change is large: 1.25, and twice the threshold."""
    return max(_LARGE, (1 + threshold) ** 2)


def standing_of(
    verdict: Verdict, ratio: Ratio | None, threshold: float, accepted_up_to: float = 0
) -> Standing:
    """Of a case that ran on both sides, or that has yet to."""
    is_accepted = ratio is not None and ratio.value <= accepted_up_to
    if verdict is Verdict.SLOWER and not is_accepted:
        return Standing.REGRESSED
    if verdict is not Verdict.UNDECIDED:
        return Standing.ANSWERED
    if ratio is None:
        return Standing.OPEN
    large = large_change(threshold)
    if (ratio.value > large or ratio.low > 1 + threshold) and not is_accepted:
        return Standing.SUSPECT
    return Standing.ANSWERED if ratio.high <= max(large, accepted_up_to) else Standing.OPEN

"""Which native functions account for a change in a call's time."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, product

from runner.analysis.runs.profiles import Diagnosis, NativeFunction, Profile
from runner.analysis.verdicts.layout import MOST_FROM_LAYOUT

PYTHON = "the Python interpreter"
_INTERPRETER = re.compile(r"(lib)?python[\d.]*[a-z]?(\.so[\d.]*)?")
_MOST_NAMED = 3
# A profile has hundreds of functions, and its samples are not quite independent.
_STANDARD_ERRORS = 4
# A GPU times its kernels, but only in one call. Their shares are trusted like so many samples.
_WORTH_OF_A_TRACE = 1000
# Shares of the time that was added: what a place needs to be named, and what all named ones need.
_EACH, _TOGETHER = 0.15, 0.5
# The share of the faster side's call that makes a place worth naming for that side.
_MAJOR = 0.2
_UNNAMED = "unnamed code"
_BYTECODE = re.compile("_PyEval_EvalFrame|_TAIL_CALL_")
_CACHE_LINE = 64
_PLACEMENT = (
    "; it kept its size but moved within a cache line, which can change its speed; "
    f"to rule that out, compile both sides with -falign-functions={_CACHE_LINE}"
)


@dataclass(frozen=True)
class _Code:
    """Some code in a library, or with no `library`, a whole one."""

    name: str
    library: str = ""

    @property
    def is_function(self) -> bool:
        return bool(self.library) and self.name != _UNNAMED


@dataclass(frozen=True)
class Shares:
    """A place's shares of a call on the faster side, and on the side that is `factor` slower."""

    fast: float
    slow: float
    factor: float

    @property
    def added(self) -> float:
        """The time that it takes more on the slower side, in calls of the faster side."""
        return self.factor * self.slow - self.fast

    def is_real(self, fast_samples: int, slow_samples: int) -> bool:
        """Whether that is beyond sampling noise."""
        errors = _error(self.fast, fast_samples), self.factor * _error(self.slow, slow_samples)
        return abs(self.added) > _STANDARD_ERRORS * math.hypot(*errors)


@dataclass(frozen=True)
class _Change(Shares):
    place: _Code

    @property
    def has_left(self) -> bool:
        """It held a major share of the faster call, and takes at most half that time now."""
        return self.fast >= _MAJOR and -self.added >= self.fast / 2


def moved_time(ref: Profile, new: Profile, ratio: float) -> str | None:
    """None where no few functions or libraries account for the change, beyond sampling noise."""
    if not (ratio := _ratio_of_profiles(ref, new, ratio)):
        return None
    is_slower = ratio > 1
    fast, slow, factor = (ref, new, ratio) if is_slower else (new, ref, 1 / ratio)
    for place_of in (_function, _library):
        changes = _changes(fast, slow, factor, place_of)
        added = factor - 1 - sum(change.added for change in changes if change.added < 0)
        grown = [change for change in changes if change.added >= _EACH * added][:_MOST_NAMED]
        left = [change for change in reversed(changes) if change.has_left]
        if sum(change.added for change in grown) > _TOGETHER * added and not _stripped(grown, left):
            sentence = _sentence(grown, left[:_MOST_NAMED], is_slower)
            may_be_placement = factor <= MOST_FROM_LAYOUT and _is_one_function(grown, left)
            has_shifted = may_be_placement and _shifted(grown[0].place, ref, new)
            return sentence + _PLACEMENT if has_shifted else sentence
    return None


def slowest_native(diagnosis: Diagnosis, ratio: float) -> NativeFunction | None:
    """The function of new that gained most, of a library that was rebuilt if any did enough.

    What compiled code asks of the interpreter or the allocator counts as theirs, so a small share
    will do, unless running bytecode gained more.
    """
    ref, new = diagnosis.ref, diagnosis.new
    if (factor := _ratio_of_profiles(ref, new, ratio)) <= 1:
        return None
    changes = _changes(ref, new, factor, _function)
    left = [change for change in changes if change.has_left]
    bytecode = Shares(_in_bytecode(ref), _in_bytecode(new), factor).added
    for change in sorted(changes, key=lambda change: change.place.library not in diagnosis.rebuilt):
        share = _EACH / 2 if change.place.library in diagnosis.rebuilt else _TOGETHER
        is_enough = change.added > max(share * (factor - 1), bytecode)
        if is_enough and change.place.is_function and not _stripped([change], left):
            return next(found for found in new.functions if _function(found) == change.place)
    return None


def _in_bytecode(profile: Profile) -> float:
    return sum(function.share for function in profile.functions if _BYTECODE.match(function.name))


def _ratio_of_profiles(ref: Profile, new: Profile, ratio: float) -> float:
    """That of the time of which they hold shares. It is 0 if they can tell nothing."""
    if not (ref.functions and new.functions):
        return 0
    if not (ref.kernel_seconds and new.kernel_seconds):
        return ratio
    in_kernels = new.kernel_seconds / ref.kernel_seconds
    is_in_launching = ratio == 1 or math.log(in_kernels) / math.log(ratio) < _TOGETHER
    return 0 if is_in_launching else in_kernels


def _function(function: NativeFunction) -> _Code:
    """The interpreter's own functions would tell nothing of the Python code that it runs."""
    if _INTERPRETER.fullmatch(function.library):
        return _library(function)
    return _Code(function.name or _UNNAMED, function.library)


def _library(function: NativeFunction) -> _Code:
    if _INTERPRETER.fullmatch(function.library):
        return _Code(PYTHON)
    return _Code(function.library)


def _changes(
    fast: Profile, slow: Profile, factor: float, place_of: Callable[[NativeFunction], _Code]
) -> list[_Change]:
    """Those beyond sampling noise, from the most time added to the most time saved."""
    shares: dict[_Code, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for index, profile in enumerate((fast, slow)):
        for function in profile.functions:
            shares[place_of(function)][index] += function.share
    changes = (_Change(a, b, factor, place) for place, (a, b) in shares.items())
    real = (change for change in changes if change.is_real(fast.samples, slow.samples))
    return sorted(real, key=lambda change: -change.added)


def _error(share: float, samples: int) -> float:
    """The standard error of a share. One more sample for and against keeps it above zero."""
    samples = samples or _WORTH_OF_A_TRACE
    share = (share * samples + 1) / (samples + 2)
    return math.sqrt(share * (1 - share) / samples)


def _stripped(grown: Sequence[_Change], left: Sequence[_Change]) -> bool:
    """Whether the time may only seem to move, as one side's library lacks the symbols."""
    places = ((one.place, other.place) for one, other in product(grown, left))
    return any(a.library == b.library and _UNNAMED in (a.name, b.name) for a, b in places)


def _is_one_function(grown: Sequence[_Change], left: Sequence[_Change]) -> bool:
    first, *others = grown
    return not (left or others) and first.fast >= _MAJOR and first.place.is_function


def _shifted(place: _Code, *profiles: Profile) -> bool:
    ref, new = (
        next((found for found in side.functions if _function(found) == place), None)
        for side in profiles
    )
    return bool(ref and new and ref.size == new.size and (ref.start - new.start) % _CACHE_LINE)


def _sentence(grown: Sequence[_Change], left: Sequence[_Change], is_slower: bool) -> str:
    if left:
        on_ref, on_new = (left, grown) if is_slower else (grown, left)
        return f"time moved from {_listed(on_ref)} to {_listed(on_new)}"
    if _is_one_function(grown, left):
        return f"the same function got {'slower' if is_slower else 'faster'}: {_listed(grown)}"
    if is_slower:
        return f"most of the added time is in {_listed(grown)}"
    return f"most of the saved time was in {_listed(grown)}"


def _listed(changes: Sequence[_Change]) -> str:
    """Neighbours in one library name it once."""
    return " and ".join(
        " and ".join(change.place.name for change in own) + (f" ({library})" if library else "")
        for library, own in groupby(changes, lambda change: change.place.library)
    )

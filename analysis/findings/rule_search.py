"""Finds the shortest condition that separates some cases from the others.

"Shortest" is meant in bits: those that name the rule's terms, plus those that list the cases it
gets wrong. A term is added only if it saves more than it costs, which keeps chance patterns out.
Sets of cases are integers with a bit per case.
"""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from analysis.findings.features import is_number
from analysis.findings.rules import Among, Bound, Features, Rule, Term
from analysis.runs.cases import Argument

_MOST_TERMS = 4
_BEAM = 24
_MOST_LIMITS = 48
_MOST_SUBSET_VALUES = 8
# Inside a rule about one case in 32 may be unchanged: a class is meant to be pure.
_BITS_PER_STRAY = 5.0


@dataclass(frozen=True)
class _Candidate:
    term: Term
    members: int
    bits: float


class _Draft(NamedTuple):
    """A rule in the making. `bits` are those of its terms, and `length` adds its errors'."""

    length: float
    bits: float
    members: int
    chosen: tuple[_Candidate, ...]


class RuleSearch:
    def __init__(self, cases: Sequence[Features]) -> None:
        self._cases = cases
        self._candidates: list[_Candidate] = []
        names = dict.fromkeys(name for each in cases for name in each)
        for rank, name in enumerate(names):
            by_value: dict[Argument, int] = {}
            for index, each in enumerate(cases):
                if name in each:
                    by_value[each[name]] = by_value.get(each[name], 0) | 1 << index
            terms = _bounds if all(map(is_number, by_value)) else _subsets
            # Later features cost a little more, so that the plainest one wins a tie.
            self._candidates += terms(name, by_value, 2 + math.log2(1 + rank) / 2)

    def members(self, rule: Rule) -> int:
        return sum(rule.holds(each) << index for index, each in enumerate(self._cases))

    def fit(self, changed: int, unchanged: int) -> Rule | None:
        """The best rule for one class of the `changed`, or None if listing them is shorter."""
        known = changed | unchanged
        total, positives = known.bit_count(), changed.bit_count()

        def draft(members: int, bits: float, chosen: tuple[_Candidate, ...]) -> _Draft:
            inside, hits = members.bit_count(), (members & changed).bit_count()
            within = _BITS_PER_STRAY * (inside - hits) + 0.05 * hits
            errors = within + _listing(total - inside, positives - hits)
            return _Draft(bits + errors, bits, members, chosen)

        best_bits, best = _listing(total, positives), None
        beam = [draft(known, 0.0, ())]
        for _ in range(_MOST_TERMS + 1):
            if beam and beam[0].length < best_bits:
                best_bits, best = beam[0].length, beam[0].chosen
            longer: dict[int, tuple[float, tuple[_Candidate, ...]]] = {}
            for _, spent, members, chosen in beam:
                for each in self._candidates if members & unchanged else ():
                    narrowed, bits = members & each.members, spent + each.bits
                    is_cheapest = bits < longer.get(narrowed, (best_bits,))[0]
                    if narrowed != members and narrowed & changed and is_cheapest:
                        longer[narrowed] = bits, (*chosen, each)
            beam = _most_promising([draft(k, *rest) for k, rest in longer.items()], changed, total)
        if best is None:
            return None
        return Rule(self._tidied([each.term for each in best], changed, unchanged))

    def _tidied(self, terms: list[Term], changed: int, unchanged: int) -> tuple[Term, ...]:
        """Each limit moved to the roundest number between the cases that decide it."""
        for index, term in enumerate(terms):
            if isinstance(term, Bound):
                others = self.members(Rule((*terms[:index], *terms[index + 1 :])))
                values = (self._values(term, others & each) for each in (changed, unchanged))
                terms[index] = _best_limit(term, *values)
        order = list(dict.fromkeys(each.term.feature for each in self._candidates))
        return tuple(sorted(terms, key=lambda term: order.index(term.feature)))

    def _values(self, term: Bound, members: int) -> list[float]:
        values = (each.get(term.feature) for n, each in enumerate(self._cases) if members >> n & 1)
        return [each for each in values if isinstance(each, int | float)]


def _most_promising(drafts: list[_Draft], changed: int, total: int) -> list[_Draft]:
    """The shortest so far, and those that tell the most, which further terms may make pure."""
    positives = changed.bit_count()

    def telling(draft: _Draft) -> float:
        inside, hits = draft.members.bit_count(), (draft.members & changed).bit_count()
        if hits * total <= positives * inside:
            return math.inf
        return draft.bits + _listing(inside, hits) + _listing(total - inside, positives - hits)

    drafts.sort(key=lambda each: each.length)
    return drafts[: _BEAM // 2] + sorted(drafts[_BEAM // 2 :], key=telling)[: _BEAM // 2]


def _listing(total: int, chosen: int) -> float:
    """The bits that say how many of `total` cases are meant, and which."""
    ways = math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
    return ways / math.log(2) + 2 * math.log2(1 + min(chosen, total))


def _subsets(name: str, by_value: dict[Argument, int], bits: float) -> Iterator[_Candidate]:
    values = sorted(by_value, key=str)
    few = len(values) <= _MOST_SUBSET_VALUES
    for size in range(1, len(values)):
        if few or size in (1, 2, len(values) - 1):
            # The second part makes a rule name only the values that were seen to change.
            cost = bits + math.log2(math.comb(len(values), min(size, 2))) + 0.01 * size
            for subset in itertools.combinations(values, size):
                yield _Candidate(Among(name, subset), sum(by_value[each] for each in subset), cost)


def _bounds(name: str, by_value: dict[Argument, int], bits: float) -> Iterator[_Candidate]:
    values = sorted(each for each in by_value if isinstance(each, int | float))
    everything, below = sum(by_value.values()), 0
    spacing = math.ceil(len(values) / _MOST_LIMITS)
    for index, value in enumerate(values):
        if index and (index % spacing == 0 or index == 1):
            cost = bits + math.log2(min(len(values), 16))
            yield _Candidate(Bound(name, True, value), everything - below, cost)
            yield _Candidate(Bound(name, False, value), below, cost)
        below |= by_value[value]


def _best_limit(term: Bound, changed: list[float], unchanged: list[float]) -> Bound:
    high, low = (changed, unchanged) if term.above else (unchanged, changed)
    high, low, values = sorted(high), sorted(low), sorted({*changed, *unchanged})
    if len(values) < 2:
        return term

    def misplaced(gap: tuple[float, float]) -> int:
        return bisect.bisect_left(high, gap[1]) + len(low) - bisect.bisect_left(low, gap[1])

    gap = min(itertools.pairwise(values), key=misplaced)
    return Bound(term.feature, term.above, _roundest(*gap), gap)


def _roundest(low: float, high: float) -> float:
    """A number in (low, high] near their middle: a power of two, or else one with few digits."""
    if low < 1 or not isinstance(high, int):
        return high
    middle = math.sqrt(low * high)
    digits = len(str(high))
    powers = [2**n for n in range(high.bit_length())]
    powers.sort(key=lambda each: abs(math.log(each / middle)))
    options = [*powers[:2], *(int(round(middle, n - digits)) for n in range(1, digits + 1))]
    return next((each for each in options if low < each <= high), high)

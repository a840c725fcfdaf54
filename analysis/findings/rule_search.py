"""Finds the shortest condition that separates some cases from the others.

"Shortest" is meant in bits: those that name the rule's terms, plus those that list the cases it
gets wrong. A term is added only if it saves more than it costs, which keeps chance patterns out.
Sets of cases are integers with a bit per case.
"""

import bisect
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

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

        def length(members: int) -> float:
            inside, hits = members.bit_count(), (members & changed).bit_count()
            return (
                _BITS_PER_STRAY * (inside - hits)
                + 0.05 * hits
                + _listing(total - inside, positives - hits)
            )

        best_bits, best = _listing(total, positives), None
        beam: list[tuple[float, float, int, tuple[_Candidate, ...]]] = [
            (length(known), 0.0, known, ())
        ]
        for _ in range(_MOST_TERMS + 1):
            if beam and beam[0][0] < best_bits:
                best_bits, best = beam[0][0], beam[0][3]
            longer: dict[int, tuple[float, tuple[_Candidate, ...]]] = {}
            for _, spent, members, chosen in beam:
                for each in self._candidates if members & unchanged else ():
                    narrowed, bits = members & each.members, spent + each.bits
                    is_cheapest = bits < longer.get(narrowed, (best_bits,))[0]
                    if narrowed != members and narrowed & changed and is_cheapest:
                        longer[narrowed] = bits, (*chosen, each)
            beam = _most_promising(longer, changed, total, length)
        if best is None:
            return None
        return Rule(self._tidied([each.term for each in best], changed, unchanged))

    def _tidied(self, terms: list[Term], changed: int, unchanged: int) -> tuple[Term, ...]:
        """Each limit moved to the roundest number between the cases that decide it."""
        for index, term in enumerate(terms):
            if isinstance(term, Bound):
                others = self.members(Rule((*terms[:index], *terms[index + 1 :])))
                terms[index] = _best_limit(
                    term,
                    self._values(term, others & changed),
                    self._values(term, others & unchanged),
                )
        order = list(dict.fromkeys(each.term.feature for each in self._candidates))
        return tuple(sorted(terms, key=lambda term: order.index(term.feature)))

    def _values(self, term: Bound, members: int) -> list[float]:
        values = (each.get(term.feature) for n, each in enumerate(self._cases) if members >> n & 1)
        return [each for each in values if isinstance(each, int | float)]


def _most_promising(
    rules: dict[int, tuple[float, tuple[_Candidate, ...]]],
    changed: int,
    total: int,
    length: Callable[[int], float],
) -> list[tuple[float, float, int, tuple[_Candidate, ...]]]:
    """The shortest so far, and those that tell the most, which further terms may make pure."""
    positives = changed.bit_count()

    def telling(entry: tuple[float, float, int, object]) -> float:
        inside, hits = entry[2].bit_count(), (entry[2] & changed).bit_count()
        if hits * total <= positives * inside:
            return math.inf
        return entry[1] + _listing(inside, hits) + _listing(total - inside, positives - hits)

    entries = [
        (bits + length(members), bits, members, chosen) for members, (bits, chosen) in rules.items()
    ]
    entries.sort(key=lambda entry: entry[0])
    return entries[: _BEAM // 2] + sorted(entries[_BEAM // 2 :], key=telling)[: _BEAM // 2]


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
    gap = min(
        itertools.pairwise(values),
        key=lambda gap: (
            bisect.bisect_left(high, gap[1]) + len(low) - bisect.bisect_left(low, gap[1])
        ),
    )
    return Bound(term.feature, term.above, _roundest(*gap), gap)


def _roundest(low: float, high: float) -> float:
    """A number in (low, high] near their middle: a power of two, or else one with few digits."""
    if low < 1 or not isinstance(high, int):
        return high
    middle = math.sqrt(low * high)
    digits = len(str(high))
    powers = sorted(
        (2**n for n in range(high.bit_length())), key=lambda n: abs(math.log(n / middle))
    )
    options = [*powers[:2], *(int(round(middle, n - digits)) for n in range(1, digits + 1))]
    return next((each for each in options if low < each <= high), high)

"""Chooses further cases that sharpen the rules of the slowdowns, and then test them."""

import itertools
import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from analysis.findings.features import features
from analysis.findings.finding import Finding, Kind
from analysis.findings.rules import Bound, Features, Rule, Term
from analysis.reports.summary import Summary
from analysis.runs.cases import PATTERNS, Case, Origin
from analysis.runs.run_folder import RunWriter
from runner.suites.api import DoesNotApply
from runner.suites.fuzzer import Fuzzer
from runner.suites.space import MAX_ALLOCATED

_MOST_FINDINGS = 4
_MOST_ROUNDS = 4
_POOL = 2500
# Fresh cases per round: inside a rule, just outside each of its terms, and within a limit's gap.
_INSIDE, _NEAR_MISSES, _IN_GAP = 8, 5, 3
_CHECKS = 7
_SHARP = 1.5


def hunt(
    writer: RunWriter,
    fuzzers: Sequence[Fuzzer],
    measure: Callable[[Origin], bool],
    late: float = math.inf,
) -> bool:
    """`measure` takes the run's cases of one origin. Both return False when time runs out.

    From the time `late`, rules are tested as they are, and not sharpened any more.
    """
    run = writer.run
    pools = {(each.operator.name, each.device): _HuntingPool(each, run.cases) for each in fuzzers}

    def slowdowns() -> list[tuple[_HuntingPool, Finding]]:
        slower = (each for each in Summary(run).findings if each.kind is Kind.SLOWER)
        found = [
            (pools[each.op, each.device], each)
            for each in slower
            if (each.op, each.device) in pools
        ]
        return found[:_MOST_FINDINGS]

    def take(origin: Origin, cases: Iterator[Case]) -> bool:
        for case in cases:
            if case.id not in run.cases:
                writer.append(case)
        return measure(origin)

    if not pools or not slowdowns():
        return True
    # A resumed run that had begun to check its rules must not change them.
    if any(each.origin is Origin.CHECK for each in run.cases.values()):
        return measure(Origin.CHECK)
    settled: set[tuple[str, str, str]] = set()
    for number in range(_MOST_ROUNDS):
        if time.monotonic() >= late:
            break
        # A rule that a round left as it was, with sharp limits, needs no more.
        unsettled = [(g, f) for g, f in slowdowns() if (f.op, f.device, f.condition) not in settled]
        settled |= {(f.op, f.device, f.condition) for _, f in unsettled if _is_sharp(f.rule)}
        probes = (
            case for g, f in unsettled for case in g.probes(f, vary=number == 0 or not f.rule)
        )
        if not take(Origin.HUNTED, probes):
            return False
    checks = (case for pool, each in slowdowns() if each.rule for case in pool.checks(each.rule))
    return take(Origin.CHECK, checks)


def _bounds(rule: Rule | None) -> Iterator[Bound]:
    terms = (term for each in (rule.conjunctions if rule else ()) for term in each.terms)
    return (term for term in terms if isinstance(term, Bound))


def _is_sharp(rule: Rule | None) -> bool:
    return all(
        high <= max(_SHARP * low, low + 1) for low, high in (each.gap for each in _bounds(rule))
    )


class _HuntingPool:
    """Where to hunt for one operator on one device."""

    def __init__(self, fuzzer: Fuzzer, taken: dict[str, Case]) -> None:
        self._fuzzer, self._taken = fuzzer, taken
        self._pools: dict[Origin, list[tuple[Case, Features]]] = {}

    def probes(self, finding: Finding, vary: bool) -> Iterator[Case]:
        """Cases whose outcome could change the rule."""
        slow = finding.simplest.case
        if vary:
            yield from self._rebuilt(slow, self._variations(slow))
        if not (rule := finding.rule):
            return
        yield from self._fresh(_INSIDE, rule.holds)
        for conjunction in rule.conjunctions:
            for term in conjunction.terms:
                rest = Rule(tuple(each for each in conjunction.terms if each is not term))
                yield from self._near(term, rest, slow)

    def checks(self, rule: Rule) -> Iterator[Case]:
        yield from self._fresh(_CHECKS, rule.holds, Origin.CHECK)
        yield from self._fresh(_CHECKS, lambda each: not rule.holds(each), Origin.CHECK)

    def _near(self, term: Term, rest: Rule, slow: Case) -> Iterator[Case]:
        """Cases that meet the rest of the rule but not this term, and ones that bisect its gap."""
        yield from self._fresh(_NEAR_MISSES, lambda each: rest.holds(each) and not term.holds(each))
        if not isinstance(term, Bound) or term.gap[0] < 1:
            return
        low, high = term.gap
        cuts = [low * (high / low) ** (step / (_IN_GAP + 1)) for step in range(1, _IN_GAP + 1)]
        if term.feature == "numel" and high > _SHARP * low:
            yield from self._rebuilt(slow, (self._resized(slow, each) for each in cuts))
        edges = [low + 1, *(math.sqrt(a * b) for a, b in itertools.pairwise(cuts)), high]
        for start, end in itertools.pairwise(edges):
            within = Rule(
                (*rest.terms, Bound(term.feature, True, start), Bound(term.feature, False, end))
            )
            yield from self._fresh(1, within.holds)

    def _fresh(
        self, count: int, wanted: Callable[[Features], bool], origin: Origin = Origin.HUNTED
    ) -> Iterator[Case]:
        if origin not in self._pools:
            pool = self._pools[origin] = []
            for index in range(_POOL):
                with suppress(DoesNotApply):
                    pool.append((case := self._fuzzer.case(index, origin), features(case)))
            random.Random(self._fuzzer.seed).shuffle(pool)  # Or the dtypes would come in turn.
        unused = (
            case
            for case, each in self._pools[origin]
            if wanted(each) and case.id not in self._taken
        )
        return itertools.islice(unused, count)

    def _variations(self, case: Case) -> Iterator[dict[str, Any]]:
        """Changes of one parameter each, within what the user asked to have measured."""
        fuzzer, x = self._fuzzer, case.x
        yield from ({"dtype": each} for each in fuzzer.dtypes)
        yield from ({"values": each} for each in PATTERNS if fuzzer.space.has_patterns)
        yield from ({"threads": each} for each in fuzzer.threads)
        plain = {"steps": [1] * x.ndim, "order": list(range(x.ndim))}
        yield from (
            plain,
            plain | {"steps": [2] * x.ndim},
            plain | {"order": list(range(x.ndim))[::-1]},
        )
        yield from (
            self._resized(case, x.numel * each) for each in (1 / 64, 1 / 8, 1 / 2, 2, 8, 64)
        )
        for name, value in case.args.items():
            if isinstance(value, bool):
                yield {name: not value}
            elif isinstance(value, int):
                yield from ({name: each} for each in (value // 8, value - 1, value + 1, value * 8))

    def _resized(self, case: Case, numel: float) -> dict[str, Any]:
        """Scales the largest dimension."""
        shape, space = list(case.x.shape), self._fuzzer.space
        if self._fuzzer.shapes or not shape or not space.min_numel <= numel <= space.max_numel:
            return {}
        shape[shape.index(max(shape))] = max(1, round(max(shape) * numel / case.x.numel))
        return {"shape": shape}

    def _rebuilt(self, case: Case, changes: Iterator[dict[str, Any]]) -> Iterator[Case]:
        for change in changes:
            with suppress(DoesNotApply):
                rebuilt = self._fuzzer.build(case.seed, case.params() | change, Origin.HUNTED)
                if rebuilt.x.allocated <= max(MAX_ALLOCATED, case.x.allocated):
                    yield rebuilt

"""Whether findings name the condition under which a regression was planted."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from analysis.findings.features import features
from analysis.findings.finding import Finding, Kind
from analysis.findings.rules import Among, Bound, Features, Rule, Term
from analysis.reports.summary import Summary
from analysis.runs.run_folder import read_run
from benchmarks.harness import NUMPY, Figure, Workspace, python_with, say, share
from benchmarks.planting import planted_pair
from runner.settings import Settings
from runner.suites.selection import select
from runner.suites.space import log_uniform

OPERATOR = "argmax"
# Each feature as the planted wrapper reads it from the call.
_AS_CODE = {
    "dtype": "x.dtype.name",
    "contiguous": "x.flags.c_contiguous",
    "ndim": "x.ndim",
    "dim": "kwargs['axis']",
    "numel": "x.size",
    "size(dim)": "x.shape[kwargs['axis']]",
    "stride(dim)": "x.strides[kwargs['axis']] // x.itemsize",
    "alignment of size(dim)": "x.shape[kwargs['axis']] & -x.shape[kwargs['axis']]",
}


@dataclass(frozen=True)
class Score:
    precision: float
    recall: float
    limits_are_near: bool

    @property
    def passes(self) -> bool:
        return min(self.precision, self.recall) >= 0.9 and self.limits_are_near


def fresh_cases(seed: int) -> list[Features]:
    settings = Settings.of(library="numpy", ops=(OPERATOR,), cases=3000, seed=-1 - seed)
    return [features(each) for each in select(settings).cases(["cpu"], say)]


def random_rule(rng: random.Random, population: Sequence[Features]) -> Rule:
    """One to three terms that cover 5% to 70% of the space. Each one excludes a fair part."""
    dtypes = sorted({str(each["dtype"]) for each in population})
    count = rng.randint(1, 3)

    def cover(terms: Sequence[Term]) -> float:
        return sum(map(Rule(tuple(terms)).holds, population)) / len(population)

    while True:
        options: list[Term] = [
            Among("dtype", tuple(rng.sample(dtypes, rng.randint(1, 3)))),
            Among("contiguous", (rng.random() < 0.5,)),
            Bound("ndim", rng.random() < 0.5, rng.choice([2, 3])),
            Bound("dim", rng.random() < 0.5, 1),
            Bound("numel", rng.random() < 0.5, log_uniform(rng, 100, 500_000)),
            Bound("size(dim)", rng.random() < 0.5, log_uniform(rng, 8, 10_000)),
            Bound("stride(dim)", rng.random() < 0.5, 2),
            Bound("alignment of size(dim)", rng.random() < 0.5, rng.choice([2, 4, 8])),
        ]
        terms = rng.sample(options, count)
        without = (cover([other for other in terms if other != each]) for each in terms)
        if 0.05 <= cover(terms) <= 0.7 and all(cover(terms) < 0.8 * each for each in without):
            return Rule(tuple(terms))


def score(planted: Rule, findings: Sequence[Finding], population: Sequence[Features]) -> Score:
    """Of the first slowdown that is reported."""
    found = next((each.rule for each in findings if each.kind is Kind.SLOWER), None)
    if found is None:
        return Score(0, 0, False)
    both = sum(planted.holds(each) and found.holds(each) for each in population)
    limits = {
        (each.feature, each.above): each.limit for each in found.terms if isinstance(each, Bound)
    }
    near = all(
        0.5 <= limits.get((each.feature, each.above), 0) / each.limit <= 2
        for each in planted.terms
        if isinstance(each, Bound) and each.feature in ("numel", "size(dim)")
    )
    return Score(
        both / max(1, sum(map(found.holds, population))),
        both / sum(map(planted.holds, population)),
        near,
    )


def _as_code(term: Term) -> str:
    if isinstance(term, Among):
        return f"{_AS_CODE[term.feature]} in {term.values!r}"
    return f"({_AS_CODE[term.feature]}) {'>=' if term.above else '<'} {term.limit}"


def rules(work: Workspace) -> Iterator[Figure]:
    rng, population, passed = random.Random(work.seed), fresh_cases(work.seed), 0
    for number in range(20):
        planted = random_rule(rng, population)
        slowdown = {f"numpy.{OPERATOR}": (0.5, " and ".join(map(_as_code, planted.terms)))}
        sides = planted_pair(python_with(NUMPY), work.new_folder("planted"), slowdown)
        run = work.e2e(*sides, "--op", OPERATOR, seed=number)
        findings = Summary(read_run(run.folder)).findings
        result = score(planted, findings, population)
        found = [each.condition for each in findings]
        say(f"{run.seconds:.0f} s: planted {planted}; found {found}; {result}")
        passed += result.passes
    yield Figure(
        "Planted conditions that are named", share(passed, 20), "at least 17", passed >= 17
    )

"""Whether findings name the condition under which a regression was planted."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.harness import NUMPY, Figure, Workspace, python_with, say, share
from benchmarks.planting import planted_pair
from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.findings.summary import Summary
from runner.analysis.findings.wording import region_text
from runner.analysis.runs.regions import Condition, Conditions, Features, Relation, all_hold
from runner.analysis.runs.run_folder import read_run
from runner.settings import Settings
from runner.sources.fuzzed.space import log_uniform
from runner.sources.selection import select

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
    return [each.features for each in select(settings).cases(["cpu"], say)]


def random_rule(rng: random.Random, population: Sequence[Features]) -> Conditions:
    """One to three conditions that cover 5% to 70% of the space. Each excludes a fair part."""
    dtypes = sorted({str(each["dtype"]) for each in population})
    count = rng.randint(1, 3)

    def cover(conditions: Conditions) -> float:
        return sum(all_hold(conditions, each) for each in population) / len(population)

    def bound(feature: str, limit: int) -> Condition:
        return Condition(feature, rng.choice([Relation.AT_LEAST, Relation.BELOW]), limit)

    while True:
        options = [
            Condition("dtype", Relation.AMONG, tuple(rng.sample(dtypes, rng.randint(1, 3)))),
            Condition("contiguous", Relation.AMONG, (rng.random() < 0.5,)),
            bound("ndim", rng.choice([2, 3])),
            bound("dim", 1),
            bound("numel", log_uniform(rng, 100, 500_000)),
            bound("size(dim)", log_uniform(rng, 8, 10_000)),
            bound("stride(dim)", 2),
            bound("alignment of size(dim)", rng.choice([2, 4, 8])),
        ]
        rule = tuple(rng.sample(options, count))
        without = (cover(tuple(other for other in rule if other != each)) for each in rule)
        if 0.05 <= cover(rule) <= 0.7 and all(cover(rule) < 0.8 * each for each in without):
            return rule


def score(
    planted: Conditions, findings: Sequence[Finding], population: Sequence[Features]
) -> Score:
    """Of the first slowdown that is reported."""
    found = next((each.conditions for each in findings if each.kind is Kind.SLOWER), None)
    if found is None:
        return Score(0, 0, False)
    meant, named = ([all_hold(rule, each) for each in population] for rule in (planted, found))
    both = sum(one and other for one, other in zip(meant, named, strict=True))
    limits = _size_limits(found)
    near = all(0.5 <= limits.get(k, 0) / limit <= 2 for k, limit in _size_limits(planted).items())
    return Score(both / max(1, sum(named)), both / sum(meant), near)


def _size_limits(rule: Conditions) -> dict[tuple[str, Relation], float]:
    return {
        (each.feature, each.test): each.value
        for each in rule
        if each.feature in ("numel", "size(dim)") and not isinstance(each.value, tuple)
    }


def _as_code(condition: Condition) -> str:
    return f"({_AS_CODE[condition.feature]}) {condition.test} {condition.value!r}"


def rules(work: Workspace) -> Iterator[Figure]:
    rng, population, passed = random.Random(work.seed), fresh_cases(work.seed), 0
    for number in range(20):
        planted = random_rule(rng, population)
        slowdown = {f"numpy.{OPERATOR}": (0.5, " and ".join(map(_as_code, planted)))}
        sides = planted_pair(python_with(NUMPY), work.new_folder("planted"), slowdown)
        run = work.e2e(*sides, "--op", OPERATOR, seed=number)
        findings = Summary(read_run(run.folder)).findings
        result = score(planted, findings, population)
        found = [each.condition for each in findings]
        meant = region_text(planted, population)
        say(f"{run.seconds:.0f} s: planted {meant}; found {found}; {result}")
        passed += result.passes
    yield Figure(
        "Planted conditions that are named", share(passed, 20), "at least 17", passed >= 17
    )

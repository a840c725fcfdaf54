"""Draws cases from operators."""

import hashlib
import itertools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from runner.analysis.errors import UserError
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.metrics import Metric, Track
from runner.explain.hunting_ground import CaseSupply
from runner.sources.fuzzed.api import DoesNotApply, Operator
from runner.sources.fuzzed.space import OrdinarySpace, Space
from runner.sources.fuzzed.statement import STATEMENT
from runner.sources.fuzzed.suites import blame

# An operator with so many cases keeps all that its seed draws: stored histories follow their ids.
_FOLLOWED_CASES = 4
# A shrunk case has so many times fewer elements.
_SHRINKING = 8
_LOOKED_AT = 8


def _is_ordinary(case: Case) -> bool:
    return all(x.contiguous and x.values == "random" for x in case.inputs)


@dataclass(frozen=True)
class Fuzzer:
    """The cases of one track. They take the dtypes, threads and shapes in turn."""

    operator: Operator
    device: str
    space: Space
    dtypes: Sequence[str]
    threads: Sequence[int] = (1,)
    shapes: Sequence[Sequence[int]] = ()
    seed: int = 0
    metric: Metric = Metric.TIME

    @property
    def track(self) -> Track:
        return Track(self.operator.name, self.device, self.metric)

    @property
    def cases_for_all_dtypes(self) -> int:
        """How many of its first cases it takes to meet each dtype, with each thread count."""
        return len(self.dtypes) * len(self.threads) * (len(self.shapes) or 1)

    def case(self, index: int, origin: Origin = Origin.DRAWN) -> Case:
        """Depends on the seed, the operator and the index, and not on the rest of the run."""
        return self.build(self.seed_of(f"{origin}/{index}"), self.turn(index), origin)

    def seed_of(self, name: str) -> int:
        key = f"{self.seed}/{self.operator.name}/{name}"
        return int.from_bytes(hashlib.sha256(key.encode()).digest()[:4])

    def supply(self) -> CaseSupply:
        ways = self.draws_again, self.shrunk, self.resized
        return CaseSupply(self.track, self.case_if_any, self.seed, *ways)

    def large_cases(self) -> list[Case]:
        """The few that would gain most from its threads."""
        drawn = filter(None, (self.case_if_any(index, Origin.DRAWN) for index in range(_LOOKED_AT)))
        return sorted(drawn, key=lambda case: -case.elements)[:1]

    def case_if_any(self, index: int, origin: Origin) -> Case | None:
        try:
            return self.case(index, origin)
        except DoesNotApply:
            return None

    def draws_again(self, case: Case) -> bool:
        """Whether the operator still writes this case's code."""
        try:
            again = self.build(case.seed, case.params(), case.origin)
        except DoesNotApply:
            return False
        is_same_code = (again.stmt, again.setup) == (case.stmt, case.setup)
        return is_same_code and len(again.inputs) == len(case.inputs)

    def shrunk(self, case: Case) -> Case | None:
        """In the same proportions, or else along its longest dimension. Given shapes stay."""
        if self.shapes or not (case.x and case.x.numel >= _SHRINKING):
            return None
        shape, longest = case.x.shape, max(case.x.shape)
        factor = _SHRINKING ** (1 / sum(size > 1 for size in shape))
        for smaller in (
            [max(1, round(size / factor)) for size in shape],
            [max(1, size // _SHRINKING) if size == longest else size for size in shape],
        ):
            with suppress(DoesNotApply):
                fixed = case.params() | {"shape": smaller, "mode": case.mode.value}
                found = self.build(case.seed, fixed, Origin.CARRIED)
                if found.elements < case.elements:
                    return found
        return None

    def resized(self, case: Case, size: int) -> Case | None:
        """The same case at another size, if its input is one that has only a size."""
        return None

    def led_by_ordinary(self, cases: Sequence[Case]) -> list[Case]:
        """Its first cases, with one on ordinary arrays in front.

        If they have none, it takes the place of the first.
        """
        ordinary = next(filter(_is_ordinary, cases), None)
        if ordinary:
            return [ordinary, *(case for case in cases if case is not ordinary)]
        if self.operator.name != STATEMENT and len(cases) >= _FOLLOWED_CASES:
            return list(cases)
        first = replace(self, space=OrdinarySpace.within(self.space)).case_if_any(0, Origin.DRAWN)
        return [first, *cases[1:]] if first and _is_ordinary(first) else list(cases)

    def turn(self, index: int) -> dict[str, Any]:
        """The parameters that are fixed for the case with this index."""
        shapes: Sequence[Sequence[int] | None] = self.shapes or [None]
        turns = list(itertools.product(shapes, self.threads, self.dtypes))
        shape, threads, dtype = turns[index % len(turns)]
        return {"dtype": dtype, "threads": threads, "shape": shape}

    def build(self, seed: int, fixed: Mapping[str, Any], origin: Origin) -> Case:
        """The case with this seed and these parameters, of which dtype and threads are needed."""
        op = self.operator
        try:
            dtype = fixed["dtype"] if op.fuzzed else op.dtypes[0]
            case = op.draw(dtype, self.device, seed, self.space, fixed)
            compile(case.stmt, f"its statement {case.stmt!r}", "exec")
        except DoesNotApply:
            raise
        except Exception as error:
            place = blame(error, op.function.__code__.co_filename)
            raise UserError(f"the operator {op.name} is broken: {place}") from None
        return replace(case, threads=fixed["threads"], origin=origin, metric=self.metric)

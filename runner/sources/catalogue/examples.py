"""A callable's examples as an operator, whose cases are those examples on inputs of any size."""

import ast
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

from runner.analysis.runs.cases import Argument, Case, Origin, OutputRule
from runner.analysis.runs.examples import EXAMPLE, INPUT
from runner.analysis.runs.loaders import Example
from runner.sources.fuzzed.api import DoesNotApply, Draw, Operator
from runner.sources.fuzzed.fuzzer import Fuzzer
from runner.sources.fuzzed.space import log_uniform
from runner.worker.catalogue.templates import CatalogueEntry
from runner.worker.examples.calls import ExampleCall, Variant
from runner.worker.examples.parallelism import dotted
from runner.worker.values.growth import SIZE

# An input grows to so many times the size that was tried, and so many elements, at most. A square
# grows far less, and so does a number, of which nobody knows what it counts.
_FARTHEST, _FARTHEST_IF_STEEP, _MOST_ELEMENTS = 300, 4, 10**7
# No input can be nudged to learn what rounding does to the answer, and solvers stop at a tolerance.
_OUTPUTS = OutputRule(rtol=1e-4)
_LEAST_SIZE = 8
# The seconds of a call from which it is also timed on several threads.
_WORTH_THREADS = 0.001


@dataclass(frozen=True, kw_only=True)
class ExampleOperator(Operator):
    calls: Sequence[ExampleCall]

    @classmethod
    def of(cls, library: str, entry: CatalogueEntry) -> "ExampleOperator":
        return cls(entry.name, library, _draws_nothing, (), ("cpu",), calls=entry.examples)

    @property
    def grows(self) -> bool:
        return any(call.variants[1:] for call in self.calls)


def _draws_nothing(_: Draw) -> str:
    raise DoesNotApply("its inputs are those of its examples")


@dataclass(frozen=True)
class ExampleFuzzer(Fuzzer):
    """Its first cases are the variants at the sizes that were tried. Later ones draw a size."""

    operator: ExampleOperator
    most: int | None = None

    @cached_property
    def _variants(self) -> list[tuple[int, Variant]]:
        """Each with the number of its call. The calls take turns."""
        numbered = [
            (place, number, variant)
            for number, call in enumerate(self.operator.calls)
            for place, variant in enumerate(call.variants)
        ]
        return [
            (number, variant) for _, number, variant in sorted(numbered, key=lambda own: own[:2])
        ]

    @property
    def cases_for_all_dtypes(self) -> int:
        return len(self._variants) * len(self.threads)

    def case(self, index: int, origin: Origin = Origin.DRAWN) -> Case:
        place, turn = divmod(index, len(self.threads))
        if origin is Origin.DRAWN and place < len(self._variants):
            number, variant = self._variants[place]
            return self._case(number, variant, variant.size, self.threads[turn])
        if not (grown := [own for own in self._variants if own[1].axes]):
            raise DoesNotApply("none of its inputs can grow")
        rng = Random(f"{self.seed}/{self.operator.name}/{origin}/{index}")
        number, variant = rng.choice(grown)
        size = log_uniform(rng, min(self._least(number, variant), variant.size), variant.size)
        case = self._case(number, variant, size, self.threads[turn])
        return replace(case, origin=origin, seed=rng.getrandbits(32))

    def large_cases(self) -> list[Case]:
        """The dearest variant of the first call, and of any that can be told to use threads."""
        return [
            self._case(number, dearest, dearest.size, self.threads[0])
            for number, call in enumerate(self.operator.calls)
            for dearest in [max(call.variants, key=lambda variant: variant.seconds)]
            if call.jobs or (not number and dearest.seconds >= _WORTH_THREADS)
        ]

    def led_by_ordinary(self, cases: Sequence[Case]) -> list[Case]:
        return list({case.id: case for case in cases}.values())

    def draws_again(self, case: Case) -> bool:
        return case.stmt in (call.stmt for call in self.operator.calls)

    def shrunk(self, case: Case) -> Case | None:
        smaller = self.resized(case, round(case.size / 10))
        return smaller and replace(smaller, origin=Origin.CARRIED)

    def resized(self, case: Case, size: int) -> Case | None:
        for number, variant in self._variants:
            again = self._case(number, variant, int(case.size), case.threads)
            if variant.axes and again.setup == case.setup:
                sizes = self.operator.calls[number].sizes
                is_steep = variant.axes[1:] or not sizes
                most = self.most or variant.size * (_FARTHEST_IF_STEEP if is_steep else _FARTHEST)
                elements = size * math.prod(sizes[own] for own in sizes.keys() - variant.axes)
                if self._least(number, variant) <= size <= most and elements <= _MOST_ELEMENTS:
                    return self._case(number, variant, size, case.threads)
        return None

    def _least(self, number: int, variant: Variant) -> int:
        written = self.operator.calls[number].sizes
        return max(_LEAST_SIZE, *(2 * written.get(axis, 0) for axis in variant.axes))

    def _sizes(self, number: int, variant: Variant, size: int) -> dict[str, int]:
        """Those that have grown come first."""
        grown = dict.fromkeys(variant.axes, size)
        return grown | self.operator.calls[number].sizes | grown

    def _case(self, number: int, variant: Variant, size: int, threads: int) -> Case:
        op, size = self.operator, min(size, self.most or size)
        features: dict[str, Argument] = {**self._sizes(number, variant, size), INPUT: variant.label}
        call = op.calls[number]
        return Case(
            op.name,
            _with_jobs(call.stmt, call.jobs, threads),
            (),
            setup=_with_jobs(variant.setup.replace(SIZE, str(size)), call.jobs, threads),
            threads=threads,
            outputs=_OUTPUTS,
            load=Example(variant.answer if size == variant.size else None),
            metric=self.metric,
            own_features=features | ({EXAMPLE: str(number + 1)} if op.calls[1:] else {}),
        )


def _with_jobs(code: str, parameters: Mapping[str, str], threads: int) -> str:
    if threads == 1 or not parameters:
        return code
    tree = ast.parse(code)
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and (name := parameters.get(".".join(dotted(call.func)))):
            others = [keyword for keyword in call.keywords if keyword.arg != name]
            call.keywords = [*others, ast.keyword(name, ast.Constant(threads))]
    return ast.unparse(tree)

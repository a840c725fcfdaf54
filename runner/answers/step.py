"""Compares a model's first step, the only one that both sides take from the same weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from zlib import crc32

import numpy as np

from runner.analysis.errors import CannotMeasure
from runner.analysis.runs.cases import Case, OutputRule
from runner.analysis.runs.records import OutputCheck
from runner.analysis.verdicts.output_check.comparison import compare
from runner.analysis.verdicts.output_check.outputs import Output
from runner.answers.check import described, rule_for, with_values
from runner.settings import Method
from runner.sides.pair import SETUP_TIMEOUT, CaseFailed, Pair
from runner.worker.main import Worker
from runner.worker.model.built import BuiltModel

# A step cannot be run in another precision to learn its rounding, and may well use bfloat16.
_RULE = OutputRule(rtol=0.05)


@dataclass(frozen=True)
class _FirstStep:
    returned: Sequence[Output]
    gradient_norms: dict[str, float]

    def outputs(self, weights: Sequence[str]) -> list[Output]:
        """The norms are one array, so that those which are all rounding error count for nothing."""
        if not weights:
            return list(self.returned)
        norms = np.array([self.gradient_norms.get(name, 0) for name in weights], "float32")
        layout = Output("the gradients' norms", "array", norms.shape, "float32")
        return [*self.returned, replace(layout, checksum=crc32(norms.data), values=norms)]


def check_step(pair: Pair, case: Case, method: Method) -> OutputCheck | None:
    """Of a model that is built, and has taken no step."""
    if not method.check_outputs:
        return None
    steps = _first_steps(pair, seed=0)
    ref, new = steps["ref"], steps["new"]
    weights = sorted(ref.gradient_norms.keys() & new.gradient_norms.keys())
    if not (ref.returned and new.returned):  # Set-up may wrap the step, and drop its value.
        ref, new = replace(ref, returned=()), replace(new, returned=())
    if not (ref.returned or weights):
        return OutputCheck(unchecked="the step returns nothing and leaves no gradients")
    rule = rule_for(replace(case, outputs=_RULE), method)
    again = _AnotherRef(pair, case, weights)
    return compare(case, rule, ref.outputs(weights), new.outputs(weights), again)


def _first_steps(pair: Pair, seed: int) -> dict[str, _FirstStep]:
    pair.each(lambda worker: worker.send(Worker.load_step, first_step=False)(SETUP_TIMEOUT))
    answers = pair.each(lambda worker: worker.send(BuiltModel.check_step, seed)(SETUP_TIMEOUT))
    returned = with_values(pair, described({side: one for side, (one, _) in answers.items()}))
    return {side: _FirstStep(returned[side], norms) for side, (_, norms) in answers.items()}


@dataclass
class _AnotherRef:
    """A first step in a further process, with another seed, shows what is left to chance."""

    pair: Pair
    case: Case
    weights: Sequence[str]

    @cached_property
    def _outputs(self) -> list[Output] | None:
        launch, pair = self.pair.workers["ref"].launch, self.pair
        try:
            with Pair([launch], pair.slot, pair.threads, pair.timeout) as other:
                other.open()
                other.build(self.case)
                return _first_steps(other, seed=1)["ref"].outputs(self.weights)
        except (CannotMeasure, CaseFailed):  # There may be no room for a third model.
            return None

    def inputs(self) -> list[Any]:
        return []

    def call(
        self, inputs: Sequence[Any] | None = None, precision: str | None = None
    ) -> Sequence[Output] | None:
        return None if precision else self._outputs

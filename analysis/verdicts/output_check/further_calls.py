"""What further calls of ref show about one of its outputs. Each is made once, if it is needed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from runner.analysis.runs.cases import Case
from runner.analysis.verdicts.output_check.outputs import Output

# Half the gap between 1 and the next number.
ROUNDING = {
    "bfloat16": 2**-8, "float16": 2**-11, "float32": 2**-24, "complex64": 2**-24,
    "float64": 2**-53, "complex128": 2**-53,
}  # fmt: skip
_TRIALS = 3
_SAFE_INTEGERS = (1, 100)
# A random output of few values, such as one boolean, may repeat by chance.
_FEW_VALUES, _TRIALS_OF_FEW = 4, 12

# A call's outputs by name, or None if it raised.
ByName = Mapping[str, Output] | None


class Reference(Protocol):
    """The ref side, with the case loaded."""

    def inputs(self) -> list[Any]:
        """Copies of their values in their own shapes, with bfloat16 as float32."""

    def call(
        self, inputs: Sequence[Any] | None = None, precision: str | None = None
    ) -> Sequence[Output] | None:
        """The outputs of a call with a new random seed, or None if it raised.

        It may be given other values, and have its floats converted to the dtype `precision`.
        """


class FurtherCalls:
    def __init__(self, case: Case, reference: Reference) -> None:
        self.case, self._reference = case, reference
        self._repeats: list[ByName] = []
        self.input_rounding = max((ROUNDING.get(x.dtype, 0) for x in case.inputs), default=0)
        self.can_widen = self.input_rounding != ROUNDING["float64"]

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.case.seed)

    @cached_property
    def inputs(self) -> list[Any]:
        return self._reference.inputs()

    def call(self, inputs: Sequence[Any] | None = None, precision: str | None = None) -> ByName:
        outputs = self._reference.call(inputs, precision)
        return None if outputs is None else {output.name: output for output in outputs}

    def repeats(self, output: Output) -> list[Output | None]:
        count = _TRIALS_OF_FEW if np.prod(output.shape) <= _FEW_VALUES else _TRIALS
        self._repeats += [self.call() for _ in range(count - len(self._repeats))]
        return [find(output, call) for call in self._repeats if call is not None]

    def in_other_precision(self, output: Output) -> Output | None:
        """In float64, or in float32 if the inputs are float64 already."""
        return find(output, self._other_precision)

    def nudged(self, output: Output) -> list[tuple[Any, Any]]:
        """Its values before and after each float input moved by a rounding or two."""
        return self._against_plain(output, self._nudged)

    def reached_by_one_input(self, output: Output) -> int:
        """How many of its values depend on the first value of the inputs."""
        if self.case.inputs and not self.input_rounding:
            pairs = self._against_plain(output, [self._with_other_integer])
            return sum(int((np.abs(after - before) > 0).sum()) for before, after in pairs)
        pairs = self._against_plain(output, [self._with_nan])
        return sum(int((np.isnan(after) & ~np.isnan(before)).sum()) for before, after in pairs)

    def _against_plain(self, output: Output, calls: Iterable[ByName]) -> list[tuple[Any, Any]]:
        plain, others = find(output, self._plain), (find(output, call) for call in calls)
        return [(plain.values, other.values) for other in others if plain and other]

    @cached_property
    def _plain(self) -> ByName:
        """Set-up may have changed the inputs, so the first call is no baseline for given ones."""
        return self.call(self.inputs)

    @cached_property
    def _other_precision(self) -> ByName:
        return self.call(precision="float64" if self.can_widen else "float32")

    @cached_property
    def _nudged(self) -> list[ByName]:
        def nudge(values: Any, rounding: float) -> Any:
            steps = self.rng.integers(-1, 2, values.shape, np.int8)
            return values * (1 + 2 * rounding * steps)

        return [self._with_floats(nudge) for _ in range(_TRIALS)]

    @cached_property
    def _with_nan(self) -> ByName:
        def spoil(values: Any, _rounding: float) -> Any:
            values = values.copy()
            values.flat[:1] = np.nan
            return values

        return self._with_floats(spoil)

    @cached_property
    def _with_other_integer(self) -> ByName:
        """The first value of x goes to the far end of its bounds."""
        x, values = self.case.inputs[0], self.inputs[0].copy()
        low, high = x.bounds or ((0, 2) if x.dtype == "bool" else _SAFE_INTEGERS)
        ends = np.array([low, high - 1]).astype(values.dtype)
        values.flat[:1] = np.where(values.flat[:1] > (low + high - 1) / 2, *ends)
        return self.call([values, *self.inputs[1:]])

    def _with_floats(self, change: Callable[[Any, float], Any]) -> ByName:
        return self.call(
            [
                change(values, ROUNDING[array.dtype]) if array.dtype in ROUNDING else values
                for array, values in zip(self.case.inputs, self.inputs, strict=True)
            ]
        )


def find(output: Output, call: ByName) -> Output | None:
    """The same output of another call, if it has the same shape there."""
    other = (call or {}).get(output.name)
    same = other and (other.kind, list(other.shape)) == (output.kind, list(output.shape))
    return other if same else None

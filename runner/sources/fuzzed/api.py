"""What a suite is written with: `operator` and `Draw`. See docs/suites.md."""

import keyword
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any, TypeVar

from runner.analysis.runs.calls import Call, is_name
from runner.analysis.runs.cases import DEVICES, RESERVED_ARGUMENTS, Argument, Case, Mode, OutputRule
from runner.analysis.runs.inputs import (
    ITEMSIZE,
    PATTERNS,
    Input,
    Stored,
    check_dtype,
    check_input,
    row_major,
    strides_for,
)
from runner.analysis.runs.loaders import Built
from runner.sources.fuzzed.space import MAX_ALLOCATED, Space, log_uniform

A = TypeVar("A", bound=Argument)


class DoesNotApply(Exception):
    """The operator cannot take a parameter that was fixed from outside, such as a shape."""


def can_name_argument(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and name not in RESERVED_ARGUMENTS


class Draw:
    """Draws the inputs and arguments of one case.

    Each named choice has its own random stream, so one can be fixed and the rest stay as they were.
    """

    def __init__(
        self,
        dtype: str,
        device: str,
        seed: int,
        space: Space,
        fixed: Mapping[str, Any],
        outputs: OutputRule,
    ) -> None:
        self.dtype = dtype
        self.device = device
        self._seed, self._space, self._fixed = seed, space, fixed
        self._inputs: dict[str, Input] = {}
        self._args: dict[str, Argument] = {}
        self._outputs = outputs
        self._mode = Mode.FORWARD
        self._size: tuple[int, ...] = ()
        self._built = ""

    def tensor(
        self,
        name: str,
        *,
        shape: Sequence[int] | None = None,
        limits: Sequence[int | None] | None = None,
        dtype: str | None = None,
        bounds: tuple[float, float] | None = None,
        values: str | None = None,
        contiguous: bool = False,
        grad: bool = False,
        strides: Sequence[int] | None = None,
        offset: int = 0,
        shares: Input | None = None,
        stored: Any = None,
    ) -> Input:
        """An input that the statement sees as `name`. Whatever is not given is fuzzed.

        `limits` has the largest size of each dimension (None for any), and so fixes their number.
        Values lie in [low, high) of `bounds`, or are the `stored` ones: a NumPy array or a list,
        which also gives the shape. With `shares`, the input is a view of that one's storage.
        """
        self._check_name(name)
        dtype = dtype or self.dtype
        check_dtype(dtype)
        fixed = {} if self._inputs else self._fixed
        if stored is not None:
            shape = getattr(stored, "shape", None) if shape is None else shape
            shape = [len(stored)] if shape is None else shape
            stored, values = Stored.of(stored, dtype), "random"
        shape = tuple(self._shape(name, limits, fixed) if shape is None else shape)
        if not all(type(size) is int and size >= 0 for size in shape):
            raise ValueError(f"the shape of {name} must be integers from 0 up, not {shape}")
        values = values or self._fixed.get("values") or self._space.values(self._rng("values"))
        if values not in PATTERNS:
            raise ValueError(f"values must be one of {', '.join(PATTERNS)}, not {values!r}")
        if bounds and not bounds[0] < bounds[1]:
            raise ValueError(f"the bounds of {name} hold no value: {bounds}")
        steps, order = [1] * len(shape), list(range(len(shape)))
        if not contiguous and strides is None:
            steps = fixed.get("steps") or self._steps(name, shape, dtype)
            order = fixed.get("order") or self._space.order(self._rng(name, "order"), len(shape))
        strides = strides_for(shape, steps, order) if strides is None else tuple(strides)
        x = Input(name, dtype, shape, strides, values, None, bounds, grad)
        x = replace(x, offset=offset, shares=shares.name if shares else None, stored=stored)
        check_input(x, list(self._inputs.values()))
        self._inputs[name] = x
        return x

    def size(
        self, *, shape: Sequence[int] | None = None, limits: Sequence[int | None] | None = None
    ) -> tuple[int, ...]:
        """The shape of what an operator with no inputs makes, drawn as that of a tensor is."""
        self._size = tuple(self._shape("size", limits, self._fixed) if shape is None else shape)
        return self._size

    def backward(self) -> None:
        """Time the backward pass of the `Call` that the operator returns."""
        self._mode = Mode.BACKWARD

    def dim(self, tensor: Input) -> int:
        """A dimension of `tensor`, recorded as the argument `dim`. Its pattern runs along it."""
        dim = self.integer("dim", 0, tensor.ndim - 1)
        self._inputs[tensor.name] = replace(self._inputs[tensor.name], axis=dim)
        return dim

    def integer(self, name: str, low: int, high: int) -> int:
        """An argument that is uniform from `low` to `high`, both included."""
        return self._within(name, low, high, self._rng(name).randint(low, high))

    def log_int(self, name: str, low: int, high: int) -> int:
        """An argument that is log-uniform from `low` (at least 1) to `high`, both included."""
        return self._within(name, low, high, log_uniform(self._rng(name), low, high))

    def choice(self, name: str, options: Sequence[A]) -> A:
        """An argument that is one of some numbers, strings, booleans or None."""
        if not all(isinstance(option, Argument) for option in options):
            raise TypeError(f"the options of {name} must be numbers, strings, booleans or None")
        value: A = self._fixed.get(name, self._rng(name).choice(options))
        if value not in options:
            raise DoesNotApply(f"{name} is one of {list(options)}, not {value!r}")
        return self._record(name, value)

    def outputs(
        self,
        *,
        rtol: float | None = None,
        atol: float | None = None,
        unspecified: str | None = None,
        pivot: int | None = None,
    ) -> None:
        """Declare for this case what `operator` does for all. An output of unspecified order that
        is partitioned has its `pivot`."""
        given = {"rtol": rtol, "atol": atol, "unspecified": unspecified, "pivot": pivot}
        rule: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        self._outputs = replace(self._outputs, **rule)

    def seed(self, name: str) -> int:
        """A seed for values to be `stored`, which belongs to this case and this name."""
        return self._rng(name, "stored").getrandbits(32)

    def _within(self, name: str, low: int, high: int, drawn: int) -> int:
        value = self._fixed.get(name, drawn)
        value = int(value) if type(value) is float and value.is_integer() else value
        if type(value) is not int or not low <= value <= high:
            raise DoesNotApply(f"{name} is an integer from {low} to {high} here, not {value!r}")
        return self._record(name, value)

    def _record(self, name: str, value: A) -> A:
        self._check_name(name)
        self._args[name] = value
        return value

    def _check_name(self, name: str) -> None:
        if not can_name_argument(name):
            raise ValueError(f"{name!r} cannot name an input or an argument")
        if name in self._inputs or name in self._args:
            raise ValueError(f"{name!r} is drawn twice")

    def _shape(
        self, name: str, limits: Sequence[int | None] | None, fixed: Mapping[str, Any]
    ) -> Sequence[int]:
        if (shape := fixed.get("shape")) is not None:
            if limits and len(limits) != len(shape):
                raise DoesNotApply(f"it takes {len(limits)} dimensions, not {len(shape)}")
            return tuple(shape)
        rng = self._rng(name, "shape")
        limits = limits or [None] * self._space.ndim(rng)
        return self._space.shape(rng, [limit or self._space.max_numel for limit in limits])

    def _steps(self, name: str, shape: Sequence[int], dtype: str) -> list[int]:
        rng = self._rng(name, "steps")
        room = max(1, MAX_ALLOCATED // (max(1, math.prod(shape)) * ITEMSIZE[dtype]))
        while math.prod(steps := self._space.steps(rng, len(shape))) > room:
            pass
        return steps

    def _rng(self, *names: str) -> Random:
        return Random(f"{self._seed}/{'/'.join(names)}")


@dataclass(frozen=True)
class Operator:
    """One that is not `fuzzed` draws nothing, and so has one case for each thread count."""

    name: str
    library: str
    function: Callable[[Draw], str | Call]
    dtypes: tuple[str, ...]
    devices: tuple[str, ...]
    setup: str = ""
    outputs: OutputRule = field(default_factory=OutputRule)
    fuzzed: bool = True

    def start(
        self, dtype: str, device: str, seed: int, space: Space, fixed: Mapping[str, Any]
    ) -> Draw:
        return Draw(dtype, device, seed, space, fixed, self.outputs)

    def draw(
        self, dtype: str, device: str, seed: int, space: Space, fixed: Mapping[str, Any]
    ) -> Case:
        draw = self.start(dtype, device, seed, space, fixed)
        code = self.function(draw)
        if unknown := set(self.outputs.unbounded) - draw._inputs.keys():
            raise ValueError(f"unbounded names {unknown.pop()!r}, which is no input")
        inputs = tuple(draw._inputs.values())
        case = Case(self.name, "", inputs, draw._args, self.setup, device, outputs=draw._outputs)
        if draw._built:
            case = replace(case, setup=draw._built, load=Built())
        if self.fuzzed:
            makes = None if inputs else Input("", dtype, draw._size, row_major(draw._size))
            case = replace(case, seed=seed, makes=makes)
        if isinstance(code, Call):
            if code.library != self.library:
                raise ValueError(f"{code.function} is no function of {self.library}")
            return case.calling(code, draw._mode)
        if not isinstance(code, str) or not code.strip():
            raise TypeError("an operator must return its statement as text, or a Call")
        if draw._mode is Mode.BACKWARD:
            raise TypeError("an operator that calls draw.backward() must return a Call")
        return replace(case, stmt=code)


def operator(
    library: str,
    *,
    dtypes: Sequence[str] = ("float32",),
    devices: Sequence[str] | None = None,
    setup: str = "",
    name: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    unspecified: str | None = None,
    unbounded: Sequence[str] = (),
) -> Callable[[Callable[[Draw], str | Call]], Operator]:
    """Make an operator from a function that draws inputs and returns the statement to time.

    `library` is "torch", "numpy", or any other package, whose drawn inputs are then NumPy's arrays.
    `setup` is code that runs before the statement, untimed.
    `rtol` and `atol` replace the tolerance that evidence would give. `unspecified` is "order" or
    "values": what two right outputs may differ in. `unbounded` names inputs that `--check-only`
    may take outside their bounds.
    """
    if not (isinstance(library, str) and all(map(is_name, library.split(".")))):
        raise ValueError(f"the library is a package as Python imports it, not {library!r}")
    if isinstance(dtypes, str) or not dtypes:
        raise ValueError("dtypes must be a list of names")
    for dtype in dtypes:
        check_dtype(dtype)
    usable = DEVICES if library == "torch" else ("cpu",)
    if devices is not None and not (devices and set(devices) <= set(usable)):
        raise ValueError(f"devices must be a list of {' and '.join(usable)}")
    if isinstance(unbounded, str):
        raise ValueError("unbounded must be a list of names")
    outputs = OutputRule(rtol, atol, unspecified, unbounded=tuple(unbounded))

    def decorate(function: Callable[[Draw], str | Call]) -> Operator:
        label = name or function.__name__
        return Operator(
            label, library, function, tuple(dtypes), tuple(devices or usable), setup, outputs
        )

    return decorate


def on_one_input(
    library: str, name: str, stmt: str, dtypes: Sequence[str], bounds: tuple[int, int] | None = None
) -> Operator:
    """On `x`, and along any `{dim}` in the statement. The bounds are only where it is timed."""

    @operator(library, dtypes=dtypes, name=name, unbounded=["x"] if bounds else [])
    def drawn(draw: Draw) -> str:
        x = draw.tensor("x", bounds=bounds)
        return stmt.format(dim=draw.dim(x)) if "{dim}" in stmt else stmt

    return drawn

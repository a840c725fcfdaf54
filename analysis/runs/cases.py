"""A case: one statement with concrete inputs, as plain data."""

import hashlib
import json
import math
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from analysis.runs.codec import to_plain

Argument = bool | int | float | str | None

ITEMSIZE = {
    "bool": 1, "int8": 1, "uint8": 1, "int16": 2, "uint16": 2, "int32": 4, "uint32": 4,
    "int64": 8, "uint64": 8, "float16": 2, "bfloat16": 2, "float32": 4, "float64": 8,
    "complex64": 8, "complex128": 16,
}  # fmt: skip
PATTERNS = ("random", "sorted", "reversed", "few_distinct", "all_distinct", "constant")
DEVICES = ("cpu", "cuda")


class Origin(StrEnum):
    """`carried` cases come from earlier nights' findings. `hunted` cases sharpen a finding's rule,
    and `check` cases test it once it is fixed."""

    DRAWN = "drawn"
    CARRIED = "carried"
    HUNTED = "hunted"
    CHECK = "check"

    @property
    def stage(self) -> "Origin":
        """Carried cases are measured and judged with the drawn ones."""
        return Origin.DRAWN if self is Origin.CARRIED else self


@dataclass(frozen=True)
class Input:
    """One array. Strides count elements; `values` follow their pattern along `axis`."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    values: str = "random"
    axis: int | None = None
    bounds: tuple[int | float, ...] | None = None  # 1 and 1.0 give different ids.
    grad: bool = False

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def allocated(self) -> int:
        """Bytes from the first element to the last, with the gaps."""
        span = sum(
            (size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)
        )
        return (span + 1) * ITEMSIZE[self.dtype]

    @property
    def order(self) -> tuple[int, ...]:
        """The dimensions from outermost to innermost in memory."""
        return tuple(sorted(range(self.ndim), key=lambda d: (-self.strides[d], self.shape[d] == 1)))

    @property
    def steps(self) -> tuple[int | float, ...]:
        """Per dimension, its stride over the stride it would have with no gaps."""
        steps: list[int | float] = [1] * self.ndim
        inner = 1
        for d in reversed(self.order):
            whole, rest = divmod(self.strides[d], inner)
            steps[d] = round(self.strides[d] / inner, 2) if rest else whole
            inner = max(1, self.strides[d] * self.shape[d])
        return tuple(steps)

    @property
    def layout(self) -> str:
        order = [d for d in self.order if self.shape[d] > 1]
        return "row-major" if order == sorted(order) else "permuted"

    @property
    def contiguous(self) -> bool:
        return self.layout == "row-major" and self.allocated == self.numel * ITEMSIZE[self.dtype]


@dataclass(frozen=True)
class OutputRule:
    """What an operator declares about its outputs. It is no part of a case's id.

    rtol, atol   the tolerance, in place of one from evidence
    unspecified  "order", along the case's dim or the last one, or "values"
    pivot        the place at which an output of unspecified order is partitioned
    unbounded    inputs whose bounds are only where they are timed, and which take any value
    """

    rtol: float | None = None
    atol: float | None = None
    unspecified: str | None = None
    pivot: int | None = None
    unbounded: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            if value is not None and not (isinstance(value, int | float) and 0 <= value < math.inf):
                raise ValueError(f"{name} is a number from 0 up, not {value!r}")
        if self.unspecified not in (None, "order", "values"):
            raise ValueError(f'unspecified is "order" or "values", not {self.unspecified!r}')
        if self.pivot is not None and not (self.unspecified == "order" and self.pivot >= 0):
            raise ValueError('a pivot counts from 0, and goes with unspecified="order"')


@dataclass(frozen=True)
class Case:
    """`args` are the operator's own drawn arguments. The statement sees them by name."""

    op: str
    stmt: str
    inputs: tuple[Input, ...]
    args: dict[str, Argument] = field(default_factory=dict)
    setup: str = ""
    device: str = "cpu"
    threads: int = 1
    seed: int = 0
    origin: Origin = Origin.DRAWN
    outputs: OutputRule = OutputRule()

    @cached_property
    def id(self) -> str:
        """Stable across runs and releases: stored histories match cases by it."""
        inputs = [
            [i.name, i.dtype, i.shape, i.strides, i.values, i.axis, i.bounds, i.grad]
            for i in self.inputs
        ]
        identity = [self.stmt, self.setup, inputs, self.args, self.device, self.threads, self.seed]
        identity += [] if self.inputs else [self.op]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def x(self) -> Input:
        """The first input, by which reports describe the case. Another harness's case has none."""
        return self.inputs[0] if self.inputs else Input("", "bool", (), ())

    @property
    def elements(self) -> int:
        return sum(each.numel for each in self.inputs)

    @property
    def shape_text(self) -> str:
        return "x".join(map(str, self.x.shape)) or "scalar"

    @property
    def arguments_text(self) -> str:
        words = [] if self.x.values == "random" else [self.x.values]
        words += [f"{name}={value}" for name, value in self.args.items()]
        return " ".join(words + [f"threads={self.threads}"] * (self.threads > 1))

    @property
    def summary(self) -> str:
        if not self.inputs:
            return self.arguments_text
        strides = "" if self.x.contiguous else f"strides {','.join(map(str, self.x.strides))}"
        return " ".join(filter(None, (self.x.dtype, self.shape_text, strides, self.arguments_text)))

    def params(self) -> dict[str, Any]:
        if not self.inputs:
            return {"threads": self.threads, **self.args}
        x = self.x
        described = {
            "dtype": x.dtype, "shape": x.shape, "numel": x.numel, "steps": x.steps,
            "layout": x.layout, "order": x.order, "strides": x.strides, "values": x.values,
            "threads": self.threads,
        }  # fmt: skip
        return {name: to_plain(value) for name, value in {**described, **self.args}.items()}


RESERVED_ARGUMENTS = frozenset(
    {"dtype", "shape", "numel", "steps", "layout", "order", "strides", "values", "threads"}
    | {"device", "contiguous", "ndim"}
)

"""A case: one statement with concrete inputs, as plain data."""

import hashlib
import json
import math
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, TypeGuard

from runner.analysis.runs.arrays import features as arrays
from runner.analysis.runs.arrays.words import array_summary, array_words
from runner.analysis.runs.calls import (
    MODULE,
    MODULE_CALL,
    RESERVED_NAMES,
    Call,
    backward_pass,
    is_name,
)
from runner.analysis.runs.codec import to_plain
from runner.analysis.runs.inputs import Input
from runner.analysis.runs.loaders import (
    Benchmark,
    Loader,
    ModelFile,
    Printed,
    Replay,
    Statement,
    Step,
)
from runner.analysis.runs.metrics import Metric, Track
from runner.analysis.text.units import SECONDS

Argument = bool | int | float | str | None

DEVICES = ("cpu", "cuda")


class Origin(StrEnum):
    """`carried` cases were chosen for what they showed, on an earlier night or in the hunt. The
    hunt aims `hunted` cases at the edges of regions, takes `sampled` ones from anywhere, and tests
    a region with `check` cases. `replayed` cases are calls of a model's step."""

    DRAWN = "drawn"
    CARRIED = "carried"
    HUNTED = "hunted"
    SAMPLED = "sampled"
    CHECK = "check"
    REPLAYED = "replayed"

    @property
    def stage(self) -> "Origin":
        """Carried cases are measured and judged with the drawn ones, and sampled with hunted."""
        return {Origin.CARRIED: Origin.DRAWN, Origin.SAMPLED: Origin.HUNTED}.get(self, self)

    @property
    def is_hunted(self) -> bool:
        return self.stage in (Origin.HUNTED, Origin.CHECK)


class Mode(StrEnum):
    """Which pass of a call is timed."""

    FORWARD = "forward"
    BACKWARD = "backward"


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
    """`args` are the operator's own drawn arguments. The statement sees them by name.

    call    what `stmt` was written from, if anything. See `calling`.
    weight  how often one step of a model makes this call. It is no part of the id.
    makes   the dtype and any shape that a case with no inputs was drawn for, as that of `randn` is
    load    how a side gets ready to run it. It is no part of the id.
    metric  what is compared. The same call under another metric is another case.

    `own_features` are what its source knows of its input, such as `{"length": 1000, "kind":
    "ascii"}`. The first number among them is its size, and the first of the others its kind. They
    are no part of the id, and the statement does not see them.
    """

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
    call: Call | None = None
    mode: Mode = Mode.FORWARD
    weight: float = 1.0
    makes: Input | None = None
    load: Loader = field(default_factory=Statement)
    metric: Metric = Metric.TIME
    own_features: dict[str, Argument] = field(default_factory=dict)

    def calling(self, call: Call, mode: Mode = Mode.FORWARD) -> "Case":
        """This case with the code of a call, or a ValueError.

        A backward case has the forward pass at the end of its set-up. It differentiates by the
        inputs that have `grad`, or if none has, by all floating-point inputs.
        """
        names = [x.name for x in self.inputs]
        for name in (*names, *self.args):
            if name in RESERVED_NAMES or not is_name(name):
                raise ValueError(f"{name!r} cannot name an input or an argument of a call")
        case = replace(self, stmt=call.text(names), call=call, mode=mode)
        if mode is Mode.FORWARD:
            return case
        floats = [x for x in self.inputs if "float" in x.dtype or "complex" in x.dtype]
        by = [x.name for x in floats if x.grad] or [x.name for x in floats]
        by += [f"*{MODULE}.parameters()"] * (call.function == MODULE_CALL)
        if call.library != "torch" or not by:
            raise ValueError("a backward case needs a call of torch with a floating-point input")
        return replace(
            case,
            stmt=backward_pass(by),
            inputs=tuple(replace(x, grad=x.name in by) for x in self.inputs),
            setup=f"{self.setup}\n{case.forward_pass}" if self.setup else case.forward_pass,
        )

    @cached_property
    def forward_pass(self) -> str:
        """The end of a backward case's set-up. Other cases have none."""
        if not (self.call and self.mode is Mode.BACKWARD):
            return ""
        return self.call.forward_pass([x.name for x in self.inputs])

    @property
    def own_setup(self) -> str:
        """The set-up without the forward pass."""
        if not self.forward_pass:
            return self.setup
        return self.setup.removesuffix(self.forward_pass).removesuffix("\n")

    def setups(self, *of_side: str) -> list[str]:
        """All set-up in order. The forward pass is last, so that the side's applies to it."""
        first = (
            [*of_side, self.own_setup] if self.load.has_own_setup else [self.own_setup, *of_side]
        )
        return [code for code in (*first, self.forward_pass) if code]

    @property
    def text(self) -> str:
        """What a reader knows the case by: its statement, or the call that it differentiates."""
        if not (self.call and self.mode is Mode.BACKWARD):
            return self.stmt
        return f"backward of {self.call.text([x.name for x in self.inputs])}"

    @property
    def track(self) -> Track:
        return Track(self.op, self.device, self.metric)

    @property
    def model(self) -> ModelFile | None:
        """What is built before the case."""
        return self.load.model if isinstance(self.load, Step | Replay) else None

    @property
    def benchmark(self) -> Benchmark | None:
        return self.load if isinstance(self.load, Benchmark) else None

    @property
    def figure(self) -> str:
        """Which of a benchmark's figures it is, if another harness measures it."""
        return str(self.args["metric"]) if isinstance(self.load, Printed) else ""

    @property
    def is_rate(self) -> bool:
        """Of a rate, only the ratio means anything."""
        is_timed = bool(self.figure) and self.metric is Metric.TIME
        return is_timed and self.args["unit"] not in SECONDS

    @cached_property
    def id(self) -> str:
        """Stable across runs and releases: stored histories match cases by it."""
        inputs = [x.identity for x in self.inputs]
        identity = [self.stmt, self.setup, inputs, self.args, self.device, self.threads, self.seed]
        identity += [] if self.inputs else [self.op]
        identity += [] if self.metric is Metric.TIME else [self.metric]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def _arrays(self) -> tuple[Input, ...]:
        return self.inputs or ((self.makes,) if self.makes else ())

    @property
    def x(self) -> Input | None:
        """Its first input, or else what it makes."""
        return next(iter(self._arrays), None)

    @property
    def dtype(self) -> str | None:
        return self.x.dtype if self.x else None

    @property
    def elements(self) -> int:
        return sum(array.numel for array in self._arrays)

    @cached_property
    def features(self) -> dict[str, Argument]:
        """All that findings and reports know of its input, the plainest first."""
        common = {"threads": self.threads, "pass": self.mode.value, **self.args}
        others = self.own_features | common
        return arrays.array_features(self._arrays, others) if self.x else others

    @property
    def is_described(self) -> bool:
        """A benchmark says nothing of its input, and nor does a statement such as `step()`."""
        return bool(self.x or self.own_features)

    @property
    def size_feature(self) -> str:
        """Empty if it has no size."""
        numbers = (name for name, value in self.own_features.items() if is_number(value))
        return next(numbers, arrays.SIZE if self.x else "")

    @cached_property
    def size(self) -> float:
        """What its cost may grow with. The elements of all its arrays count."""
        own = self.own_features.get(self.size_feature)
        return own if is_number(own) else self.elements

    @cached_property
    def all_but_size(self) -> tuple[object, ...]:
        """What it shares with the cases that differ only in their size."""
        size = self.size
        rest = (item for item in self.features.items() if not is_number(item[1]) or item[1] != size)
        return self.track, self.stmt, self.size_feature, *rest

    @property
    def categories(self) -> dict[str, Argument]:
        """The features that sort inputs into a few kinds."""
        own = [name for name, value in self.own_features.items() if not is_number(value)]
        names = [*own, *(arrays.CATEGORIES if self.x else ()), "pass"]
        return {name: self.features[name] for name in names if name in self.features}

    @property
    def kind_feature(self) -> str:
        """The first category of its input. Empty if that has none."""
        return next((name for name in self.categories if name != "pass"), "")

    @property
    def intricacy(self) -> tuple[object, ...]:
        """Least for the case that is easiest to read and to reproduce."""
        return self.mode is Mode.BACKWARD, arrays.intricacy(self.x) if self.x else (), self.size

    @property
    def input_words(self) -> list[str]:
        words = array_words(self.x, self._shape_text(self.x)) if self.x else ()
        return [*words, *_assignments(self.own_features)]

    @property
    def summary(self) -> str:
        """Part of its name in other tools' formats."""
        words = array_summary(self.x, self._shape_text(self.x)) if self.x else ()
        threads = {"threads": self.threads} if self.threads > 1 else {}
        named = _assignments(self.own_features | self.args | threads)
        return " ".join([*words, *named]) or "no inputs"

    def params(self) -> dict[str, Any]:
        drawn = arrays.parameters(self.x) if self.x else {}
        return dict(to_plain(drawn | self.own_features | {"threads": self.threads} | self.args))

    def _shape_text(self, x: Input) -> str:
        return "x".join(map(str, x.shape)) or ("scalar" if self.inputs else "")


def is_number(value: Argument) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _assignments(values: dict[str, Argument]) -> list[str]:
    return [f"{name}={value}" for name, value in values.items()]


RESERVED_ARGUMENTS = frozenset(
    {"dtype", "shape", "numel", "steps", "layout", "order", "strides", "values", "threads"}
    | {"device", "contiguous", "ndim"}
)

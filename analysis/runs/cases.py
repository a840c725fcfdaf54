"""A case: one statement with concrete inputs, as plain data."""

import hashlib
import json
import math
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

from runner.analysis.runs.calls import RESERVED_NAMES, Call, backward_pass, is_name
from runner.analysis.runs.codec import to_plain
from runner.analysis.runs.inputs import Input
from runner.analysis.runs.loaders import Loader, ModelFile, Printed, Replay, Statement, Step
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

    def calling(self, call: Call, mode: Mode = Mode.FORWARD) -> "Case":
        """This case with the code of a call, or a ValueError.

        A backward case has the forward pass at the end of its set-up. It differentiates by the
        inputs that have `grad`, or if none has, by all floating-point inputs.
        """
        names = [each.name for each in self.inputs]
        for name in (*names, *self.args):
            if name in RESERVED_NAMES or not is_name(name):
                raise ValueError(f"{name!r} cannot name an input or an argument of a call")
        case = replace(self, stmt=call.text(names), call=call, mode=mode)
        if mode is Mode.FORWARD:
            return case
        floats = [e for e in self.inputs if "float" in e.dtype or "complex" in e.dtype]
        by = [each.name for each in floats if each.grad] or [each.name for each in floats]
        if call.library != "torch" or not by:
            raise ValueError("a backward case needs a call of torch with a floating-point input")
        return replace(
            case,
            stmt=backward_pass(by),
            inputs=tuple(replace(each, grad=each.name in by) for each in self.inputs),
            setup=f"{self.setup}\n{case.forward_pass}" if self.setup else case.forward_pass,
        )

    @cached_property
    def forward_pass(self) -> str:
        """The end of a backward case's set-up. Other cases have none."""
        if not (self.call and self.mode is Mode.BACKWARD):
            return ""
        return self.call.forward_pass([each.name for each in self.inputs])

    @property
    def own_setup(self) -> str:
        """The set-up without the forward pass."""
        if not self.forward_pass:
            return self.setup
        return self.setup.removesuffix(self.forward_pass).removesuffix("\n")

    def setups(self, *of_side: str) -> list[str]:
        """All set-up in order. The forward pass is last, so that the side's applies to it."""
        return [each for each in (self.own_setup, *of_side, self.forward_pass) if each]

    @property
    def text(self) -> str:
        """What a reader knows the case by: its statement, or the call that it differentiates."""
        if not (self.call and self.mode is Mode.BACKWARD):
            return self.stmt
        return f"backward of {self.call.text([each.name for each in self.inputs])}"

    @property
    def track(self) -> Track:
        return Track(self.op, self.device, self.metric)

    @property
    def model(self) -> ModelFile | None:
        """What is built before the case."""
        return self.load.model if isinstance(self.load, Step | Replay) else None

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
        inputs = [each.identity for each in self.inputs]
        identity = [self.stmt, self.setup, inputs, self.args, self.device, self.threads, self.seed]
        identity += [] if self.inputs else [self.op]
        identity += [] if self.metric is Metric.TIME else [self.metric]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def x(self) -> Input:
        """What reports describe the case by: its first input, or else what it makes.

        It means nothing if the case has no `dtype`.
        """
        return self.inputs[0] if self.inputs else self.makes or Input("", "bool", (), ())

    @property
    def dtype(self) -> str | None:
        """A benchmark has none, and nor has a statement such as `step()`."""
        return self.x.dtype if self.inputs or self.makes else None

    @property
    def elements(self) -> int:
        return sum(each.numel for each in self.inputs or filter(None, [self.makes]))

    @property
    def shape_text(self) -> str:
        return "x".join(map(str, self.x.shape)) or ("scalar" if self.inputs else "")

    @property
    def arguments_text(self) -> str:
        words = [] if self.x.values == "random" else [self.x.values]
        words += [f"{name}={value}" for name, value in self.args.items()]
        return " ".join(words + [f"threads={self.threads}"] * (self.threads > 1))

    @property
    def summary(self) -> str:
        if not self.dtype:
            return self.arguments_text or "no inputs"
        strides = "" if self.x.contiguous else f"strides {','.join(map(str, self.x.strides))}"
        return " ".join(filter(None, (self.x.dtype, self.shape_text, strides, self.arguments_text)))

    def params(self) -> dict[str, Any]:
        if not self.dtype:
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

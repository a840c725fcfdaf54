"""Exact cases, from JSON. docs/recipes.md gives the format."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from runner.analysis.errors import UserError
from runner.analysis.runs.calls import Call
from runner.analysis.runs.cases import (
    DEVICES,
    Argument,
    Case,
    Mode,
    Origin,
    OutputRule,
)
from runner.analysis.runs.codec import from_plain
from runner.analysis.runs.inputs import Input, check_input, row_major
from runner.analysis.runs.loaders import Example, Statement
from runner.analysis.runs.metrics import Metric
from runner.analysis.text import units
from runner.analysis.text.files import read_text
from runner.analysis.text.suggestions import did_you_mean
from runner.sources.exact.given_inputs import GivenInput, GivenProduct, Natural, read_inputs
from runner.sources.fuzzed import space
from runner.sources.fuzzed.api import DoesNotApply, Operator, can_name_argument
from runner.sources.fuzzed.fuzzer import Fuzzer
from runner.sources.fuzzed.statement import libraries_named
from runner.sources.setting_checks import check_code

MOST_CASES = 200_000
_LARGEST_FILE = 100 * 10**6
_COMMENT = re.compile(r"^[^\S\n]*(#|//).*", re.MULTILINE)
_NO_SEPARATOR = re.compile(r"[^\s,]")
_Positive = Annotated[int, Meta(ge=1)]


class _GivenCall(Struct, forbid_unknown_fields=True):
    function: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = {}


class _GivenExample(Struct, forbid_unknown_fields=True):
    answer: int | None = None


class GivenCase(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    op: str | None = None
    stmt: str | None = None
    args: dict[str, Argument] = {}
    features: dict[str, Argument] = {}
    setup: str = ""
    library: Annotated[str, Meta(pattern=r"^\w+(\.\w+)*$")] | None = None
    example: _GivenExample | None = None
    device: Literal[DEVICES] | None = None  # type: ignore[valid-type]
    threads: _Positive | None = None
    seed: Natural | None = None
    outputs: OutputRule | None = None
    mode: Literal["forward", "backward"] = "forward"
    metric: Literal[tuple(map(str, Metric))] = "time"  # type: ignore[valid-type]
    weight: Annotated[float, Meta(ge=0, le=1e15)] = 1.0
    inputs: tuple[GivenInput, ...] | dict[str, GivenInput] = ()
    call: _GivenCall | None = None
    makes: GivenProduct | None = None


@dataclass(frozen=True)
class Line:
    """`case` is what the line itself gives. If that has no `stmt`, an operator adds the rest."""

    given: GivenCase
    case: Case
    place: str

    def libraries(self, offered: Sequence[Operator]) -> set[str]:
        """Those that it could be of. Empty for any."""
        if self.case.call:
            return {self.case.call.library}
        if self.case.stmt:
            named = libraries_named(self.case.stmt)
        else:
            named = {op.library for op in self._operators(offered)}
        return {self.given.library} if self.given.library else named

    def completed(self, offered: Sequence[Operator], device: str, threads: int, seed: int) -> Case:
        seed = seed if self.given.seed is None else self.given.seed
        if self.case.stmt:
            return replace(self.case, device=device, threads=threads, seed=seed)
        fuzzer = Fuzzer(self._operators(offered)[0], device, space.BROAD[device], ())
        try:
            return self._drawn(replace(fuzzer, metric=self.case.metric), threads, seed)
        except (UserError, DoesNotApply, ValueError) as error:
            raise UserError(f"{self.place}: {error}") from None

    def _operators(self, offered: Sequence[Operator]) -> list[Operator]:
        name = self.case.op
        if found := [op for op in offered if op.name == name]:
            return found
        hint = did_you_mean(name, [op.name for op in offered], "`runner ops` lists them")
        libraries = " or ".join(sorted({op.library for op in offered}))
        raise UserError(f"{self.place}: unknown {libraries} operator {name!r}; {hint}")

    def _drawn(self, fuzzer: Fuzzer, threads: int, seed: int) -> Case:
        """The operator's statement for the line's inputs. What the line leaves out is drawn."""
        case = self.case
        x, args = case.makes or case.inputs[0], dict(case.args)
        if isinstance(dim := args.get("dim"), int | float) and dim < 0:
            args["dim"] = dim + x.ndim
        fixed = {"dtype": x.dtype, "shape": x.shape, "values": x.values, "threads": threads, **args}
        drawn = fuzzer.build(seed, fixed, Origin.DRAWN)
        if unknown := args.keys() - drawn.args.keys():
            known = ", ".join(drawn.args) or "none"
            raise DoesNotApply(f"{case.op} has no argument {unknown.pop()}; it has {known}")
        if len(case.inputs) > len(drawn.inputs):
            raise DoesNotApply(f"{case.op} takes {units.plural(len(drawn.inputs), 'input')}")
        return replace(
            drawn,
            inputs=_in_place_of(drawn.inputs, case.inputs),
            setup="\n".join(drawn.setups(case.setup)),
            weight=case.weight,
            outputs=self.given.outputs or drawn.outputs,
            own_features=case.own_features,
        )


def _in_place_of(drawn: Sequence[Input], given: Sequence[Input]) -> tuple[Input, ...]:
    """A given input replaces the drawn one of its name, or else of its position."""
    inputs = [replace(x, strides=row_major(x.shape)) for x in drawn]
    names = [x.name for x in inputs]
    for position, x in enumerate(given):
        at = names.index(x.name) if x.name in names else position
        own = inputs[at]
        bounds = x.bounds or own.bounds
        inputs[at] = replace(x, name=own.name, axis=own.axis, bounds=bounds, grad=own.grad)
    for at, x in enumerate(inputs):
        check_input(x, inputs[:at])
    return tuple(inputs)


def read_lines(path: Path) -> list[Line]:
    objects = list(itertools.islice(_objects(path), MOST_CASES + 1))
    if len(objects) > MOST_CASES:
        raise UserError(f"{path} has more than the {MOST_CASES:,} cases that a run can hold")
    if not objects:
        raise UserError(f"{path} holds no case")
    lines = []
    for place, keys in objects:
        try:
            given = from_plain(GivenCase, keys, strict=False)
            lines.append(Line(given, _case(given), place))
        except (ValueError, SyntaxError, RecursionError) as error:
            raise UserError(f"{place}: {error}") from None
    return lines


def _objects(path: Path) -> Iterator[tuple[str, Any]]:
    """Each with the line that it starts on. They follow each other, or are in one array."""
    text = _COMMENT.sub("", read_text(path, _LARGEST_FILE))
    if text.lstrip().startswith("[") and text.rstrip().endswith("]"):
        text = text.replace("[", " ", 1).rstrip()[:-1]
    decoder, number, start, end = json.JSONDecoder(), 1, 0, 0
    while found := _NO_SEPARATOR.search(text, end):
        number, start = number + text.count("\n", start, found.start()), found.start()
        place = f"{path}, line {number}"
        try:
            keys, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            line = "" if error.lineno == number else f"line {error.lineno}, "
            raise UserError(
                f"{place}: not one whole JSON object ({error.msg}, {line}column {error.colno})"
            ) from None
        except (ValueError, RecursionError) as error:
            raise UserError(f"{place}: {error}") from None
        yield place, keys


def _case(given: GivenCase) -> Case:
    _check_keys(given)
    inputs = read_inputs(given.inputs, given.args.get("dim"))
    names = [*given.args, *(x.name for x in inputs)]
    for name in names:
        if not can_name_argument(name) or names.count(name) > 1:
            raise ValueError(f"{name!r} cannot name an input or an argument here")
    case = Case(
        given.op or (given.call.function if given.call else "stmt"),
        given.stmt or "",
        inputs,
        given.args,
        given.setup,
        outputs=given.outputs or OutputRule(),
        weight=given.weight,
        makes=given.makes.described() if given.makes else None,
        metric=Metric(given.metric),
        own_features=given.features,
        load=Example(given.example.answer) if given.example else Statement(),
    )
    if given.call:
        call = Call(given.call.function, given.call.args, given.call.kwargs)
        case = case.calling(call, Mode(given.mode))
        if given.library not in (None, call.library):
            raise ValueError(f"{call.function} is no function of {given.library}")
    for code in filter(None, (case.stmt, case.setup)):
        check_code(code, "its code")
    return case


def _check_keys(given: GivenCase) -> None:
    if not (given.op or given.stmt or given.call):
        raise ValueError('a case needs "op" or "stmt" or "call"')
    if not (given.inputs or given.makes or given.stmt or given.call):
        raise ValueError(
            'a case needs "inputs": a list such as [{"shape": [32, 128], "dtype": "float32"}]'
        )
    if given.stmt and given.call:
        raise ValueError('a case has "stmt" or "call", not both')
    if given.mode == "backward" and not given.call:
        raise ValueError('"mode": "backward" needs a "call" to differentiate')
    if given.inputs and given.makes:
        raise ValueError('"makes" is for a case with no "inputs"')

"""Exact cases, from JSON lines or from an earlier run. docs/recipes.md gives the format."""

import json
import keyword
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from analysis.errors import UserError
from analysis.runs.cases import (
    DEVICES,
    PATTERNS,
    RESERVED_ARGUMENTS,
    Argument,
    Case,
    Input,
    Origin,
    OutputRule,
)
from analysis.runs.codec import from_plain
from analysis.runs.run_folder import read_run
from analysis.text import units
from analysis.text.files import read_text
from runner.suites import operator_sources, space
from runner.suites.api import LIBRARIES, DoesNotApply, Operator, check_dtype
from runner.suites.fuzzer import Fuzzer

_LARGEST_FILE = 100 * 10**6
_LARGEST_INPUT = 10**11
_DEFAULT_NAMES = "xyzw"
_Positive = Annotated[int, Meta(ge=1)]
_Natural = Annotated[int, Meta(ge=0)]


class _GivenInput(Struct, forbid_unknown_fields=True):
    shape: tuple[_Positive, ...]
    dtype: str
    name: str | None = None
    strides: tuple[_Natural, ...] | None = None
    values: Literal[PATTERNS] = "random"  # type: ignore[valid-type]
    axis: int | UnsetType | None = UNSET
    bounds: tuple[int | float, int | float] | None = None
    grad: bool = False


class _CaseKeys(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    op: str | None = None
    stmt: str | None = None
    args: dict[str, Argument] = {}
    setup: str = ""
    library: Literal[LIBRARIES] | None = None  # type: ignore[valid-type]
    device: Literal[DEVICES] | None = None  # type: ignore[valid-type]
    threads: _Positive | None = None
    seed: _Natural | None = None
    outputs: OutputRule | None = None


class _GivenCase(_CaseKeys, frozen=True):
    inputs: tuple[_GivenInput, ...] | dict[str, _GivenInput] = ()


class Line(_CaseKeys, frozen=True):
    """A case as far as it was given. With no `stmt`, the operator `op` supplies the rest."""

    inputs: tuple[Input, ...]
    place: str

    def case(self, operators: Sequence[Operator], device: str, threads: int, seed: int) -> Case:
        seed = seed if self.seed is None else self.seed
        if self.stmt:
            op = self.op or "stmt"
            return Case(
                op,
                self.stmt,
                self.inputs,
                self.args,
                self.setup,
                device,
                threads,
                seed,
                outputs=self.outputs or OutputRule(),
            )
        try:
            [operator] = operator_sources.select(operators, [self.op or ""])
            return self._completed(Fuzzer(operator, device, space.BROAD[device], ()), threads, seed)
        except (UserError, DoesNotApply) as error:
            raise UserError(f"{self.place}: {error}") from None

    def _completed(self, fuzzer: Fuzzer, threads: int, seed: int) -> Case:
        """The operator's statement for these inputs. What the line leaves out is drawn."""
        x = self.inputs[0]
        args = dict(self.args)
        if isinstance(dim := args.get("dim"), int) and dim < 0:
            args["dim"] = dim + x.ndim
        fixed = {"dtype": x.dtype, "shape": x.shape, "values": x.values, "threads": threads, **args}
        drawn = fuzzer.build(seed, fixed, Origin.DRAWN)
        if unknown := args.keys() - drawn.args.keys():
            known = ", ".join(drawn.args) or "none"
            raise DoesNotApply(f"{self.op} has no argument {unknown.pop()}; it has {known}")
        if len(self.inputs) > len(drawn.inputs):
            raise DoesNotApply(f"{self.op} takes {units.plural(len(drawn.inputs), 'input')}")
        inputs = [replace(each, strides=_row_major(each.shape)) for each in drawn.inputs]
        names = [each.name for each in inputs]
        for position, given in enumerate(self.inputs):
            at = names.index(given.name) if given.name in names else position
            own = inputs[at]
            inputs[at] = replace(
                given,
                name=own.name,
                axis=own.axis,
                bounds=given.bounds or own.bounds,
                grad=own.grad,
            )
        return replace(
            drawn,
            inputs=tuple(inputs),
            setup="\n".join(filter(None, (drawn.setup, self.setup))),
            outputs=self.outputs or drawn.outputs,
        )


def read_lines(path: Path, ids: Sequence[str]) -> list[Line]:
    """From a run folder, the cases whose ids start with one of `ids`, or all that it drew."""
    if path.is_dir():
        return list(_of_run(path, ids))
    lines = []
    for number, text in enumerate(read_text(path, _LARGEST_FILE).split("\n"), start=1):
        place = f"{path}, line {number}"
        try:
            if text.strip() and not text.lstrip().startswith(("#", "//")):
                lines.append(_line(from_plain(_GivenCase, json.loads(text)), place))
        except json.JSONDecodeError as error:
            raise UserError(
                f"{place}: not one whole JSON object ({error.msg}, column {error.colno})"
            ) from None
        except (ValueError, SyntaxError, RecursionError) as error:
            raise UserError(f"{place}: {error}") from None
    if not lines:
        raise UserError(f"{path} holds no case")
    return lines


def _of_run(folder: Path, ids: Sequence[str]) -> Iterator[Line]:
    run = read_run(folder)
    if run.manifest.terms.command:
        raise UserError(f"{folder} ran a command, which has no cases to take; use `runner compare`")
    cases = (
        [] if ids else [each for each in run.cases.values() if each.origin.stage is Origin.DRAWN]
    )
    for wanted in ids:
        found = [case for known, case in run.cases.items() if known.startswith(wanted)]
        if len(found) != 1:
            raise UserError(
                f"{folder} has {len(found) or 'no'} cases whose id starts with {wanted!r}"
            )
        cases += found
    library = run.manifest.ref.build.library
    for case in cases:
        keys = {key: getattr(case, key) for key in _CaseKeys.__struct_fields__ if key != "library"}
        yield Line(case.inputs, str(folder), library=library, **keys)


def _line(given: _GivenCase, place: str) -> Line:
    if not given.inputs:
        raise ValueError(
            'a case needs "inputs": a list such as [{"shape": [32, 128], "dtype": "float32"}]'
        )
    if not (given.op or given.stmt):
        raise ValueError('a case needs "op" or "stmt"')
    named = (
        given.inputs.items()
        if isinstance(given.inputs, dict)
        else [(_DEFAULT_NAMES[at : at + 1] or f"x{at}", x) for at, x in enumerate(given.inputs)]
    )
    inputs = tuple(
        _input(each, name, None if position else given.args.get("dim"))
        for position, (name, each) in enumerate(named)
    )
    names = [*given.args, *(each.name for each in inputs)]
    for name in names:
        if (
            not name.isidentifier()
            or keyword.iskeyword(name)
            or name in RESERVED_ARGUMENTS
            or names.count(name) > 1
        ):
            raise ValueError(f"{name!r} cannot name an input or an argument here")
    for code in filter(None, (given.stmt, given.setup)):
        compile(code, "its code", "exec")
    return Line(inputs, place, **{key: getattr(given, key) for key in _CaseKeys.__struct_fields__})


def _input(given: _GivenInput, name: str, dim: Argument) -> Input:
    """With no axis given, the values follow their pattern along `dim`."""
    shape, axis, ndim = given.shape, given.axis, len(given.shape)
    if axis is UNSET:
        axis = dim % ndim if isinstance(dim, int) and -ndim <= dim < ndim else None
    dtype, strides = given.dtype.removeprefix("torch."), given.strides or _row_major(shape)
    x = Input(
        given.name or name, dtype, shape, strides, given.values, axis, given.bounds, given.grad
    )
    check_dtype(dtype)
    if len(strides) != ndim:
        raise ValueError(f"{x.name} needs one stride for each of its sizes")
    if axis not in (None, *range(ndim)):
        raise ValueError(f"{x.name} has no axis {axis}")
    if x.bounds and not x.bounds[0] < x.bounds[1]:
        raise ValueError('"bounds" is [low, high]')
    if max(x.allocated, x.numel) > _LARGEST_INPUT:
        raise ValueError(f"{x.name} is larger than the limit of {units.size(_LARGEST_INPUT)}")
    return x


def _row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return space.strides_for(shape, [1] * len(shape), range(len(shape)))

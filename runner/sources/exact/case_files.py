"""Exact cases, from JSON or from an earlier run. docs/recipes.md gives the format."""

import itertools
import json
import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from runner.analysis.errors import UserError
from runner.analysis.findings.model.workload import workload_cases
from runner.analysis.runs.calls import LIBRARIES, NO_LIBRARY, Call
from runner.analysis.runs.cases import (
    DEVICES,
    RESERVED_ARGUMENTS,
    Argument,
    Case,
    Mode,
    Origin,
    OutputRule,
)
from runner.analysis.runs.codec import from_plain
from runner.analysis.runs.inputs import Input, check_input, row_major
from runner.analysis.runs.loaders import ModelFile, Step
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.run_folder import read_run
from runner.analysis.text import units
from runner.analysis.text.files import read_text
from runner.sources.exact.given_inputs import GivenInput, GivenProduct, Natural, read_inputs
from runner.sources.fuzzed import operator_sources, space
from runner.sources.fuzzed.api import DoesNotApply, Operator
from runner.sources.fuzzed.fuzzer import Fuzzer
from runner.sources.setting_checks import check_code
from runner.worker.loaders.statement import STEP

MOST_CASES = 200_000
_LARGEST_FILE = 100 * 10**6
_COMMENT = re.compile(r"^[^\S\n]*(#|//).*", re.MULTILINE)
_NO_SEPARATOR = re.compile(r"[^\s,]")
_Positive = Annotated[int, Meta(ge=1)]


class _CaseKeys(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    op: str | None = None
    stmt: str | None = None
    args: dict[str, Argument] = {}
    setup: str = ""
    library: Literal[(*LIBRARIES, NO_LIBRARY)] | None = None  # type: ignore[valid-type]
    device: Literal[DEVICES] | None = None  # type: ignore[valid-type]
    threads: _Positive | None = None
    seed: Natural | None = None
    outputs: OutputRule | None = None
    mode: Literal["forward", "backward"] = "forward"
    metric: Literal[tuple(map(str, Metric))] = "time"  # type: ignore[valid-type]
    weight: Annotated[float, Meta(ge=0, le=1e15)] = 1.0


class _GivenCall(Struct, forbid_unknown_fields=True):
    function: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = {}


class _GivenCase(_CaseKeys, frozen=True):
    inputs: tuple[GivenInput, ...] | dict[str, GivenInput] = ()
    call: _GivenCall | None = None
    makes: GivenProduct | None = None


class Line(_CaseKeys, frozen=True):
    """A case as far as it was given. With no `stmt`, the operator `op` supplies the rest.

    A line with a `call` also has the `stmt` and the `library` that follow from it.
    """

    inputs: tuple[Input, ...]
    place: str
    call: Call | None = None
    makes: Input | None = None
    model: ModelFile | None = None

    def case(self, operators: Sequence[Operator], device: str, threads: int, seed: int) -> Case:
        seed = seed if self.seed is None else self.seed
        if self.stmt or self.call:
            return replace(self.whole(), device=device, threads=threads, seed=seed)
        try:
            [operator] = operator_sources.select(operators, [self.op or ""])
            return self._completed(Fuzzer(operator, device, space.BROAD[device], ()), threads, seed)
        except (UserError, DoesNotApply, ValueError) as error:
            raise UserError(f"{self.place}: {error}") from None

    def whole(self) -> Case:
        """The case of a line that has its own code."""
        op = self.op or (self.call.function if self.call else "stmt")
        case = Case(op, self.stmt or "", self.inputs, self.args, self.setup, makes=self.makes)
        case = replace(case, outputs=self.outputs or OutputRule(), weight=self.weight)
        case = replace(case, load=Step(self.model)) if self.model else case
        return case.calling(self.call, Mode(self.mode)) if self.call else case

    def _completed(self, fuzzer: Fuzzer, threads: int, seed: int) -> Case:
        """The operator's statement for these inputs. What the line leaves out is drawn."""
        x = self.makes or self.inputs[0]
        args = dict(self.args)
        if isinstance(dim := args.get("dim"), int | float) and dim < 0:
            args["dim"] = dim + x.ndim
        fixed = {"dtype": x.dtype, "shape": x.shape, "values": x.values, "threads": threads, **args}
        drawn = fuzzer.build(seed, fixed, Origin.DRAWN)
        if unknown := args.keys() - drawn.args.keys():
            known = ", ".join(drawn.args) or "none"
            raise DoesNotApply(f"{self.op} has no argument {unknown.pop()}; it has {known}")
        if len(self.inputs) > len(drawn.inputs):
            raise DoesNotApply(f"{self.op} takes {units.plural(len(drawn.inputs), 'input')}")
        inputs = [replace(each, strides=row_major(each.shape)) for each in drawn.inputs]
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
        for at, each in enumerate(inputs):
            check_input(each, inputs[:at])
        return replace(
            drawn,
            inputs=tuple(inputs),
            setup="\n".join(drawn.setups(self.setup)),
            weight=self.weight,
            outputs=self.outputs or drawn.outputs,
        )


def read_lines(path: Path, ids: Sequence[str]) -> list[Line]:
    """From a run folder, the cases whose ids start with one of `ids`, or else all that it drew.

    Of a model's run, those are the calls of its step.
    """
    if path.is_dir():
        return list(_of_run(path, ids))
    given = list(itertools.islice(_objects(path), MOST_CASES + 1))
    if len(given) > MOST_CASES:
        raise UserError(f"{path} has more than the {MOST_CASES:,} cases that a run can hold")
    if not given:
        raise UserError(f"{path} holds no case")
    lines = []
    for place, keys in given:
        try:
            lines.append(_line(from_plain(_GivenCase, keys, strict=False), place))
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


def step_line(file: Path, keep_indices: bool) -> Line:
    if not file.is_file():
        raise UserError(f"there is no file {file}; it must define build(device)")
    model = ModelFile(str(file), str(Path.cwd()), keep_indices)
    return Line((), str(file), model=model, op=f"{file.stem} step", stmt=f"{STEP}()")


def _of_run(folder: Path, ids: Sequence[str]) -> Iterator[Line]:
    run = read_run(folder)
    if run.manifest.options.command:
        raise UserError(f"{folder} ran a command, which has no cases to take; use `runner compare`")
    cases = (
        [] if ids else [each for each in run.cases.values() if each.origin.stage is Origin.DRAWN]
    )
    if cases and isinstance(cases[0].load, Step):
        cases = workload_cases(run, cases[0])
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
        keys |= {"library": library, "setup": case.own_setup, "mode": case.mode.value}
        keys["metric"] = case.metric.value
        model = case.model if isinstance(case.load, Step) else None
        yield Line(case.inputs, str(folder), case.call, case.makes, model, **keys)


def _line(given: _GivenCase, place: str) -> Line:
    _check_keys(given)
    inputs = read_inputs(given.inputs, given.args.get("dim"))
    names = [*given.args, *(each.name for each in inputs)]
    for name in names:
        if (
            not name.isidentifier()
            or keyword.iskeyword(name)
            or name in RESERVED_ARGUMENTS
            or names.count(name) > 1
        ):
            raise ValueError(f"{name!r} cannot name an input or an argument here")
    keys = {key: getattr(given, key) for key in _CaseKeys.__struct_fields__}
    call = None
    if given.call:
        call = Call(given.call.function, given.call.args, given.call.kwargs)
        keys |= {"stmt": call.text([each.name for each in inputs]), "library": call.library}
        if given.library not in (None, call.library):
            raise ValueError(f"{call.function} is no function of {given.library}")
    line = Line(inputs, place, call, given.makes.described() if given.makes else None, **keys)
    case = line.whole()
    for code in filter(None, (case.stmt, case.setup)):
        check_code(code, "its code")
    return line


def _check_keys(given: _GivenCase) -> None:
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

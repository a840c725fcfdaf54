"""Exact cases, from JSON lines or from an earlier run. docs/recipes.md gives the format."""

import json
import keyword
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from analysis.errors import UserError
from analysis.runs.cases import DEVICES, PATTERNS, RESERVED_ARGUMENTS, Argument, Case, Input, Origin
from analysis.runs.codec import from_plain
from analysis.runs.run_folder import read_run
from analysis.text import units
from analysis.text.files import read_text
from runner.suites import operator_sources, space
from runner.suites.api import LIBRARIES, DoesNotApply, Operator, check_dtype
from runner.suites.fuzzer import Fuzzer

T = TypeVar("T")
_LARGEST_FILE = 100 * 10**6
_LARGEST_INPUT = 10**11
_DEFAULT_NAMES = "xyzw"


@dataclass(frozen=True)
class Line:
    """A case as far as it was given. With no `stmt`, the operator `op` supplies the rest."""

    inputs: tuple[Input, ...]
    args: dict[str, Argument]
    place: str
    op: str | None = None
    stmt: str | None = None
    setup: str = ""
    library: str | None = None
    device: str | None = None
    threads: int | None = None
    seed: int | None = None

    def case(self, operators: Sequence[Operator], device: str, threads: int, seed: int) -> Case:
        seed = seed if self.seed is None else self.seed
        if self.stmt:
            return Case(
                self.op or "stmt",
                self.stmt,
                self.inputs,
                self.args,
                self.setup,
                device,
                threads,
                seed,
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
            drawn, inputs=tuple(inputs), setup="\n".join(filter(None, (drawn.setup, self.setup)))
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
                lines.append(_parse(json.loads(text), place))
        except json.JSONDecodeError as error:
            raise UserError(
                f"{place}: not one whole JSON object ({error.msg}, column {error.colno})"
            ) from None
        except (TypeError, ValueError, SyntaxError, RecursionError) as error:
            raise UserError(f"{place}: {error}") from None
    if not lines:
        raise UserError(f"{path} holds no case")
    return lines


def _of_run(folder: Path, ids: Sequence[str]) -> Iterator[Line]:
    run = read_run(folder)
    if run.manifest.settings.command:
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
    for c in cases:
        yield Line(
            c.inputs,
            c.args,
            str(folder),
            c.op,
            c.stmt,
            c.setup,
            library,
            c.device,
            c.threads,
            c.seed,
        )


def _parse(given: Any, place: str) -> Line:
    _check_keys(given, [each.name for each in fields(Line) if each.name != "place"], "a case")
    inputs = given.get("inputs")
    if isinstance(inputs, dict):
        inputs = [
            {"name": name, **each} if isinstance(each, dict) else each
            for name, each in inputs.items()
        ]
    if not (isinstance(inputs, list) and inputs):
        raise ValueError(
            'a case needs "inputs": a list such as [{"shape": [32, 128], "dtype": "float32"}]'
        )
    line = _typed(Line, {"args": {}, **given, "inputs": [], "place": place})
    parsed = tuple(
        _parse_input(each, position, line.args.get("dim")) for position, each in enumerate(inputs)
    )
    if not (line.op or line.stmt):
        raise ValueError('a case needs "op" or "stmt"')
    for key, options in (("library", LIBRARIES), ("device", DEVICES)):
        if getattr(line, key) not in (None, *options):
            raise ValueError(f'"{key}" is {" or ".join(options)}, not {getattr(line, key)!r}')
    if (line.threads is not None and line.threads < 1) or (line.seed or 0) < 0:
        raise ValueError('"threads" is at least 1, and "seed" at least 0')
    names = [*line.args, *(each.name for each in parsed)]
    for name in names:
        if (
            not name.isidentifier()
            or keyword.iskeyword(name)
            or name in RESERVED_ARGUMENTS
            or names.count(name) > 1
        ):
            raise ValueError(f"{name!r} cannot name an input or an argument here")
    for code in filter(None, (line.stmt, line.setup)):
        compile(code, "its code", "exec")
    return replace(line, inputs=parsed)


def _parse_input(given: Any, position: int, dim: Argument) -> Input:
    _check_keys(given, [each.name for each in fields(Input)], "an input")
    if missing := {"shape", "dtype"} - given.keys():
        raise ValueError(f'an input needs "{min(missing)}"')
    name = _DEFAULT_NAMES[position : position + 1] or f"x{position}"
    x = _typed(Input, {"name": name, **given, "strides": given.get("strides") or []})
    x = replace(x, dtype=x.dtype.removeprefix("torch."), strides=x.strides or _row_major(x.shape))
    if "axis" not in given and not position and isinstance(dim, int) and -x.ndim <= dim < x.ndim:
        x = replace(x, axis=dim % x.ndim)
    check_dtype(x.dtype)
    if min(x.shape, default=1) < 1 or min(x.strides, default=0) < 0 or len(x.strides) != x.ndim:
        raise ValueError(
            f"{x.name} needs sizes of at least 1, and one stride of at least 0 for each"
        )
    if x.values not in PATTERNS:
        raise ValueError(f'"values" is one of {", ".join(PATTERNS)}, not {x.values!r}')
    if x.axis not in (None, *range(x.ndim)):
        raise ValueError(f"{x.name} has no axis {x.axis}")
    if x.bounds is not None and not (len(x.bounds) == 2 and x.bounds[0] < x.bounds[1]):
        raise ValueError('"bounds" is [low, high]')
    if max(x.allocated, x.numel) > _LARGEST_INPUT:
        raise ValueError(f"{x.name} is larger than the limit of {units.size(_LARGEST_INPUT)}")
    return x


def _typed(kind: type[T], given: Mapping[str, Any]) -> T:
    try:
        return from_plain(kind, given)
    except TypeError as error:
        raise ValueError(f"wrong type in {error}") from None


def _check_keys(given: Any, known: Sequence[str], what: str) -> None:
    if not isinstance(given, dict):
        raise ValueError(f"{what} is a JSON object, not {json.dumps(given)[:40]}")
    if unknown := given.keys() - set(known):
        raise ValueError(f"{what} has no key {min(unknown)!r}; its keys are {', '.join(known)}")


def _row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return space.strides_for(shape, [1] * len(shape), range(len(shape)))

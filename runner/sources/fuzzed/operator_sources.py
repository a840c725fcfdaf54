"""Where operators come from: the built-in suites, a user's file, or one statement."""

import ast
import runpy
import sys
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from runner.analysis.errors import UserError
from runner.analysis.text.suggestions import did_you_mean
from runner.sources.fuzzed import numpy_ops, torch_ops
from runner.sources.fuzzed.api import Draw, Operator, operator
from runner.sources.fuzzed.free_names import free_names
from runner.worker.loaders.statement import names_in

_LIBRARY_NAMES = {"torch": "torch", "F": "torch", "np": "numpy", "numpy": "numpy"}
_NOT_DIFFERENTIATING = {"no_grad", "zero_grad"}
STATEMENT = "stmt"
# The set-up of a statement that calls `backward`. Ids depend on it, so it must never change.
UNEVEN_BACKWARD = """\
import functools
@functools.lru_cache(maxsize=16)
def _uneven(shape, dtype, device):
    return ((torch.arange(shape.numel()) % 13 - 5.5) / 8).view(shape).to(device, dtype)
def backward(*outputs):
    torch.autograd.backward(outputs, [_uneven(o.shape, o.dtype, o.device) for o in outputs])"""


def built_in() -> list[Operator]:
    return _operators(vars(torch_ops)) + _operators(vars(numpy_ops))


def _operators(names: Mapping[str, Any]) -> list[Operator]:
    """Those at the top level, alone or in lists."""
    groups = (each if isinstance(each, list | tuple) else [each] for each in names.values())
    found = (each for group in groups for each in group if isinstance(each, Operator))
    return list(dict.fromkeys(found))


def from_file(path: Path) -> list[Operator]:
    if not path.is_file():
        raise UserError(f"there is no suite file {path}")
    sys.path.insert(0, str(path.parent))
    try:
        operators = _operators(runpy.run_path(str(path)))
    except (Exception, SystemExit) as error:
        raise UserError(f"the suite {blame(error, str(path))}") from None
    finally:
        sys.path.remove(str(path.parent))
    if not operators:
        raise UserError(f"{path} defines no operator; decorate a function with @operator")
    names = [(each.library, each.name) for each in operators]
    if twice := sorted({name for library, name in names if names.count((library, name)) > 1}):
        raise UserError(f"{path} defines {twice[0]} twice")
    return operators


def blame(error: BaseException, file: str) -> str:
    """The error, after the last line of `file` that led to it."""
    lines = [
        each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == file
    ]
    text = str(error)
    if isinstance(error, SyntaxError) and error.filename == file:
        lines, text = [error.lineno], error.msg
    if isinstance(error, ModuleNotFoundError):
        text += " (a suite runs in the runner; import what statements need in setup=...)"
    return f"{file}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {text}"


def from_statement(stmt: str, library: str, sides: Sequence[Sequence[str]]) -> Operator:
    """Draws those of `x`, `y` and `dim` that the code of a side reads and has not bound.

    A side's code is its set-up and then its statement. `y` and `dim` follow the shape of `x`.
    """
    free = set().union(*map(free_names, sides))
    setup = UNEVEN_BACKWARD if library == "torch" and "backward" in free else ""
    has_own_x = "x" not in free and any("x" in names_in(code) for side in sides for code in side)
    if not free & ({"y"} if has_own_x else {"x", "y", "dim"}):
        return replace(operator(library, name=STATEMENT, setup=setup)(lambda _: stmt), fuzzed=False)

    @operator(library, dtypes=["float32", "float64"], name=STATEMENT, setup=setup)
    def statement(draw: Draw) -> str:
        if has_own_x:
            first = draw.tensor("y")
        else:
            first = draw.tensor("x", grad=library == "torch" and _differentiates(stmt))
            if "y" in free:
                draw.tensor("y", shape=first.shape)
        if "dim" in free:
            draw.dim(first)
        return stmt

    return statement


def _differentiates(stmt: str) -> bool:
    """Whether it calls `backward`, `grad`, or a function such as `forward_backward`."""
    calls = (each.func for each in ast.walk(ast.parse(stmt)) if isinstance(each, ast.Call))
    names = {getattr(each, "attr", None) or getattr(each, "id", "") for each in calls}
    return any(each.endswith(("backward", "grad")) for each in names - _NOT_DIFFERENTIATING)


def libraries_named(code: str) -> set[str]:
    return {_LIBRARY_NAMES[name] for name in names_in(code) if name in _LIBRARY_NAMES}


def select(operators: Sequence[Operator], names: Sequence[str]) -> list[Operator]:
    known = [each.name for each in operators]
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known, "`runner ops` lists them")
            libraries = " or ".join(sorted({each.library for each in operators}))
            raise UserError(f"unknown {libraries} operator {name!r}; {hint}")
    return [each for each in operators if each.name in names or not names]

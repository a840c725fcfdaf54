"""Suites of operators: the built-in ones, and a user's file."""

import runpy
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from runner.analysis.errors import UserError
from runner.sources.fuzzed import numpy_ops, torch_ops
from runner.sources.fuzzed.api import Operator


def built_in() -> list[Operator]:
    return _operators(vars(torch_ops)) + _operators(vars(numpy_ops))


def _operators(names: Mapping[str, Any]) -> list[Operator]:
    """Those at the top level, alone or in lists."""
    groups = (value if isinstance(value, list | tuple) else [value] for value in names.values())
    found = (op for group in groups for op in group if isinstance(op, Operator))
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
    names = [(op.library, op.name) for op in operators]
    if twice := sorted({name for library, name in names if names.count((library, name)) > 1}):
        raise UserError(f"{path} defines {twice[0]} twice")
    return operators


def blame(error: BaseException, file: str) -> str:
    """The error, after the last line of `file` that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    text = str(error)
    if isinstance(error, SyntaxError) and error.filename == file:
        lines, text = [error.lineno], error.msg
    if isinstance(error, ModuleNotFoundError):
        text += " (a suite runs in the runner; import what statements need in setup=...)"
    return f"{file}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {text}"

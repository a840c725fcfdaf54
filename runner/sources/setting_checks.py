"""Mistakes in the settings that choose cases, which show without any environment."""

import ast

from runner.analysis.errors import UserError
from runner.analysis.runs.calls import is_name
from runner.analysis.runs.cases import DEVICES
from runner.analysis.runs.inputs import check_dtype
from runner.analysis.runs.metrics import Metric
from runner.settings import Settings


def check_code(code: str, name: str) -> None:
    """Raises a SyntaxError or a ValueError."""
    try:
        compile(ast.parse(code, name), name, "exec")  # From its tree, as a worker does.
    except (RecursionError, MemoryError):
        raise ValueError("it nests deeper than Python can compile; split it into lines") from None


def check_settings(settings: Settings) -> None:
    asked = settings.cases
    if settings.method.check_only and not settings.method.check_outputs:
        raise UserError("--check-only with --no-check-outputs leaves nothing to do")
    if settings.method.check_only and set(asked.metrics) - {Metric.TIME}:
        raise UserError("--check-only measures nothing, so it goes with no --metric")
    if settings.method.compile and Metric.IMPORTS in asked.metrics:
        raise UserError("an import is not compiled, so --compile goes with no --metric import")
    try:
        for dtype in asked.dtypes:
            check_dtype(dtype)
    except ValueError as error:
        raise UserError(str(error)) from None
    if unknown := set(asked.devices) - set(DEVICES):
        raise UserError(
            f"unknown device {unknown.pop()!r}; the devices are {' and '.join(DEVICES)}"
        )
    if asked.library is not None and not all(map(is_name, asked.library.split("."))):
        raise UserError(f"--library is a package as Python imports it, not {asked.library!r}")
    if settings.sides.new_stmt is not None and not (asked.stmt or asked.cases_from):
        raise UserError("--new-stmt needs --stmt, the statement that ref runs")
    for name in ("stmt", "new_stmt", "setup", "ref_setup", "new_setup"):
        flag, code = f"--{name.replace('_', '-')}", settings.flat()[name]
        try:
            check_code(code or "", flag)
        except (SyntaxError, ValueError) as error:
            raise UserError(f"{flag} is not valid Python: {error}") from None
        if name.endswith("stmt") and code is not None and not ast.parse(code).body:
            raise UserError(f"{flag} is empty")

"""Writes a standalone script for one case."""

import ast
import inspect
import math
from collections.abc import Sequence
from pathlib import Path

import jinja2

import runner.suites.input_data
from analysis.runs.cases import Case
from analysis.runs.manifest import Manifest
from analysis.text.tables import one_line
from runner.settings import Settings
from runner.timing.input_bytes import recipe, renewed

_TEMPLATE = Path(__file__).with_name("reproducer.py.jinja")


def reproducer(
    case: Case,
    manifest: Manifest,
    about: str,
    restore: bool,
    show_result: bool,
    values: str | None = None,
) -> str:
    """With `restore`, every call gets fresh inputs. `values` are those that showed a mismatch."""
    numbers = range(len(case.inputs))
    ref, new, settings = manifest.ref, manifest.new, Settings.from_stored(manifest.settings).sides
    stmts = case.stmt, new.stmt or case.stmt
    setups = [
        "\n".join(filter(None, (case.setup, settings.setup, side.setup))) for side in (ref, new)
    ]
    variables = (
        settings.ref_vars,
        settings.ref_vars if settings.test_variance else settings.new_vars,
    )
    templates = jinja2.Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {"literal": _literal, "by_side": _by_side}
    return templates.from_string(_TEMPLATE.read_text("utf-8")).render(
        about=one_line(about),
        case=case,
        recipes=[recipe(case, n, None if values == "new" else values) for n in numbers],
        new_recipes=[recipe(renewed(case), n) for n in numbers if values == "new"],
        torch=ref.build.library == "torch",
        stmts=stmts,
        setups=setups,
        variables=variables,
        differ=any(one != other for one, other in (stmts, setups, variables)),
        restore=restore,
        show_result=show_result,
        has_value=all([type(node) for node in ast.parse(s).body] == [ast.Expr] for s in stmts),
        helpers=_helpers(),
    )


def _literal(value: object) -> str:
    """Like `repr`, which writes infinity and NaN as names that Python does not define."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    is_name = isinstance(value, float) and not math.isfinite(value)
    return f'float("{value}")' if is_name else repr(value)


def _by_side(sides: Sequence[object]) -> str:
    ref, new = sides
    return repr(ref) if ref == new else f"{new!r} if NEW else {ref!r}"


def _helpers() -> str:
    """The functions of `runner.suites.input_data`, without annotations and docstrings."""
    functions = [
        each
        for each in ast.parse(inspect.getsource(runner.suites.input_data)).body
        if isinstance(each, ast.FunctionDef)
    ]
    for function in functions:
        function.returns = None
        function.body = function.body[bool(ast.get_docstring(function)) :]
        for argument in function.args.args:
            argument.annotation = None
    return "\n\n\n".join(map(ast.unparse, functions))

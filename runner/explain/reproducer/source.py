"""Puts values, prose and other people's code into a script without changing what they mean."""

import ast
import cmath
import math
import re
import symtable
import textwrap
from contextlib import suppress

from runner.analysis.text.tables import one_line

WIDTH = 100


def literal(value: object) -> str:
    """Like `repr`, which writes infinity and NaN as names that Python does not define."""
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str) and not set(value) & set("'\""):
        return f'"{repr(value)[1:-1]}"'
    if isinstance(value, complex) and not cmath.isfinite(value):
        return f"complex{literal((value.real, value.imag))}"
    is_name = isinstance(value, float) and not math.isfinite(value)
    return f'float("{value}")' if is_name else repr(value)


def comment(prose: str) -> list[str]:
    """Near the top of a file, Python would take `encoding=x` for the file's encoding."""
    prose = re.sub("coding([:=])", r"coding \1", one_line(prose))
    lines = textwrap.wrap(prose, WIDTH - 2, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in lines]


def indented(*blocks: str) -> list[str]:
    return [textwrap.indent(block, "    ") for block in blocks]


def embedded(code: str) -> str:
    """The code in a form that can stand anywhere: as it is, unless it has a string of several
    lines, or an import that is allowed only at the top."""
    tree = ast.parse(code)
    for text in (code.strip("\n"), ast.unparse(tree)):
        with suppress(SyntaxError):
            function = "\n".join(["def f():", *indented(text)])
            compile(function, "", "exec")
            [parsed] = ast.parse(function).body
            assert isinstance(parsed, ast.FunctionDef)
            if list(map(ast.dump, parsed.body)) == list(map(ast.dump, tree.body)):
                return text
    return f"exec({literal(code)}, globals())"


def bound_in(code: str) -> set[str]:
    """The names that the code assigns to, outside its functions."""
    symbols = symtable.symtable(code, "", "exec").get_symbols()
    return {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}


def assigning(name: str, stmt: str) -> str:
    """The statement, with the value of its last line left in `name`, or None if it has none."""
    tree = ast.parse(stmt)
    match last := tree.body[-1]:
        case ast.Expr():
            tree.body[-1:] = ast.parse(f"{name} = ({ast.unparse(last.value)})").body
        case ast.Assign(targets=[ast.Name(id=target), *_]):
            tree.body += ast.parse(f"{name} = {target}").body
        case _:
            tree.body += ast.parse(f"{name} = None").body
    return ast.unparse(tree)


def assignments_of_data(setup: str, stmt: str) -> list[str]:
    """Those of the set-up's assignments whose names the statement uses, other than to call them."""
    nodes = list(ast.walk(ast.parse(stmt)))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    used = {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}
    lines = (ast.unparse(node) for node in ast.parse(setup).body if isinstance(node, ast.Assign))
    return [line for line in lines if bound_in(line) & used]


def imported_in(code: str) -> set[str]:
    """Top-level packages."""
    modules = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules.append(node.module or "")
    return {module.partition(".")[0] for module in modules}

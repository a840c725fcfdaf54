"""An example's statements, and which of them a later one needs."""

from __future__ import annotations

import ast
import re
import textwrap
from contextlib import suppress
from functools import lru_cache
from typing import Any, Iterator, Mapping, Sequence

from .syntax import DEFINITIONS, as_it_runs, root_name

_PROMPTED = re.compile(r"^[ \t]*>>> ?(.*(?:\n[ \t]*\.\.\.(?: .*)?$)*)", re.MULTILINE)
_CONTINUED = re.compile(r"\n[ \t]*\.\.\. ?")
_FENCED = re.compile(r"^[ \t]*```+ ?(?:py|python)\b.*\n((?:.*\n)*?)[ \t]*```", re.MULTILINE)
# reStructuredText's, and the block under a heading as in Google's style.
_INDENTED = re.compile(
    r"^([ \t]*)(?:\.\. (?:code(?:-block)?:: *python3?|testcode::)|\w.*::|Examples?:)[ \t]*\n"
    r"((?:[ \t]*\n|\1[ \t]+.*(?:\n|\Z))+)",
    re.MULTILINE,
)
_FILE_NAME = re.compile(r"[\w./-]+\.[a-z]\w{0,7}")


class Line:
    """One top-level statement.

    binds    the names that it assigns to, imports or defines
    uses     those that it reads
    touches  those whose values it may change. Names of files count as names here.
    """

    def __init__(self, text: str) -> None:
        self.text, [self.node] = text, ast.parse(text).body
        running, every = list(as_it_runs(self.node)), list(ast.walk(self.node))
        self.is_import = isinstance(self.node, (ast.Import, ast.ImportFrom))
        self.is_compound = hasattr(self.node, "body")
        inner = {node.arg for node in every if isinstance(node, ast.arg)}
        loops = [node.target for node in every if isinstance(node, ast.comprehension)]
        inner |= _names([own for target in loops for own in ast.walk(target)], ast.Store)
        self.binds = _names(running, ast.Store) - inner | set(_defined(running))
        inner |= _names(every, ast.Store) - self.binds
        self.uses = _names(every, ast.Load) - inner
        texts = (node.value for node in running if isinstance(node, ast.Constant))
        self.files = {own for own in texts if isinstance(own, str) and _FILE_NAME.fullmatch(own)}
        self.touches = set(map(root_name, _changed(running))) - {""}
        if isinstance(self.node, ast.AugAssign):
            self.uses |= self.binds

    def text_of(self, node: Any, replaced: Mapping[Any, str] | None = None) -> str:
        """With other text for some nodes within it, none of which holds another."""
        rows = self.text.encode().splitlines(keepends=True)

        def span(own: Any) -> tuple[int, int]:
            ends = (own.lineno, own.col_offset), (own.end_lineno, own.end_col_offset)
            start, end = (sum(map(len, rows[: row - 1])) + column for row, column in ends)
            return start, end

        whole, parts = b"".join(rows), []
        at, end = (0, len(whole)) if node is self.node else span(node)
        for (start, stop), text in sorted(
            (span(own), new) for own, new in (replaced or {}).items()
        ):
            parts += [whole[at:start].decode(), text]
            at = stop
        return "".join([*parts, whole[at:end].decode()])


def _names(nodes: Sequence[ast.AST], how: type) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, how)}


def _defined(nodes: Sequence[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, DEFINITIONS):
            yield node.name


def _changed(nodes: Sequence[Any]) -> Iterator[ast.AST]:
    """What is assigned into, and the receivers of methods."""
    for node in nodes:
        if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
            yield node
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            yield node.func


@lru_cache(maxsize=4096)
def lines_of(doc: str) -> list[Line]:
    """Of its doctests, or if it has none, of its blocks of code."""
    blocks = [_CONTINUED.sub("\n", block) for block in _PROMPTED.findall(doc)]
    blocks = blocks or _FENCED.findall(doc) or [block for _, block in _INDENTED.findall(doc)]
    lines = [line for block in blocks for line in statements(textwrap.dedent(block))]
    for at, (line, following) in enumerate(zip(lines, lines[1:])):
        if "_" in following.uses and isinstance(line.node, ast.Expr):  # As at the prompt.
            lines[at] = Line(f"_ = ({line.text})")
    return lines


def statements(code: str) -> list[Line]:
    """None if it is not Python, as much in docstrings is not."""
    with suppress(SyntaxError, ValueError):
        rows, found = code.splitlines(), []
        for node in ast.parse(code).body:
            decorators = getattr(node, "decorator_list", ())
            above = rows[decorators[0].lineno - 1 : node.lineno - 1] if decorators else []
            found.append(Line("\n".join([*above, ast.get_source_segment(code, node) or ""])))
        return found
    return []


def has_code(doc: str) -> bool:
    return bool(_PROMPTED.search(doc) or _FENCED.search(doc) or _INDENTED.search(doc))


def needed(lines: Sequence[Line], names: set[str], package: str, idle: set[Line]) -> list[Line]:
    """Those that make or may change what the names stand for. `idle` ones change nothing.

    A function of the package may change its arguments. Other functions plot or print them.
    """
    imports = [line for line in lines if line.is_import]
    imported = {name for line in imports for name in line.binds}
    own = {name for line in imports if package in line.text for name in line.binds}
    names, kept, is_random = set(names), [], False
    for line in reversed(lines):
        is_call = isinstance(line.node, ast.Expr) or line.is_compound
        touched = line.touches | (line.uses if is_call and line.uses & own else set())
        touched = touched - imported | (line.files if is_call else set())
        is_seed = is_random and is_call and "seed(" in line.text
        if (
            line.binds & names
            or "*" in line.binds
            or is_seed
            or (touched & names and line not in idle)
        ):
            kept.append(line)
            names -= set() if line.is_compound or line.is_import else line.binds
            names |= line.uses | line.files
            is_random |= "rand" in line.text
    return list({line.text if line.is_import else line: line for line in kept[::-1]}.values())

"""Turns a statement's text into functions."""

from __future__ import annotations

import ast
from functools import lru_cache
from types import CodeType
from typing import Any, Callable, Sequence

# Many cases share a statement, and compiling it takes longer than timing a tiny call.
_REMEMBERED = 4096
# What set-up and statements call the function that a model's file builds.
STEP = "step"
STATEMENT_FILE = "<statement>"


@lru_cache(maxsize=_REMEMBERED)
def names_in(code: str) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name))


@lru_cache(maxsize=_REMEMBERED)
def fed_back(code: str) -> frozenset[str]:
    """The names that it both reads and assigns to, as in `w = sorted(w)`."""
    nodes = list(ast.walk(ast.parse(code)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
    read |= {getattr(node.target, "id", "") for node in nodes if isinstance(node, ast.AugAssign)}
    return frozenset(name.id for name in names if isinstance(name.ctx, ast.Store)) & read


def names_step(code: str) -> bool:
    return STEP in names_in(code)


def function_of(
    code: str, arrays: Sequence[str], variables: dict[str, Any], looped: bool = False
) -> Callable[..., Any]:
    """A function of the arrays, which runs the code and returns its last line's value.

    If `looped`, it first takes an iterable, and runs the code once per item. The arrays' names are
    bound afresh each time, so that `x = x / 2` cannot decay.
    """
    shared = names_in(code).intersection(variables).difference(arrays)
    made: dict[str, Callable[..., Any]] = {}
    exec(_compiled(code, tuple(arrays), shared, looped), variables, made)
    return made["run"]


@lru_cache(maxsize=_REMEMBERED)
def _compiled(code: str, arrays: Sequence[str], shared: frozenset[str], looped: bool) -> CodeType:
    tree: Any
    if looped:
        outer = ", ".join(f"_runner_{name}" for name in arrays)
        bind = "; ".join(f"{name} = _runner_{name}" for name in arrays) or "pass"
        tree = ast.parse(f"def run(_runner_calls, {outer}):\n for _ in _runner_calls: {bind}")
        tree.body[0].body[0].body += ast.parse(code).body
    else:
        tree = ast.parse(f"def run({', '.join(arrays)}): pass")
        tree.body[0].body = returning(ast.parse(code).body)
    if shared:  # So that a statement can assign to its set-up's names.
        tree.body[0].body[:0] = ast.parse(f"global {', '.join(sorted(shared))}").body
    compiled: CodeType = compile(tree, STATEMENT_FILE, "exec")
    return compiled


def returning(lines: list[ast.stmt]) -> list[ast.stmt]:
    *before, last = lines
    if isinstance(last, ast.Expr):
        return [*before, ast.copy_location(ast.Return(last.value), last)]
    if isinstance(last, ast.Assign) and isinstance(last.targets[0], ast.Name):
        return lines + ast.parse(f"return {last.targets[0].id}").body
    return lines

"""Turns a statement's text into functions."""

from __future__ import annotations

import ast
from typing import Any, Callable, Sequence


def names_in(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}


def looped(code: str, arrays: Sequence[str], scope: dict[str, Any]) -> Callable[..., None]:
    """A function of an iterable and the arrays, which runs the code once per item.

    The arrays' names are bound afresh each time, so that `x = x / 2` cannot decay.
    """
    outer = ", ".join(f"_runner_{name}" for name in arrays)
    bind = "; ".join(f"{name} = _runner_{name}" for name in arrays) or "pass"
    tree: Any = ast.parse(f"def run(_runner_calls, {outer}):\n for _ in _runner_calls: {bind}")
    tree.body[0].body[0].body += ast.parse(code).body
    return _function(tree, names_in(code) - set(arrays), scope)


def returning(code: str, arrays: Sequence[str], scope: dict[str, Any]) -> Callable[..., Any]:
    """A function of the arrays, which runs the code and returns its last line's value."""
    tree: Any = ast.parse(f"def run({', '.join(arrays)}): pass")
    *body, last = ast.parse(code).body
    if isinstance(last, ast.Expr):
        body.append(ast.copy_location(ast.Return(last.value), last))
    elif isinstance(last, ast.Assign) and isinstance(last.targets[0], ast.Name):
        body += [last, *ast.parse(f"return {last.targets[0].id}").body]
    else:
        body.append(last)
    tree.body[0].body = body
    return _function(tree, names_in(code) - set(arrays), scope)


def _function(tree: Any, names: set[str], scope: dict[str, Any]) -> Callable[..., Any]:
    shared = sorted(names & set(scope))  # So that a statement can assign to its set-up's names.
    if shared:
        tree.body[0].body[:0] = ast.parse(f"global {', '.join(shared)}").body
    made: dict[str, Callable[..., Any]] = {}
    exec(compile(tree, "<statement>", "exec"), scope, made)
    return made["run"]

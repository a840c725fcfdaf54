"""Turns a statement's text into functions."""

from __future__ import annotations

import ast
from functools import lru_cache
from types import CodeType
from typing import Any, Callable, Sequence

# Many cases share a statement, and compiling it takes longer than timing a tiny call.
_REMEMBERED = 256
# What set-up and statements call the function that a model's file builds.
STEP = "step"
TreeOf = Callable[[str, Sequence[str]], Any]


@lru_cache(maxsize=_REMEMBERED)
def names_in(code: str) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name))


def names_step(code: str) -> bool:
    return STEP in names_in(code)


def looped(code: str, arrays: Sequence[str], scope: dict[str, Any]) -> Callable[..., None]:
    """A function of an iterable and the arrays, which runs the code once per item.

    The arrays' names are bound afresh each time, so that `x = x / 2` cannot decay.
    """
    return _function(_looped_tree, code, arrays, scope)


def returning(code: str, arrays: Sequence[str], scope: dict[str, Any]) -> Callable[..., Any]:
    """A function of the arrays, which runs the code and returns its last line's value."""
    return _function(_returning_tree, code, arrays, scope)


def _looped_tree(code: str, arrays: Sequence[str]) -> Any:
    outer = ", ".join(f"_runner_{name}" for name in arrays)
    bind = "; ".join(f"{name} = _runner_{name}" for name in arrays) or "pass"
    tree: Any = ast.parse(f"def run(_runner_calls, {outer}):\n for _ in _runner_calls: {bind}")
    tree.body[0].body[0].body += ast.parse(code).body
    return tree


def _returning_tree(code: str, arrays: Sequence[str]) -> Any:
    tree: Any = ast.parse(f"def run({', '.join(arrays)}): pass")
    *body, last = ast.parse(code).body
    if isinstance(last, ast.Expr):
        body.append(ast.copy_location(ast.Return(last.value), last))
    elif isinstance(last, ast.Assign) and isinstance(last.targets[0], ast.Name):
        body += [last, *ast.parse(f"return {last.targets[0].id}").body]
    else:
        body.append(last)
    tree.body[0].body = body
    return tree


def _function(
    tree_of: TreeOf, code: str, arrays: Sequence[str], scope: dict[str, Any]
) -> Callable[..., Any]:
    shared = names_in(code).intersection(scope).difference(arrays)
    made: dict[str, Callable[..., Any]] = {}
    exec(_compiled(tree_of, code, tuple(arrays), shared), scope, made)
    return made["run"]


@lru_cache(maxsize=_REMEMBERED)
def _compiled(
    tree_of: TreeOf, code: str, arrays: Sequence[str], shared: frozenset[str]
) -> CodeType:
    tree = tree_of(code, arrays)
    if shared:  # So that a statement can assign to its set-up's names.
        tree.body[0].body[:0] = ast.parse(f"global {', '.join(sorted(shared))}").body
    compiled: CodeType = compile(tree, "<statement>", "exec")
    return compiled

"""Finds the calls of an example that can be told how many threads or processes to use."""

from __future__ import annotations

import ast
import inspect
from contextlib import suppress
from functools import reduce
from typing import Any, Mapping

_PARAMETERS = ("n_jobs", "workers", "n_workers", "max_workers", "n_threads", "num_threads")


def jobs_parameters(code: str, variables: Mapping[str, Any]) -> dict[str, str]:
    """By the dotted name under which the code calls a function or a class, its parameter."""
    found = {}
    for call in ast.walk(ast.parse(code)):
        if isinstance(call, ast.Call) and (path := dotted(call.func)):
            with suppress(Exception):
                function = reduce(getattr, path[1:], variables[path[0]])
                left = list(inspect.signature(function).parameters)[len(call.args) :]
                found[".".join(path)] = next(name for name in left if name in _PARAMETERS)
    return found


def dotted(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Attribute) and (owner := dotted(node.value)):
        return [*owner, node.attr]
    return [node.id] if isinstance(node, ast.Name) else []

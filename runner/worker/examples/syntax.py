"""Where code uses a callable, and with which operands."""

from __future__ import annotations

import ast
from typing import Any, Iterator, NamedTuple

# The special methods that count as public, each with the code that calls it.
OPERATORS = {
    "__add__": "{} + {}", "__sub__": "{} - {}", "__mul__": "{} * {}", "__truediv__": "{} / {}",
    "__floordiv__": "{} // {}", "__mod__": "{} % {}", "__pow__": "{} ** {}",
    "__matmul__": "{} @ {}", "__and__": "{} & {}", "__or__": "{} | {}", "__xor__": "{} ^ {}",
    "__eq__": "{} == {}", "__lt__": "{} < {}", "__gt__": "{} > {}", "__neg__": "-{}",
    "__invert__": "~{}", "__getitem__": "{}[{}]", "__setitem__": "{}[{}] = {}",
    "__contains__": "{1} in {0}", "__iter__": "iter({})", "__repr__": "repr({})",
    "__call__": "{}({})",
}  # fmt: skip
_BY_NODE = {
    ast.Add: "__add__", ast.Sub: "__sub__", ast.Mult: "__mul__", ast.Div: "__truediv__",
    ast.FloorDiv: "__floordiv__", ast.Mod: "__mod__", ast.Pow: "__pow__",
    ast.MatMult: "__matmul__", ast.BitAnd: "__and__", ast.BitOr: "__or__", ast.BitXor: "__xor__",
    ast.Eq: "__eq__", ast.Lt: "__lt__", ast.Gt: "__gt__", ast.USub: "__neg__",
    ast.Invert: "__invert__", ast.In: "__contains__",
}  # fmt: skip
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Use(NamedTuple):
    """The `node` uses the attribute or special method `word` of its `receiver`, or with no
    receiver, calls the name `word`. A `callee` is what a call calls."""

    node: Any
    word: str
    receiver: Any = None
    callee: Any = None


def uses_in(statement: ast.stmt) -> Iterator[Use]:
    """Of an attribute, also with the call or the subscript that follows it."""
    for node in as_it_runs(statement):
        if isinstance(node, ast.Call):
            yield Use(node, "__call__", node.func)
            if isinstance(node.func, ast.Attribute):
                yield Use(node, node.func.attr, node.func.value, node.func)
            elif isinstance(node.func, ast.Name):
                yield Use(node, node.func.id, callee=node.func)
                if f"__{node.func.id}__" in OPERATORS and len(node.args) == 1:
                    yield Use(node, f"__{node.func.id}__", node.args[0])
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            yield Use(node, node.attr, node.value)
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            yield from _subscripts(node, node, "__getitem__")
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
            yield from _subscripts(node, node.targets[0], "__setitem__")
        elif isinstance(node, (ast.BinOp, ast.UnaryOp)) and type(node.op) in _BY_NODE:
            yield Use(node, _BY_NODE[type(node.op)], operands(node)[0])
        elif isinstance(node, ast.Compare) and (word := _BY_NODE.get(type(node.ops[0]))):
            yield Use(node, word, node.comparators[0] if word == "__contains__" else node.left)


def _subscripts(node: ast.AST, subscript: ast.Subscript, word: str) -> Iterator[Use]:
    yield Use(node, word, subscript.value)
    if isinstance(subscript.value, ast.Attribute):
        yield Use(node, subscript.value.attr, subscript.value.value, subscript.value)


def operands(node: Any) -> list[Any]:
    """The expressions whose values it works on. Those of a method call begin with its receiver."""
    if isinstance(node, ast.Call):
        head = node.func.value if isinstance(node.func, ast.Attribute) else node.func
        given = [*node.args, *(keyword.value for keyword in node.keywords)]
        return [head, *(own.value if isinstance(own, ast.Starred) else own for own in given)]
    if isinstance(node, ast.Subscript):
        key = node.slice.value if type(node.slice).__name__ == "Index" else node.slice  # type: ignore[attr-defined]
        keys = key.elts if isinstance(key, ast.Tuple) else [key]
        return [node.value, *(own for own in keys if "Slice" not in type(own).__name__)]
    if isinstance(node, ast.Assign):
        stored = [own for target in node.targets[:1] for own in operands(target)]
        return [*(stored if isinstance(node.targets[0], ast.Subscript) else ()), node.value]
    if isinstance(node, ast.Dict):
        return list(node.values)
    plain = ast.Expr, ast.Attribute, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Tuple, ast.List
    children = ast.iter_child_nodes(node) if isinstance(node, plain) else ()
    return [own for own in children if isinstance(own, ast.expr)]


def as_it_runs(node: ast.AST) -> Iterator[ast.AST]:
    """Its nodes, but for those in the bodies of functions and classes."""
    yield node
    if not isinstance(node, (*DEFINITIONS, ast.Lambda)):
        for child in ast.iter_child_nodes(node):
            yield from as_it_runs(child)


def root_name(node: Any) -> str:
    """`df`, of `df.loc[0].sum()`. Empty if it begins with no name."""
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""

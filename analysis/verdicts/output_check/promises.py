"""What the last call of a statement promises of its order, where no further call could show it."""

import ast
from enum import Enum, auto


class Promise(Enum):
    STABLE = auto()
    PARTITIONED = auto()
    UNSORTED = auto()


def promise_of(stmt: str) -> Promise | None:
    last = getattr(ast.parse(stmt).body[-1], "value", None)
    while isinstance(last, ast.Subscript | ast.Attribute):
        last = last.value
    if not isinstance(last, ast.Call):
        return None
    name = ast.unparse(last.func).rpartition(".")[2]
    keywords = set(map(ast.unparse, last.keywords))
    if keywords & {"stable=True", "kind='stable'", "kind='mergesort'"}:
        return Promise.STABLE
    if name in ("partition", "argpartition"):
        return Promise.PARTITIONED
    return Promise.UNSORTED if name == "topk" and "sorted=False" in keywords else None

"""The names that code reads before anything has bound them."""

import dis
from collections.abc import Iterable
from types import CodeType

_RUN_AT_ONCE = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")


def free_names(pieces: Iterable[str]) -> set[str]:
    """Of pieces that run one after the other, in one scope.

    `x` is free in `x = x - 1`, and not in `x = 1; x - 1`. A symbol table cannot tell these apart,
    so this follows the compiler's instructions, which have both the scopes and the order.
    """
    bound: set[str] = set()
    free: set[str] = set()
    read_by_functions: set[str] = set()

    def follow(code: CodeType, read: set[str], own: set[str]) -> None:
        for instruction in dis.get_instructions(code):
            match instruction.opname, instruction.argval:
                case "LOAD_NAME" | "LOAD_GLOBAL", name if name not in own and name not in bound:
                    read.add(name)
                case "STORE_NAME", name:
                    own.add(name)
                case "STORE_GLOBAL", name:
                    bound.add(name)
                case _, CodeType() as inner:
                    follow(
                        inner, read if inner.co_name in _RUN_AT_ONCE else read_by_functions, set()
                    )

    for piece in pieces:
        follow(compile(piece, "<code>", "exec"), free, bound)
    return free | (read_by_functions - bound)

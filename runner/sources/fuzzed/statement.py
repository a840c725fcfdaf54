"""The statement of --stmt as an operator, and the library that code speaks of."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from runner.analysis.runs.calls import LIBRARIES
from runner.settings import Settings
from runner.sides.free_names import free_names
from runner.sources.fuzzed.api import Draw, Operator, operator
from runner.worker.loaders.statement import names_in

_EVEN_GRADIENT = re.compile(r"\.(sum|mean)\(\)\.backward\(\)")
_LIBRARY_NAMES = {"torch": "torch", "F": "torch", "np": "numpy", "numpy": "numpy"}
_NOT_DIFFERENTIATING = {"no_grad", "zero_grad"}
STATEMENT = "stmt"
# The set-up of a statement that calls `backward`. Ids depend on it, so it must never change.
UNEVEN_BACKWARD = """\
import functools
@functools.lru_cache(maxsize=16)
def _uneven(shape, dtype, device):
    return ((torch.arange(shape.numel()) % 13 - 5.5) / 8).view(shape).to(device, dtype)
def backward(*outputs):
    torch.autograd.backward(outputs, [_uneven(o.shape, o.dtype, o.device) for o in outputs])"""


def as_operator(stmt: str, library: str, sides: Sequence[Sequence[str]]) -> Operator:
    """Draws those of `x`, `y` and `dim` that the code of a side reads and has not bound.

    A side's code is its set-up and then its statement. `y` and `dim` follow the shape of `x`.
    """
    free = set().union(*map(free_names, sides))
    setup = UNEVEN_BACKWARD if library == "torch" and "backward" in free else ""
    has_own_x = "x" not in free and any("x" in names_in(code) for side in sides for code in side)
    if not free & ({"y"} if has_own_x else {"x", "y", "dim"}):
        return replace(operator(library, name=STATEMENT, setup=setup)(lambda _: stmt), fuzzed=False)

    @operator(library, dtypes=["float32", "float64"], name=STATEMENT, setup=setup)
    def statement(draw: Draw) -> str:
        if has_own_x:
            first = draw.tensor("y")
        else:
            first = draw.tensor("x", grad=library == "torch" and _differentiates(stmt))
            if "y" in free:
                draw.tensor("y", shape=first.shape)
        if "dim" in free:
            draw.dim(first)
        return stmt

    return statement


def _differentiates(stmt: str) -> bool:
    """Whether it calls `backward`, `grad`, or a function such as `forward_backward`."""
    calls = (node.func for node in ast.walk(ast.parse(stmt)) if isinstance(node, ast.Call))
    names = {getattr(called, "attr", None) or getattr(called, "id", "") for called in calls}
    return any(name.endswith(("backward", "grad")) for name in names - _NOT_DIFFERENTIATING)


def check_gradient(stmt: str, warn: Callable[[str], None]) -> None:
    if _EVEN_GRADIENT.search(stmt):
        warn(
            "a sum or a mean gives every value the same gradient, which hides a backward pass "
            "that ignores it; write backward(f(x)) for an uneven one"
        )


def libraries_named(code: str) -> set[str]:
    return {_LIBRARY_NAMES[name] for name in names_in(code) if name in _LIBRARY_NAMES}


def candidate_libraries(settings: Settings) -> list[str]:
    """That of --library, or else the one that the statement or the set-up names, or else all."""
    if settings.cases.library:
        return [settings.cases.library]
    named = libraries_named(settings.cases.stmt or "") or libraries_named(settings.sides.setup)
    return [library for library in LIBRARIES if library in named][:1] or list(LIBRARIES)

"""A catalogue as plain data, which the exporter writes and runner draws cases from.

A template's arguments are those of `analysis/runs/calls.py`, with two additions: `{"size": "a"}` is
the size of that name, and the dtype "case" is the one that the case is drawn for.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Mapping, Sequence

from ..examples.calls import ExampleCall

# In order of importance.
DTYPES = (
    "float32", "float64", "int64", "bfloat16", "float16", "int32", "bool", "uint8", "complex64",
    "int16", "int8", "complex128", "uint16", "uint32", "uint64",
)  # fmt: skip
# As an array's whole shape: any sizes, and any number of them.
ANY = "any"
MOST_ELEMENTS = 2**20
# Ends the name of the variant that writes its result into a given array.
OUT = ".out"
# Stands for a template's keywords in its set-up.
KEYWORDS = "<keywords>"
# Patterns of values, as `runner.analysis.runs.inputs` names them.
SORTED, POSITIVE_DEFINITE = "sorted", "positive_definite"


@dataclass(frozen=True)
class Array:
    """An input of a template. Text in `shape` or `integers` names one of the template's sizes.

    dtype     None for the case's
    floats    the bounds of its values in a floating-point dtype
    integers  the same in an integer dtype; None for any positive ones
    values    a pattern that the operator relies on, or None if any will do
    stored    its very values, flat
    """

    name: str
    shape: list[Any]
    dtype: str | None = None
    floats: list[float] | None = None
    integers: list[Any] | None = None
    values: str | None = None
    stored: list[Any] | None = None
    grad: bool = False

    def bounds(self, dtype: str, sizes: Mapping[str, Any]) -> tuple[Any, ...] | None:
        given: list[Any] | None = self.integers if "int" in dtype else self.floats
        if not given or dtype == "bool" or self.stored is not None:
            return None
        return tuple(sizes.get(bound, bound) for bound in given)


@dataclass(frozen=True)
class Size:
    """It was `sampled` in the library's sample, and may be any multiple of `step` from `least`."""

    sampled: int
    least: int
    step: int

    def near(self, wanted: float) -> int:
        return max(self.least, self.step * round(wanted / self.step))


@dataclass(frozen=True)
class Template:
    """A call whose sizes can be chosen. The first array is `x`.

    about         its arguments by their parameters' names: whole in a sample, and else as scalars
    shape         that of `x`, or of what a call with no arrays makes
    any_shape     whether the sizes may be far from their sampled proportions
    any_strides   whether the arrays may be strided and permuted
    forward       for each dtype that it runs in, the most elements of `shape` that are safe
    backward      the same for its backward pass
    unspecified   as in an output rule
    breaks_ties   whether its gradient may go to any one of several equal values
    setup         code that builds a module or an optimizer, which then takes the `kwargs`
    stmt          what is timed of an optimizer
    labels        what tells it from others, beside its arguments
    """

    function: str
    args: list[Any]
    kwargs: dict[str, Any]
    arrays: list[Array]
    about: dict[str, Any]
    shape: list[Any] = field(default_factory=list)
    sizes: dict[str, Size] = field(default_factory=dict)
    any_shape: bool = False
    any_strides: bool = True
    forward: dict[str, int] = field(default_factory=dict)
    backward: dict[str, int] = field(default_factory=dict)
    unspecified: str | None = None
    breaks_ties: bool = False
    setup: str = ""
    stmt: str = ""
    labels: dict[str, Any] = field(default_factory=dict)

    def set_up(self, dtype: str, keywords: str) -> str:
        return self.setup.replace("{dtype}", dtype).replace(KEYWORDS, keywords).replace(", )", ")")

    @property
    def grows(self) -> bool:
        return any(isinstance(size, str) for size in self.shape)

    @property
    def form(self) -> str:
        """What its cost depends on most: its arrays' dimensions, and whether it goes along one."""
        has_axis = self.about.get("dim", self.about.get("axis")) is not None
        return f"{self.about['form']} by axis" if has_axis else str(self.about["form"])

    def given(self, about: dict[str, Any]) -> Template:
        """A sample with other arguments for the same parameters."""
        values, count = list(about.values()), len(self.args)
        keywords = dict(zip(self.kwargs, values[count:]))
        return replace(self, args=values[:count], kwargs=keywords, about=about)

    def scale_for(self, elements: float) -> float:
        """The factor on every sampled size that gives `shape` so many elements."""
        named = [self.sizes[size].sampled for size in self.shape if isinstance(size, str)]
        fixed = math.prod(size for size in self.shape if not isinstance(size, str))
        return float((elements / fixed / math.prod(named)) ** (1 / len(named))) if named else 1.0


@dataclass(frozen=True)
class CatalogueEntry:
    """One operator. If it has neither templates nor examples, `left_out` says why.

    `cuda` and `cuda_backward` are the dtypes that the library declares for a GPU.
    """

    name: str
    templates: list[Template] = field(default_factory=list)
    cuda: list[str] = field(default_factory=list)
    cuda_backward: list[str] = field(default_factory=list)
    left_out: str = ""
    examples: list[ExampleCall] = field(default_factory=list)


def shape_at(shape: Sequence[Any], sizes: Mapping[str, Any]) -> tuple[int, ...]:
    return tuple(sizes[ANY] if ANY in shape else (sizes.get(size, size) for size in shape))


def rewritten(tree: Any, leaf: Callable[[Any], Any]) -> Any:
    """Arguments with each of their leaves replaced, in order."""
    if isinstance(tree, list):
        return [rewritten(branch, leaf) for branch in tree]
    if isinstance(tree, dict) and "tuple" in tree:
        return {"tuple": rewritten(tree["tuple"], leaf)}
    return leaf(tree)


def arguments_at(
    template: Template, dtype: str, sizes: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """The positional and keyword arguments of a call."""

    def leaf(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if value.get("scalar", [None])[0] == "case":
            return {"scalar": [dtype, value["scalar"][1]]}
        if value == {"dtype": "case"}:
            return {"dtype": dtype}
        return sizes[value["size"]] if "size" in value else value

    keywords = {name: rewritten(value, leaf) for name, value in template.kwargs.items()}
    return rewritten(template.args, leaf), keywords

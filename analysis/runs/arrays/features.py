"""The properties of a case's arrays that a region's conditions may speak of."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from runner.analysis.runs.inputs import ITEMSIZE, Input

SIZE = "numel"
# Those that sort arrays into a few kinds.
CATEGORIES = ("dtype", "values", "contiguous", "sliced", "layout")
# Those that most often tell kernels apart.
PLAIN_FEATURES = ("dtype", "numel", "values", "contiguous", "threads", "pass", "size(dim)")
# Whether a size is a multiple of a vector, a warp or a tile.
_MOST_ALIGNMENT = 256
# About how many different numbers a draw from a range of floats can give.
_FLOAT_LEVELS = {"bfloat16": 2**9, "float16": 2**12, "float32": 2**24}
_FEW_DISTINCT = 8
_CLASSES = {"integers": "int", "floats": "float", "complex": "complex"}


def array_features(arrays: Sequence[Input], others: Mapping[str, Any]) -> dict[str, Any]:
    """With the case's `others`. The first array's have bare names, and another's are `y.dtype`."""
    x, *further = arrays
    found = {**_basics(x), **others, **_geometry(x)}
    for array in further:
        own = _basics(array) | _geometry(array)
        found |= {f"{array.name}.{name}": value for name, value in own.items()}
    sizes = {name: found[name] for name in ("numel", "size(dim)", "size(-1)") if name in found}
    for name, size in sizes.items():
        if isinstance(size, int) and size:
            found[f"alignment of {name}"] = min(size & -size, _MOST_ALIGNMENT)
            found[f"{name} is a power of 2"] = size.bit_count() == 1
    return found


def classes(feature: str, values: Sequence[Any]) -> dict[str, tuple[Any, ...]]:
    """Those of a feature's values for which people have one word, by that word."""
    if feature.rpartition(".")[2] != "dtype":
        return {}
    marks = _CLASSES.items()
    found = {word: tuple(own for own in values if mark in str(own)) for word, mark in marks}
    return {word: members for word, members in found.items() if members}


def intricacy(x: Input) -> tuple[int, ...]:
    """Least for the array that a person would write down first."""
    return not x.contiguous, x.values != "random", x.ndim


def parameters(x: Input) -> dict[str, Any]:
    """What it takes to draw it again."""
    names = "dtype", "shape", "numel", "steps", "layout", "order", "strides", "values"
    return {name: getattr(x, name) for name in names}


def _basics(x: Input) -> dict[str, Any]:
    return {"dtype": x.dtype, "numel": x.numel, "values": x.values, "contiguous": x.contiguous}


def _geometry(x: Input) -> dict[str, Any]:
    found: dict[str, Any] = {"ndim": x.ndim}
    if x.axis is not None:
        length = x.shape[x.axis]
        rows = x.numel // max(1, length)
        found |= {"size(dim)": length, "stride(dim)": x.strides[x.axis], "rows": rows}
    found |= {"layout": x.layout, "bytes": x.numel * ITEMSIZE[x.dtype]}
    found["distinct"] = round(_distinct(x) / max(1, x.numel), 2)
    if x.shape:
        found |= {"size(-1)": x.shape[-1], "size(0)": x.shape[0]}
        strides = (stride for size, stride in zip(x.shape, x.strides, strict=True) if size > 1)
        found |= {"sliced": x.span > x.numel, "smallest stride": min(strides, default=1)}
    return found


def _distinct(x: Input) -> float:
    """How many different values its pattern is expected to give."""
    if x.stored:
        import numpy as np  # Late, so that --help is instant.

        return len(np.unique(x.stored.array(x.numel)))
    levels = _levels(x)
    if x.values == "constant":
        return 1
    if x.values == "all_distinct":
        return min(x.numel, levels)
    if x.values == "few_distinct":
        levels = min(levels, _FEW_DISTINCT)
    return -levels * math.expm1(x.numel * math.log1p(-1 / levels)) if levels > 1 else 1


def _levels(x: Input) -> float:
    if x.dtype == "bool":
        return 2
    if "int" not in x.dtype:
        return _FLOAT_LEVELS.get(x.dtype, 2**53)
    low, high = x.bounds or (1, 2**31)
    return max(1, min(high, 2 ** (8 * ITEMSIZE[x.dtype] - (x.dtype[0] != "u"))) - low)

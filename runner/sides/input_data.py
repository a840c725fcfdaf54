"""Makes an input's values, outside the library under test, so that both sides get the same bytes.

This module needs only NumPy: reproducers carry a copy of its functions.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np


def packing(shape: Sequence[int], strides: Sequence[int]) -> tuple[list[int], list[int], list[int]]:
    """The dimensions that values are stored for, outermost first, with their sizes and strides.

    Broadcast dimensions store nothing. If elements overlap otherwise, the whole span is stored.
    """
    if 0 in shape:
        return [-1], [0], [1]
    dims = sorted(
        (d for d, n in enumerate(shape) if n > 1 and strides[d]), key=lambda d: -strides[d]
    )
    span, overlapping = 1, False
    for d in reversed(dims):
        overlapping |= strides[d] < span
        span += (shape[d] - 1) * strides[d]
    if overlapping or not dims:
        return [-1], [span], [1]
    return dims, [shape[d] for d in dims], [strides[d] for d in dims]


def make_values(
    shape: Sequence[int],
    strides: Sequence[int],
    dtype: str,
    values: str,
    axis: int | None,
    bounds: Sequence[float] | None,
    seed: Sequence[int],
    extreme: str | None = None,
) -> Any:
    """A C-contiguous array in the order of `packing`. bfloat16 comes as its bits, in uint16."""
    dims, sizes, _ = packing(shape, strides)
    rng = np.random.default_rng(list(seed))
    count = int(np.prod(sizes))
    if values == "positive_definite" and count:
        array, extreme = _positive_definite(rng, shape, strides, dtype), None
    elif values == "constant" or not count:
        array = np.full(sizes, _random(rng, 1, dtype, bounds)[0])
    elif values == "few_distinct":
        array = _spaced(np.arange(8), dtype, bounds)[rng.integers(8, size=sizes, dtype=np.uint8)]
    elif values == "all_distinct":
        array = _spaced(rng.permutation(count), dtype, bounds).reshape(sizes)
    else:
        array = _random(rng, count, dtype, bounds).reshape(sizes)
    if extreme:
        array = _extreme(array, extreme, dtype, bounds, values == "constant")
    if values in ("sorted", "reversed"):
        if axis in dims:
            array.sort(dims.index(axis))
            array = np.flip(array, dims.index(axis)) if values == "reversed" else array
        elif axis is None:
            flat = np.sort(array, None)[:: -1 if values == "reversed" else 1]
            logical = sorted(dims)
            array = flat.reshape([sizes[dims.index(d)] for d in logical])
            array = array.transpose([logical.index(d) for d in dims])
    array = array.copy() if min(array.strides) < 0 else np.ascontiguousarray(array)
    return (array.view(np.uint32) >> 16).astype(np.uint16) if dtype == "bfloat16" else array


def _positive_definite(rng: Any, shape: Sequence[int], strides: Sequence[int], dtype: str) -> Any:
    """Matrices in the last two dimensions, with eigenvalues between 0.25 and 1.75."""
    rows, columns = [1, 1, *shape][-2:]
    matrices = np.eye(rows, columns) * np.ones([*shape[:-2], 1, 1])
    if "float" in dtype or "complex" in dtype:
        noise = (rng.random(matrices.shape) - 0.5) / max(rows, columns)
        noise = (noise + noise.swapaxes(-1, -2)) / 2 if rows == columns else noise
        matrices = matrices * rng.uniform(0.75, 1.25, columns) + noise
    dims, sizes, _ = packing(shape, strides)
    array = np.zeros(sizes, dtype.replace("bfloat16", "float32"))
    packed = {d: array.strides[at] for at, d in enumerate(dims)}
    steps = [s * array.itemsize if -1 in dims else packed.get(d, 0) for d, s in enumerate(strides)]
    np.ndarray(shape, array.dtype, array, strides=steps)[...] = matrices.reshape(shape)
    return array


def _extreme(array: Any, kind: str, dtype: str, bounds: Sequence[float] | None, same: bool) -> Any:
    """Values of this kind, wherever the bounds allow them. Bounded integers may be indices."""
    places = np.arange(array.size).reshape(array.shape)
    if kind == "zero":
        changed = np.where(same | (2 * places < array.size), np.zeros_like(array), array)
    elif dtype == "bool":
        return array
    elif "int" in dtype:
        largest = np.iinfo(dtype).max
        signed = array if dtype[0] == "u" else np.where(same | (array % 3 > 0), -array, array)
        changed = {"negative": signed, "huge": largest - array // 2}.get(kind, array)
    else:
        low, high = value_range(dtype, bounds)
        unit = (array - low) / (high - low)
        signed = -unit if same else 2 * unit - 1
        huge = float(np.finfo(array.dtype).max) ** 0.75
        scale = {"large": 1000, "huge": huge, "tiny": 1 / huge}.get(kind, 1)
        rare = same | (places % 61 == array.size // 2 % 61)
        special = {"infinite": np.copysign(np.inf, signed.real), "NaN": np.nan}
        changed = np.where(rare, special[kind], signed) if kind in special else signed * scale
    if bounds:
        inside = (bounds[0] <= changed.real) & (changed.real < bounds[1])
        changed = np.where(inside & ("int" not in dtype), changed, array)
    return changed.astype(array.dtype)


def value_range(dtype: str, bounds: Sequence[float] | None) -> Sequence[Any]:
    """By default [0, 1) for floats, and positive integers: safe for log, sqrt and division."""
    if "int" in dtype:
        limits = np.iinfo(dtype)
        low, high = bounds or (1, 2**31)
        return int(max(low, limits.min)), int(min(high, limits.max + 1))
    return bounds or (0, 1)


def _random(rng: Any, count: int, dtype: str, bounds: Sequence[float] | None) -> Any:
    low, high = value_range(dtype, bounds)
    if dtype == "bool":
        return rng.integers(2, size=count, dtype=bool)
    if "int" in dtype:
        return rng.integers(low, high, count, dtype)
    if "complex" in dtype:
        return _random(rng, 2 * count, f"float{int(dtype[7:]) // 2}", bounds).view(dtype)
    array = rng.random(count, "float64" if dtype == "float64" else "float32")
    if bounds:
        array = array * (high - low) + low
    return array.astype(dtype) if dtype == "float16" else array


def _spaced(ranks: Any, dtype: str, bounds: Sequence[float] | None) -> Any:
    """As many different values as the dtype and the bounds allow."""
    low, high = value_range(dtype, bounds)
    if dtype == "bool":
        return ranks % 2 == 1
    if "int" in dtype:
        return (low + ranks % min(high - low, len(ranks))).astype(dtype)
    return (low + (high - low) / len(ranks) * ranks).astype(dtype.replace("bfloat16", "float32"))

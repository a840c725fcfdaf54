"""An input's values as a person would make them: of its pattern and bounds, from any generator."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from runner.analysis.runs.inputs import Input
from runner.explain.reproducer.dialects import Dialect, Shape, joined
from runner.explain.reproducer.source import literal
from runner.sides.input_data import make_values, value_range

_PATTERNS = ("random", "sorted", "reversed", "few_distinct", "all_distinct", "constant")
DEFINITE = "positive_definite"
_FEW, _MOST_LITERALS = 8, 16
_PARTS = {"complex64": "float32", "complex128": "float64"}
# Old releases of PyTorch can do little with these but convert to them.
_MADE_AS = {
    "float16": "float32", "bfloat16": "float32", "bool": "int64", "uint16": "int64",
    "uint32": "int64", "uint64": "int64",
}  # fmt: skip


def can_make(x: Input) -> bool:
    low, high = _range(x)
    return x.values in (*_PATTERNS, DEFINITE) and low < high


def values(dialect: Dialect, x: Input, seed: tuple[int, int]) -> str:
    """An expression for a contiguous array of x's shape. `seed` is that of the measured values."""
    if x.stored and x.numel:
        return _stored(dialect, x, x.stored.array(x.numel), seed)
    if not x.numel:
        return dialect.call("zeros", x.shape, dtype=x.dtype)
    dtype = _MADE_AS.get(x.dtype, x.dtype)
    if x.values == DEFINITE:
        return _definite(dialect, x)
    if x.values == "constant" or not x.ndim:
        dtype = x.dtype.replace("bfloat", "float")
        value = make_values((), (), dtype, "constant", None, x.bounds, seed)
        return _full(dialect, x, _rounded(value.item(), x))
    if x.values in ("few_distinct", "all_distinct"):
        made, dtype = _spaced(dialect, x)
    elif part := _PARTS.get(dtype):
        real = _drawn(dialect, x, part)
        made = dialect.complex.format(real, _drawn(dialect, replace(x, values="random"), part))
    else:
        made = _drawn(dialect, x, dtype)
    return made if dtype == x.dtype else dialect.cast(made, x.dtype)


def with_extreme(x: Input, kind: str) -> tuple[Input, str | None]:
    """The input with bounds for this kind of value, and any value to be strewn among the others."""
    if x.bounds or x.stored:
        return x, None
    bounds: dict[str, tuple[float, float]] = {}
    strewn = {"zero": "0"}
    if "int" in x.dtype:
        limits = np.iinfo(x.dtype)
        bounds = {"negative": (-(2**31), 2**31), "huge": (limits.max // 2, limits.max)}
    elif x.dtype != "bool":
        huge = float(f"{float(np.finfo(x.dtype.replace('bfloat16', 'float32')).max) ** 0.75:.0e}")
        sizes = {"negative": 1, "large": 1000, "huge": huge, "tiny": 1 / huge}
        bounds = {name: (-size, size) for name, size in sizes.items()}
        strewn |= {"infinite": literal(math.inf), "NaN": literal(math.nan)}
    return replace(x, bounds=bounds.get(kind)), strewn.get(kind)


def _range(x: Input) -> tuple[Any, Any]:
    low, high = (0, 2) if x.dtype == "bool" else value_range(x.dtype, x.bounds)
    return low, high


def _drawn(dialect: Dialect, x: Input, dtype: str) -> str:
    low, high = _range(x)
    is_sorted = x.values in ("sorted", "reversed")
    shape = (x.numel,) if is_sorted and x.axis is None else x.shape
    if "int" in dtype:
        made = dialect.integers(low, high, shape, dtype)
    else:
        made = _scaled(dialect.uniform(shape, dtype), high - low, low)
    if is_sorted:
        axis = -1 if x.axis is None or x.ndim == 1 else x.axis
        made = dialect.sort(made, axis, descending=x.values == "reversed")
    return made if shape == x.shape else _shaped(made, x.shape)


def _spaced(dialect: Dialect, x: Input) -> tuple[str, str]:
    """Evenly, over the bounds. Also gives the dtype that they come in."""
    low, high = _range(x)
    count = _FEW if x.values == "few_distinct" else x.numel
    ranks = _shaped(dialect.permutation(count), x.shape) if x.values == "all_distinct" else ""
    if "int" in x.dtype or x.dtype == "bool":
        if not ranks:
            return dialect.integers(low, min(high, low + count), x.shape), "int64"
        wrapped = f"({ranks} % {high - low})" if high - low < count else ranks
        return _scaled(wrapped, 1, low), "int64"
    dtype = _PARTS.get(x.dtype) or _MADE_AS.get(x.dtype, x.dtype)
    shares = f"{dialect.cast(ranks or dialect.integers(0, count, x.shape), dtype)} / {count}"
    scaled = _scaled(shares, high - low, low)
    return f"({shares})" if scaled == shares else scaled, dtype


def _definite(dialect: Dialect, x: Input) -> str:
    """The identity plus a small constant, in the last two dimensions."""
    rows, columns = [1, 1, *x.shape][-2:]
    if x.ndim < 2:
        return _full(dialect, x, 1)
    small = dialect.call("full", x.shape, f"0.5 / {max(rows, columns)}", dtype="float64")
    identity = dialect.call("eye", rows, columns, dtype="float64")
    return dialect.cast(f"({identity} + {small})", x.dtype)


def _stored(dialect: Dialect, x: Input, flat: Any, seed: tuple[int, int]) -> str:
    """A few values are written out. Of many, only the range and the order are kept."""
    if len(flat) <= _MOST_LITERALS:
        return _written_out(dialect, x, flat.reshape(x.shape).tolist())
    if (flat == flat[0]).all():
        return _full(dialect, x, flat[0].item())
    if x.dtype == "bool":
        return f"({dialect.uniform(x.shape, 'float32')} < {flat.mean():.2g})"
    finite = flat.real[np.isfinite(flat.real)].tolist() or [0]
    low, high, pattern = min(finite), max(finite), "random"
    if "int" in x.dtype:
        steps, high = np.unique(np.diff(flat.astype("int64"))).tolist(), high + 1
        if len(steps) == 1:
            ends = flat[0].item(), flat[-1].item() + steps[0], *([] if steps == [1] else steps)
            return _shaped(dialect.call("arange", *ends, dtype=x.dtype), x.shape)
        pattern = "all_distinct" if len(set(finite)) == len(flat) == high - low else pattern
    if (flat.real[1:] >= flat.real[:-1]).all():
        pattern = "sorted"
    like = replace(x, stored=None, values=pattern, axis=None, bounds=(low, high))
    return values(dialect, like, seed)


def _rounded(value: Any, x: Input) -> Any:
    if isinstance(value, complex):
        return complex(_rounded(value.real, x), _rounded(value.imag, x))
    low, high = _range(x)
    short = float(f"{value:.3g}") if isinstance(value, float) else value
    return short if low <= short < high else value


def _written_out(dialect: Dialect, x: Input, numbers: object) -> str:
    return dialect.call(dialect.array_function, literal(numbers), dtype=x.dtype)


def _full(dialect: Dialect, x: Input, value: object) -> str:
    if not x.ndim:
        return _written_out(dialect, x, value)
    return dialect.call("full", x.shape, literal(value), dtype=x.dtype)


def _shaped(flat: str, shape: Shape) -> str:
    return flat if len(shape) == 1 else f"{flat}.reshape({joined(*shape)})"


def _scaled(made: str, factor: float, shift: float) -> str:
    times = "" if factor == 1 else f" * {literal(factor)}"
    plus = f" {'-' if shift < 0 else '+'} {literal(abs(shift))}" if shift else ""
    return f"({made}{times}{plus})" if times or plus else made

"""Whether the two sides gave the same answer, allowing for ties and for rounding."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.runs.cases import Case

# What any correct kernel is within, once normalising has magnified its rounding errors.
_TOLERANCE = {"float16": 1e-2, "bfloat16": 6e-2, "float32": 1e-4, "float64": 1e-10}
_PARTS = {"complex64": "float32", "complex128": "float64"}
_TF32_TOLERANCE = 2e-3
_PRODUCTS = re.compile(r"matmul|mm\b|@|conv|linear|dot|einsum|attention")
_OTHER_SUMS = re.compile(r"sum|mean|std|var|norm|softmax|fft|grad|backward")
_UNORDERED = re.compile(r"partition|sorted\s*=\s*False")
_RANDOM = re.compile(
    r"(\b|_)(rand|rng|empty|dropout|bernoulli|multinomial|normal_?\(|uniform|poisson)"
)


@dataclass(frozen=True)
class Output:
    """`values` are None where they were not fetched. bfloat16 comes as float32."""

    shape: tuple[int, ...]
    dtype: str
    checksum: int
    values: Any = None


def layout_difference(ref: Sequence[Output], new: Sequence[Output]) -> str | None:
    if ref and new and len(ref) != len(new):
        return f"{len(ref)} outputs on ref, {len(new)} on new"
    for name, one, other in _named(ref, new):
        if one.shape != other.shape:
            return f"{name} has shape {list(one.shape)} on ref, {list(other.shape)} on new"
        if one.dtype != other.dtype:
            return f"{name} is {one.dtype} on ref, {other.dtype} on new"
    return None


def is_random(code: str) -> bool:
    return bool(_RANDOM.search(code))


def value_difference(
    case: Case, ref: Sequence[Output], new: Sequence[Output], x: Callable[[], Any]
) -> str | None:
    """For outputs of equal layout. `x` gives the first input's values, if they are needed."""
    code = f"{case.stmt}\n{case.setup}"
    for name, one, other in _named(ref, new):
        if one.checksum == other.checksum or one.values is None or other.values is None:
            continue
        a, b = one.values, other.values
        arranged = (lambda each: np.sort(each, None)) if _UNORDERED.search(code) else np.ravel
        if a.dtype.kind in "iu" and any(
            np.array_equal(arranged(p), arranged(q)) for p, q in _picked(x(), a, b, case.x.axis)
        ):
            continue
        a, b = arranged(a), arranged(b)
        wrong = np.flatnonzero(
            _beyond_rounding(case, code, one.dtype, a, b, x) if a.dtype.kind in "fc" else a != b
        )
        if len(wrong):
            first = wrong[0]
            return (
                f"{len(wrong):,} of {a.size:,} values of {name} differ, "
                f"such as {a[first]} on ref and {b[first]} on new"
            )
    return None


def _named(ref: Sequence[Output], new: Sequence[Output]) -> Iterator[tuple[str, Output, Output]]:
    for number, (one, other) in enumerate(zip(ref, new, strict=False), start=1):
        yield f"output {number}" if len(ref) > 1 else "the output", one, other


def _picked(x: Any, a: Any, b: Any, axis: int | None) -> Iterator[tuple[Any, Any]]:
    """What the outputs pick from x, for each way in which they could be indices into it.

    Where x has ties, different indices that pick equal values are both right.
    """
    if min(a.min(), b.min()) < 0:
        return
    largest = max(a.max(), b.max())
    for along in range(x.ndim) if axis is None else [axis]:
        rest = [size for d, size in enumerate(x.shape) if d != along]
        p, q = (np.expand_dims(each, along) if each.ndim == x.ndim - 1 else each for each in (a, b))
        fits = p.ndim == x.ndim and [size for d, size in enumerate(p.shape) if d != along] == rest
        if fits and largest < x.shape[along]:
            yield np.take_along_axis(x, p, along), np.take_along_axis(x, q, along)
    if axis is None and largest < x.size:
        yield x.flat[a], x.flat[b]


def _beyond_rounding(
    case: Case, code: str, dtype: str, a: Any, b: Any, x: Callable[[], Any]
) -> Any:
    """A sum of n terms in another order may be off by n roundings, of its terms' size."""
    dtype = _PARTS.get(dtype, dtype)
    given = _PARTS.get(case.x.dtype, case.x.dtype)
    if dtype not in _TOLERANCE or _TOLERANCE.get(given, 0) > _TOLERANCE[dtype]:
        dtype = given if given in _TOLERANCE else "float64"
    tolerance, terms = _TOLERANCE[dtype], math.ceil(case.x.numel / a.size)
    if _PRODUCTS.search(code) and dtype == "float32":
        tolerance = _TF32_TOLERANCE
    if _PRODUCTS.search(code) or _OTHER_SUMS.search(code):
        terms = max(terms, *case.x.shape, 2)
    with np.errstate(all="ignore"):
        wide = np.promote_types(a.dtype, np.float32)
        a, b = a.astype(wide, copy=False), b.astype(wide, copy=False)
        finite = np.abs(a[np.isfinite(a)])
        scale = finite.mean(dtype=float) if finite.size else 0.0
        if terms > 1:
            tolerance += terms * 2 ** (-53 if dtype == "float64" else -24)  # Halves sum in float32.
            scale = max(scale, np.abs(x()).mean(dtype=float)) if x().dtype.kind in "fc" else scale
        return ~np.isclose(b, a, rtol=tolerance, atol=tolerance * scale, equal_nan=True)

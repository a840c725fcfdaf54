"""NumPy's arrays and scalars."""

from __future__ import annotations

import importlib.util
from functools import partial
from typing import Any, Iterable

import numpy as np

from .containers import spelled
from .growth import DISTINCT, LONGER, REPEATED, SQUARE, VALUE, WIDER, Growth, Rank, Way, call
from .kind import Dense, Form, Guard, Part
from .objects import Object


class NumpyArray(Object):
    is_self_contained = True

    def parts(self, value: Any) -> Iterable[Part]:
        held = [(".flat", tuple(np.asarray(value).flat))] if value.dtype.kind == "O" else []
        return [*held, *super().parts(value)]

    def is_tied(self, value: Any) -> bool:
        return False

    def guards(self, value: Any) -> list[Guard]:
        if not _is_writable(value):
            return []
        array = np.asarray(value).view()
        pristine = array.copy(order="K")
        restore = partial(array.__setitem__, ..., pristine)
        return [Guard(lambda: _differ(array, pristine), restore), *super().guards(value)]

    def form(self, value: Any) -> Form:
        if hasattr(type(value), "filled"):  # What lies under a mask is arbitrary.
            mask = np.ma.getmaskarray(value)
            data = np.where(mask, np.zeros((), value.dtype), np.asarray(value))
            return Form("masked array", items=[(".mask", mask), (".data", data)])
        kind = "array" if value.shape else "number"
        if value.dtype.kind in "biufc":
            flat = np.ascontiguousarray(value, value.dtype.name).reshape(-1)
            return Form(kind, Dense(list(value.shape), value.dtype.name, flat.view(np.uint8).data))
        if value.dtype.names:
            return Form("array", items=[(f"[{name!r}]", value[name]) for name in value.dtype.names])
        kind, items = "array" if value.shape else type(value).__name__, value.tolist()
        if text := spelled(items, floats=False):
            return Form(kind, text=text)
        return Form(kind, items=[(".shape", value.shape), (".flat", np.ravel(value).tolist())])

    def growth(self, value: Any) -> Growth | None:
        if not (value.ndim and value.size):
            return None
        kind, first = value.dtype.kind, "length" if value.ndim == 1 else "rows"
        sizes, longer = {first: len(value)}, call(varied if kind in "fc" else repeated)
        ways = {LONGER: Way(longer, (first,)), REPEATED: Way(call(repeated), (first,))}
        if kind in "iumMU":
            ways[DISTINCT] = Way(call(numbered), (first,))
        if value.ndim > 1:
            sizes["columns"] = value.shape[-1]
            across = longer.replace(VALUE, f"{VALUE}.T")
            ways[WIDER] = Way(f"{across}.T.copy()", ("columns",))
        if value.ndim == 2 and kind in "iufc":
            ways[SQUARE] = Way(call(larger_square), ("rows", "columns"))
        return Growth(Rank.ARRAY, sizes, ways, _changes(value), globals())

    def converted(self, value: Any, precision: str) -> Any:
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "fc":
            return value
        return value.astype(np.result_type(precision, "c8" if value.dtype.kind == "c" else "f2"))

    def assign(self, target: Any, source: Any) -> None:
        if _is_writable(target) and isinstance(source, np.ndarray) and target.shape == source.shape:
            np.copyto(target, source, "unsafe")

    def from_dense(self, dense: Dense) -> Any:
        return np.frombuffer(dense.data, dense.dtype).reshape(dense.shape)


def _is_writable(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.flags.writeable


def _differ(now: Any, before: Any) -> bool:
    """By the bits, since a NaN does not equal itself."""
    if now.dtype.kind in "biuf" and now.itemsize <= 8:
        return not np.array_equal(now.view(f"u{now.itemsize}"), before.view(f"u{now.itemsize}"))
    if now.dtype.kind == "T":  # Its bytes only say where its strings lie.
        return bool(now.tolist() != before.tolist())
    return bool(now.tobytes() != before.tobytes())


def _changes(array: Any) -> dict[str, str]:
    kind = array.dtype.kind
    dtypes = {"f": ["float32", "complex128"], "i": ["float64", "int32"], "U": ["object"]}
    changes = {name: f"{VALUE}.astype({name!r})" for name in dtypes.get(kind, ())}
    if kind == "f":
        changes["missing values"] = f"with_nans({VALUE})"
    if array.ndim == 2 and kind in "if":
        changes["column-major"] = f"np.asfortranarray({VALUE})"
        if importlib.util.find_spec("scipy"):
            changes["sparse"] = f"as_sparse({VALUE})"
    return changes


def repeated(array: Any, size: int) -> Any:
    grown = array[np.arange(size) % len(array)]
    return np.sort(grown) if array.ndim == 1 and np.all(array[:-1] < array[1:]) else grown


def varied(array: Any, size: int) -> Any:
    """Further values lie between those of two rows, and sorted ones stay sorted."""
    grown, following = (array[(np.arange(size) + ahead) % len(array)] for ahead in (0, 1))
    shares = (np.arange(grown.size) ** 2 % 1000003 * 0.618034 % 1).reshape(grown.shape)
    grown[len(array) :] += (shares * np.nan_to_num(following - grown))[len(array) :]
    return np.sort(grown) if array.ndim == 1 and np.all(array[:-1] <= array[1:]) else grown


def numbered(array: Any, size: int) -> Any:
    """Each repetition has values of its own, beyond those of the last."""
    turn, place = np.divmod(np.arange(size), len(array))
    turn = turn.reshape(-1, *[1] * (array.ndim - 1))
    if array.dtype.kind == "U":
        return np.char.add(array[place], np.where(turn, turn.astype(str), ""))
    return (array[place] + turn * (array.max() - array.min() + 1)).astype(array.dtype)


def larger_square(matrix: Any, size: int) -> Any:
    """A square matrix stays symmetric or triangular, and is invertible if it has a diagonal."""
    grown = matrix[np.ix_(*(np.arange(size) % length for length in matrix.shape))]
    if matrix.shape[0] != matrix.shape[1] or not matrix.diagonal().any():
        return grown
    for triangle in (np.triu, np.tril):
        grown = triangle(grown) if np.array_equal(triangle(matrix), matrix) else grown
    return grown + np.diag(abs(grown).sum(axis=1) + np.arange(size)).astype(matrix.dtype)


def with_nans(array: Any) -> Any:
    return np.where(np.arange(array.size).reshape(array.shape) % 7 == 3, np.nan, array)


def as_sparse(matrix: Any) -> Any:
    """It keeps the diagonal and about a fifth of the other entries."""
    from scipy import sparse

    rows, columns = np.indices(matrix.shape)
    return sparse.csr_matrix(np.where((rows - columns) % 5, 0, matrix))

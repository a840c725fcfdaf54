"""NumPy's arrays and scalars."""

from __future__ import annotations

from functools import partial
from typing import Any, Iterable

import numpy as np

from .containers import spelled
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

"""The frames, series, indexes and arrays of pandas.

Labels and values are compared. How text, missing values and times are stored is not, since that
changes between releases.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .kind import Form, Guard, Part, ValueKind, kind_of

# In a wider frame, the columns of each of NumPy's numeric dtypes are compared as one array.
_MOST_APART = 64


class Frame(ValueKind):
    is_self_contained = True

    def guards(self, value: Any) -> list[Guard]:
        if not hasattr(value, "_mgr"):  # Before pandas 1.1.
            return []
        pristine = _clone(value)

        def changed() -> bool:
            has_labels = all(now.identical(old) for now, old in zip(value.axes, pristine.axes))
            return not (has_labels and value.equals(pristine))

        def restore() -> None:
            value._mgr = _clone(pristine)._mgr
            vars(value).get("_item_cache", {}).clear()

        return [Guard(changed, restore)]

    def form(self, value: Any) -> Form:
        if value.ndim == 1:
            labels = [(".index", value.index), (".name", value.name)]
            return Form("Series", items=[(".values", _values(value)), *labels])
        labels = [(".columns", value.columns), (".index", value.index)]
        return Form("DataFrame", items=[(".shape", value.shape), *labels, *_columns(value)])

    def converted(self, value: Any, precision: str) -> Any:
        if value.ndim == 1:
            return value.astype(precision) if _is_numeric(value.dtype, "f") else value
        floats = [name for name, dtype in value.dtypes.items() if _is_numeric(dtype, "f")]
        return value.astype(dict.fromkeys(floats, precision))


class Column(ValueKind):
    def form(self, value: Any) -> Form:
        if not isinstance(value, pd.Index):
            held = _values(value)  # Another release may give NumPy's array for it.
            return replace(kind_of(held).form(held), kind="array")
        levels = [_values(value.get_level_values(level)) for level in range(value.nlevels)]
        values = levels[0] if len(levels) == 1 else levels
        return Form("Index", items=[(".values", values), (".names", list(value.names))])


def _columns(frame: Any) -> list[Part]:
    is_wide = frame.shape[1] > _MOST_APART
    together: dict[str, list[int]] = {}
    apart = []
    for at, (name, dtype) in enumerate(frame.dtypes.items()):
        if is_wide and _is_numeric(dtype):
            together.setdefault(dtype.name, []).append(at)
        else:
            is_named = isinstance(name, str) and frame.columns.is_unique
            label = f"[{str(name)!r}]" if is_named else f".iloc[:, {at}]"
            apart.append((label, _values(frame.iloc[:, at])))
    return apart + [
        (f".select_dtypes({dtype!r})", frame.iloc[:, places].to_numpy())
        for dtype, places in together.items()
    ]


def _is_numeric(dtype: Any, kinds: str = "biufc") -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in kinds


def _values(column: Any) -> Any:
    """As an array or a list."""
    dtype = column.dtype
    if _is_numeric(dtype):
        return np.asarray(column)
    if dtype.kind in "mM":
        nanoseconds = np.asarray(column, f"{dtype.kind}8[ns]").view("int64")
        return nanoseconds, dtype.kind, str(getattr(dtype, "tz", None))
    items, missing = np.array(column.astype(object), object), np.asarray(pd.isna(column))
    if dtype.kind == "f":
        items[missing] = np.nan
        return items.astype(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", float)))
    items[missing] = None
    return items.tolist()


def _clone(frame: Any) -> Any:
    """`copy` would also merge the frame's blocks, on which the time of most calls depends."""
    clone = frame.copy(deep=False)
    clone._mgr = frame._mgr.apply("copy", deep=True)
    clone._mgr.axes = [axis.copy() for axis in frame._mgr.axes]
    return clone

"""The frames, series, indexes and arrays of pandas.

Labels and values are compared. How text, missing values and times are stored is not, since that
changes between releases.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .growth import DISTINCT, LONGER, REPEATED, SIZE, VALUE, WIDER, Growth, Rank, Way, call
from .kind import Form, Guard, Part, ValueKind, kind_of

# In a wider frame, the columns of each of NumPy's dtypes for numbers and objects are one array.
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

    def growth(self, value: Any) -> Growth | None:
        if not value.size:
            return None
        sizes, rows = dict(zip(("rows", "columns"), value.shape)), ("rows",)
        longer = taken = f"{VALUE}.take(np.arange({SIZE}) % {len(value)})"
        if value.index.equals(pd.RangeIndex(len(value))):
            longer += ".reset_index(drop=True)"
        elif value.index.is_unique:
            longer = _relabelling(value, 0)
        ways = {LONGER: Way(longer, rows), REPEATED: Way(taken, rows)}
        ways[DISTINCT] = Way(call(more_groups if value.ndim == 2 else more_values), rows)
        dtypes = [value.dtype] if value.ndim == 1 else value.dtypes
        changes = {"nullable": f"{VALUE}.convert_dtypes()", **_changes(dtypes)}
        changes["missing values"] = f"with_missing({VALUE})"
        changes["shuffled"] = f"shuffled({VALUE})"
        if value.ndim == 2:
            ways[WIDER] = Way(_relabelling(value, 1), ("columns",))
        return Growth(Rank.TABLE, sizes, ways, changes, globals())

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

    def growth(self, value: Any) -> Growth | None:
        if not len(value):
            return None
        is_index, length = isinstance(value, pd.Index), ("length",)
        taken = Way(f"{VALUE}.take(np.arange({SIZE}) % {len(value)})", length)
        labels = call(more_labels).replace(VALUE, VALUE if is_index else f"pd.Index({VALUE})")
        ways = {LONGER: taken, DISTINCT: Way(labels if is_index else f"{labels}.array", length)}
        if is_index and value.is_unique:
            ways = {LONGER: ways[DISTINCT], "with duplicates": taken, REPEATED: taken}
        changes = _changes([value.dtype]) if type(value) is pd.Index else {}
        changes["shuffled"] = f"shuffled({VALUE})"
        return Growth(Rank.TABLE, {"length": len(value)}, ways, changes, globals())


def _columns(frame: Any) -> list[Part]:
    is_wide = frame.shape[1] > _MOST_APART
    together: dict[str, list[int]] = {}
    apart = []
    for at, (name, dtype) in enumerate(frame.dtypes.items()):
        if is_wide and _is_numeric(dtype, "biufcO"):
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


def _changes(dtypes: Any) -> dict[str, str]:
    kinds = {dtype.kind if isinstance(dtype, np.dtype) else "" for dtype in dtypes}
    if kinds <= set("iuf"):
        names = ["float32" if "f" in kinds else "float64", "object"]
    else:
        names = ["category"] if "O" in kinds else []
    return {name: f"{VALUE}.astype({name!r})" for name in names}


def _labelling(index: Any) -> str:
    """Plain names take less code than any labels do."""
    return "more_names" if type(index) is pd.Index and index.dtype == object else "more_labels"


def _relabelling(frame: Any, axis: int) -> str:
    return f"stretched({VALUE}, {SIZE}, {axis}, {_labelling(frame.axes[axis])})"


def more_labels(index: Any, size: int) -> Any:
    """Each repetition has labels of its own, so that it stays unique, sorted or regular."""
    turn, place = np.divmod(np.arange(size), len(index))
    if isinstance(index, pd.MultiIndex):
        first, *others = (index.get_level_values(at) for at in range(index.nlevels))
        return pd.MultiIndex.from_arrays(
            [more_labels(first, size), *(own[place] for own in others)]
        )
    if isinstance(index, pd.RangeIndex):
        return pd.RangeIndex(index.start, index.start + size * index.step, index.step)
    if isinstance(index, pd.DatetimeIndex):
        overflows = (index.max() - index.min()).days * size > 30_000 * len(index)
        if (step := pd.offsets.Hour() if overflows else index.freq) is not None:
            return pd.date_range(index.min(), periods=size, freq=step, name=index.name)
    if index.dtype.kind in "iufmM":
        span = index.max() - index.min()
        return index[place] + turn * (span + (span // max(1, len(index) - 1) or span or 1))
    return more_names(index, size).astype("category" if index.dtype == "category" else index.dtype)


def more_names(index: Any, size: int) -> Any:
    names = index.tolist()
    turns = ((name, turn) for turn in range(size // len(names) + 1) for name in names)
    grown = [f"{name}{turn}" if turn and type(name) is str else name for name, turn in turns]
    return pd.Index(grown[:size], name=index.name)


def stretched(frame: Any, size: int, axis: int, labelling: Any) -> Any:
    grown = frame.take(np.arange(size) % frame.shape[axis], axis=axis)
    return grown.set_axis(labelling(frame.axes[axis], size), axis=axis)


def more_values(series: Any, size: int) -> Any:
    values = more_labels(pd.Index(series), size)
    return pd.Series(values.array, more_labels(series.index, size), series.dtype.name, series.name)


def more_groups(frame: Any, size: int) -> Any:
    columns = {at: more_values(own, size) for at, (_, own) in enumerate(frame.items())}
    return pd.DataFrame(columns).set_axis(frame.columns, axis=1)


def with_missing(frame: Any) -> Any:
    return frame.mask(np.arange(frame.size).reshape(frame.shape) % 7 == 3)


def shuffled(frame: Any) -> Any:
    return frame.take(np.argsort(np.arange(len(frame)) * 0.618034 % 1))

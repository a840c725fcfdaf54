"""The labelled arrays and datasets of xarray."""

from __future__ import annotations

from typing import Any

import numpy as np

from .frames import more_labels
from .growth import LONGER, VALUE, WIDER, Growth, Rank, Way, call
from .kind import Form
from .objects import Object


class Labelled(Object):
    def form(self, value: Any) -> Form:
        if _is_dataset(value):
            items = [(".variables", dict(value.variables))]
        else:
            coords = {name: own.variable for name, own in getattr(value, "coords", {}).items()}
            items = [(".values", value.values), (".dims", value.dims), (".coords", coords)]
        return Form(type(value).__name__, items=items)

    def growth(self, value: Any) -> Growth | None:
        arrays = value.data_vars.values() if _is_dataset(value) else [value]
        named = dict.fromkeys(dim for array in [*arrays, value] for dim in array.dims)
        dims = [dim for dim in named if value.sizes[dim] and isinstance(dim, str)]
        if not dims:
            return None
        axes = {LONGER: ("rows", dims[0]), WIDER: ("columns", dims[-1])}
        axes = axes if dims[1:] else {LONGER: ("length", dims[0])}
        sizes = {feature: value.sizes[dim] for feature, dim in axes.values()}
        ways = {way: Way(call(along, dim), (feature,)) for way, (feature, dim) in axes.items()}
        if _is_dataset(value) and value.data_vars:
            sizes["variables"] = len(value.data_vars)
            ways["more variables"] = Way(call(more_variables), ("variables",))
        changes = {
            "float32": f"{VALUE}.astype('float32')",
            "missing values": f"with_gaps({VALUE}, {dims[0]!r})",
        }
        return Growth(Rank.TABLE, sizes, ways, changes, globals())


def _is_dataset(value: Any) -> bool:
    return hasattr(type(value), "data_vars")


def along(labelled: Any, size: int, dim: str) -> Any:
    grown = labelled.isel({dim: np.arange(size) % labelled.sizes[dim]})
    if dim in getattr(labelled, "indexes", ()):
        return grown.assign_coords({dim: more_labels(labelled.indexes[dim], size)})
    return grown


def more_variables(dataset: Any, size: int) -> Any:
    own = [array.variable for array in dataset.data_vars.values()]
    return dataset.assign({f"v{at}": own[at % len(own)] for at in range(len(own), size)})


def with_gaps(labelled: Any, dim: str) -> Any:
    import xarray as xr

    return labelled.where(xr.Variable(dim, np.arange(labelled.sizes[dim]) % 7 != 3))

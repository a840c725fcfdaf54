"""Makes a case's arrays from their layouts and their values, which arrive as flat arrays."""

from __future__ import annotations

from typing import Any, Sequence

from ..wire.messages import InputLayout
from .library import Arrays


def laid_out(maker: Arrays, layouts: Sequence[InputLayout], flats: Sequence[Any]) -> dict[str, Any]:
    """The arrays by name."""
    arrays: dict[str, Any] = {}
    storages: dict[str, Any] = {}
    for x, flat in zip(layouts, flats):
        if x.storage is None:
            storage = maker.place(flat, x.packed_shape, x.packed_strides, x.extent)
        else:
            if x.storage not in storages:
                storages[x.storage] = maker.zeros(x.dtype, x.extent)
            storage = storages[x.storage][x.offset :]
        arrays[x.name] = maker.view(storage, x.shape, x.strides, x.grad)
    overwrite(maker, arrays, [(x, flat) for x, flat in zip(layouts, flats) if x.storage])
    return arrays


def overwrite(
    maker: Arrays, arrays: dict[str, Any], values: Sequence[tuple[InputLayout, Any]]
) -> None:
    """From the last to the first, so that the earlier of two that overlap keeps its values."""
    for x, flat in reversed(values):
        maker.overwrite(arrays[x.name], flat, x.packed_shape, x.packed_strides)

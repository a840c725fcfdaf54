"""Makes a case's arrays from their layouts and their values, which arrive as flat arrays."""

from __future__ import annotations

from typing import Any, Sequence

from ..wire.messages import InputLayout
from .subject import Subject


def laid_out(subject: Subject, given: Sequence[tuple[InputLayout, Any]]) -> dict[str, Any]:
    """The arrays by name."""
    arrays, storages, unwritten = {}, {}, []
    for x, flat in given:
        owner = x.storage or x.name
        if not x.storage and x.count == x.extent:
            storages[owner] = subject.arrays.moved(flat)
        else:
            unwritten.append((x, flat))
        if owner not in storages:
            storages[owner] = subject.arrays.empty(x.dtype, x.extent, on_device=True)
            storages[owner][...] = 0  # A kernel that reads the gaps finds the same on each side.
        storage = storages[owner][x.offset :] if x.offset else storages[owner]
        arrays[x.name] = subject.arrays.view(storage, x.shape, x.strides, x.grad)
    overwrite(subject, arrays, unwritten)
    return arrays


def overwrite(
    subject: Subject, arrays: dict[str, Any], given: Sequence[tuple[InputLayout, Any]]
) -> None:
    """From the last to the first, so that the earlier of two that overlap keeps its values."""
    for x, flat in reversed(given):
        subject.arrays.write(arrays[x.name], flat, x.packed_shape, x.packed_strides)

"""The weights and data that a step starts from.

Both sides build from one seed. But two releases may draw other numbers from it, and a file may
use a generator of its own. So the sides' arrays are compared, and new gets ref's where they differ.
"""

from __future__ import annotations

import inspect
import itertools
import math
import zlib
from contextlib import suppress
from typing import Any, Callable

from ..values.export import dense_of
from ..values.kind import Dense, kind_of
from ..values.walk import walk
from ..wire.channel import Channel
from ..wire.messages import OutputHeader

_MOST_OBJECTS, _MOST_ELEMENTS = 200_000, 2**29


class StartValues:
    """The arrays that the step or its file's variables lead to, by names such as `net.fc.bias`."""

    def __init__(
        self, step: Callable[[], Any], variables: dict[str, Any], channel: Channel
    ) -> None:
        self.replaced: list[str] = []
        self._step, self._variables, self._channel = inspect.unwrap(step), variables, channel
        self._arrays = self._find()

    def _find(self) -> dict[str, Any]:
        own = [(label.lstrip("."), part) for label, part in kind_of(self._step).parts(self._step)]
        roots = [root for root in (*own, *self._variables.items()) if not root[0].startswith("__")]
        arrays: dict[str, Any] = {}
        for found in itertools.islice(walk(roots, math.inf), _MOST_OBJECTS):
            classes = {cls.__name__ for cls in type(found.value).__mro__}
            if classes & {"Tensor", "ndarray"} and "memmap" not in classes:  # The user's file.
                arrays.setdefault(found.name, found.value)
        return arrays

    def gradient_norms(self) -> dict[str, float]:
        leaves = {name: x for name, x in self._find().items() if getattr(x, "is_leaf", False)}
        gradients = {name: leaf.grad for name, leaf in leaves.items() if leaf.grad is not None}
        return {name: float(grad.detach().abs().float().norm()) for name, grad in gradients.items()}

    def headers(self) -> list[OutputHeader]:
        return list(filter(None, map(self._header, self._arrays)))

    def give(self, name: str) -> None:
        """Its bytes follow the answer."""
        self._channel.payload = [self._bytes(name)]

    def take(self, wanted: OutputHeader) -> None:
        """Its bytes follow this message."""
        array = self._arrays[wanted.name]
        data = memoryview(bytearray(self._bytes(wanted.name).nbytes))
        self._channel.read_into(data)
        kind = kind_of(array)
        kind.assign(array, kind.from_dense(Dense(wanted.shape, wanted.dtype, data)))
        if self._header(wanted.name) == wanted:
            self.replaced.append(wanted.name)

    def release(self) -> None:
        """Or they would outlive the model's use of them."""
        self._arrays.clear()

    def _bytes(self, name: str) -> memoryview:
        dense = dense_of(self._arrays[name])
        assert dense
        return dense.data

    def _header(self, name: str) -> OutputHeader | None:
        array = self._arrays[name]
        with suppress(RuntimeError, ValueError):  # A lazy module's weights do not exist yet.
            if math.prod(array.shape) <= _MOST_ELEMENTS and (dense := dense_of(array)):
                return OutputHeader(name, "array", dense.shape, dense.dtype, zlib.crc32(dense.data))
        return None

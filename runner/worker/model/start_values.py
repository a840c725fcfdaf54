"""The weights and data that a step starts from.

Both sides build from one seed. But two releases may draw other numbers from it, and a file may
use a generator of its own. So the sides' arrays are compared, and new gets ref's where they differ.
"""

from __future__ import annotations

import collections
import inspect
import math
import sys
import types
import zlib
from contextlib import suppress
from functools import partial
from typing import Any, Callable, Iterable, Iterator

from ..library import Library
from ..messages import OutputHeader

_MOST_OBJECTS, _MOST_ELEMENTS = 200_000, 2**29
_PLAIN = (bool, int, float, complex, str, bytes, type(None), type, types.ModuleType)
# A module keeps what looks like its attributes in these, and compiling wraps it in the last.
_UNSPOKEN = ("_modules", "_parameters", "_buffers", "_orig_mod")


class StartValues:
    """The arrays that the step or its file's variables lead to, by names such as `net.fc.bias`."""

    def __init__(
        self, library: Library, step: Callable[[], Any], variables: dict[str, Any]
    ) -> None:
        self.replaced: list[str] = []
        self._arrays: dict[str, tuple[Library, Any]] = {}
        numpy = _numpy_beside(library)
        for name, value in _reachable([*_parts(inspect.unwrap(step)), *variables.items()]):
            adapter = numpy if numpy and type(value).__name__ == "ndarray" else library
            self._arrays.setdefault(name, (adapter, value))

    def headers(self) -> list[OutputHeader]:
        return list(filter(None, map(self._header, self._arrays)))

    def data(self, name: str) -> memoryview:
        library, array = self._arrays[name]
        exported = library.export(array)
        assert exported
        return exported[2]

    def replace(self, wanted: OutputHeader, read_into: Callable[[memoryview], None]) -> None:
        library, array = self._arrays[wanted.name]
        flat = library.empty(wanted.dtype.replace("bfloat16", "float32"), math.prod(wanted.shape))
        read_into(library.memory(flat))
        library.assign(array, flat.reshape(tuple(wanted.shape)))
        if self._header(wanted.name) == wanted:
            self.replaced.append(wanted.name)

    def release(self) -> None:
        """Or they would outlive the model's use of them."""
        self._arrays.clear()

    def _header(self, name: str) -> OutputHeader | None:
        library, array = self._arrays[name]
        with suppress(RuntimeError, ValueError):  # A lazy module's weights do not exist yet.
            exported = math.prod(array.shape) <= _MOST_ELEMENTS and library.export(array)
            if exported:
                shape, dtype, data = exported
                return OutputHeader(name, "array", shape, dtype, zlib.crc32(data))
        return None


def _numpy_beside(library: Library) -> Library | None:
    if "numpy" in library.names or "numpy" not in sys.modules:
        return None
    from ..numpy_adapter import NumpyAdapter

    return NumpyAdapter(1)


def _reachable(roots: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Each array under its shortest name."""
    queue = collections.deque(each for each in roots if not each[0].startswith("__"))
    seen: dict[int, Any] = {}
    while queue and len(seen) < _MOST_OBJECTS:
        name, value = queue.popleft()
        if isinstance(value, _PLAIN) or id(value) in seen:
            continue
        seen[id(value)] = value
        kinds = {each.__name__ for each in type(value).__mro__}
        if not kinds & {"Tensor", "ndarray"}:
            queue.extend(
                (name if key in _UNSPOKEN else f"{name}.{key}", part)
                for key, part in _parts(value)
                if not isinstance(part, _PLAIN)
            )
        elif "memmap" not in kinds:  # That is the user's file.
            yield name, value


def _parts(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        return [(str(key), each) for key, each in value.items() if isinstance(key, (str, int))]
    if isinstance(value, (list, tuple)):
        return [(str(at), each) for at, each in enumerate(value[:_MOST_OBJECTS])]
    if isinstance(value, types.MethodType):
        return [("self", value.__self__)]
    if isinstance(value, partial):
        return [("func", value.func), *_parts(value.args), *_parts(value.keywords)]
    with suppress(TypeError, ValueError):  # It has no attributes, or an empty cell.
        if isinstance(value, types.FunctionType):
            cells = [each.cell_contents for each in value.__closure__ or ()]
            return [*zip(value.__code__.co_freevars, cells), *_parts(value.__defaults__ or ())]
        return list(vars(value).items())
    return []

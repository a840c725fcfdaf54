"""NumPy's operators: its ufuncs with their methods, and its array functions."""

from __future__ import annotations

import math
import re
import warnings
from functools import partial, reduce
from typing import Any, Callable, Sequence

import numpy as np

from . import numpy_samples
from .source import LeftOut, Subject
from .templates import DTYPES, MOST_ELEMENTS, POSITIVE_DEFINITE, SORTED, Array

_DTYPES = [each for each in DTYPES if each != "bfloat16"]
_NO_COMPUTATION = {
    r"save\w*": "it writes a file",
    r"\w*(busday|datetime)\w*|isnat": "it takes dates, which runner cannot make",
    r"apply_\w+|piecewise": "it takes a function, which a call cannot hold",
}


class NumpySource:
    def __init__(self) -> None:
        np.seterr(all="ignore")
        # A function that drops the imaginary parts does not take complex numbers.
        warnings.filterwarnings("error", "Casting complex values to real")
        self._functions: dict[str, Any] = {}
        for prefix, module in (("", np), ("linalg.", np.linalg), ("fft.", np.fft)):
            for name, value in sorted(vars(module).items()):
                if not name.startswith("_") and _is_operator(prefix + name, value):
                    self._functions[prefix + name] = value
        self._uniform = np.random.RandomState(0).random_sample(4 * MOST_ELEMENTS)

    def names(self) -> list[str]:
        return [
            full
            for name, function in self._functions.items()
            for full in (name, *(f"{name}.{each}" for each in self._methods(name, function)))
        ]

    def subject(self, name: str) -> Subject:
        for pattern, reason in _NO_COMPUTATION.items():
            if re.fullmatch(pattern, name.partition(".")[0]):
                raise LeftOut(reason)
        owner, _, method = (name, "", "") if name in self._functions else name.rpartition(".")
        function = self._functions[owner]
        if self._usual_name(owner) != owner:
            raise LeftOut(f"it is another name of {self._usual_name(owner)}")
        if not isinstance(function, np.ufunc):
            samples = partial(numpy_samples.of_function, name, function)
            on_matrices = bool(numpy_samples.ON_MATRICES.search(name))
            return Subject(samples, _DTYPES, on_matrices=on_matrices)
        native = {np.dtype(each[0]).name for each in function.types}
        return Subject(
            partial(numpy_samples.of_ufunc, name, function, method),
            [each for each in _DTYPES if each in native],
            on_matrices=bool(function.signature),
        )

    def _usual_name(self, name: str) -> str:
        function = self._functions[name]
        own = getattr(function, "__name__", name)
        return own if self._functions.get(own) is function else name

    def _methods(self, name: str, function: Any) -> list[str]:
        if not isinstance(function, np.ufunc) or self._usual_name(name) != name:
            return []
        if function.signature or function.nout > 1 or function.nin > 2:
            return []
        return ["reduce", "accumulate", "at"] if function.nin == 2 else ["at"]

    def function(self, name: str) -> Callable[..., Any]:
        found: Any = reduce(getattr, name.split(".")[1:], np)
        call: Callable[..., Any] = found
        return call

    def constant(self, tag: str, content: Any) -> Any:
        return np.dtype(content[0]).type(content[1]) if tag == "scalar" else np.dtype(content).type

    def array(
        self, array: Array, shape: Sequence[int], dtype: str, bounds: Any, strided: bool
    ) -> Any:
        start = sum(map(ord, array.name))
        values: Any = self._uniform[start : start + math.prod(shape)]
        if array.values == POSITIVE_DEFINITE:
            values = _positive_definite(values.reshape(shape))
        elif dtype == "bool":
            values = values < 0.5
        else:
            low, high = bounds or (1, 100)
            values = values * (high - low) + low
            if "int" in dtype:
                values[0] = high - 1
        values = np.sort(values) if array.values == SORTED else values
        values = values.reshape(shape).astype(dtype)
        if not (strided and shape):
            return values
        spaced = np.empty([2 * each for each in shape], dtype, order="F")
        spaced = spaced[(slice(None, None, 2),) * len(shape)]
        spaced[...] = values
        return spaced

    def gradients(self, call: Callable[[], Any], inputs: Sequence[Any]) -> Any:
        raise TypeError("NumPy has no gradients")

    def elements(self, value: Any) -> int:
        return value.size if isinstance(value, np.ndarray) else 1

    def equal(self, one: Any, other: Any) -> bool:
        if not isinstance(one, (np.ndarray, np.generic)):
            return bool(one == other)
        return bool(one.tobytes() == other.tobytes())


def _is_operator(name: str, value: Any) -> bool:
    """Array functions are those that other array types can override, and the factories."""
    is_dispatched = callable(value) and hasattr(value, "_implementation")
    return isinstance(value, np.ufunc) or is_dispatched or name in numpy_samples.PARAMETERS


def _positive_definite(uniform: Any) -> Any:
    rows, columns = uniform.shape[-2:]
    noise = (uniform - 0.5) / max(rows, columns)
    if rows == columns:
        noise = (noise + noise.swapaxes(-1, -2)) / 2
    return noise + np.eye(rows, columns)

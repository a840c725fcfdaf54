"""NumPy's operators: its ufuncs with their methods, and its array functions."""

from __future__ import annotations

import inspect
import re
import warnings
from dataclasses import replace
from functools import partial
from typing import Any, Callable

import numpy as np

from . import numpy_samples
from .operators import DeclaredOperator, Operators, Unfit
from .templates import DTYPES, MOST_ELEMENTS, OUT, Array, Template
from .trial_calls import TrialCalls

_DTYPES = [dtype for dtype in DTYPES if dtype != "bfloat16"]
_NO_COMPUTATION = {
    r"save\w*": "it writes a file",
    r"\w*(busday|datetime)\w*|isnat": "it takes dates, which runner cannot make",
    r"apply_\w+|piecewise": "it takes a function, which a call cannot hold",
}


class NumpyOperators(Operators):
    def __init__(self) -> None:
        np.seterr(all="ignore")
        # A function that drops the imaginary parts does not take complex numbers.
        warnings.filterwarnings("error", "Casting complex values to real")
        self._functions: dict[str, Any] = {}
        for prefix, module in (("", np), ("linalg.", np.linalg), ("fft.", np.fft)):
            for name, value in sorted(vars(module).items()):
                if not name.startswith("_") and _is_operator(prefix + name, value):
                    self._functions[prefix + name] = value
        self.module = np
        self.uniform = np.random.RandomState(0).random_sample(4 * MOST_ELEMENTS)

    def names(self) -> list[str]:
        plain = [
            (full, function)
            for name, function in self._functions.items()
            for full in (name, *(f"{name}.{method}" for method in self._methods(name, function)))
        ]
        writing = [name + OUT for name, function in plain if self._takes_out(name, function)]
        return [name for name, _ in plain] + writing

    def _takes_out(self, name: str, function: Any) -> bool:
        if name in self._functions and self._usual_name(name) != name:
            return False
        if isinstance(function, np.ufunc):
            return function.nout == 1 and not name.endswith(".at")
        try:
            return "out" in inspect.signature(function).parameters
        except ValueError:  # Its docstring then begins with its parameters.
            return bool(re.match(r"\s*\w+\((?:[^)]|\)(?!\n))*?\bout=", function.__doc__ or ""))

    def _writing(self, samples: Callable[[str], list[Template]], dtype: str) -> list[Template]:
        """The same calls, each with an array for its result."""
        found, given = [], {"out": {"input": "out"}}
        for sample in samples(dtype):
            trial = TrialCalls(self).run(sample, dtype, {})
            if trial and len(trial.outputs) == 1 and np.ndim(result := trial.outputs[0]):
                own = None if result.dtype.name == dtype else result.dtype.name
                arrays = [*sample.arrays, Array("out", list(result.shape), own)]
                kwargs, about = {**sample.kwargs, **given}, {**sample.about, **given}
                if own in (None, *_DTYPES):
                    found.append(replace(sample, arrays=arrays, kwargs=kwargs, about=about))
        return found

    def declared(self, name: str) -> DeclaredOperator:
        if name.endswith(OUT):  # Its loops are those of the plain call, so a few dtypes will do.
            plain = self.declared(name[: -len(OUT)])
            samples = partial(self._writing, plain.samples)
            return replace(plain, samples=samples, dtypes=plain.dtypes[:3])
        for pattern, reason in _NO_COMPUTATION.items():
            if re.fullmatch(pattern, name.partition(".")[0]):
                raise Unfit(reason)
        owner, _, method = (name, "", "") if name in self._functions else name.rpartition(".")
        function = self._functions[owner]
        if self._usual_name(owner) != owner:
            raise Unfit(f"it is another name of {self._usual_name(owner)}")
        if not isinstance(function, np.ufunc):
            samples = partial(numpy_samples.of_function, name, function)
            on_matrices = bool(numpy_samples.ON_MATRICES.search(name))
            return DeclaredOperator(samples, _DTYPES, on_matrices=on_matrices)
        native = {np.dtype(loop[0]).name for loop in function.types}
        return DeclaredOperator(
            partial(numpy_samples.of_ufunc, name, function, method),
            [dtype for dtype in _DTYPES if dtype in native],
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

    def constant(self, tag: str, content: Any) -> Any:
        return np.dtype(content[0]).type(content[1]) if tag == "scalar" else np.dtype(content).type

    def typed(self, values: Any, dtype: str, is_definite: bool) -> Any:
        return values.astype(dtype)

    def spaced(self, array: Any) -> Any:
        larger = np.empty([2 * size for size in array.shape], array.dtype, order="F")
        spaced = larger[(slice(None, None, 2),) * array.ndim]
        spaced[...] = array
        return spaced

    def equal(self, one: Any, other: Any) -> bool:
        if not isinstance(one, (np.ndarray, np.generic)):
            return bool(one == other)
        return bool(one.tobytes() == other.tobytes())


def _is_operator(name: str, value: Any) -> bool:
    """Array functions are those that other array types can override, and the factories."""
    is_dispatched = callable(value) and hasattr(value, "_implementation")
    return isinstance(value, np.ufunc) or is_dispatched or name in numpy_samples.PARAMETERS

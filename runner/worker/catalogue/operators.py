"""What the exporter needs from a library. Each overrides `Operators`."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, Callable, Sequence

from .templates import POSITIVE_DEFINITE, SORTED, Array, Template


class Unfit(Exception):
    """Why an operator or a call cannot be plain data, to follow its name."""


@dataclass(frozen=True)
class DeclaredOperator:
    """An operator as its library declares it.

    samples      valid calls in a dtype, as templates whose sizes are all fixed
    dtypes       those that it takes, in the order of `DTYPES`
    on_matrices  whether its cost depends on the proportions of its input
    safe_up_to   by dtype, the elements beyond which the library is known to go wrong
    """

    samples: Callable[[str], list[Template]]
    dtypes: Sequence[str]
    backward: Sequence[str] = ()
    cuda: list[str] = field(default_factory=list)
    cuda_backward: list[str] = field(default_factory=list)
    on_matrices: bool = False
    safe_up_to: dict[str, int] = field(default_factory=dict)


class Operators(ABC):
    """`module` is the library, and `uniform` a long flat array of its numbers from 0 to 1."""

    module: Any
    uniform: Any

    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def declared(self, name: str) -> DeclaredOperator: ...

    @abstractmethod
    def constant(self, tag: str, content: Any) -> Any:
        """An argument that only the library knows, such as a dtype."""

    @abstractmethod
    def typed(self, values: Any, dtype: str, is_definite: bool) -> Any: ...

    @abstractmethod
    def spaced(self, array: Any) -> Any:
        """A copy in column-major order, with gaps between its elements."""

    @abstractmethod
    def equal(self, one: Any, other: Any) -> bool: ...

    def gradients(self, function: Any, args: Sequence[Any], inputs: Sequence[Any]) -> Any:
        raise TypeError("it has no gradients")

    def bound(
        self, template: Template, dtype: str, inputs: dict[str, Any], keywords: dict[str, Any]
    ) -> Any:
        """What takes the template's positional arguments."""
        return partial(self.function(template.function), **keywords)

    def function(self, name: str) -> Any:
        found = reduce(getattr, name.split(".")[1:], self.module)
        return found if callable(found) else found.__get__

    def array(self, array: Array, shape: Sequence[int], dtype: str, bounds: Any) -> Any:
        """With values like those that runner would draw, and the largest integer among them."""
        start = sum(map(ord, array.name))
        values = self.uniform[start : start + math.prod(shape)]
        if array.values == POSITIVE_DEFINITE:
            rows, columns = shape[-2:]
            noise = (values.reshape(shape) - 0.5) / max(rows, columns)
            noise = (noise + noise.swapaxes(-1, -2)) / 2 if rows == columns else noise
            return self.typed(noise + self.module.eye(rows, columns), dtype, is_definite=True)
        if dtype == "bool":
            values = values < 0.5
        else:
            low, high = bounds or (1, 100)
            values = values * (high - low) + low
            if "int" in dtype:
                values[0] = high - 1
        values = values[values.argsort()] if array.values == SORTED else values
        return self.typed(values.reshape(shape), dtype, is_definite=False)


class SampleWriter:
    """Turns one call with Python's values into a template.

    `special` gives the library's own values as an `Array` or as plain data, and None for others.
    It also gets the name of the parameter.
    """

    def __init__(self, special: Callable[[Any, str], Any]) -> None:
        self._special = special
        self._arrays: list[Array] = []

    def template(
        self, function: str, names: Sequence[str], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Template:
        names = [*names, *(f"arg{at}" for at in range(len(names), len(args)))]
        plain = [self._plain(value, name) for name, value in zip(names, args)]
        keywords = {name: self._plain(value, name) for name, value in kwargs.items()}
        about = {**dict(zip(names, plain)), **keywords}
        return Template(function, plain, keywords, self._arrays, about)

    def _plain(self, value: Any, name: str) -> Any:
        special = self._special(value, name)
        if isinstance(special, Array):
            self._arrays.append(replace(special, name=self._unused(name)))
            return {"input": self._arrays[-1].name}
        if special is not None:
            return special
        if isinstance(value, (list, tuple)):
            items = [self._plain(item, name) for item in value]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, slice):
            return {"slice": [value.start, value.stop, value.step]}
        if type(value) is complex:
            return {"complex": [value.real, value.imag]}
        if type(value) is float:
            return float(f"{value:.4g}") if math.isfinite(value) else {"float": str(value)}
        if value is None or type(value) in (bool, int, str):
            return value
        if value is ...:
            return {"ellipsis": None}
        raise Unfit(f"it takes a {type(value).__name__}, which a call cannot hold")

    def _unused(self, name: str) -> str:
        """`x` is kept for the array that turns out to grow most."""
        name = name.strip("_")
        taken = {"x"} | {array.name for array in self._arrays}
        numbered = (f"{name}{number}" if number else name for number in range(len(taken) + 1))
        return next(candidate for candidate in numbered if candidate not in taken)

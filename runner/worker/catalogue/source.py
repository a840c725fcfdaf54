"""What the exporter needs from a library. Each has one source."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Protocol, Sequence

from .templates import Array, Template


class LeftOut(Exception):
    """Why an operator has no templates, to follow its name."""


@dataclass(frozen=True)
class Subject:
    """An operator as its library declares it.

    samples      valid calls in a dtype, as templates whose sizes are all fixed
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


class Source(Protocol):
    def names(self) -> list[str]: ...

    def subject(self, name: str) -> Subject: ...

    def function(self, name: str) -> Callable[..., Any]: ...

    def constant(self, tag: str, content: Any) -> Any:
        """An argument that only the library knows, such as a dtype."""

    def array(
        self, array: Array, shape: Sequence[int], dtype: str, bounds: Any, strided: bool
    ) -> Any:
        """With values like those that runner would draw, and the largest integer among them."""

    def gradients(self, call: Callable[[], Any], inputs: Sequence[Any]) -> Any: ...

    def elements(self, value: Any) -> int: ...

    def equal(self, one: Any, other: Any) -> bool: ...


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
            items = [self._plain(each, name) for each in value]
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
        raise LeftOut(f"it takes a {type(value).__name__}, which a call cannot hold")

    def _unused(self, name: str) -> str:
        """`x` is kept for the array that turns out to grow most."""
        name = name.strip("_")
        taken = {"x"} | {each.name for each in self._arrays}
        numbered = (f"{name}{number}" if number else name for number in range(len(taken) + 1))
        return next(e for e in numbered if e not in taken)

"""The inputs of an exact case, as a case file gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType

from runner.analysis.runs.cases import Argument
from runner.analysis.runs.inputs import (
    ITEMSIZE,
    PATTERNS,
    POSITIVE_DEFINITE,
    Input,
    Stored,
    check_input,
    row_major,
)
from runner.analysis.text import units

_LARGEST_INPUT = 10**11
_DEFAULT_NAMES = "xyzw"
_PACKED_DTYPES = tuple(dtype for dtype in ITEMSIZE if dtype != "bfloat16")
Natural = Annotated[int, Meta(ge=0)]


class _Packed(Struct, forbid_unknown_fields=True):
    dtype: Literal[_PACKED_DTYPES]  # type: ignore[valid-type]
    data: str


class GivenInput(Struct, forbid_unknown_fields=True):
    shape: tuple[Natural, ...]
    dtype: str
    name: str | None = None
    strides: tuple[Natural, ...] | None = None
    values: Literal[(*PATTERNS, POSITIVE_DEFINITE)] = "random"  # type: ignore[valid-type]
    axis: int | UnsetType | None = UNSET
    bounds: tuple[int | float, int | float] | None = None
    grad: bool = False
    offset: Natural = 0
    shares: str | None = None
    stored: list[Any] | bool | int | float | _Packed | None = None


class GivenProduct(Struct, forbid_unknown_fields=True):
    """What a case with no inputs makes."""

    dtype: str
    shape: tuple[Natural, ...] = ()

    def described(self) -> Input:
        x = Input("", self.dtype.removeprefix("torch."), self.shape, row_major(self.shape))
        _check(replace(x, name='"makes"'), [])
        return x


def read_inputs(
    given: Sequence[GivenInput] | Mapping[str, GivenInput], dim: Argument
) -> tuple[Input, ...]:
    """With no axis given, the values of the first follow their pattern along `dim`."""
    named = (
        given.items()
        if isinstance(given, Mapping)
        else [(_DEFAULT_NAMES[at : at + 1] or f"x{at}", x) for at, x in enumerate(given)]
    )
    inputs: list[Input] = []
    for name, keys in named:
        x = _described(keys, keys.name or name, None if inputs else dim)
        _check(x, inputs)
        inputs.append(x if keys.stored is None else _with_values(x, keys.stored))
    return tuple(inputs)


def _described(given: GivenInput, name: str, dim: Argument) -> Input:
    shape, axis, ndim = given.shape, given.axis, len(given.shape)
    if axis is UNSET:
        axis = dim % ndim if isinstance(dim, int) and -ndim <= dim < ndim else None
    dtype, strides = given.dtype.removeprefix("torch."), given.strides or row_major(shape)
    x = Input(name, dtype, shape, strides, given.values, axis, given.bounds, given.grad)
    return replace(x, offset=given.offset, shares=given.shares)


def _check(x: Input, earlier: Sequence[Input]) -> None:
    check_input(x, earlier)
    if x.axis not in (None, *range(x.ndim)):
        raise ValueError(f"{x.name} has no axis {x.axis}")
    if x.bounds and not x.bounds[0] < x.bounds[1]:
        raise ValueError(f'the "bounds" of {x.name} are [low, high]')
    if max(x.allocated, x.numel, *x.shape) > _LARGEST_INPUT:
        raise ValueError(f"{x.name} is larger than the limit of {units.size(_LARGEST_INPUT)}")


def _with_values(x: Input, given: Any) -> Input:
    try:
        if x.values != "random":
            raise ValueError('"stored" goes with no pattern of "values"')
        if isinstance(given, _Packed):
            values = Stored(given.dtype, given.data).array(x.numel)
        elif np.array(given, object).shape not in (x.shape, (x.numel,)):
            raise ValueError(
                f'"stored" is a list of {units.plural(x.numel, "number")}, '
                f"flat or nested in the shape {list(x.shape)}"
            )
        elif not all(
            type(value) in (bool, int, float) for value in np.array(given, object).ravel()
        ):
            raise ValueError('"stored" holds only numbers and booleans')
        else:
            values = given
        return replace(x, stored=Stored.of(values, x.dtype))
    except ValueError as error:
        raise ValueError(f"{x.name}: {error}") from None

"""Dataclasses to and from built-in values, which are all that a run folder holds."""

import dataclasses
import types
import typing
from array import array
from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
Reader = Callable[[Any], Any]
# Most values are of these, and need no call to convert or check them.
_SCALARS = {bool, int, float, str, type(None)}


def to_plain(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, array):
        return value.tolist()
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return {f.name: to_plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return value


def from_plain(kind: type[T], value: Any) -> T:
    """Build a `kind`, or raise TypeError or ValueError if `value` has another shape.

    Unknown keys are passed over and missing ones take their defaults, so that a format can gain
    a field without a new version.
    """
    return typing.cast(T, _reader(typing.cast(Any, kind))(value))


@cache
def _reader(kind: Any) -> Reader:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if dataclasses.is_dataclass(kind):
        return _dataclass_reader(kind)
    if kind == Sequence[float]:
        return lambda value: array("d", _listed(value)) if value != [] else ()
    if origin is tuple:
        item = _reader(arguments[0])
        return lambda value: tuple(map(item, _listed(value)))
    if origin is dict:
        entry, mapping = _reader(arguments[1]), _instance_of(dict)
        return lambda value: {key: entry(item) for key, item in mapping(value).items()}
    if origin in (types.UnionType, typing.Union):
        options = [option for option in arguments if option is not type(None)]
        present = _reader(options[0]) if len(options) == 1 else _instance_of(*options)
        return lambda value: None if value is None else present(value)
    if issubclass(kind, Enum):
        return typing.cast(Reader, kind)
    return _instance_of(float, int) if kind is float else _instance_of(kind)


def _dataclass_reader(kind: Any) -> Reader:
    readers = {
        name: (_scalars_in(hint), _reader(hint))
        for name, hint in typing.get_type_hints(kind).items()
    }
    mapping = _instance_of(dict)

    def read(value: Any) -> Any:
        fields = {}
        for name, item in mapping(value).items():
            if name in readers:
                ready, reader = readers[name]
                try:
                    fields[name] = item if type(item) in ready else reader(item)
                except TypeError as error:
                    raise TypeError(f"{name}: {error}") from None
        return kind(**fields)

    return read


def _scalars_in(kind: Any) -> set[type]:
    return _SCALARS & set(kind.__args__ if isinstance(kind, types.UnionType) else [kind])


def _instance_of(*kinds: type) -> Reader:
    def check(value: Any) -> Any:
        if not isinstance(value, kinds):
            raise TypeError(f"expected {kinds[0].__name__}, found {type(value).__name__}")
        return value

    return check


_listed = _instance_of(list, tuple)

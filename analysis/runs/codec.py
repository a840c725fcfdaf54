"""Dataclasses and structs to and from built-in values, which are all that a run folder holds."""

import re
from typing import Any, TypeVar, get_args

import msgspec

from runner.analysis.text.suggestions import did_you_mean

T = TypeVar("T")


def to_plain(value: Any) -> Any:
    # Packed timings and NumPy's numbers both have `tolist`.
    return _with_lists(msgspec.to_builtins(value, enc_hook=lambda packed: packed.tolist()))


def _with_lists(value: Any) -> Any:
    """msgspec keeps tuples, and the stored formats have lists."""
    if isinstance(value, dict):
        return {key: _with_lists(item) for key, item in value.items()}
    return list(map(_with_lists, value)) if isinstance(value, tuple | list) else value


def from_plain(kind: type[T], value: Any, strict: bool = True) -> T:
    """Build a `kind`, or raise a ValueError that says where `value` has another shape.

    Unknown keys are passed over and missing ones take their defaults, so that a format can gain
    a field without a new version. For a user's file, use a `msgspec.Struct` with
    `forbid_unknown_fields`: the error then suggests the key that was meant. Unless `strict`, an
    integer may be written as `8.0` or `"8"`.
    """
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise ValueError(_explained(kind, str(error))) from None


def _explained(kind: Any, message: str) -> str:
    """msgspec names the bad key or value, but not those that it would take."""
    cause, _, path = message.partition(" - at `$")
    path = path.strip(".`")
    for name in re.findall(r"[a-z_]\w*", path):
        kind = _choices(kind).get(name)
    known = list(_choices(kind))
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", cause, re.DOTALL):
        hint = did_you_mean(unknown[1], known, f"the keys are {', '.join(known)}")
        return f"unknown key {path}{'.' if path else ''}{unknown[1]}; {hint}"
    if known and cause.startswith("Invalid enum value"):
        return f"{path} is one of {', '.join(known)}, not {cause.split(' ', 3)[3]}"
    cause = cause[:1].lower() + cause[1:]
    return f"{path}: {cause}" if path else cause


def _choices(kind: Any) -> dict[str, Any]:
    """The keys of a struct within `kind`, with their types, or the words of a `Literal`."""
    if isinstance(kind, str):
        return {kind: None}
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        return {key.encode_name: key.type for key in msgspec.structs.fields(kind)}
    return {name: hint for inner in get_args(kind) for name, hint in _choices(inner).items()}

"""What a call gave, and how the two sides' outputs pair up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Output:
    """One part of a result: an array or number, a container, or some other value.

    dtype     empty if it is no array or number
    checksum  None if it cannot be compared
    text      how any other value begins
    changed   of a statement with no value, whose outputs are the values it names: whether it
              changed this one
    attribute the path of the innermost attribute that it is, or lies in. One side may lack that.
    doubt     why it is not checked, if its checksums differ
    drawn     checksums of what the statement names, if the set-up may have made it from the time
    values    None where they were not fetched; bfloat16 comes as float32
    """

    name: str
    kind: str
    shape: Sequence[int] = ()
    dtype: str = ""
    checksum: int | None = None
    text: str = ""
    changed: bool | None = None
    attribute: str = ""
    doubt: str = ""
    drawn: Mapping[str, int | None] = field(default_factory=dict)
    values: Any = None


def paired(ref: Sequence[Output], new: Sequence[Output]) -> tuple[list[Output], list[Output]]:
    """The outputs to compare, in the same order. A release may add attributes to an object."""
    ref, new = _without_scratch(ref, new)
    of_ref, of_new = ({"", *(part.attribute for part in side)} for side in (ref, new))
    shared = of_ref & of_new
    ref, new = ([part for part in side if part.attribute in shared] for side in (ref, new))
    if len(ref) != len(new) and (rests := [p for p in (*ref, *new) if p.kind == "rest"]):
        common, rest = min(len(ref), len(new)) - 1, replace(rests[0], checksum=None)
        return [*ref[:common], rest], [*new[:common], rest]
    if lacking := sorted(of_ref - of_new):
        lost = Output("", "lost", doubt=f"the output has no {lacking[0].lstrip('.')} on new")
        return [*ref, lost], [*new, lost]
    return ref, new


def _without_scratch(
    ref: Sequence[Output], new: Sequence[Output]
) -> tuple[list[Output], list[Output]]:
    """What one side alone names and changes is its scratch space."""
    if not any(part.changed is not None for part in (*ref, *new)):
        return list(ref), list(new)
    by_name = [
        {part.name: part for part in side if part.changed is not None} for side in (ref, new)
    ]
    changed = {part.name for part in (*ref, *new) if part.changed}
    if common := [name for name in by_name[0] if name in by_name[1] and name in changed]:
        return [by_name[0][name] for name in common], [by_name[1][name] for name in common]
    one, other = (
        [part for part in side if part.checksum is not None and part.changed is not False]
        for side in (ref, new)
    )
    return one, other


def have_other_inputs(ref: Sequence[Output], new: Sequence[Output]) -> bool:
    one, other = (side[0].drawn if side else {} for side in (ref, new))
    return any(one[name] != other[name] for name in one.keys() & other.keys())


def title(output: Output, among: Sequence[Output]) -> str:
    return "the output" if len(among) == 1 else output.name


def layout_difference(ref: Sequence[Output], new: Sequence[Output]) -> str | None:
    """How paired outputs differ in anything but the values of their arrays."""
    for one, other in zip(ref, new, strict=False):
        name = title(one, ref)
        if one.kind != other.kind:
            return f"{name} is of type {one.kind} on ref, {other.kind} on new"
        if list(one.shape) != list(other.shape):
            return f"{name} has shape {list(one.shape)} on ref, {list(other.shape)} on new"
        if one.dtype != other.dtype:
            return f"{name} is {one.dtype} on ref, {other.dtype} on new"
    if len(ref) != len(new):
        one_count, other_count = (len(side) or "None" for side in (ref, new))
        return f"the number of outputs is {one_count} on ref, {other_count} on new"
    return None


def identical(ref: Sequence[Output], new: Sequence[Output]) -> bool:
    ref, new = paired(ref, new)
    same = [part.checksum for part in ref] == [part.checksum for part in new]
    return same and not layout_difference(ref, new)

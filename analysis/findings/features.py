"""The properties of a case that a rule may speak of."""

from typing import TypeGuard

from analysis.runs.cases import Argument, Case

# Whether a size is a multiple of a vector, a warp or a tile.
_MOST_ALIGNMENT = 256


def features(case: Case) -> dict[str, Argument]:
    """In order of preference, for when several separate the cases equally well."""
    x = case.x
    found: dict[str, Argument] = {
        "dtype": x.dtype,
        "values": x.values,
        "numel": x.numel,
        "contiguous": x.contiguous,
        "layout": x.layout,
        "threads": case.threads,
    }
    sizes = {"numel": x.numel}
    if x.axis is not None:
        sizes["size(dim)"] = x.shape[x.axis]
        found["stride(dim)"] = x.strides[x.axis]
    found |= case.args
    found["ndim"] = x.ndim
    if x.shape:
        sizes |= {"size(-1)": x.shape[-1], "size(0)": x.shape[0]}
    found |= sizes
    for name, size in sizes.items():
        found[f"alignment of {name}"] = min(size & -size, _MOST_ALIGNMENT)
        found[f"{name} is a power of 2"] = size.bit_count() == 1
    return found


def is_number(value: Argument) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)

"""Arrays, and conditions on their features, in plain words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from runner.analysis.runs.arrays.features import classes
from runner.analysis.runs.inputs import Input
from runner.analysis.text import units

# What a feature counts, and where.
COUNTS = {
    "numel": ("element", ""),
    "size(dim)": ("element", " along dim"),
    "size(-1)": ("element", " in the last dimension"),
    "size(0)": ("element", " in the first dimension"),
    "rows": ("row", ""),
    "ndim": ("dimension", ""),
    "bytes": ("byte", ""),
}
NAMES = {
    "numel": "the number of elements",
    "size(dim)": "the length along dim",
    "size(-1)": "the last dimension",
    "stride(dim)": "stride along dim",
}
# A feature of a lower rank is never greater than one of a higher rank.
RANKS = {"size(dim)": 0, "size(-1)": 0, "size(0)": 0, "rows": 0, "numel": 1, "bytes": 2}
# How a list of a feature's values reads, how a list of the others does, and how long the first gets
# before the second is better.
LISTINGS = {
    "dtype": ("{}", "not {}", 4),
    "layout": ("{}", "not {}", 4),
    "values": ("{} values", "values not {}", 3),
}
_FEWEST_IN_CLASS = 3


def array_words(x: Input, shape: str) -> Iterator[str]:
    """Such as `float32 257x9`, `transposed`, `sliced [::8, :]` and `constant values`."""
    yield f"{x.dtype} {shape}".strip()
    if not x.contiguous:
        yield from _memory(x)
    if x.values != "random" and not x.stored:
        yield f"{x.values.replace('_', '-')} values"


def array_summary(x: Input, shape: str) -> Iterator[str]:
    """Words in the names of tests and records, by which other tools match their histories."""
    yield f"{x.dtype} {shape}".strip()
    if not x.contiguous:
        yield f"strides {','.join(map(str, x.strides))}"
    if x.values != "random":
        yield x.values


def range_of(cases: Sequence[Mapping[str, Any]]) -> list[str]:
    """What the arrays of cases with these features cover, beside their dtypes and sizes."""
    if not (arrays := [case for case in cases if {"contiguous", "values"} <= case.keys()]):
        return []
    return [
        f"{sum(not array['contiguous'] for array in arrays):,} not contiguous",
        units.plural(len({array["values"] for array in arrays}), "value pattern"),
    ]


def either_or(name: str, values: Sequence[Any], others: Sequence[Any]) -> str:
    """Of a feature that an array has or has not. Empty for any other."""
    if name in ("contiguous", "sliced") and values in ([True], [False]):
        return name if values[0] else f"not {name}"
    size, _, quality = name.partition(" is ")
    if quality and size in NAMES and len(values) == 1:
        return f"{NAMES[size]} is {'' if values[0] else 'not '}{quality}"
    if name == "size(dim)" and [None] in (values, others):
        return "with no dim" if values == [None] else "with a dim"
    return ""


def spelled(name: str, values: Sequence[Any], others: Sequence[Any]) -> list[str]:
    """One word stands for several of a class, such as integers, if the `others` have none."""
    words = list(map(str, values))
    if name == "values":
        return [word.replace("_", "-") for word in words]
    for word, members in classes(name, words).items():
        if len(members) >= _FEWEST_IN_CLASS and word not in classes(name, others):
            words = [*(own for own in words if own not in members), word]
    return words


def between(name: str, low: float | None, high: float | None) -> str:
    """Of a feature whose limits do not read as plain numbers. Empty for any other."""
    if size := name.startswith("alignment of ") and NAMES.get(name.removeprefix("alignment of ")):
        bounds = (("a multiple", low), ("no multiple", high))
        parts = (f"{words} of {2 ** math.ceil(math.log2(n))}" for words, n in bounds if n)
        return f"{size} is {' and '.join(parts)}"
    if name == "distinct" and (low or high or 0) <= 1:
        bounds = (("at least", low), ("under", high))
        shares = (f"{words} {100 * share:.3g}%" for words, share in bounds if share)
        return f"{' and '.join(shares)} of the values distinct"
    return ""


def _memory(x: Input) -> Iterator[str]:
    if any(size > 1 and not stride for size, stride in zip(x.shape, x.strides, strict=True)):
        yield "broadcast"
        return
    if x.layout == "permuted":
        yield "transposed" if x.ndim == 2 else f"permuted {','.join(map(str, x.order))}"
    if not all(isinstance(step, int) and step for step in x.steps):
        yield f"strides {','.join(map(str, x.strides))}"
    elif set(x.steps) != {1}:
        yield f"sliced [{', '.join(':' if step == 1 else f'::{step}' for step in x.steps)}]"

"""The names of a catalogue's operators: any namespace, a function, and any variant."""

import re

_STEM = re.compile(
    r"((torch(\.ops\.aten)?|nn\.functional|signal\.windows|fft|linalg|masked|sparse|special)\.)?"
    r"[^.]*"
)


def stem(name: str) -> str:
    """What an operator's variants share: `div` of `div.trunc_rounding`, but all of `linalg.svd`."""
    found = _STEM.match(name)
    assert found
    return found[0]

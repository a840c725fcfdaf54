"""The names of operators. A catalogue's have any namespace, a function, and any variant."""

import re

# These name no operator or benchmark: a cost that many share, and the exit status of a command.
MANY_OPERATORS, WHOLE_COMMAND = "*", "the command"
_STEM = re.compile(
    r"((torch(\.ops\.aten)?|nn(\.functional)?|optim|signal\.windows|fft|linalg|masked|sparse"
    r"|special)\.)?[^.]*"
)


def stem(name: str) -> str:
    """What an operator's variants share: `div` of `div.trunc_rounding`, but all of `linalg.svd`."""
    found = _STEM.match(name)
    assert found
    return found[0]

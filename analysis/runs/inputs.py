"""An input: one array of a case, described in plain data.

NumPy is imported late, so that --help is instant.
"""

import base64
import hashlib
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

ITEMSIZE = {
    "bool": 1, "int8": 1, "uint8": 1, "int16": 2, "uint16": 2, "int32": 4, "uint32": 4,
    "int64": 8, "uint64": 8, "float16": 2, "bfloat16": 2, "float32": 4, "float64": 8,
    "complex64": 8, "complex128": 16,
}  # fmt: skip
PATTERNS = ("random", "sorted", "reversed", "few_distinct", "all_distinct", "constant")
# For operators that factor or invert a matrix. It is given, and never drawn.
POSITIVE_DEFINITE = "positive_definite"
_NARROW = ("uint8", "int8", "uint16", "int16", "int32", "float32", "complex64")


@dataclass(frozen=True)
class Stored:
    """Literal values in row-major order: of the narrowest dtype that holds them, compressed."""

    dtype: str
    data: str

    @classmethod
    def of(cls, values: Any, dtype: str) -> "Stored":
        """From an array or nested lists, for an input of this dtype."""
        import numpy as np

        given = np.ravel(values)
        if given.dtype.kind not in ("biufc" if "complex" in dtype else "biuf"):
            raise ValueError(f"stored values must be numbers that {dtype} can hold")
        with np.errstate(all="ignore"):
            array = given.astype(dtype.replace("bfloat16", "float32"))
            if array.dtype.kind in "biu" and (unfit := given[array != given]).size:
                raise ValueError(f"{dtype} cannot hold the stored value {unfit[0]}")
            kinds = array.dtype.kind.replace("u", "i").replace("i", "iu")
            narrower = (
                array.astype(narrow)
                for narrow in map(np.dtype, _NARROW)
                if narrow.kind in kinds and narrow.itemsize < array.itemsize
            )
            array = next(
                (copy for copy in narrower if np.array_equal(copy, array, equal_nan=True)), array
            )
        return cls(array.dtype.name, base64.b64encode(zlib.compress(array.tobytes(), 1)).decode())

    def array(self, count: int) -> Any:
        """Flat. A ValueError says that the values are not `count`."""
        import numpy as np

        size = count * ITEMSIZE[self.dtype]
        try:
            raw = zlib.decompressobj().decompress(base64.b64decode(self.data), size + 1)
        except (zlib.error, ValueError):
            raise ValueError("its stored values are damaged") from None
        if len(raw) != size:
            found = "more" if len(raw) > size else len(raw) // ITEMSIZE[self.dtype]
            raise ValueError(f"its shape takes {count} stored values, not {found}")
        return np.frombuffer(raw, self.dtype)


@dataclass(frozen=True)
class Input:
    """One array. Strides count elements; `values` follow their pattern along `axis`.

    offset  the elements of its storage that lie before its first
    shares  an earlier input, of the same dtype, whose storage it is a view of. Where two inputs
            overlap, the values are those of the earlier.
    stored  its values, in place of a pattern. New and extreme values pass them by.
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    values: str = "random"
    axis: int | None = None
    bounds: tuple[int | float, ...] | None = None  # 1 and 1.0 give different ids.
    grad: bool = False
    offset: int = 0
    shares: str | None = None
    stored: Stored | None = None

    @property
    def identity(self) -> list[Any]:
        """Its part in a case's id. A plain input's is as it was in the first release."""
        plain: list[Any] = [self.name, self.dtype, self.shape, self.strides]
        plain += [self.values, self.axis, self.bounds, self.grad]
        # Not of the compressed bytes, which depend on the build of zlib.
        stored = self.stored and hashlib.sha256(self.stored.array(self.numel)).hexdigest()
        further = [self.offset, self.shares, stored]
        return [*plain, *further] if any(further) else plain

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> int:
        """Elements from its first to its last, with the gaps."""
        reach = ((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return sum(reach) + 1 if self.numel else 0

    @property
    def allocated(self) -> int:
        """Bytes from the start of its storage to its last element."""
        return (self.offset + self.span) * ITEMSIZE[self.dtype]

    @property
    def order(self) -> tuple[int, ...]:
        """The dimensions from outermost to innermost in memory."""
        return tuple(sorted(range(self.ndim), key=lambda d: (-self.strides[d], self.shape[d] == 1)))

    @property
    def steps(self) -> tuple[int | float, ...]:
        """Per dimension, its stride over the stride it would have with no gaps."""
        steps: list[int | float] = [1] * self.ndim
        inner = 1
        for d in reversed(self.order):
            whole, rest = divmod(self.strides[d], inner)
            steps[d] = round(self.strides[d] / inner, 2) if rest else whole
            inner = max(1, self.strides[d] * self.shape[d])
        return tuple(steps)

    @property
    def layout(self) -> str:
        order = [d for d in self.order if self.shape[d] > 1]
        return "row-major" if order == sorted(order) else "permuted"

    @property
    def contiguous(self) -> bool:
        return self.layout == "row-major" and self.span == self.numel


def strides_for(
    shape: Sequence[int], steps: Sequence[int], order: Sequence[int]
) -> tuple[int, ...]:
    """The strides of every `steps`-th element of an array laid out in `order`, outermost first."""
    strides, inner = [0] * len(shape), 1
    for d in reversed(order):
        strides[d] = inner * steps[d]
        inner = strides[d] * max(1, shape[d])
    return tuple(strides)


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return strides_for(shape, [1] * len(shape), range(len(shape)))


def check_dtype(name: str) -> None:
    if name not in ITEMSIZE:
        raise ValueError(f"unknown dtype {name!r}; the dtypes are {', '.join(ITEMSIZE)}")


def check_input(x: Input, earlier: Sequence[Input]) -> None:
    """Raise a ValueError if no array could be made of `x`, after the `earlier` ones of its case."""
    check_dtype(x.dtype)
    for what, numbers in (("shape", x.shape), ("strides", x.strides), ("offset", [x.offset])):
        if not all(type(number) is int and number >= 0 for number in numbers):
            raise ValueError(f"the {what} of {x.name} must be integers from 0 up, not {numbers}")
    if len(x.strides) != x.ndim:
        raise ValueError(f"{x.name} needs one stride for each of its sizes")
    if x.shares is not None:
        owner = next((other for other in earlier if other.name == x.shares), None)
        if not owner:
            raise ValueError(f"{x.name} shares {x.shares!r}, which is no earlier input")
        if owner.shares:
            raise ValueError(f"{x.name} must share {owner.shares}, which owns the storage")
        if owner.dtype != x.dtype:
            raise ValueError(f"{x.name} shares {owner.name}, so it must be {owner.dtype} too")
    if x.stored:
        try:
            x.stored.array(x.numel)
        except ValueError as error:
            raise ValueError(f"{x.name}: {error}") from None

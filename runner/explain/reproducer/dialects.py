"""How NumPy and PyTorch each spell the making of an array."""

from collections.abc import Sequence
from typing import Protocol

from runner.analysis.runs.inputs import ITEMSIZE, Input

Shape = tuple[int, ...]


class Dialect(Protocol):
    """Each method gives an expression. Values are made on the host, and storage on the device."""

    def preamble(self) -> list[str]:
        """What the expressions so far need."""

    def uniform(self, shape: Shape, dtype: str) -> str: ...

    def integers(self, low: int, high: int, shape: Shape, dtype: str = "int64") -> str: ...

    def permutation(self, count: int) -> str: ...

    def call(self, function: str, *arguments: object, dtype: str) -> str:
        """Of a function that both libraries have."""

    def array(self, values: str, dtype: str) -> str: ...

    def cast(self, array: str, dtype: str) -> str: ...

    def complex(self, real: str, imaginary: str) -> str: ...

    def sort(self, array: str, axis: int, descending: bool) -> str: ...

    def permute(self, array: str, order: Sequence[int]) -> str: ...

    def compact(self, array: str) -> str: ...

    def broadcast(self, array: str, shape: Shape) -> str: ...

    def moved(self, array: str) -> str:
        """To the device."""

    def storage(self, shape: Shape, dtype: str) -> str: ...

    def strided(self, array: str, x: Input, shape: Shape, strides: Shape) -> str: ...

    def writable(self, x: Input) -> str: ...


def joined(*items: object) -> str:
    return ", ".join(map(str, items))


def size(shape: Shape) -> str:
    return str(shape[0] if len(shape) == 1 else shape)


class Numpy:
    def __init__(self, rng: str) -> None:
        self._rng, self._draws = rng, False

    def preamble(self) -> list[str]:
        return [f"{self._rng} = np.random.default_rng(0)"] * self._draws

    def uniform(self, shape: Shape, dtype: str) -> str:
        return self._drawn("random", size(shape), *self._dtype(dtype, "float64"))

    def integers(self, low: int, high: int, shape: Shape, dtype: str = "int64") -> str:
        return self._drawn("integers", low, high, size(shape), *self._dtype(dtype, "int64"))

    def permutation(self, count: int) -> str:
        return self._drawn("permutation", count)

    def call(self, function: str, *arguments: object, dtype: str) -> str:
        return f"np.{function}({joined(*arguments, *self._dtype(dtype))})"

    def array(self, values: str, dtype: str) -> str:
        return self.call("array", values, dtype=dtype)

    def cast(self, array: str, dtype: str) -> str:
        return f"{array}.astype({self._type(dtype)})"

    def complex(self, real: str, imaginary: str) -> str:
        return f"({real} + 1j * {imaginary})"

    def sort(self, array: str, axis: int, descending: bool) -> str:
        along = f", axis={axis}" * (axis != -1)
        ascending = f"np.sort({array}{along})"
        return f"np.flip({ascending}{along}).copy()" if descending else ascending

    def permute(self, array: str, order: Sequence[int]) -> str:
        is_reversed = list(order) == sorted(order, reverse=True)
        return f"{array}.T" if is_reversed else f"{array}.transpose({joined(*order)})"

    def compact(self, array: str) -> str:
        return f"{array}.copy()"

    def broadcast(self, array: str, shape: Shape) -> str:
        return f"np.broadcast_to({array}, {shape})"

    def moved(self, array: str) -> str:
        return array

    def storage(self, shape: Shape, dtype: str) -> str:
        return self.call("zeros", size(shape), dtype=dtype)

    def strided(self, array: str, x: Input, shape: Shape, strides: Shape) -> str:
        in_bytes = tuple(each * ITEMSIZE[x.dtype] for each in strides)
        return f"np.lib.stride_tricks.as_strided({array}, {shape}, {in_bytes})"

    def writable(self, x: Input) -> str:
        return x.name

    def _drawn(self, method: str, *arguments: object) -> str:
        self._draws = True
        return f"{self._rng}.{method}({joined(*arguments)})"

    def _dtype(self, dtype: str, default: str = "") -> list[str]:
        return [f"dtype={self._type(dtype)}"] * (dtype != default)

    def _type(self, dtype: str) -> str:
        return "np.bool_" if dtype == "bool" else f"np.{dtype}"


class Torch:
    """It keeps to what PyTorch 1.5 has, but for complex numbers."""

    def __init__(self, device: str) -> None:
        self._on_gpu = device == "cuda"

    def preamble(self) -> list[str]:
        return []

    def uniform(self, shape: Shape, dtype: str) -> str:
        return f"torch.rand({joined(*shape or [()], *self._dtype(dtype, 'float32'))})"

    def integers(self, low: int, high: int, shape: Shape, dtype: str = "int64") -> str:
        return f"torch.randint({joined(low, high, shape, *self._dtype(dtype, 'int64'))})"

    def permutation(self, count: int) -> str:
        return f"torch.randperm({count})"

    def call(self, function: str, *arguments: object, dtype: str) -> str:
        return f"torch.{function}({joined(*arguments, *self._dtype(dtype))})"

    def array(self, values: str, dtype: str) -> str:
        return self.call("tensor", values, dtype=dtype)

    def cast(self, array: str, dtype: str) -> str:
        return f"{array}.to(torch.{dtype})"

    def complex(self, real: str, imaginary: str) -> str:
        return f"torch.complex({real}, {imaginary})"

    def sort(self, array: str, axis: int, descending: bool) -> str:
        options = [f"dim={axis}"] * (axis != -1) + ["descending=True"] * descending
        return f"{array}.sort({joined(*options)}).values"

    def permute(self, array: str, order: Sequence[int]) -> str:
        return f"{array}.t()" if len(order) == 2 else f"{array}.permute({joined(*order)})"

    def compact(self, array: str) -> str:
        return f"{array}.contiguous()"

    def broadcast(self, array: str, shape: Shape) -> str:
        return f"{array}.expand({joined(*shape)})"

    def moved(self, array: str) -> str:
        return f"{array}.cuda()" if self._on_gpu else array

    def storage(self, shape: Shape, dtype: str) -> str:
        return self.moved(self.call("zeros", size(shape), dtype=dtype))

    def strided(self, array: str, x: Input, shape: Shape, strides: Shape) -> str:
        return f"{array}.as_strided({shape}, {strides})"

    def writable(self, x: Input) -> str:
        return f"{x.name}.data" if x.grad else x.name

    def _dtype(self, dtype: str, default: str = "") -> list[str]:
        return [f"dtype=torch.{dtype}"] * (dtype != default)

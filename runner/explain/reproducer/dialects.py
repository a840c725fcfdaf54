"""How NumPy and PyTorch each spell the making of an array."""

from collections.abc import Sequence

from runner.analysis.runs.inputs import ITEMSIZE, Input

Shape = tuple[int, ...]


def joined(*items: object) -> str:
    return ", ".join(map(str, items))


def _size(shape: Shape) -> str:
    return str(shape[0] if len(shape) == 1 else shape)


class Dialect:
    """NumPy's, of which another library overrides what it spells otherwise.

    Methods and patterns give expressions. Values are made on the host, and storage on the device.
    """

    module, array_function = "np", "array"
    complex, broadcast = "({} + 1j * {})", "np.broadcast_to({}, {})"
    moved = from_numpy = "{}"

    def __init__(self, rng: str) -> None:
        self._rng = rng
        self.preamble: list[str] = []  # What the expressions so far need.

    def call(self, function: str, *arguments: object, dtype: str) -> str:
        """Of a function that both libraries have."""
        return f"{self.module}.{function}({joined(*arguments, *self._dtype(dtype))})"

    def storage(self, shape: Shape, dtype: str) -> str:
        return self.moved.format(self.call("zeros", _size(shape), dtype=dtype))

    def uniform(self, shape: Shape, dtype: str) -> str:
        return self._drawn("random", _size(shape), *self._dtype(dtype, "float64"))

    def integers(self, low: int, high: int, shape: Shape, dtype: str = "int64") -> str:
        return self._drawn("integers", low, high, _size(shape), *self._dtype(dtype, "int64"))

    def permutation(self, count: int) -> str:
        return self._drawn("permutation", count)

    def cast(self, array: str, dtype: str) -> str:
        return f"{array}.astype({self._type(dtype)})"

    def sort(self, array: str, axis: int, descending: bool) -> str:
        along = "" if axis == -1 else f", axis={axis}"
        ascending = f"np.sort({array}{along})"
        return f"np.flip({ascending}{along}).copy()" if descending else ascending

    def permute(self, array: str, order: Sequence[int]) -> str:
        is_reversed = list(order) == sorted(order, reverse=True)
        return f"{array}.T" if is_reversed else f"{array}.transpose({joined(*order)})"

    def strided(self, array: str, x: Input, shape: Shape, strides: Shape) -> str:
        in_bytes = tuple(stride * ITEMSIZE[x.dtype] for stride in strides)
        return f"np.lib.stride_tricks.as_strided({array}, {shape}, {in_bytes})"

    def _drawn(self, method: str, *arguments: object) -> str:
        self.preamble = [f"{self._rng} = np.random.default_rng(0)"]
        return f"{self._rng}.{method}({joined(*arguments)})"

    def _dtype(self, dtype: str, default: str = "") -> list[str]:
        return [] if dtype == default else [f"dtype={self._type(dtype)}"]

    def _type(self, dtype: str) -> str:
        return f"{self.module}.{dtype}".replace("np.bool", "np.bool_")


class TorchDialect(Dialect):
    """It keeps to what PyTorch 1.5 has, but for complex numbers."""

    module, array_function = "torch", "tensor"
    complex, broadcast = "torch.complex({}, {})", "{}.expand({})"
    from_numpy = "torch.from_numpy({})"

    def __init__(self, device: str) -> None:
        self.preamble, self.moved = [], "{}.cuda()" if device == "cuda" else "{}"

    def uniform(self, shape: Shape, dtype: str) -> str:
        return f"torch.rand({joined(*shape or [()], *self._dtype(dtype, 'float32'))})"

    def integers(self, low: int, high: int, shape: Shape, dtype: str = "int64") -> str:
        return f"torch.randint({joined(low, high, shape, *self._dtype(dtype, 'int64'))})"

    def permutation(self, count: int) -> str:
        return f"torch.randperm({count})"

    def cast(self, array: str, dtype: str) -> str:
        return f"{array}.to(torch.{dtype})"

    def sort(self, array: str, axis: int, descending: bool) -> str:
        along = [] if axis == -1 else [f"dim={axis}"]
        order = ["descending=True"] if descending else []
        return f"{array}.sort({joined(*along, *order)}).values"

    def permute(self, array: str, order: Sequence[int]) -> str:
        return f"{array}.t()" if len(order) == 2 else f"{array}.permute({joined(*order)})"

    def strided(self, array: str, x: Input, shape: Shape, strides: Shape) -> str:
        return f"{array}.as_strided({shape}, {strides})"

"""What a kind of value has to say, and which kind a value has."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Callable, Iterable, NamedTuple, Sequence, Tuple

from .growth import Growth

# A part of a value, and what follows the value's name to name it, such as "[0]" or ".weight".
Part = Tuple[str, Any]

# Values of these types hold nothing and never change.
ATOMS = frozenset({bool, int, float, complex, str, bytes, type(None)})

# The classes of each kind, as PACKAGE.CLASS. A value has the kind of its nearest base class. A
# kind's file is imported when such a value is met, so it can import its library.
_CLASSES = {
    "scalars.Scalar": """
        builtins.int builtins.float builtins.complex builtins.str builtins.bytes builtins.NoneType
        builtins.range builtins.slice builtins.ellipsis decimal.Decimal fractions.Fraction
        re.Pattern re.Match""",
    "scalars.PrintedScalar": """
        datetime.date datetime.time datetime.timedelta datetime.tzinfo pathlib.PurePath uuid.UUID
        numpy.dtype torch.dtype torch.device pandas.ExtensionDtype pandas.Period pandas.Interval
        pandas.NAType pandas.BaseOffset""",
    "scalars.NamedScalar": "builtins.type builtins.module enum.Enum",
    "containers.Items": "builtins.tuple builtins.list collections.deque",
    "containers.Sets": "builtins.set builtins.frozenset",
    "containers.Dictionary": "builtins.dict",
    "buffers.Buffer": "builtins.bytearray array.array",
    "buffers.Stream": "_io._IOBase",
    "functions.Function": """
        builtins.function builtins.method builtins.builtin_function_or_method builtins.cell
        functools.partial""",
    "generators.Generator": "random.Random numpy.RandomState numpy.BitGenerator torch.Generator",
    "generators.NumpyGenerator": "numpy.Generator",
    "arrays.NumpyArray": "numpy.ndarray numpy.generic",
    "tensors.Tensor": "torch.Tensor",
    "networks.Network": "torch.Module",
    "networks.Optimizer": "torch.Optimizer",
    "frames.Frame": "pandas.DataFrame pandas.Series",
    "frames.Column": "pandas.Index pandas.ExtensionArray",
    "labelled.Labelled": "xarray.DataArray xarray.Dataset xarray.Variable",
    "graphs.Graph": "networkx.Graph",
    "sparse.SparseMatrix": "scipy._spbase scipy.spmatrix",
    "objects.Object": "builtins.object",
}
_KINDS = {name: kind for kind, names in _CLASSES.items() for name in names.split()}


class Guard(NamedTuple):
    """Remembers the state of one value, without that of its parts.

    matters           whether the change makes the next call another one, as a cache's does not
    may_hold_results  whether all that it could gain are results that a call keeps for the next
    apart             a label under which the state counts as a value of its own, and that value
    """

    changed: Callable[[], bool]
    restore: Callable[[], object]
    matters: Callable[[], bool] = lambda: True
    may_hold_results: bool = False
    apart: tuple[str, Callable[[], Any]] | None = None


def rewinding(restore: Callable[[], object]) -> Guard:
    """Of state that is meant to move on with each call."""
    return Guard(lambda: True, restore, matters=lambda: False)


class Dense(NamedTuple):
    """Numbers in row-major order, with bfloat16 as float32."""

    shape: Sequence[int]
    dtype: str
    data: memoryview


@dataclass(frozen=True)
class Form:
    """A value as it is compared. With nothing but a `kind`, it cannot be.

    kind        what both sides must call it
    items       parts that both sides must have
    attributes  parts that come and go between releases
    private     state that may be a cache: equal is equal, but a difference shows nothing
    """

    kind: str
    dense: Dense | None = None
    text: str | None = None
    items: Sequence[Part] = ()
    attributes: Sequence[Part] = ()
    private: Sequence[Part] = ()


class ValueKind:
    # Whether its state is its own alone, and so can be put back wherever it is found.
    is_self_contained = False
    # Whether it is an answer as a whole. If not, each of its parts is one.
    is_data = True

    def parts(self, value: Any) -> Iterable[Part]:
        """What it holds that could change. Atoms may be left out."""
        return ()

    def is_tied(self, value: Any) -> bool:
        """To threads, files or compiled code, which would not go back with it."""
        return False

    def guards(self, value: Any) -> list[Guard]:
        return []

    def form(self, value: Any) -> Form:
        return Form(type(value).__name__)

    def growth(self, value: Any) -> Growth | None:
        """How it can grow and vary as an input of an example, if it can."""
        return None

    def converted(self, value: Any, precision: str) -> Any:
        """A copy with its floats in this dtype, or else the value itself."""
        return value

    def assign(self, target: Any, source: Any) -> None:
        """Copy the numbers of an array into it, if it can take them."""

    def from_dense(self, dense: Dense) -> Any:
        """An array that `assign` takes."""
        raise NotImplementedError


class_of: Callable[[Any], Any] = type


def kind_of(value: Any) -> ValueKind:
    return _kind_of_class(class_of(value))


def can_grow(cls: Any) -> bool:
    """Whether values of a class may."""
    return isinstance(cls, type) and type(_kind_of_class(cls)).growth is not ValueKind.growth


@lru_cache(maxsize=1024)
def _kind_of_class(cls: Any) -> ValueKind:
    names = (f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in cls.__mro__)
    file, name = next(filter(None, map(_KINDS.get, names))).split(".")
    kind: ValueKind = getattr(importlib.import_module(f"{__package__}.{file}"), name)()
    return kind

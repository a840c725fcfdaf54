"""SciPy's sparse matrices and arrays. How their entries are stored is no part of the answer."""

from __future__ import annotations

import math
import sys
from typing import Any

from .growth import LONGER, SQUARE, VALUE, WIDER, Growth, Rank, Way, call
from .kind import Form
from .objects import Object

# Up to so many cells are compared one by one, so that what rounding leaves of a zero can pass.
MOST_DENSE = 2**22


class SparseMatrix(Object):
    def form(self, value: Any) -> Form:
        if math.prod(value.shape) <= MOST_DENSE:
            return Form("sparse matrix", items=[(".toarray()", value.toarray())])
        entries = value.tocoo(copy=True)
        entries.sum_duplicates()
        entries.eliminate_zeros()
        places = getattr(entries, "coords", None) or (entries.row, entries.col)
        rows_first = sys.modules["numpy"].lexsort(places[::-1])  # Releases sort either way.
        coords = [axis[rows_first].astype("int64") for axis in places]
        stored = [(".coords", coords), (".data", entries.data[rows_first])]
        return Form("sparse matrix", items=[(".shape", value.shape), *stored])

    def growth(self, value: Any) -> Growth | None:
        if len(value.shape) != 2 or not all(value.shape):
            return None
        sizes = dict(zip(("rows", "columns"), value.shape))
        ways = {
            SQUARE: Way(call(more_blocks), ("rows", "columns")),
            LONGER: Way(call(more_entries, 0), ("rows",)),
            WIDER: Way(call(more_entries, 1), ("columns",)),
        }
        dtype = "float32" if value.dtype.kind == "f" else "float64"
        return Growth(Rank.TABLE, sizes, ways, {dtype: f"{VALUE}.astype({dtype!r})"}, globals())

    def converted(self, value: Any, precision: str) -> Any:
        return value.astype(precision) if value.dtype.kind == "f" else value


def more_entries(matrix: Any, size: int, axis: int) -> Any:
    import numpy as np

    places = np.arange(size) % matrix.shape[axis]
    return type(matrix)(matrix.tocsc()[:, places] if axis else matrix.tocsr()[places, :])


def more_blocks(matrix: Any, size: int) -> Any:
    """Copies along the diagonal, so that it stays symmetric, triangular or invertible."""
    from scipy import sparse

    copies = sparse.identity(size // min(matrix.shape) + 1, matrix.dtype)
    return type(matrix)(sparse.kron(copies, matrix.tocoo(), "csr")[:size, :size])

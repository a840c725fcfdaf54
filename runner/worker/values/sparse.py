"""SciPy's sparse matrices and arrays. How their entries are stored is no part of the answer."""

from __future__ import annotations

import math
import sys
from typing import Any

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

    def converted(self, value: Any, precision: str) -> Any:
        return value.astype(precision) if value.dtype.kind == "f" else value

import zlib

import numpy as np
import pytest

from analysis.runs.cases import Case, Input
from analysis.verdicts.output_check import Output, layout_difference, value_difference

RNG = np.random.default_rng(0)
TIED = RNG.integers(4, size=(50, 300)).astype("float32")
SIGNED = RNG.standard_normal(200_000).astype("float32")


def differ(stmt, x, ref, new, axis=None):
    case = Case("op", stmt, (Input("x", x.dtype.name, x.shape, (1,) * x.ndim, axis=axis),))
    ref, new = (
        [Output(a.shape, a.dtype.name, zlib.crc32(a.tobytes()), a)]
        for a in map(np.asarray, (ref, new))
    )
    return layout_difference(ref, new) or value_difference(case, ref, new, lambda: x)


def test_ties_may_be_broken_either_way():
    stable = np.argsort(TIED, 1, kind="stable")
    other = 299 - np.argsort(TIED[:, ::-1], 1, kind="stable")
    assert not differ("np.argsort(x)", TIED, stable, other, axis=1)
    assert not differ("topk(x)", TIED, stable[:, :7], other[:, :7])
    assert not differ("x.argmin(1)", TIED, stable[:, 0], other[:, 0], axis=1)
    assert differ("np.argsort(x)", TIED, stable, other[:, ::-1], axis=1)


def test_an_unspecified_order_is_free():
    assert not differ("np.partition(x, 5)", SIGNED, np.partition(SIGNED, 5), np.sort(SIGNED))
    assert differ("np.partition(x, 5)", SIGNED, np.partition(SIGNED, 5), np.sort(abs(SIGNED)))
    assert differ("np.sort(x)", SIGNED, np.partition(SIGNED, 5), np.sort(SIGNED))


@pytest.mark.parametrize("x", [SIGNED, SIGNED - SIGNED.mean(), np.full(200_000, 0.1, "float32")])
def test_sums_may_be_reordered(x):
    assert not differ("x.sum()", x, x.sum(), np.cumsum(x)[-1])
    assert not differ("x.cumsum()", x, np.cumsum(x), np.cumsum(x, dtype=float).astype("float32"))


def test_wrong_values_shapes_and_dtypes_are_named():
    wrong = SIGNED.copy()
    wrong[-1] += 0.01
    assert "1 of 200,000 values" in differ("x + 0", SIGNED, SIGNED, wrong)
    assert differ("x.sum()", TIED, TIED.sum(), TIED.sum() * np.float32(1.01))
    assert differ("x + 0", SIGNED, SIGNED, SIGNED * np.nan)
    assert "shape" in differ("x + 0", SIGNED, SIGNED, SIGNED[1:])
    assert "float64" in differ("x + 0", SIGNED, SIGNED, SIGNED.astype(float))
    assert not differ("np.log(x)", SIGNED, SIGNED * np.nan, -(SIGNED * np.nan))

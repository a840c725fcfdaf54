"""Inputs grow by their kind, in code that stands alone, and stay valid."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

from runner.worker.values.export import checksum_of
from runner.worker.values.growth import DISTINCT, LONGER, SIZE, SQUARE, VALUE, WIDER, definitions
from runner.worker.values.kind import kind_of

DAYS = pd.date_range("2020-01-01", periods=3)
FRAME = pd.DataFrame({"key": list("aab"), "n": [1, 2, 3], "x": [0.5, 0.1, 0.9]}, list("uvw"))
CUBE = xr.DataArray(np.arange(6.0).reshape(3, 2), {"t": DAYS, "place": ["a", "b"]}, name="v")
VALUES = [
    np.array([0.5, 0.1, 0.9]), np.arange(6).reshape(2, 3), np.array(["a", "b"]), FRAME, FRAME.n,
    FRAME.set_index(["key", "n"]), DAYS, pd.Index(["a", "b"]), pd.Categorical(list("aba")),
    CUBE, CUBE.to_dataset(), sparse.csc_matrix(np.eye(3)), nx.path_graph(3), nx.DiGraph(["ab"]),
    "some words", "a,b\n1,2\n", b"ab", range(3), [1.5, 2.5], [[1, 2], [3, 4]], ["a", "b"],
    [(0, 1), (1, 2)], {"a": [1, 2], "b": [3, 4]}, {1, 2}, [FRAME, FRAME], 3, 0.5,
]  # fmt: skip


def run(code, value, size=120):
    names = {VALUE: value, SIZE: size}
    exec("\n".join(definitions(code, kind_of(value).growth(value).names)), names)
    return eval(code, names)


def grown(value, way, size=120):
    return run(kind_of(value).growth(value).ways[way].code, value, size)


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_every_way_reaches_its_size_and_leaves_the_example_as_it_was(value):
    growth, before = kind_of(value).growth(value), checksum_of(value)
    for code, axes in growth.ways.values():
        larger = run(code, value)
        if growth.rank:
            sizes = kind_of(larger).growth(larger).sizes
            assert all(100 <= sizes[axis] <= 125 for axis in axes), code
        assert checksum_of(larger) == checksum_of(run(code, value)) is not None
    for change in growth.changes.values():
        run(change.replace(VALUE, f"({growth.ways[LONGER].code})"), value)
    assert checksum_of(value) == before


def test_sorted_unique_and_bounded_values_stay_so():
    knots = grown(np.array([0.1, 0.5, 2.0]), LONGER)
    assert (np.diff(knots) > 0).all() and (knots[0], knots[-1]) == (0.1, 2.0)
    assert (np.diff(grown(np.array([1, 2, 4]), DISTINCT)) > 0).all()
    assert set(grown(np.array([0, 1, 1, 0]), LONGER)) == {0, 1}


def test_a_matrix_stays_positive_definite_or_triangular():
    matrix = grown(np.array([[2.0, 1.0], [1.0, 3.0]]), SQUARE)
    assert (matrix == matrix.T).all() and np.linalg.eigvalsh(matrix).min() > 0
    lower = grown(np.array([[2, 0], [1, 3]]), SQUARE)
    assert (lower == np.tril(lower)).all()
    assert grown(sparse.csc_matrix(np.eye(3)), SQUARE).format == "csc"


def test_a_frame_keeps_its_labels_and_dtypes_and_can_get_more_groups():
    longer, wider, groups = (grown(FRAME, way) for way in (LONGER, WIDER, DISTINCT))
    assert longer.iloc[:3].equals(FRAME) and wider.iloc[:, :3].equals(FRAME)
    assert longer.index.is_unique and wider.columns.is_unique and groups.dtypes.equals(FRAME.dtypes)
    assert (longer.key.nunique(), groups.key.nunique()) == (2, 80)
    assert grown(DAYS, LONGER).freq == DAYS.freq
    years = pd.DatetimeIndex(["2000", "2010", "2020"])
    assert grown(years, LONGER, 100_000).is_monotonic_increasing


def test_a_graph_stays_a_tree_or_acyclic():
    assert nx.is_tree(grown(nx.path_graph(4), LONGER))
    denser = grown(nx.DiGraph([(0, 1), (1, 2)]), "denser")
    assert nx.is_directed_acyclic_graph(denser) and denser.number_of_edges() > 3 * len(denser)

import math
from array import array

import msgspec
import pytest

from runner.analysis.runs.cases import Case
from runner.analysis.runs.codec import from_plain, to_plain
from runner.analysis.runs.inputs import Input
from runner.analysis.runs.records import Timings


class Table(msgspec.Struct, forbid_unknown_fields=True):
    threshold: float = 0.05
    seed: int = 0


class File(msgspec.Struct, forbid_unknown_fields=True):
    table: Table | None = None
    tables: tuple[Table, ...] = ()


@pytest.mark.parametrize("bounds", [(0, 1), (0.0, 1.0)])
def test_a_case_keeps_its_id(bounds):
    x = Input("x", "int8", (2,), (1,), bounds=bounds)
    case = Case("op", "f(x)", (x,), {"p": math.inf, "n": 1, "on": True}, seed=2**70)
    expected = case.id
    plain = to_plain(case)
    assert "id" not in plain
    assert plain["inputs"][0]["shape"] == [2]
    assert type(plain["origin"]) is str
    assert from_plain(Case, plain).id == expected


def test_timings_are_stored_as_lists_and_read_back_packed():
    plain = to_plain(Timings(1, (0.5,)))
    assert (plain["wall"], plain["cpu"]) == ([0.5], [])
    read = from_plain(Timings, plain)
    assert (read.wall, read.cpu) == (array("d", [0.5]), ())


def test_stored_data_may_have_more_keys_or_fewer():
    assert from_plain(Timings, {"calls": 1, "wall": [1], "later": 2}) == Timings(1, (1.0,))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"tabel": {}}, "unknown key tabel; did you mean table?"),
        ({"table": {"treshold": 1}}, "unknown key table.treshold; did you mean threshold?"),
        ({"tables": [{"x": 1}]}, "unknown key tables[0].x; the keys are threshold, seed"),
        ({"table": {"seed": "1"}}, "table.seed: expected `int`, got `str`"),
    ],
)
def test_an_error_names_the_key_and_the_cause(given, message):
    with pytest.raises(ValueError) as raised:
        from_plain(File, given)
    assert str(raised.value) == message

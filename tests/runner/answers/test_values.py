"""Each kind of value is put back after a call that changes it, and compared between the sides."""

import pytest

from runner.worker.loaders.checked_calls import CheckedCalls
from runner.worker.loaders.loaded_case import LoadedCase

OBJECTS = """
import argparse, array, collections, dataclasses, enum, functools, heapq, io, threading, types
@dataclasses.dataclass
class Point:
    a: float
    b: list
class Slotted:
    __slots__ = ("a", "unset")
    def __init__(self, a): self.a = a
class Stack:
    def __init__(self, *items): self._items, self._length, self._cache = list(items), None, {}
    def pop(self): return self._items.pop()
    def length(self):
        self._length = self._cache["length"] = len(self._items)
        return self._length
    @functools.cached_property
    def total(self): return sum(self._items)
Colour = enum.Enum("Colour", "RED BLUE")
"""
SCIPY = "from scipy import sparse; A = sparse.random(40, 30, 0.2, 'csr', random_state=0)"
LARGE = "from scipy import sparse; A = sparse.eye(5000, k=2, format='csr') + sparse.eye(5000)"
PANDAS = """
import pandas as pd
df = pd.DataFrame({"a": [3.0, 1.0, np.nan], "b": ["u", None, "w"], "c": [1, 2, 3]})
df["t"] = pd.to_datetime(["2020-01-01", "2021-01-01", None], utc=True)
wide = pd.DataFrame(np.ones((3, 3000)))
"""


def is_restored(sides, setup, stmt):
    """Whether runner found a change to undo. The statement's assertions hold in every call."""
    first = sides.first_calls(sides.case(stmt, setup=setup))["ref"]
    for _ in range(3):
        sides.pair.ask(None, LoadedCase.block, 2, 1, 1, first.mutates, False)
    return first.mutates


@pytest.mark.parametrize(
    ("setup", "stmt"),
    [
        ("w = [3, 1, 2]", "assert w[0] == 3; w.sort()"),
        ("w = [3, 1, 2]", "assert w[0] == 3; w = sorted(w)"),
        ("w = [3, 1, 2]\ndef f(): assert w[0] == 3; w.sort()", "f()"),
        ("w = [3, 1, 2]; f = w.pop", "assert f() == 2"),
        ("w = ({'a': [[1]]},)", "w[0]['a'][0].pop()"),
        ("w = {}", "assert not w; w[1] = 2"),
        ("w = {1, 2}", "w.remove(1)"),
        ("w = collections.OrderedDict(a=1, b=2)", "assert [*w][0] == 'a'; w.move_to_end('a')"),
        ("w = collections.Counter('aab')", "w.update('a'); assert w['a'] == 3"),
        ("w = collections.deque([1, 2], 2)", "assert w[0] == 1; w.append(3)"),
        ("w = bytearray(b'ab')", "assert w.pop() == 98"),
        ("w = array.array('d', [1])", "w.pop()"),
        ("w = io.StringIO('ab')", "assert w.read() == 'ab'"),
        ("w = io.BytesIO()", "w.write(b'a'); assert w.getvalue() == b'a'"),
        ("w = Point(1, [])", "w.a += 1; w.b.append(0); assert w == Point(2, [0])"),
        ("w = Slotted(1)", "assert w.a == 1 and not hasattr(w, 'unset'); w.a = w.unset = 2"),
        ("w = Stack(1, 2)", "assert 'total' not in vars(w); w.pop(); assert w.total == 1"),
        ("w = argparse.Namespace(a=[1])", "w.a.pop()"),
        ("w = np.array([None, [1]], object)", "w[1].pop()"),
        ("w = np.ma.ones(3)", "assert w.count() == 3; w[0] = np.ma.masked"),
        (SCIPY, "assert A.nnz; A.data[:] = 0; A.eliminate_zeros()"),
    ],
)
def test_each_call_finds_what_the_set_up_made(sides, setup, stmt):
    assert is_restored(sides, OBJECTS + setup, stmt)
    assert is_restored(sides, OBJECTS + setup, stmt)  # As a later case.


@pytest.mark.parametrize(
    ("setup", "stmt"),
    [
        ("w = [3, 1, [float('nan')]]", "w[:]"),
        ("w = Stack(1, 2)", "w.length(), w.total"),
        ("w = np.random.default_rng(0)", "w.random()"),
        ("w = 0", "w = 1"),
        ("import queue; w = queue.Queue()", "w.put(1)"),
        (SCIPY, "A @ A.T"),
    ],
)
def test_caches_generators_and_what_threads_share_are_left_alone(sides, setup, stmt):
    assert not is_restored(sides, OBJECTS + setup, stmt)


@pytest.mark.parametrize(
    ("setup", "ref", "new", "said"),
    [
        (OBJECTS, "Point(1.0, [x])", "Point(1.0, [-x])", "output.b[0]"),
        (OBJECTS, "Slotted(1)", "Slotted(2)", "1 on ref and 2 on new"),
        (OBJECTS, "Colour.RED", "Colour.BLUE", "RED on ref, BLUE on new"),
        (OBJECTS, "collections.UserDict(a=1)", "collections.UserDict(a=2)", "differs"),
        (OBJECTS, "collections.deque('ab')", "collections.deque('ba')", "differs"),
        ("", "dict.fromkeys(range(5000), 0.5)", "dict.fromkeys(range(5000), 0.6)", "5,000 of"),
        ("", "np.ma.masked_less(x, 0.5)", "np.ma.masked_less(x, 0.4)", "output.mask"),
        ("w = list('cab')", "w.sort()", "w.reverse()", "['a', 'b', 'c'] on ref"),
        (SCIPY, "A * 2", "A * 3", "output.toarray()"),
        (LARGE, "A", "A.T", "output.coords"),
    ],
    ids=lambda text: text[-30:],
)
def test_other_values_are_a_mismatch(sides, setup, ref, new, said):
    assert said in sides.check(ref, new, setup).mismatch


@pytest.mark.parametrize(
    ("setup", "ref", "new"),
    [
        (OBJECTS, "Point(x.sum() / 3, [])", "Point(x.sum() * np.float32(1 / 3), [])"),
        (OBJECTS, "Stack(1, 2)", "s = Stack(1, 2); s.total, s._cache.setdefault(1); s"),
        (OBJECTS, "Slotted(1)", "s = Slotted(1); s.unset = [x]; s"),
        (OBJECTS, "p = Point(1, []); p.b += [p, p]; p", None),
        (OBJECTS, "repr(Stack())", None),
        ("", "[{'a': n / 2} for n in range(3000)]", None),
        ("", "np.ma.masked_less(x, 0.5)", "np.ma.array(x * (x >= 0.5), mask=x < 0.5)"),
        ("w = list('cab')", "sorted(w)", "w.sort()"),
        (SCIPY, "A", "sparse.coo_array(A)"),
        (LARGE, "A", "(A + 0 * A.T).tocsc()"),
    ],
    ids=lambda text: str(text)[-30:],
)
def test_the_same_values_agree_however_they_are_held(sides, setup, ref, new):
    assert sides.agree(ref, new, setup)


@pytest.mark.parametrize(
    ("ref", "new", "why"),
    [
        ("Stack(1)", "Stack(2)", "private state"),
        ("threading.Lock()", None, "lock cannot be compared"),
        ("{Stack(): 1}", "{Stack(): 2}", "private state"),
        ("s = Slotted(1); s.unset = 1; s", "Slotted(1)", "no unset on new"),
        ("[x[:1]] * 3000", "[x[:1]] * 2999 + [x[1:2]]", "over 2,000 parts"),
    ],
)
def test_a_difference_that_shows_nothing_is_named_as_not_checked(sides, ref, new, why):
    check = sides.check(ref, new, OBJECTS)
    assert not check.mismatch
    assert why in check.unchecked


@pytest.mark.parametrize(
    "drawn",
    [
        "np.random.default_rng().random(9)",
        "np.random.RandomState().rand(9)",
        "np.random.seed() or np.random.rand(9)",
        "random.Random().random()",
        "random.seed() or random.random()",
        "random.SystemRandom().random()",
        "os.urandom(9)",
    ],
)
def test_a_set_up_without_a_seed_gives_both_sides_the_same(sides, drawn):
    setup = f"import os, random; a = {drawn}; b = {drawn}; assert np.any(a != b)"
    assert sides.check("a", setup=setup).tolerance == 0
    assert sides.check("a", setup=f"{setup}; x").tolerance == 0


def test_a_set_up_that_reads_the_clock_excuses_only_what_it_made(sides):
    setup = "import time; a = np.full(3, time.time_ns()); b = np.ones(3)"
    check = sides.check("a + 1", setup=setup)
    assert not check.mismatch and "gives the sides other values" in check.unchecked
    assert sides.check("b + 1", "b + 2", setup).mismatch


def test_both_sides_go_through_a_set_in_one_order(sides):
    assert sides.agree("list(w)", setup="w = set(map(str, range(99)))")


def test_names_of_files_are_still_unique(sides):
    setup = "import tempfile, uuid; a = tempfile.mktemp()[-8:]; b = uuid.uuid4()"
    for name in "ab":
        sides.first_calls(sides.case(name, setup=setup))
        ref, new = sides.pair.ask(None, CheckedCalls.outputs).values()
        assert ref[0].checksum != new[0].checksum


@pytest.mark.heavy
class TestPandas:
    @pytest.mark.parametrize(
        "stmt",
        [
            "assert df['a'][0] == 3 == df.a.iloc[0]; df.sort_values('a', inplace=True)",
            "assert 'n' not in df; df['n'] = 1",
            "assert df.iloc[0, 0] == 3; df.iloc[0, 0] = 0",
            "assert df.index.name is None; df.index.name = 'n'",
            "df.pop('b')",
        ],
    )
    def test_a_frame_is_put_back(self, pandas_sides, stmt):
        assert is_restored(pandas_sides, PANDAS, stmt)

    def test_a_frame_that_is_read_is_left_alone(self, pandas_sides):
        assert not is_restored(pandas_sides, PANDAS + "g = df.groupby('b')", "df['a'], g.c.sum()")

    @pytest.mark.parametrize(
        ("ref", "new"),
        [
            ("df.a.cumsum()", "df.a.cumsum() * 1.01"),
            ("df", "df.fillna({'b': 'v'})"),
            ("df", "df.rename(columns={'a': 'z'})"),
            ("df", "df.set_axis([2, 1, 0])"),
            ("df.t", "df.t + pd.Timedelta('1s')"),
            ("df.set_index(['b', 'c']).index", "df.set_index(['c', 'b']).index"),
            ("df.c.astype('Int64')", "df.c.astype('Int64').shift()"),
            ("wide", "w = wide.copy(); w.iloc[2, 2999] = 0; w"),
            ("df.sort_values('a', inplace=True)", "df.sort_values('c', inplace=True)"),
        ],
    )
    def test_other_values_or_labels_are_a_mismatch(self, pandas_sides, ref, new):
        assert pandas_sides.check(ref, new, PANDAS).mismatch

    @pytest.mark.parametrize(
        "stmt",
        [
            "df",
            "wide.T",
            "df.describe()",
            "df.groupby('b').a.sum()",
            "df.b.unique()",
            "df.b.astype('category'), df.a.astype('Float32'), pd.cut(df.c, 2), df.t - df.t[0]",
            "df.t[0], df.t[2], pd.NA, df.t[0] - df.t[1], pd.Period('2020-01'), df.columns",
        ],
    )
    def test_two_releases_agree(self, pandas_sides, stmt):
        assert pandas_sides.agree(stmt, setup=PANDAS)


@pytest.mark.heavy
class TestTorch:
    @pytest.mark.parametrize(
        "made",
        [
            "{}.to_sparse()",
            "{}.view(10, 100).to_sparse_csr()",
            "torch.sparse_coo_tensor(torch.arange(1000).expand(2, -1), {}, (9999, 9999))",
            "torch.quantize_per_tensor({}, 0.01, 0, torch.quint8)",
            "{}.to(torch.float8_e4m3fn)",
        ],
    )
    def test_tensors_of_other_layouts_are_compared(self, torch_sides, made):
        assert torch_sides.agree(made.format("x"))
        assert torch_sides.check(made.format("x"), made.format("(x / 2)")).mismatch

    def test_a_sparse_tensor_is_put_back(self, torch_sides):
        stmt = "w.mul_(2); assert w.to_dense().sum() == 6"
        assert is_restored(torch_sides, "w = torch.eye(3).to_sparse()", stmt)

    def test_trained_weights_are_put_back(self, torch_sides):
        setup = "m = torch.nn.Linear(1000, 2); b = m.bias[0].item()"
        setup += "; o = torch.optim.Adam(m.parameters())"
        stmt = "assert m.bias[0] == b; m(x).sum().backward(); o.step()"
        assert is_restored(torch_sides, setup, stmt)

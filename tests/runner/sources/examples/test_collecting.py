"""What becomes of a package's docstrings."""

import os
import socket
import textwrap
from pathlib import Path

import pytest

from runner.sources.catalogue.store import Exporter
from tests.support import PYTHON


@pytest.fixture
def collect(tmp_path):
    def collected(**modules):
        for name, code in modules.items():
            file = tmp_path / "code" / "lib" / f"{name.replace('init', '__init__')}.py"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(textwrap.dedent(code))
        variables = {**os.environ, "PYTHONPATH": str(tmp_path / "code"), "DISPLAY": ":7"}
        return Exporter("lib", "env", Path(PYTHON), variables).catalogue(["*"], print).entries

    return collected


TABLES = '''
    from . import text

    def load(rows):
        return Table(rows)

    class Words:
        def __init__(self, table):
            self._rows = table.rows

        def upper(self):
            """
            >>> Table(["a", "b"]).words.upper()
            """
            return [row.upper() for row in self._rows]

    class _Accessor:
        def __get__(self, table, cls):
            return Words(table) if table else Words

    class Table:
        """
        >>> import plotting_library as plt
        >>> table = lb.load([3, 1, 2])
        >>> plt.show(table)
        >>> table.add(7)
        >>> print(table.largest)
        7
        >>> table + Table([4, 5, 6])
        >>> table[1]
        """

        words = _Accessor()

        def __init__(self, rows):
            self.rows = list(rows)

        def add(self, row):
            self.rows.append(row)

        @property
        def largest(self):
            return max(self.rows)

        def ordered(self):
            yield from sorted(self.rows)

        def __add__(self, other):
            return Table(self.rows + other.rows)

        def __getitem__(self, at):
            return self.rows[at]

    class Model:
        """
        >>> model = Model()
        >>> model.fit([1.0, 2.0, 4.0], [0, 1, 1])
        >>> model.predict([3.0])
        """

        def fit(self, values, labels):
            self.known = dict(zip(values, labels, strict=True))
            return self

        def predict(self, values):
            return [self.known[min(self.known, key=lambda x: abs(x - value))] for value in values]

        def score(self, values):
            return sum(self.predict(values))
'''
TEXT = '''
    from os.path import join

    def squeeze(text, keep=" "):
        """
        ```python
        from lib.text import squeeze

        squeeze("some  spaced words", keep="")
        ```
        """
        return keep.join(text.split())

    def shout(text):
        return text.upper()

    def _private(text):
        """>>> _private("a")"""
'''


def test_the_public_call_is_lifted_out_of_its_example_and_its_inputs_grow(collect):
    entries = collect(init=TABLES, text=TEXT, test_text="raise SystemExit")
    calls = {name: entry.examples[0] for name, entry in entries.items() if entry.examples}
    assert {name: call.stmt for name, call in calls.items() if not name.startswith("Words")} == {
        "load": "lb.load(rows)",
        "Table": "Table(rows)",
        "Table.add": "table.add(7)",
        "Table.largest": "table.largest",
        "Table.ordered": "list(table.ordered())",
        "Table.words.upper": "table.words.upper()",
        "Table.__add__": "table + other",
        "Table.__getitem__": "table[1]",
        "Model": "Model()",
        "Model.fit": "model.fit(values, labels)",
        "Model.predict": "model.predict(values)",
        "Model.score": "model.score(values)",
        "text.squeeze": 'squeeze(text, keep="")',
        "text.shout": "shout(text)",
    }
    assert calls["Table.largest"].variants[0].setup == (
        "import lib as lb\ntable = lb.load([3, 1, 2])\ntable.add(7)"
    )
    lenders = {name: call.lender for name, call in calls.items() if call.lender}
    assert lenders.keys() >= {"Table.ordered", "Model.score"}
    assert lenders["text.shout"] == "text.squeeze"
    assert [name for name, call in calls.items() if not call.variants[1:]] == ["Model"]
    assert "text.join" not in entries and "text._private" not in entries


HARMFUL = {
    "connects": ("socket.create_connection(('127.0.0.1', PORT))", "uses the network"),
    "connects_quietly": ("quietly(socket.create_connection, ('127.0.0.1', PORT))", "the network"),
    "writes": ("open(OUTSIDE, 'w')", "writes outside its folder"),
    "removes": ("os.remove(OUTSIDE)", "writes outside its folder"),
    "starts": ("os.system('rm ' + OUTSIDE)", "starts another program"),
    "forks": ("os.fork()", "starts another process"),
    "asks": ("input()", "asks for input"),
    "crashes": ("os.abort()", "crashed (SIGABRT)"),
    "exits": ("sys.exit(3)", "raises SystemExit"),
    "fills": ("bytearray(2**34)", "takes too much memory"),
    "sleeps": ("time.sleep(99)", "takes too long"),
    "turns_on": ("os.environ.update(A='b')", "takes no data and gives no answer"),
    "set_mode": ("os.environ.setdefault('A', 'b')", "which other cases would meet"),
}


def library_of(bodies, **constants):
    lines = ["import os, pathlib, socket, sys, time, _socket"]
    lines += [f"{name} = {value!r}" for name, value in constants.items()]
    lines.append("def quietly(call, *given):\n try: call(*given)\n except OSError: return 1")
    lines += [f"def {name}():\n '>>> {name}()'\n return {body}" for name, body in bodies.items()]
    return "\n".join(lines)


def test_a_harmful_example_costs_only_itself(collect, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (outside := tmp_path / "precious").write_text("kept")
    harmless = {
        "at_home": "(pathlib.Path.home() / 'precious').write_text('gone')",
        "here": "pathlib.Path('out.txt').write_text('a')",
        "unseen": "1 / ('DISPLAY' not in os.environ)",
    }
    with socket.create_server(("127.0.0.1", 0)) as server:
        bodies = {name: body for name, (body, _) in HARMFUL.items()} | harmless
        entries = collect(
            init=library_of(bodies, PORT=server.getsockname()[1], OUTSIDE=str(outside))
        )
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    for name, (_, reason) in HARMFUL.items():
        assert entries[name].left_out.endswith(reason)
    assert all(entries[name].examples for name in harmless)
    assert outside.read_text() == "kept"


@pytest.mark.heavy
def test_a_hang_in_compiled_code_costs_only_itself(collect):
    entries = collect(init=library_of({"a_hang": "sum(range(10**12))", "then": "1"}))
    assert entries["a_hang"].left_out == "its example takes too long" and entries["then"].examples

"""Operators as `runner ops` prints them."""

import json
from collections.abc import Sequence

from runner.analysis.runs.cases import Case, Mode
from runner.analysis.runs.records import LeftOut
from runner.analysis.text.tables import text_table
from runner.sources.catalogue.operators import CatalogueFuzzer, CatalogueOperator
from runner.sources.fuzzed.api import Operator
from runner.sources.fuzzed.fuzzer import Fuzzer
from runner.sources.fuzzed.space import BROAD


def as_text(operators: Sequence[Operator], left_out: Sequence[LeftOut]) -> str:
    """A catalogue's dtypes are only counted, which leaves each operator a line or two."""
    if all(isinstance(each, CatalogueOperator) for each in operators):
        headers = ["operator", "dtypes", "backward", "for example"]
        rows = [
            [e.name, str(len(e.dtypes)), "yes" * _has_backward(e), _example(e).text]
            for e in operators
        ]
    else:
        headers = ["library", "operator", "dtypes", "for example"]
        rows = [[e.library, e.name, " ".join(e.dtypes), _example(e).text] for e in operators]
    tables = [text_table(headers, rows)]
    if left_out:
        tables.append(text_table(["left out", "why"], [[e.op, e.reason] for e in left_out]))
    return "\n\n".join(tables) + "\n"


def as_json(operators: Sequence[Operator], _left_out: Sequence[LeftOut]) -> str:
    listed = [
        {"name": e.name, "library": e.library, "dtypes": e.dtypes, "backward": _has_backward(e)}
        for e in operators
    ]
    return json.dumps(listed, indent=1) + "\n"


def _example(op: Operator) -> Case:
    if isinstance(op, CatalogueOperator):
        return CatalogueFuzzer(op, "cpu", BROAD["cpu"], op.dtypes).case(0)
    return Fuzzer(op, "cpu", BROAD["cpu"], op.dtypes).case(0)


def _has_backward(op: Operator) -> bool:
    if isinstance(op, CatalogueOperator):
        return op.templates.has_backward
    example = _example(op)
    return example.mode is Mode.BACKWARD or any(each.grad for each in example.inputs)


FORMATS = {"text": as_text, "json": as_json}

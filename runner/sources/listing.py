"""Operators as `runner ops` prints them."""

import json
from collections.abc import Sequence

from runner.analysis.runs.cases import Case, Mode
from runner.analysis.runs.records import LeftOut
from runner.analysis.text import units
from runner.analysis.text.tables import text_table
from runner.sources.catalogue.examples import ExampleOperator
from runner.sources.catalogue.operators import CatalogueFuzzer, CatalogueOperator
from runner.sources.fuzzed.api import Operator
from runner.sources.fuzzed.fuzzer import Fuzzer
from runner.sources.fuzzed.space import BROAD


def as_text(operators: Sequence[Operator], left_out: Sequence[LeftOut]) -> str:
    """A catalogue's dtypes are only counted, which leaves each operator a line or two."""
    if examples := [op for op in operators if isinstance(op, ExampleOperator)]:
        headers, rows = ["operator", "cases", "for example"], list(map(_example_row, examples))
    elif all(isinstance(op, CatalogueOperator) for op in operators):
        headers = ["operator", "dtypes", "backward", "for example"]
        rows = [
            [op.name, str(len(op.dtypes)), "yes" if _has_backward(op) else "", _example(op).text]
            for op in operators
        ]
    else:
        headers = ["library", "operator", "dtypes", "for example"]
        rows = [[op.library, op.name, " ".join(op.dtypes), _example(op).text] for op in operators]
    tables = [text_table(headers, rows)]
    if left_out:
        tables.append(text_table(["left out", "why"], [[gap.op, gap.reason] for gap in left_out]))
    return "\n\n".join(tables) + "\n"


def as_json(operators: Sequence[Operator], _left_out: Sequence[LeftOut]) -> str:
    listed = [
        {"name": op.name, "library": op.library, "dtypes": op.dtypes, "backward": _has_backward(op)}
        | (_example_fields(op) if isinstance(op, ExampleOperator) else {})
        for op in operators
    ]
    return json.dumps(listed, indent=1) + "\n"


def _example_row(op: ExampleOperator) -> list[str]:
    cases = sum(len(call.variants) for call in op.calls)
    return [op.name, str(cases), units.in_one_line(op.calls[0].stmt)]


def _example_fields(op: ExampleOperator) -> dict[str, object]:
    labels = (variant.label for call in op.calls for variant in call.variants)
    return {
        "calls": [call.stmt for call in op.calls],
        "inputs": list(dict.fromkeys(labels)),
        "takes_data": any(call.takes_data for call in op.calls),
        "borrowed_from": op.calls[0].lender or None,
    }


def _example(op: Operator) -> Case:
    if isinstance(op, CatalogueOperator):
        return CatalogueFuzzer(op, "cpu", BROAD["cpu"], op.dtypes).case(0)
    return Fuzzer(op, "cpu", BROAD["cpu"], op.dtypes).case(0)


def _has_backward(op: Operator) -> bool:
    if isinstance(op, ExampleOperator):
        return False
    if isinstance(op, CatalogueOperator):
        return op.templates.has_backward
    example = _example(op)
    return example.mode is Mode.BACKWARD or any(x.grad for x in example.inputs)


FORMATS = {"text": as_text, "json": as_json}

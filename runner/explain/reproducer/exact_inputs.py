"""Makes a script's inputs byte for byte as they were measured, with a copy of the code for that."""

import ast
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import runner.sides.input_data
from runner.analysis.runs.cases import Case
from runner.analysis.runs.inputs import Input
from runner.explain.reproducer.dialects import Dialect, Shape
from runner.explain.reproducer.inputs import Filling, PlainInputs
from runner.explain.reproducer.source import literal
from runner.sides.input_bytes import recipe
from runner.sides.input_data import make_values, packing


class ExactInputs(PlainInputs):
    def __init__(self, dialect: Dialect, free: Callable[[str], str]) -> None:
        super().__init__(dialect, free)
        self._imports: list[str] = []
        self._choices: list[dict[str, Any]] = []

    def definitions(self) -> list[list[str]]:
        functions = _source_of_make_values(self._choices, self._free)
        return [self._imports, *([function] for function in functions)]

    def _with_extreme(self, case: Case, kind: str) -> tuple[Case, list[str]]:
        return case, []

    def _sliced(self, case: Case, x: Input) -> list[str] | None:
        return None

    def _filling(self, case: Case, x: Input, extreme: str | None) -> Filling:
        if x.stored:
            return super()._filling(case, x, extreme)
        given = recipe(case, [other.name for other in case.inputs].index(x.name), extreme)
        self._choices.append({"values": x.values, "extreme": extreme})
        made = f"{self._free(make_values.__name__)}{literal(given)}"
        if x.dtype == "bfloat16":
            made = f"({made}.astype(np.uint32) << 16).view(np.float32)"
        _, sizes, strides = packing(x.shape, x.strides)
        return tuple(sizes), tuple(strides), self._dialect.from_numpy.format(made)

    def _values(self, case: Case, x: Input, shape: Shape, axis: int | None) -> str:
        assert x.stored
        self._imports = ["import base64", "import zlib"]
        raw = f"zlib.decompress(base64.b64decode({literal(x.stored.data)}))"
        flat = f'np.frombuffer({raw}, "{x.stored.dtype}")'
        dtype = x.dtype.replace("bfloat16", "float32")
        return self._dialect.from_numpy.format(f'{flat}.astype("{dtype}").reshape({shape})')


def _source_of_make_values(
    choices: Sequence[dict[str, Any]], free: Callable[[str], str]
) -> list[str]:
    """It and what it uses, without annotations, docstrings, and branches that no input takes."""
    module = ast.parse(inspect.getsource(runner.sides.input_data))
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    needed = [make_values.__name__] if choices else []
    for name in needed:
        function = functions[name]
        function.name, function.returns = free(name), None
        if ast.get_docstring(function):
            del function.body[0]
        if name == make_values.__name__:
            function.body = _taken(function.body, choices)
        for node in ast.walk(function):
            if isinstance(node, ast.arg):
                node.annotation = None
            elif isinstance(node, ast.Name) and node.id in functions:
                if node.id not in needed:
                    needed.append(node.id)
                node.id = free(node.id)
    return [ast.unparse(functions[name]) for name in needed]


def _taken(body: list[ast.stmt], choices: Sequence[dict[str, Any]]) -> list[ast.stmt]:
    """The statements, with each `if` settled that all the choices settle in the same way."""
    kept: list[ast.stmt] = []
    for node in body:
        if not isinstance(node, ast.If):
            kept.append(node)
            continue
        node.body, node.orelse = _taken(node.body, choices), _taken(node.orelse, choices)
        names = {name.id for name in ast.walk(node.test) if isinstance(name, ast.Name)}
        known = names <= choices[0].keys()
        outcomes = {bool(eval(ast.unparse(node.test), {}, choice)) for choice in choices if known}
        kept += node.body if outcomes == {True} else node.orelse if outcomes == {False} else [node]
    return kept

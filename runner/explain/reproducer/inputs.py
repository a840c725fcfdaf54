"""The lines of a script that make its inputs, in their layouts."""

import ast
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from runner.analysis.runs.cases import Case
from runner.analysis.runs.inputs import Input, strides_for
from runner.explain.reproducer import plain_values
from runner.explain.reproducer.dialects import Dialect, Shape
from runner.sides.input_data import packing

# The shape and strides of the elements that get values, and an expression for the values.
Filling = tuple[Shape, Shape, str]
# Drawing values for the gaps too saves a line, and is worth it up to this many elements.
_MOST_DRAWN = 2**22


def has_plain_form(case: Case) -> bool:
    return all(map(plain_values.can_make, case.inputs))


class PlainInputs:
    """Makes them as a person would. `free` gives a name that the case does not use."""

    def __init__(self, dialect: Dialect, free: Callable[[str], str]) -> None:
        self._dialect, self._free = dialect, free

    def definitions(self) -> list[list[str]]:
        """The paragraphs that the lines so far need above them."""
        return []

    def lines(self, case: Case, extreme: str | None = None) -> list[str]:
        lines, strewn = [], list[str]()
        if extreme:
            case, strewn = self._with_extreme(case, extreme)
        for owner in (x for x in case.inputs if not x.shares):
            together = [x for x in case.inputs if owner.name in (x.name, x.shares)]
            alone = not together[1:] and not owner.offset
            sliced = self._sliced(case, owner) if alone else None
            lines += sliced or self._in_storage(case, together, extreme)
        return lines + strewn + [f"{x.name}.requires_grad_()" for x in case.inputs if x.grad]

    def refills(self, case: Case) -> list[str]:
        """Puts the values of `case` into the inputs that exist."""
        return [
            f"{self._fill(_writable(x), case, x, None)}  # New values."
            for x in reversed(case.inputs)
            if x.numel and not x.stored
        ]

    def _with_extreme(self, case: Case, kind: str) -> tuple[Case, list[str]]:
        inputs, lines = [], []
        for x in case.inputs:
            bounds = None if x.name in case.outputs.unbounded else x.bounds
            x, value = plain_values.with_extreme(replace(x, bounds=bounds), kind)
            inputs.append(x)
            if value:
                lines.append(f"{x.name}[{'..., ::8' if x.ndim else '...'}] = {value}")
        return replace(case, inputs=tuple(inputs)), lines

    def _values(self, case: Case, x: Input, shape: Shape, axis: int | None) -> str:
        seed = case.seed, [other.name for other in case.inputs].index(x.name)
        return plain_values.values(self._dialect, replace(x, shape=shape, axis=axis), seed)

    def _sliced(self, case: Case, x: Input) -> list[str] | None:
        """By slicing, transposing and broadcasting, if those can give its strides."""
        dialect = self._dialect
        if x.contiguous or not x.numel:
            return [_assigned(x.name, dialect.moved.format(self._values(case, x, x.shape, x.axis)))]
        dims, shape = range(x.ndim), _without_broadcast(x)
        if not (layout := _steps_and_order(shape, x.strides)) or (x.stored and shape != x.shape):
            return None
        steps, order = layout
        outer = tuple(shape[d] * steps[d] for d in order)
        cuts = ", ".join(":" if steps[d] == 1 else f"::{steps[d]}" for d in order).rstrip(":, ")

        def view(array: str) -> str:
            array = f"{array}[{cuts}]" if cuts else array
            back = [order.index(d) for d in dims]
            return array if order == list(dims) else dialect.permute(array, back)

        def whole(array: str) -> str:
            return array if shape == x.shape else dialect.broadcast.format(array, x.shape)

        # Some patterns hold in any part of a larger array, in any order of its dimensions.
        runs = x.values in ("sorted", "reversed")
        is_fixed = x.stored or x.values == plain_values.DEFINITE
        survives = not is_fixed and not (runs and x.axis is None and order != list(dims))
        may_have_gaps = x.values != "all_distinct" and math.prod(outer) <= _MOST_DRAWN
        if survives and (may_have_gaps or not cuts):
            axis = None if x.axis is None else order.index(x.axis % x.ndim)
            larger = dialect.moved.format(self._values(case, x, outer, axis))
            return [_assigned(x.name, whole(view(larger)))]
        return [
            f"{x.name} = {view(dialect.storage(outer, x.dtype))}",
            _assigned(f"{x.name}[...]", self._values(case, x, shape, x.axis)),
            *([] if shape == x.shape else [f"{x.name} = {whole(x.name)}"]),
        ]

    def _in_storage(self, case: Case, together: Sequence[Input], extreme: str | None) -> list[str]:
        """Views of one buffer. Where they overlap, the values are those of the first."""
        dialect, storage = self._dialect, self._free("storage")
        extent = max(x.offset + x.span for x in together)
        lines = [f"{storage} = {dialect.storage((extent,), together[0].dtype)}"]
        for x in together:
            start = f"{storage}[{x.offset}:]" if x.offset else storage
            lines.append(f"{x.name} = {dialect.strided(start, x, x.shape, x.strides)}")
        return lines + [self._fill(x.name, case, x, extreme) for x in together[::-1] if x.numel]

    def _fill(self, array: str, case: Case, x: Input, extreme: str | None) -> str:
        shape, strides, values = self._filling(case, x, extreme)
        if (shape, strides) != (x.shape, x.strides):
            array = self._dialect.strided(array, x, shape, strides)
        return _assigned(f"{array}[...]", values)

    def _filling(self, case: Case, x: Input, extreme: str | None) -> Filling:
        if x.stored:
            shape = _without_broadcast(x)
            first = ", ".join(":" if a == b else ":1" for a, b in zip(shape, x.shape, strict=True))
            values = self._values(case, x, x.shape, None)
            return shape, x.strides, values if shape == x.shape else f"{values}[{first}]"
        if packing(x.shape, x.strides)[0] == [-1] and x.span > 1:  # Its elements overlap.
            return (x.span,), (1,), self._values(case, x, (x.span,), None)
        shape = _without_broadcast(x)
        return shape, x.strides, self._values(case, x, shape, x.axis)


def _writable(x: Input) -> str:
    return f"{x.name}.data" if x.grad else x.name


def _without_broadcast(x: Input) -> Shape:
    return tuple(size if stride else 1 for size, stride in zip(x.shape, x.strides, strict=True))


def _steps_and_order(shape: Shape, strides: Shape) -> tuple[list[int], list[int]] | None:
    """Those from which `strides_for` gives these strides, but for dimensions of size 1."""
    long = [d for d, size in enumerate(shape) if size > 1]
    outermost_first = iter(sorted(long, key=lambda d: -strides[d]))
    order = [next(outermost_first) if d in long else d for d in range(len(shape))]
    steps, inner = [1] * len(shape), 1
    for d in (dim for dim in reversed(order) if dim in long):
        steps[d], inner = max(1, strides[d] // inner), strides[d] * shape[d]
    found = strides_for(shape, steps, order)
    return (steps, order) if all(found[d] == strides[d] for d in long) else None


def _assigned(target: str, value: str) -> str:
    """Without brackets around the whole value."""
    is_bracketed = isinstance(ast.parse(value, mode="eval").body, ast.BinOp | ast.Compare)
    return f"{target} = {value[1:-1] if is_bracketed else value}"

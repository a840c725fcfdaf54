"""Runs templates, to learn with which sizes, dtypes and strides they are valid."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace
from typing import Any, Iterator, Mapping, Sequence

from .operators import DeclaredOperator, Operators
from .templates import ANY, MOST_ELEMENTS, Array, Template, arguments_at, shape_at

# Elements of `x` in a trial. No choice here rests on a timing, so every host exports alike.
_TRIED = 256
Sizes = Mapping[str, Any]


@dataclass(frozen=True)
class TrialCall:
    """Only `scripts/catalogue_limits.py` reads the `seconds`, which include building a module."""

    outputs: list[Any]
    elements: int
    seconds: float


class TrialCalls:
    """`error` is the last that a call raised."""

    def __init__(self, operators: Operators) -> None:
        self._operators = operators
        self.error = ""

    def run(
        self,
        template: Template,
        dtype: str,
        sizes: Sizes,
        strided: Sequence[Array] = (),
        backward: bool = False,
    ) -> TrialCall | None:
        """None if the call raises."""
        operators = self._operators
        try:
            inputs = {}
            for array in template.arrays:
                own, shape = array.dtype or dtype, shape_at(array.shape, sizes)
                made = operators.array(array, shape, own, array.bounds(own, sizes))
                is_spaced = array in strided and shape and array.stored is None
                inputs[array.name] = operators.spaced(made) if is_spaced else made
            plain, plain_keywords = arguments_at(template, dtype, sizes)
            keywords = {name: self._value(value, inputs) for name, value in plain_keywords.items()}
            args, began = self._value(plain, inputs), time.perf_counter()
            function = operators.bound(template, dtype, inputs, keywords)
            if backward:
                by = [inputs[array.name] for array in template.arrays if array.grad]
                result = operators.gradients(function, args, by)
            else:
                result = function(*args)
            seconds, outputs = time.perf_counter() - began, list(_leaves(result))
            elements = sum(math.prod(getattr(output, "shape", ())) for output in outputs)
        except Exception as error:
            self.error = f"{type(error).__name__}: {error}".splitlines()[0][:120]
            return None
        return None if result is NotImplemented else TrialCall(outputs, elements, seconds)

    def completed(
        self, template: Template, dtype: str, declared: DeclaredOperator
    ) -> Template | None:
        """With the dtypes, modes and strides that it runs in."""
        sizes = sizes_for(template, _TRIED)

        def limits(dtypes: Sequence[str], backward: bool) -> dict[str, int]:
            return {
                name: declared.safe_up_to.get(name, MOST_ELEMENTS)
                for name in dtypes
                if self.run(template, name, sizes, backward=backward)
            }

        forward = limits(declared.dtypes if _takes_dtype(template) else [dtype], False)
        if dtype not in forward:
            return None
        has_gradient = template.setup or any(array.grad for array in template.arrays)
        differentiable = declared.backward if has_gradient else ()
        backward = limits([name for name in forward if name in differentiable], True)
        template = replace(template, forward=forward, backward=backward)
        if template.any_strides and not self._takes_strides(template, dtype, dtype in backward):
            template = replace(template, any_strides=False)
        if not (template.unspecified or self._repeats(template, dtype, sizes)):
            template = replace(template, unspecified="values")
        return template

    def _takes_strides(self, template: Template, dtype: str, backward: bool) -> bool:
        sizes = sizes_for(template, 64, 0 if ANY in template.shape else None)
        mixtures = filter(None, [template.arrays[:1], template.arrays[1:], template.arrays])
        return all(self.run(template, dtype, sizes, strided, backward) for strided in mixtures)

    def _repeats(self, template: Template, dtype: str, sizes: Sizes) -> bool:
        one, other = (self.run(template, dtype, sizes) for _ in range(2))
        return bool(one and other and all(map(self._operators.equal, one.outputs, other.outputs)))

    def _value(self, plain: Any, inputs: Mapping[str, Any]) -> Any:
        if isinstance(plain, list):
            return [self._value(item, inputs) for item in plain]
        if not isinstance(plain, dict):
            return plain
        [(tag, content)] = plain.items()
        if tag == "input":
            return inputs[content]
        if tag == "tuple":
            return tuple(self._value(content, inputs))
        if tag in ("slice", "complex"):
            return (slice if tag == "slice" else complex)(*content)
        if tag == "float":
            return float(content)
        return ... if tag == "ellipsis" else self._operators.constant(tag, content)


def sizes_for(template: Template, elements: int, long_axis: int | None = None) -> Sizes:
    """In the sample's proportions, or with one long axis."""
    if long_axis is None:
        if ANY in template.shape:
            return {ANY: [elements]}
        scale = template.scale_for(elements)
        return {name: size.near(size.sampled * scale) for name, size in template.sizes.items()}
    shape = [2] * (2 if ANY in template.shape else len(template.shape))
    shape[long_axis] = max(2, elements // math.prod(shape[1:]))
    return {ANY: shape} if ANY in template.shape else dict(zip(template.shape, shape))


def _takes_dtype(template: Template) -> bool:
    arguments = arguments_at(template, "", dict.fromkeys(template.sizes, 1))
    differ = arguments != arguments_at(template, "other", dict.fromkeys(template.sizes, 1))
    return differ or bool(template.setup) or any(array.dtype is None for array in template.arrays)


def _leaves(result: Any) -> Iterator[Any]:
    if isinstance(result, (list, tuple)):
        for item in result:
            yield from _leaves(item)
    elif result is not None:
        yield result

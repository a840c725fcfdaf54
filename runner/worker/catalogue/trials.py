"""Runs templates, to learn with which sizes, dtypes and strides they are valid."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace
from typing import Any, Iterator, Mapping, Sequence

from .source import Source, Subject
from .templates import ANY, MOST_ELEMENTS, Array, Template, arguments_at, shape_at

# Elements of `x` in a trial. No choice here rests on a timing, so every host exports alike.
_TRIED = 256
Sizes = Mapping[str, Any]


@dataclass(frozen=True)
class Trial:
    outputs: list[Any]
    elements: int
    seconds: float


class Trials:
    """`error` is the last that a call raised."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.error = ""

    def run(
        self,
        t: Template,
        dtype: str,
        sizes: Sizes,
        strided: Sequence[Array] = (),
        backward: bool = False,
    ) -> Trial | None:
        """None if the call raises."""
        source = self._source
        try:
            inputs = {}
            for each in t.arrays:
                own, shape = each.dtype or dtype, shape_at(each.shape, sizes)
                bounds = each.bounds(own, sizes)
                inputs[each.name] = source.array(each, shape, own, bounds, each in strided)
            plain, plain_keywords = arguments_at(t, dtype, sizes)
            function, args = source.function(t.function), self._value(plain, inputs)
            keywords = {name: self._value(each, inputs) for name, each in plain_keywords.items()}
            # Not the process's clock, which only ticks while a timer of processor time is set.
            started = time.thread_time()
            if backward:
                by = [inputs[each.name] for each in t.arrays if each.grad]
                result = source.gradients(lambda: function(*args, **keywords), by)
            else:
                result = function(*args, **keywords)
            seconds = time.thread_time() - started
            outputs = list(_leaves(result))
            elements = sum(map(source.elements, outputs))
        except Exception as error:
            self.error = f"{type(error).__name__}: {error}".splitlines()[0][:120]
            return None
        return None if result is NotImplemented else Trial(outputs, elements, seconds)

    def completed(self, t: Template, dtype: str, subject: Subject) -> Template | None:
        """With the dtypes, modes and strides that it runs in."""
        sizes = sizes_for(t, _TRIED)

        def limits(dtypes: Sequence[str], backward: bool) -> dict[str, int]:
            running = (name for name in dtypes if self.run(t, name, sizes, backward=backward))
            return {name: subject.safe_up_to.get(name, MOST_ELEMENTS) for name in running}

        forward = limits(subject.dtypes if _takes_dtype(t) else [dtype], False)
        if dtype not in forward:
            return None
        differentiable = subject.backward if any(array.grad for array in t.arrays) else ()
        backward = limits([name for name in forward if name in differentiable], True)
        return replace(
            t,
            forward=forward,
            backward=backward,
            any_strides=t.any_strides and self._takes_strides(t, dtype, dtype in backward),
            unspecified=t.unspecified or (None if self._repeats(t, dtype, sizes) else "values"),
        )

    def _takes_strides(self, t: Template, dtype: str, backward: bool) -> bool:
        sizes = sizes_for(t, 64, 0 if ANY in t.shape else None)
        mixtures = filter(None, [t.arrays[:1], t.arrays[1:], t.arrays])
        return all(self.run(t, dtype, sizes, each, backward) for each in mixtures)

    def _repeats(self, t: Template, dtype: str, sizes: Sizes) -> bool:
        one, other = (self.run(t, dtype, sizes) for _ in range(2))
        return bool(one and other and all(map(self._source.equal, one.outputs, other.outputs)))

    def _value(self, plain: Any, inputs: Mapping[str, Any]) -> Any:
        if isinstance(plain, list):
            return [self._value(each, inputs) for each in plain]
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
        return ... if tag == "ellipsis" else self._source.constant(tag, content)


def sizes_for(t: Template, elements: int, long_axis: int | None = None) -> Sizes:
    """In the sample's proportions, or with one long axis."""
    if long_axis is None:
        if ANY in t.shape:
            return {ANY: [elements]}
        scale = t.scale_for(elements)
        return {name: each.near(each.sampled * scale) for name, each in t.sizes.items()}
    shape = [2] * (2 if ANY in t.shape else len(t.shape))
    shape[long_axis] = max(2, elements // math.prod(shape[1:]))
    return {ANY: shape} if ANY in t.shape else dict(zip(t.shape, shape))


def _takes_dtype(t: Template) -> bool:
    arguments = arguments_at(t, "", dict.fromkeys(t.sizes, 1))
    differ = arguments != arguments_at(t, "other", dict.fromkeys(t.sizes, 1))
    return differ or any(each.dtype is None for each in t.arrays)


def _leaves(result: Any) -> Iterator[Any]:
    if isinstance(result, (list, tuple)):
        for each in result:
            yield from _leaves(each)
    elif result is not None:
        yield result

"""Runs templates, to learn whether they are valid and what they cost."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace
from typing import Any, Iterator, Mapping, Sequence

from .source import Source, Subject
from .templates import ANY, MOST_ELEMENTS, Array, Template, arguments_at, shape_at

# Of a call. Beyond the caches it takes up to twice as long as smaller ones predict.
_AFFORDABLE_SECONDS = 0.012
# What it costs to check an output: for each element, and for each array.
_ELEMENT_SECONDS, _ARRAY_SECONDS = 3e-9, 2e-5
_LADDER = (2**4, 2**6, 2**8, 2**10, 2**12, 2**14, 2**16)
_QUICK_SECONDS = 3e-4
Sizes = Mapping[str, Any]


@dataclass(frozen=True)
class Trial:
    outputs: list[Any]
    elements: int
    seconds: float

    @property
    def cost(self) -> float:
        checking = _ELEMENT_SECONDS * self.elements + _ARRAY_SECONDS * (len(self.outputs) - 1)
        return max(self.seconds, checking, 1e-7)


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

    def costed(self, t: Template, dtype: str, subject: Subject) -> Template | None:
        """With the dtypes that it runs in, and how large it may be in each."""
        axis = self._dearest_axis(t, dtype)
        costs: dict[int, float] = {}
        for elements in _LADDER if t.grows else _LADDER[:1]:
            cost = self._cost(t, dtype, sizes_for(t, elements, axis))
            if cost is None:
                return None
            costs[elements] = cost
            if cost > _AFFORDABLE_SECONDS / 6:
                break
        *_, before, last = [*list(costs.values())[:1], *costs.values()]
        # Sizes that `x` lacks or has twice suggest a product of matrices, however quick so far.
        named = [each for each in t.shape if each in t.sizes]
        least_power = 1.0 if sorted(named) == sorted(t.sizes) else 1.5
        power = min(3.0, max(least_power, math.log(last / before, 4)))
        quick = max(_QUICK_SECONDS, 2 * min(costs.values()))
        probe = max((e for e in costs if costs[e] < quick and e <= 2**14), default=_LADDER[0])
        sizes = sizes_for(t, probe, axis)

        def limit(cost: float) -> int:
            # What a dtype or a backward pass adds grows at least as the rest does.
            growth = max((max(costs) / probe) ** least_power, last / costs[probe])
            at_top = last + max(cost - costs[probe], 0) * growth
            most = max(costs) * (_AFFORDABLE_SECONDS / at_top) ** (1 / power)
            return int(2 ** max(4, round(math.log2(most))))

        def limits(dtypes: Sequence[str], backward: bool) -> dict[str, int]:
            found = {each: self._cost(t, each, sizes, backward) for each in dtypes}
            return {
                each: min(limit(cost), subject.safe_up_to.get(each, MOST_ELEMENTS))
                for each, cost in found.items()
                if cost is not None
            }

        forward = limits(subject.dtypes if _takes_dtype(t) else [dtype], False)
        differentiable = any(each.grad for each in t.arrays)
        backward = limits([e for e in forward if differentiable and e in subject.backward], True)
        if dtype not in forward:
            return None
        t = replace(t, forward=forward, backward=backward)
        return replace(
            t,
            any_strides=t.any_strides and self._takes_strides(t, dtype, dtype in backward),
            unspecified=t.unspecified or (None if self._repeats(t, dtype, sizes) else "values"),
        )

    def _cost(self, t: Template, dtype: str, sizes: Sizes, backward: bool = False) -> float | None:
        first = self.run(t, dtype, sizes, backward=backward)
        if not first or first.seconds < _QUICK_SECONDS / 2:
            return first.cost if first else None
        second = self.run(t, dtype, sizes, backward=backward)  # The first may have loaded code.
        return min(first.cost, second.cost) if second else None

    def _dearest_axis(self, t: Template, dtype: str) -> int | None:
        """The axis that costs most as the only long one, if a shape may be that narrow."""
        if not t.any_shape or (ANY not in t.shape and len(t.shape) == 1):
            return None
        axes = [None, *range(2 if ANY in t.shape else len(t.shape))]
        return max(axes, key=lambda axis: self._cost(t, dtype, sizes_for(t, 2**11, axis)) or 0)

    def _takes_strides(self, t: Template, dtype: str, backward: bool) -> bool:
        sizes = sizes_for(t, min(t.forward[dtype], 64), 0 if ANY in t.shape else None)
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

"""Finds which sizes of a small sample can grow, and which must grow together.

It knows no operator. It enlarges a size together with some of those that equal it, and keeps the
first such group with which the call still runs.
"""

from __future__ import annotations

import itertools
import math
import random
import re
from dataclasses import dataclass, replace
from typing import Any, Callable, Iterator, Sequence

from .templates import ANY, Array, Size, Template, rewritten, shape_at
from .trial_calls import TrialCalls, sizes_for

_MOST_GROUPS = 40
# Integers that are sizes in their own right: of any call, and of one that takes no array.
_SIZES = re.compile(r"size|shape|out_(features|channels)|hidden_size|dim_feedforward|embedding_dim")
_SIZES_MADE = re.compile(r"size|shape|steps|num|row|col|[mnMN]")
_NO_SIZES = re.compile(r"dims?\d?|ax[ie]s\d?|num_\w*layers")
_INDICES = re.compile(r"ind(ex|ices)?\d*|target|input|obj")
# Internal operators trust their sizes and indices, so that a call which runs need not be valid.
_UNCHECKED = re.compile(r"\._[a-z]|\.native_|unpool|lu_unpack")


@dataclass(frozen=True)
class _SizeAt:
    """An axis of an array, or with no `array`, the leaf `at` of the arguments."""

    array: int | None
    at: int
    size: int
    may_lead: bool


class Growth:
    def __init__(self, sample: Template, dtype: str, trials: TrialCalls) -> None:
        self._sample, self._dtype, self._trials = sample, dtype, trials
        self._is_unchecked = bool(_UNCHECKED.search(sample.function))
        self._places = list(self._find_places())
        self._large = 2 * max((place.size for place in self._places), default=1) + 1

    def template(self, on_matrices: bool) -> Template:
        """The sample itself if nothing grows."""
        free = None if on_matrices else self._of_any_shape()
        if free:
            return _led(free)
        template = _led(self._with_wider_indices(self._grouped()))
        for candidate in (self._shrinking(template), template):
            if self._holds(candidate):
                return replace(candidate, any_shape=not on_matrices and self._is_linear(candidate))
        return _led(self._sample)

    def _runs(self, template: Template, **sizes: Any) -> bool:
        """An empty output does not count, since releases differ in whether they allow one."""
        sampled = {name: size.sampled for name, size in template.sizes.items()}
        trial = self._trials.run(template, self._dtype, {**sampled, **sizes})
        return bool(trial and (trial.elements or not trial.outputs))

    def _enlarged(self, size: int) -> int:
        """A multiple that exceeds every size of the sample."""
        return size * math.ceil(self._large / size)

    def _find_places(self) -> Iterator[_SizeAt]:
        template, is_checked = self._sample, not self._is_unchecked
        stored = (array.shape for array in template.arrays if array.stored and not is_checked)
        fixed = {1, *itertools.chain(*stored)}
        for number, array in enumerate(template.arrays):
            is_kernel = array.name == "weight" and len(array.shape) > 2
            for axis, size in enumerate(array.shape if array.stored is None else ()):
                is_batch = is_checked and number == axis == 0 and max(array.shape) > 1
                if (size not in fixed or is_batch) and not (is_kernel and axis > 1):
                    yield _SizeAt(number, axis, size, True)
        leading = _SIZES if template.arrays else _SIZES_MADE
        end = "end" if template.function.endswith("arange") else None
        leaves = ((name, leaf) for name, value in template.about.items() for leaf in _leaves(value))
        for at, (name, leaf) in enumerate(leaves):
            if type(leaf) is int and leaf > 1 and not _NO_SIZES.fullmatch(name):
                yield _SizeAt(None, at, leaf, name == end or bool(leading.fullmatch(name)))

    def _of_any_shape(self) -> Template | None:
        """For an operator such as `add` or `sum`, whose arrays only have to be alike."""
        arrays = self._sample.arrays
        shapes = {tuple(array.shape) for array in arrays if array.shape}
        if len(shapes) != 1 or (self._is_unchecked and len(arrays) > 1):
            return None
        if any(array.shape and (array.dtype or array.values) for array in arrays):
            return None
        arrays = [replace(array, shape=[ANY]) if array.shape else array for array in arrays]
        template = replace(self._sample, arrays=arrays, any_shape=True)
        for shape in ([1, 1, 1], [1], [31], [2, 37], [37, 2], [5, 3, 7]):
            trial = self._trials.run(template, self._dtype, {ANY: shape})
            if not trial or trial.elements > 4 * math.prod(shape) + 128:
                return None
        return template

    def _grouped(self) -> Template:
        named: dict[_SizeAt, str] = {}
        sizes: dict[str, Size] = {}
        for place in self._places:
            if place in named or not place.may_lead:
                continue
            name, size, large = f"n{len(sizes)}", place.size, self._enlarged(place.size)
            unnamed = [other for other in self._places if other not in (place, *named)]
            equal = [other for other in unnamed if other.size == size]
            for group in itertools.islice(self._groups(place, equal), _MOST_GROUPS):
                tried = {**named, **dict.fromkeys((place, *group), name)}
                template = self._naming(tried, {**sizes, name: Size(size, size, size)})
                if self._runs(template, **{name: large}):
                    any_size = all(self._runs(template, **{name: large + more}) for more in (1, 2))
                    named, sizes[name] = tried, Size(size, size, 1 if any_size else size)
                    break
        return self._naming(named, sizes)

    def _groups(self, place: _SizeAt, equal: Sequence[_SizeAt]) -> Iterator[tuple[_SizeAt, ...]]:
        """Axes that line up come first, so that an index or a mask grows with its array."""
        arrays = self._sample.arrays
        axes = tuple(other for other in equal if other.array is not None)

        def from_end(member: _SizeAt) -> int | None:
            return None if member.array is None else member.at - len(arrays[member.array].shape)

        if self._is_unchecked:
            yield from (axes, tuple(equal))
            return
        likely = [
            tuple(other for other in axes if from_end(other) == from_end(place)),
            tuple(other for other in axes if other.at == place.at),
            (),
            *((other,) for other in axes),
            axes,
            tuple(equal),
        ]
        others = (group for count in range(1, 5) for group in itertools.combinations(equal, count))
        yield from dict.fromkeys(likely)
        yield from (group for group in others if group not in likely)

    def _naming(self, named: dict[_SizeAt, str], sizes: dict[str, Size]) -> Template:
        template, counter = self._sample, itertools.count()
        names = {(place.array, place.at): name for place, name in named.items()}
        arrays = []
        for number, array in enumerate(template.arrays):
            shape = [names.get((number, at), size) for at, size in enumerate(array.shape)]
            arrays.append(replace(array, shape=shape))

        def leaf(value: Any) -> Any:
            name = names.get((None, next(counter)))
            return {"size": name} if name else value

        return replace(_with_leaves(template, leaf), arrays=arrays, sizes=sizes)

    def _with_wider_indices(self, template: Template) -> Template:
        """Indices reach over the whole axis, and not only over the sample's part of it."""
        if not template.arrays or self._is_unchecked:
            return template
        shape = next((array.shape for array in template.arrays if array.dtype is None), [])
        dim = template.about.get("dim", template.about.get("axis"))
        axes = [shape[dim]] if type(dim) is int and -len(shape) <= dim < len(shape) else shape
        for number, array in enumerate(template.arrays):
            if not (array.dtype and array.integers and _INDICES.fullmatch(array.name)):
                continue
            for name in (size for size in axes if size in template.sizes):
                arrays = list(template.arrays)
                arrays[number] = replace(array, integers=[0, name])
                tried = replace(template, arrays=arrays)
                if self._runs(tried, **{name: self._enlarged(template.sizes[name].sampled)}):
                    template = tried
                    break
        return template

    def _shrinking(self, template: Template) -> Template:
        """Sizes go down to 1 where they can, unless an index could then be out of range."""
        indices = [array.integers for array in template.arrays if array.dtype and array.integers]
        if any(high not in template.sizes for _, high in indices):
            return template
        sizes = {
            name: replace(size, least=1)
            for name, size in template.sizes.items()
            if size.step == 1 and all(self._runs(template, **{name: small}) for small in (1, 2))
        }
        return replace(template, sizes={**template.sizes, **sizes})

    def _holds(self, template: Template) -> bool:
        """Whether sizes that each run alone also run in mixtures."""
        rng = random.Random(0)
        options = [
            (size.least, size.near(size.sampled + 1), self._enlarged(size.sampled))
            for size in template.sizes.values()
        ]
        mixtures = [[sizes[0] for sizes in options]]
        mixtures += [[rng.choice(sizes) for sizes in options] for _ in range(2 * len(options))]
        names = list(template.sizes)
        return all(self._runs(template, **dict(zip(names, mixture))) for mixture in mixtures)

    def _is_linear(self, template: Template) -> bool:
        """Whether `x` has every size once, and a narrow `x` gives no large output."""
        has_every_size = sorted(map(str, template.shape)) == sorted(template.sizes)
        if not (template.arrays and template.sizes and has_every_size):
            return False
        if any(size.least > 1 for size in template.sizes.values()):
            return False
        for elements, axis in itertools.product((16, 256), range(len(template.shape))):
            sizes = sizes_for(template, elements, axis)
            trial = self._trials.run(template, self._dtype, sizes)
            if not trial or trial.elements > 8 * math.prod(shape_at(template.shape, sizes)) + 128:
                return False
        return True


def _led(template: Template) -> Template:
    """With the array that grows fastest first, as `x`."""
    if not template.arrays:
        return replace(template, shape=list(template.sizes))

    def rank(array: Array) -> tuple[bool, bool, int]:
        degree = sum(isinstance(size, str) for size in array.shape)
        return degree > 0, array.dtype is None, degree

    x = max(template.arrays, key=rank)
    named = {"input": x.name}
    template = _with_leaves(template, lambda leaf: {"input": "x"} if leaf == named else leaf)
    others = [array for array in template.arrays if array is not x]
    return replace(template, arrays=[replace(x, name="x"), *others], shape=x.shape)


def _with_leaves(template: Template, leaf: Callable[[Any], Any]) -> Template:
    return template.given({name: rewritten(value, leaf) for name, value in template.about.items()})


def _leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    rewritten(tree, found.append)
    return found

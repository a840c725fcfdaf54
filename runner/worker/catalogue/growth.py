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
from .trials import Trials, sizes_for

_MOST_GROUPS = 40
# Integers that are sizes in their own right: of any call, and of one that takes no array.
_SIZES = re.compile(r"size|shape")
_SIZES_MADE = re.compile(r"size|shape|steps|num|row|col|[mnMN]")
_NO_SIZES = re.compile(r"dims?\d?|ax[ie]s\d?")
_INDICES = re.compile(r"ind(ex|ices)?\d*|target|input|obj")
# Internal operators trust their sizes and indices, so that a call which runs need not be valid.
_UNCHECKED = re.compile(r"\._[a-z]|\.native_|unpool|lu_unpack")


@dataclass(frozen=True)
class _Place:
    """An axis of an array, or with no `array`, the leaf `at` of the arguments."""

    array: int | None
    at: int
    size: int
    may_lead: bool


class Growth:
    def __init__(self, sample: Template, dtype: str, trials: Trials) -> None:
        self._sample, self._dtype, self._trials = sample, dtype, trials
        self._places = list(self._find_places())
        self._large = 2 * max((each.size for each in self._places), default=1) + 1

    def template(self, on_matrices: bool) -> Template:
        """The sample itself if nothing grows."""
        free = None if on_matrices else self._of_any_shape()
        if free:
            return _led(free)
        t = _led(self._with_wider_indices(self._grouped()))
        for candidate in (self._shrinking(t), t):
            if self._holds(candidate):
                return replace(candidate, any_shape=not on_matrices and self._is_linear(candidate))
        return _led(self._sample)

    def _runs(self, t: Template, **sizes: Any) -> bool:
        """An empty output does not count, since releases differ in whether they allow one."""
        sampled = {name: each.sampled for name, each in t.sizes.items()}
        trial = self._trials.run(t, self._dtype, {**sampled, **sizes})
        return bool(trial and (trial.elements or not trial.outputs))

    def _enlarged(self, size: int) -> int:
        """A multiple that exceeds every size of the sample."""
        return size * math.ceil(self._large / size)

    def _find_places(self) -> Iterator[_Place]:
        t = self._sample
        is_checked = not _UNCHECKED.search(t.function)
        stored = (each.shape for each in t.arrays if each.stored and not is_checked)
        fixed = {1, *itertools.chain(*stored)}
        for number, array in enumerate(t.arrays):
            is_kernel = array.name == "weight" and len(array.shape) > 2
            for axis, size in enumerate(array.shape if array.stored is None else ()):
                is_batch = is_checked and number == axis == 0 and max(array.shape) > 1
                if (size not in fixed or is_batch) and not (is_kernel and axis > 1):
                    yield _Place(number, axis, size, True)
        leading = _SIZES if t.arrays else _SIZES_MADE
        end = "end" if t.function.endswith("arange") else None
        leaves = ((name, leaf) for name, value in t.about.items() for leaf in _leaves(value))
        for at, (name, leaf) in enumerate(leaves):
            if type(leaf) is int and leaf > 1 and not _NO_SIZES.fullmatch(name):
                yield _Place(None, at, leaf, name == end or bool(leading.fullmatch(name)))

    def _of_any_shape(self) -> Template | None:
        """For an operator such as `add` or `sum`, whose arrays only have to be alike."""
        t = self._sample
        shaped = [each for each in t.arrays if each.shape]
        if _UNCHECKED.search(t.function) and len(t.arrays) > 1:
            return None
        if not shaped or any(e.shape != shaped[0].shape or e.dtype or e.values for e in shaped):
            return None
        arrays = [replace(each, shape=[ANY]) if each.shape else each for each in t.arrays]
        t = replace(t, arrays=arrays, any_shape=True)
        for shape in ([1, 1, 1], [1], [31], [2, 37], [37, 2], [5, 3, 7]):
            trial = self._trials.run(t, self._dtype, {ANY: shape})
            if not trial or trial.elements > 4 * math.prod(shape) + 128:
                return None
        return t

    def _grouped(self) -> Template:
        named: dict[_Place, str] = {}
        sizes: dict[str, Size] = {}
        for place in self._places:
            if place in named or not place.may_lead:
                continue
            name, size, large = f"n{len(sizes)}", place.size, self._enlarged(place.size)
            equal = [e for e in self._places if e.size == size and e != place and e not in named]
            for group in itertools.islice(self._groups(place, equal), _MOST_GROUPS):
                tried = {**named, **dict.fromkeys((place, *group), name)}
                t = self._naming(tried, {**sizes, name: Size(size, size, size)})
                if self._runs(t, **{name: large}):
                    any_size = all(self._runs(t, **{name: large + more}) for more in (1, 2))
                    named, sizes[name] = tried, Size(size, size, 1 if any_size else size)
                    break
        return self._naming(named, sizes)

    def _groups(self, place: _Place, equal: Sequence[_Place]) -> Iterator[tuple[_Place, ...]]:
        """Axes that line up come first, so that an index or a mask grows with its array."""
        arrays = self._sample.arrays
        axes = tuple(each for each in equal if each.array is not None)

        def from_end(each: _Place) -> int | None:
            return None if each.array is None else each.at - len(arrays[each.array].shape)

        if _UNCHECKED.search(self._sample.function):
            yield from (axes, tuple(equal))
            return
        likely = [
            tuple(each for each in axes if from_end(each) == from_end(place)),
            tuple(each for each in axes if each.at == place.at),
            (),
            *((each,) for each in axes),
            axes,
            tuple(equal),
        ]
        others = (e for count in range(1, 5) for e in itertools.combinations(equal, count))
        yield from dict.fromkeys(likely)
        yield from (each for each in others if each not in likely)

    def _naming(self, named: dict[_Place, str], sizes: dict[str, Size]) -> Template:
        t, counter = self._sample, itertools.count()
        names = {(each.array, each.at): name for each, name in named.items()}
        arrays = [
            replace(each, shape=[names.get((number, at), e) for at, e in enumerate(each.shape)])
            for number, each in enumerate(t.arrays)
        ]

        def leaf(value: Any) -> Any:
            name = names.get((None, next(counter)))
            return {"size": name} if name else value

        return replace(_with_leaves(t, leaf), arrays=arrays, sizes=sizes)

    def _with_wider_indices(self, t: Template) -> Template:
        """Indices reach over the whole axis, and not only over the sample's part of it."""
        if not t.arrays or _UNCHECKED.search(t.function):
            return t
        shape = next((each.shape for each in t.arrays if each.dtype is None), [])
        dim = t.about.get("dim", t.about.get("axis"))
        axes = [shape[dim]] if type(dim) is int and -len(shape) <= dim < len(shape) else shape
        for number, array in enumerate(t.arrays):
            if not (array.dtype and array.integers and _INDICES.fullmatch(array.name)):
                continue
            for name in (each for each in axes if each in t.sizes):
                wider = replace(array, integers=[0, name])
                tried = replace(t, arrays=[*t.arrays[:number], wider, *t.arrays[number + 1 :]])
                if self._runs(tried, **{name: self._enlarged(t.sizes[name].sampled)}):
                    t = tried
                    break
        return t

    def _shrinking(self, t: Template) -> Template:
        """Sizes go down to 1 where they can, unless an index could then be out of range."""
        if any(e.dtype and e.integers and e.integers[1] not in t.sizes for e in t.arrays):
            return t
        sizes = {
            name: replace(each, least=1)
            for name, each in t.sizes.items()
            if each.step == 1 and self._runs(t, **{name: 1}) and self._runs(t, **{name: 2})
        }
        return replace(t, sizes={**t.sizes, **sizes})

    def _holds(self, t: Template) -> bool:
        """Whether sizes that each run alone also run in mixtures."""
        rng = random.Random(0)
        options = [
            (e.least, e.near(e.sampled + 1), self._enlarged(e.sampled)) for e in t.sizes.values()
        ]
        mixtures = [[each[0] for each in options]]
        mixtures += [[rng.choice(each) for each in options] for _ in range(2 * len(options))]
        return all(self._runs(t, **dict(zip(t.sizes, each))) for each in mixtures)

    def _is_linear(self, t: Template) -> bool:
        """Whether `x` has every size once, and a narrow `x` gives no large output."""
        if not t.arrays or not t.sizes or sorted(map(str, t.shape)) != sorted(t.sizes):
            return False
        if any(each.least > 1 for each in t.sizes.values()):
            return False
        for elements, axis in itertools.product((16, 256), range(len(t.shape))):
            sizes = sizes_for(t, elements, axis)
            trial = self._trials.run(t, self._dtype, sizes)
            if not trial or trial.elements > 8 * math.prod(shape_at(t.shape, sizes)) + 128:
                return False
        return True


def _led(t: Template) -> Template:
    """With the array that grows fastest first, as `x`."""
    if not t.arrays:
        return replace(t, shape=list(t.sizes))

    def rank(array: Array) -> tuple[bool, bool, int]:
        degree = sum(isinstance(each, str) for each in array.shape)
        return degree > 0, array.dtype is None, degree

    x = max(t.arrays, key=rank)
    t = _with_leaves(t, lambda leaf: {"input": "x"} if leaf == {"input": x.name} else leaf)
    others = [each for each in t.arrays if each is not x]
    return replace(t, arrays=[replace(x, name="x"), *others], shape=x.shape)


def _with_leaves(t: Template, leaf: Callable[[Any], Any]) -> Template:
    return t.given({name: rewritten(each, leaf) for name, each in t.about.items()})


def _leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    rewritten(tree, found.append)
    return found

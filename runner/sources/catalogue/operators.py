"""A catalogue's entry as an operator, which draws its cases from the entry's templates."""

import itertools
import keyword
import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from runner.analysis.runs.calls import MODULE_CALL, RESERVED_NAMES, Call
from runner.analysis.runs.cases import RESERVED_ARGUMENTS, Argument, Case, Mode, Origin
from runner.analysis.runs.inputs import Stored, strides_for
from runner.sources.catalogue.limits import limited
from runner.sources.catalogue.plan import USUAL_BANDS, Band, Turn, turns
from runner.sources.fuzzed.api import DoesNotApply, Draw, Operator
from runner.sources.fuzzed.fuzzer import Fuzzer
from runner.sources.fuzzed.space import BROAD, Space
from runner.worker.catalogue.templates import (
    ANY,
    DTYPES,
    Array,
    CatalogueEntry,
    Template,
    arguments_at,
    rewritten,
    shape_at,
)

# Fixed parameters that steer a draw and are no part of its case. No argument has such a name.
_BAND, _NUMBER = "band of sizes", "number of the case"
_PERMUTED, _STRIDED = 0.2, 0.15
_TAKEN = RESERVED_ARGUMENTS | RESERVED_NAMES | {"mode"}
_OF_OPTIMIZERS = {"float64": 1e-9, "float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}


@dataclass(frozen=True, eq=False)
class Templates:
    """An entry, with what follows from all of its templates together."""

    entry: CatalogueEntry

    def limits(self, template: Template, device: str, mode: str) -> dict[str, int]:
        """By dtype. A GPU gets those that ran on the CPU and that the library declares for it."""
        entry, is_backward = self.entry, mode == Mode.BACKWARD
        limits = template.backward if is_backward else template.forward
        if device == "cpu":
            return limits
        on_device = template.arrays or {"device": "case"} in template.kwargs.values()
        declared = entry.cuda_backward if is_backward else entry.cuda
        return {dtype: limits[dtype] for dtype in limits if on_device and dtype in declared}

    def dtypes(self, device: str, mode: str = Mode.FORWARD) -> tuple[str, ...]:
        limits = [self.limits(template, device, mode) for template in self.entry.templates]
        return tuple(dtype for dtype in DTYPES if any(dtype in by_dtype for by_dtype in limits))

    @cached_property
    def has_backward(self) -> bool:
        return any(template.backward for template in self.entry.templates)

    @cached_property
    def arguments(self) -> list[dict[str, Argument]]:
        """For each template, what tells it from the others. What it does not pass is None."""
        templates = self.entry.templates
        arrays = {_free(array.name) for template in templates for array in template.arrays}
        abouts = [template.about for template in templates]
        names = dict.fromkeys(name for about in abouts for name in about)
        varied = [name for name in names if len({repr(about.get(name)) for about in abouts}) > 1]
        free = {name: _free(_free(name), arrays) for name in varied}
        return [{free[name]: about.get(name) for name in varied} for about in abouts]


class _TemplateDraw(Draw):
    """All that the shape of `x` leaves open follows from that shape and the seed, so a case that
    is drawn again with its own parameters fixed comes out the same."""

    templates: Templates

    def call(self) -> Call | str:
        if self.templates.has_backward:
            self._mode = Mode(self.choice("mode", [mode.value for mode in self._modes()]))
        template, arguments, shape = self._choose()
        self._args |= arguments
        is_tied = template.breaks_ties and self._mode is Mode.BACKWARD
        self.outputs(unspecified="values" if is_tied else template.unspecified)
        sizes = self._sizes(template, shape)
        for array in template.arrays:
            self._input(template, array, sizes)
        self._size = shape
        args, keywords = arguments_at(template, self.dtype, sizes)
        renamed = {name: rewritten(value, _renamed) for name, value in keywords.items()}
        call = Call(template.function, tuple(rewritten(args, _renamed)), renamed)
        if not template.setup:
            return call
        self._built = template.set_up(self.dtype, replace(call, args=()).arguments(self._inputs))
        if template.stmt:  # An optimizer cannot be run again in a higher precision.
            self.outputs(rtol=_OF_OPTIMIZERS[self.dtype], atol=_OF_OPTIMIZERS[self.dtype])
        return template.stmt or Call(MODULE_CALL, call.args)

    def _modes(self) -> list[Mode]:
        modes = [mode for mode in Mode if self.dtype in self.templates.dtypes(self.device, mode)]
        return modes or [Mode.FORWARD]

    def _choose(self) -> tuple[Template, dict[str, Argument], tuple[int, ...]]:
        """A template that takes all that is fixed, with its arguments and the shape of `x`."""
        fixed, templates = self._fixed, self.templates
        fitting = [
            (template, arguments)
            for template, arguments in zip(
                templates.entry.templates, templates.arguments, strict=True
            )
            if self._most(template)
            and all(fixed.get(name, value) == value for name, value in arguments.items())
            and (fixed.get("shape") is None or _bound(template, fixed["shape"]) is not None)
        ]
        if not fitting:
            raise DoesNotApply("none of its calls takes this dtype, shape and arguments")
        band = fixed.get(_BAND) or self._rng("band").choice(USUAL_BANDS[::-1])
        if band is not Band.SMALL:
            fitting = [fit for fit in fitting if fit[0].grows] or fitting
        number = fixed.get(_NUMBER, self._rng("template").randrange(len(fitting)))
        template, arguments = fitting[number % len(fitting)]
        shape = fixed.get("shape")
        return template, arguments, self._drawn(template, band) if shape is None else tuple(shape)

    def _most(self, template: Template) -> int:
        """Elements of `x`, or 0 if the template does not run. A larger space raises the limit."""
        most = self.templates.limits(template, self.device, self._mode).get(self.dtype, 0)
        room = self._space.max_numel
        return min(room, most * max(1, room // BROAD["cpu"].max_numel))

    def _drawn(self, template: Template, band: Band) -> tuple[int, ...]:
        rng = self._rng("shape")
        elements = band.elements(rng, self._most(template), self.dtype)
        if template.any_shape:
            ndim = self._space.ndim(rng) if ANY in template.shape else len(template.shape)
            shares = [rng.expovariate(1) + 0.3 for _ in range(ndim)]
            return _dividing(elements, shares)
        # Near the sample's proportions, with the number of elements kept.
        skewed = {
            name: size.sampled * 2 ** rng.uniform(-0.6, 0.6)
            for name, size in template.sizes.items()
        }
        degree = sum(name in skewed for name in template.shape)
        scale = (elements / math.prod(shape_at(template.shape, skewed))) ** (1 / (degree or 1))
        sizes = {name: size.near(scale * skewed[name]) for name, size in template.sizes.items()}
        return shape_at(template.shape, sizes)

    def _sizes(self, template: Template, shape: Sequence[int]) -> dict[str, Any]:
        rng, scale = self._rng("sizes"), 1.0
        if ANY not in template.shape:
            scale = template.scale_for(math.prod(shape))
        others = {
            name: size.near(size.sampled * scale * 2 ** rng.uniform(-1, 0.3))
            for name, size in template.sizes.items()
        }
        return others | (_bound(template, shape) or {})

    def _input(self, template: Template, array: Array, sizes: Mapping[str, Any]) -> None:
        dtype, shape = array.dtype or self.dtype, shape_at(array.shape, sizes)
        is_x = not self._inputs
        values = array.values or ("random" if not is_x else self._pattern())
        if is_x and self._fixed.get("values", values) != values:
            raise DoesNotApply(f"its values must be {values}")
        x = self.tensor(
            _free(array.name),
            shape=shape,
            dtype=dtype,
            bounds=array.bounds(dtype, sizes),
            values="random",
            grad=array.grad and self._mode is Mode.BACKWARD,
            strides=self._strides(template, array.name, shape, self._fixed if is_x else {}),
        )
        dim = template.about.get("dim", template.about.get("axis"))
        has_axis = is_x and shape and not array.values and type(dim) is int
        self._inputs[x.name] = replace(
            x,
            values=values,
            axis=dim % len(shape) if has_axis and dim is not None else None,
            stored=None if array.stored is None else Stored.of(array.stored, dtype),
        )

    def _pattern(self) -> str:
        """Most are random, since a case or two may be all that a dtype gets."""
        rng = self._rng("values")
        is_plain = rng.random() < 0.6 or self._fixed.get(_NUMBER) == 0
        drawn = "random" if is_plain else self._space.values(rng)
        return str(self._fixed.get("values", drawn))

    def _strides(
        self, template: Template, name: str, shape: Sequence[int], fixed: Mapping[str, Any]
    ) -> tuple[int, ...]:
        """Gaps are few and narrow, which keeps a large case quick to load."""
        rng, dims = self._rng(name, "strides"), list(range(len(shape)))
        steps, order = [1] * len(shape), dims
        if template.any_strides and shape and fixed.get(_NUMBER) != 0:
            if rng.random() < _PERMUTED:
                channels_last = [*dims[:1], *dims[2:], *dims[1:2]]
                order = channels_last if len(dims) > 2 and rng.random() < 0.5 else dims[::-1]
            if rng.random() < _STRIDED:
                steps[rng.choice(order[-2:])] = rng.choice((2, 3, 4))
        strides = strides_for(shape, fixed.get("steps") or steps, fixed.get("order") or order)
        if not template.any_strides and strides != strides_for(shape, steps, order):
            raise DoesNotApply("it takes only contiguous inputs")
        return strides


def _free(name: str, taken: Collection[str] = ()) -> str:
    """A parameter's name, for an input or an argument of a case."""
    return f"{name}_" if name in _TAKEN or name in taken or keyword.iskeyword(name) else name


def _renamed(leaf: Any) -> Any:
    return {"input": _free(leaf["input"])} if isinstance(leaf, dict) and "input" in leaf else leaf


def _dividing(elements: int, shares: Sequence[float]) -> tuple[int, ...]:
    """Sizes with about this product, whose logarithms have these shares."""
    sizes, left = [1] * len(shares), float(elements)
    order = sorted(range(len(shares)), key=shares.__getitem__)
    for done, axis in enumerate(order):
        share = shares[axis] / sum(shares[later] for later in order[done:])
        sizes[axis] = max(1, int(left**share))
        left /= sizes[axis]
    return tuple(sizes)


def _bound(template: Template, shape: Sequence[int]) -> dict[str, Any] | None:
    """The sizes that give `x` this shape, if any do."""
    if ANY in template.shape:
        return {ANY: tuple(shape)} if shape and all(shape) else None
    if len(shape) != len(template.shape):
        return None
    given = dict(zip(template.shape, shape, strict=True))
    sizes = {name: size.near(given[name]) for name, size in template.sizes.items() if name in given}
    return sizes if shape_at(template.shape, sizes) == tuple(shape) else None


@dataclass(frozen=True, kw_only=True)
class CatalogueOperator(Operator):
    templates: Templates

    @classmethod
    def of(cls, library: str, entry: CatalogueEntry) -> "CatalogueOperator":
        templates = Templates(limited(library, entry))
        devices = tuple(device for device in BROAD if templates.dtypes(device))
        function: Any = _TemplateDraw.call
        dtypes = templates.dtypes("cpu")
        return cls(entry.name, library, function, dtypes, devices, templates=templates)

    def draw(
        self, dtype: str, device: str, seed: int, space: Space, fixed: Mapping[str, Any]
    ) -> Case:
        """A template that a case cannot hold costs a sweep only its own cases."""
        try:
            return super().draw(dtype, device, seed, space, fixed)
        except ValueError as error:
            raise DoesNotApply(str(error)) from None

    def start(
        self, dtype: str, device: str, seed: int, space: Space, fixed: Mapping[str, Any]
    ) -> Draw:
        draw = _TemplateDraw(dtype, device, seed, space, fixed, self.outputs)
        draw.templates = self.templates
        return draw


@dataclass(frozen=True)
class CatalogueFuzzer(Fuzzer):
    """Its cases follow the plan, each with every shape and thread count in turn."""

    operator: CatalogueOperator

    @cached_property
    def _plan(self) -> list[Turn]:
        differentiable = self.operator.templates.dtypes(self.device, Mode.BACKWARD)
        backward = tuple(dtype for dtype in self.dtypes if dtype in differentiable)
        return turns(tuple(self.dtypes), backward, self.device)

    @property
    def cases_for_all_dtypes(self) -> int:
        last = [turn.dtype for turn in self._plan].index(self.dtypes[-1])
        return (last + 1) * len(self.threads) * (len(self.shapes) or 1)

    def led_by_ordinary(self, cases: Sequence[Case]) -> list[Case]:
        """The plan begins with one."""
        return list(cases)

    def large_cases(self) -> list[Case]:
        """The plainest call in the first dtype, and its backward pass."""
        cases = []
        for turn in {turn.mode: turn for turn in reversed(self._plan)}.values():
            fixed = self.turn(0) | {
                "dtype": turn.dtype,
                "mode": turn.mode.value,
                _BAND: Band.LARGEST,
            }
            with suppress(DoesNotApply):
                cases.append(self.build(self.seed_of(f"large {turn.mode}"), fixed, Origin.DRAWN))
        return [case for case in cases if case.elements > Band.SMALL.value[1]]

    def turn(self, index: int) -> dict[str, Any]:
        shapes: Sequence[Sequence[int] | None] = self.shapes or [None]
        settings = list(itertools.product(shapes, self.threads))
        number, setting = divmod(index, len(settings))
        shape, threads = settings[setting]
        again, place = divmod(number, len(self._plan))
        turn = self._plan[place]
        fixed = {"dtype": turn.dtype, "threads": threads, "shape": shape, "mode": turn.mode.value}
        # The first round takes the templates in turn, and later ones draw them.
        return fixed | {_BAND: turn.band} | ({} if again else {_NUMBER: place})

"""OpInfo's samples as templates, and what families of operators need of their values."""

from __future__ import annotations

import itertools
import math
import random
import re
from dataclasses import replace
from typing import Any, Callable, Sequence

import torch

from .operators import SampleWriter, Unfit
from .templates import DTYPES, POSITIVE_DEFINITE, SORTED, Array, Template

_MOST_SAMPLES = 300
_FACTORING = (
    r"cholesky|solve|inv(erse|_ex)?\b|(\b|log)det|\b(lu|ldl)(\b|_)|eigh|eigvalsh|matrix_power"
    r"|cond|lstsq"
)
ON_MATRICES = re.compile(rf"{_FACTORING}|eig|svd|qr|rank|matrix_|nuc|householder|linalg\.norm")
# Any sign or order of their vectors is right, and `resize_` leaves new elements as they were.
_AMBIGUOUS = re.compile(r"svd$|lowrank|eigh?$|eigvals$|\bqr|^resize_")
_ORDERING = re.compile(r"sort|unique|topk|kthvalue|median|^mode|quantile|isin|bucketize")
# They would read the gaps between the elements of a strided input.
_ON_STORAGE = re.compile(r"as_strided|^resize_")
# OpInfo gives their second argument first.
_SWAPPED = re.compile(r"^(einsum|where)$|polygamma|embedding(_bag)?$")
# OpInfo gives their matrix as two factors.
_FACTORED = re.compile(r"lowrank|pinv\.singular")
# Parameters whose values must be in order, and those whose values must be just the sample's.
_IN_ORDER = re.compile(r"boundaries|sorted_sequence|bins|spacing")
_EXACT = re.compile(r"offsets|\w*lengths|sorter|\w*indices_or_sections")


def dtype_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]


def samples_of(
    op: Any, name: str, function: str, parameters: Callable[[Any], list[str]], dtype: str
) -> list[Template]:
    torch.manual_seed(0)
    random.seed(0)
    own = getattr(torch, dtype)
    grad = own in op.supported_backward_dtypes("cpu")
    samples = itertools.islice(op.sample_inputs("cpu", own, requires_grad=grad), _MOST_SAMPLES)
    calls = [([sample.input, *sample.args], sample.kwargs) for sample in samples]
    if getattr(op, "supports_rhs_python_scalar", False):
        calls += [([args[0], 3], kwargs) for args, kwargs in calls if _is_large(args[0])][:1]
    values, templates, unfit = Values(name, own), [], None
    for args, kwargs in calls:
        if _SWAPPED.search(name):
            args[:2] = args[1::-1]
        if _FACTORED.search(name):
            del args[1]
        if name == "lu_unpack" and len(set(args[0].shape[-2:])) > 1:
            continue  # As it grew, its pivots would not follow the shorter side.
        kwargs = {key: value for key, value in kwargs.items() if key != "requires_grad"}
        try:
            writer = SampleWriter(values.special)
            template = writer.template(function, parameters(args), args, kwargs)
        except Unfit as reason:
            unfit = reason
            continue
        template = replace(template, unspecified=_unspecified(op, name, template))
        template = replace(template, any_strides=not _ON_STORAGE.search(name))
        templates.append(replace(template, breaks_ties=bool(_ORDERING.search(name))))
    if unfit and not templates:
        raise unfit
    return list(map(values.bounded, templates))


def _is_large(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.numel() > 1


def _unspecified(op: Any, name: str, template: Template) -> str | None:
    if getattr(op, "has_nondeterministic_output", False) or _AMBIGUOUS.search(name):
        return "values"
    return "values" if template.about.get("sorted") is False else None


class Values:
    """Describes tensors. A parameter's floats stay within what all the samples together show."""

    def __init__(self, name: str, dtype: Any) -> None:
        self._name, self._dtype = name, dtype
        self._seen: dict[str, tuple[float, float]] = {}

    def special(self, value: Any, parameter: str) -> Any:
        if isinstance(value, torch.Tensor):
            return self._array(value, parameter)
        if isinstance(value, torch.dtype):
            return {"dtype": "case" if value == self._dtype else dtype_name(value)}
        if isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu"):
            return {"device": "case"}
        if isinstance(value, (torch.memory_format, torch.layout)):
            return {type(value).__name__: dtype_name(value)}
        return None

    def bounded(self, template: Template) -> Template:
        return replace(template, arrays=list(map(self._bounded, template.arrays)))

    def _bounded(self, array: Array) -> Array:
        if not array.floats:
            return array
        low, high = self._seen.get(array.name.rstrip("0123456789"), array.floats)
        # OpInfo draws from -9 to 9 unless the domain is narrower.
        inner = [
            -9 if low < -4 else math.floor(low * 10 + 1) / 10,
            9 if high > 4 and low < 4 else math.floor(high * 10) / 10,
        ]
        if inner[0] < inner[1]:
            return replace(array, floats=inner)
        return replace(array, floats=[low, max(high, low + 1e-3 * (abs(low) or 1))])

    def _array(self, tensor: Any, parameter: str) -> Array:
        if tensor.layout != torch.strided:
            raise Unfit("it takes sparse tensors, which runner cannot make")
        dtype, shape, values = dtype_name(tensor.dtype), list(tensor.shape), tensor.detach()
        if dtype not in DTYPES:
            raise Unfit(f"it takes {dtype}, which runner cannot make")
        is_own = tensor.dtype == self._dtype and not (dtype == "int64" and "ind" in parameter)
        array = Array("", shape, None if is_own else dtype, grad=tensor.requires_grad)
        if not values.numel() or dtype == "bool":
            return array
        if "int" in dtype:
            low, high = int(values.min()), int(values.max()) + 1
            array = replace(array, integers=[max(low, 0), max(high, 1)])
            if "pivots" in parameter:  # They count from 1, and a negative one has a partner.
                return replace(array, integers=[1, shape[-1] + 1])
            if _EXACT.fullmatch(parameter) or not (shape or is_own):
                return replace(array, stored=values.flatten().tolist())
            return array
        return replace(
            array,
            floats=self._observed(values.real if values.is_complex() else values, parameter),
            integers=None if _ORDERING.search(self._name) else [1, 10],
            values=self._pattern(shape, parameter),
        )

    def _observed(self, values: Any, parameter: str) -> list[float]:
        finite = list(filter(math.isfinite, values.flatten()[:256].tolist())) or [1]
        key, low, high = parameter.strip("_").rstrip("0123456789"), min(finite), max(finite)
        before = self._seen.get(key, (low, high))
        self._seen[key] = min(low, before[0]), max(high, before[1])
        return [low, high]

    def _pattern(self, shape: Sequence[int], parameter: str) -> str | None:
        if _IN_ORDER.fullmatch(parameter):
            return SORTED
        if len(shape) > 1 and shape[-1] == shape[-2] and re.search(_FACTORING, self._name):
            return POSITIVE_DEFINITE
        return "random" if ON_MATRICES.search(self._name) else None

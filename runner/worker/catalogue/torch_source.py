"""PyTorch's operators, from the OpInfo database with which it tests itself."""

from __future__ import annotations

import inspect
import math
import re
import sys
import types
import unittest
from functools import lru_cache, partial, reduce
from typing import Any, Callable, Sequence

import torch

from .source import LeftOut, Subject
from .templates import DTYPES, MOST_ELEMENTS, POSITIVE_DEFINITE, SORTED, Array
from .torch_samples import ON_MATRICES, dtype_name, samples_of

# OpInfo leaves these to a function of its own, or names the form that makes a copy.
_FUNCTIONS = {
    "normal.in_place": "torch.Tensor.normal_",
    "slice": "torch.ops.aten.slice.Tensor",
    "native_dropout_backward": "torch.ops.aten.native_dropout_backward.default",
}
# In 2.13 and 2.14 larger inputs of these dtypes give garbage, which differs between processes.
_GRID_SAMPLE = {"float16": 2**12, "bfloat16": 2**12}


class TorchSource:
    def __init__(self) -> None:
        torch.set_num_threads(1)
        # The database imports this for a base class of its tests, and a user need not have it.
        stand_in: Any = types.ModuleType("expecttest")
        stand_in.TestCase = unittest.TestCase
        sys.modules.setdefault("expecttest", stand_in)
        from torch.testing._internal.common_methods_invocations import op_db

        self._ops = {".".join(filter(None, (e.name, e.variant_test_name))): e for e in op_db}
        self._uniform = torch.rand(4 * MOST_ELEMENTS, generator=torch.Generator().manual_seed(0))

    def names(self) -> list[str]:
        return list(self._ops)

    def subject(self, name: str) -> Subject:
        op = self._ops[name]
        if not op.supported_dtypes("cpu"):
            raise LeftOut("it has no CPU kernel, with which its samples would be tried")
        dtypes = _names(op.supported_dtypes("cpu"))
        if not dtypes:
            raise LeftOut("it takes no dtype that runner can make")
        function = _FUNCTIONS.get(name) or _function_named(op.name)
        return Subject(
            partial(samples_of, op, name, function, partial(_parameters, function)),
            dtypes,
            _names(op.supported_backward_dtypes("cpu")),
            _names(op.supported_dtypes("cuda")),
            _names(op.supported_backward_dtypes("cuda")),
            bool(ON_MATRICES.search(name)),
            _GRID_SAMPLE if "grid_sample" in name else {},
        )

    def function(self, name: str) -> Callable[..., Any]:
        found = _resolved(name)
        call: Callable[..., Any] = found if callable(found) else found.__get__
        return call

    def constant(self, tag: str, content: Any) -> Any:
        return torch.device("cpu") if tag == "device" else getattr(torch, content)

    def array(
        self, array: Array, shape: Sequence[int], dtype: str, bounds: Any, strided: bool
    ) -> Any:
        if array.stored is not None:
            return torch.tensor(array.stored, dtype=getattr(torch, dtype)).view(shape)
        start = sum(map(ord, array.name))
        values = self._uniform[start : start + math.prod(shape)].view(shape)
        if array.values == POSITIVE_DEFINITE:
            values = _positive_definite(values)
        elif dtype == "bool":
            values = values < 0.5
        else:
            low, high = bounds or (1, 100)
            values = values * (high - low) + low
            if "int" in dtype:
                values.view(-1)[0] = high - 1
        if array.values == SORTED:
            values = values.flatten().sort()[0].view(shape)
        if "complex" in dtype and array.values != POSITIVE_DEFINITE:
            values = values + 1j * values.flatten().flip(0).view(shape)
        values = values.to(getattr(torch, dtype))
        if not (strided and shape):
            return values
        spaced = values.new_empty([2 * each for each in shape[::-1]])
        gaps = (slice(None, None, 2),) * len(shape)
        return spaced[gaps].permute(*range(len(shape))[::-1]).copy_(values)

    def gradients(self, call: Callable[[], Any], inputs: Sequence[Any]) -> Any:
        for each in inputs:
            each.requires_grad_()
        result = call()
        outputs = result if isinstance(result, (tuple, list)) else [result]
        outputs = [each for each in outputs if torch.is_tensor(each) and each.requires_grad]
        if not outputs or any(each.layout != torch.strided for each in outputs):
            raise ValueError("no output has a dense gradient")
        seeds = [torch.ones_like(each) for each in outputs]
        return torch.autograd.grad(outputs, inputs, seeds, allow_unused=True)

    def elements(self, value: Any) -> int:
        return int(value.numel()) if isinstance(value, torch.Tensor) else 1

    def equal(self, one: Any, other: Any) -> bool:
        if not isinstance(one, torch.Tensor):
            return bool(one == other)
        if one.layout != torch.strided or dtype_name(one.dtype) not in DTYPES:
            return True
        if one.shape != other.shape:
            return False
        return bool(((one == other) | ((one != one) & (other != other))).all())


def _names(dtypes: Any) -> list[str]:
    given = set(map(dtype_name, dtypes))
    return [each for each in DTYPES if each in given]


def _positive_definite(uniform: Any) -> Any:
    rows, columns = uniform.shape[-2:]
    noise = (uniform - 0.5) / max(rows, columns)
    if rows == columns:
        noise = (noise + noise.transpose(-1, -2)) / 2
    return noise + torch.eye(rows, columns)


def _function_named(name: str) -> str:
    """A function, a method, a method that works in place, or an operator with no Python name."""
    for path in (name, f"Tensor.{name}", f"Tensor.{name}_", f"ops.aten.{name}"):
        path = path[len("torch.") :] if path.startswith("torch.") else path
        found = reduce(lambda owner, part: getattr(owner, part, None), path.split("."), torch)
        if callable(found) or inspect.isdatadescriptor(found):
            return f"torch.{path}"
    raise LeftOut("it is a function of PyTorch's tests")


def _parameters(name: str, args: Sequence[Any]) -> list[str]:
    """The names of positional arguments: by a signature, or by the first schema that fits."""
    function = _resolved(name)
    if inspect.isfunction(function):
        given = inspect.signature(function).parameters.values()
        names = [e.name for e in given if e.kind not in (e.KEYWORD_ONLY, e.VAR_KEYWORD)]
    else:
        tensors = [isinstance(each, torch.Tensor) for each in args]
        fitting = (
            [parameter for parameter, _ in schema]
            for schema in _schemas(name)
            if len(schema) >= len(args)
            and all(
                value is None or is_tensor == takes_one
                for value, is_tensor, (_, takes_one) in zip(args, tensors, schema)
            )
        )
        longest = max(_schemas(name), key=len, default=[])
        names = next(fitting, [parameter for parameter, _ in longest])
    return ["input" if each == "self" else each for each in names]


@lru_cache(maxsize=None)
def _schemas(name: str) -> list[list[tuple[str, bool]]]:
    """For each overload its positional parameters, and whether each takes a tensor."""
    own = re.sub(r"^torch\.(Tensor\.|nn\.functional\.|ops\.aten\.)?|\.(default|Tensor)$", "", name)
    return [
        [
            (each.name, str(each.type) in ("Tensor", "Optional[Tensor]"))
            for each in schema.arguments
            if not each.kwarg_only
        ]
        for schema in torch._C._jit_get_schemas_for_operator(f"aten::{own.replace('.', '_')}")
    ]


def _resolved(name: str) -> Any:
    return reduce(getattr, name.split(".")[1:], torch)

"""PyTorch's operators, from the OpInfo database with which it tests itself."""

from __future__ import annotations

import inspect
import re
import sys
import types
import unittest
from functools import lru_cache, partial, reduce
from inspect import Parameter
from typing import Any, Sequence

import torch

from .operators import DeclaredOperator, Operators, Unfit
from .templates import DTYPES, MOST_ELEMENTS, Array, Template
from .torch_networks import built, networks
from .torch_samples import ON_MATRICES, dtype_name, samples_of

# OpInfo leaves these to a function of its own, or names the form that makes a copy.
_FUNCTIONS = {
    "normal.in_place": "torch.Tensor.normal_",
    "slice": "torch.ops.aten.slice.Tensor",
    "native_dropout_backward": "torch.ops.aten.native_dropout_backward.default",
}
# In 2.13 and 2.14 larger inputs of these dtypes give garbage, which differs between processes.
_GRID_SAMPLE = {"float16": 2**12, "bfloat16": 2**12}


class TorchOperators(Operators):
    def __init__(self) -> None:
        torch.set_num_threads(1)
        # The database imports this for a base class of its tests, and a user need not have it.
        stand_in: Any = types.ModuleType("expecttest")
        stand_in.TestCase = unittest.TestCase
        sys.modules.setdefault("expecttest", stand_in)
        _pretend_a_recent_card()
        from torch.testing._internal.common_methods_invocations import op_db

        self._ops = {".".join(filter(None, (op.name, op.variant_test_name))): op for op in op_db}
        self._networks, self.module = networks(), torch
        self.uniform = torch.rand(4 * MOST_ELEMENTS, generator=torch.Generator().manual_seed(0))

    def names(self) -> list[str]:
        return [*self._ops, *self._networks]

    def declared(self, name: str) -> DeclaredOperator:
        if name in self._networks:
            return self._networks[name]()
        op = self._ops[name]
        if not op.supported_dtypes("cpu"):
            raise Unfit("it has no CPU kernel, with which its samples would be tried")
        dtypes = _names(op.supported_dtypes("cpu"))
        if not dtypes:
            raise Unfit("it takes no dtype that runner can make")
        function = _FUNCTIONS.get(name) or _function_named(op.name)
        return DeclaredOperator(
            partial(samples_of, op, name, function, partial(_parameters, function)),
            dtypes,
            _names(op.supported_backward_dtypes("cpu")),
            _names(op.supported_dtypes("cuda")),
            _names(op.supported_backward_dtypes("cuda")),
            bool(ON_MATRICES.search(name)),
            _GRID_SAMPLE if "grid_sample" in name else {},
        )

    def constant(self, tag: str, content: Any) -> Any:
        return torch.device("cpu") if tag == "device" else getattr(torch, content)

    def array(self, array: Array, shape: Sequence[int], dtype: str, bounds: Any) -> Any:
        if array.stored is None:
            return super().array(array, shape, dtype, bounds)
        return torch.tensor(array.stored, dtype=getattr(torch, dtype)).view(shape)

    def typed(self, values: Any, dtype: str, is_definite: bool) -> Any:
        if "complex" in dtype and not is_definite:
            values = values + 1j * values.flatten().flip(0).view(values.shape)
        return values.to(getattr(torch, dtype))

    def spaced(self, array: Any) -> Any:
        larger = array.new_empty([2 * size for size in array.shape[::-1]])
        gaps = (slice(None, None, 2),) * array.ndim
        return larger[gaps].permute(*range(array.ndim)[::-1]).copy_(array)

    def bound(
        self, template: Template, dtype: str, inputs: dict[str, Any], keywords: dict[str, Any]
    ) -> Any:
        return (built if template.setup else super().bound)(template, dtype, inputs, keywords)

    def gradients(self, function: Any, args: Sequence[Any], inputs: Sequence[Any]) -> Any:
        for tensor in inputs:
            tensor.requires_grad_()
        if isinstance(function, torch.nn.Module):
            inputs = [*inputs, *function.parameters()]
        result = function(*args)
        outputs = result if isinstance(result, (tuple, list)) else [result]
        outputs = [output for output in outputs if torch.is_tensor(output) and output.requires_grad]
        if not outputs or any(output.layout != torch.strided for output in outputs):
            raise ValueError("no output has a dense gradient")
        seeds = [torch.ones_like(output) for output in outputs]
        return torch.autograd.grad(outputs, inputs, seeds, allow_unused=True)

    def equal(self, one: Any, other: Any) -> bool:
        if not isinstance(one, torch.Tensor):
            return bool(one == other)
        if one.layout != torch.strided or dtype_name(one.dtype) not in DTYPES:
            return True
        if one.shape != other.shape:
            return False
        return bool(((one == other) | ((one != one) & (other != other))).all())


def _pretend_a_recent_card() -> None:
    """OpInfo works out some of its CUDA dtypes from the card that it sees, and here it sees none.
    A card that lacks a dtype refuses those cases on both sides."""
    from torch.testing._internal import common_cuda

    for name in vars(common_cuda):
        if re.fullmatch(r"SM\d\dOrLater", name):
            setattr(common_cuda, name, True)


def _names(dtypes: Any) -> list[str]:
    given = set(map(dtype_name, dtypes))
    return [dtype for dtype in DTYPES if dtype in given]


def _function_named(name: str) -> str:
    """A function, a method, a method that works in place, or an operator with no Python name."""
    for path in (name, f"Tensor.{name}", f"Tensor.{name}_", f"ops.aten.{name}"):
        path = path[len("torch.") :] if path.startswith("torch.") else path
        found = reduce(lambda owner, part: getattr(owner, part, None), path.split("."), torch)
        if callable(found) or inspect.isdatadescriptor(found):
            return f"torch.{path}"
    raise Unfit("it is a function of PyTorch's tests")


def _parameters(name: str, args: Sequence[Any]) -> list[str]:
    """The names of positional arguments: by a signature, or by the first schema that fits."""
    function = reduce(getattr, name.split(".")[1:], torch)
    if inspect.isfunction(function):
        signature = inspect.signature(function).parameters
        names = [name for name in signature if signature[name].kind < Parameter.KEYWORD_ONLY]
    else:
        tensors = [isinstance(value, torch.Tensor) for value in args]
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
    return ["input" if parameter == "self" else parameter for parameter in names]


@lru_cache(maxsize=None)
def _schemas(name: str) -> list[list[tuple[str, bool]]]:
    """For each overload its positional parameters, and whether each takes a tensor."""
    own = re.sub(r"^torch\.(Tensor\.|nn\.functional\.|ops\.aten\.)?|\.(default|Tensor)$", "", name)
    return [
        [
            (argument.name, str(argument.type) in ("Tensor", "Optional[Tensor]"))
            for argument in schema.arguments
            if not argument.kwarg_only
        ]
        for schema in torch._C._jit_get_schemas_for_operator(f"aten::{own.replace('.', '_')}")
    ]

"""The calls of one step as plain data, with nothing of its weights or floating-point values."""

from __future__ import annotations

import base64
import gc
import hashlib
import json
import math
import re
import sys
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Callable

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ..catalogue.operators import Unfit
from ..catalogue.templates import DTYPES
from ..values.export import dense_of
from ..wire.messages import Capture, CapturedArray, CapturedCall
from .operator_times import is_composite, operator_name

_MOST_CALLS = 5000
# Elements, of one input and of all. Beyond these, integers are drawn within their bounds.
_MOST_STORED, _MOST_STORED_IN_ALL = 2**20, 2**24
# Integers under these names are what is computed on. Under any other they may be indices.
_OPERAND = re.compile(r"self|other|input|src|source|values?|tensors?\d?|mat\d?|.*weight.*|grad.*")
# The mode itself brings the first about, and the others act on storage that a case does not have.
_PASSED_OVER = ("detach", "as_strided", "as_strided_", "set_", "resize_", "record_stream")
_LEAST_POWER, _MOST_POWER = -20, 14


def capture(step: Callable[[], None], device: str) -> Capture:
    recorder = _Recorder(device)
    with ExitStack() as modes:
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            modes.enter_context(torch.compiler.set_stance("force_eager"))
        modes.enter_context(recorder)
        step()
    calls = [replace(call, count=recorder.counts[key]) for key, call in recorder.calls.items()]
    return Capture(calls, dict(recorder.left_out))


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, device: str) -> None:
        super().__init__()
        self.calls: dict[str, CapturedCall] = {}
        self.counts: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        self._device, self._room = device, _MOST_STORED_IN_ALL
        self._weights = _storages_of_modules()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """To keep Dynamo out of this class PyTorch would import it, which takes seconds."""
        return "torch._dynamo" in sys.modules

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, schema = kwargs or {}, func._schema
        if is_composite(schema.name, schema.overload_name):  # As comes in inference mode.
            with self:
                return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        op, key = operator_name(schema.name), None
        try:
            if op not in _PASSED_OVER and not op.startswith(("profiler.", "prim.")):
                key = self._note(func, args, kwargs)
        except Unfit as reason:
            self.left_out[f"{op}, as {reason}"] += 1
        result = func(*args, **kwargs)
        if key and not self.calls[key].arrays and torch.is_tensor(result):
            self.calls[key] = replace(self.calls[key], makes=_layout("", result))
        return result

    def _note(self, func: Any, args: Any, kwargs: dict[str, Any]) -> str:
        writer, schema = _ArgumentWriter(self._device), func._schema
        plain = list(map(writer.plain, args, (parameter.name for parameter in schema.arguments)))
        keywords = {name: writer.plain(value, name) for name, value in kwargs.items()}
        layouts = [_layout(name, tensor) for name, tensor in writer.tensors]
        if any(layout.dtype not in DTYPES for layout in layouts):
            raise Unfit("a case cannot have its dtype")
        key = _signature([str(func), plain, keywords, [vars(layout) for layout in layouts]])
        if key not in self.calls:
            if len(self.calls) == _MOST_CALLS:
                raise Unfit(f"the step has over {_MOST_CALLS:,} different calls")
            arrays = [self._with_values(*pair) for pair in zip(layouts, writer.tensors)]
            op, function = operator_name(schema.name), f"torch.ops.{func}"
            self.calls[key] = CapturedCall(key, op, function, plain, keywords, arrays)
        self.counts[key] += 1
        return key

    def _with_values(self, layout: CapturedArray, given: tuple[str, Any]) -> CapturedArray:
        name, tensor = given[0], given[1].detach()
        if not tensor.numel() or tensor.is_complex():
            return layout
        if tensor.is_floating_point():
            return replace(layout, bounds=_rough_bounds(tensor))
        is_index = layout.dtype in ("int32", "int64") and not _OPERAND.fullmatch(name)
        fits = tensor.numel() <= min(_MOST_STORED, self._room)
        is_weight = tensor.untyped_storage().data_ptr() in self._weights
        exported = (is_index or layout.dtype == "bool") and fits and not is_weight
        if exported and (found := dense_of(tensor)):
            self._room -= tensor.numel()
            return replace(layout, stored=base64.b64encode(found.data).decode())
        if layout.dtype == "bool":
            return layout
        wide = tensor.long()
        return replace(layout, bounds=[wide.min().item(), wide.max().item() + 1], is_index=is_index)


class _ArgumentWriter:
    """Writes arguments as `runner.analysis.runs.calls` has them, with inputs by number."""

    def __init__(self, device: str) -> None:
        self._device = device
        self.tensors: list[tuple[str, Any]] = []

    def plain(self, value: Any, name: str) -> Any:
        if torch.is_tensor(value):
            return {"input": self._number_of(value, name)}
        if isinstance(value, (list, tuple)):
            return [self.plain(item, name) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if isinstance(value, complex):
            return {"complex": [self.plain(value.real, name), self.plain(value.imag, name)]}
        if value is None or isinstance(value, (bool, int, float, str)):
            return value
        if isinstance(value, torch.device):
            return {"device": "case" if value.type == self._device else value.type}
        if isinstance(value, (torch.dtype, torch.layout, torch.memory_format)):
            return {type(value).__name__: str(value).rpartition(".")[2]}
        if isinstance(value, torch.Generator):
            return None
        raise Unfit(f"it takes a {type(value).__name__}")

    def _number_of(self, tensor: Any, name: str) -> int:
        is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter)
        if not is_plain or tensor.layout != torch.strided or tensor.is_nested:
            raise Unfit("it takes a tensor that is not an ordinary dense one")
        if tensor.device.type != self._device:
            raise Unfit(f"it takes a tensor on {tensor.device.type}")
        for number, (_, known) in enumerate(self.tensors):
            if known is tensor:
                return number
        self.tensors.append((name, tensor))
        return len(self.tensors) - 1


def _layout(name: str, tensor: Any) -> CapturedArray:
    dtype = str(tensor.dtype).rpartition(".")[2]
    strides = list(tensor.stride()) if tensor.layout == torch.strided else []
    return CapturedArray(name, dtype, list(tensor.shape), strides)


def _signature(call: Any) -> str:
    """The same for calls that differ only in values, or in a number such as a learning rate.

    Small halves stay, since an exponent of 2 or 0.5 has a kernel of its own.
    """

    def blurred(text: str) -> object:
        return text if (2 * float(text)).is_integer() and abs(float(text)) <= 4 else "any"

    text = json.dumps(json.loads(json.dumps(call), parse_float=blurred), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _rough_bounds(tensor: Any) -> list[float] | None:
    """Signs and a power of two, which keep new values in the operator's domain."""
    finite = tensor.nan_to_num(0, 0, 0)
    least, most = finite.min().item(), finite.max().item()
    if not (least or most):
        return None
    power = math.ceil(math.log2(max(-least, most)))
    reach = 2.0 ** min(_MOST_POWER, max(_LEAST_POWER, power))
    if least >= 1:
        return [1.0, max(2.0, reach)]
    return [-reach if least < 0 else 0.0, reach if most > 0 else 0.0]


def _storages_of_modules() -> set[int]:
    """Weights may be integers too, as quantised ones are."""
    modules = [value for value in gc.get_objects() if issubclass(type(value), torch.nn.Module)]
    return {
        tensor.untyped_storage().data_ptr()
        for module in modules
        for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False))
        if type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    }

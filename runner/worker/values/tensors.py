"""PyTorch's tensors: dense, sparse, quantised and nested."""

from __future__ import annotations

import ctypes
import re
from contextlib import suppress
from typing import Any

import torch

from .kind import Dense, Form, Guard, ValueKind
from .sparse import MOST_DENSE

_TRAVELS = re.compile(r"bool|u?int(8|16|32|64)|b?float(16|32|64)|complex(64|128)")


class Tensor(ValueKind):
    is_self_contained = True

    def guards(self, value: Any) -> list[Guard]:
        if _is_sparse(value):
            return [_SparseGuard(value)]
        if not _is_dense(value):
            return []
        is_trained = value.is_leaf and value.requires_grad
        return [_TensorGuard(value), *([_GradGuard(value)] if is_trained else [])]

    def form(self, value: Any) -> Form:
        if _is_dense(value):
            return Form("array" if value.dim() else "number", _dense(value))
        if _is_sparse(value):
            return _sparse_form(value.detach())
        if getattr(value, "is_quantized", False):
            items = [(".dtype", value.dtype), (".dequantize()", value.dequantize())]
            return Form("quantised tensor", items=items)
        if getattr(value, "is_nested", False):
            return Form("nested tensor", items=[(".unbind()", list(value.unbind()))])
        return self.form(value.to_dense()) if value.is_mkldnn else super().form(value)

    def converted(self, value: Any, precision: str) -> Any:
        dtype = getattr(torch, precision)
        if value.is_complex():
            dtype = torch.complex128 if precision == "float64" else torch.complex64
        elif not value.is_floating_point():
            return value
        return value.detach().to(dtype, copy=True).requires_grad_(value.requires_grad)

    def assign(self, target: Any, source: Any) -> None:
        if _is_dense(target) and isinstance(source, torch.Tensor) and target.shape == source.shape:
            with suppress(RuntimeError):  # Its elements overlap.
                target.data.copy_(source.data)

    def from_dense(self, dense: Dense) -> Any:
        tensor = _on_host(dense.shape, dense.dtype)
        memory_of(tensor)[:] = dense.data
        return tensor


def memory_of(tensor: Any) -> memoryview:
    """Of a contiguous tensor in host memory."""
    size = tensor.numel() * tensor.element_size()
    data: Any = (ctypes.c_ubyte * size).from_address(tensor.data_ptr())
    data.owner = tensor  # The tensor lives for as long as the view does.
    return memoryview(data).cast("B") if size else memoryview(bytearray())


def dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).rpartition(".")[2]


def _on_host(shape: Any, dtype: str) -> Any:
    dtype = dtype.replace("bfloat16", "float32")
    return torch.empty(tuple(shape), dtype=getattr(torch, dtype), device="cpu")


def _dense(tensor: Any) -> Dense | None:
    dtype = dtype_name(tensor)
    dtype = "float32" if dtype.startswith("float8") else dtype
    if not _TRAVELS.fullmatch(dtype):
        return None
    copy = _on_host(tensor.shape, dtype).copy_(tensor.detach())
    return Dense(list(tensor.shape), dtype, memory_of(copy))


def _is_dense(tensor: Any) -> bool:
    """Whether it has plain numbers at strides. A lazy module's weights have none yet."""
    if tensor.layout != torch.strided or type(tensor).__name__.startswith("Uninitialized"):
        return False
    return not any(getattr(tensor, f"is_{odd}", False) for odd in ("quantized", "nested", "meta"))


def _is_sparse(tensor: Any) -> bool:
    return "sparse" in str(tensor.layout)


def _sparse_form(tensor: Any) -> Form:
    if tensor.shape.numel() <= MOST_DENSE:
        return Form("sparse tensor", items=[(".to_dense()", tensor.to_dense())])
    entries = (tensor if tensor.is_sparse else tensor.to_sparse()).coalesce()
    indices, values = entries.indices(), entries.values()
    kept = values.ne(0).flatten(1).any(1) if values.dim() > 1 else values.ne(0)
    stored = [(".indices()", indices[:, kept]), (".values()", values[kept])]
    return Form("sparse tensor", items=[(".shape", tuple(tensor.shape)), *stored])


def _differ(now: Any, before: Any) -> bool:
    if now.is_floating_point() and now.element_size() <= 2:  # Not every release compares these.
        now, before = now.float(), before.float()
    if torch.equal(now, before):
        return False
    return not ((now == before) | ((now != now) & (before != before))).all()  # NaN stays NaN.


class _TensorGuard(Guard):
    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor
        self._alias = tensor.data
        # In memory order copies are fast, and without broadcast dimensions they are allowed.
        dims = sorted((-s, n) for n, s in zip(tensor.shape, tensor.stride()) if s or not n)
        self._cells = self._alias.as_strided([n for _, n in dims], [-s for s, _ in dims])
        self._pristine = self._cells.clone()

    def _moved(self) -> bool:
        now, before = ((t.shape, t.stride(), t.data_ptr()) for t in (self._tensor, self._alias))
        return now != before

    def changed(self) -> bool:
        return self._moved() or _differ(self._cells, self._pristine)

    def restore(self) -> None:
        self._cells.copy_(self._pristine)
        if self._moved():
            self._tensor.data = self._alias


class _SparseGuard(Guard):
    def __init__(self, tensor: Any) -> None:
        self._tensor, self._pristine = tensor, tensor.detach().clone()
        self._version = tensor._version

    def changed(self) -> bool:
        return bool(self._tensor._version != self._version)

    def restore(self) -> None:
        with torch.no_grad():
            self._tensor.copy_(self._pristine)
        self._version = self._tensor._version


class _GradGuard(Guard):
    """A second backward would otherwise add to the gradients of the first."""

    label = ".grad"

    def __init__(self, leaf: Any) -> None:
        self._leaf, self._grad = leaf, leaf.grad
        self._of_grad = [] if leaf.grad is None else Tensor().guards(leaf.grad)

    def changed(self) -> bool:
        return self._leaf.grad is not self._grad or any(g.changed() for g in self._of_grad)

    def restore(self) -> None:
        self._leaf.grad = self._grad
        for guard in self._of_grad:
            guard.restore()

    def current(self) -> Any:
        return self._leaf.grad

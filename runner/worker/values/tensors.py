"""PyTorch's tensors: dense, sparse, quantised and nested."""

from __future__ import annotations

import ctypes
import re
from contextlib import suppress
from typing import Any

import torch

from .growth import LONGER, VALUE, WIDER, Growth, Rank, Way, call
from .kind import Dense, Form, Guard, ValueKind
from .sparse import MOST_DENSE

_TRAVELS = re.compile(r"bool|u?int(8|16|32|64)|b?float(16|32|64)|complex(64|128)")


class Tensor(ValueKind):
    is_self_contained = True

    def guards(self, value: Any) -> list[Guard]:
        if _is_sparse(value):
            return [_sparse_guard(value)]
        if not _is_dense(value):
            return []
        is_trained = value.is_leaf and value.requires_grad
        return [_dense_guard(value), _grad_guard(value)] if is_trained else [_dense_guard(value)]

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

    def growth(self, value: Any) -> Growth | None:
        if not (_is_dense(value) and value.dim() and value.numel()):
            return None
        axes = {LONGER: ("rows", 0), WIDER: ("columns", -1)}
        axes = axes if value.dim() > 1 else {LONGER: ("length", 0)}
        sizes = {feature: value.shape[dim] for feature, dim in axes.values()}
        ways = {way: Way(call(tiled, dim), (feature,)) for way, (feature, dim) in axes.items()}
        changes = {"float64": f"{VALUE}.double()"} if value.dtype == torch.float32 else {}
        return Growth(Rank.ARRAY, sizes, ways, changes, globals())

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


def tiled(tensor: Any, size: int, dim: int) -> Any:
    return tensor.index_select(dim, torch.arange(size) % tensor.shape[dim])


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


def _dense_guard(tensor: Any) -> Guard:
    alias = tensor.data
    # In memory order copies are fast, and without broadcast dimensions they are allowed.
    dims = [(step, size) for step, size in zip(tensor.stride(), tensor.shape) if step or not size]
    dims.sort(reverse=True)
    cells = alias.as_strided([size for _, size in dims], [step for step, _ in dims])
    pristine = cells.clone()

    def has_moved() -> bool:
        now, before = ((view.shape, view.stride(), view.data_ptr()) for view in (tensor, alias))
        return now != before

    def restore() -> None:
        cells.copy_(pristine)
        if has_moved():
            tensor.data = alias

    return Guard(lambda: has_moved() or _differ(cells, pristine), restore)


def _sparse_guard(tensor: Any) -> Guard:
    pristine, version = tensor.detach().clone(), tensor._version

    def restore() -> None:
        nonlocal version
        with torch.no_grad():
            tensor.copy_(pristine)
        version = tensor._version

    return Guard(lambda: tensor._version != version, restore)


def _grad_guard(leaf: Any) -> Guard:
    """A second backward would otherwise add to the gradients of the first."""
    grad = leaf.grad
    of_grad = [] if grad is None else Tensor().guards(grad)

    def changed() -> bool:
        return leaf.grad is not grad or any(guard.changed() for guard in of_grad)

    def restore() -> None:
        leaf.grad = grad
        for guard in of_grad:
            guard.restore()

    return Guard(changed, restore, apart=(".grad", lambda: leaf.grad))

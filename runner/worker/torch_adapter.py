"""PyTorch, from 1.5 on, as the library under test."""

from __future__ import annotations

import copy
import ctypes
import re
import sys
from contextlib import suppress
from functools import partial
from typing import Any, Callable, Sequence

import torch

from . import cpu_cache
from .cpu_clock import CpuClock
from .library import Clock, Guard
from .memory import resident_peak
from .messages import CallProfile, LibraryBuild

# As Triton's do_bench: several times the largest L2.
_FLUSH_BYTES = 256 * 2**20


class TorchAdapter:
    def __init__(self, threads: int) -> None:
        torch.set_num_threads(threads)
        self.names = {"torch": torch, "F": torch.nn.functional}
        self.clock: Clock = CpuClock(threads)
        self._device = "cpu"
        self._flush_buffer: Any = None

    def describe(self) -> LibraryBuild:
        shown, _, settings = torch.__config__.show().partition("Build settings:")
        config = dict(re.findall(r"(\w+)=(.*?)(?:, (?=\w+=)|,?\s*$)", settings))
        for line in shown.splitlines()[1:]:
            # Such as "  - GCC 13.3" and "  - CPU capability usage: AVX2".
            named = re.match(r"\s*- (\D+?):? (v?\d.*|(?<=: ).*)", line)
            if named:
                config[named[1]] = named[2]
        config["CUDA"] = torch.version.cuda or "none"
        return LibraryBuild(
            version=str(torch.__version__),
            file=torch.__file__,
            commit=getattr(torch.version, "git_version", ""),
            debug=bool(torch.version.debug),
            blas=(config.get("BLAS_INFO") or config.get("BLAS", "")).lower(),
            config=config,
        )

    def threads(self) -> int | None:
        return int(torch.get_num_threads())

    def open_gpu(self) -> str:
        from .cuda_clock import CudaClock

        build = f"torch {torch.__version__}"
        if not torch.version.cuda:
            raise RuntimeError(f"{build} was built without CUDA")
        if not torch.cuda.is_available():
            raise RuntimeError(f"{build}, built for CUDA {torch.version.cuda}, finds no usable GPU")
        card = torch.cuda.get_device_properties(0)
        # Asked first, because an old build compiles for many minutes before it fails.
        if card.major >= 8 and int(torch.version.cuda.split(".")[0]) < 11:
            raise RuntimeError(
                f"{build}, built for CUDA {torch.version.cuda}, has no kernels for {card.name}"
            )
        try:
            torch.ones(1, device="cuda").item()
        except RuntimeError as error:
            raise RuntimeError(f"{build} cannot run a kernel on {card.name}: {error}") from None
        self._device = "cuda"
        self.clock = CudaClock()
        return str(getattr(card, "uuid", ""))

    def flush_cache(self) -> None:
        if self._device == "cpu":
            cpu_cache.flush()
            return
        if self._flush_buffer is None:
            self._flush_buffer = torch.empty(_FLUSH_BYTES, dtype=torch.int8, device="cuda")
        self._flush_buffer.zero_()

    def empty(self, dtype: str, count: int) -> Any:
        return torch.empty(count, dtype=getattr(torch, dtype), device="cpu")

    def memory(self, flat: Any) -> memoryview:
        size = flat.numel() * flat.element_size()
        data: Any = (ctypes.c_ubyte * size).from_address(flat.data_ptr())
        data.owner = flat  # The tensor lives for as long as the view does.
        return memoryview(data).cast("B") if size else memoryview(b"")

    def place(self, flat: Any, shape: Sequence[int], strides: Sequence[int], extent: int) -> Any:
        flat = flat.to(self._device)
        if extent == flat.numel():
            return flat
        on_host = self._device == "cpu"
        storage = self.empty(_dtype_name(flat), extent) if on_host else flat.new_empty(extent)
        storage.as_strided(shape, strides).copy_(flat.view(shape))
        return storage

    def zeros(self, dtype: str, extent: int) -> Any:
        return torch.zeros(extent, dtype=getattr(torch, dtype), device=self._device)

    def view(self, storage: Any, shape: Sequence[int], strides: Sequence[int], grad: bool) -> Any:
        return storage.as_strided(shape, strides).detach().requires_grad_(grad)

    def overwrite(
        self, array: Any, flat: Any, shape: Sequence[int], strides: Sequence[int]
    ) -> None:
        # Through `data`, so that a graph that the set-up built can still be differentiated.
        array.data.as_strided(shape, strides).copy_(flat.view(shape))

    def assign(self, target: Any, array: Any) -> None:
        if _is_dense(target) and target.shape == array.shape:
            with suppress(RuntimeError):  # Its elements overlap.
                target.data.copy_(array.data)

    def converted(self, value: Any, precision: str) -> Any:
        dtype = getattr(torch, precision)
        if isinstance(value, torch.nn.Module):
            return copy.deepcopy(value).to(dtype)
        if isinstance(value, torch.Tensor) and value.is_complex():
            dtype = torch.complex128 if precision == "float64" else torch.complex64
        elif not (isinstance(value, torch.Tensor) and value.is_floating_point()):
            return value
        return value.detach().to(dtype, copy=True).requires_grad_(value.requires_grad)

    def guards(self, value: Any) -> dict[str, Guard]:
        if isinstance(value, torch.nn.Module):
            return {f".{name}.grad": _GradGuard(each) for name, each in value.named_parameters()}
        guards: dict[str, Guard] = {"": _TensorGuard(value)} if _is_dense(value) else {}
        if guards and value.is_leaf and value.requires_grad:
            guards[".grad"] = _GradGuard(value)
        return guards

    def snapshot(self, value: Any) -> list[Callable[[], object]]:
        if isinstance(value, torch.nn.Module):
            # Lazy modules make their parameters in the first call.
            lazy = getattr(torch.nn.parameter, "UninitializedTensorMixin", ())
            own = (e for e in (*value.parameters(), *value.buffers()) if not isinstance(e, lazy))
            modes = [partial(setattr, e, "training", e.training) for e in value.modules()]
            return [*modes, *(undo for each in own for undo in self.snapshot(each))]
        if isinstance(value, torch.optim.Optimizer):
            state = copy.deepcopy(value.state_dict())
            return [lambda: value.load_state_dict(copy.deepcopy(state))]
        if isinstance(value, torch.Generator):
            return [partial(value.set_state, value.get_state())]
        if not _is_dense(value):
            return []
        gradient = [_GradGuard(value).restore, *self.snapshot(value.grad)] if value.is_leaf else []
        return [_TensorGuard(value).restore, *gradient]

    def soil(self, size: int, byte: int, blocks: int) -> None:
        [torch.full([size], byte, dtype=torch.uint8, device=self._device) for _ in range(blocks)]

    def seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self._device == "cuda":
            torch.cuda.manual_seed(seed)

    def is_serial(self) -> bool:
        return self._device == "cpu" and self.threads() == 1

    def export(self, value: Any) -> tuple[list[int], str, memoryview] | None:
        if not _is_dense(value):
            return None
        dtype = _dtype_name(value)
        if not re.fullmatch(r"bool|u?int(8|16|32|64)|b?float(16|32|64)|complex(64|128)", dtype):
            return None
        dense = self.empty("float32" if dtype == "bfloat16" else dtype, value.numel())
        dense.view(value.shape).copy_(value.detach())
        return list(value.shape), dtype, self.memory(dense)

    def allocated_peak(self, call: Callable[[], None]) -> int:
        from .torch_memory import peak_on_cpu, peak_on_gpu

        return peak_on_gpu(call) if self._device == "cuda" else peak_on_cpu(call)

    def resident_peak(self, call: Callable[[], None]) -> int:
        return 0 if self._device == "cuda" else resident_peak(call)

    def profile(self, call: Callable[[], None]) -> CallProfile:
        from .torch_profile import profile

        return profile(call, self._device == "cuda")

    def free(self) -> None:
        if self._device == "cuda":
            self._flush_buffer = None
            torch.cuda.empty_cache()

    def reset(self) -> None:
        # Past its recompile limit, Dynamo would silently run the next shapes eagerly.
        if "torch._dynamo" in sys.modules:
            torch._dynamo.reset()
        self.seed(0)


def _is_dense(value: Any) -> bool:
    """Whether it is a tensor with plain numbers at strides."""
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return False
    return not any(getattr(value, f"is_{e}", False) for e in ("quantized", "nested", "meta"))


def _dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).rpartition(".")[2]


class _TensorGuard:
    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor
        self._alias = tensor.data
        # In memory order copies are fast, and without broadcast dimensions they are allowed.
        dims = sorted((-s, n) for n, s in zip(tensor.shape, tensor.stride()) if s or not n)
        self._cells = self._alias.as_strided([n for _, n in dims], [-s for s, _ in dims])
        self._pristine = self._cells.clone()

    def _reshaped(self) -> bool:
        now, before = self._tensor, self._alias
        return bool(now.shape != before.shape or now.stride() != before.stride())

    def changed(self) -> bool:
        now, before = self._cells, self._pristine
        if now.dtype in (torch.float16, torch.bfloat16):  # Old releases cannot compare these.
            now, before = now.float(), before.float()
        if self._reshaped():
            return True
        if torch.equal(now, before):
            return False
        return not ((now == before) | ((now != now) & (before != before))).all()  # NaN stays NaN.

    def restore(self) -> None:
        self._cells.copy_(self._pristine)
        if self._reshaped():
            self._tensor.data = self._alias

    def current(self) -> Any:
        return self._tensor


class _GradGuard:
    """A second backward would otherwise add to the gradients of the first."""

    def __init__(self, leaf: Any) -> None:
        self._leaf = leaf
        self._had_none = leaf.grad is None

    def changed(self) -> bool:
        return self._had_none and self._leaf.grad is not None

    def restore(self) -> None:
        if self._had_none:
            self._leaf.grad = None

    def current(self) -> Any:
        return self._leaf.grad

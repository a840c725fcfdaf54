"""PyTorch, from 1.5 on, as the library under test."""

from __future__ import annotations

import re
import sys
from typing import Any, Callable, Sequence

import torch

from ..gauges import cpu_cache
from ..gauges.cpu_clock import CpuClock
from ..gauges.memory import resident_peak
from ..values.tensors import dtype_name, memory_of
from ..wire.messages import CallProfile, LibraryBuild
from .library import Arrays, Clock

# As Triton's do_bench: several times the largest L2.
_FLUSH_BYTES = 256 * 2**20


class TorchAdapter:
    def __init__(self, threads: int) -> None:
        torch.set_num_threads(threads)
        self.names = {"torch": torch, "F": torch.nn.functional}
        self.clock: Clock = CpuClock(threads)
        self._device = "cpu"
        self.arrays: Arrays = TorchArrays("cpu")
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
        from ..gauges.cuda_clock import CudaClock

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
        self.clock, self.arrays = CudaClock(), TorchArrays("cuda")
        return str(getattr(card, "uuid", ""))

    def flush_cache(self) -> None:
        if self._device == "cpu":
            cpu_cache.flush()
            return
        if self._flush_buffer is None:
            self._flush_buffer = torch.empty(_FLUSH_BYTES, dtype=torch.int8, device="cuda")
        self._flush_buffer.zero_()

    def seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self._device == "cuda":
            torch.cuda.manual_seed(seed)

    def allocated_peak(self, call: Callable[[], None]) -> int:
        from ..gauges.torch_memory import peak_on_cpu, peak_on_gpu

        return peak_on_gpu(call) if self._device == "cuda" else peak_on_cpu(call)

    def resident_peak(self, call: Callable[[], None]) -> int:
        return 0 if self._device == "cuda" else resident_peak(call)

    def profile(self, call: Callable[[], None]) -> CallProfile:
        from ..gauges.torch_profile import profile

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


class TorchArrays:
    def __init__(self, device: str) -> None:
        self._device = device

    def empty(self, dtype: str, count: int) -> Any:
        return torch.empty(count, dtype=getattr(torch, dtype), device="cpu")

    def memory(self, flat: Any) -> memoryview:
        return memory_of(flat)

    def place(self, flat: Any, shape: Sequence[int], strides: Sequence[int], extent: int) -> Any:
        flat = flat.to(self._device)
        if extent == flat.numel():
            return flat
        on_host = self._device == "cpu"
        storage = self.empty(dtype_name(flat), extent) if on_host else flat.new_empty(extent)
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

    def soil(self, size: int, byte: int, blocks: int) -> None:
        [torch.full([size], byte, dtype=torch.uint8, device=self._device) for _ in range(blocks)]

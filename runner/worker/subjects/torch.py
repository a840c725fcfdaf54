"""PyTorch, from 1.5 on, as the library under test."""

from __future__ import annotations

import re
import sys
from collections import Counter, defaultdict
from itertools import accumulate
from typing import Any, Callable, Sequence

import torch

from ..values.tensors import memory_of
from ..wire.messages import CallProfile, LibraryBuild
from .subject import Subject

# As Triton's do_bench: several times the largest L2.
_FLUSH_BYTES = 256 * 2**20


class TorchArrays:
    device = "cpu"

    def empty(self, dtype: str, count: int, on_device: bool = False) -> Any:
        device = self.device if on_device else "cpu"
        return torch.empty(count, dtype=getattr(torch, dtype), device=device)

    def memory(self, flat: Any) -> memoryview:
        return memory_of(flat)

    def moved(self, flat: Any) -> Any:
        return flat.to(self.device)

    def view(self, flat: Any, shape: Sequence[int], strides: Sequence[int], grad: bool) -> Any:
        return flat.as_strided(shape, strides).detach().requires_grad_(grad)

    def write(self, array: Any, flat: Any, shape: Sequence[int], strides: Sequence[int]) -> None:
        # Through `data`, so that a graph that the set-up built can still be differentiated.
        array.data.as_strided(shape, strides).copy_(flat.view(shape))


class TorchSubject(Subject):
    arrays = TorchArrays()

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        torch.set_num_threads(threads)
        self.names = {"torch": torch, "F": torch.nn.functional}
        self._on_gpu = False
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
        has_recent_ptx = "code=compute_7" in torch.__config__.show()
        if card.major >= 8 and int(torch.version.cuda.split(".")[0]) < 11 and not has_recent_ptx:
            raise RuntimeError(
                f"{build}, built for CUDA {torch.version.cuda}, has no kernels for {card.name}"
            )
        try:
            torch.ones(1, device="cuda").item()
        except RuntimeError as error:
            raise RuntimeError(f"{build} cannot run a kernel on {card.name}: {error}") from None
        self._on_gpu, self.clock, self.arrays.device = True, CudaClock(), "cuda"
        return str(getattr(card, "uuid", ""))

    def flush_cache(self) -> None:
        if not self._on_gpu:
            super().flush_cache()
            return
        if self._flush_buffer is None:
            self._flush_buffer = self.arrays.empty("int8", _FLUSH_BYTES, on_device=True)
        self._flush_buffer.zero_()

    def seed(self, seed: int) -> None:
        super().seed(seed)
        torch.default_generator.manual_seed(seed)
        if self._on_gpu:
            torch.cuda.manual_seed(seed)

    def reset(self) -> None:
        # Past its recompile limit, Dynamo would silently run the next shapes eagerly.
        if "torch._dynamo" in sys.modules:
            torch._dynamo.reset()
            torch._dynamo.utils.counters.clear()
        if self._on_gpu:
            self._flush_buffer = None
            torch.cuda.empty_cache()
        super().reset()

    def filled_block(self, size: int, byte: int) -> object:
        return self.arrays.empty("uint8", size, on_device=True).fill_(byte)

    def allocated_peak(self, call: Callable[[], None]) -> int:
        if self._on_gpu:
            return _peak_on_gpu(call)
        # The CPU allocator reports only to the profiler, and in early releases to no one.
        if not hasattr(getattr(torch.autograd, "_KinetoEvent", None), "nbytes"):
            return super().allocated_peak(call)
        with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as trace:
            of_python = super().allocated_peak(call)
        events = trace.kineto_results.events()
        sizes = [event.nbytes() for event in events if event.name() == "[memory]"]
        return int(max([of_python, *accumulate(sizes)]))

    def resident_peak(self, call: Callable[[], None]) -> int:
        return 0 if self._on_gpu else super().resident_peak(call)

    def bytes_on_device(self) -> int:
        return int(torch.cuda.memory_allocated()) if self._on_gpu else 0

    def profile(self, call: Callable[[], None]) -> CallProfile:
        # The old profiler sees no kernels, but every release has it.
        modern = self._on_gpu and hasattr(torch, "profiler")
        with (torch.profiler.profile if modern else torch.autograd.profiler.profile)() as profiler:
            call()
            if self._on_gpu:
                torch.cuda.synchronize()
        operators: Counter[str] = Counter()
        kernels: Counter[str] = Counter()
        seconds: dict[str, float] = defaultdict(float)
        for event in profiler.events() if modern else profiler.function_events:
            if str(getattr(event, "device_type", "")).endswith("CUDA"):
                kernels[event.name] += 1
                seconds[event.name] += event.time_range.elapsed_us() / 1e6
            elif event.name.startswith("## "):  # A compiled graph, by a hash of its code.
                continue
            elif not modern or event.name.startswith("aten::"):
                operators[event.name.replace("aten::", "")] += 1  # Before 1.7 there is no prefix.
        return CallProfile(operators, kernels, kernel_seconds=seconds)


def _peak_on_gpu(call: Callable[[], None]) -> int:
    """What was asked for, where that is known. What was given depends on the blocks in stock."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_stats()
    kind = "requested_bytes" if "requested_bytes.all.peak" in before else "allocated_bytes"
    call()
    return int(torch.cuda.memory_stats()[f"{kind}.all.peak"] - before[f"{kind}.all.current"])

"""Which ATen operators and CUDA kernels a call runs."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Callable

import torch

from ..wire.messages import CallProfile


def profile(call: Callable[[], None], on_gpu: bool) -> CallProfile:
    # The old profiler sees no kernels, but every release has it.
    modern = on_gpu and hasattr(torch, "profiler")
    with (torch.profiler.profile if modern else torch.autograd.profiler.profile)() as profiler:
        call()
        if on_gpu:
            torch.cuda.synchronize()
    operators: Counter[str] = Counter()
    kernels: Counter[str] = Counter()
    seconds: dict[str, float] = defaultdict(float)
    for event in profiler.events() if modern else profiler.function_events:
        if str(getattr(event, "device_type", "")).endswith("CUDA"):
            kernels[event.name] += 1
            seconds[event.name] += event.time_range.elapsed_us() / 1e6
        elif not modern or event.name.startswith("aten::"):
            operators[event.name.replace("aten::", "")] += 1  # Before 1.7 there is no prefix.
    return CallProfile(dict(operators), dict(kernels), kernel_seconds=dict(seconds))

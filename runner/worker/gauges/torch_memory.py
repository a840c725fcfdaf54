"""The peak of a call, by the statistics of PyTorch's allocators."""

from __future__ import annotations

from itertools import accumulate
from typing import Callable

import torch

from .memory import traced_peak


def peak_on_gpu(call: Callable[[], None]) -> int:
    """What was asked for, where that is known. What was given depends on the blocks in stock."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_stats()
    kind = "requested_bytes" if "requested_bytes.all.peak" in before else "allocated_bytes"
    call()
    return int(torch.cuda.memory_stats()[f"{kind}.all.peak"] - before[f"{kind}.all.current"])


def peak_on_cpu(call: Callable[[], None]) -> int:
    """The CPU allocator reports only to the profiler, and in early releases to no one."""
    if not hasattr(getattr(torch.autograd, "_KinetoEvent", None), "nbytes"):
        return traced_peak(call)
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as trace:
        of_python = traced_peak(call)
    sizes = [each.nbytes() for each in trace.kineto_results.events() if each.name() == "[memory]"]
    return int(max([of_python, *accumulate(sizes)]))

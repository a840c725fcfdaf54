"""What bears on a step's speed beside its calls, as it is after the step has run."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable

from ..gauges.compiler import compilation
from ..subjects.subject import Subject
from ..wire.messages import StepState

_OPENMP = re.compile(r"/.*/(lib(?:gomp|iomp5|omp))[-.].*")
_DEFAULTS: dict[str, Callable[[Any], object]] = {
    "default dtype": lambda torch: torch.get_default_dtype(),
    "float32 matmul precision": lambda torch: torch.get_float32_matmul_precision(),
    "deterministic algorithms": lambda torch: torch.are_deterministic_algorithms_enabled(),
    "anomaly detection": lambda torch: torch.is_anomaly_enabled(),
    "gradients enabled": lambda torch: torch.is_grad_enabled(),
    "oneDNN enabled": lambda torch: torch.backends.mkldnn.enabled,
    "denormals flushed": lambda torch: not (torch.tensor(1e-38, device="cpu") * 0.01).item(),
    "attention fast path": lambda torch: torch.backends.mha.get_fastpath_enabled(),
    "flash attention": lambda torch: torch.backends.cuda.flash_sdp_enabled(),
}
_GPU_DEFAULTS: dict[str, Callable[[Any], object]] = {
    "TF32 in matrix products": lambda torch: torch.backends.cuda.matmul.allow_tf32,
    "TF32 in convolutions": lambda torch: torch.backends.cudnn.allow_tf32,
    "float16 reductions in matrix products": (
        lambda torch: torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction
    ),
    "cuDNN enabled": lambda torch: torch.backends.cudnn.enabled,
    "cuDNN benchmark mode": lambda torch: torch.backends.cudnn.benchmark,
    "cuDNN deterministic": lambda torch: torch.backends.cudnn.deterministic,
    "memory-efficient attention": lambda torch: torch.backends.cuda.mem_efficient_sdp_enabled(),
    "cuDNN attention": lambda torch: torch.backends.cuda.cudnn_sdp_enabled(),
}


def step_state(subject: Subject, on_gpu: bool, replaced: list[str]) -> StepState:
    defaults = {}
    if "torch" in subject.names:
        for name, read in {**_DEFAULTS, **(_GPU_DEFAULTS if on_gpu else {})}.items():
            with suppress(AttributeError, RuntimeError):  # This release has no such switch.
                defaults[name] = str(read(subject.names["torch"]))
    return StepState(subject.threads(), _openmp_runtimes(), defaults, *compilation(), replaced)


def _openmp_runtimes() -> list[str]:
    """One name for each copy that is loaded."""
    with suppress(OSError):
        maps = Path("/proc/self/maps").read_text(errors="replace")
        return sorted({found[0]: found[1] for found in _OPENMP.finditer(maps)}.values())
    return []

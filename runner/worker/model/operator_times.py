"""How long each operator takes inside a real step.

The profiler only watches, whereas a dispatch mode would turn fast paths and compilation off. Its
raw events are read, since building its table of them takes longer than most steps.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from functools import lru_cache
from typing import Any, Callable, Iterator, NamedTuple

import torch

from ..gauges.cpu_clock import CpuClock
from ..wire.messages import COMPILED, OperatorTimes

_OPERATOR = re.compile(r"\w+::\w+")
_COMPILED_GRAPH = re.compile(r"## Call CompiledFxGraph|CompiledFunction")


class _Span(NamedTuple):
    """`owner` gets its time, which for an `opaque` one includes that of all that it calls."""

    end: int
    owner: str | None
    opaque: bool


def time_operators(step: Callable[[], None], on_gpu: bool) -> OperatorTimes:
    def run(_: int) -> None:
        step()
        if on_gpu:
            torch.cuda.synchronize()

    clock = CpuClock(torch.get_num_threads())
    with _profiler(on_gpu) as profiler:
        reading = clock.time(run, 1)
    # The step's own time leaves out what other processes took of its core, and events do not.
    kept = 1.0 if on_gpu or reading.cpu is None else min(1.0, reading.cpu / reading.wall)
    events = profiler.kineto_results.events()
    calls: Counter[str] = Counter()
    host: dict[str | None, float] = defaultdict(float)
    owners = {}
    for event, length, parent, span in _nested(events):
        host[span.owner] += length / 1e9
        host[parent and parent.owner] -= length / 1e9
        owners[event.correlation_id()] = span.owner
        if span.owner and not (parent and (parent.opaque or parent.owner == span.owner)):
            calls[span.owner] += 1
    device: dict[str | None, float] = defaultdict(float)
    for event in events if on_gpu else ():
        if str(event.device_type()).endswith("CUDA") and not _is_annotation(event):
            device[owners.get(event.linked_correlation_id())] += _times(event)[1] / 1e9
    return OperatorTimes(
        kept * reading.wall,
        dict(calls),
        {name: kept * host[name] for name in calls},
        {name: device[name] for name in calls if on_gpu},
    )


def operator_name(qualified: str) -> str:
    """`addmm` for `aten::addmm`, and `mylib.op` for another namespace's."""
    return re.sub("^aten::", "", qualified).replace("::", ".")


@lru_cache(maxsize=None)
def is_composite(name: str, overload: str) -> bool:
    """Whether it only calls other operators, as `linear` does."""
    whole, has = f"{name}.{overload}".rstrip("."), torch._C._dispatch_has_kernel_for_dispatch_key
    return bool(
        torch._C._dispatch_has_kernel(whole)
        and has(whole, "CompositeImplicitAutograd")
        and not (has(whole, "CPU") or has(whole, "CUDA"))
    )


def _profiler(on_gpu: bool) -> Any:
    profile = torch.autograd.profiler.profile
    if on_gpu and "use_cuda" in profile.__init__.__code__.co_varnames:
        return profile(use_kineto=True, use_cuda=True)
    return profile(use_kineto=True, **({"use_device": "cuda"} if on_gpu else {}))


def _nested(events: list[Any]) -> Iterator[tuple[Any, int, _Span | None, _Span]]:
    """The host's events, each with its nanoseconds, its parent's span and its own."""
    by_thread = defaultdict(list)
    for event in events:
        if str(event.device_type()).endswith("CPU") and not event.linked_correlation_id():
            by_thread[event.start_thread_id()].append((*_times(event), event))
    for own in by_thread.values():
        stack: list[_Span] = []
        for start, length, event in sorted(own, key=lambda timed: (timed[0], -timed[1])):
            while stack and stack[-1].end <= start:
                stack.pop()
            parent = stack[-1] if stack else None
            owner, opaque = _role(event.name())
            if parent and (parent.opaque or not owner):
                owner, opaque = parent.owner, parent.opaque
            stack.append(_Span(start + length, owner, opaque))
            yield event, length, parent, stack[-1]


@lru_cache(maxsize=None)
def _role(event: str) -> tuple[str | None, bool]:
    """Its own owner, and whether that is opaque. An event does not say which overload it ran."""
    if _COMPILED_GRAPH.match(event):
        return COMPILED, False
    schemas = _OPERATOR.fullmatch(event) and torch._C._jit_get_schemas_for_operator(event)
    if not schemas or event.startswith(("profiler::", "prim::")):
        return None, False
    overloads = [
        schema.overload_name
        for schema in schemas
        if torch._C._dispatch_has_kernel(f"{event}.{schema.overload_name}".rstrip("."))
        if not any(argument.is_out for argument in schema.arguments)
    ]
    is_opaque = not overloads or not all(is_composite(event, overload) for overload in overloads)
    return operator_name(event), is_opaque


def _times(event: Any) -> tuple[int, int]:
    """Its start and its length, in nanoseconds. Before PyTorch 2.4 they are whole microseconds."""
    if hasattr(event, "start_ns"):
        return event.start_ns(), event.duration_ns()
    return 1000 * event.start_us(), 1000 * event.duration_us()


def _is_annotation(event: Any) -> bool:
    """A range that the profiler draws on the GPU's timeline, around kernels."""
    return bool(getattr(event, "is_user_annotation", bool)())

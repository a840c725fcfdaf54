"""Profiles one case on one side, apart from its timing."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from operator import itemgetter
from pathlib import Path

from analysis.runs.cases import Case
from analysis.runs.metrics import Metric, Peaks
from analysis.runs.records import NativeFunction, Profile
from runner.timing.input_bytes import InputBytes
from runner.timing.native_names import function_name, kernel_name, library_name
from runner.timing.pair import CaseFailed, Pair
from runner.timing.symbols import symbols_at
from runner.worker.main import Worker
from runner.worker.messages import CodeSamples

# Where the sampler finds itself, as it pauses and resumes.
_SAMPLERS_OWN = ("timer_settime", "setitimer")


def profile(pair: Pair, side: str, case: Case, inputs: InputBytes) -> Profile:
    pair.load(case, inputs, guard=True, sides=[side])
    pair.ask([side], Worker.first_call, keep=False)
    # Sampling comes first, since measuring memory disturbs the heap.
    is_sampled = case.device == "cpu" and case.metric is Metric.TIME
    samples = _by_function(_sample(pair, side)) if is_sampled else Counter()
    call = pair.ask([side], Worker.profile)[side]
    kernels: dict[tuple[str, str], float] = defaultdict(float)
    for kernel, seconds in call.kernel_seconds.items():
        kernels[kernel_name(kernel), "GPU"] += seconds
    peaks = Peaks((call.allocated,), (call.resident,))
    return Profile(
        call.operators,
        call.kernels,
        int(peaks.typical(peaks.bypasses_allocator)),
        call.page_faults,
        _shares(samples or kernels),
        samples.total(),
        sum(kernels.values()),
    )


def _sample(pair: Pair, side: str) -> CodeSamples:
    """None are taken if the host has no way to, or the statement cannot bear the signals."""
    try:
        return pair.ask([side], Worker.sample)[side]
    except CaseFailed as failed:
        if failed.errors[side].fatal:
            raise
        return CodeSamples({})


def _by_function(samples: CodeSamples) -> Counter[tuple[str, str]]:
    functions: Counter[tuple[str, str]] = Counter()
    for path, counts in filter(itemgetter(1), samples.counts.items()):
        symbols = symbols_at(Path(path), [offset for offset, _ in counts])
        names = {symbol: function_name(symbol) for symbol in set(symbols)}
        for symbol, (_, count) in zip(symbols, counts, strict=True):
            if names[symbol] not in _SAMPLERS_OWN:
                functions[names[symbol], library_name(path)] += count
    return functions


def _shares(amounts: Mapping[tuple[str, str], float]) -> tuple[NativeFunction, ...]:
    total = sum(amounts.values())
    largest_first = sorted(amounts.items(), key=itemgetter(1), reverse=True)
    return tuple(NativeFunction(*key, amount / total) for key, amount in largest_first if amount)

"""Profiles one case on one side, apart from its timing."""

from collections import Counter, defaultdict
from operator import attrgetter, itemgetter
from pathlib import Path

from analysis.runs.cases import Case
from analysis.runs.metrics import Metric, Peaks
from analysis.runs.records import NativeFunction, Profile
from runner.timing.input_bytes import InputBytes
from runner.timing.native_names import function_name, kernel_name, library_name
from runner.timing.pair import CaseFailed, Pair
from runner.timing.symbols import Symbol, symbols_at
from runner.worker.main import Worker
from runner.worker.messages import CodeSamples

# Where the sampler finds itself, as it pauses and resumes.
_SAMPLERS_OWN = ("timer_settime", "setitimer")
# Samples or seconds: by a function's short name and its library, and then by symbol.
_Amounts = dict[tuple[str, str], dict[Symbol, float]]


def profile(pair: Pair, side: str, case: Case, inputs: InputBytes) -> Profile:
    pair.load(case, inputs, guard=True, sides=[side])
    pair.ask([side], Worker.first_call, keep=False)
    # Sampling comes first, since measuring memory disturbs the heap.
    is_sampled = case.device == "cpu" and case.metric is Metric.TIME
    samples = _by_function(_sample(pair, side)) if is_sampled else {}
    call = pair.ask([side], Worker.profile)[side]
    kernels: _Amounts = defaultdict(dict)
    for kernel, seconds in call.kernel_seconds.items():
        kernels[kernel_name(kernel), "GPU"][Symbol(kernel)] = seconds
    peaks = Peaks((call.allocated,), (call.resident,))
    return Profile(
        call.operators,
        call.kernels,
        int(peaks.typical(peaks.bypasses_allocator)),
        call.page_faults,
        _shares(samples or kernels),
        int(_total(samples)),
        _total(kernels),
    )


def _sample(pair: Pair, side: str) -> CodeSamples:
    """None are taken if the host has no way to, or the statement cannot bear the signals."""
    try:
        return pair.ask([side], Worker.sample)[side]
    except CaseFailed as failed:
        if failed.errors[side].fatal:
            raise
        return CodeSamples({})


def _by_function(samples: CodeSamples) -> _Amounts:
    functions: _Amounts = defaultdict(dict)
    for path, counts in filter(itemgetter(1), samples.counts.items()):
        symbols, by_symbol = symbols_at(Path(path), [at for at, _ in counts]), Counter[Symbol]()
        for symbol, (_, count) in zip(symbols, counts, strict=True):
            by_symbol[symbol] += count
        for symbol, count in by_symbol.items():
            if (name := function_name(symbol.name)) not in _SAMPLERS_OWN:
                own = functions[name, library_name(path)]
                own[symbol] = own.get(symbol, 0) + count
    return functions


def _total(amounts: _Amounts) -> float:
    return sum(sum(each.values()) for each in amounts.values())


def _shares(amounts: _Amounts) -> tuple[NativeFunction, ...]:
    total, functions = _total(amounts), []
    for (name, library), own in amounts.items():
        if amount := sum(own.values()):
            busiest = max(own, key=own.__getitem__).addresses
            functions.append(
                NativeFunction(name, library, amount / total, busiest.start, len(busiest))
            )
    return tuple(sorted(functions, key=attrgetter("share"), reverse=True))

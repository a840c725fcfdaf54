"""Profiles one case on each side, apart from its timing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from runner.analysis.runs.cases import Case
from runner.analysis.runs.metrics import gauged_peaks, peak_values
from runner.analysis.runs.records import Diagnosis, NativeFunction, Profile
from runner.explain.native_names import function_name, kernel_name, library_name
from runner.explain.symbols import Symbol, symbols_at
from runner.schedule.pair_pool import PairPool
from runner.sides.input_bytes import InputBytes
from runner.sides.pair import SIDES, CaseFailed, Pair
from runner.worker.loaders.loaded_case import LoadedCase
from runner.worker.main import Worker
from runner.worker.wire.messages import CodeSamples

# Where the sampler finds itself, as it pauses and resumes.
_SAMPLERS_OWN = ("timer_settime", "setitimer")


@dataclass(frozen=True)
class Diagnose:
    """An errand for a slot."""

    case: Case

    @property
    def device(self) -> str:
        return self.case.device

    def run(self, pool: PairPool) -> Diagnosis:
        case, profiles = self.case, {}
        for side in SIDES:
            pair = pool.pair(case.threads, case.metric, [side] if pool.is_exclusive else SIDES)
            profiles[side] = profile(pair, side, case, pool.inputs.get(case))
        return Diagnosis(case.id, **profiles)


def profile(pair: Pair, side: str, case: Case, inputs: InputBytes) -> Profile:
    pair.load(case, inputs, guard=True, sides=[side])
    pair.ask([side], Worker.first_call, keep=False)
    # Sampling comes first, since measuring memory disturbs the heap.
    is_sampled = case.device == "cpu" and case.metric.times_repeated_calls
    samples = _by_symbol(_sample(pair, side)) if is_sampled else Counter()
    call = pair.ask([side], LoadedCase.profile)[side]
    kernels = {(Symbol(name), "GPU"): seconds for name, seconds in call.kernel_seconds.items()}
    peaks = peak_values([call.allocated], [call.resident])
    return Profile(
        call.operators,
        call.kernels,
        int(gauged_peaks(peaks, peaks).amounts[0]),
        call.page_faults,
        _shares(samples, function_name) or _shares(kernels, kernel_name),
        samples.total(),
        sum(kernels.values()),
    )


def _sample(pair: Pair, side: str) -> CodeSamples:
    """None are taken if the host has no way to, or the statement cannot bear the signals."""
    try:
        return pair.ask([side], LoadedCase.sample)[side]
    except CaseFailed as failed:
        if failed.errors[side].fatal:
            raise
        return CodeSamples({})


def _by_symbol(samples: CodeSamples) -> Counter[tuple[Symbol, str]]:
    """With its library."""
    found: Counter[tuple[Symbol, str]] = Counter()
    for path, counts in filter(itemgetter(1), samples.counts.items()):
        symbols = symbols_at(Path(path), [offset for offset, _ in counts])
        for symbol, (_, count) in zip(symbols, counts, strict=True):
            if function_name(symbol.name) not in _SAMPLERS_OWN:
                found[symbol, library_name(path)] += count
    return found


def _shares(
    amounts: Mapping[tuple[Symbol, str], float], shorten: Callable[[str], str]
) -> tuple[NativeFunction, ...]:
    """Symbols with one short name are one function, which lies where the busiest of them does."""
    total, summed, code = sum(amounts.values()), defaultdict[tuple[str, str], float](float), {}
    for (symbol, library), amount in sorted(amounts.items(), key=itemgetter(1)):
        key = shorten(symbol.name), library
        summed[key] += amount
        code[key] = symbol.addresses
    return tuple(
        NativeFunction(*key, amount / total, code[key].start, len(code[key]))
        for key, amount in sorted(summed.items(), key=itemgetter(1), reverse=True)
        if amount
    )

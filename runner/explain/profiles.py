"""Profiles one case on each side, apart from its timing."""

import filecmp
import mmap
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

from runner.analysis.runs.cases import Case
from runner.analysis.runs.manifest import Side
from runner.analysis.runs.metrics import gauged_peaks, peak_values
from runner.analysis.runs.profiles import Diagnosis, NativeFunction, Profile
from runner.explain import python_code
from runner.explain.native_names import function_name, kernel_name, library_name
from runner.explain.symbols import Symbol, symbols_at
from runner.schedule.pair_pool import PairPool
from runner.sides.input_bytes import InputBytes
from runner.sides.machine_code import moved_functions
from runner.sides.pair import SIDES, CaseFailed, Pair
from runner.worker.loaders.loaded_case import LoadedCase
from runner.worker.main import Worker
from runner.worker.wire.messages import CodeSamples, PythonSamples

# Where the sampler finds itself, as it pauses and resumes.
_SAMPLERS_OWN = ("timer_settime", "setitimer")
# From this share of the time, a function is looked for in the other side's library.
_NOTABLE = 0.05
# Seconds for which a pool may spin after earlier work, and for which calls are then watched.
_SPINNING, _WATCHING = 0.25, 0.3
Samples = TypeVar("Samples", CodeSamples, PythonSamples)


@dataclass(frozen=True)
class Diagnose:
    """An errand for a slot. It gets the `builds`, ref's and new's, if the change may be layout."""

    case: Case
    builds: tuple[Side, Side] | None = None

    @property
    def device(self) -> str:
        return self.case.device

    @property
    def threads(self) -> int:
        return self.case.threads

    def run(self, pool: PairPool) -> Diagnosis:
        case, taken = self.case, []
        for side in SIDES:
            pair = pool.pair(case.threads, case.metric, [side] if pool.is_exclusive else SIDES)
            pair.was_profiled = True
            taken.append(_take(pair, side, case, pool.inputs.get(case)))
        ref, new = taken
        python = python_code.joined(ref.python, new.python)
        rebuilt = {
            name: (before, after)
            for name in sorted(ref.libraries.keys() & new.libraries.keys())
            if not _are_alike(before := ref.libraries[name], after := new.libraries[name])
        }
        is_edited = python and any(function.edit for function in python.functions)
        same_calls = bool(self.builds and rebuilt and ref.calls == new.calls and not is_edited)
        same_code = False
        if same_calls and self.builds and (changed := pool.changed_code(*self.builds)):
            pair.ask(["new"], Worker.watch, changed)
            same_calls = same_code = not pair.ask(["new"], Worker.runs_watched_code)["new"]
        moved = _moved(rebuilt, ref, new) if same_calls else {}
        profiles = (
            side.profile(
                {name: paths[1 - index] for name, paths in rebuilt.items()},
                {name: {starts[index] for starts in own} for name, own in moved.items()},
            )
            for index, side in enumerate(taken)
        )
        sameness = same_calls, same_code
        return Diagnosis(case.id, next(profiles), next(profiles), python, (*rebuilt,), *sameness)


@dataclass(frozen=True)
class _Taken:
    """Of one side. `samples` are by symbol and library, and `libraries` has each one's file."""

    counted: Profile
    samples: Counter[tuple[Symbol, str]]
    libraries: dict[str, Path]
    python: PythonSamples

    @property
    def calls(self) -> tuple[object, ...]:
        functions = sorted((code.name, code.calls) for code in self.python.functions)
        return functions, sorted(self.python.built_ins.values())

    def notable(self, library: str) -> list[Symbol]:
        least = _NOTABLE * self.samples.total()
        own = (key for key, count in self.samples.items() if count >= least)
        return [symbol for symbol, its_library in own if its_library == library and symbol.name]

    def profile(self, others: Mapping[str, Path], moved: Mapping[str, set[int]]) -> Profile:
        """`others` are the other side's files of the libraries that differ, and `moved` has the
        addresses of the functions that it has elsewhere."""
        if not (total := self.samples.total()):
            return self.counted
        unique = {
            (function_name(symbol.name), library)
            for library, file in others.items()
            for symbol in self.notable(library)
            if not _mentions(file, symbol.name)
        }
        functions = tuple(
            replace(function, is_unique=(function.name, function.library) in unique)
            for function in _shares(self.samples, function_name)
        )
        in_moved = sum(
            count
            for (symbol, library), count in self.samples.items()
            if symbol.addresses.start in moved.get(library, ())
        )
        return replace(self.counted, functions=functions, samples=total, moved=in_moved / total)


def _take(pair: Pair, side: str, case: Case, inputs: InputBytes) -> _Taken:
    pair.load(case, inputs, guard=True, sides=[side])
    pair.ask([side], Worker.first_call, keep=False)
    # Sampling comes first, since measuring memory disturbs the heap.
    native, python, busy = CodeSamples({}), PythonSamples(), 0.0
    if case.device == "cpu" and case.metric.times_repeated_calls:
        busy = _busy_cores(pair, side)
        native = _sample(pair, side, LoadedCase.sample, native)
        python = _sample(pair, side, LoadedCase.sample_python, python)
    call = pair.ask([side], LoadedCase.profile)[side]
    kernels = {(Symbol(name), "GPU"): seconds for name, seconds in call.kernel_seconds.items()}
    peaks = peak_values([call.allocated], [call.resident])
    counted = Profile(
        call.operators,
        call.kernels,
        int(gauged_peaks(peaks, peaks).amounts[0]),
        call.page_faults,
        _shares(kernels, kernel_name),
        kernel_seconds=sum(kernels.values()),
        busy_cores=busy,
        graph_breaks=call.graph_breaks,
        recompilations=call.recompilations,
    )
    libraries = {library_name(path): Path(path) for path in native.counts if path[:1] == "/"}
    return _Taken(counted, _by_symbol(native), libraries, python)


def _busy_cores(pair: Pair, side: str) -> float:
    """CPU time over wall time, or 0 if the side has only one core."""
    worker = pair.workers[side]
    if all(own.launch.cores(pair.threads) == 1 for own in pair.workers.values()):
        return 0.0
    time.sleep(_SPINNING)
    used, began = worker.cpu_seconds(), time.monotonic()
    pair.ask([side], LoadedCase.call_for, _WATCHING)
    return (worker.cpu_seconds() - used) / (time.monotonic() - began)


def _sample(
    pair: Pair, side: str, command: Callable[[LoadedCase], Samples], none: Samples
) -> Samples:
    """There are none if the host has no way to take them, or the statement cannot bear signals."""
    try:
        return pair.ask([side], command)[side]
    except CaseFailed as failed:
        if failed.errors[side].fatal:
            raise
        return none


def _by_symbol(samples: CodeSamples) -> Counter[tuple[Symbol, str]]:
    """With its library."""
    found: Counter[tuple[Symbol, str]] = Counter()
    for path, counts in filter(itemgetter(1), samples.counts.items()):
        symbols = symbols_at(Path(path), [offset for offset, _ in counts])
        for symbol, (_, count) in zip(symbols, counts, strict=True):
            if function_name(symbol.name) not in _SAMPLERS_OWN:
                found[symbol, library_name(path)] += count
    return found


def _are_alike(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one == other or filecmp.cmp(one, other, shallow=False)
    return True


def _mentions(library: Path, name: str) -> bool:
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return content.find(name.encode()) >= 0


def _moved(
    rebuilt: Mapping[str, tuple[Path, Path]], ref: _Taken, new: _Taken
) -> dict[str, list[tuple[int, int]]]:
    """By library, where each such function starts on ref and on new. Comparing a large library
    takes seconds, so a function of one name and size must have taken time on both sides."""

    def sizes(side: _Taken, library: str) -> set[tuple[str, int]]:
        return {(symbol.name, len(symbol.addresses)) for symbol in side.notable(library)}

    return {
        library: moved_functions(*files)
        for library, files in rebuilt.items()
        if sizes(ref, library) & sizes(new, library)
    }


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

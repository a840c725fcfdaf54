"""An asv suite. asv_runner reads each benchmark's attributes, and runs its set-ups."""

from __future__ import annotations

import collections
import fcntl
import hashlib
import importlib
import inspect
import itertools
import os
import pickle
import pkgutil
import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

from asv_runner._aux import update_sys_path
from asv_runner.discovery import _get_benchmark

from ..gauges import memory
from ..loaders.chance import seeded
from ..wire.messages import Listed
from .harness import Arguments, Measure, Skipped, Timed, is_plain, shortened

_METRICS = {
    "TimeBenchmark": "time",
    "TimerawBenchmark": "raw-time",
    "PeakMemBenchmark": "process-peak",
    "MemBenchmark": "object-size",
    "TrackBenchmark": "tracked",
}
_CACHE = "cache.pickle"
_texts: dict[int, tuple[Any, str]] = {}


class AsvSuite:
    """`store` is shared by all of a side's workers, and keeps what each `setup_cache` made."""

    def __init__(self, root: Path, store: Path) -> None:
        self._root, self._store, self._scratch = root, store, Path(tempfile.mkdtemp())
        update_sys_path(str(root))

    def files(self) -> list[str]:
        return [str(file.relative_to(self._root)) for file in _modules_in(self._root)]

    def listed(self, file: str) -> list[Listed]:
        found: list[Listed] = []
        for key in _keys(self._module(file)):
            try:
                found += _cases(key, self._benchmark(file, key))
            except Exception as error:  # Its class cannot be made, or its parameters are wrong.
                name = ".".join([*_dotted(file), key])
                found.append(Listed(name, name, key, error=f"{type(error).__name__}: {error}"))
        return found

    def run(self, file: str, key: str, values: Sequence[str], measure: Measure) -> None:
        os.chdir(self._scratch)
        benchmark = self._benchmark(file, key)
        labels = list(map(_labels, benchmark._params))
        if len(labels) != len(values) or any(v not in own for v, own in zip(values, labels)):
            raise LookupError("the suite has no such parameters with this build")
        chosen = zip(benchmark._params, labels, values)
        benchmark._current_params = tuple(axis[own.index(value)] for axis, own, value in chosen)
        if benchmark._setup_cache:
            benchmark.set_cache(self._cache(file, key, benchmark.setup_cache_key))

        def renew() -> Arguments:
            benchmark.do_teardown()
            _set_up(benchmark)
            return benchmark._build_params(), {}

        try:
            _set_up(benchmark)
            path, args = str(self._root / file), benchmark._build_params()
            if _metric(benchmark) != "time":
                measure(Timed(path, partial(_figure, benchmark), args))
                return
            again = renew if benchmark._setups else None
            is_used_up = bool(again) and benchmark.number == 1
            measure(Timed(path, benchmark.func, args, {}, again, is_used_up, bool(again)))
        finally:
            benchmark.do_teardown()

    def _module(self, file: str) -> Any:
        with seeded():  # Parameters and data are often drawn as a module is imported.
            return importlib.import_module(".".join([self._root.name, *_dotted(file)]))

    def _benchmark(self, file: str, key: str) -> Any:
        """With an instance of its own."""
        module, (owner, _, name) = self._module(file), key.rpartition(".")
        cls = getattr(module, owner) if owner else None
        return _get_benchmark(name, module, cls, getattr(cls or module, name))

    def _cache(self, file: str, key: str, cache_key: str) -> Any:
        """The working directory becomes this worker's copy of the folder in which it was made."""
        made = self._store / hashlib.sha256(cache_key.encode()).hexdigest()[:16]
        if not (own := self._scratch / made.name).exists():
            _make_once(made, self._benchmark(file, key).do_setup_cache)
            shutil.copytree(made, own, ignore=shutil.ignore_patterns(_CACHE))
        os.chdir(own)
        return pickle.loads((made / _CACHE).read_bytes())


def _make_once(folder: Path, setup_cache: Callable[[], Any]) -> None:
    """One that has failed, hung or crashed is not tried again for each of its cases."""
    folder.mkdir(parents=True, exist_ok=True)
    ending = folder.with_suffix(".ending")
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ending.exists():
            ending.write_text("did not finish")
            os.chdir(folder)
            try:
                with seeded():
                    (folder / _CACHE).write_bytes(pickle.dumps(setup_cache()))
                ending.write_text("")
            except Exception as error:
                ending.write_text(ascii(error))
            memory.forget_peak()
    if problem := ending.read_text():
        raise (Skipped if "NotImplemented" in problem else RuntimeError)(f"setup_cache: {problem}")


def _set_up(benchmark: Any) -> None:
    with seeded():
        if benchmark.do_setup():
            raise Skipped("the suite skips it")


def _figure(benchmark: Any, *args: Any) -> Any:
    if _metric(benchmark) == "raw-time":
        number = benchmark.number or 1
        return benchmark._get_timer(*args).timeit(number) / number
    figure = benchmark.run(*args)
    # `getrusage` would count the process that started this one, and cannot forget a `setup_cache`.
    return memory.high_water_mark() or figure if _metric(benchmark) == "process-peak" else figure


def _metric(benchmark: Any) -> str:
    return _METRICS.get(type(benchmark).__name__, "tracked")


def _modules_in(folder: Path) -> Iterator[Path]:
    yield from filter(Path.is_file, [folder / "__init__.py"])
    for module in pkgutil.iter_modules([str(folder)]):
        place = folder / module.name
        yield from _modules_in(place) if module.ispkg else [place.with_suffix(".py")]


def _dotted(file: str) -> list[str]:
    return [part for part in Path(file).with_suffix("").parts if part != "__init__"]


def _keys(module: Any) -> Iterator[str]:
    """Of its public functions, and of the methods of its public classes: imported ones too."""
    for name, value in list(vars(module).items()):
        if name.startswith("_"):
            continue
        if inspect.isfunction(value):
            yield name
        elif inspect.isclass(value) and not inspect.isabstract(value):
            members = inspect.getmembers(value, _is_method)
            yield from (f"{name}.{method}" for method, _ in members)


def _is_method(value: Any) -> bool:
    return inspect.isfunction(value) or inspect.ismethod(value)


def _cases(key: str, benchmark: Any) -> Iterator[Listed]:
    if not benchmark:
        return
    labels, metric = list(map(_labels, benchmark._params)), _metric(benchmark)
    axes = [
        [(label, _feature(value, label)) for value, label in zip(axis, own)]
        for axis, own in zip(benchmark._params, labels)
    ]
    said = (getattr(source, "higher_is_better", None) for source in benchmark._attr_sources)
    is_gain = bool(next((value for value in said if value is not None), False))
    timeouts = [float(own) for own in (benchmark.timeout, benchmark.setup_cache_timeout) if own]
    for point in itertools.product(*axes):
        values = [label for label, _ in point]
        yield Listed(
            benchmark.name,
            f"{benchmark.name}({', '.join(values)})" if values else benchmark.name,
            key,
            values,
            dict(zip(benchmark.param_names, (feature for _, feature in point))),
            metric,
            str(benchmark.unit) if metric == "tracked" else "",
            is_gain and metric == "tracked",
            max(timeouts, default=None),
        )


def _labels(axis: Sequence[Any]) -> list[str]:
    """As asv gives them, but short. Those that would be equal are numbered."""
    texts = [_text(value) for value in axis]
    counts = collections.Counter(texts)
    seen = {text: itertools.count() for text in counts}
    return [f"{text} ({next(seen[text])})" if counts[text] > 1 else text for text in texts]


def _text(value: Any) -> str:
    """As it was when first seen, since a benchmark may write to its parameter."""
    if id(value) not in _texts:
        _texts[id(value)] = value, shortened(repr(value))
    return _texts[id(value)][1]


def _feature(value: Any, label: str) -> Any:
    """What a rule calls it: `float64` for a class, and text without its quotes."""
    if label != _text(value):
        return label
    if inspect.isclass(value) or inspect.isroutine(value):
        return getattr(value, "__name__", label)
    return value if is_plain(value) else label

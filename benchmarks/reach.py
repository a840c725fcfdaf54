"""Regressions that one thread's eager calls do not show: planted ones, and those of releases."""

import random
import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from benchmarks.harness import NUMPY, TORCH, Figure, Finished, Workspace, python_with, say
from benchmarks.planting import faulty_pair, layered, planted, site_packages
from runner.analysis.runs.run_folder import read_run

_PLANTED, _TO_FIND = 10, 9
_REQUESTS, _NEXT_REQUESTS = "requests==2.31.0", "requests==2.32.3"
_LEAKING_NUMPY = "numpy==2.3.0"
# Those that PyTorch spreads over its threads, and those whose class defines its own step.
_PARALLEL = "sin cos tan exp log erf tanh sigmoid atan2 lgamma mm bmm sum softmax sort pow add mul"
_OPTIMIZERS = "Adadelta Adagrad Adamax ASGD NAdam RAdam RMSprop Rprop SGD Adafactor"
_POINTWISE = "gelu relu silu elu softplus mish hardswish selu celu leaky_relu logsigmoid softsign"
_OF_NUMPY = "sort cumsum mean std argsort median unique clip roll diff flip argmax nonzero tile"
_SUITE = """
from runner import operator

def chain(name):
    def function(draw):
        draw.tensor("x")
        return f"blocks.{{name}}(x * 2 + 1) * x"
    return operator("torch", name=name, setup="import blocks")(function)

operators = [chain(name) for name in {names}]
"""
_WAITING = """
import time as _time
_end = _time.perf_counter() + 0.03
while _time.perf_counter() < _end:
    pass
"""
Finding = dict[str, Any]


def planted_in_a_sweep(work: Workspace) -> Iterator[Figure]:
    """All other operators are the same on both sides, so this is also an A/A sweep."""
    base, folder = python_with(TORCH), work.new_folder("planted")
    kernels, steps = _chosen(work, _PARALLEL), _chosen(work, _OPTIMIZERS)
    slowed = (
        planted(base, folder / name, {f"torch.optim.{own}.step": (share, "True") for own in steps})
        for name, share in (("plain", 0.0), ("slowed", 0.5))
    )
    sides = faulty_pair([*slowed], folder, [f"torch.{name}" for name in kernels], "serial")
    run = work.e2e(*sides, "--all", "--library", "torch", "--device", "cpu")
    say((run.folder / "report.txt").read_text())
    yield _found("Kernels that lose their threads", run, kernels, _says("no longer runs in par"))
    optimizers = [f"optim.{name}" for name in steps]
    yield _found("Optimizer steps made 1.5x slower", run, optimizers, bool)
    yield _others(run, [*kernels, *optimizers])


def planted_graph_breaks(work: Workspace) -> Iterator[Figure]:
    """In a module of their own, since Dynamo does not look into PyTorch's functions."""
    names, folder = _chosen(work, _POINTWISE), work.new_folder("planted")
    base, every = layered(python_with(TORCH), folder / "base"), _POINTWISE.replace(" ", ", ")
    (site_packages(base) / "blocks.py").write_text(f"from torch.nn.functional import {every}")
    (suite := folder / "chains.py").write_text(_SUITE.format(names=_POINTWISE.split()))
    functions = [f"blocks.{name}" for name in names]
    sides = faulty_pair([base] * 2, folder, functions, "graph break")
    run = work.e2e(*sides, "--suite", suite, "--compile", "--cases", 1, "--device", "cpu")
    say((run.folder / "report.txt").read_text())
    yield _found("Graph breaks", run, names, _says("a new graph break"))
    yield _others(run, names)


def planted_leaks(work: Workspace) -> Iterator[Figure]:
    names, base = _chosen(work, _OF_NUMPY), python_with(NUMPY)
    functions = [f"numpy.{name}" for name in names]
    sides = faulty_pair([base] * 2, work.new_folder("planted"), functions, "leak")
    options = "--all", "--library", "numpy", "--metric", "retained"
    run = work.e2e(*sides, *options)
    say((run.folder / "report.txt").read_text())
    yield _found("Leaks of 1 kB a call", run, names, bool)
    yield _others(work.e2e("--ref", base, "--new", work.second_install(base), *options), [])


def planted_imports(work: Workspace) -> Iterator[Figure]:
    """Each time in another module of requests."""
    base, found = python_with(_REQUESTS), 0
    package = site_packages(base) / "requests"
    options = "--library", "requests", "--metric", "import"
    modules = [file.stem for file in sorted(package.glob("[a-z]*.py")) if file.stem != "help"]
    for number, module in enumerate(_chosen(work, " ".join(modules))):
        python = layered(base, work.new_folder("planted"))
        copy = shutil.copytree(package, site_packages(python) / "requests")
        with (copy / f"{module}.py").open("a") as file:
            file.write(_WAITING)
        run = work.e2e("--ref", base, "--new", python, *options, seed=number)
        found += any(f"requests.{module} " in cause["text"] for cause in run.report["causes"])
    yield _share("30 ms of import, with its module", found)
    copy = work.second_install(base)
    runs = [work.e2e("--ref", base, "--new", copy, *options, seed=n) for n in range(_PLANTED)]
    passed = sum(run.report["status"] == 0 and not run.report["findings"] for run in runs)
    value = f"{passed} of {len(runs)} passed, in up to {max(run.seconds for run in runs):.0f} s"
    yield Figure("A/A runs of the import", value, "all", passed == len(runs))


def requests_import(work: Workspace) -> Iterator[Figure]:
    run = work.e2e("--ref", _REQUESTS, "--new", _NEXT_REQUESTS, "--metric", "import")
    say((run.folder / "report.txt").read_text())
    told = [f"{own['ratio']:.2f}x" for own in run.report["findings"]]
    told += [cause["text"] for cause in run.report["causes"]]
    value, is_met = "; ".join([*told, f"{run.seconds:.0f} s"]), "adapters" in "".join(told)
    yield Figure("Importing requests, 2.31.0 to 2.32.3", value, "slower, with the cause", is_met)


def numpy_leak(work: Workspace) -> Iterator[Figure]:
    run = work.e2e("--ref", NUMPY, "--new", _LEAKING_NUMPY, "--all")
    say((run.folder / "report.txt").read_text())
    leaks = [own for own in _slower(run) if own["metric"] == "retained"]
    value = f"{', '.join(dict.fromkeys(own['op'] for own in leaks))}; {run.seconds:.0f} s"
    yield Figure("Leaks in a sweep of NumPy, 2.2.6 to 2.3.0", value, "found", bool(leaks))


def _chosen(work: Workspace, names: str) -> list[str]:
    return random.Random(work.seed).sample(names.split(), _PLANTED)


def _slower(run: Finished) -> list[Finding]:
    return [finding for finding in run.report["findings"] if finding["kind"] == "slower"]


def _says(words: str) -> Callable[[Finding], bool]:
    return lambda finding: any(words in cause for cause in finding["causes"])


def _is_of(finding: Finding, name: str) -> bool:
    return f"{finding['op']}.".startswith(f"{name}.")


def _found(
    what: str, run: Finished, names: Sequence[str], counts: Callable[[Finding], bool]
) -> Figure:
    told = list(filter(counts, _slower(run)))
    missed = [name for name in names if not any(_is_of(finding, name) for finding in told)]
    return _share(what, len(names) - len(missed), f"; missed {missed}" * bool(missed))


def _share(what: str, found: int, more: str = "") -> Figure:
    return Figure(what, f"{found} of {_PLANTED}{more}", f"{_TO_FIND} found", found >= _TO_FIND)


def _others(run: Finished, names: Sequence[str]) -> Figure:
    """An operator that calls a planted function, as its profile shows, has changed too."""
    diagnoses = read_run(run.folder).diagnoses

    def is_planted(finding: Finding) -> bool:
        python = (known := diagnoses.get(finding["simplest"])) and known.python
        calls_one = python and any(own.file.startswith("planted") for own in python.functions)
        return bool(calls_one) or any(_is_of(finding, name) for name in names)

    others = {finding["op"] for finding in run.report["findings"] if not is_planted(finding)}
    value = f"{sorted(others) or 'none'}, of {len(run.cases()):,} cases in {run.seconds:.0f} s"
    return Figure("Findings on operators that were left alone", value, "none", not others)

"""Sweeps of whole libraries with the default budget: real changes, planted ones, and none."""

import itertools
import math
import random
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import causes
from benchmarks.harness import (
    NEXT_NUMPY,
    NEXT_TORCH,
    NUMPY,
    TORCH,
    Figure,
    Finished,
    Workspace,
    on_one_core,
    python_with,
    say,
)
from benchmarks.planting import planted_pair
from runner.analysis.runs.run_folder import read_run
from runner.cli.terminal import Terminal
from runner.sources.catalogue.operators import CatalogueOperator
from runner.sources.sweep import sweep_of

_RELEASES = {"torch": (TORCH, NEXT_TORCH), "numpy": (NUMPY, NEXT_NUMPY)}
_PLANTED, _TO_FIND = 20, 18
_MOST_MEGABYTES = 500
_FEWEST_ROUNDS, _MOST_ROUNDS, _SLOW_SPELL = 2, 10, 1.15
_TIME = re.compile(r"([\d.]+) us per call")


def torch_sweep(work: Workspace) -> Iterator[Figure]:
    return _real(work, "torch")


def numpy_sweep(work: Workspace) -> Iterator[Figure]:
    return _real(work, "numpy")


def torch_planted(work: Workspace) -> Iterator[Figure]:
    return _planted(work, "torch")


def numpy_planted(work: Workspace) -> Iterator[Figure]:
    return _planted(work, "numpy")


def torch_unchanged(work: Workspace) -> Iterator[Figure]:
    return _unchanged(work, "torch")


def numpy_unchanged(work: Workspace) -> Iterator[Figure]:
    return _unchanged(work, "numpy")


def memory_unchanged(work: Workspace) -> Iterator[Figure]:
    """Its times are what memory adds to those of `torch_unchanged` and `numpy_unchanged`."""
    for library in _RELEASES:
        yield from _unchanged(work, library, "memory", sweeps=2)


def _sweep(work: Workspace, library: str, *sides: object, seed: int = 0) -> Finished:
    return work.e2e(*sides, "--all", "--library", library, "--device", "cpu", seed=seed)


def _real(work: Workspace, library: str) -> Iterator[Figure]:
    ref, new = _RELEASES[library]
    run = _sweep(work, library, "--ref", ref, "--new", new)
    yield extent(f"{ref} against {new}", run)
    unmet = sum(not each["measurements"] for each in run.cases("undecided"))
    yield Figure("Cases that were never screened", str(unmet), "none", not unmet)
    megabytes = run.peak_bytes / 1e6
    target = f"under {_MOST_MEGABYTES} MB"
    yield Figure("Peak memory", f"{megabytes:.0f} MB", target, megabytes < _MOST_MEGABYTES)
    slower = [each for each in run.report["findings"] if each["kind"] == "slower"]
    if library == "torch":
        ratios = [f"{each['ratio']:.1f}x" for each in slower if each["op"] == "sinh"]
        yield Figure("sinh", ", ".join(ratios) or "no finding", "slower", bool(ratios))
    yield from causes.of_large_slowdowns(run)
    tried = Counter(each["reproduced"] for each in slower)
    value = f"{tried[True]} shown, {tried[False]} not shown, {tried[None]} not tried"
    yield Figure("Slowdowns whose scripts the sweep ran", value, "all", tried[True] == len(slower))
    shown = reproduced(run, slower)
    value = f"{shown} of {len(slower)}"
    yield Figure("Slowdowns that their reproducers show", value, "all", shown == len(slower))


def reproduced(run: Finished, slower: list[dict[str, Any]]) -> int:
    """Run as a user would, a script must show half of its case's change, on a log scale.

    A host's slow spells last for seconds, and shrink many changes. So the least times count, and
    a script runs again in a later round while it is much slower than its case was at its best.
    """
    taken = read_run(run.folder).measurements
    pythons = [Path(run.report[side]["interpreter"]) for side in ("ref", "new")]
    times: dict[str, list[list[float]]] = {each["simplest"]: [] for each in slower}
    for number, each in itertools.product(range(_MOST_ROUNDS), slower):
        own, script = times[each["simplest"]], run.folder / each["reproducer"]
        best = min(1e6 * (m.ref.median + m.new.median) for m in taken[each["simplest"]])
        if number < _FEWEST_ROUNDS or sum(map(min, zip(*own, strict=True))) > _SLOW_SPELL * best:
            with on_one_core():
                own.append([_microseconds(python, script) for python in pythons])
    ratios = {each["id"]: each["ratio"] for each in run.report["cases"] + run.report["hunted"]}
    shown = 0
    for each in slower:
        ref, new = map(min, zip(*times[each["simplest"]], strict=True))
        measured = ratios[each["simplest"]]
        shown += (shows := math.log(new / ref) >= math.log(measured) / 2)
        say(
            f"{each['op']}, {each['rule']}: {each['ratio']:.2f}x. Its case is {measured:.2f}x, and "
            f"its script {new / ref:.2f}x ({ref:.4g} -> {new:.4g} us){'' if shows else ': MISSED'}"
        )
    return shown


def _microseconds(python: Path, script: Path) -> float:
    printed = subprocess.run([python, script], capture_output=True, text=True, check=True).stdout
    return float(_TIME.findall(printed)[-1])


def _planted(work: Workspace, library: str) -> Iterator[Figure]:
    """Random functions take 1.5 times as long on one random dtype each."""
    python, rng = python_with(_RELEASES[library][0]), random.Random(work.seed)
    operators = plantable(python, library)
    chosen = {
        function: rng.choice(operators[function][0].templates.dtypes("cpu"))
        for function in rng.sample(sorted(operators), _PLANTED)
    }
    slowdowns = {
        function: (0.5, f"getattr(x, 'dtype', None) == library.{dtype}")
        for function, dtype in chosen.items()
    }
    run = _sweep(work, library, *planted_pair(python, work.new_folder("planted"), slowdowns))
    yield extent(f"{library}, planted", run)
    cases = {each["id"]: each for each in run.cases()}
    reported = {
        (each["op"], cases[case]["features"]["dtype"])
        for each in run.report["findings"]
        if each["kind"] == "slower"
        for case in each["cases"]
    }
    missed = [
        f"{function} on {dtype}"
        for function, dtype in chosen.items()
        if not any((each.name, dtype) in reported for each in operators[function])
    ]
    found = _PLANTED - len(missed)
    value = f"{found} of {_PLANTED}" + "".join(f"; not {each}" for each in missed)
    yield Figure("Planted slowdowns found on their dtype", value, str(_TO_FIND), found >= _TO_FIND)


def plantable(python: Path, library: str) -> dict[str, list[CatalogueOperator]]:
    """By function, the operators that a wrapper can slow by the dtype of its first argument."""
    found: dict[str, list[CatalogueOperator]] = {}
    for operator in sweep_of(str(python), library, Terminal()).operators:
        assert isinstance(operator, CatalogueOperator)
        first, *_ = templates = operator.templates.entry.templates
        if first.function.startswith(f"{library}.") and all(
            each.function == first.function
            and each.args[:1] == [{"input": "x"}]
            and not each.arrays[0].dtype
            for each in templates
        ):
            found.setdefault(first.function, []).append(operator)
    return found


def _unchanged(
    work: Workspace, library: str, metric: str = "time", sweeps: int = 3
) -> Iterator[Figure]:
    """A/A sweeps. The second is against another install."""
    ref, findings = python_with(_RELEASES[library][0]), 0
    for seed, new in enumerate((ref, work.second_install(ref), ref)[:sweeps]):
        run = _sweep(work, library, "--ref", ref, "--new", new, "--metric", metric, seed=seed)
        findings += len(run.report["findings"])
        yield extent(f"{library} against itself, {metric}", run)
    yield Figure(f"Findings in the A/A sweeps of {library}", str(findings), "none", not findings)


def extent(name: str, run: Finished) -> Figure:
    coverage, kinds = run.report["coverage"], Counter(e["kind"] for e in run.report["findings"])
    parts = [
        f"{run.report['seconds']:.0f} s",
        f"{coverage['measured']} of {coverage['operators']} operators",
        f"{len(run.cases()):,} cases, {len(run.cases('undecided')):,} undecided",
        *(f"would catch {each:.2f}x" for each in [coverage["smallest_caught"]] if each),
        "findings: " + (", ".join(f"{n} {kind}" for kind, n in kinds.items()) or "none"),
    ]
    say(f"{name}: {run.folder}")
    return Figure(name, "; ".join(parts))

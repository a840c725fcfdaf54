"""The suites in projects' source distributions, as runner and as their own harnesses run them."""

import json
import math
import random
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.asv_peer import Asv, CaseKey
from benchmarks.harness import (
    NEXT_NUMPY,
    NUMPY,
    Figure,
    Finished,
    Workspace,
    python_with,
    say,
    share,
    source_of,
)
from runner.analysis.runs.grouping import grouped

_ASV = "asv==0.6.6 asv_runner==0.3.2"
_SCIPY, _NEXT_SCIPY = (f"scipy=={version} {NUMPY}" for version in ("1.14.1", "1.15.3"))
_PYDANTIC, _NEXT_PYDANTIC = "pydantic==2.10.0", "pydantic==2.10.6"
_OF_PYDANTIC = "dirty-equals email-validator faker jsonschema"
_MOST_SECONDS, _LARGE, _TIMES_FASTER = 900, 1.5, 10
_JUST_UNDER_LARGE = "40%"
# asv times a single call just after its set-up, which makes a shorter one than this far slower.
_LONG_ENOUGH = 1e-4
# No benchmark of a sample has more cases.
_MOST_OF_ONE = 40
# Seconds that a run may take past its budget.
_GRACE = 5


def numpy_suite(work: Workspace) -> Iterator[Figure]:
    suite = _numpys(work)
    for release in (NUMPY, NEXT_NUMPY):
        python_with(release)
    run = work.e2e("--ref", NUMPY, "--new", NEXT_NUMPY, "--asv", suite)
    say((run.folder / "report.txt").read_text())
    yield _whole(run, "NumPy's suite, 2.2.6 to 2.3.5")
    theirs = Asv(suite / "benchmarks", work.new_folder("asv")).cases(python_with(f"{NUMPY} {_ASV}"))
    yield _same_cases(run, theirs)


def numpy_suite_unchanged(work: Workspace) -> Iterator[Figure]:
    python = python_with(NUMPY)
    run = work.e2e("--ref", python, "--new", work.second_install(python), "--asv", _numpys(work))
    yield _whole(run, "NumPy's suite, against a copy of 2.2.6")
    findings, result = len(run.report["findings"]), run.report["gate"]["result"]
    yield Figure("Its result", f"{result}, {findings} findings", "no finding", not findings)


def numpy_beside_asv(work: Workspace) -> Iterator[Figure]:
    yield from _beside_asv(work, _numpys(work), (NUMPY, NEXT_NUMPY), 500)


def scipy_beside_asv(work: Workspace) -> Iterator[Figure]:
    """Its benchmarks take far longer than NumPy's, so the sample is smaller."""
    suite = source_of(_SCIPY.split()[0], work.new_folder("scipy")) / "benchmarks"
    releases = _SCIPY, _NEXT_SCIPY
    # Some parameters are lists of SciPy's own, so the cases are counted on one release.
    run = work.e2e(*_sides([_SCIPY] * 2), "--asv", suite, "--budget", "10s")
    theirs = Asv(suite / "benchmarks", work.new_folder("asv"))
    yield _same_cases(run, theirs.cases(python_with(f"{_SCIPY} {_ASV}")))
    yield from _beside_asv(work, suite, releases, 60)


def pydantic_suite(work: Workspace) -> Iterator[Figure]:
    root = source_of(_PYDANTIC, work.new_folder("pydantic"))
    releases = [f"{own} {_OF_PYDANTIC}" for own in (_PYDANTIC, _NEXT_PYDANTIC)]
    run = work.e2e(*_sides(releases), "--pytest", "tests/benchmarks", cwd=root)
    say((run.folder / "report.txt").read_text())
    yield _whole(run, "pydantic's suite, 2.10.0 to 2.10.6")
    pytest, file = (
        python_with(f"{releases[0]} pytest-benchmark").with_name("pytest"),
        root / "b.json",
    )
    options = "--benchmark-enable", "--benchmark-max-time=0.1", f"--benchmark-json={file}"
    subprocess.run([pytest, "tests/benchmarks", *options], cwd=root, capture_output=True)
    found = json.loads(file.read_text())["benchmarks"]
    theirs = {own["fullname"]: own["stats"]["median"] for own in found}
    ours = {case["stmt"]: case["ref_seconds"] for case in _own_cases(run) if case["ref_seconds"]}
    value = f"{len(ours.keys() & theirs.keys())} of {len(theirs)}; {len(ours.keys() - theirs)} more"
    yield Figure("Tests that pytest times too", value, "the same", ours.keys() == theirs.keys())
    yield _agreement("Times", [(ours[name], theirs[name]) for name in ours if name in theirs])


def _numpys(work: Workspace) -> Path:
    return source_of(NUMPY, work.new_folder("numpy")) / "benchmarks"


def _sides(releases: Sequence[str]) -> tuple[object, ...]:
    """Built beforehand, and without asv."""
    ref, new = map(python_with, releases)
    return "--ref", ref, "--new", new


def _own_cases(run: Finished) -> list[dict[str, Any]]:
    """Without those that the run added."""
    return [case for case in run.cases() if case["metric"] != "fresh-input"]


def _whole(run: Finished, name: str) -> Figure:
    cases = _own_cases(run)
    unreached = sum(not (case["ratio"] or case["reason"]) for case in cases)
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in run.report["counts"].items())
    value = f"{len(cases):,} cases in {run.seconds:.0f} s, {unreached} not reached; {counts}"
    return Figure(name, value, "all in 900 s", run.seconds <= _MOST_SECONDS and not unreached)


def _same_cases(run: Finished, theirs: dict[str, int]) -> Figure:
    """Those of ref. The run leaves out what new has removed, and adds what only new has."""
    ours = Counter(case["op"] for case in _own_cases(run) if case["verdict"] != "new")
    gone = (gap for gap in run.report["coverage"]["left_out"] if "removed" in gap["reason"])
    ours.update(gap["op"].partition("(")[0] for gap in gone)
    differing = sorted(name for name in {*ours, *theirs} if ours[name] != theirs.get(name, 0))
    value = f"{len(theirs):,} benchmarks, {sum(theirs.values()):,} cases; differing: {differing}"
    return Figure("What asv finds", value, "the same", not differing)


def _beside_asv(
    work: Workspace, suite: Path, releases: Sequence[str], fewest: int
) -> Iterator[Figure]:
    asv = Asv(suite / "benchmarks", work.new_folder("asv"))
    pythons = [python_with(f"{release} {_ASV}") for release in releases]
    names = _sample([asv.cases(python) for python in pythons], fewest, work.seed)
    options = *_sides(releases), "--asv", suite, *(f"--op={name}" for name in names)
    run = work.e2e(*options)
    say((run.folder / "report.txt").read_text())
    start = time.monotonic()
    ref, new = (asv.times(python, names) for python in pythons)
    seconds = time.monotonic() - start
    ours = _by_place(run)
    yield _faster(f"{len(ours)} cases of {len(names)} benchmarks", run, seconds)
    both = [(ours[key]["ref_seconds"], ref[key]) for key in ref if ours[key]["ref_seconds"]]
    yield _agreement("Times from 100 us", [own for own in both if own[0] >= _LONG_ENOUGH])
    yield _agreement("Shorter times", [own for own in both if own[0] < _LONG_ENOUGH], False)
    large = {key: new[key] / ref[key] for key in ref.keys() & new.keys()}
    large = {key: ratio for key, ratio in sorted(large.items()) if _is_large(ratio, ratio)}
    loops = [asv.in_a_loop(pythons, key) for key in large]
    yield _large_changes(large, loops, ours)
    if run.seconds * _TIMES_FASTER > seconds:
        budget = f"{seconds / _TIMES_FASTER - _GRACE:.0f}s"
        for option in (f"--threshold={_JUST_UNDER_LARGE}", f"--budget={budget}"):
            hurried = work.e2e(*options, option)
            yield _faster(f"The same with {option}", hurried, seconds)
            yield _large_changes(large, loops, _by_place(hurried))


def _by_place(run: Finished) -> dict[CaseKey, dict[str, Any]]:
    by_name = grouped(_own_cases(run), lambda case: case["op"])
    return {(name, place): case for name, own in by_name.items() for place, case in enumerate(own)}


def _faster(name: str, run: Finished, seconds: float) -> Figure:
    value = f"runner {run.seconds:.0f} s, asv {seconds:.0f} s: {seconds / run.seconds:.1f} times"
    value += f"; {run.report['counts']['undecided']} undecided"
    return Figure(name, value, "10 times", seconds >= _TIMES_FASTER * run.seconds)


def _sample(sides: Sequence[dict[str, int]], fewest: int, seed: int) -> list[str]:
    """Of the `time_` benchmarks that have as many cases on both sides."""
    ref, new = sides
    names = [
        name for name in ref if ".time_" in name and new.get(name) == ref[name] <= _MOST_OF_ONE
    ]
    random.Random(seed).shuffle(names)
    count = next(n for n in range(len(names)) if sum(map(ref.__getitem__, names[:n])) >= fewest)
    return names[:count]


def _is_large(ratio: float, way: float) -> bool:
    return ratio >= _LARGE if way > 1 else ratio <= 1 / _LARGE


def _large_changes(
    theirs: dict[CaseKey, float], loops: Sequence[float], ours: dict[CaseKey, dict[str, Any]]
) -> Figure:
    real = [key for key, loop in zip(theirs, loops, strict=True) if _is_large(loop, theirs[key])]
    verdicts = {key: "slower" if theirs[key] > 1 else "faster" for key in real}
    missed = [ours[key]["stmt"] for key in real if ours[key]["verdict"] != verdicts[key]]
    value = f"asv {len(theirs)}, of which a loop confirms {len(real)}; runner misses {missed}"
    return Figure(f"Changes of {_LARGE}x or more", value, "none missed", not missed)


def _agreement(name: str, times: Sequence[tuple[float, float]], is_target: bool = True) -> Figure:
    """Of runner's time for each case and the harness's, both on ref."""
    logs = [math.log(ours / theirs) for ours, theirs in times] or [math.nan]
    close, median = sum(abs(own) < math.log(1.25) for own in logs), statistics.median(logs)
    value = f"{share(close, len(logs))} within 25%; runner's is {math.exp(median):.2f}x, typically"
    if not is_target:
        return Figure(name, value)
    return Figure(name, value, "typically within 10%", abs(median) < math.log(1.1))

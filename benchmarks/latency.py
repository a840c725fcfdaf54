"""How long an answer takes, in units that carry over to other machines."""

import json
import resource
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import (
    NEXT_TORCH,
    TORCH,
    Figure,
    Workspace,
    import_seconds,
    on_one_core,
    python_with,
)
from benchmarks.peers import Peers, cases_of
from runner.analysis.runs.run_folder import read_run

_QUANTILE = ("--stmt", "torch.quantile(x, 0.5)", "--cases", 16, "--max-numel", "64K")


def quantile(work: Workspace) -> Iterator[Figure]:
    """A real change in 16 small cases, with its hunt, on every core."""
    ref, new = python_with(TORCH), python_with(NEXT_TORCH)
    one = statistics.median(map(import_seconds, 3 * [ref, new]))
    run = work.e2e("--ref", ref, "--new", new, *_QUANTILE, "--device", "cpu")
    counts = ", ".join(f"{n} {verdict}" for verdict, n in run.report["counts"].items() if n)
    hunted = len(run.report["hunted"])
    yield Figure("16 cases of torch.quantile", f"{run.seconds:.0f} s; {counts}; {hunted} hunted")
    value = f"{run.seconds / one:.1f} of {one:.2f} s"
    yield Figure("As many times `import torch`", value, "15", run.seconds <= 15 * one)


def screen(work: Workspace) -> Iterator[Figure]:
    """The CPU time of all processes that further tiny cases add, less that of their calls.

    The threshold is wide, so that screens are all that happens.
    """
    python, spent = python_with(TORCH), []
    for cases in (100, 1100):
        options = ("--op", "add", "--max-numel", 100, "--cases", cases, "--threshold", "30%")
        before = _cpu_seconds()
        run = work.e2e("--ref", python, "--new", python, "--device", "cpu", *options)
        taken = [m for each in read_run(run.folder).measurements.values() for m in each]
        timed = sum(t.calls * sum(t.seconds) for m in taken for t in (m.ref, m.new))
        spent.append((len(taken), _cpu_seconds() - before, timed))
    count, seconds, timed = (more - fewer for fewer, more in zip(*spent, strict=True))
    beside = (seconds - timed) / count
    value = f"{1000 * beside:.1f} ms, beside {1000 * timed / count:.1f} ms in timed calls"
    yield Figure("CPU time of a tiny call's screen", value, "10 ms", beside <= 0.01)


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def real_change(work: Workspace) -> Iterator[Figure]:
    """PR 39744's releases on one core. The baseline needs 38 times one call per side."""
    sides = work.recipe_sides(39744)
    with on_one_core():
        run = work.e2e(*sides, "--recipe", 39744, "--cases", 54, "--device", "cpu", "--no-hunt")
        pythons = (Path(run.report[side]["interpreter"]) for side in ("ref", "new"))
        floor = sum(Peers(e, cases_of(run), work.new_folder("peers")).floor() for e in pythons) / 2
    counts = json.dumps({verdict: n for verdict, n in run.report["counts"].items() if n})
    yield Figure("54 cases of PR 39744's releases", f"{run.seconds:.0f} s; {counts}")
    yield Figure("As many times one call per side", f"{run.seconds / floor:.1f} of {floor:.0f} s")

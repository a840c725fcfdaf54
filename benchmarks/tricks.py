"""Each trick of the timing switched off in turn. Any change in these A/A runs is an error."""

import itertools
import math
import os
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from unittest.mock import patch

from benchmarks.cost import MIXED
from benchmarks.harness import NUMPY, TORCH, Figure, Finished, Workspace, on_one_core, python_with
from runner.sides.tricks import SWITCH, Trick

# These save time on long calls. The others are against the luck of where things lie in memory.
_FOR_LONG_CALLS = (Trick.SHARE_CORE, Trick.TIME_FIRST_CALLS)


def short_tricks(work: Workspace) -> Iterator[Figure]:
    """Small cases, each time against a second install that is new."""
    runs = defaultdict(list)
    for seed, library in enumerate((NUMPY, NUMPY, NUMPY, TORCH)):
        ref = python_with(library)
        cases = [*MIXED, "--device", "cpu", "--cases", 10] if library == TORCH else ["--cases", 8]
        options = ("--ref", ref, "--new", work.second_install(ref), *cases, "--max-numel", "128K")
        for off in ("", *(each for each in Trick if each not in _FOR_LONG_CALLS)):
            runs[off].append(_without(off, work, options, seed))
    yield from (_figure("Small cases", off, own) for off, own in runs.items())


def code_copying(work: Workspace) -> Iterator[Figure]:
    """Tiny calls feel most where their code lies, and that is drawn anew with each install."""
    runs, ref = defaultdict(list), python_with(NUMPY)
    for seed in range(8):
        options = (
            "--ref",
            ref,
            "--new",
            work.second_install(ref),
            "--cases",
            4,
            "--max-numel",
            300,
        )
        for off in ("", Trick.COPY_CODE):
            runs[off].append(_without(off, work, options, seed))
    yield from (_figure("Tiny cases", off, own) for off, own in runs.items())


def moving_inputs(work: Workspace) -> Iterator[Figure]:
    """PyTorch's small calls feel where their inputs lie, and a further pair costs two imports."""
    runs, python = defaultdict(list), python_with(TORCH)
    options = ("--ref", python, "--new", python, *MIXED, "--device", "cpu", "--cases", 10)
    with on_one_core():
        for seed, off in itertools.product(range(4), ("", Trick.MOVE_INPUTS)):
            runs[off].append(_without(off, work, options, seed))
    yield from (_figure("Mixed cases", off, own) for off, own in runs.items())


def long_tricks(work: Workspace) -> Iterator[Figure]:
    python = python_with(TORCH)
    options = ("--ref", python, "--new", python, "--device", "cpu", "--cases", 24)
    workloads = {
        "Large cases": ("--recipe", 39744, "--max-numel", "8M"),
        "Long calls of one size": ("--op", "sort", "--dtype", "float32", "--shape", 500_000),
    }
    for what, cases in workloads.items():
        for off in ("", *_FOR_LONG_CALLS):
            yield _figure(what, off, [_without(off, work, (*options, *cases), 0)])


def _without(off: str, work: Workspace, options: Sequence[object], seed: int) -> Finished:
    with patch.dict(os.environ, {SWITCH: off}):
        return work.e2e(*options, "--no-hunt", seed=seed)


def _figure(what: str, off: str, runs: Sequence[Finished]) -> Figure:
    cases = [each for run in runs for each in run.cases()]
    errors = sorted(abs(math.log(each["ratio"])) for each in cases)
    verdicts = [each["verdict"] for each in cases]
    alarms = verdicts.count("slower") + verdicts.count("faster")
    parts = [
        f"{sum(run.seconds for run in runs):.0f} s",
        f"{sum(each['measurements'] for each in cases)} measurements of {len(cases)} cases",
        f"{alarms} false alarms, {verdicts.count('undecided')} undecided",
        f"error {statistics.median(errors):.2%}, in 1 of 20 {errors[int(0.95 * len(errors))]:.1%}",
    ]
    return Figure(f"{what}, {f'without {off}' if off else 'all tricks'}", "; ".join(parts))

"""runner beside a plain timing loop, on fuzzed cases of real releases."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import (
    NEXT_TORCH,
    TORCH,
    Figure,
    Finished,
    Workspace,
    python_with,
    say,
    share,
)
from benchmarks.peers import Peers, cases_of

_OPERATORS = [each for op in ("std", "sum", "add", "cumsum", "clone") for each in ("--op", op)]
_DTYPES = ("--dtype", "float32", "--dtype", "float64")
_PROCESSES = 3


def plain_loops(work: Workspace, run: Finished) -> Any:
    """Seconds per call by side and case: the median of some processes, run alternately."""
    pythons = [Path(run.report[side]["interpreter"]) for side in ("ref", "new")]
    sides = [Peers(each, cases_of(run), work.new_folder("loops")) for each in pythons]
    times = [[side.times("plain_loop") for side in sides] for _ in range(_PROCESSES)]
    return np.median(times, axis=0)[..., 0]


def agreement(work: Workspace) -> Iterator[Figure]:
    """50 cases of PyTorch 1.5.1 against 1.6.0, and 50 of 2.13.0 against 2.14.1."""
    current = ("--ref", python_with(TORCH), "--new", python_with(NEXT_TORCH))
    cases, loops, repeated = [], [], []
    for number, sides in enumerate((work.recipe_sides(39967), current)):
        options = (*_OPERATORS, *_DTYPES, "--cases", 10, "--device", "cpu", "--no-hunt")
        run = work.e2e(*sides, *options, "--cpu-workers", 1, seed=number)
        cases += run.cases()
        loops += plain_loops(work, run).T.tolist()
        repeated += plain_loops(work, run).T.tolist()

    strided = sum(set(each["params"]["steps"]) != {1} for each in cases)
    yield Figure("Cases, and those with gaps", f"{len(cases)} and {strided}")
    confirmed, against, near = 0, 0, []
    for case, (ref, new) in zip(cases, loops, strict=True):
        sign = {"slower": 1, "faster": -1}.get(case["verdict"], 0)
        confirmed += abs(sign)
        against += sign * math.log(new / ref) < 0
        near += [abs(case[f"{s}_seconds"] / t - 1) <= 0.25 for s, t in (("ref", ref), ("new", new))]
        if sign * math.log(new / ref) < 0 or not all(near[-2:]):
            say(
                f"{case['stmt']} {case['params']}: {case['verdict']}, {case['ref_seconds']:.3g} "
                f"and {case['new_seconds']:.3g} s; the loops {ref:.3g} and {new:.3g} s"
            )
    value = f"{against} of {confirmed}"
    yield Figure("Confirmed verdicts against a plain loop's", value, "none", not against)
    value, met = share(sum(near), len(near)), sum(near) >= 0.9 * len(near)
    yield Figure("Times within 25% of a plain loop's", value, "90%", met)
    own = abs(np.divide(repeated, loops) - 1) <= 0.25
    yield Figure("The same of that loop, run again", share(int(own.sum()), own.size))

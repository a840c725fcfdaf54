"""False alarms, coverage and power, on real environments."""

import itertools
import statistics
from collections.abc import Iterator
from contextlib import nullcontext

from benchmarks.cost import MIXED
from benchmarks.harness import NUMPY, TORCH, Figure, Finished, Workspace, python_with, say, share
from benchmarks.hog import hog
from benchmarks.planting import planted_pair

# Beside the hog or not, on two installs or one, and of PyTorch or NumPy.
_CONDITIONS = list(itertools.product((False, True), (False, True), (True, *[False] * 4)))
_RUNS = len(_CONDITIONS)


def false_alarms(work: Workspace) -> Iterator[Figure]:
    """A/A runs: half beside the hog, half on two installs; 4 of PyTorch and 16 of NumPy."""
    runs: list[tuple[bool, Finished]] = []
    for number, (hogged, two_installs, torch) in enumerate(_CONDITIONS):
        ref = python_with(TORCH if torch else NUMPY)
        new = work.second_install(ref) if two_installs else ref
        cases = [*MIXED, "--device", "cpu", "--cases", 10] if torch else ["--cases", 8]
        with hog() if hogged else nullcontext():
            run = work.e2e("--ref", ref, "--new", new, *cases, seed=number)
        say(f"{run.folder}: {run.seconds:.0f} s, {run.report['counts']}")
        runs.append((hogged, run))

    alarmed = sum(bool(run.cases("slower", "faster")) for _, run in runs)
    yield Figure(
        "Real A/A runs with a false alarm", share(alarmed, _RUNS), "at most 1", alarmed <= 1
    )
    findings = sum(len(run.report["findings"]) for _, run in runs)
    yield Figure("Findings in them", str(findings), "none", not findings)
    for hogged, where in ((False, "quiet"), (True, "beside the hog")):
        own = [run for was_hogged, run in runs if was_hogged == hogged]
        worst = max(len(run.cases("undecided")) / len(run.cases()) for run in own)
        undecided = share(
            sum(len(r.cases("undecided")) for r in own), sum(len(r.cases()) for r in own)
        )
        target = ("", None) if hogged else ("at most 5%", worst <= 0.05)
        yield Figure(f"Undecided, {where}", f"{undecided}; worst run {worst:.0%}", *target)
    held = [
        each["low"] <= 1 <= each["high"] for _, run in runs for each in run.cases() if each["ratio"]
    ]
    yield Figure(
        "95% intervals that hold 1",
        share(sum(held), len(held)),
        "at least 90%",
        statistics.mean(held) >= 0.9,
    )


def power(work: Workspace) -> Iterator[Figure]:
    """One run: two operators at +10%, two at +7%, one at +3%, and one left alone."""
    shares = {"sort": 0.1, "cumsum": 0.1, "topk": 0.07, "sum": 0.07, "max": 0.03, "std": 0.0}
    slowdowns = {f"torch.{op}": (extra, "True") for op, extra in shares.items()}
    sides = planted_pair(python_with(TORCH), work.new_folder("planted"), slowdowns)
    operators = [each for op in shares for each in ("--op", op)]
    run = work.e2e(*sides, *operators, "--device", "cpu", "--cases", 40, "--no-hunt")
    for extra, wanted in ((0.1, 0.95), (0.07, 0.8)):
        cases = [each for each in run.cases() if shares[each["op"]] == extra]
        caught = sum(each["verdict"] == "slower" for each in cases)
        measured = statistics.median(each["ratio"] for each in cases) - 1
        value = f"{share(caught, len(cases))}; median measured {measured:+.1%}"
        yield Figure(
            f"Planted {extra:+.0%} caught", value, f"{wanted:.0%}", caught >= wanted * len(cases)
        )
    pooled = {each["op"]: each for each in run.report["operators"]}
    text = "{ratio:.3f} [{low:.3f}, {high:.3f}]".format_map
    yield Figure(
        "Pooled ratio, planted +3%", text(pooled["max"]), "excludes 1", pooled["max"]["low"] > 1
    )
    yield Figure("Pooled ratio, left alone", text(pooled["std"]))

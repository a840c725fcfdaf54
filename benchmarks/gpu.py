"""The GPU path on real hardware, with the PyTorch of $RUNNER_GPU_PYTHON."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from benchmarks.harness import Figure, Finished, Workspace, share
from benchmarks.peers import Peers, Trial, cases_of
from benchmarks.planting import planted_pair
from runner.machine.gpus import discover

PYTHON = Path(os.environ.get("RUNNER_GPU_PYTHON") or sys.executable)
_ITSELF = ("--ref", PYTHON, "--new", PYTHON)
_ONE_GPU = ("--device", "cuda", "--num-gpus", 1)
_TOPK = (*_ONE_GPU, "--recipe", 39850)


def gpu_operators(work: Workspace) -> Iterator[Figure]:
    run = work.e2e(*_ITSELF, *_ONE_GPU, "--library", "torch", "--cases", 1, "--threshold", "25%")
    broken = [f"{each['op']}: {each['reason']}" for each in run.cases("failed", "skipped")]
    value = "; ".join([share(len(run.cases()) - len(broken), len(run.cases())), *broken])
    yield Figure("Built-in operators that run", value, "all", not broken)


def gpu_false_alarms(work: Workspace) -> Iterator[Figure]:
    ours = Trial.of(work.e2e(*_ITSELF, *_TOPK, "--cases", 100))
    yield Figure("A/A, 100 cases of PR 39850", str(ours), "none flagged", not ours.flagged)


def gpu_power(work: Workspace) -> Iterator[Figure]:
    sides = planted_pair(PYTHON, work.new_folder("planted"), {"torch.topk": (0.1, "True")})
    run = work.e2e(*sides, *_TOPK, "--cases", 60, "--no-hunt", seed=1)
    caught = len(run.cases("slower"))
    yield Figure("Planted +10% caught", share(caught, 60), "95%", caught >= 0.95 * 60)


def gpu_short_kernels(work: Workspace) -> Iterator[Figure]:
    """Of about 10 us, and timed one call at a time."""
    statements = "--stmt", "torch.cuda._sleep(20_000)", "--new-stmt", "torch.cuda._sleep(40_000)"
    [case] = work.e2e(*_ITSELF, *_ONE_GPU, *statements, "--cache", "cold").cases()
    is_met = case["verdict"] == "slower" and case["ratio"] > 1.6
    yield Figure("A short kernel that doubles", f"{case['ratio']:.2f}x", "over 1.6x", is_met)


def gpu_agreement(work: Workspace) -> Iterator[Figure]:
    """do_bench flushes L2 before each call, so this run does too."""
    operators = ("--op", "sort", "--op", "topk", "--op", "cummax", "--shape", "4096x8192")
    run = work.e2e(*_ITSELF, *_ONE_GPU, *operators, "--cases", 3, "--cache", "cold")
    with patch.dict(os.environ, _mask_of(run)):
        theirs = Peers(PYTHON, cases_of(run), work.new_folder("peers")).times("do_bench")
    gaps = [
        abs(case["ref_seconds"] / seconds - 1)
        for case, [seconds] in zip(run.cases(), theirs, strict=True)
        if seconds > 1e-3
    ]
    value = f"{max(gaps):.1%} at most, over {len(gaps)} kernels"
    yield Figure("Difference from do_bench, above 1 ms", value, "within 5%", max(gaps) <= 0.05)


def gpu_cost(work: Workspace) -> Iterator[Figure]:
    run = work.e2e(*_ITSELF, *_TOPK, "--cases", 20, seed=2)
    with patch.dict(os.environ, _mask_of(run)):
        theirs = Peers(PYTHON, cases_of(run), work.new_folder("peers")).baseline(replicates=1)
    yield Figure("20 cases of PR 39850: runner", str(Trial.of(run)))
    yield Figure("20 cases of PR 39850: the baseline", str(theirs))
    times = theirs.seconds / run.seconds
    yield Figure("Times less wall time than the baseline", f"{times:.1f}", "5", times >= 5)


def gpu_sweep(work: Workspace) -> Iterator[Figure]:
    """The catalogue is exported first, outside the budget."""
    sides = planted_pair(PYTHON, work.new_folder("planted"), {"torch.erfinv": (1.0, "True")})
    options = ("--all", "--library", "torch", "--device", "cuda", "--max-numel", "1M")
    run = work.e2e(*sides, *options, "--budget", "5m")
    coverage, found = run.report["coverage"], {each["op"] for each in run.report["findings"]}
    value = f"{coverage['measured']} of {coverage['operators']}, in {run.seconds:.0f} s"
    yield Figure("Operators swept", value, "500", coverage["measured"] >= 500)
    yield Figure("Operators with findings", ", ".join(found), "erfinv", found == {"erfinv"})


def gpu_model(work: Workspace) -> Iterator[Figure]:
    file = Path(__file__).parent.parent / "examples" / "transformer.py"
    options = ("model", "--ref", PYTHON, *_ONE_GPU, "--metric=time", "--metric=memory", file)
    same = work.run(*options, "--new", PYTHON)
    verdicts = [each["verdict"] for each in same.cases()]
    yield Figure("A/A, a model's time and memory", str(verdicts), "same", set(verdicts) == {"same"})
    sorting = (
        "x = torch.rand(2**25, device=device); plain = step; step = lambda: (plain(), x.sort())"
    )
    run = work.run(*options, "--new-setup", sorting)
    first = next((each["op"] for each in run.report["model"]["parts"]), "none")
    is_found = first == "sort" and len(run.cases("slower")) == 2
    yield Figure("A sort added to its step", f"{first} comes first", "sort; more memory", is_found)


def _mask_of(run: Finished) -> dict[str, str]:
    """Shows a peer the GPU that the run had."""
    [slot] = run.report["host"]["slots"]
    return {"CUDA_VISIBLE_DEVICES": next(g.uuid for g in discover().gpus if g.label in slot)}

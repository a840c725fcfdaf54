"""`runner model`: whether the account blames the operator that was slowed, and nothing else."""

import random
import statistics
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import (
    NEXT_TORCH,
    TORCH,
    Figure,
    Finished,
    Workspace,
    import_seconds,
    python_with,
    say,
)
from benchmarks.planting import GUESTS, planted_kernel
from runner.analysis.findings.model.workload import workload_cases
from runner.analysis.runs.loaders import Step
from runner.analysis.runs.run_folder import read_run

_EXAMPLES = Path(__file__).parent.parent / "examples"
_GROWTH, _TRIALS, _TO_FIND, _MOST_IMPORTS = 0.15, 10, 9, 40
_WAITING = """
import time
def waiting(function, seconds):
    def wait(*args, **kwargs):
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            pass
        return function(*args, **kwargs)
    return wait
"""


def convnet(work: Workspace) -> Iterator[Figure]:
    return _trials(work, python_with(TORCH), _EXAMPLES / "convnet.py")


def transformer(work: Workspace) -> Iterator[Figure]:
    return _trials(work, python_with(TORCH), _EXAMPLES / "transformer.py")


def pretrained(work: Workspace) -> Iterator[Figure]:
    return _trials(work, python_with(f"{TORCH} transformers"), GUESTS / "pretrained.py")


def model_releases(work: Workspace) -> Iterator[Figure]:
    for file in (GUESTS / "flow.py", _EXAMPLES / "convnet.py", _EXAMPLES / "transformer.py"):
        found = _model(work, file, TORCH, NEXT_TORCH).report["model"]
        parts = [f"{each['op']} {1e3 * each['seconds']:+.1f} ms" for each in found["parts"]]
        parts.append(f"{1e3 * found['unexplained_seconds']:+.1f} ms not explained")
        step = f"{found['verdict']}, {found['ratio']:.2f}x of {1e3 * found['ref_seconds']:.0f} ms"
        yield Figure(f"{file.name}, {TORCH} against {NEXT_TORCH}", f"{step}: {', '.join(parts)}")


def _model(work: Workspace, file: Path, ref: object, new: object, *options: object) -> Finished:
    run = work.run("model", "--ref", ref, "--new", new, "--device", "cpu", *options, file)
    say((run.folder / "report.txt").read_text().partition("\nref ")[0] + f"{run.folder}\n")
    return run


def _trials(work: Workspace, python: Path, file: Path) -> Iterator[Figure]:
    unchanged = [_model(work, file, python, python) for _ in range(2)]
    step = statistics.fmean(each.report["model"]["ref_seconds"] for each in unchanged)
    name, added = f"{file.name}, {1e3 * step:.0f} ms a step", _GROWTH * step
    blaming = sum(bool(e.report["model"]["parts"] or e.report["findings"]) for e in unchanged)
    yield Figure(f"{name}: A/A runs that blame anything", f"{blaming} of 2", "none", not blaming)

    around_step = f"{_WAITING}step = waiting(step, {added})"
    in_python = [_model(work, file, python, python, "--new-setup", around_step)]
    run = read_run(in_python[0].folder)
    [case] = (case for case in run.cases.values() if isinstance(case.load, Step))
    everywhere = run.diagnoses[case.id].ref.operators
    around_calls = f"{_WAITING}F.linear = waiting(F.linear, {added / everywhere['linear']})"
    in_python.append(_model(work, file, python, python, "--new-setup", around_calls))
    blaming = sum(bool(each.report["model"]["parts"]) for each in in_python)
    named = sum("function wait " in " ".join(e.report["model"]["suspects"]) for e in in_python)
    value = f"{blaming} of 2; {named} name the function"
    yield Figure("Time added in Python: runs that blame an operator", value, "none", not blaming)

    calls = Counter[tuple[str, str]]()
    for each in workload_cases(run, case):
        assert each.call
        # A kernel in Python cannot pass on a number that stands for a tensor, as in `x * 0.9`.
        if not (each.call.function.endswith(".Tensor") and len(each.inputs) == 1):
            calls[each.op, each.call.function.removeprefix("torch.ops.aten.")] += round(each.weight)
    # An operator that others call would slow those, and rightly have them blamed.
    plantable = sorted((*key, n) for key, n in calls.items() if everywhere.get(key[0]) == n)
    yield from _planted(work, python, file, plantable, added)


def _planted(
    work: Workspace, python: Path, file: Path, plantable: list[tuple[str, str, int]], added: float
) -> Iterator[Figure]:
    rng, missed, errors, seconds = random.Random(work.seed), [], [], []
    for op, overload, calls in rng.sample(plantable * (1 + _TRIALS // len(plantable)), _TRIALS):
        ref, new = (
            planted_kernel(python, work.new_folder("planted"), overload, each)
            for each in (0, added / calls)
        )
        run = _model(work, file, ref, new)
        found = run.report["model"]
        first: dict[str, Any] = next(iter(found["parts"]), {"op": None, "seconds": 0})
        errors.append(abs(first["seconds"] / added - 1) if first["op"] == op else 1)
        missed += [op] * (errors[-1] > 0.25)
        seconds.append(run.seconds)
    right = _TRIALS - len(missed)
    value = f"{right} of {_TRIALS}" + "".join(f"; not {each}" for each in missed)
    value += f"; median error {statistics.median(errors):.0%}"
    yield Figure("Slowed operator first, and within a quarter", value, "9", right >= _TO_FIND)
    one = statistics.median(import_seconds(python) for _ in range(5))
    typical, most = statistics.median(seconds), max(seconds)
    value = f"{typical / one:.0f} ({typical:.0f} s), at most {most / one:.0f}"
    target = f"{_MOST_IMPORTS} for a step of 100 ms"
    yield Figure("Time, in imports of torch", value, target, typical <= _MOST_IMPORTS * one)

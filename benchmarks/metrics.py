"""Peak memory and first calls: planted changes, and a real one."""

import random
import shutil
from collections import Counter
from collections.abc import Iterator
from typing import Any

from benchmarks.harness import NEXT_TORCH, NUMPY, TORCH, Figure, Workspace, python_with, say
from benchmarks.sweeps import plantable
from runner.analysis.runs.codec import from_plain
from runner.analysis.runs.regions import Conditions, all_hold

_PLANTED, _LEAST_BYTES = 8, 64_000
_COPYING = """
import pkgutil, {library} as library
def copying(function, dtype):
    def call(first, *args, **kwargs):
        held = library.empty_like(first) if getattr(first, "dtype", None) == dtype else None
        return function(first, *args, **kwargs)
    for method in ("reduce", "accumulate", "at", "outer"):
        setattr(call, method, getattr(function, method, None))
    return call
for name, dtype in {chosen}.items():
    module, _, function = name.rpartition(".")
    owner = pkgutil.resolve_name(module)
    setattr(owner, function, copying(getattr(owner, function), getattr(library, dtype)))
"""
_COMPILED = (
    "--setup", "f = torch.compile(lambda x: (x.sin() + x.cos()).softmax(-1))", "--stmt", "f(x)",
    "--library", "torch", "--device", "cpu", "--shape", "256x256", "--dtype", "float32",
    "--cases", 1, "--no-hunt",
)  # fmt: skip
_LINGERING = """
import time, torch._dynamo.convert_frame as frames
def lingering(*args, compile=frames._compile, **kwargs):
    start = time.perf_counter()
    result = compile(*args, **kwargs)
    end = start + {} * (time.perf_counter() - start)
    while time.perf_counter() < end:
        pass
    return result
frames._compile = lingering
"""


def memory_planted(work: Workspace) -> Iterator[Figure]:
    """Random functions hold a temporary the size of their input, on one random dtype each."""
    for library, requirement in (("numpy", NUMPY), ("torch", TORCH)):
        python, rng = python_with(requirement), random.Random(work.seed)
        functions = plantable(python, library)
        operators = {each: functions[each][0] for each in rng.sample(sorted(functions), _PLANTED)}
        chosen = {name: rng.choice(e.templates.dtypes("cpu")) for name, e in operators.items()}
        run = work.e2e(
            "--ref", python, "--new-setup", _COPYING.format(library=library, chosen=chosen),
            "--all", *(f"--op={each.name}" for each in operators.values()), "--library", library,
            "--metric", "memory", "--device", "cpu", "--cases", 96, "--threshold", "5%",
        )  # fmt: skip
        say(str(run.folder))
        counts = Counter[str]()
        for name, operator in operators.items():
            counts += _scored(run.report, operator.name, chosen[name])
        value = f"{counts['found']} of {counts['planted']}, in {run.seconds:.0f} s"
        is_met = counts["found"] == counts["planted"]
        yield Figure(f"{library}: cases from 64 kB up that are found", value, "all", is_met)
        value = f"{counts['in region']} of {counts['found']}; {counts['regions']} of {_PLANTED}"
        yield Figure("Those in a region; operators whose regions name just the dtype", value)
        yield Figure("Changes on other dtypes", str(counts["false"]), "none", not counts["false"])


def _scored(report: dict[str, Any], op: str, dtype: str) -> Counter[str]:
    findings = [each for each in report["findings"] if each["op"] == op and each["conditions"]]
    regions = [from_plain(Conditions, each["conditions"]) for each in findings]
    named = [any(e.feature == "dtype" and e.value == (dtype,) for e in own) for own in regions]
    counts = Counter({"regions": int(bool(named) and all(named))})
    for case in (each for each in report["cases"] if each["op"] == op and each["ratio"]):
        features, is_found = case["features"], case["verdict"] == "slower"
        if features["dtype"] != dtype:
            counts["false"] += case["verdict"] in ("slower", "faster")
        elif features["bytes"] >= _LEAST_BYTES and features["pass"] == "forward":
            counts["planted"] += 1
            counts["found"] += is_found
            counts["in region"] += is_found and any(all_hold(each, features) for each in regions)
    return counts


def memory_releases(work: Workspace) -> Iterator[Figure]:
    options = ("--stmt", "torch.quantile(x, 0.5)", "--metric", "memory", "--device", "cpu")
    run = work.e2e("--ref", TORCH, "--new", NEXT_TORCH, *options)
    say((run.folder / "report.txt").read_text())
    falls = [each for each in run.report["findings"] if each["kind"] == "faster"]
    value = "; ".join(f"{1 / each['ratio']:.2f}x less for {each['rule']}" for each in falls)
    yield Figure("torch.quantile", f"{value}; {run.seconds:.0f} s", "a fall", bool(falls))


def compile_time(work: Workspace) -> Iterator[Figure]:
    """All of a compilation by Inductor takes 1.3 times as long, and then no longer."""
    for factor in (1.3, 1):
        setups = ("--ref-setup", _LINGERING.format(1), "--new-setup", _LINGERING.format(factor))
        run = work.e2e("--ref", TORCH, *setups, *_COMPILED, "--metric", "first-call")
        say((run.folder / "report.txt").read_text())
        [case] = run.cases()
        value = f"{case['verdict']}, {case['ratio']:.2f}x of {case['ref_seconds']:.1f} s"
        value += f"; {case['pairs']} pairs, {run.seconds:.0f} s"
        wanted = "slower" if factor > 1 else "same"
        yield Figure(f"Compiling takes {factor}x", value, wanted, case["verdict"] == wanted)


def compiled_once(work: Workspace) -> Iterator[Figure]:
    """Under --metric time, by the calls of the C++ compiler."""
    folder = work.new_folder("compiler")
    (compiler := folder / "g++").write_text(
        f'#!/bin/sh\necho "$*" >>{folder}/"$SIDE"\nexec {shutil.which("g++")} "$@"\n'
    )
    compiler.chmod(0o755)
    variables = [f"--{s}-var={e}" for s in ("ref", "new") for e in (f"SIDE={s}", f"CXX={compiler}")]
    [case] = work.e2e("--ref", TORCH, *variables, *_COMPILED, "--timeout", "2s").cases()
    counts = [(folder / side).read_text().count(".main.cpp") for side in ("ref", "new")]
    value = f"{counts[0]} on ref and {counts[1]} on new, for {case['pairs']} pairs"
    yield Figure("Compilations of the kernel", value, "1 a side", counts == [1, 1])

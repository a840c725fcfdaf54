"""Reproduces the figures in docs/benchmarks.md. Exits with 1 if a target is missed."""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import (
    accuracy,
    aggregate,
    agreement,
    budgets,
    catalogues,
    causes,
    cost,
    examples,
    gpu,
    history,
    latency,
    logs,
    metrics,
    models,
    reach,
    regions,
    releases,
    rules,
    scale,
    simulation,
    source_build,
    suites,
    sweeps,
    tricks,
)
from benchmarks.harness import Benchmark, Workspace, say
from runner.machine.host import describe_host

TRICKS: list[Benchmark] = [
    tricks.short_tricks,
    tricks.code_copying,
    tricks.moving_inputs,
    tricks.long_tricks,
]
SWEEPS: list[Benchmark] = [
    sweeps.torch_sweep,
    sweeps.numpy_sweep,
    budgets.numpy_budgets,
    budgets.torch_in_five_minutes,
    sweeps.torch_planted,
    sweeps.numpy_planted,
    sweeps.torch_unchanged,
    sweeps.numpy_unchanged,
    sweeps.memory_unchanged,
]
MODELS: list[Benchmark] = [
    models.convnet,
    models.transformer,
    models.pretrained,
    models.model_releases,
]
SUITES: list[Benchmark] = [
    suites.numpy_suite,
    suites.numpy_suite_unchanged,
    suites.numpy_beside_asv,
    suites.scipy_beside_asv,
    suites.pydantic_suite,
]
REACH: list[Benchmark] = [
    reach.planted_in_a_sweep,
    reach.planted_graph_breaks,
    reach.planted_leaks,
    reach.planted_imports,
    reach.requests_import,
    reach.numpy_leak,
]
ON_CPU: list[Benchmark] = [
    simulation.simulated,
    accuracy.false_alarms,
    accuracy.power,
    rules.rules,
    regions.regions,
    agreement.agreement,
    latency.quantile,
    latency.screen,
    latency.real_change,
    *TRICKS,
    cost.asv,
    cost.asv_spawn,
    cost.pyperf,
    cost.baseline,
    scale.scale,
    logs.logs,
    aggregate.aggregate,
    history.trends,
    history.year,
    releases.releases,
    catalogues.torch_catalogue,
    catalogues.numpy_catalogue,
    *SWEEPS,
    *MODELS,
    *SUITES,
    *REACH,
    metrics.memory_planted,
    metrics.memory_releases,
    metrics.compile_time,
    metrics.compiled_once,
    source_build.numpy_pull_request,
    source_build.numpy_unaligned,
    causes.slowed_history,
]
ON_GPU: list[Benchmark] = [
    gpu.gpu_operators,
    gpu.gpu_false_alarms,
    gpu.gpu_power,
    gpu.gpu_short_kernels,
    gpu.gpu_agreement,
    gpu.gpu_cost,
    gpu.gpu_sweep,
    gpu.gpu_model,
]
PARTS = {each.__name__: each for each in ON_CPU + ON_GPU} | examples.BY_NAME
ON_CPU += examples.BY_NAME.values()
GROUPS = {"cpu": ON_CPU, "gpu": ON_GPU, "tricks": TRICKS, "sweeps": SWEEPS, "models": MODELS}
GROUPS |= {"examples": list(examples.BY_NAME.values()), "suites": SUITES, "reach": REACH}
GROUPS |= {name: [part] for name, part in PARTS.items()}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(GROUPS)} (default: cpu)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: new")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs here")
    options = parser.parse_args()
    if unknown := set(options.names) - set(GROUPS):
        parser.error(f"unknown benchmark {unknown.pop()}")
    host, missed = describe_host([]), False
    print(f"{host.cpu}, {host.system}, seed {options.seed}\n")
    print("| Measure | Result | Target |\n|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        work = Workspace((options.keep or Path(scratch)).absolute(), options.seed)
        work.folder.mkdir(parents=True, exist_ok=True)
        for benchmark in (each for name in options.names or ["cpu"] for each in GROUPS[name]):
            start = time.monotonic()
            for figure in benchmark(work):
                missed |= figure.met is False
                target = figure.target + (" (MISSED)" if figure.met is False else "")
                print(f"| {figure.measure} | {figure.value} | {target} |", flush=True)
            say(f"{benchmark.__name__} took {time.monotonic() - start:.0f} s")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

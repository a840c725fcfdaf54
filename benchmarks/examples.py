"""Sweeps of libraries for which runner has nothing but their docstrings."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks import causes
from benchmarks.harness import Benchmark, Figure, Finished, Workspace, runner, say, share
from runner.analysis.text import units
from runner.envs.build import requirements
from runner.envs.environment import home

_MOST_SECONDS, _GROWN = 900, 2 / 3


@dataclass(frozen=True)
class Library:
    """`callables` is how many must be measured. `on_wide` is a slowdown that must be found."""

    package: str
    ref: str
    new: str
    callables: int = 0
    on_wide: int = 0

    def releases(self, work: Workspace) -> Iterator[Figure]:
        """Its environments are built first, and its catalogue is not."""
        requirements.resolve([self.ref, self.new], say)
        for kept in home().glob(f"catalogues/{self.package}-*"):
            kept.unlink()
        run = work.e2e("--ref", self.ref, "--new", self.new, "--all")
        in_time = run.seconds <= _MOST_SECONDS
        cases = f"{len(run.cases()):,} cases in {run.seconds:.0f} s"
        yield Figure(f"{self.ref} to {self.new.partition('==')[2]}", cases, "900 s", in_time)
        yield from self._coverage(run)
        yield _findings(run)
        if self.on_wide:
            wide = (case for case in run.cases("slower") if case["features"]["input"] == "wider")
            most = max((case["ratio"] for case in wide), default=0)
            target = f"over {self.on_wide}x"
            yield Figure("On wide frames", f"up to {most:.0f}x slower", target, most > self.on_wide)
            yield causes.of_wide_frames(run)

    def unchanged(self, work: Workspace) -> Iterator[Figure]:
        python = requirements.resolve([self.ref, self.new], say)[0].python
        sides = "--ref", python, "--new", work.second_install(python)
        run = work.e2e(*sides, "--all", "--library", self.package)
        findings, result = len(run.report["findings"]), run.report["gate"]["result"]
        value = f"{result}, {findings} findings in {len(run.cases()):,} cases, {run.seconds:.0f} s"
        is_met = (result, findings) == ("passed", 0) and run.seconds <= _MOST_SECONDS
        yield Figure(f"{self.ref} against a copy of itself", value, "passed, no finding", is_met)

    def _coverage(self, run: Finished) -> Iterator[Figure]:
        coverage, python = run.report["coverage"], run.report["ref"]["interpreter"]
        options = "--env", python, "--library", self.package, "--format", "json"
        listed = json.loads(runner("ops", "--all", *options).stdout)
        timed = [case for case in run.cases() if case["ratio"]]
        measured = {case["op"] for case in timed}
        borrowed = sum(bool(op["borrowed_from"]) for op in listed if op["name"] in measured)
        value = f"{len(measured):,} of {coverage['operators']:,}, {borrowed:,} on borrowed inputs"
        target = f"{self.callables:,}" if self.callables else ""
        yield Figure("Callables measured", value, target, len(measured) >= self.callables)
        with_data = measured & {op["name"] for op in listed if op["takes_data"]}
        grown = with_data & {c["op"] for c in timed if c["features"]["input"] != "as written"}
        value, is_met = share(len(grown), len(with_data)), len(grown) >= _GROWN * len(with_data)
        yield Figure("Of those that take data, with a grown input", value, "two thirds", is_met)


def _findings(run: Finished) -> Figure:
    findings = run.report["findings"]
    slower = [finding for finding in findings if finding["kind"] == "slower"]
    faster = [finding for finding in findings if finding["kind"] == "faster"]
    kinds = slower, [finding for finding in findings if finding["may_be_meant"]], faster
    counts = [len({finding["op"] for finding in kind}) for kind in kinds]
    worst = sorted(slower, key=lambda finding: -finding["most"])[:3]
    named = ", ".join(f"`{finding['op']}` {units.times(finding['most'])}" for finding in worst)
    value = "{} slower, {} with other behaviour, {} faster".format(*counts)
    return Figure("Callables that changed", f"{value}; the worst: {named}" if named else value)


_LIBRARIES = (
    Library("pandas", "pandas==2.1.0", "pandas==2.1.1", 900, on_wide=50),
    Library("scipy", "scipy==1.11.4", "scipy==1.12.0", 1000),
    Library("sklearn", "scikit-learn==1.2.2", "scikit-learn==1.3.0", 200),
    Library("xarray", "xarray==2023.8.0", "xarray==2023.9.0", 150),
    Library("networkx", "networkx==3.1", "networkx==3.2", 400),
    # Nothing in runner was written or changed with this one in view.
    Library("shapely", "shapely==2.0.6", "shapely==2.1.0"),
)
BY_NAME: dict[str, Benchmark] = {
    f"{library.package}_{part.__name__}": part
    for library in _LIBRARIES
    for part in (library.releases, library.unchanged)
}

"""Whether the regions of real changes hold on a second run with another seed.

With `--keep DIR`, each change is also left in DIR as a recording, which the tests replay from
tests/fixtures/changes.
"""

import gzip
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import NEXT_TORCH, TORCH, Figure, Workspace, say
from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.findings.region_fit import changed
from runner.analysis.findings.summary import Summary
from runner.analysis.runs.codec import to_plain
from runner.analysis.runs.regions import all_hold
from runner.analysis.runs.run_folder import read_run
from runner.analysis.verdicts.results import Result

HOLDING, COVERING = 0.85, 0.8
_THRESHOLD, _LARGE = 0.05, 1.25
_NO_AVX512 = "NPY_DISABLE_CPU_FEATURES=AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL"


@dataclass(frozen=True)
class Score:
    """Of the cases inside the regions, those that changed their way. Of the cases that changed by
    over 25%, those inside a region of their way."""

    held: int
    inside: int
    covered: int
    large: int

    @property
    def passes(self) -> bool:
        return self.held >= HOLDING * self.inside and self.covered >= COVERING * self.large


def score(findings: Sequence[Finding], second: Sequence[Result]) -> Score:
    held = inside = covered = large = 0
    for result in (each for each in second if each.ratio):
        described = result.case.features
        signs = [
            1 if each.kind is Kind.SLOWER else -1
            for each in findings
            if each.ratio and each.conditions is not None and all_hold(each.conditions, described)
        ]
        holds = any(changed(result, each, _THRESHOLD) for each in signs)
        is_large = bool(result.ratio and abs(math.log(result.ratio.value)) > math.log(_LARGE))
        held, inside = held + holds, inside + bool(signs)
        covered, large = covered + (holds and is_large), large + is_large
    return Score(held, inside, covered, large)


def _changes(work: Workspace) -> dict[str, list[str]]:
    def sides(ref: str, new: str, *dtypes: str) -> list[str]:
        return ["--ref", ref, "--new", new, *(f"--dtype={each}" for each in dtypes)]

    sorts = sides("numpy==1.26.4", "numpy==2.2.6")
    sorts += [f"--{side}-var={_NO_AVX512}" for side in ("ref", "new")]
    four = ("float32", "float64", "int32", "int64")
    return {
        "argsort": [*sorts, "--op=argsort"],
        "sort": [*sorts, "--op=sort"],
        "clip": [*sides("numpy==2.0.2", "numpy==2.1.3"), "--stmt=np.clip(x, 0.25, 0.75)"],
        "square": [*sides("numpy==2.2.6", "numpy==2.3.1", *four), "--stmt=x ** 2"],
        "unique": [*sides("numpy==2.2.6", "numpy==2.3.5", "int64"), "--stmt=np.unique(x)"],
        "quantile": [*sides(TORCH, NEXT_TORCH), "--stmt=torch.quantile(x, 0.5, dim=dim)"],
        "std": [*work.recipe_sides(39967), "--recipe=39967"],
    }


def regions(work: Workspace) -> Iterator[Figure]:
    for name, options in _changes(work).items():
        common = (*options, "--device=cpu", "--max-numel=128K")
        # The second run needs ratios and no verdicts, and a wide threshold gives them soonest.
        runs = (
            work.e2e(*common, "--cases=64"),
            work.e2e(*common, "--cases=160", "--no-hunt", "--threshold=2000%", seed=1),
        )
        first, second = (Summary(read_run(each.folder)) for each in runs)
        _record(work.folder / f"{name}.json.gz", first.results + first.hunted, second.results)
        say(f"{name}, {runs[0].seconds:.0f} s: {[each.condition for each in first.findings]}")
        found = score(first.findings, second.results)
        value = f"{found.held} of {found.inside} held; {found.covered} of {found.large} covered"
        yield Figure(f"Regions of {name}", value, "85%; 80%", found.passes)


def _record(path: Path, *runs: Sequence[Result]) -> None:
    rows = [
        [
            [to_plain(e.case), e.verdict, round(e.ratio.value, 4), float(f"{e.ref_seconds:.4g}")]
            for e in results
            if e.ratio
        ]
        for results in runs
    ]
    path.write_bytes(gzip.compress(json.dumps(rows).encode(), mtime=0))

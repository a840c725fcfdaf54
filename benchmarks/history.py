"""What `runner history` finds in simulated years, and how fast it opens one."""

import json
import math
import shutil
import time
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
from scipy.signal import lfilter

from benchmarks.harness import NUMPY, Figure, Workspace, python_with, runner, share
from runner.analysis.history.change_points import fit
from runner.analysis.history.run_ratios import SUMMARY, ratios_of
from runner.analysis.runs.run_folder import MANIFEST
from runner.analysis.verdicts.posterior import Array

YEAR = 365


def flat_year(rng: np.random.Generator) -> Array:
    """An operator's nightly log ratio: heavy-tailed error of 0.2 to 0.5%, moods of the machine
    that last for days, and one night in a hundred that is several percent off."""
    scale = rng.uniform(0.002, 0.005)
    moods = lfilter([1], [1, -0.7], rng.normal(0, 0.3 * scale, YEAR))
    wild = (rng.random(YEAR) < 0.01) * rng.normal(0, 0.05, YEAR)
    return np.asarray(scale * rng.standard_t(4, YEAR) + moods + wild)


def step_is_placed(rng: np.random.Generator) -> bool:
    at = int(rng.integers(7, YEAR - 7))
    found = fit(flat_year(rng) + math.log(1.03) * (np.arange(YEAR) >= at)).changes
    return [each.kind for each in found] == ["step"] and abs(found[0].after - at) <= 2


def creep_is_reported(rng: np.random.Generator) -> bool:
    start, length = rng.integers(0, YEAR - 90), rng.integers(30, 90)
    found = fit(flat_year(rng) + 0.002 * np.clip(np.arange(YEAR) - start, 0, length)).changes
    return any(each.kind == "creep" and each.size > 0 for each in found)


def raises_false_alert(rng: np.random.Generator) -> bool:
    """To someone who looks once a month."""
    year = flat_year(rng)
    return any(fit(year[:end]).changes for end in range(YEAR, 0, -30))


def trends(work: Workspace) -> Iterator[Figure]:
    rng = np.random.default_rng(work.seed)
    for name, trial in (
        ("A 3% step placed within two nights", step_is_placed),
        ("A creep of 0.2% a night reported", creep_is_reported),
    ):
        found = sum(trial(rng) for _ in range(500))
        yield Figure(name, share(found, 500), "95%", found >= 475)
    alerts = sum(raises_false_alert(rng) for _ in range(1000))
    yield Figure("Flat years with a false alert", share(alerts, 1000), "under 1%", alerts < 10)


def year(work: Workspace) -> Iterator[Figure]:
    """One real night of over 1,000 cases, under each of a year's dates."""
    python, history = python_with(NUMPY), work.new_folder("history")
    run = work.e2e("--ref", python, "--new", python, "--cases", 84, "--max-numel", "1K")
    manifest = json.loads((run.folder / MANIFEST).read_text())
    start = time.monotonic()
    ratios_of(run.folder)
    yield Figure("Rebuilding one night's summary", f"{time.monotonic() - start:.1f} s")
    for day in range(YEAR):
        night = history / str(day)
        shutil.copytree(run.folder, night, ignore=shutil.ignore_patterns("report.*", SUMMARY))
        started = datetime.fromisoformat(manifest["started"]) + timedelta(day)
        (night / MANIFEST).write_text(json.dumps(manifest | {"started": started.isoformat()}))
        ratios_of(night)
    start = time.monotonic()
    done = runner("history", history, "--format", "html")
    seconds = time.monotonic() - start
    measure = f"Opening {YEAR} nights of {len(run.cases()):,} cases"
    yield Figure(measure, f"{seconds:.1f} s", "under 10 s", done.returncode == 0 and seconds < 10)

"""The little that a history needs of each run, kept beside it in `summary.json`."""

import json
import math
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.findings.builds import identity
from runner.analysis.findings.subject import label
from runner.analysis.findings.summary import Summary
from runner.analysis.history.nights import read_night
from runner.analysis.reports.rows import counts_line
from runner.analysis.runs.cases import Origin
from runner.analysis.runs.codec import from_plain, to_plain
from runner.analysis.runs.metrics import Metric, Track
from runner.analysis.runs.run_folder import MANIFEST, NIGHT, RECORDS, is_thinned, read_run
from runner.analysis.text.files import write_file

SUMMARY = "summary.json"
# Raised whenever a summary would come out differently, which rebuilds the old ones.
# A night whose timings were deleted has nothing else, so a new field needs a default.
_VERSION = 3
_ENDS = 4096


@dataclass(frozen=True)
class OperatorRatios:
    """The log ratios of an operator's drawn cases, by id, and its ratio in the run's report."""

    op: str
    device: str
    hardware: str
    ratios: dict[str, float]
    reported: float | None = None
    label: str = ""
    metric: Metric = Metric.TIME

    @property
    def track(self) -> Track:
        return Track(self.op, self.device, self.metric)


@dataclass(frozen=True)
class RunRatios:
    """`ref` and `new` name builds for people, and the `_id`s tell them apart."""

    stamp: str
    started: str
    name: str
    ref: str
    new: str
    ref_id: str
    new_id: str
    complete: bool
    groups: tuple[OperatorRatios, ...]
    counts: str = ""
    folder: str = ""
    damage: str = ""

    def label_of(self, op: str) -> str:
        """The operator of `stmt` is known by its statement."""
        return next((group.label for group in self.groups if group.op == op), "") or op


def read_history(history: Path, warn: Callable[[str], None]) -> list[RunRatios]:
    """Oldest first. A folder that cannot be read is named and passed over."""
    if not history.is_dir():
        raise UserError(f"{history} is not a folder")
    measured_runs = []
    for folder in sorted(filter(Path.is_dir, history.glob("[!.]*"))):
        try:
            if (folder / NIGHT).exists() and not (folder / MANIFEST).exists():
                problems = read_night(folder).problems or ["it has not begun to"]
                raise UserError(f"{folder} did not measure: {problems[0].splitlines()[0]}")
            measured_runs.append(replace(ratios_of(folder), folder=folder.name))
        except UserError as error:
            warn(str(error))
    if not measured_runs:
        raise UserError(f"{history} holds no run that can be read; give the folder above the runs")
    return sorted(measured_runs, key=lambda run: datetime.fromisoformat(run.started).timestamp())


def ratios_of(folder: Path) -> RunRatios:
    stamp = _stamp(folder)
    with suppress(OSError, TypeError, ValueError, RecursionError):
        kept = from_plain(RunRatios, json.loads((folder / SUMMARY).read_bytes()))
        if kept.stamp == stamp or is_thinned(folder):
            return kept
    measured = _build(folder, stamp)
    with suppress(CannotMeasure):  # Someone else's history may be read-only.
        write_summary(folder, measured)
    return measured


def write_summary(folder: Path, measured: RunRatios) -> None:
    write_file(folder / SUMMARY, json.dumps(to_plain(measured), separators=(",", ":")))


def _stamp(folder: Path) -> str:
    """By content, so that it outlasts a copy. Records are only ever appended."""
    try:
        with (folder / RECORDS).open("rb") as file:
            start, size = file.read(_ENDS), file.seek(0, 2)
            file.seek(max(0, size - _ENDS))
            content = (folder / MANIFEST).read_bytes() + start + file.read()
    except OSError:
        return "unreadable"
    return f"{_VERSION}-{size}-{zlib.crc32(content):08x}"


def _build(folder: Path, stamp: str) -> RunRatios:
    run = read_run(folder)
    if run.damage and not run.cases:
        raise UserError(f"{folder}: {run.damage}")
    manifest, host = run.manifest, run.manifest.host
    try:
        datetime.fromisoformat(manifest.started)
    except ValueError as error:
        raise UserError(f"{folder / MANIFEST} is damaged: {error}") from None
    summary, groups = Summary(run), []
    for operator in summary.operators:
        ratios = {
            result.case.id: round(math.log(result.ratio.value), 5)
            for result in operator.results
            if result.ratio and result.case.origin is Origin.DRAWN
        }
        op, device, metric = operator.op, operator.device, operator.metric
        hardware = host.cpu if device == "cpu" else ", ".join(sorted(set(host.gpus)))
        pooled = operator.pooled.value if operator.pooled else None
        if ratios:
            group = OperatorRatios(op, device, hardware, ratios, pooled, operator.label, metric)
            groups.append(group)
    name = read_night(folder).name if (folder / NIGHT).exists() else manifest.ref.build.library
    return RunRatios(
        stamp, manifest.started, name, label(manifest, "ref"), label(manifest, "new"),
        identity(manifest.ref), identity(manifest.new), run.complete, tuple(groups),
        counts_line(summary.results), damage=run.damage,
    )  # fmt: skip

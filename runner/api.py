"""Comparing and bisecting from Python. docs/python.md describes it."""

import html
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

from runner import child
from runner.analysis.errors import CannotMeasure, Exit, UserError
from runner.analysis.runs.codec import from_plain
from runner.analysis.text.suggestions import did_you_mean
from runner.settings import DECLARED, Setting

Error = UserError


@dataclass(frozen=True)
class ReportedCase:
    """One statement on concrete inputs. Ratios are new over ref, so above 1 is slower."""

    id: str
    op: str
    stmt: str
    device: str
    metric: str
    verdict: str
    ratio: float | None
    low: float | None
    high: float | None
    ref_seconds: float | None
    new_seconds: float | None
    ref_bytes: float | None
    new_bytes: float | None
    reason: str | None
    mismatch: str | None
    accepted: bool


@dataclass(frozen=True)
class ReportedFinding:
    """Cases of one operator that changed alike. `accepted` is the reason, if they are."""

    op: str
    device: str
    metric: str
    kind: str
    rule: str
    ratio: float | None
    low: float | None
    high: float | None
    least: float | None
    most: float | None
    cases: list[str]
    causes: list[str]
    reason: str | None
    reproducer: str | None
    accepted: str | None
    reproduced: bool | None


@dataclass(frozen=True)
class ReportedCause:
    """`function` has a name and a file. `findings` are places in those of the report."""

    text: str
    function: dict[str, str] | None
    ops: list[str]
    findings: list[int]


@dataclass(frozen=True)
class Bisected:
    """What a bisection found for one cause. `first_slow` is None if it is undecided."""

    cause: int | None
    text: str
    ops: list[str]
    first_slow: str | None
    last_good: str | None
    release: str | None
    commit: str | None
    title: str | None
    pull_request: int | None
    suspects: list[str]
    reason: str


@dataclass(frozen=True, repr=False)
class Report:
    """`status` is the exit status of the command: 0, or 1 for a regression, or 3 for unknown."""

    folder: Path
    status: int
    reasons: list[str]
    causes: list[ReportedCause]
    findings: list[ReportedFinding]
    cases: list[ReportedCase]
    _features: list[dict[str, Any]] = field(compare=False)
    _text: str = field(compare=False)

    def rows(self) -> list[dict[str, Any]]:
        """A row per case, with its features. Each has every column, and a column has one type."""
        rows = list(map(_row, self.cases, self._features))
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: _of_one_type([row.get(name) for row in rows]) for name in names}
        return [dict(zip(names, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>"


def _row(case: ReportedCase, features: dict[str, Any]) -> dict[str, Any]:
    renamed = {f"arg_{name}" if hasattr(case, name) else name: features[name] for name in features}
    return asdict(case) | renamed


def _of_one_type(values: list[Any]) -> list[Any]:
    kinds = {type(value) for value in values if value is not None}
    convert = float if kinds == {int, float} else str
    return [value if value is None or len(kinds) < 2 else convert(value) for value in values]


def load(folder: str | os.PathLike[str]) -> Report:
    """The report of a run. This executes nothing that the folder holds."""
    from runner.analysis.findings.summary import Summary
    from runner.analysis.reports import render
    from runner.analysis.runs.run_folder import read_run

    if not isinstance(folder, str | os.PathLike):
        raise Error(f"load takes the path of a run folder, not {folder!r}")
    summary = Summary(read_run(Path(folder).expanduser().absolute()))
    report = json.loads(render(summary, "json"))
    return Report(
        summary.run.folder,
        int(summary.gate.status()),
        summary.gate.reasons,
        from_plain(list[ReportedCause], report["causes"]),
        from_plain(list[ReportedFinding], report["findings"]),
        from_plain(list[ReportedCase], report["cases"]),
        [case["features"] for case in report["cases"]],
        render(summary, "text"),
    )


def compare(**options: Any) -> Report:
    """Runs `runner e2e`, whose options these are, with `_` for `-`. `ref` defaults to this Python.

    The command has a process of its own. So this needs no `__main__` guard, and nothing that the
    caller has imported or started takes part.
    """
    return _measured(["e2e"], options)


def model(file: str | os.PathLike[str] | None = None, **options: Any) -> Report:
    """Runs `runner model` on the file, as `compare` runs `runner e2e`."""
    flags = ["--keep-indices"] if options.pop("keep_indices", False) else []
    return _measured(
        [
            "model",
            *flags,
            *([str(Path(_text("file", file)).expanduser().absolute())] if file else []),
        ],
        options,
    )


def bisect(run: Report | str | os.PathLike[str], *builds: Any, **options: Any) -> list[Bisected]:
    """Runs `runner bisect`, and gives what it found for each cause, the worst first."""
    words = []
    for name, value in options.items():
        if isinstance(value, Mapping):
            value = [f"{key}={_text(name, value[key])}" for key in value]
        for each in value if isinstance(value, list | tuple) else [value] * (value is not None):
            words.append(f"--{name.replace('_', '-')}={_text(name, each)}")
    named = [_text("a build", build) for build in builds]
    folder = _text("run", run.folder if isinstance(run, Report) else run)
    with tempfile.TemporaryFile() as printed:
        command = ["bisect", *words, "--format=json", "--", folder, *named]
        status, error = child.run(command, printed.fileno())
        printed.seek(0)
        if answer := printed.read():
            return from_plain(list[Bisected], json.loads(answer)["causes"])
    raise _stopped(status, error)


def _stopped(status: int, error: str) -> BaseException:
    if status == Exit.INTERRUPTED:
        return KeyboardInterrupt()
    return (UserError if status == Exit.USAGE else CannotMeasure)(error)


def _measured(command: list[str], options: dict[str, Any]) -> Report:
    from runner.analysis.runs.run_folder import MANIFEST
    from runner.comparison.earlier_runs import latest_run
    from runner.comparison.recording import RUNS, unused_folder

    resume = ["--resume"] if options.pop("resume", False) else []
    given = {_setting(name).name: value for name, value in options.items() if value is not None}
    if not (resume or given.keys() & {"ref", "pr"}):
        given["ref"] = sys.executable
    arguments = [word for name, value in given.items() for word in _flags(DECLARED[name], value)]
    try:
        out = Path(str(given.get("out") or (latest_run(RUNS) if resume else unused_folder())))
        status, error = child.run([*command, *resume, *arguments, f"--out={out}"], DEVNULL)
    except OSError as problem:
        raise Error(f"cannot run the comparison: {problem}") from None
    if status in (Exit.OK, Exit.REGRESSION):
        return load(out)
    if status == Exit.NOT_MEASURED and (out / MANIFEST).exists() and (report := load(out)).status:
        return report
    with suppress(OSError):
        if "out" not in given:
            out.rmdir()
    raise _stopped(status, error)


def _setting(keyword: str) -> Setting:
    by_flag = {setting.flag[2:].replace("-", "_"): setting for setting in DECLARED.values()}
    known = by_flag | DECLARED
    if keyword not in known:
        hint = did_you_mean(keyword, known, "they are those of `runner e2e --help`")
        raise Error(f"compare has no option {keyword}; {hint}")
    return known[keyword]


def _flags(setting: Setting, value: Any) -> Iterator[str]:
    if setting.kind is bool:
        if not isinstance(value, bool):
            raise Error(f"{setting.name} is True or False, not {value!r}")
        if value or not setting.flags:  # The others are off, and have no flag for that.
            yield setting.flag if value else f"--no-{setting.flag[2:]}"
        return
    if isinstance(value, Mapping):
        value = [f"{name}={_text(f'{setting.name}[{name!r}]', value[name])}" for name in value]
    values = value if setting.repeats and isinstance(value, list | tuple) else [value]
    if setting.name == "shapes":
        shapes = [values] if all(isinstance(size, int) for size in values) else values
        values = [
            "x".join(map(str, shape)) if isinstance(shape, list | tuple) else shape
            for shape in shapes
        ]
    for written in values:
        yield f"{setting.flag}={_text(setting.name, written)}"


def _text(name: str, value: object) -> str:
    if not isinstance(value, str | int | float | os.PathLike):
        raise Error(f"{name} takes text, a number or a path, not {value!r}")
    if "\0" in str(value):
        raise Error(f"{name} holds a null byte")
    return str(value)

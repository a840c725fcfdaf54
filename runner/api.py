"""Comparing from Python. docs/python.md describes it."""

import html
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from runner.analysis.errors import CannotMeasure, Exit, UserError
from runner.analysis.runs.codec import from_plain
from runner.analysis.text.suggestions import did_you_mean
from runner.settings import DECLARED, Declared

Error = UserError


@dataclass(frozen=True)
class Case:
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
class Finding:
    """Cases of one operator that changed alike. `accepted` is the reason, if they are."""

    op: str
    device: str
    metric: str
    kind: str
    rule: str
    ratio: float | None
    low: float | None
    high: float | None
    cases: list[str]
    causes: list[str]
    reason: str | None
    reproducer: str | None
    accepted: str | None


@dataclass(frozen=True, repr=False)
class Report:
    """`status` is the exit status of the command: 0, or 1 for a regression, or 3 for unknown."""

    folder: Path
    status: int
    reasons: list[str]
    findings: list[Finding]
    cases: list[Case]
    _features: list[dict[str, Any]] = field(compare=False)
    _text: str = field(compare=False)

    def rows(self) -> list[dict[str, Any]]:
        """A row per case, with its features. Each has every column, and a column has one type."""
        rows = [
            asdict(case) | {f"arg_{k}" if hasattr(case, k) else k: v for k, v in own.items()}
            for case, own in zip(self.cases, self._features, strict=True)
        ]
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: _of_one_type([row.get(name) for row in rows]) for name in names}
        return [dict(zip(names, each, strict=True)) for each in zip(*columns.values(), strict=True)]

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>"


def _of_one_type(values: list[Any]) -> list[Any]:
    kinds = {type(each) for each in values if each is not None}
    convert = float if kinds == {int, float} else str
    return [each if each is None or len(kinds) < 2 else convert(each) for each in values]


def load(folder: str | os.PathLike[str]) -> Report:
    """The report of a run. This executes nothing that the folder holds."""
    from runner.analysis.reports import render
    from runner.analysis.reports.summary import Summary
    from runner.analysis.runs.run_folder import read_run

    if not isinstance(folder, str | os.PathLike):
        raise Error(f"load takes the path of a run folder, not {folder!r}")
    summary = Summary(read_run(Path(folder).expanduser().absolute()))
    report = json.loads(render(summary, "json"))
    findings, cases = from_plain(list[Finding], report["findings"]), report["cases"]
    return Report(
        summary.run.folder,
        int(summary.gate.status()),
        summary.gate.reasons,
        findings,
        from_plain(list[Case], cases),
        [each["features"] for each in cases],
        render(summary, "text"),
    )


def compare(**options: Any) -> Report:
    """Runs `runner e2e`, whose options these are, with `_` for `-`. `ref` defaults to this Python.

    The command has a process of its own. So this needs no `__main__` guard, and nothing that the
    caller has imported or started takes part.
    """
    from runner.analysis.runs.run_folder import MANIFEST
    from runner.comparison.earlier_runs import latest_run
    from runner.comparison.recording import RUNS, unused_folder

    resume = ["--resume"] * bool(options.pop("resume", False))
    given = {_setting(name).name: value for name, value in options.items() if value is not None}
    if not (resume or given.keys() & {"ref", "pr"}):
        given["ref"] = sys.executable
    arguments = [word for name, value in given.items() for word in _words(DECLARED[name], value)]
    try:
        out = Path(str(given.get("out") or (latest_run(RUNS) if resume else unused_folder())))
        status, error = _run(["e2e", *resume, *arguments, f"--out={out}"])
    except OSError as problem:
        raise Error(f"cannot run the comparison: {problem}") from None
    if status == Exit.INTERRUPTED:
        raise KeyboardInterrupt
    if status in (Exit.OK, Exit.REGRESSION):
        return load(out)
    if status == Exit.NOT_MEASURED and (out / MANIFEST).exists() and (report := load(out)).status:
        return report
    with suppress(OSError):
        if "out" not in given:
            out.rmdir()
    raise (UserError if status == Exit.USAGE else CannotMeasure)(error)


def _setting(keyword: str) -> Declared:
    known = {each.flag.lstrip("-").replace("-", "_"): each for each in DECLARED.values()} | DECLARED
    if keyword not in known:
        hint = did_you_mean(keyword, known, "they are those of `runner e2e --help`")
        raise Error(f"compare has no option {keyword}; {hint}")
    return known[keyword]


def _words(setting: Declared, value: Any) -> Iterator[str]:
    if setting.kind is bool:
        if not isinstance(value, bool):
            raise Error(f"{setting.name} is True or False, not {value!r}")
        if value or not setting.spelling.flags:  # The others are off, and have no flag for that.
            yield setting.flag if value else f"--no-{setting.flag[2:]}"
        return
    if isinstance(value, Mapping):
        value = [f"{name}={_text(f'{setting.name}[{name!r}]', value[name])}" for name in value]
    is_one = not (setting.repeats and isinstance(value, list | tuple))
    if setting.name == "shapes" and not is_one:
        shapes = [value] if all(isinstance(each, int) for each in value) else value
        value = ["x".join(map(str, e)) if isinstance(e, list | tuple) else e for e in shapes]
    for item in [value] if is_one else value:
        yield f"{setting.flag}={_text(setting.name, item)}"


def _text(name: str, value: object) -> str:
    if not isinstance(value, str | int | float | os.PathLike):
        raise Error(f"{name} takes text, a number or a path, not {value!r}")
    if "\0" in str(value):
        raise Error(f"{name} holds a null byte")
    return str(value)


def _run(arguments: list[str]) -> tuple[int, str]:
    """Its exit status and its last error. Progress goes to `sys.stderr`, which a notebook shows."""
    command, error = [sys.executable, "-P", "-m", "runner", *arguments], list[str]()
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, stderr=subprocess.PIPE, errors="replace", **pipes) as process:
        assert process.stderr
        try:
            for line in process.stderr:
                if error or line.lower().startswith("error: "):
                    error.append(line)
                elif line.strip() and not line.startswith(("Usage: ", "Try '")):
                    sys.stderr.write(line)
        except BaseException:
            process.terminate()
            raise
    text = "".join(error).partition(": ")[2].strip()
    return process.returncode, text or f"runner ended with the status {process.returncode}"

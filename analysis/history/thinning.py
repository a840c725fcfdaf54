"""Deletes the raw timings of old nights, which are nearly all of a history's size."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.findings.summary import Summary
from runner.analysis.history.nights import Night, Regression
from runner.analysis.history.run_ratios import ratios_of, write_summary
from runner.analysis.reports import render
from runner.analysis.runs.run_folder import RECORDS, read_run
from runner.analysis.text.files import write_file


def thin(nights: Sequence[tuple[Path, Night]], keep: int, warn: Callable[[str], None]) -> None:
    """Of one configuration's nights, oldest first. The last `keep` stay whole, and so do those on
    which an open regression alerted, since `runner bisect` and `runner again` start from them."""
    memories = [night.memory for _, night in nights if night.memory]
    still_open = set(map(_identity, memories[-1].open)) if memories else set()
    for folder, night in nights[:-keep]:
        alerts = {_identity(found) for found in night.regressions if found.state.alerts}
        if (folder / RECORDS).exists() and not alerts & still_open:
            try:
                _thin(folder)
            except (UserError, OSError) as error:
                warn(f"cannot delete the timings of {folder}: {error}")


def _identity(regression: Regression) -> tuple[str, ...]:
    """Its id changes when a part of it is fixed."""
    return *regression.track, regression.kind, regression.since


def _thin(folder: Path) -> None:
    """The page and the summary cannot be made later, so nothing goes until both are written."""
    if (run := read_run(folder)).damage:
        raise UserError(run.damage)
    write_file(folder / "report.html", render(Summary(run), "html"))
    write_summary(folder, ratios_of(folder))
    for subfolder in (*folder.glob("confirm-*"), *folder.glob("logs")):
        shutil.rmtree(subfolder)
    (folder / "cases.csv").unlink(missing_ok=True)
    (folder / RECORDS).unlink()

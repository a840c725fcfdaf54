"""A history as text, JSON or one offline page."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from analysis.history.change_points import ChangePoint
from analysis.history.run_ratios import RunRatios, read_history
from analysis.history.series import Trend, trends_of
from analysis.text import units
from analysis.text.tables import paragraph, text_table

_BARS = "_.-=#"
_BAR_COUNT = 24


@dataclass(frozen=True)
class History:
    folder: Path
    nights: list[RunRatios]
    series: list[Trend]
    passed_over: list[str]

    @classmethod
    def read(cls, folder: Path) -> "History":
        passed_over: list[str] = []
        nights = read_history(folder, passed_over.append)
        return cls(folder, nights, trends_of(nights), passed_over)

    @property
    def heading(self) -> str:
        nights, partial = self.nights, sum(not each.complete for each in self.nights)
        return (
            f"{units.plural(len(nights), 'run')} from {nights[0].started[:10]} to "
            f"{nights[-1].started[:10]}, {partial} partial; {len(self.passed_over)} passed over"
        )


def render(history: History, name: str, beside: Path) -> str:
    """A page's links are relative to the folder that it will be `beside`."""
    if name == "html":
        return _as_html(history, beside)
    return json.dumps(_as_data(history)) + "\n" if name == "json" else _as_text(history)


def describe(series: Trend, change: ChangePoint) -> str:
    before, after = series.nights[change.before], series.nights[change.after]
    size, builds = units.change(math.exp(change.size)), f"{before.new} to {after.new}"
    if change.kind == "step":
        return f"a step of {size} on {after.started[:10]}, from {builds}"
    rate = 100 * change.size / (change.after - change.before)
    span = f"{before.started[:10]} to {after.started[:10]}"
    return f"a creep of {size} ({rate:+.2f}% a night) over {span}, from {builds}"


def _as_text(history: History) -> str:
    changes, tables = [], defaultdict(list)
    for each in history.series:
        for change in each.fit.changes:
            direction = "SLOWER  " if change.size > 0 else "FASTER  "
            changes.append(paragraph(f"{each.title}: {describe(each, change)}", direction))
        now, bars = units.change(math.exp(each.fit.trend[-1])), _bars(each.levels.tolist())
        place = each.name, each.device, each.hardware
        tables[place].append([each.op, str(len(each.nights)), now, bars])
    none = "No step and no creep. Finding one takes six nights or more."
    parts = [history.heading, "\n".join(changes) or none]
    for place, rows in tables.items():
        table = text_table(["operator", "nights", "now", "trend"], rows)
        parts.append(f"{paragraph(', '.join(place))}\n{table}")
    parts.append("`now` is against the first night's reference. Higher is slower.")
    return "\n\n".join(parts) + "\n"


def _bars(levels: Sequence[float]) -> str:
    """At least 5% from the lowest to the highest, so that noise stays flat."""
    width = math.ceil(len(levels) / _BAR_COUNT)
    parts = [sorted(levels[at : at + width]) for at in range(0, len(levels), width)]
    medians = [each[len(each) // 2] for each in parts]
    low, reach = min(medians), max(0.05, max(medians) - min(medians))
    return "".join(_BARS[round((each - low) / reach * (len(_BARS) - 1))] for each in medians)


def _as_data(history: History) -> dict[str, Any]:
    def night(measured: RunRatios) -> dict[str, str]:
        return {"run": measured.folder, "started": measured.started, "build": measured.new}

    return {
        "format": 1,
        "runs": [{**night(e), "ref": e.ref, "complete": e.complete} for e in history.nights],
        "passed_over": history.passed_over,
        "series": [
            {
                **{key: getattr(each, key) for key in ("name", "op", "device", "hardware")},
                "runs": [measured.folder for measured in each.nights],
                "ratios": [round(math.exp(level), 5) for level in each.levels],
                "trend": [round(math.exp(level), 5) for level in each.fit.trend],
                "changes": [
                    {
                        "kind": change.kind,
                        "ratio": math.exp(change.size),
                        "before": night(each.nights[change.before]),
                        "after": night(each.nights[change.after]),
                    }
                    for change in each.fit.changes
                ],
            }
            for each in history.series
        ],
    }


def _as_html(history: History, beside: Path) -> str:
    from analysis.reports.pages import render_page

    root = Path(os.path.relpath(history.folder.resolve(), beside.resolve()))
    links = {e.folder: quote(os.fsencode(root / e.folder / "report.html")) for e in history.nights}
    data = {**_as_data(history), "links": links}
    return render_page("history.html", history=history, describe=describe, links=links, data=data)

"""A history as text, JSON or one offline page."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median_high
from typing import Any
from urllib.parse import quote

from runner.analysis.history.run_ratios import RunRatios
from runner.analysis.history.series import Trend
from runner.analysis.history.timeline import Event, History
from runner.analysis.text.tables import paragraph, printable, text_table

_BARS = "_.-=#"
_BAR_COUNT = 24
_MOST_EVENTS = 20
_NOTHING = "No alert, no step and no creep. Finding a step takes six nights or more."
_NOW = (
    "`now` is the trend of the cases that nights repeat, against the first night's reference. "
    "In `trend`, higher is worse."
)


def render(history: History, name: str, beside: Path) -> str:
    """A page's links are relative to the folder that it will be `beside`."""
    if name == "html":
        return _as_html(history, beside)
    return json.dumps(_as_data(history)) + "\n" if name == "json" else _as_text(history)


def _as_text(history: History) -> str:
    events = list(map(_event_line, history.events[:_MOST_EVENTS]))
    if earlier := len(history.events[_MOST_EVENTS:]):
        events.append(f"and {earlier} earlier, in the HTML page")
    parts = [
        f"{paragraph(history.headline)}\n{history.heading}",
        "\n".join(map(_event_line, history.open)),
        "\n".join(events) or _NOTHING,
    ]
    tables = defaultdict(list)
    for series in history.series:
        now = series.metric.change(math.exp(series.fit.trend[-1]))
        row = [series.label, str(len(series.nights)), now, _bars(series.levels.tolist())]
        tables[series.name, series.device, series.hardware].append(row)
    for place, rows in tables.items():
        table = text_table(["operator", "nights", "now", "trend"], rows)
        parts.append(f"{paragraph(', '.join(place))}\n{table}")
    return "\n\n".join([*filter(None, parts), paragraph(_NOW)]) + "\n"


def _event_line(event: Event) -> str:
    first = f"{event.night.started[:10]}  {event.label.upper()}  "
    return paragraph(f"{event.text} ({event.detail})", first, " " * 12)


def _bars(levels: Sequence[float]) -> str:
    """At least 5% from the lowest to the highest, so that noise stays flat."""
    width = math.ceil(len(levels) / _BAR_COUNT)
    medians = [median_high(levels[at : at + width]) for at in range(0, len(levels), width)]
    low, reach = min(medians), max(0.05, max(medians) - min(medians))
    return "".join(_BARS[round((median - low) / reach * (len(_BARS) - 1))] for median in medians)


def _as_data(history: History) -> dict[str, Any]:
    runs = [_night_data(run) | {"ref": run.ref, "complete": run.complete} for run in history.nights]
    series = list(map(_series_data, history.series))
    return {"format": 1, "runs": runs, "passed_over": history.passed_over, "series": series}


def _night_data(night: RunRatios) -> dict[str, object]:
    return {"run": night.folder, "started": night.started, "build": night.new}


def _series_data(series: Trend) -> dict[str, object]:
    return {
        **{key: getattr(series, key) for key in ("name", "op", "device", "metric", "hardware")},
        "runs": [night.folder for night in series.nights],
        "ratios": [round(math.exp(level), 5) for level in series.levels],
        "trend": [round(math.exp(level), 5) for level in series.fit.trend],
        "changes": [
            {
                "kind": change.kind,
                "ratio": math.exp(change.size),
                "before": _night_data(series.nights[change.before]),
                "after": _night_data(series.nights[change.after]),
            }
            for change in series.fit.changes
        ],
    }


def _as_html(history: History, beside: Path) -> str:
    from runner.analysis.reports.pages import render_page

    root = Path(os.path.relpath(history.folder.resolve(), beside.resolve()))
    links, nights = {}, []
    for night in history.nights:
        links[night.folder] = link = quote(os.fsencode(root / night.folder / "report.html"))
        builds = {"new": printable(night.new), "ref": printable(night.ref)}
        nights.append({"started": night.started, "link": link, **builds})
    data = {"nights": nights, "series": [list(_points(history, trend)) for trend in history.series]}
    return render_page("history.html", data, history=history, links=links, nothing=_NOTHING)


def _points(history: History, series: Trend) -> Iterator[list[object]]:
    """In the order in which history.js takes them apart."""
    numbers = {night.folder: number for number, night in enumerate(history.nights)}
    events = defaultdict(list)
    for event in history.events:
        if event.track == series.track:
            shown = {"label": event.label, "text": printable(event.text)}
            events[event.night.folder].append(shown)
    columns = (series.nights, series.levels, series.fit.trend, series.reported)
    for night, level, trend, reported in zip(*columns, strict=True):
        yield [
            numbers[night.folder],
            *(float(f"{math.exp(log_ratio):.5g}") for log_ratio in (level, trend)),
            series.metric.change(math.exp(level)),
            series.metric.change(reported) if reported else "",
            events[night.folder],
        ]

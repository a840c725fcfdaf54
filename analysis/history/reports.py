"""A history as text, JSON or one offline page."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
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
    for each in history.series:
        now, bars = each.metric.change(math.exp(each.fit.trend[-1])), _bars(each.levels.tolist())
        place = each.name, each.device, each.hardware
        tables[place].append([each.label, str(len(each.nights)), now, bars])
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
                **{
                    key: getattr(each, key)
                    for key in ("name", "op", "device", "metric", "hardware")
                },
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
    from runner.analysis.reports.pages import render_page

    root = Path(os.path.relpath(history.folder.resolve(), beside.resolve()))
    links = {e.folder: quote(os.fsencode(root / e.folder / "report.html")) for e in history.nights}
    data = {
        "nights": [
            {"started": e.started, "link": links[e.folder]}
            | {"new": printable(e.new), "ref": printable(e.ref)}
            for e in history.nights
        ],
        "series": [list(_points(history, each)) for each in history.series],
    }
    return render_page("history.html", data, history=history, links=links, nothing=_NOTHING)


def _points(history: History, series: Trend) -> Iterator[list[object]]:
    """In the order in which history.js takes them apart."""
    numbers = {each.folder: number for number, each in enumerate(history.nights)}
    events = defaultdict(list)
    for each in history.events:
        if each.track == series.track:
            shown = {"label": each.label, "text": printable(each.text)}
            events[each.night.folder].append(shown)
    columns = (series.nights, series.levels, series.fit.trend, series.reported)
    for night, level, trend, reported in zip(*columns, strict=True):
        yield [
            numbers[night.folder],
            *(float(f"{math.exp(each):.5g}") for each in (level, trend)),
            series.metric.change(math.exp(level)),
            series.metric.change(reported) if reported else "",
            events[night.folder],
        ]

"""A night's summary, as it is printed and sent."""

from collections import Counter
from pathlib import Path
from typing import Any

from runner.analysis.findings.finding import Kind
from runner.analysis.history.nights import Completion, Night, Regression
from runner.analysis.text import units
from runner.analysis.text.tables import paragraph, printable


def as_text(folder: Path, night: Night) -> str:
    counts = Counter(each.state for each in night.regressions)
    outcome = [f"{number} {state}" for state, number in counts.items()]
    if night.progress is not Completion.COMPLETE:
        outcome.insert(0, "INCOMPLETE" if night.memory else "COULD NOT MEASURE")
    heading = f"{night.name} on {night.host}, {night.started[:10]}"
    lines = [f"{heading}: {', '.join(outcome) or 'no regression'}", night.builds]
    lines += [f"problem: {each}" for each in night.problems]
    lines += map(_line, night.regressions)
    if night.memory and (doubted := len(night.memory.doubted)):
        lines.append(f"{units.plural(doubted, 'case')} not confirmed by a second run")
    page = folder / "report.html"
    lines += [night.counts, str(page if page.exists() else folder)]
    return printable("\n".join(filter(None, lines))) + "\n"


def as_data(folder: Path, night: Night) -> dict[str, Any]:
    """Chat services show `text`, and pass over the rest."""
    return {
        "format": night.format,
        "text": as_text(folder, night),
        "name": night.name,
        "host": night.host,
        "started": night.started,
        "folder": str(folder),
        "complete": night.progress is Completion.COMPLETE,
        "status": night.status.value,
        "problems": night.problems,
        "regressions": [
            {
                **{key: getattr(each, key) for key in ("id", "state", "kind", "op", "device")},
                **{key: getattr(each, key) for key in ("rule", "ratio", "since", "metric")},
                "cases": [case.id for case in each.cases],
            }
            for each in night.regressions
        ],
    }


def _line(regression: Regression) -> str:
    r = regression
    size = r.metric.change(r.ratio) + r.metric.when if r.ratio and r.kind is Kind.SLOWER else r.kind
    about = f"{units.plural(len(r.cases), 'case')}, such as {r.id}; since {r.since[:10]}"
    return paragraph(f"{r.op} on {r.device} {size}: {r.rule} ({about})", f"{r.state.upper():12}")

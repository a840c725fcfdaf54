"""A night's summary, as it is printed and sent."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runner.analysis.findings.finding import Kind
from runner.analysis.findings.wording import listed
from runner.analysis.history.nights import Completion, Night, Regression
from runner.analysis.text import units
from runner.analysis.text.tables import paragraph, printable

_MOST_NAMED = 6


def as_text(folder: Path, night: Night) -> str:
    outcome = night.tally
    if night.progress is not Completion.COMPLETE:
        outcome.insert(0, "INCOMPLETE" if night.memory else "COULD NOT MEASURE")
    heading = f"{night.name} on {night.host}, {night.started[:10]}"
    lines = [f"{heading}: {', '.join(outcome) or 'no regression'}", night.builds]
    lines += [f"problem: {problem}" for problem in night.problems]
    lines += map(_line, night.by_cause)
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
        "regressions": list(map(_fields, night.regressions)),
    }


def _fields(regression: Regression) -> dict[str, Any]:
    sent = ("id", "state", "kind", "op", "device", "rule", "ratio", "since", "metric", "cause")
    fields = {name: getattr(regression, name) for name in sent}
    return fields | {"cases": [case.id for case in regression.cases]}


def _with_factor(regression: Regression) -> str:
    factor = f" {units.times(regression.ratio or 1)}" * regression.metric.has_factor
    return regression.op + factor


def _line(alike: Sequence[Regression]) -> str:
    regression, *others = alike
    (op, device, metric), ratio, kind = regression.track, regression.ratio, regression.kind
    size = metric.change(ratio) + metric.when if ratio and kind is Kind.SLOWER else kind
    cases = f"{units.plural(len(regression.cases), 'case')}, such as {regression.id}"
    text = f"{op} on {device} {size}: {regression.rule} ({cases}; since {regression.since[:10]})"
    text += f". Cause: {regression.cause}" if regression.cause else ""
    named = {own.op: _with_factor(own) for own in reversed(others)}
    if also := [told for op, told in reversed(named.items()) if op != regression.op]:
        verb = "slows" if metric.is_in_seconds else "affects"
        text += f", which also {verb} {listed(also, _MOST_NAMED)}"
    return paragraph(text, f"{regression.state.upper():12}")

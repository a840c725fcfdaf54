"""A bisection as text, as JSON, and as an issue in Markdown."""

import json
from collections.abc import Iterator
from typing import Any

from runner.analysis.findings.subject import subject_of
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import as_markdown, sides
from runner.analysis.text import units
from runner.analysis.text.tables import markdown_table, markdown_text, paragraph, text_table
from runner.bisection.bisection import Answer, Bisection, Searched
from runner.bisection.search import BuildTrial, Grade

_HEADINGS = ["build", "against", "change", "result", "run"]


def render(bisection: Bisection, name: str) -> str:
    if name == "json":
        return json.dumps(_fields(bisection), indent=2) + "\n"
    parts = _as_markdown(bisection) if name == "markdown" else _as_text(bisection)
    more = f"{units.plural(bisection.left, 'more cause')} not searched for; name one with --cause"
    return "\n\n".join(filter(None, [*parts, more * bool(bisection.left)])) + "\n"


def _as_text(bisection: Bisection) -> Iterator[str]:
    """The answers come last, where a terminal leaves them in sight. A single one also leads."""
    [first, *others] = bisection.answers
    yield "" if others else "\n".join(map(paragraph, _verdicts(first, with_commit=False)))
    for answer in bisection.answers:
        table = text_table(_HEADINGS, _rows(answer))
        yield f"{paragraph(_name(answer))}\n{table}" if others else table
    for answer in bisection.answers if others else ():
        lines = (paragraph(line, "   ") for line in _verdicts(answer))
        yield "\n".join([paragraph(_name(answer), rest="   "), *lines])
    yield "" if others else paragraph(_commit_line(first.finest))


def _name(answer: Answer) -> str:
    entry, finding = answer.target.entry, answer.target.finding
    if not (entry and finding):
        return "The cases that were named"
    number = f"{entry.number}. " if entry.number else ""
    return f"{number}{_symptom(answer)}" + (f". {entry.title}" if entry.title else "")


def _symptom(answer: Answer) -> str:
    """Such as `DataFrame.melt is 41x slower`."""
    worst = next(iter(answer.target.cases.values()))
    finding, call = (
        answer.target.finding,
        worst.case.text if worst.case.op == "stmt" else worst.case.op,
    )
    if worst.failure or worst.mismatch:
        return f"{units.in_one_line(call)} {'fails' if worst.failure else 'gives another answer'}"
    ratio = finding.ratio if finding else worst.ratio
    return f"{units.in_one_line(call)} {answer.metric.predicate(ratio.value if ratio else None)}"


def _verdicts(answer: Answer, with_commit: bool = True) -> Iterator[str]:
    for searched in answer.searches:
        names, found, metric = searched.names, searched.conclusion, answer.metric
        if found.first_slow is None:
            verdict = f"undecided: {found.reason}"
        elif metric.label:
            verdict = f"{names[found.first_slow]} is the first build that {metric.predicate(None)}"
        else:
            verdict = f"{names[found.first_slow]} is the first slow build"
        if found.possible:
            verdict += f"; it may be {' or '.join(names[build] for build in found.possible)}"
        yield verdict + ("" if found.last_good is None else f"; {names[found.last_good]} is good")
    if answer.gap:
        yield f"the commits were not searched: {answer.gap}"
    yield from filter(None, [_commit_line(answer.finest) * with_commit])


def _commit_line(searched: Searched) -> str:
    if not (commit := searched.commit):
        return ""
    number = f" (PR #{commit.pull_request})" if commit.pull_request else ""
    return f"commit {commit.id[:10]}: {commit.title}{number}"


def _rows(answer: Answer) -> list[list[str]]:
    def row(searched: Searched, trial: BuildTrial) -> list[str]:
        takes_more = trial.grade is Grade.SLOW and not answer.metric.is_in_seconds
        return [
            searched.names[trial.new],
            "itself" if trial.ref == trial.new else searched.names[trial.ref],
            answer.metric.change(trial.ratio) if trial.ratio else "",
            answer.metric.words[0] if takes_more else trial.grade,
            trial.reason or str(trial.run),
        ]

    return [row(searched, trial) for searched in answer.searches for trial in searched.trials]


def _as_markdown(bisection: Bisection) -> Iterator[str]:
    """An issue for each target. It names no path of this machine."""
    for answer in bisection.answers:
        yield from _issue(bisection.summary, answer)


def _issue(summary: Summary, answer: Answer) -> Iterator[str]:
    named = (own.name(own.conclusion.first_slow) for own in answer.searches)
    since = next(filter(None, named), None)
    title = f"{subject_of(summary.manifest)[0]}: {_symptom(answer)}"
    yield f"## {markdown_text(title + (f' since {since}' if since else ''))}"
    yield from (markdown_text(f"{line}.") for line in _verdicts(answer, with_commit=False))
    if commit := answer.finest.commit:  # The id and the number are meant to become links.
        number = f", from #{commit.pull_request}" if commit.pull_request else ""
        yield f"It came with {commit.id}{number}: {markdown_text(commit.title)}"
    if entry := answer.target.entry:
        yield from as_markdown.entry_parts(entry, is_first=True)
    table = markdown_table(_HEADINGS[:-1], [row[:-1] for row in _rows(answer)])
    yield f"<details><summary>The builds that were tried</summary>\n\n{table}\n\n</details>"
    versions = (
        sides.side_line(summary.manifest, side).split(": ", 1)[1] for side in ("ref", "new")
    )
    yield markdown_text(
        f"Measured on {summary.manifest.host.cpu}: {' against '.join([*versions][::-1])}."
    )


def _fields(bisection: Bisection) -> dict[str, Any]:
    """The top level tells of the first target."""
    every = list(map(_answer_fields, bisection.answers))
    return {"format": 1, **every[0], "causes": every}


def _answer_fields(answer: Answer) -> dict[str, Any]:
    finest, entry = answer.finest, answer.target.entry
    found, commit, coarse = finest.conclusion, finest.commit, answer.searches[0]
    return {
        "cause": answer.target.cause,
        "text": _name(answer),
        "ops": [section.op for section in entry.sections] if entry else [],
        "metric": answer.metric,
        "first_slow": finest.name(found.first_slow),
        "last_good": finest.name(found.last_good),
        "release": None if coarse.commit else coarse.name(coarse.conclusion.first_slow),
        "commit": commit and commit.id,
        "title": commit and commit.title,
        "pull_request": commit and commit.pull_request,
        "suspects": [finest.names[build] for build in found.possible],
        "reason": found.reason or answer.gap,
        "trials": [
            {"build": own.names[trial.new], "against": own.names[trial.ref], "result": trial.grade}
            | {"ratio": trial.ratio, "reason": trial.reason, "run": str(trial.run)}
            for own in answer.searches
            for trial in own.trials
        ],
    }

"""A run's answer in one line, and what it covered."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from runner.analysis.errors import Exit
from runner.analysis.findings.finding import Kind
from runner.analysis.findings.first_calls import apart_text
from runner.analysis.findings.shared_cost import MANY_OPERATORS
from runner.analysis.reports import model
from runner.analysis.reports.cards import amounts_text
from runner.analysis.reports.summary import Summary, tally
from runner.analysis.runs.manifest import Manifest, Side
from runner.analysis.runs.metrics import Metric
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result

_LONGEST_CALL = 60
_MOST_NAMED = 6
_VERBS = {Kind.MISMATCH: "gives other answers", Kind.FAILED: "fails"}
_ACCEPTED = "slower but accepted"
_PREDICATES: dict[str, str] = {Kind.MISMATCH: "with wrong answers", Kind.FAILED: "failing"}


def headline(summary: Summary) -> str:
    partial = "" if summary.run.complete else " (a partial run)"
    parts = sorted(summary.by_metric.values(), key=lambda each: each.status is not Exit.REGRESSION)
    if len({each.metric for each in summary.findings}) == 1 and not any(
        e.ratio for e in summary.results
    ):
        parts = parts[:1]  # What fails does so under every metric.
    answers = (model.answer(each.account) if each.account else _answer(each) for each in parts)
    return f"{versions(summary.manifest)}: {'; '.join(dict.fromkeys(answers))}{partial}"


def title(summary: Summary) -> str:
    operators = len({each.op for each in summary.operators})
    subject = _only_call(summary) or units.plural(operators, _noun(summary))
    subject = summary.account.step.case.op if summary.account else subject
    return f"{subject}, {versions(summary.manifest)}"


def versions(manifest: Manifest) -> str:
    """The library, and the first thing that tells the sides apart."""
    if project := manifest.new.project or manifest.ref.project:
        return f"{project}, {_revision(manifest.ref)} -> {_revision(manifest.new)}"
    ref, new = manifest.ref.build, manifest.new.build
    library = f"{ref.library} {ref.version}".strip()
    if ref.version != new.version:
        return f"{library} -> {new.version}"
    for one, other in (
        (ref.commit[:10], new.commit[:10]),
        map(_name, (manifest.ref, manifest.new)),
    ):
        if one and other and one != other:
            return f"{library}, {one} -> {other}"
    return library


def covered(summary: Summary) -> list[str]:
    """A run that found nothing says where it looked, and weighted calls what they add up to."""
    first = next(iter(summary.by_metric.values()))
    lines = [] if summary.account or summary.findings else _where(first)
    return [*lines, *_weighted(summary.of_time), *_unchanged_amounts(summary)]


def _unchanged_amounts(summary: Summary) -> Iterator[str]:
    """Where no card gives them: a step's peak, and the longest first call with what went before."""
    for metric, own in summary.by_metric.items():
        measured = [each for each in own.results if each.ratio]
        largest = max(measured, key=lambda each: each.before or 0, default=None)
        if largest and not (own.findings or metric is Metric.TIME):
            which = (
                "The"
                if len(measured) == 1
                else "The largest"
                if largest.is_memory
                else "The longest"
            )
            apart = f"; counted apart: {text}" if (text := apart_text(largest)) else ""
            yield f"{which} {metric.label}: {amounts_text(largest)}{apart}."


def _weighted(results: Sequence[Result]) -> list[str]:
    if all(each.case.weight == 1 for each in results) or not any(each.ratio for each in results):
        return []
    before = sum(each.case.weight * (each.ref_seconds or 0) for each in results if each.ratio)
    after = sum(each.case.weight * (each.new_seconds or 0) for each in results)
    added: dict[str, float] = defaultdict(float)
    for each in results:
        if each.verdict in (Verdict.SLOWER, Verdict.FASTER):
            added[each.case.op] += each.case.weight * each.added
    largest = sorted(added, key=lambda op: -abs(added[op]))[:_MOST_NAMED]
    named = ", ".join(f"{op} {units.seconds(added[op], signed=True)}" for op in largest)
    times = f"{units.seconds(before)} -> {units.seconds(after)}"
    return [f"By their weights, these calls take {times} a step{': ' * bool(named)}{named}."]


def _where(summary: Summary) -> list[str]:
    cases = [e.case for e in summary.results if e.ratio or (e.outputs and e.outputs.compared)]
    if not cases:
        return []
    names = list(dict.fromkeys(each.op for each in cases))
    subject = _only_call(summary) or _listed(names, _noun(summary))
    parts = [f"Covered {units.plural(len(cases), 'case')} of {subject}"]
    if inputs := [each.x for each in cases if each.dtype]:
        least, most = (f(each.numel for each in inputs) for f in (min, max))
        parts += [
            _listed(sorted({each.dtype for each in inputs}), "dtype"),
            f"{least:,} to {most:,} elements" if least < most else units.plural(most, "element"),
            f"{sum(not each.contiguous for each in inputs):,} not contiguous",
            units.plural(len({each.values for each in inputs}), "value pattern"),
        ]
    return ["; ".join(parts) + "."]


def _revision(side: Side) -> str:
    if not side.project:
        return _name(side)
    revision = side.environment.partition(":")[2]
    return revision[:10] if re.fullmatch("[0-9a-f]{40}", revision) else revision or "working tree"


def _name(side: Side) -> str:
    """Of an environment that is given by a path, its folder's."""
    path = PurePath(side.environment)
    return path.parent.parent.name if path.parent.name == "bin" else path.name


def _noun(summary: Summary) -> str:
    return "benchmark" if summary.manifest.terms.command else "operator"


def _listed(names: Sequence[str], noun: str) -> str:
    return ", ".join(names) if len(names) <= _MOST_NAMED else units.plural(len(names), noun)


def _only_call(summary: Summary) -> str | None:
    if len({each.op for each in summary.operators}) != 1:
        return None
    only = summary.operators[0]
    return _in_one_line(only.call or only.op)


def _in_one_line(call: str) -> str:
    return units.clipped(" ".join(call.split()), _LONGEST_CALL)


def _answer(summary: Summary) -> str:
    """Of one metric."""
    results, call, [metric] = summary.results, _only_call(summary), summary.metrics
    about = f" of {metric.label}" * bool(metric.label)
    answered = len(summary.comparable) - summary.unanswered
    if results and not summary.comparable:
        added = units.plural(len(results), "new benchmark")
        return f"nothing was compared, as ref can run none of {added}"
    if not any(each.regressed or each.is_accepted for each in results):
        if not any(each.ratio or each.outputs for each in results):
            return f"nothing was measured{_why_not(summary)}"
        if summary.suspects:
            loss = f"rise{about}" if about else "slowdown"
            return f"no {loss} confirmed, but {units.plural(len(summary.suspects), 'suspect')}"
        if not summary.measured_enough:
            share = f"{answered:,} of {len(results):,} cases{about}"
            return f"too little was measured: {share} have a verdict"
    if not summary.findings:
        unchanged = f"no change{about} above {units.percent(summary.threshold)}"
        subject = call or units.plural(len({e.case.op for e in summary.comparable}), _noun(summary))
        answer = f"{unchanged if summary.timed else 'the same answers'} in {subject}"
        return ", ".join([answer, *_new(summary)])
    if not call:
        return ", ".join([*_of_many(summary), *_new(summary)])
    return f"{_in_one_line(summary.manifest.new.stmt or call)} {_of_one(summary)}"


def _new(summary: Summary) -> list[str]:
    count = len({each.case.op for each in summary.results if each.verdict is Verdict.NEW})
    return [f"{count:,} new"] * bool(count)


def _why_not(summary: Summary) -> str:
    counts = tally(summary.results)
    kinds = {Verdict.FAILED: "failed", Verdict.SKIPPED: "refused by both sides"}
    parts = [
        f"{units.plural(counts[k], 'case')} {words}" for k, words in kinds.items() if counts[k]
    ]
    return f" ({', '.join(parts)})" if parts else ""


def _of_one(summary: Summary) -> str:
    """By the worst finding of each kind."""
    worst = {each.kind: each for each in reversed(summary.findings)}
    parts: list[str] = []
    for finding in (worst[kind] for kind in Kind if kind in worst):
        is_whole = finding.conditions == () or len(finding.results) == len(summary.results)
        where = "" if is_whole else " on others" if parts else " on some inputs"
        ratio = finding.ratio
        what = finding.metric.predicate(ratio.value) if ratio else _VERBS[finding.kind]
        parts.append(what + where + " (accepted)" * bool(finding.accepted))
    return ", and ".join(parts)


def _predicate(kind: str, metric: Metric) -> str:
    if kind in _PREDICATES:
        return _PREDICATES[kind]
    word, but, rest = kind.partition(" but ")
    return metric.state(word) + but + rest


def _of_many(summary: Summary) -> Iterator[str]:
    """An operator counts once, under the worst that it shows."""
    worst = {e.op: _ACCEPTED if e.accepted else e.kind for e in reversed(summary.findings)}
    worst.pop(MANY_OPERATORS, None)
    counts, noun = Counter(worst.values()), f" {_noun(summary)}"
    for kind in filter(counts.get, [*Kind, _ACCEPTED]):
        plural = "s" * bool(noun and counts[kind] != 1)
        yield f"{counts[kind]:,}{noun}{plural} {_predicate(kind, summary.metrics[0])}"
        noun = ""
    others = {each.case.op for each in summary.comparable} - worst.keys()
    same = others & {each.case.op for each in summary.results if each.verdict is Verdict.SAME}
    if same:
        unchanged = f"no change above {units.percent(summary.threshold)}"
        unchanged = unchanged if summary.timed else "the same answers"
        yield f"{len(same):,}{noun and f'{noun}s'} with {unchanged}"
    if others - same:
        yield f"{len(others - same):,} with no verdict"
    for each in summary.findings:
        if each.op == MANY_OPERATORS and each.ratio:
            yield f"and short calls {units.change(each.ratio.value)}"

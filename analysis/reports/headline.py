"""A run's answer in one line, and what it covered."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from runner.analysis.findings.builds import is_bystander, subject_of
from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.findings.first_calls import apart_text
from runner.analysis.findings.shared_cost import MANY_OPERATORS
from runner.analysis.findings.summary import OperatorResults, Summary, tally
from runner.analysis.findings.wording import range_of
from runner.analysis.reports import model
from runner.analysis.reports.cards import amounts_text
from runner.analysis.runs.manifest import Manifest, Side
from runner.analysis.runs.metrics import Metric
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.gate import Ruling
from runner.analysis.verdicts.results import Result
from runner.analysis.verdicts.standing import large_change

_LONGEST_CALL = 60
_MOST_NAMED = 6
_ACCEPTED, _BROKEN_BEFORE = "slower but accepted", "broken before"
_VERBS: dict[str, str] = {
    Kind.MISMATCH: "gives other answers",
    Kind.FAILED: "fails",
    _BROKEN_BEFORE: "already fails on ref",
}
_PREDICATES: dict[str, str] = {
    Kind.MISMATCH: "with wrong answers",
    Kind.FAILED: "failing",
    _BROKEN_BEFORE: "already failing on ref",
}
_ORDER = Kind.MISMATCH, Kind.FAILED, Kind.SLOWER, _ACCEPTED, _BROKEN_BEFORE, Kind.FASTER


def headline(summary: Summary) -> str:
    subject, gate = versions(summary.manifest), summary.gate
    if summary.run.damage and gate.ruling is Ruling.UNKNOWN:
        return f"{subject}: unknown, as the run's records are damaged"
    parts = sorted(summary.by_metric.values(), key=lambda part: not _has_regressed(part))
    is_timed = any(result.ratio for result in summary.results)
    if len({finding.metric for finding in summary.findings}) == 1 and not is_timed:
        parts = parts[:1]  # What fails does so under every metric.
    answers = [model.answer(part.account) if part.account else _answer(part) for part in parts]
    if gate.ruling is Ruling.UNKNOWN:
        answers.insert(0, "unknown")
    partial = "" if summary.run.complete else " (a partial run)"
    return f"{subject}: {'; '.join(dict.fromkeys(answers + _uncompared(summary)))}{partial}"


def _has_regressed(summary: Summary) -> bool:
    return any(result.regressed for result in summary.results)


def _uncompared(summary: Summary) -> list[str]:
    checks = [result.outputs for result in summary.results if result.outputs]
    gaps = [check for check in checks if check.unchecked and not check.mismatch]
    if not gaps:
        return []
    how = "not fully compared" if any(check.compared for check in gaps) else "not compared"
    where = "" if len(gaps) == len(checks) else f" in {units.plural(len(gaps), 'case')}"
    return [f"answers {how}{where}"]


def title(summary: Summary) -> str:
    operators = len({each.op for each in summary.operators})
    subject = _only_call(summary) or units.plural(operators, _noun(summary))
    subject = summary.account.step.case.op if summary.account else subject
    return f"{subject}, {versions(summary.manifest)}"


def versions(manifest: Manifest) -> str:
    """The subject, and the first thing that tells the sides apart."""
    if project := manifest.new.project or manifest.ref.project:
        return f"{project}, {_revision(manifest.ref)} -> {_revision(manifest.new)}"
    name, before, after = subject_of(manifest)
    subject = f"{name} {before}".strip()
    if before != after:
        return f"{name} {before or '(absent)'} -> {after or '(absent)'}"
    ref, new = manifest.ref.build, manifest.new.build
    for one, other in (
        (ref.commit[:10], new.commit[:10]),
        map(_name, (manifest.ref, manifest.new)),
    ):
        if one and other and one != other:
            return f"{subject}, {one} -> {other}"
    return subject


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
                if not metric.is_in_seconds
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
    return ["; ".join([*parts, *range_of(cases)]) + "."]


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
    if summary.manifest.options.command:
        return "benchmark"
    if is_bystander(summary.manifest):
        return f"{summary.manifest.ref.build.library} operator"
    return "operator"


def _listed(names: Sequence[str], noun: str) -> str:
    return ", ".join(names) if len(names) <= _MOST_NAMED else units.plural(len(names), noun)


def _only_call(summary: Summary) -> str | None:
    if len({each.op for each in summary.operators}) != 1:
        return None
    only = summary.operators[0]
    return _in_one_line(only.call or only.op)


def _in_one_line(call: str) -> str:
    return units.in_one_line(call, _LONGEST_CALL)


def _answer(summary: Summary) -> str:
    """Of one metric. It counts only what has a verdict, and says how much has none."""
    results, call, [metric] = summary.results, _only_call(summary), summary.metrics
    about = f" of {metric.label}" if metric.label else ""
    if results and all(result.verdict is Verdict.NEW for result in results):
        added = units.plural(len(results), "new benchmark")
        return f"nothing was compared, as ref can run none of {added}"
    if not (_has_regressed(summary) or any(result.is_accepted for result in results)):
        if not any(result.ratio or result.outputs for result in results):
            return f"nothing was measured{_why_not(summary)}"
        if suspects := sum(suspect.case.metric is metric for suspect in summary.suspects):
            loss = f"rise{about}" if about else "slowdown"
            return f"no {loss} confirmed, but {units.plural(suspects, 'suspect')}"
    if not call:
        return ", ".join(_of_many(summary, about))
    if summary.findings:
        return f"{_in_one_line(summary.manifest.new.stmt or call)} {_of_one(summary)}"
    return _of_one_unchanged(summary, about, call)


def _unchanged(summary: Summary, about: str) -> str:
    if not summary.timed:
        return "the same answers"
    is_beside_fresh = summary.metrics == [Metric.TIME] and any(
        case.metric is Metric.FRESH for case in summary.run.cases.values()
    )
    when = " when repeated" if is_beside_fresh else ""
    return f"no change{about} above {units.percent(summary.threshold)}{when}"


def _of_one_unchanged(summary: Summary, about: str, call: str) -> str:
    same, cases = tally(summary.results)[Verdict.SAME], len(summary.results)
    if same == cases:
        return f"{_unchanged(summary, about)} in {call}"
    if same:
        share = f"{same:,} of {cases:,} cases of {call}"
        return f"{_unchanged(summary, about)} in {share}, {cases - same:,} with no verdict"
    return f"no verdict on {summary.metrics[0].naming(call)}{_bounded(summary, summary.operators)}"


def _bounded(summary: Summary, operators: Sequence[OperatorResults]) -> str:
    """What is known of operators that have no verdict."""
    bounds = [operator.bound or math.inf for operator in operators]
    if max(bounds) > large_change(summary.threshold):
        return ""
    return f" (at most {summary.metrics[0].change(max(*bounds, 1.01))})"


def _why_not(summary: Summary) -> str:
    counts = tally(summary.results)
    kinds = {Verdict.FAILED: "failed", Verdict.SKIPPED: "refused by both sides"}
    parts = [
        f"{units.plural(counts[k], 'case')} {words}" for k, words in kinds.items() if counts[k]
    ]
    return f" ({', '.join(parts)})" if parts else ""


def _heading(finding: Finding) -> str:
    if finding.accepted:
        return _ACCEPTED
    return _BROKEN_BEFORE if finding.fails_on_ref else finding.kind


def _of_one(summary: Summary) -> str:
    """By the worst finding of each kind."""
    worst = {_heading(finding): finding for finding in reversed(summary.findings)}
    parts: list[str] = []
    for finding in (worst[heading] for heading in _ORDER if heading in worst):
        is_whole = finding.conditions == () or len(finding.results) == len(summary.results)
        where = "" if is_whole else " on others" if parts else " on some inputs"
        ratio = finding.ratio
        what = finding.metric.predicate(ratio.value) if ratio else _VERBS[_heading(finding)]
        parts.append(what + where + (" (accepted)" if finding.accepted else ""))
    return ", and ".join(parts)


def _predicate(kind: str, metric: Metric) -> str:
    if kind in _PREDICATES:
        return _PREDICATES[kind]
    word, but, rest = kind.partition(" but ")
    return metric.state(word) + but + rest


def _of_many(summary: Summary, about: str) -> Iterator[str]:
    """An operator counts once, under the worst that it shows on any device."""
    [metric], noun = summary.metrics, _noun(summary)
    worst = {finding.op: _heading(finding) for finding in reversed(summary.findings)}
    others: dict[str, list[OperatorResults]] = defaultdict(list)
    for operator in summary.operators:
        if operator.op not in worst:
            others[operator.op].append(operator)
    worst.pop(MANY_OPERATORS, None)
    counts, unsure = Counter(worst.values()), []
    for own in others.values():
        verdicts = {operator.verdict for operator in own}
        if verdicts in ({Verdict.SAME}, {Verdict.NEW}):
            counts[verdicts.pop()] += 1
        elif changed := [v for v in (Verdict.SLOWER, Verdict.FASTER) if v in verdicts]:
            counts[changed[0]] += 1  # The cost that many operators share is its finding.
        else:
            unsure += [operator for operator in own if operator.verdict is not Verdict.SAME]
    parts = [(counts[kind], _predicate(kind, metric)) for kind in _ORDER]
    parts.append((counts[Verdict.SAME], f"with {_unchanged(summary, about)}"))
    if unsure:
        count = len({operator.op for operator in unsure})
        parts.append((count, f"with no verdict{_bounded(summary, unsure)}"))
    parts = [part for part in [*parts, (counts[Verdict.NEW], "new")] if part[0]]
    for place, (count, predicate) in enumerate(parts):
        if not place and counts[Verdict.SAME] and not summary.findings:
            yield f"{_unchanged(summary, about)} in {units.plural(count, noun)}"
        else:
            yield f"{f'{count:,}' if place else units.plural(count, noun)} {predicate}"
    for finding in summary.findings:
        if finding.op == MANY_OPERATORS and finding.ratio:
            yield f"and short calls {units.change(finding.ratio.value)}"

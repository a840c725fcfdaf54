"""A run's answer in one line."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from runner.analysis.findings.causes import LAYOUT
from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.findings.subject import is_bystander, versions
from runner.analysis.findings.summary import OperatorResults, Summary, tally
from runner.analysis.reports import model
from runner.analysis.reports.rows import ruled_out
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.operator_names import MANY_OPERATORS, WHOLE_COMMAND
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.gate import Ruling
from runner.analysis.verdicts.standing import large_change

_LONGEST_CALL = 60
_ACCEPTED, _BROKEN_BEFORE = "slower but accepted", "broken before"
_CHANGED, _LAYOUT = "changed", f"slower but {LAYOUT}"
_VERBS: dict[str, str] = {
    Kind.MISMATCH: "gives other answers",
    Kind.FAILED: "fails",
    _BROKEN_BEFORE: "already fails on ref",
    _CHANGED: "behaves otherwise",
}
_PREDICATES: dict[str, str] = {
    Kind.MISMATCH: "with wrong answers",
    Kind.FAILED: "failing",
    _BROKEN_BEFORE: "already failing on ref",
    _CHANGED: "with other behaviour",
}
_ORDER = (
    Kind.MISMATCH,
    Kind.FAILED,
    Kind.SLOWER,
    _ACCEPTED,
    _CHANGED,
    _BROKEN_BEFORE,
    Kind.FASTER,
    _LAYOUT,
)


def headline(summary: Summary) -> str:
    subject, gate = versions(summary.manifest), summary.gate
    if summary.run.damage and gate.ruling is Ruling.UNKNOWN:
        return f"{subject}: unknown, as the run's records are damaged"
    parts = sorted(summary.by_metric.values(), key=lambda part: not part.has_regressed)
    if parts[1:]:
        parts = list(filter(_has_news, parts)) or parts
    is_timed = any(result.ratio for result in summary.results)
    if len({finding.metric for finding in summary.findings}) == 1 and not is_timed:
        parts = parts[:1]  # What fails does so under every metric.
    answers = [model.answer(part.account) if part.account else _answer(part) for part in parts]
    if gate.ruling is Ruling.UNKNOWN:
        answers.insert(0, "unknown")
    partial = "" if summary.run.complete else " (a partial run)"
    return f"{subject}: {'; '.join(dict.fromkeys(answers + _uncompared(summary)))}{partial}"


def _has_news(summary: Summary) -> bool:
    """The headline passes over a metric that the run added by itself, unless it has any."""
    [metric], options = summary.metrics, summary.manifest.options
    if summary.is_aside(metric) or (metric is Metric.IMPORTS and options.looks_beyond_time):
        return bool(summary.findings)
    return metric is not Metric.FRESH or any(own.ratio or own.failure for own in summary.results)


def _uncompared(summary: Summary) -> list[str]:
    checks = [result.outputs for result in summary.results if result.outputs]
    gaps = [check for check in checks if check.unchecked and not check.mismatch]
    if not gaps:
        return []
    how = "not fully compared" if any(check.compared for check in gaps) else "not compared"
    where = "" if len(gaps) == len(checks) else f" in {units.plural(len(gaps), 'case')}"
    return [f"answers {how}{where}"]


def title(summary: Summary) -> str:
    operators = len({operator.op for operator in summary.operators})
    subject = only_call(summary) or units.plural(operators, noun_of(summary))
    subject = summary.account.step.case.op if summary.account else subject
    return f"{subject}, {versions(summary.manifest)}"


def noun_of(summary: Summary) -> str:
    if summary.metrics == [Metric.IMPORTS]:
        return "package"
    if summary.is_of_benchmarks:
        return "benchmark"
    if is_bystander(summary.manifest):
        return f"{summary.manifest.ref.build.library} operator"
    return "operator"


def only_call(summary: Summary) -> str | None:
    if len({operator.op for operator in summary.operators}) != 1:
        return None
    only = summary.operators[0]
    return units.in_one_line(only.call or only.op, _LONGEST_CALL)


def _answer(summary: Summary) -> str:
    """Of one metric. It counts only what has a verdict, and says how much has none."""
    results, call, [metric] = summary.results, only_call(summary), summary.metrics
    about = f" of {metric.label}" if metric.label else ""
    if results and all(result.verdict is Verdict.NEW for result in results):
        added = units.plural(len(results), "new benchmark")
        return f"nothing was compared, as ref can run none of {added}"
    if not (summary.has_regressed or any(result.is_accepted for result in results)):
        if not any(result.ratio or result.outputs for result in results):
            return f"nothing was measured{_why_not(summary)}"
        if suspects := sum(suspect.case.metric is metric for suspect in summary.suspects):
            loss = f"rise{about}" if about else "slowdown"
            return f"no {loss} confirmed, but {units.plural(suspects, 'suspect')}"
    if not call:
        return ", ".join(_of_many(summary, about))
    if summary.findings:
        on_new = units.in_one_line(summary.manifest.new.stmt or call, _LONGEST_CALL)
        return f"{on_new} {_of_one(summary)}"
    return _of_one_unchanged(summary, about, call)


def _unchanged(summary: Summary, about: str) -> str:
    if not summary.timed:
        return "the same answers"
    is_beside_fresh = summary.metrics == [Metric.TIME] and any(
        case.metric is Metric.FRESH for case in summary.run.cases.values()
    )
    when = " when repeated" if is_beside_fresh else ""
    if not summary.metrics[0].has_factor:
        return "no new leak"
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
    bound = max(operator.bound or math.inf for operator in operators)
    if bound > large_change(summary.threshold):
        return ""
    return f" (at most {summary.metrics[0].change(max(bound, 1.01))})"


def _by_bound(summary: Summary, unsure: Sequence[OperatorResults]) -> Iterator[tuple[int, str]]:
    """Those that rule out a large slowdown, those that rule out only a larger one, the same of
    those that have unmeasured cases, and the rest."""
    large, [metric] = large_change(summary.threshold), summary.metrics
    groups: dict[tuple[bool, bool], list[float]] = defaultdict(list)
    unbounded = 0
    for own in grouped(unsure, lambda operator: operator.op).values():
        if (bound := max(operator.bound_so_far or math.inf for operator in own)) == math.inf:
            unbounded += 1
        else:
            groups[not all(operator.bound for operator in own), bound > large].append(bound)
    for (is_partial, _), bounds in sorted(groups.items()):
        yield len(bounds), f"with {ruled_out(max(bounds), metric, is_partial)}"
    yield unbounded, "with no verdict"


def _why_not(summary: Summary) -> str:
    counts = tally(summary.results)
    kinds = {Verdict.FAILED: "failed", Verdict.SKIPPED: "refused by both sides"}
    parts = [f"{units.plural(counts[why], 'case')} {kinds[why]}" for why in kinds if counts[why]]
    return f" ({', '.join(parts)})" if parts else ""


def _heading(finding: Finding) -> str:
    if finding.is_layout:
        return _LAYOUT
    if finding.accepted:
        return _ACCEPTED
    if finding.may_be_meant:
        return _CHANGED
    return _BROKEN_BEFORE if finding.fails_on_ref else finding.kind


def _of_one(summary: Summary) -> str:
    """By the worst finding of each kind."""
    worst = {_heading(finding): finding for finding in reversed(summary.findings)}
    parts: list[str] = []
    some = "for some parameters" if summary.is_of_benchmarks else "on some inputs"
    for finding in (worst[heading] for heading in _ORDER if heading in worst):
        is_whole = finding.conditions == () or len(finding.results) == len(summary.results)
        where = "" if is_whole else " on others" if parts else f" {some}"
        ratio = finding.ratio
        what = finding.metric.predicate(ratio.value) if ratio else _VERBS[_heading(finding)]
        what = what.removesuffix(Metric.IMPORTS.when)  # The statement says that.
        what += f" {finding.size_of_change}" * bool(ratio and not finding.metric.has_factor)
        why = LAYOUT if finding.is_layout else "accepted" if finding.accepted else ""
        parts.append(what + where + (f" ({why})" if why else ""))
    return ", and ".join(parts)


def _predicate(kind: str, metric: Metric) -> str:
    if kind in _PREDICATES:
        return _PREDICATES[kind]
    word, but, rest = kind.partition(" but ")
    return metric.state(word) + but + rest


def _why(summary: Summary, kind: str) -> str:
    """Follows the count of those that are slower."""
    causes = [cause for cause in summary.causes if cause.regressed]
    named = (cause.worst for cause in causes if cause.worst.op != MANY_OPERATORS)
    if kind != Kind.SLOWER or not ((worst := next(named, None)) and worst.ratio):
        return ""
    label = next(own.label for own in summary.operators if own.track == worst.track)
    name = units.abridged(units.in_one_line(label), _LONGEST_CALL)
    told = f"{name} {worst.size_of_change}"
    if len({op for cause in causes for op in cause.ops}) == 1:
        return f" ({told})"
    is_known = any(cause.is_known for cause in causes)
    source = f" from {units.plural(len(causes), 'cause')}" if is_known else ""
    return f"{source} (worst: {told})"


def _of_many(summary: Summary, about: str) -> Iterator[str]:
    """An operator counts once, under the worst that it shows on any device."""
    [metric], noun = summary.metrics, noun_of(summary)
    worst = {finding.op: _heading(finding) for finding in reversed(summary.findings)}
    operators = grouped(summary.operators, lambda operator: operator.op)
    counts = Counter(worst[op] for op in worst.keys() - {MANY_OPERATORS, WHOLE_COMMAND})
    if WHOLE_COMMAND in worst:
        yield "the command fails on new"
    unsure = []
    for own in (own for op, own in operators.items() if op not in worst):
        verdicts = {operator.verdict for operator in own}
        if verdicts in ({Verdict.SAME}, {Verdict.NEW}):
            counts[verdicts.pop()] += 1
        elif verdicts == {Verdict.SKIPPED} and summary.is_of_benchmarks:
            continue
        elif changed := [way for way in (Verdict.SLOWER, Verdict.FASTER) if way in verdicts]:
            counts[changed[0]] += 1  # The cost that many operators share is its finding.
        else:
            unsure += [operator for operator in own if operator.verdict is not Verdict.SAME]
    parts = [(counts[kind], _predicate(kind, metric) + _why(summary, kind)) for kind in _ORDER]
    parts.append((counts[Verdict.SAME], f"with {_unchanged(summary, about)}"))
    parts += _by_bound(summary, unsure)
    if summary.is_aside(metric):  # The others were counted by their time.
        del parts[len(_ORDER) :]
    told = Counter[str]()
    for count, predicate in [*parts, (counts[Verdict.NEW], "new")]:
        told[predicate] += count
    for place, (predicate, count) in enumerate((+told).items()):
        if not place and counts[Verdict.SAME] and not summary.findings:
            yield f"{_unchanged(summary, about)} in {units.plural(count, noun)}"
        else:
            yield f"{f'{count:,}' if place else units.plural(count, noun)} {predicate}"
    for finding in summary.findings:
        if finding.op == MANY_OPERATORS and finding.ratio:
            yield f"and short calls {units.change(finding.ratio.value)}"

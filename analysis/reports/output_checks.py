"""How many cases had their outputs compared, how tightly, and which did not."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from runner.analysis.findings.summary import Summary
from runner.analysis.findings.wording import case_text
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import OutputCheck
from runner.analysis.text import units
from runner.analysis.verdicts.results import Result

_MOST_NAMED = 3


def agreement(check: OutputCheck | None) -> str:
    """One word, for programs."""
    if not (check and check.compared):
        return "unchecked"
    if check.mismatch:
        return "mismatch"
    return "close" if check.tolerance else "reordered" if check.reordered else "identical"


def lines(summary: Summary) -> list[str]:
    """The counts, then a line for each reason why cases were not checked, or only in part."""
    options, results = summary.manifest.options, summary.of_time
    if options.command:
        return []
    if summary.results and not results:
        return ["not compared (only --metric time does that)"]
    if not (options.check_outputs or options.check_only):
        return ["not compared (--no-check-outputs)"]
    if not (options.check_only or any(each.outputs for each in results)):
        return []  # Nothing was measured, or the run is older than these records.
    checks = [each.outputs for each in results if each.outputs and each.outputs.compared]
    tally = ", ".join(
        f"{len(own):,} {_words(own[-1])}"
        for own in (list(g) for _, g in groupby(sorted(checks, key=_looseness), _band))
    )
    total = f"{len(checks):,} of {units.plural(len(results), 'case')} checked"
    return [
        f"{total}: {tally}" if tally else total,
        *(
            f"{len(own)} {'checked in part' if partly else 'not checked'}: {reason} ({_named(own)})"
            for (partly, reason), own in _unchecked(results).items()
        ),
    ]


def fields(summary: Summary) -> dict[str, Any]:
    results = summary.of_time
    counts = Counter(agreement(each.outputs) for each in results)
    agreed = (each.outputs for each in results if each.outputs and not each.mismatch)
    return {
        "check_only": summary.manifest.options.check_only,
        "checked": len(results) - counts["unchecked"],
        **{e: counts[e] for e in ("identical", "reordered", "close", "mismatch", "unchecked")},
        "tolerance": max((e.tolerance for e in agreed if e.tolerance is not None), default=None),
        "left_out": [
            {"reason": reason, "partly": partly, "cases": [each.case.id for each in own]}
            for (partly, reason), own in _unchecked(results).items()
        ],
    }


def case_fields(result: Result) -> dict[str, Any]:
    check = result.outputs or OutputCheck()
    return {
        "outputs": agreement(check),
        "tolerance": None if check.mismatch else check.tolerance,
        "unchecked": why_unchecked(result),
        "mismatch_values": check.values,
        "output_notes": "; ".join(check.notes) or None,
    }


def why_unchecked(result: Result) -> str | None:
    if result.outputs:
        return None if result.mismatch else result.outputs.unchecked
    if result.failure:
        return "both sides refused the case" if result.failure.refused else "the case failed"
    return "no comparison was recorded" if result.case.metric is Metric.TIME else "it is not timed"


def _looseness(check: OutputCheck) -> tuple[bool, float, bool]:
    return bool(check.mismatch), check.tolerance or 0, check.reordered


def _band(check: OutputCheck) -> str | int:
    """Tolerances are counted together in steps of a hundredfold, under the widest among them."""
    if check.tolerance and not check.mismatch:
        return math.ceil(math.log10(check.tolerance) / 2)
    return agreement(check)


def _words(check: OutputCheck) -> str:
    if check.mismatch:
        return "mismatching"
    if check.tolerance:
        return f"within {check.tolerance:.1g}"
    return "the same but for ties or order" if check.reordered else "identical"


def _unchecked(results: Iterable[Result]) -> dict[tuple[bool, str], list[Result]]:
    groups = defaultdict(list)
    for each in results:
        if reason := why_unchecked(each):
            groups[bool(each.outputs and each.outputs.compared), reason].append(each)
    return dict(sorted(groups.items()))


def _named(results: Sequence[Result]) -> str:
    first, ops = results[0].case, list(dict.fromkeys(each.case.op for each in results))
    if len(ops) == 1:
        return f"{'such as ' * (len(results) > 1)}{first.op}: {case_text(first)}"
    rest = f" and {len(ops) - _MOST_NAMED} more" if len(ops) > _MOST_NAMED else ""
    return ", ".join(ops[:_MOST_NAMED]) + rest

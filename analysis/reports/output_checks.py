"""How many cases had their outputs compared, how tightly, and which did not."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from runner.analysis.findings.summary import Summary
from runner.analysis.findings.wording import case_text, listed
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import OutputCheck
from runner.analysis.text import units
from runner.analysis.verdicts.results import Result

_MOST_NAMED = 3
_AGREEMENTS = "identical", "reordered", "close", "mismatch", "unchecked"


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
    if summary.is_of_benchmarks:
        return []
    if summary.results and not results:
        return ["not compared (only --metric time does that)"]
    if not (options.check_outputs or options.check_only):
        return ["not compared (--no-check-outputs)"]
    if not (options.check_only or any(result.outputs for result in results)):
        return []  # No check was recorded.
    checks = [check for result in results if (check := result.outputs) and check.compared]
    bands = grouped(sorted(checks, key=_looseness), _band).values()
    tally = ", ".join(f"{len(band):,} {_words(band[-1])}" for band in bands)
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
    counts = Counter(agreement(result.outputs) for result in results)
    agreed = (result.outputs for result in results if result.outputs and not result.mismatch)
    tolerances = (check.tolerance for check in agreed if check.tolerance is not None)
    return {
        "check_only": summary.manifest.options.check_only,
        "checked": len(results) - counts["unchecked"],
        **{word: counts[word] for word in _AGREEMENTS},
        "tolerance": max(tolerances, default=None),
        "left_out": [
            {"reason": reason, "partly": partly, "cases": [result.case.id for result in own]}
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
    if not result.case.load.has_answer:
        return "the example's answer at this size is not on record"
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
    for result in results:
        if reason := why_unchecked(result):
            groups[bool(result.outputs and result.outputs.compared), reason].append(result)
    return dict(sorted(groups.items()))


def _named(results: Sequence[Result]) -> str:
    first, ops = results[0].case, list(dict.fromkeys(result.case.op for result in results))
    if len(ops) > 1:
        return listed(ops, _MOST_NAMED)
    return f"{'such as ' if len(results) > 1 else ''}{first.op}: {case_text(first)}"

"""Divides one operator's changed cases into classes, each with a rule."""

from collections.abc import Sequence

from analysis.findings.rule_search import RuleSearch
from analysis.findings.rules import Features, Rule

_MOST_CLASSES = 3
_MOST_EXCEPTIONS = 2


def covering_rules(cases: Sequence[Features], sizes: Sequence[float | None]) -> list[Rule]:
    """`sizes` has how much each case changed: 0 for not at all, None for unknown.

    The largest changes are explained first, so that small ones elsewhere do not blur their rule.
    """
    search = RuleSearch(cases)
    changed = sum(bool(size) << index for index, size in enumerate(sizes))
    unchanged = sum((size == 0) << index for index, size in enumerate(sizes))
    if not unchanged:
        return [Rule()]
    rules = _cover(search, changed, unchanged, sizes, _MOST_CLASSES)
    if changed.bit_count() >= 3 * unchanged.bit_count() and len(rules) != 1:
        # Where nearly everything changed, the exceptions are the shorter story.
        exceptions = _cover(search, unchanged, changed, [1] * len(cases), _MOST_EXCEPTIONS)
        return [Rule(exceptions=tuple(exceptions))]
    return rules


def _cover(
    search: RuleSearch, left: int, others: int, sizes: Sequence[float | None], most: int
) -> list[Rule]:
    rules: list[Rule] = []
    while left and len(rules) < most:
        own = {index: size for index, size in enumerate(sizes) if size and left >> index & 1}
        large = sorted(own.values())[int(0.9 * len(own))]
        strong = sum(1 << index for index, size in own.items() if size >= large / 3)
        # Where a size is far smaller, the case tells against the rule of the large changes.
        weak = sum(1 << index for index, size in own.items() if size < large / 6)
        rule = search.fit(strong, others | weak) or search.fit(left, others)
        if rule is None:
            break
        rules.append(rule)
        left &= ~search.members(rule)
    return rules

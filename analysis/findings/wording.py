"""Conditions and cases in plain words."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from runner.analysis.findings.features import features
from runner.analysis.runs.cases import Argument, Case, Mode
from runner.analysis.runs.inputs import Input
from runner.analysis.runs.regions import Condition, Conditions, Features, Relation, is_number
from runner.analysis.text import units
from runner.analysis.verdicts.results import Result

# What a feature counts, and where.
_COUNTS = {
    "numel": ("element", ""),
    "size(dim)": ("element", " along dim"),
    "size(-1)": ("element", " in the last dimension"),
    "size(0)": ("element", " in the first dimension"),
    "rows": ("row", ""),
    "ndim": ("dimension", ""),
    "bytes": ("byte", ""),
    "threads": ("thread", ""),
}
_NAMES = {
    "numel": "the number of elements",
    "size(dim)": "the length along dim",
    "size(-1)": "the last dimension",
    "stride(dim)": "stride along dim",
}
# A feature of a lower rank is never greater than one of a higher rank.
_RANKS = {"size(dim)": 0, "size(-1)": 0, "size(0)": 0, "rows": 0, "numel": 1, "bytes": 2}
_MOST_LISTED = 4
_NUMBER = re.compile(r"((?<![\w.])-?\d[\d.]*(?:e-?\d+)?|\bTrue\b|\bFalse\b|\bNone\b)")


def region_text(conditions: Conditions, cases: Sequence[Features]) -> str:
    """`cases` are the operator's. A long list is told by the values of theirs that it lacks."""
    by_feature = defaultdict(list)
    for each in conditions:
        if not any(_implies(other, each) for other in conditions):
            by_feature[each.feature].append(each)
    order = list(dict.fromkeys(name for case in cases for name in case))
    phrases = []
    for feature in sorted(by_feature, key=lambda e: order.index(e) if e in order else len(order)):
        owner, _, name = feature.rpartition(".")
        known = list(dict.fromkeys(case.get(feature) for case in cases))
        phrase = _phrase(name, by_feature[feature], known)
        phrases.append(f"{owner}: {phrase}" if owner else phrase)
    return ", ".join(phrases) or "all inputs"


def case_text(case: Case) -> str:
    """Such as `float32 257x9, transposed, sliced [::8, :], constant values, dim=1`."""
    x, words = case.x, []
    if case.dtype:
        words.append(f"{x.dtype} {case.shape_text}".strip())
        words += [] if x.contiguous else _memory(x)
        words += [] if x.values == "random" or x.stored else [_among("values", [x.values], [])]
    words += _arguments(case)
    words += [units.plural(case.threads, "thread")] * (case.threads > 1)
    return ", ".join(words) or "no inputs"


def acceptance_text(results: Sequence[Result]) -> str:
    """Of slower cases of one operator. Empty if no entry names it."""
    if not (entry := results[0].acceptance):
        return ""
    if all(each.is_accepted for each in results):
        return f"accepted {entry}"
    worst = max(each.ratio.value for each in results if each.ratio)
    return f"{units.times(worst)} is past its bound, as it is accepted only {entry}"


def case_words(case: Case) -> list[str]:
    """Every word that a finding could use for this case's kind of input."""
    found = features(case)
    kinds = ("dtype", "values", "contiguous", "sliced", "layout", "pass")
    return [_among(name, [found[name]], []) for name in kinds if name in found]


def common_call(cases: Sequence[Case]) -> str | None:
    """The cases' statement, with an argument's name where their numbers differ, such as
    `np.sort(x, axis=dim)`. None if they differ in more than numbers."""
    texts = [_NUMBER.split(each.text) for each in cases]
    if any(each[::2] != texts[0][::2] for each in texts):
        return None

    def named(words: Sequence[str]) -> str:
        if len(set(words)) == 1:
            return words[0]
        drawn = (n for n in cases[0].args if [str(e.args.get(n)) for e in cases] == list(words))
        return next(drawn, "...")

    return "".join(map(named, zip(*texts, strict=True)))


def _implies(one: Condition, other: Condition) -> bool:
    if not (one.feature in _RANKS and other.feature in _RANKS and one.test is other.test):
        return False
    sign = 1 if one.test is Relation.AT_LEAST else -1
    is_beyond = sign * (_RANKS[other.feature] - _RANKS[one.feature]) > 0
    limits = one.value, other.value
    return is_beyond and sorted(limits, reverse=sign > 0) == list(limits)


def _arguments(case: Case) -> Iterator[str]:
    """Of a call that is data, what its shape and its text do not say already."""
    for name, value in case.args.items():
        if case.call and name == "mode" and value == case.mode:
            yield from [str(value)] * (case.mode is Mode.BACKWARD)
        elif not (case.call and (value is None or (name == "form" and "," not in str(value)))):
            yield f"{name}={value}"


def _memory(x: Input) -> Iterator[str]:
    if any(size > 1 and not stride for size, stride in zip(x.shape, x.strides, strict=True)):
        yield "broadcast"
        return
    if x.layout == "permuted":
        yield "transposed" if x.ndim == 2 else f"permuted {','.join(map(str, x.order))}"
    if not all(isinstance(each, int) and each for each in x.steps):
        yield f"strides {','.join(map(str, x.strides))}"
    elif set(x.steps) != {1}:
        yield f"sliced [{', '.join(':' if each == 1 else f'::{each}' for each in x.steps)}]"


def _phrase(name: str, conditions: Sequence[Condition], known: Sequence[Argument]) -> str:
    if listed := [each.value for each in conditions if isinstance(each.value, tuple)]:
        kept = [value for value in listed[0] if all(each.passes(value) for each in conditions)]
        return _among(name, kept, [each for each in known if each not in kept])
    limits = {each.test: each.value for each in conditions if not isinstance(each.value, tuple)}
    low, high = limits.get(Relation.AT_LEAST), limits.get(Relation.BELOW)
    if name.startswith("alignment of "):
        size = _NAMES[name.removeprefix("alignment of ")]
        bounds = (("a multiple", low), ("no multiple", high))
        parts = (f"{words} of {2 ** math.ceil(math.log2(n))}" for words, n in bounds if n)
        return f"{size} is {' and '.join(parts)}"
    if name == "distinct":
        shares = (
            f"{words} {100 * n:.3g}%" for words, n in (("at least", low), ("under", high)) if n
        )
        return f"{' and '.join(shares)} of the values distinct"
    numbers = list(filter(is_number, known))
    if high is not None and all(isinstance(each, int) for each in (high, *numbers)):
        least = min(numbers, default=None) if low is None else low
        if least == high - 1:
            return _counted(name, "{0:,}{1}{2}", least) or f"{_NAMES.get(name, name)} = {least:,}"
        if low is not None:
            span = f"{low:,} to {high - 1:,}"
            return _counted(name, span + "{1}{2}", 0) or f"{_NAMES.get(name, name)} {span}"
    forms = (("{0:,}{1} or more{2}", low), ("under {0:,}{1}{2}", high))
    return " and ".join(
        _counted(name, form, n) or f"{_NAMES.get(name, name)} {form.format(n, '', '')}"
        for form, n in forms
        if n is not None
    )


def _counted(name: str, form: str, number: float) -> str:
    """`form` has places for the number, what it counts, and where. Empty for any other feature."""
    if name not in _COUNTS:
        return ""
    noun, where = _COUNTS[name]
    return form.format(number, f" {noun}{'s' * (number != 1)}", where)


def _among(name: str, values: Sequence[Argument], others: Sequence[Argument]) -> str:
    if name in ("contiguous", "sliced") and values in ([True], [False]):
        return name if values[0] else f"not {name}"
    if " is " in name and len(values) == 1:
        size, quality = name.split(" is ")
        return f"{_NAMES[size]} is {'' if values[0] else 'not '}{quality}"
    if name == "size(dim)" and [None] in (values, others):
        return "with no dim" if values == [None] else "with a dim"
    if name == "dtype":
        values, others = _by_family(values, others), _by_family(others, values)
    inverted = bool(others) and len(values) > max(_MOST_LISTED - (name == "values"), len(others))
    words = [str(each) for each in (others if inverted else values)]
    words = [each.replace("_", "-") for each in words] if name == "values" else words
    listed = ("not " if inverted else "") + (" or " if len(words) < 3 else "/").join(words)
    if name == "values":
        return f"values {listed}" if inverted else f"{listed} values"
    if name == "pass":
        return f"{listed} pass"
    return listed if name in ("dtype", "layout") else f"{name}{' ' if inverted else '='}{listed}"


def _by_family(dtypes: Sequence[Argument], others: Sequence[Argument]) -> list[Argument]:
    """In a long list, one word stands for all the integer dtypes if the `others` have none."""
    integers = [each for each in dtypes if "int" in str(each)]
    if len(integers) <= _MOST_LISTED or any("int" in str(each) for each in others):
        return list(dtypes)
    return [*(each for each in dtypes if each not in integers), "integers"]

"""Conditions and cases in plain words."""

import re
from collections.abc import Iterator, Sequence

from runner.analysis.runs import examples
from runner.analysis.runs.arrays import words as arrays
from runner.analysis.runs.arrays.features import classes
from runner.analysis.runs.cases import Argument, Case, Mode, is_number
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.regions import Condition, Conditions, Features, Relation
from runner.analysis.text import units
from runner.analysis.verdicts.results import Result

_LISTINGS = arrays.LISTINGS | examples.LISTINGS | {"pass": ("{} pass", "not {} pass", 4)}
_COUNTS = arrays.COUNTS | examples.COUNTS | {"threads": ("thread", "")}
_MOST_LISTED, _MOST_COVERED = 4, 6
_NUMBER = re.compile(r"((?<![\w.])-?\d[\d.]*(?:e-?\d+)?|\bTrue\b|\bFalse\b|\bNone\b)")


def region_text(conditions: Conditions, cases: Sequence[Features]) -> str:
    """`cases` are the operator's. A long list is told by the values of theirs that it lacks."""
    needed = [one for one in conditions if not any(_implies(other, one) for other in conditions)]
    by_feature = grouped(needed, lambda condition: condition.feature)
    phrases = []
    for feature in dict.fromkeys([*(name for case in cases for name in case), *by_feature]):
        if feature not in by_feature:
            continue
        owner, _, name = feature.rpartition(".")
        known = list(dict.fromkeys(case.get(feature) for case in cases))
        phrase = _phrase(name, by_feature[feature], known)
        phrases.append(f"{owner}: {phrase}" if owner else phrase)
    return ", ".join(phrases) or "all inputs"


def case_text(case: Case) -> str:
    """Such as `float32 257x9, transposed, sliced [::8, :], constant values, dim=1`."""
    if case.figure:
        return case.figure
    words = [*(_example_words(case) if case.load.is_found else case.input_words), *_arguments(case)]
    if case.threads > 1:
        words.append(units.plural(case.threads, "thread"))
    return ", ".join(words) or ("no parameters" if case.benchmark else "no inputs")


def parameters_text(conditions: Conditions, cases: Sequence[Case]) -> str:
    """Of a benchmark's `cases`, such as `dtype=object, n=100 or 1000`."""
    phrases = []
    for condition in conditions:
        name, known = condition.feature, [case.features.get(condition.feature) for case in cases]
        inside = [str(value) for value in dict.fromkeys(known) if condition.passes(value)]
        outside = [str(value) for value in dict.fromkeys(known) if not condition.passes(value)]
        if len(inside) > max(_MOST_LISTED, len(outside)):
            phrases.append(f"{name} other than {listed(outside, _MOST_COVERED)}")
        else:
            values = " or ".join(inside) if len(inside) < 3 else listed(inside, _MOST_COVERED)
            phrases.append(f"{name}={values}")
    return "; ".join(phrases) or "all parameters"


def shared_kind(cases: Sequence[Case], among: Sequence[Case]) -> str:
    """Such as `integers` or `float32 inputs`, if that sets these cases apart from some others."""
    name = cases[0].kind_feature
    own, every = ({case.features.get(name) for case in some} for some in (cases, among))
    if len(own) == 1 < len(every):
        return f"{own.pop()} inputs"
    words = classes(name, list(every)).items()
    return next((word for word, members in words if own <= set(members) < every), "")


def size_text(case: Case) -> str:
    return _amount(case.size_feature, "{}", case.size)


def ladder_text(cases: Sequence[Case]) -> str:
    """Of examples that differ only in their size, such as `wider, 300 to 10,000 columns`."""
    sizes, first = [case.size for case in cases], cases[0]
    span = _from_to(first.size_feature, min(sizes), max(sizes))
    return f"{first.features.get(examples.INPUT)}, {span}"


def _example_words(case: Case) -> Iterator[str]:
    """Such as `wider`, `1,000 columns` and `3 rows`. Its statement tells which example it is."""
    yield str(case.own_features.get(examples.INPUT, ""))
    yield from (_amount(name, "{}", n) for name, n in case.own_features.items() if is_number(n))


def listed(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def size_name(feature: str) -> str:
    """What heads a column or an axis of it."""
    return f"{_COUNTS[feature][0]}s" if feature in _COUNTS else feature


def range_of(cases: Sequence[Case]) -> Iterator[str]:
    """The kinds and the sizes of their inputs."""
    described = [case for case in cases if case.is_described and not case.benchmark]
    for name, own in grouped(described, lambda case: case.kind_feature).items():
        kinds = sorted({str(case.features[name]) for case in own if name})
        if kinds:
            is_short = len(kinds) <= _MOST_COVERED
            yield ", ".join(kinds) if is_short else units.plural(len(kinds), name)
    for name, own in grouped(described, lambda case: case.size_feature).items():
        if sizes := [size for case in own if is_number(size := case.features.get(name))]:
            yield _from_to(name, min(sizes), max(sizes))
    yield from arrays.range_of([case.features for case in described])


def acceptance_text(results: Sequence[Result]) -> str:
    """Of slower cases of one operator. Empty if no entry names it."""
    if not (entry := results[0].acceptance):
        return ""
    if all(result.is_accepted for result in results):
        return f"accepted {entry}"
    worst = max(result.ratio.value for result in results if result.ratio)
    return f"{units.times(worst)} is past its bound, as it is accepted only {entry}"


def case_words(case: Case) -> list[str]:
    """Every word that a finding could use for this case's kind of input."""
    if case.benchmark:
        return case.input_words
    return [_among(name, [value], []) for name, value in case.categories.items()]


def common_call(cases: Sequence[Case]) -> str | None:
    """The cases' statement, with an argument's name where their numbers differ, such as
    `np.sort(x, axis=dim)`. None if they differ in more than numbers."""
    texts = [_NUMBER.split(case.text) for case in cases]
    if any(text[::2] != texts[0][::2] for text in texts):
        return None

    def named(words: Sequence[str]) -> str:
        if len(set(words)) == 1:
            return words[0]
        drawn = {name: [str(case.args.get(name)) for case in cases] for name in cases[0].args}
        return next((name for name in drawn if drawn[name] == list(words)), "...")

    return "".join(map(named, zip(*texts, strict=True)))


def _implies(one: Condition, other: Condition) -> bool:
    ranks = arrays.RANKS
    if not (one.feature in ranks and other.feature in ranks and one.test is other.test):
        return False
    sign = 1 if one.test is Relation.AT_LEAST else -1
    is_beyond = sign * (ranks[other.feature] - ranks[one.feature]) > 0
    limits = one.value, other.value
    return is_beyond and sorted(limits, reverse=sign > 0) == list(limits)


def _arguments(case: Case) -> Iterator[str]:
    """Of a call that is data, what its shape and its text do not say already."""
    for name, value in case.args.items():
        if case.call and name == "mode" and value == case.mode:
            if case.mode is Mode.BACKWARD:
                yield str(value)
        elif not (case.call and (value is None or (name == "form" and "," not in str(value)))):
            yield f"{name}={value}"


def _phrase(name: str, conditions: Sequence[Condition], known: Sequence[Argument]) -> str:
    limits: dict[Relation, float] = {}
    for condition in conditions:
        if isinstance(condition.value, tuple):
            kept = [v for v in condition.value if all(other.passes(v) for other in conditions)]
            return _among(name, kept, [value for value in known if value not in kept])
        limits[condition.test] = condition.value
    low, high = limits.get(Relation.AT_LEAST), limits.get(Relation.BELOW)
    if special := arrays.between(name, low, high):
        return special
    numbers = list(filter(is_number, known))
    if high is not None and all(isinstance(number, int) for number in (high, *numbers)):
        least = min(numbers, default=None) if low is None else low
        if least is not None and (low is not None or least == high - 1):
            return _from_to(name, least, high - 1)
    forms = (("{} or more", low), ("under {}", high))
    return " and ".join(_amount(name, form, limit) for form, limit in forms if limit is not None)


def _from_to(name: str, least: float, most: float) -> str:
    if least < most:
        return _amount(name, f"{least:,} to {{}}", most)
    return _amount(name, "{}" if name in _COUNTS else "= {}", most)


def _amount(name: str, form: str, number: float) -> str:
    """`form` has a place for the number, with what it counts."""
    if name not in _COUNTS:
        return f"{arrays.NAMES.get(name, name)} {form.format(f'{number:,}')}"
    noun, where = _COUNTS[name]
    return form.format(f"{number:,} {noun}{'' if number == 1 else 's'}") + where


def _among(name: str, values: Sequence[Argument], others: Sequence[Argument]) -> str:
    if special := arrays.either_or(name, values, others):
        return special
    form, negation, most = _LISTINGS.get(name, ("{1}={0}", "{1} not {0}", _MOST_LISTED))
    words, other_words = arrays.spelled(name, values, others), arrays.spelled(name, others, values)
    if others and len(words) > max(most, len(other_words)):
        form, words = negation, other_words
    return form.format((" or " if len(words) < 3 else "/").join(words), name)

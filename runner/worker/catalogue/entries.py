"""From an operator's samples to its entry: a few templates that differ as much as they can."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import Any, Iterator, Sequence

from .growth import Growth
from .source import LeftOut, Source, Subject
from .templates import ANY, DTYPES, Entry, Template
from .trials import Trials

_MOST_TEMPLATES, _MOST_SAMPLES_TRIED = 5, 12
# For a dtype that the first dtype's templates do not run in.
_MOST_FURTHER_TEMPLATES = 2


def entry_of(source: Source, name: str) -> Entry:
    try:
        subject = source.subject(name)
        templates = _templates(subject, Trials(source))
    except LeftOut as reason:
        return Entry(name, left_out=str(reason))
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0][:120]
        return Entry(name, left_out=f"its samples cannot be made ({cause})")
    return Entry(name, templates, subject.cuda, subject.cuda_backward)


def _templates(subject: Subject, trials: Trials) -> list[Template]:
    found: list[Template] = []
    for dtype in (each for each in DTYPES if each in subject.dtypes):
        if any(dtype in each.forward for each in found):
            continue
        grown = _grown(subject, dtype, trials, [each.about for each in found])
        found += itertools.islice(grown, _MOST_FURTHER_TEMPLATES if found else _MOST_TEMPLATES)
    if not found:
        raise LeftOut(f"none of its samples runs ({trials.error or 'it has none'})")
    return found


def _grown(subject: Subject, dtype: str, trials: Trials, known: list[Any]) -> Iterator[Template]:
    """A sample that cannot grow is a last resort, unless it is about scalars."""
    fixed, count = None, 0
    samples = subject.samples(dtype)
    varied = _most_varied([*samples, *_along_other_dims(samples)])
    for sample in itertools.islice(varied, _MOST_SAMPLES_TRIED):
        if not trials.run(sample, dtype, {}):
            continue
        t = Growth(sample, dtype, trials).template(subject.on_matrices)
        t = replace(t, about=_about(t))
        if t.about in known:
            continue
        if not (t.grows or "scalar" in t.about["form"]):
            fixed = fixed or t
            continue
        completed = trials.completed(t, dtype, subject)
        if completed:
            count += 1
            known.append(t.about)
            yield completed
    if fixed and not count:
        yield from filter(None, [trials.completed(fixed, dtype, subject)])


def _along_other_dims(samples: Sequence[Template]) -> list[Template]:
    """The first dimension and the last take other loops, and some samples show only one."""
    return [
        each.given({**each.about, "dim": dim})
        for each in samples[:20]
        if type(each.about.get("dim")) is int and each.arrays and len(each.arrays[0].shape) > 1
        for dim in (0, -1)
    ]


def _most_varied(samples: Sequence[Template]) -> Iterator[Template]:
    """The plainest first, and then each time the one that shows the most that is new."""
    usable = [each for each in samples if all(all(array.shape) for array in each.arrays)]
    left: dict[frozenset[Any], Template] = {}
    for each in sorted(usable, key=_oddness):
        left.setdefault(_traits(each), each)
    seen: set[Any] = set()
    while left:
        traits = max(left, key=lambda e: _novelty(e - seen) - _oddness(left[e])[0] if seen else 0)
        seen |= traits
        yield left.pop(traits)


def _oddness(t: Template) -> tuple[int, int, int, int]:
    """Sizes of 1 do not grow, nor do arrays with no dimensions."""
    shapes = [each.shape or [1] for each in t.arrays]
    stunted = max((max(each) for each in shapes), default=2) == 1
    broadcast = sum(each.count(1) for each in shapes) + len(set(map(tuple, shapes)))
    return 9 * stunted, len(t.about), broadcast, -min(200, sum(map(math.prod, shapes)))


def _traits(t: Template) -> frozenset[Any]:
    return frozenset({*t.about, *((name, repr(each)) for name, each in _about(t).items())})


def _novelty(traits: frozenset[Any]) -> float:
    """Another number seldom takes another path through the code, as another mode does."""
    return sum(0.3 if isinstance(each, tuple) and "." in each[1] else 1 for each in traits)


def _about(t: Template) -> dict[str, Any]:
    """The arguments as scalars. `form` has the dimensions of those that are arrays."""
    dimensions = {
        each.name: "nd" if ANY in each.shape else f"{len(each.shape)}d" for each in t.arrays
    }
    form: list[str] = []

    def scalar(value: Any) -> Any:
        if isinstance(value, list):
            return ",".join(str(scalar(each)) for each in value) or "()"
        if not isinstance(value, dict):
            return value
        [(tag, content)] = value.items()
        if tag in ("input", "scalar"):
            form.append(dimensions[content] if tag == "input" else "scalar")
        if tag == "slice":
            return ":".join("" if each is None else str(each) for each in content)
        if tag in ("tuple", "complex"):
            return scalar(content)
        return {"input": "array", "size": "n", "ellipsis": "...", "scalar": tag}.get(tag, content)

    about = {}
    for name, value in t.about.items():
        text = scalar(value)
        if not (text in ("case", "array", "scalar") or str(text).startswith("array,")):
            about[name] = text
    return {"form": ",".join(form) or "no arrays", **about}

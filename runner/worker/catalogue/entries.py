"""From an operator's samples to its entry: a few templates that differ as much as they can."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import Any, Iterator, Sequence

from .growth import Growth
from .operators import DeclaredOperator, Operators, Unfit
from .templates import ANY, CatalogueEntry, Template
from .trial_calls import TrialCalls

_MOST_TEMPLATES, _MOST_SAMPLES_TRIED = 5, 12
# For a dtype that the first dtype's templates do not run in.
_MOST_FURTHER_TEMPLATES = 2


def entry_of(operators: Operators, name: str) -> CatalogueEntry:
    try:
        declared = operators.declared(name)
        templates = _templates(declared, TrialCalls(operators))
    except Unfit as reason:
        return CatalogueEntry(name, left_out=str(reason))
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0][:120]
        return CatalogueEntry(name, left_out=f"its samples cannot be made ({cause})")
    return CatalogueEntry(name, templates, declared.cuda, declared.cuda_backward)


def _templates(declared: DeclaredOperator, trials: TrialCalls) -> list[Template]:
    found: list[Template] = []
    for dtype in declared.dtypes:
        if any(dtype in known.forward for known in found):
            continue
        grown = _grown(declared, dtype, trials, [known.about for known in found])
        found += itertools.islice(grown, _MOST_FURTHER_TEMPLATES if found else _MOST_TEMPLATES)
    if not found:
        raise Unfit(f"none of its samples runs ({trials.error or 'it has none'})")
    return found


def _grown(
    declared: DeclaredOperator, dtype: str, trials: TrialCalls, known: list[Any]
) -> Iterator[Template]:
    """A sample that cannot grow is a last resort, unless it is about scalars."""
    fixed, count = None, 0
    samples = declared.samples(dtype)
    varied = _most_varied([*samples, *_along_other_dims(samples)])
    for sample in itertools.islice(varied, _MOST_SAMPLES_TRIED):
        if not trials.run(sample, dtype, {}):
            continue
        template = Growth(sample, dtype, trials).template(declared.on_matrices)
        template = replace(template, about=_about(template))
        if template.about in known:
            continue
        if not (template.grows or "scalar" in template.about["form"]):
            fixed = fixed or template
            continue
        completed = trials.completed(template, dtype, declared)
        if completed:
            count += 1
            known.append(template.about)
            yield completed
    if fixed and not count:
        yield from filter(None, [trials.completed(fixed, dtype, declared)])


def _along_other_dims(samples: Sequence[Template]) -> list[Template]:
    """The first dimension and the last take other loops, and some samples show only one."""
    return [
        sample.given({**sample.about, "dim": dim})
        for sample in samples[:20]
        if type(sample.about.get("dim")) is int
        if sample.arrays and len(sample.arrays[0].shape) > 1
        for dim in (0, -1)
    ]


def _most_varied(samples: Sequence[Template]) -> Iterator[Template]:
    """The plainest first, and then each time the one that shows the most that is new."""
    usable = [sample for sample in samples if all(all(array.shape) for array in sample.arrays)]
    left: dict[frozenset[Any], Template] = {}
    for sample in sorted(usable, key=_oddness):
        left.setdefault(_traits(sample), sample)
    seen: set[Any] = set()
    while left:
        scores = {traits: _novelty(traits - seen) - _oddness(left[traits])[0] for traits in left}
        traits = max(left, key=scores.__getitem__) if seen else next(iter(left))
        seen |= traits
        yield left.pop(traits)


def _oddness(template: Template) -> tuple[int, int, int, int]:
    """Sizes of 1 do not grow, nor do arrays with no dimensions."""
    shapes = [array.shape or [1] for array in template.arrays]
    stunted = max((max(shape) for shape in shapes), default=2) == 1
    broadcast = sum(shape.count(1) for shape in shapes) + len(set(map(tuple, shapes)))
    elements = sum(map(math.prod, shapes))
    return 9 if stunted else 0, len(template.about), broadcast, -min(200, elements)


def _traits(template: Template) -> frozenset[Any]:
    arguments = {(name, repr(value)) for name, value in _about(template).items()}
    return frozenset({*template.about, *arguments})


def _novelty(traits: frozenset[Any]) -> float:
    """Another number seldom takes another path through the code, as another mode does."""
    return sum(0.3 if isinstance(trait, tuple) and "." in trait[1] else 1 for trait in traits)


def _about(template: Template) -> dict[str, Any]:
    """The arguments as scalars. `form` has the dimensions of those that are arrays."""
    dimensions = {
        array.name: "nd" if ANY in array.shape else f"{len(array.shape)}d"
        for array in template.arrays
    }
    form: list[str] = []

    def scalar(value: Any) -> Any:
        if isinstance(value, list):
            return ",".join(str(scalar(item)) for item in value) or "()"
        if not isinstance(value, dict):
            return value
        [(tag, content)] = value.items()
        if tag in ("input", "scalar"):
            form.append(dimensions[content] if tag == "input" else "scalar")
        if tag == "slice":
            return ":".join("" if bound is None else str(bound) for bound in content)
        if tag in ("tuple", "complex"):
            return scalar(content)
        return {"input": "array", "size": "n", "ellipsis": "...", "scalar": tag}.get(tag, content)

    about = {}
    for name, value in template.about.items():
        text = scalar(value)
        if not (text in ("case", "array", "scalar") or str(text).startswith("array,")):
            about[name] = text
    return {"form": ",".join(form) or "no arrays", **about, **template.labels}

"""Where the environments of requirements are kept, and how sides come to share their versions."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from runner.analysis.text.secrets import blanked
from runner.envs import distributions
from runner.envs.build.whole_build import is_ready
from runner.envs.environment import Environment, home
from runner.envs.tools import uv

Requirements = list[str]


def place(requirements: Requirements, python: str) -> tuple[Path, dict[str, str]]:
    """The prefix of their environment, and its record."""
    text = " ".join(requirements)
    label = re.sub(r"[^\w.]+", "-", blanked(text))[:40]
    name = f"{label}-py{python}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
    return home() / "requirements" / name, {"holds": f"{blanked(text)} on Python {python}"}


def was_built(requirements: Requirements, python: str) -> bool:
    """Alone, or with pins that another side called for."""
    prefix, record = place(requirements, python)
    return is_ready(prefix, record) or any(prefix.parent.glob(f".{prefix.name}-*.json"))


def agreed(
    sides: Sequence[Requirements], python: str, beside: Mapping[str, str]
) -> list[Requirements]:
    """Each side's requirements, with pins if it would otherwise differ from the rest for nothing.

    `beside` has the versions in the sides built from git. The answer is kept, so that later
    runs get the same environments, and need no index.
    """
    if len(sides) == 1 and not beside:
        return list(sides)
    key = hashlib.sha256(json.dumps([sorted(sides), beside]).encode()).hexdigest()[:8]
    prefixes = [place(side, python)[0] for side in sides]
    notes = [prefix.with_name(f".{prefix.name}-{key}.json") for prefix in prefixes]
    with suppress(OSError, ValueError):
        kept = [
            side + json.loads(note.read_bytes()) for side, note in zip(sides, notes, strict=True)
        ]
        if all(is_ready(*place(side, python)) for side in kept):
            return kept
    answer = _with_pins(sides, python, beside)
    for note, side, with_pins in zip(notes, sides, answer, strict=True):
        with suppress(OSError):  # A home that is only read may still hold both environments.
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(json.dumps(with_pins[len(side) :]))  # An address may be secret.
    return answer


def _with_pins(
    sides: Sequence[Requirements], python: str, beside: Mapping[str, str]
) -> list[Requirements]:
    """What only some sides ask for is the subject, and keeps the version it would have alone."""
    common = set(sides[0]).intersection(*sides[1:]) if len(sides) > 1 else set()
    alone = [versions_alone(side, python) for side in sides]
    subjects = [
        {canonicalize_name(Requirement(text).name) for text in {*side} - common} for side in sides
    ]
    preferred = {name: version for own in [*alone, beside] for name, version in own.items()}
    differing = {name for own in alone for name in own if own[name] != preferred[name]}
    if all(
        differing.isdisjoint(own.keys() - subject)
        for own, subject in zip(alone, subjects, strict=True)
    ):
        return list(sides)
    held = [
        side + [f"{name}=={versions[name]}" for name in sorted(subject & versions.keys())]
        for side, versions, subject in zip(sides, alone, subjects, strict=True)
    ]
    pins = uv.pinned_alike(held, python, preferred, only_wheels=True)
    if len(sides) > 1 and all(own == pins[0] for own in pins):
        return list(sides)  # What they differ in is all that there is to compare.
    return [
        side
        if versions.items() <= own.items()
        else side + [pin for pin in uv.as_pins(versions) if pin not in side]
        for side, own, versions in zip(sides, alone, map(uv.versions, pins), strict=True)
    ]


def versions_alone(requirements: Requirements, python: str) -> dict[str, str]:
    prefix, record = place(requirements, python)
    if is_ready(prefix, record):
        return distributions.installed(Environment.at(prefix))
    return uv.versions(uv.pinned(requirements, python, {}, only_wheels=True))

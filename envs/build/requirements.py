"""Environments given as requirements, such as `numpy==2.2.6`: built once from wheels, and kept."""

import hashlib
import re
import shlex
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import NormalizedName, canonicalize_name

from runner.analysis.errors import UserError
from runner.envs import distributions
from runner.envs.build import agreement, project, vintage
from runner.envs.build.checkout import PREFIX
from runner.envs.build.whole_build import Blueprint, Say
from runner.envs.environment import Environment
from runner.envs.find import find
from runner.envs.tools import commands, uv

_OLDEST_MINOR, _NEWEST_MINOR = 8, 15


def is_requirement(spec: str) -> bool:
    if re.search(r"\.whl['\"]?(\s|$)", spec):
        return True
    has_version = re.match(r"([\w.\[\],-]+\s+)*[\w.\[\],-]+\s*([=!~]=|[<>@=])", spec)
    return bool(has_version) and not Path(spec).exists()


def parse(spec: str) -> list[str]:
    """A requirement or a wheel's path, or several with spaces between."""
    try:
        if spec.endswith(".whl") and Path(spec).expanduser().is_file():
            return [_parsed(spec)]
        with suppress(InvalidRequirement):
            return [_parsed(spec) if len(spec.split()) == 1 else str(Requirement(spec))]
        return list(map(_parsed, shlex.split(spec)))
    except ValueError:
        raise UserError(f"{spec!r} is not a requirement; write it like numpy==2.2.6") from None


def _parsed(word: str) -> str:
    if not word.endswith(".whl") or "://" in word:
        return str(Requirement(word))
    wheel = Path(word).expanduser().absolute()
    if not wheel.is_file():
        raise UserError(f"there is no wheel {word}")
    with wheel.open("rb") as file:  # A rebuilt wheel of the same name is another build.
        content = hashlib.file_digest(file, "sha256").hexdigest()
    return f"{wheel.name.split('-')[0]} @ {wheel.as_uri()}#sha256={content}"


def is_built(spec: str) -> bool:
    """Whether runner makes this environment, and so may install into it."""
    return spec.startswith(PREFIX) or is_requirement(spec)


def requested(environment: Environment) -> tuple[str, ...]:
    """The distributions that it was built for, by normalised name; not those of `--require`."""
    record = environment.record
    if named := record.get("project") or record.get("requested"):
        return tuple(map(canonicalize_name, named.split()))
    if record and is_requirement(environment.name):
        return tuple(canonicalize_name(Requirement(text).name) for text in parse(environment.name))
    return ()


def resolve(specs: Sequence[str], say: Say, require: Sequence[str] = ()) -> list[Environment]:
    """An environment per spec. All that runner builds get one Python, what they `require`, and
    the same versions of other packages where all sides allow that."""
    extras = list(filter(project.EXTRAS.fullmatch, require))
    more = [text for spec in require if spec not in extras for text in parse(spec)]
    revisions = [spec for spec in dict.fromkeys(specs) if spec.startswith(PREFIX)]
    found = {spec: find(spec) for spec in specs if not is_built(spec)}
    wanted = {spec: parse(spec) + more for spec in specs if spec not in (*found, *revisions)}
    if not (wanted or revisions):
        return [found[spec] for spec in specs]
    if extras and not revisions:
        raise UserError(
            f"--require {extras[0]} is an extra of your project, so a side must be git:"
        )
    pythons = [python_version(environment) for environment in found.values()]
    sides = list(wanted.values())
    python = _common_python(sides, pythons) if wanted else next(iter(pythons), uv.OWN_PYTHON)
    if revisions:
        preferred = _versions(found.values())
        for side in sides:
            preferred |= agreement.versions_alone(side, python)
        found |= project.environments(revisions, extras + more, python, preferred, sides, say)
    # A user's environment is not followed: a nightly's reference would move along with it.
    beside = _versions(found[spec] for spec in revisions)
    found |= _built(wanted, python, beside, say)
    if older := _versions_of_their_day([found[spec] for spec in wanted], python):
        found |= _built(wanted, python, older | beside, say)
    asked = dict(wanted)
    for spec in revisions:
        asked[spec] = [found[spec].record["project"] + extra[1:] for extra in extras] + more
    _check_extras({found[spec]: requirements for spec, requirements in asked.items()}, say)
    return [found[spec] for spec in specs]


def _built(
    wanted: Mapping[str, list[str]], python: str, beside: Mapping[str, str], say: Say
) -> dict[str, Environment]:
    found = {}
    agreed = agreement.agreed(list(wanted.values()), python, beside) if wanted else []
    for spec, requirements in zip(wanted, agreed, strict=True):
        prefix, record = agreement.place(requirements, python)
        built = Blueprint(record, python, uv.wheels(requirements)).build(prefix, say)
        found[spec] = replace(built, name=spec)
    return found


def _versions_of_their_day(sides: Sequence[Environment], python: str) -> dict[str, str]:
    """Where the sides differ, those of the later one count."""
    needed = (vintage.needed_versions(side, requested(side), python) for side in sides)
    return {name: version for own in needed for name, version in own.items()}


def _versions(environments: Iterable[Environment]) -> dict[str, str]:
    return dict(pair for side in environments for pair in distributions.installed(side).items())


def _check_extras(sides: Mapping[Environment, Sequence[str]], say: Say) -> None:
    """Installers pass over an extra that does not exist. One side alone may lack it by right."""
    offered: dict[tuple[str, NormalizedName], dict[str, set[str]]] = defaultdict(dict)
    for side, requirements in sides.items():
        for requirement in map(Requirement, requirements):
            if not requirement.marker:
                for extra in map(canonicalize_name, requirement.extras):
                    own = distributions.extras(side, requirement.name)
                    offered[requirement.name, extra][side.name] = own
    for (name, extra), by_side in offered.items():
        lacking = [side for side, own in by_side.items() if extra not in own]
        if len(lacking) == len(by_side):
            known = ", ".join(sorted(set().union(*by_side.values()))) or "none"
            raise UserError(f"{name} has no extra {extra}; it has {known}")
        if lacking:
            say(f"{name} has no extra {extra} in {lacking[0]}, so that side gets nothing of it")


def python_version(environment: Environment) -> str:
    code = "import sys; print(*sys.version_info[:2], sep='.')"
    return commands.output([environment.python, "-I", "-S", "-c", code])


def _common_python(sides: list[list[str]], preferred: list[str]) -> str:
    own = sys.version_info.minor
    minors = [*range(own, _OLDEST_MINOR - 1, -1), *range(own + 1, _NEWEST_MINOR + 1)]
    versions = list(dict.fromkeys([*preferred, *(f"3.{minor}" for minor in minors)]))
    for version in preferred[:1] or versions:
        if all(agreement.was_built(side, version) for side in sides):
            return version
    reasons = []
    for version in _installed_first(versions, preferred):
        unbuilt = (side for side in sides if not agreement.was_built(side, version))
        reason = next(filter(None, (uv.why_no_wheels(side, version) for side in unbuilt)), None)
        if reason is None:
            return version
        reasons.append(f"For Python {version}:\n{commands.last_lines(reason)}")
    wanted = " and ".join(" ".join(side) for side in sides)
    raise UserError(
        f"no Python has wheels for {wanted}, and nothing is compiled unasked. {reasons[0]}"
    )


def _installed_first(versions: list[str], preferred: list[str]) -> Iterator[str]:
    absent = []
    for version in versions:
        if version in preferred or uv.installed_python(version):
            yield version
        else:
            absent.append(version)
    yield from absent

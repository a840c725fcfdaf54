"""Environments given as requirements, such as `numpy==2.2.6`: built once from wheels, and kept."""

import hashlib
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from analysis.errors import UserError
from envs.build import whole_build
from envs.build.whole_build import Contents, Say
from envs.environment import Environment, home
from envs.find import find
from envs.tools import commands, uv

_OLDEST_MINOR, _NEWEST_MINOR = 8, 15


def is_requirement(spec: str) -> bool:
    if spec.endswith(".whl"):
        return True
    return bool(re.match(r"[\w.\[\],-]+\s*([=!~]=|[<>@=])", spec)) and not Path(spec).exists()


def parse(spec: str) -> list[str]:
    """One requirement, several with spaces between, or a wheel's path."""
    if spec.endswith(".whl") and "://" not in spec:
        wheel = Path(spec).expanduser().absolute()
        if not wheel.is_file():
            raise UserError(f"there is no wheel {spec}")
        with wheel.open("rb") as file:  # A rebuilt wheel of the same name is another build.
            content = hashlib.file_digest(file, "sha256").hexdigest()
        return [f"{wheel.name.split('-')[0]} @ {wheel.as_uri()}#sha256={content}"]
    with suppress(InvalidRequirement):
        return [str(Requirement(spec))]
    try:
        return [str(Requirement(each)) for each in shlex.split(spec)]
    except ValueError:
        raise UserError(f"{spec!r} is not a requirement; write it like numpy==2.2.6") from None


def resolve(specs: Sequence[str], say: Say) -> list[Environment]:
    """An environment per spec. All that are requirements get one Python, which has their wheels."""
    found = {spec: find(spec) for spec in specs if not is_requirement(spec)}
    wanted = {spec: parse(spec) for spec in specs if spec not in found}
    if wanted:
        preferred = [python_version(each) for each in found.values()]
        python = _common_python(list(wanted.values()), preferred)
        for spec, requirements in wanted.items():
            prefix, record = _place(requirements, python)
            built = Contents(record, python, uv.wheels(requirements)).build(prefix, say)
            found[spec] = replace(built, name=spec)
    return [found[spec] for spec in specs]


def python_version(environment: Environment) -> str:
    code = "import sys; print(*sys.version_info[:2], sep='.')"
    return commands.output([environment.python, "-I", "-S", "-c", code])


def _common_python(sides: list[list[str]], preferred: list[str]) -> str:
    own = sys.version_info.minor
    minors = [*range(own, _OLDEST_MINOR - 1, -1), *range(own + 1, _NEWEST_MINOR + 1)]
    versions = list(dict.fromkeys([*preferred, *(f"3.{minor}" for minor in minors)]))
    for version in preferred[:1] or versions:
        if all(whole_build.is_ready(*_place(each, version)) for each in sides):
            return version
    reasons = []
    for version in _installed_first(versions, preferred):
        unbuilt = (each for each in sides if not whole_build.is_ready(*_place(each, version)))
        reason = next(filter(None, (uv.why_no_wheels(each, version) for each in unbuilt)), None)
        if reason is None:
            return version
        reasons.append(f"For Python {version}:\n{commands.last_lines(reason)}")
    wanted = " and ".join(" ".join(each) for each in sides)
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


def _place(requirements: list[str], python: str) -> tuple[Path, dict[str, str]]:
    text = " ".join(requirements)
    label = re.sub(r"[^\w.]+", "-", text)[:40]
    name = f"{label}-py{python}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
    return home() / "requirements" / name, {"holds": f"{text} on Python {python}"}

"""Virtual environments and installs, through uv."""

import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from pathlib import Path

from packaging.version import VERSION_PATTERN

from runner.analysis.errors import CannotMeasure
from runner.envs.environment import Environment, home
from runner.envs.tools import commands, conda
from runner.envs.tools.janitor import scratch_folder

# Installs into an environment, and writes to a log.
Installer = Callable[[Environment, Path], None]
OWN_PYTHON = sysconfig.get_python_version()
_VERSION = re.compile(VERSION_PATTERN, re.VERBOSE | re.IGNORECASE)
_WHEELS_ONLY = ("--only-binary", ":all:")


def _uv(*arguments: str | Path) -> list[str | Path]:
    from uv import find_uv_bin

    return [find_uv_bin(), "--color", "never", *arguments]


def _variables(base: Mapping[str, str] = os.environ) -> dict[str, str]:
    """uv reads none of pip's settings, and a machine behind a mirror often has only those."""
    own = {"UV_SYSTEM_CERTS": "1"}  # Under cron, no variable points to a company's certificate.
    own["UV_COMPILE_BYTECODE"] = "1"  # Or each of a run's many workers may compile the library.
    if base.get("PIP_INDEX_URL") and "UV_INDEX_URL" not in base:
        own["UV_DEFAULT_INDEX"] = base["PIP_INDEX_URL"]
    if base.get("PIP_EXTRA_INDEX_URL") and "UV_EXTRA_INDEX_URL" not in base:
        own["UV_EXTRA_INDEX_URL"] = base["PIP_EXTRA_INDEX_URL"]
        # pip takes the best version of any index. uv would stop at the first that has the name.
        own["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    if links := base.get("PIP_FIND_LINKS", "").split():
        own["UV_FIND_LINKS"] = ",".join(links)
    return own | dict(base)


def installed_python(version: str) -> Path | None:
    if version == OWN_PYTHON:
        return Path(sys.executable)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    if found := sorted(pyenv.glob(f"versions/{version}.*/bin/python")):
        return found[-1]
    done = commands.attempt(
        _uv("python", "find", "--system", "--no-project", version), _variables()
    )
    return None if done.returncode else Path(done.stdout.strip())


def create(prefix: Path, python: str, log: Path) -> None:
    """A virtual environment on an installed Python, else on one from conda, else from uv."""
    interpreter = installed_python(python)
    if not interpreter and (tool := conda.tool()):
        conda.create(tool, prefix, python, log)
        return
    command = _uv("venv", "--no-project", "--python", interpreter or python, prefix)
    try:
        commands.logged(command, log, _variables())
    except CannotMeasure as error:
        raise CannotMeasure(f"cannot get Python {python}; install it or conda. {error}") from None


def why_no_wheels(requirements: Sequence[str], python: str) -> str | None:
    """None if these requirements, and all that they need, have wheels for this Python."""
    done = _resolve(requirements, python, os.environ, *_WHEELS_ONLY)
    return done.stderr if done.returncode else None


def has_wheel(requirement: str, python: str, variables: Mapping[str, str]) -> bool:
    return not _resolve([requirement], python, variables, "--no-deps", *_WHEELS_ONLY).returncode


def newest(requirements: Sequence[str], python: str, variables: Mapping[str, str]) -> list[str]:
    """The versions that these requirements stand for now, with all that they need."""
    done = _resolve(requirements, python, variables, "--refresh", *_WHEELS_ONLY)
    if done.returncode:
        wanted = " ".join(requirements)
        raise commands.failure(f"no wheels for {wanted} on Python {python}", done.stderr)
    return done.stdout.strip().splitlines()


def as_of(day: date, requirement: str, python: str) -> dict[str, str]:
    """The versions that it stood for then, with all that it needs. Empty if it had no wheels."""
    done = _resolve([requirement], python, os.environ, f"--exclude-newer={day}", *_WHEELS_ONLY)
    return versions(done.stdout.splitlines())


def releases_between(name: str, low: str, high: str, python: str) -> list[str]:
    """The oldest first: those that have wheels for this Python, and are no pre-releases."""
    found: list[str] = []
    while True:
        wanted = f"{name}>{low},<{found[0] if found else high}"
        options = "--no-deps", "--prerelease=disallow", *_WHEELS_ONLY
        done = _resolve([wanted], python, os.environ, *options)
        if not (newest := list(versions(done.stdout.splitlines()).values())):
            return found
        found[:0] = newest


def pinned(
    requirements: Sequence[str], python: str, preferred: Mapping[str, str], only_wheels: bool
) -> list[str]:
    """With all that they need, in the `preferred` versions as far as they allow."""
    valid = {name: version for name, version in preferred.items() if _VERSION.fullmatch(version)}
    with scratch_folder() as folder:
        file = Path(folder, "pins.txt")  # uv keeps to the versions that its output file has.
        file.write_text("\n".join(as_pins(valid)))
        options = ["--output-file", str(file), *(_WHEELS_ONLY if only_wheels else ())]
        done = _resolve(requirements, python, os.environ, *options)
        if done.returncode:
            raise commands.failure(f"cannot install {' '.join(requirements)}", done.stderr)
        return file.read_text().strip().splitlines()


def pinned_alike(
    sides: Sequence[Sequence[str]],
    python: str,
    preferred: Mapping[str, str],
    only_wheels: bool = False,
) -> list[list[str]]:
    """Each side prefers the others' versions, so they part only where their requirements do."""
    liked, pins = dict(preferred), dict[tuple[str, ...], list[str]]()
    distinct = list(dict.fromkeys(map(tuple, sides)))
    # The earlier sides have a second turn, if a later one could not follow them.
    for side in distinct + distinct[:-1]:
        if side not in pins or not versions(pins[side]).items() <= liked.items():
            pins[side] = pinned(side, python, liked, only_wheels)
            liked |= versions(pins[side])
    return [pins[tuple(side)] for side in sides]


def versions(pins: Sequence[str]) -> dict[str, str]:
    """By name. A pin to an address has none."""
    found = (re.fullmatch(r"([\w.-]+)==(\S+)", pin) for pin in pins)
    return {pin[1]: pin[2] for pin in found if pin}


def as_pins(versions: Mapping[str, str]) -> list[str]:
    return [f"{name}=={version}" for name, version in versions.items()]


def build_wheel(
    source: Path,
    out: Path,
    python: str | Environment,
    log: Path,
    variables: Mapping[str, str],
    constraints: Path | None = None,
) -> None:
    """With what an environment holds, or else in isolation on that version of Python."""
    within: list[str | Path] = (
        ["--python", python.python, "--no-build-isolation"]
        if isinstance(python, Environment)
        else ["--python", installed_python(python) or python]
    )
    if constraints:
        within += ["--build-constraints", constraints]
    command = _uv("build", "--wheel", *within, "--out-dir", out)
    commands.logged(command, log, _variables({**os.environ, **variables}), source)


def forget(packages: Sequence[str], cache: Path) -> None:
    """Environments keep their own links to the files."""
    if packages:
        commands.attempt(_uv("cache", "clean", "--cache-dir", cache, *packages), _variables())


def _resolve(
    requirements: Sequence[str], python: str, variables: Mapping[str, str], *options: str
) -> subprocess.CompletedProcess[str]:
    with scratch_folder() as folder:
        wanted = Path(folder, "requirements.in")
        wanted.write_text("\n".join(requirements))
        target = ["--python", sys.executable, "--python-version", python]
        target += ["--no-header", "--no-annotate"]
        command = _uv("pip", "compile", "--quiet", *target, *options, wanted)
        done = commands.attempt(command, _variables(variables))
    if done.returncode and "No solution found" not in done.stderr:
        raise commands.failure(f"cannot look up {' '.join(requirements)}", done.stderr)
    return done


def install(
    environment: Environment,
    arguments: Sequence[str | Path],
    log: Path,
    variables: Mapping[str, str] = os.environ,
    cwd: Path | None = None,
) -> None:
    command = _uv("pip", "install", "--python", environment.python)
    commands.logged([*command, *arguments], log, _variables(variables), cwd)


def wheels(requirements: Sequence[str], variables: Mapping[str, str] = os.environ) -> Installer:
    arguments = [*_WHEELS_ONLY, *requirements]
    return lambda environment, log: install(environment, arguments, log, variables)


def log_for(name: str) -> Path:
    return home() / "logs" / f"{name}.log"

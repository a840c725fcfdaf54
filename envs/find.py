"""From what the user typed to an environment that exists."""

import os
import re
import shutil
from pathlib import Path

from runner.analysis.errors import UserError
from runner.envs.environment import Environment, home, unfinished_marker
from runner.envs.tools import conda


def named_folders() -> list[Path]:
    return list(dict.fromkeys([home() / "envs", *conda.env_folders()]))


def named_environments() -> list[Environment]:
    """All that have a name, ready or not. Two may have the same."""
    prefixes = [prefix for folder in named_folders() for prefix in _children(folder)]
    roots = conda.roots()
    found: dict[Path, Environment] = {}
    for prefix in (*roots, *prefixes, *conda.registered()):
        environment = Environment.at(prefix, "base" if prefix in roots else None)
        if os.access(environment.python, os.X_OK):
            found.setdefault(prefix.resolve(), environment)
    return list(found.values())


def kept_environments() -> list[Environment]:
    """Those built for requirements."""
    return [
        Environment.at(prefix) for prefix in _children(home() / "requirements") if prefix.is_dir()
    ]


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def lookup(name: str) -> Environment | None:
    matches = [environment for environment in named_environments() if environment.name == name]
    if len(matches) > 1:
        places = " and ".join(str(environment.prefix) for environment in matches)
        raise UserError(f"{name} names several environments ({places}); give the prefix instead")
    return matches[0] if matches else None


def find(spec: str) -> Environment:
    """By name, prefix or interpreter."""
    environment = None if os.sep in spec else lookup(spec)
    environment = environment or _at_path(spec)
    if environment is None:
        folders = ", ".join(map(str, named_folders()))
        pr = re.fullmatch(r"(?:ref|pr)_(\d+)", spec)
        advice = (
            f"run scripts/prepare_envs.sh {pr[1]} (or: runner envs prepare {pr[1]})"
            if pr
            else "give a name from `runner envs list`, a prefix, an interpreter, or a requirement "
            "such as numpy==2.2.6"
        )
        raise UserError(f"no environment named {spec} (looked in {folders}); {advice}")
    if unfinished_marker(environment.prefix).exists():
        raise UserError(f"{environment.prefix} is not completely built; prepare it again")
    return environment


def _at_path(spec: str) -> Environment | None:
    if re.fullmatch(r"python[\d.]*", spec) and (on_path := shutil.which(spec)):
        path = Path(on_path)
    else:
        path = Path(os.path.normpath(Path(spec).expanduser().absolute()))
    interpreters = [path / "bin" / "python", path / "bin" / "python3"] if path.is_dir() else [path]
    for python in interpreters:
        if python.is_file() and os.access(python, os.X_OK):
            return Environment(spec, python.parent.parent, python)
    if os.sep not in spec:
        return None
    neither = "is neither an interpreter nor a folder with bin/python"
    raise UserError(
        f"no environment at {spec}: it {neither if path.exists() else 'does not exist'}"
    )

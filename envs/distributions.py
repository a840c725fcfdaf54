"""What is installed in an environment."""

import re
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from runner.envs.environment import Environment
from runner.envs.tools import commands

_SEARCH_PATH = "import sys; print(*sys.path, sep='\\n')"
_METADATA = re.compile(r"(?P<name>[^-]+)-(?P<version>[^-]+)(-.*)?\.(dist|egg)-info")


def installed(environment: Environment) -> dict[str, str]:
    """Versions by normalised name. The names of the metadata folders hold both."""
    versions: dict[str, str] = {}
    for folder in _search_path(environment):
        for described in Path(folder).glob("*-info"):
            if found := _METADATA.fullmatch(described.name):
                versions.setdefault(canonicalize_name(found["name"]), found["version"])
    return dict(sorted(versions.items()))


def extras(environment: Environment, name: str) -> set[str]:
    """Those that an installed distribution offers, by normalised name."""
    return {
        canonicalize_name(extra)
        for found in metadata.distributions(name=name, path=_search_path(environment))
        for extra in found.metadata.get_all("Provides-Extra", [])
    }


def _search_path(environment: Environment) -> list[str]:
    printed = commands.attempt([environment.python, "-E", "-c", _SEARCH_PATH]).stdout
    return list(filter(None, printed.splitlines()))

"""What is installed in an environment."""

import re
from collections import Counter
from collections.abc import Iterable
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


def modules(environment: Environment, name: str) -> list[str]:
    """The public top-level modules of an installed distribution, its main one first."""
    files = [
        str(file)
        for found in metadata.distributions(name=name, path=_search_path(environment))
        for file in found.files or ()
    ]
    return [module for module in top_level(files, name) if not module.startswith("_")]


def top_level(files: Iterable[str], name: str) -> list[str]:
    """The modules that a distribution's files make. Its namesake leads, and then the largest."""
    sizes = Counter(re.split("[./]", file)[0] for file in files if file.endswith((".py", ".so")))
    ranked = [module for module, _ in sizes.most_common() if module.isidentifier()]
    return sorted(ranked, key=lambda module: canonicalize_name(module) != canonicalize_name(name))


def _search_path(environment: Environment) -> list[str]:
    printed = commands.attempt([environment.python, "-E", "-c", _SEARCH_PATH]).stdout
    return list(filter(None, printed.splitlines()))

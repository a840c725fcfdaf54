"""What is installed in an environment."""

import re
from pathlib import Path

from packaging.utils import canonicalize_name

from runner.envs.environment import Environment
from runner.envs.tools import commands

_SEARCH_PATH = "import sys; print(*sys.path, sep='\\n')"
_METADATA = re.compile(r"(?P<name>[^-]+)-(?P<version>[^-]+)(-.*)?\.(dist|egg)-info")


def installed(environment: Environment) -> dict[str, str]:
    """Versions by normalised name. The names of the metadata folders hold both."""
    printed = commands.attempt([environment.python, "-E", "-c", _SEARCH_PATH]).stdout
    versions: dict[str, str] = {}
    for folder in filter(None, printed.splitlines()):
        for metadata in Path(folder).glob("*-info"):
            if found := _METADATA.fullmatch(metadata.name):
                versions.setdefault(canonicalize_name(found["name"]), found["version"])
    return dict(sorted(versions.items()))


def pins(environment: Environment) -> list[str]:
    return [f"{name}=={version}" for name, version in installed(environment).items()]

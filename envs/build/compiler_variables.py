"""The variables that every build from source is compiled with."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from runner.envs.build import pytorch
from runner.envs.tools import commands

# PyTorch's CONTRIBUTING.md asks for this. With the default, one side evicts the other's objects.
_CCACHE_SIZE = "25Gi"
_ALIGN, _CACHE_LINE = "-falign-functions", 64
_FLAGS = ("CPPFLAGS", "CFLAGS", "CXXFLAGS")


def ccache_variables(checkout: Path) -> dict[str, str]:
    if not (ccache := shutil.which("ccache")):
        return {}
    launchers = {f"CMAKE_{language}_COMPILER_LAUNCHER": ccache for language in ("C", "CXX", "CUDA")}
    is_default = "(default) max_size" in commands.attempt([ccache, "-p"]).stdout
    room = {"CCACHE_MAXSIZE": _CCACHE_SIZE} if is_default else {}
    # With paths relative to the checkout, the second side reuses the first one's objects.
    return launchers | room | {"CCACHE_BASEDIR": str(checkout), "CCACHE_NOHASHDIR": "1"}


def with_aligned_functions(project: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """An edit moves all the functions after it, and a loop's speed depends on where it lies in a
    cache line. If every function starts a line, those that did not change keep their speed."""
    if any(_ALIGN in variables.get(name, "") for name in _FLAGS):
        return dict(variables)
    # CMake ignores CPPFLAGS. But setuptools takes CFLAGS in place of its own, and would lose -O3.
    is_cmake = (project / "CMakeLists.txt").exists() and not _uses_setuptools(project)
    names = _FLAGS if is_cmake or pytorch.is_checkout(project) else _FLAGS[:1]
    aligned = {name: f"{variables.get(name, '')} {_ALIGN}={_CACHE_LINE}".strip() for name in names}
    return {**variables, **aligned}


def _uses_setuptools(project: Path) -> bool:
    settings = project / "pyproject.toml"
    has_extensions = settings.exists() and b"ext-modules" in settings.read_bytes()
    return has_extensions or (project / "setup.py").exists()

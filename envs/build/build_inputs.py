"""What decides a wheel besides its source: the build requirements, variables and compilers."""

import os
import re
import shutil
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from runner.envs.tools import commands

# The files in which a project names variables of its own.
BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "meson.build", "CMakeLists.txt")
# What a project gets that declares none (PEP 517).
_DEFAULT_REQUIREMENTS = ["setuptools>=40.8.0"]
_COMPILER_VARIABLES = ("CC", "CXX", "FC", "CUDACXX", "RUSTC")
_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "gfortran", "rustc", "nvcc", "ld")
_AFFECTS_BUILDS = re.compile(
    r"\w*FLAGS|AR|AS|CPP|F77|F90|LD|LDC?X*SHARED|CPATH|\w+_INCLUDE_PATH|(LD_)?LIBRARY_PATH|DEBUG|BLAS"
    r"|LAPACK|MKLROOT|SDKROOT|MACOSX_DEPLOYMENT_TARGET|CUDA_(HOME|PATH)|TORCH_CUDA_ARCH_LIST"
    r"|(CARGO|CMAKE|CYTHON|HATCH|MATURIN|MESON|NPY|PKG_CONFIG|PYO3|RUSTUP|SETUPTOOLS|SKBUILD|USE)_\w+"
)


def requirements(files: Mapping[str, str]) -> list[str]:
    """`files` has the text of the `BUILD_FILES`. The build itself names what is wrong in them."""
    with suppress(tomllib.TOMLDecodeError, KeyError, TypeError):
        return list(map(str, tomllib.loads(files["pyproject.toml"])["build-system"]["requires"]))
    return _DEFAULT_REQUIREMENTS


def variables(files: Mapping[str, str]) -> dict[str, str]:
    """Those that build tools read, and those that the project's `BUILD_FILES` name."""
    named = {*_COMPILER_VARIABLES, *re.findall(r"\b[A-Z][A-Z0-9_]+\b", "\n".join(files.values()))}
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name in named or _AFFECTS_BUILDS.fullmatch(name)
    }


def compilers() -> dict[str, str]:
    """Each that a build could find, with what tells its releases, and a wrapper's edits, apart."""
    chosen = [word for name in _COMPILER_VARIABLES for word in os.environ.get(name, "").split()]
    found = filter(None, map(shutil.which, [*_COMPILERS, *chosen]))
    described = {}
    for program in sorted(set(found)):
        file = Path(program).resolve()
        version = commands.attempt([program, "--version"]).stdout
        described[str(file)] = f"{version} {file.stat().st_size} {file.stat().st_mtime_ns}"
    return described

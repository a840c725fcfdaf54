"""Compiles a checkout into an environment."""

import os
import re
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runner.analysis.errors import CannotMeasure
from runner.envs.activation import activated
from runner.envs.build import preflight, pytorch
from runner.envs.build.compiler_variables import ccache_variables, with_aligned_functions
from runner.envs.build.preflight import CardModel
from runner.envs.build.whole_build import Say
from runner.envs.environment import Environment
from runner.envs.tools import uv

_WHEELS = ".runner-wheel"


@dataclass(frozen=True)
class BuildOptions:
    """What to install before compiling, the variables to compile with, and the host's GPUs."""

    requirements: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    cards: Sequence[CardModel] = ()

    def __str__(self) -> str:
        return shlex.join([*self.requirements, *map("=".join, self.variables.items())])

    @property
    def wanted_cards(self) -> Sequence[CardModel]:
        return () if pytorch.is_off("USE_CUDA", {**os.environ, **self.variables}) else self.cards


@dataclass(frozen=True)
class Compilation:
    environment: Environment
    checkout: Path
    options: BuildOptions
    log: Path
    say: Say

    def run(self) -> None:
        """Builds without isolation, as PyTorch asks, and installs the wheel."""
        checkout, cards, variables = self.checkout, self.options.wanted_cards, self.install_needs()
        if pytorch.is_checkout(checkout):
            variables = pytorch.variables(self.environment, cards, variables)
            preflight.check_tools(variables, cards, pytorch.least_versions(checkout))
        elif _has_native_code(checkout):
            preflight.check_tools(variables, (), {})
        variables = with_aligned_functions(checkout, variables)
        uv.build_wheel(checkout, checkout / _WHEELS, self.environment, self.log, variables)
        [wheel] = wheels_in(checkout)
        self.install_wheel(wheel)
        if pytorch.is_checkout(checkout):
            pytorch.add_python_kernels(self.environment, checkout, wheel, variables, self.log)

    def follow(self, other: Environment, wheel: Path) -> None:
        """Installs the wheel that was compiled for the other environment."""
        variables = self.install_needs()
        self.install_wheel(wheel)
        if pytorch.has_kernel_compilers(other):
            pytorch.install_kernel_compilers(self.environment, self.checkout, variables, self.log)

    def install_needs(self) -> dict[str, str]:
        """Gives the variables to build with."""
        environment, checkout, project = self.environment, self.checkout, _project(self.checkout)
        variables = activated(environment) | ccache_variables(checkout) | {**self.options.variables}
        declared = project.get("build-system", {}).get("requires", ["setuptools", "wheel"])
        needs: list[str | Path] = [*declared, *self.options.requirements]
        for name in ("requirements-build.txt", "requirements.txt"):
            if (checkout / name).exists():
                needs += ["--requirements", checkout / name]
        is_from_conda = any(environment.prefix.glob("conda-meta/cmake-*"))
        if (checkout / "CMakeLists.txt").exists() and not is_from_conda:
            needs += ["cmake" if _asks_for_cmake_4(checkout, declared) else "cmake<4", "ninja"]
        if pytorch.is_checkout(checkout):
            needs += pytorch.requirements(environment, project, variables)
        if needs:
            uv.install(environment, needs, self.log, variables, checkout)
        return variables

    def install_wheel(self, wheel: Path) -> None:
        variables = {**activated(self.environment), **self.options.variables}
        uv.install(self.environment, ["--no-cache", "--no-deps", wheel], self.log, variables)
        uv.install(self.environment, [wheel], self.log, variables)
        if pytorch.is_checkout(checkout := self.checkout):
            with_cuda = bool(self.options.wanted_cards)
            pytorch.finish(self.environment, checkout, with_cuda, variables, self.log, self.say)


def wheels_in(checkout: Path) -> list[Path]:
    """The one that was compiled there, or none."""
    return list(checkout.glob(f"{_WHEELS}/*.whl"))


def _project(checkout: Path) -> dict[str, Any]:
    file = checkout / "pyproject.toml"
    try:
        return tomllib.loads(file.read_text()) if file.exists() else {}
    except ValueError as error:
        raise CannotMeasure(f"cannot read {file}: {error}") from None


def _asks_for_cmake_4(checkout: Path, declared: Sequence[str]) -> bool:
    """It refuses any subproject that declares an old minimum, so it is taken only if need be."""
    least = pytorch.least_versions(checkout).get("CMake", "3")
    is_required = (re.match(r"cmake\s*(>=|==|~=)\s*[4-9]", need) for need in declared)
    return not least.startswith(("2", "3")) or any(is_required)


def _has_native_code(checkout: Path) -> bool:
    script = checkout / "setup.py"
    if script.exists() and b"Extension(" in script.read_bytes():
        return True
    return any((checkout / name).exists() for name in ("CMakeLists.txt", "meson.build"))

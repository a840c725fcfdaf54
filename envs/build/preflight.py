"""Finds out in seconds what would make a build fail after hours."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from runner.analysis.errors import CannotMeasure
from runner.analysis.text import units
from runner.envs import limits
from runner.envs.environment import home
from runner.envs.tools import commands
from runner.envs.tools.janitor import scratch_folder

_NO_CUDA = "--build-var USE_CUDA=0 builds for the CPU alone"


@dataclass(frozen=True)
class CardModel:
    """A model of GPU, with its compute capability. One that `is_newer` than the toolkit stands
    under the newest capability that this knows, whose PTX its driver compiles as it loads it."""

    name: str
    capability: tuple[int, int]
    is_newer: bool = False

    def __str__(self) -> str:
        return f"{self.name} (compute capability {self.arch})"

    @property
    def arch(self) -> str:
        return ".".join(map(str, self.capability))

    @property
    def target(self) -> str:
        """As `TORCH_CUDA_ARCH_LIST` takes it."""
        return self.arch + "+PTX" * self.is_newer


class CardsUnsupported(CannotMeasure):
    """No build of this code can use the host's GPUs."""


def check_room(disk: int, memory: int) -> None:
    home().mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(home()).free) < disk:
        raise CannotMeasure(
            f"the builds need about {units.size(disk)}, and {home()} has {units.size(free)} free; "
            "set RUNNER_HOME to a folder on a larger disk"
        )
    if (free := limits.free_memory()) < memory:
        raise CannotMeasure(
            f"compiling needs {units.size(memory)} of memory, and {units.size(free)} is free"
        )


def check_tools(
    variables: Mapping[str, str], cards: Sequence[CardModel], oldest: Mapping[str, str]
) -> None:
    """By compiling an empty program. `oldest` has the versions of GCC and CMake that will do."""
    with scratch_folder() as folder:
        for name, default, file in (("CC", "cc", "empty.c"), ("CXX", "c++", "empty.cpp")):
            compiler = shlex.split(variables.get(name) or default)
            if error := _compiling_error(compiler, folder / file, variables):
                raise CannotMeasure(
                    f"{compiler[0]} cannot compile a program; install a C and C++ compiler, or "
                    f"name one in {name}:\n{error}"
                )
        if "GCC" in oldest and "clang" not in commands.output([*compiler, "--version"], variables):
            _check_version("GCC", [*compiler, "-dumpfullversion"], oldest["GCC"], variables)
        if "CMake" in oldest:
            _check_version("CMake", ["cmake", "--version"], oldest["CMake"], variables)
        if cards:
            host = ["-ccbin", *compiler] if len(compiler) == 1 else []
            _check_cuda([str(nvcc(variables)), *host], cards, folder / "empty.cu", variables)


def nvcc(variables: Mapping[str, str]) -> Path:
    """Where PyTorch's build looks for it."""
    named = [f"{variables[name]}/bin" for name in ("CUDA_HOME", "CUDA_PATH") if variables.get(name)]
    folders = [*named, variables.get("PATH", ""), "/usr/local/cuda/bin"]
    if not (found := shutil.which("nvcc", path=os.pathsep.join(folders))):
        raise CannotMeasure(
            "this host has GPUs, but no CUDA toolkit (nvcc), so the builds could not use them. "
            f"Put it on PATH or in CUDA_HOME; {_NO_CUDA}"
        )
    return Path(found)


def cuda_release(variables: Mapping[str, str]) -> Version:
    printed = commands.output([nvcc(variables), "--version"], variables)
    return _version_in(printed.partition("release")[2])


def _check_cuda(
    compiler: list[str], cards: Sequence[CardModel], file: Path, variables: Mapping[str, str]
) -> None:
    for card in cards:
        arch = f"-arch=sm_{card.arch.replace('.', '')}"
        if not (error := _compiling_error([*compiler, arch, "-c"], file, variables)):
            continue
        toolkit = f"CUDA {cuda_release(variables)} ({compiler[0]})"
        if re.search("gpu.architecture|'arch'", error):
            raise CardsUnsupported(f"{toolkit} cannot compile for {card}; {_NO_CUDA}")
        raise CannotMeasure(f"{toolkit} cannot compile a program:\n{error}")


def _compiling_error(compiler: list[str], file: Path, variables: Mapping[str, str]) -> str | None:
    file.write_text("int main(void) { return 0; }\n")
    try:
        done = commands.attempt([*compiler, file.name], variables, file.parent)
    except CannotMeasure as error:
        return f"  {error}"
    return commands.last_lines(done.stdout + done.stderr) or "  " if done.returncode else None


def _check_version(
    name: str, command: list[str], oldest: str, variables: Mapping[str, str]
) -> None:
    if (found := _version_in(commands.output(command, variables))) < Version(oldest):
        raise CannotMeasure(f"this source needs {name} {oldest} or later, and found {found}")


def _version_in(text: str) -> Version:
    found = re.search(r"\d+(\.\d+)*", text)
    return Version(found[0] if found else "0")

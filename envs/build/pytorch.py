"""What makes a source build of PyTorch like a release. Its build only warns of what it lacks."""

import json
import os
import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from runner.analysis.errors import CannotMeasure
from runner.envs import distributions, limits
from runner.envs.build import preflight
from runner.envs.build.preflight import CardModel
from runner.envs.build.whole_build import Say
from runner.envs.environment import Environment
from runner.envs.tools import commands, uv

URL = "https://github.com/pytorch/pytorch.git"
# Bytes, without CUDA and with it. The first is from PyTorch's README, and the others are estimates.
_DISK, _MEMORY_A_JOB = (10**10, 25 * 10**9), (2 * 10**9, 45 * 10**8)
# A file of FlashAttention takes up to 5.3 GB, and others about 4, so only one job in so many may.
_JOBS_FOR_ONE_LARGE = 3
_STAGE_2 = "tools/native_aot/build_stage2.py"
_KERNEL_COMPILERS = ("nvidia-cutlass-dsl", "apache-tvm-ffi")
_FEATURES = """
import json, sys, torch
found = {"MKL": torch.backends.mkl.is_available(), "CUDA": bool(torch.version.cuda)}
if sys.argv[1] == "cuda" and found["CUDA"]:
    torch.ones(1, device="cuda").add(1).item()
    found.update(cuDNN=torch.backends.cudnn.is_available(), MAGMA=torch.cuda.has_magma)
print("\\n" + json.dumps(found))
"""


def is_checkout(folder: Path) -> bool:
    return (folder / "torch" / "__init__.py").exists() and (folder / "aten").is_dir()


def is_off(name: str, variables: Mapping[str, str]) -> bool:
    return variables.get(name, "").upper() in ("0", "OFF", "NO", "FALSE", "N")


def check_room(builds: int, with_cuda: bool) -> None:
    preflight.check_room(builds * _DISK[with_cuda], _MEMORY_A_JOB[with_cuda])


def least_versions(checkout: Path) -> dict[str, str]:
    text = (checkout / "CMakeLists.txt").read_text(errors="replace")
    patterns = {
        "CMake": r"cmake_minimum_required\(VERSION (\d+\.\d+)",
        "GCC": r"GNUCXX AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS (\d+\.\d+)",
    }
    return {tool: found[1] for tool in patterns if (found := re.search(patterns[tool], text))}


def requirements(
    environment: Environment, project: Mapping[str, Any], variables: Mapping[str, str]
) -> list[str]:
    """Those of PyTorch's README, unless the environment's toolchain has MKL."""
    needs = ["--group", "dev"] if "dev" in project.get("dependency-groups", {}) else []
    has_mkl = any(environment.prefix.glob("conda-meta/mkl-include-*"))
    return [*needs, "mkl-static", "mkl-include"] if _wants_mkl(variables) and not has_mkl else needs


def variables(
    environment: Environment, cards: Sequence[CardModel], given: Mapping[str, str]
) -> dict[str, str]:
    """Those that are `given` win."""
    affordable = max(1, limits.free_memory() // _MEMORY_A_JOB[bool(cards)])
    own = {"BUILD_TEST": "0", "MAX_JOBS": str(min(affordable, limits.usable_cpus()))}
    if cards:
        own["USE_CUDA"] = "1"
        own["FLASH_ATTENTION_MAX_JOBS"] = str(max(1, affordable // _JOBS_FOR_ONE_LARGE))
        own["CUDA_HOME"] = str(preflight.nvcc(given).parent.parent)
        own["TORCH_CUDA_ARCH_LIST"] = ";".join(sorted({card.target for card in cards}))
    searched = filter(None, [str(environment.prefix), given.get("CMAKE_PREFIX_PATH")])
    return {**own, **given, "CMAKE_PREFIX_PATH": os.pathsep.join(searched)}


def finish(
    environment: Environment,
    checkout: Path,
    with_cuda: bool,
    variables: Mapping[str, str],
    log: Path,
    say: Say,
) -> None:
    """Refuses a build that would time other code than users run, and adds its Triton."""
    device = "cuda" if with_cuda else "cpu"
    done = commands.attempt([environment.python, "-I", "-c", _FEATURES, device], variables)
    if done.returncode:
        raise commands.failure("the finished build does not work", done.stderr)
    lacks = [name for name, has in json.loads(done.stdout.splitlines()[-1]).items() if not has]
    if "MKL" in lacks and _wants_mkl(variables):
        raise CannotMeasure(
            f"the build has no MKL, so its matrix products would be Eigen's; see {log}. "
            "--build-var BLAS=OpenBLAS, say, asks for another library"
        )
    if "CUDA" in lacks and with_cuda:
        raise CannotMeasure(f"the build has no CUDA, though this host has GPUs; see {log}")
    for library in (name for name in lacks if name not in ("MKL", "CUDA")):
        say(f"warning: the build has no {library}, so operators that use it run other kernels")
    pinned = checkout / ".ci" / "docker" / "triton_version.txt"
    if "CUDA" not in lacks and pinned.exists():
        triton = f"triton=={pinned.read_text().strip()}"
        try:
            uv.wheels([triton], variables)(environment, log)
        except CannotMeasure:
            say(f"warning: cannot install {triton}, so torch.compile will not work on a GPU")


def add_python_kernels(
    environment: Environment, checkout: Path, wheel: Path, variables: Mapping[str, str], log: Path
) -> None:
    """A release has kernels that are written in Python. A second step compiles them, once PyTorch
    is installed, into that and into its `wheel`."""
    script: commands.Command = [environment.python, checkout / _STAGE_2]
    if not (checkout / _STAGE_2).exists():
        return
    if commands.output([*script, "--print-verdict"], variables, checkout) == "RUN":
        install_kernel_compilers(environment, checkout, variables, log)
    try:
        commands.logged([*script, "--wheel", wheel], log, variables, checkout)
    except CannotMeasure as error:
        raise CannotMeasure(
            "the kernels that are written in Python cannot be compiled, so operators such as "
            f"topk would run others; --build-var TORCH_NATIVE_AOT=0 does without. {error}"
        ) from None


def install_kernel_compilers(
    environment: Environment, checkout: Path, variables: Mapping[str, str], log: Path
) -> None:
    """In the releases that PyTorch's own CI pins."""
    pinning = checkout / ".ci" / "pytorch" / "common_utils.sh"
    text = pinning.read_text(errors="replace") if pinning.exists() else ""
    pins = {name: re.search(rf"{name}(\[\w+\])?==[\w.]+", text) for name in _KERNEL_COMPILERS}
    uv.wheels([pin[0] if pin else name for name, pin in pins.items()], variables)(environment, log)


def has_kernel_compilers(environment: Environment) -> bool:
    return _KERNEL_COMPILERS[0] in distributions.installed(environment)


def _wants_mkl(variables: Mapping[str, str]) -> bool:
    is_chosen = variables.get("BLAS", "MKL") == "MKL" and not is_off("USE_MKL", variables)
    return is_chosen and platform.machine() == "x86_64"

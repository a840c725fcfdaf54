"""Building PyTorch, on a small repository of its shape and with a stand-in for nvcc."""

import os
import subprocess
import sys
import venv
from collections import namedtuple
from pathlib import Path

import pytest

from runner.analysis.errors import CannotMeasure, UserError
from runner.envs import limits
from runner.envs.build import preflight, pull_request, python_only, pytorch
from runner.envs.build.compiling import BuildOptions
from runner.envs.build.preflight import CardModel, CardsUnsupported
from runner.envs.build.recipes import recipes
from runner.envs.environment import Environment
from tests.envs.extension import commit, git
from tests.support import needs_compiler, runner

V100, H100 = CardModel("V100", (7, 0)), CardModel("H100", (9, 0))
NVCC = """#!/bin/sh
case "$*" in
  --version) echo "Cuda compilation tools, release {release}, V{release}.89" ;;
  *sm_{unknown}*)
    echo "nvcc fatal : Unsupported gpu architecture 'compute_{unknown}'" >&2; exit 1 ;;
esac
"""
SETUP = """
import os, subprocess, sys, setuptools
cmake = subprocess.check_output(["cmake", "--version"], text=True).split()[2]
with open(os.environ["BUILDS"], "a") as log:
    print(cmake, os.environ["CMAKE_PREFIX_PATH"].startswith(sys.prefix), file=log)
setuptools.setup(name="torch", version="1", packages=["torch"])
"""
STAGE_2 = """
import os, sys
verdict = os.environ["VERDICT"]
if sys.argv[1] == "--print-verdict":
    print(verdict)
elif verdict != "SKIP":
    assert verdict == "RUN" and sys.argv[1] == "--wheel"
    open(sys.argv[2], "w").write("relinked")
"""
TORCH = """
from types import SimpleNamespace as Has
backends, version = Has(mkl=Has(is_available=lambda: False)), Has(cuda=None)
"""


@pytest.fixture
def toolkit(tmp_path, monkeypatch, own_home, home):
    def install(release, unknown="90"):
        (nvcc := tmp_path / "cuda" / "bin" / "nvcc").parent.mkdir(parents=True)
        nvcc.write_text(NVCC.format(release=release, unknown=unknown))
        nvcc.chmod(0o755)
        monkeypatch.setenv("CUDA_HOME", str(tmp_path / "cuda"))

    monkeypatch.setattr(pull_request, "Repository", lambda _: pytest.fail("it went on to fetch"))
    return install


def prepare(pr, *cards, force=False, **variables):
    options = pull_request.SourceOptions(pytorch.URL, None, BuildOptions((), variables, cards))
    return pull_request.prepare(pr, options, None, False, force, print)


def test_a_pr_that_cannot_be_built_with_this_toolkit_gives_a_command_that_works(toolkit):
    toolkit("12.4")
    with pytest.raises(CannotMeasure, match=r"is 12\.4.*--ref A --new B --recipe 39850"):
        prepare(39850, V100)


def test_a_card_that_the_toolkit_does_not_know_gets_ptx(toolkit, tmp_path):
    toolkit("10.2")
    said, options = [], BuildOptions((), {}, (V100, H100))
    cards = pull_request._for_its_cuda(recipes()[39850], options, said.append).cards
    variables = pytorch.variables(Environment.at(tmp_path), cards, os.environ)
    assert variables["TORCH_CUDA_ARCH_LIST"] == "7.0;7.5+PTX"
    assert ["H100" in line for line in said] == [True]


def test_the_host_is_checked_before_existing_environments_are_replaced(toolkit, own_home):
    toolkit("12.4")
    for side in ("ref", "pr"):
        venv.create(own_home / "envs" / f"{side}_39967", symlinks=True)
    with pytest.raises(CannotMeasure, match="no CUDA after"):
        prepare(39967, H100, force=True)


def test_the_jobs_fit_in_the_memory_of_the_control_group(toolkit, tmp_path, monkeypatch):
    toolkit("13.0")
    monkeypatch.setattr(limits, "free_memory", lambda: 128 * 10**9)
    monkeypatch.setattr(limits, "usable_cpus", lambda: 224)
    variables = pytorch.variables(Environment.at(tmp_path), [H100], os.environ)
    jobs, large = int(variables["MAX_JOBS"]), int(variables["FLASH_ATTENTION_MAX_JOBS"])
    assert 100 < 5.3 * large + 4 * (jobs - large) <= 128
    monkeypatch.setattr(limits, "usable_cpus", lambda: 8)
    assert pytorch.variables(Environment.at(tmp_path), [], {})["MAX_JOBS"] == "8"


def test_kernels_written_in_python_are_compiled_with_the_pinned_tools(tmp_path, monkeypatch):
    (script := tmp_path / "tools" / "native_aot" / "build_stage2.py").parent.mkdir(parents=True)
    script.write_text(STAGE_2)
    (pins := tmp_path / ".ci" / "pytorch" / "common_utils.sh").parent.mkdir(parents=True)
    pins.write_text('pip_install "nvidia-cutlass-dsl[cu13]==4.6.2"')
    installed, wheel = [], tmp_path / "torch.whl"
    monkeypatch.setattr(pytorch.uv, "wheels", lambda names, _: lambda *_: installed.extend(names))

    def second_step(**variables):
        environment = Environment("own", tmp_path, Path(sys.executable))
        log = tmp_path / "log"
        pytorch.add_python_kernels(environment, tmp_path, wheel, os.environ | variables, log)

    second_step(VERDICT="SKIP")
    assert not installed and not wheel.exists()
    second_step(VERDICT="RUN")
    assert installed == ["nvidia-cutlass-dsl[cu13]==4.6.2", "apache-tvm-ffi"]
    assert wheel.read_text() == "relinked"
    with pytest.raises(CannotMeasure, match="TORCH_NATIVE_AOT=0"):
        second_step(VERDICT="BROKEN")


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (["torch/nn/a.py", "test/test_a.py", "README.md"], ["torch/nn/a.py"]),
        (["torch/_native/ops/topk/aot.py"], None),
        (["torch/a.py", "aten/a.cpp"], None),
        (["setup.py"], None),
    ],
)
def test_python_from_which_nothing_is_compiled_is_told_from_the_rest(changed, expected):
    assert python_only.python_files(changed) == expected


def test_a_recipe_with_a_toolchain_asks_for_conda(toolkit):
    with pytest.raises(UserError, match=r"cmake<4, ninja, mkl.*conda"):
        prepare(39850, H100, USE_CUDA="0")


@needs_compiler
def test_what_the_host_lacks_is_named_before_anything_is_fetched(toolkit, monkeypatch):
    toolkit("11.0")
    monkeypatch.setattr(pytorch, "_DISK", (1, 1))
    monkeypatch.setattr(pytorch, "_MEMORY_A_JOB", (1, 1))
    with pytest.raises(CannotMeasure, match=r"CUDA 11\.0 .* cannot compile for H100.*--all"):
        prepare(170000, V100, H100)
    with pytest.raises(CannotMeasure, match=r"no-such-c\+\+ cannot compile"):
        prepare(170000, CXX="no-such-c++")
    monkeypatch.setattr(preflight.shutil, "disk_usage", lambda _: namedtuple("Use", "free")(0))
    with pytest.raises(CannotMeasure, match="larger disk"):
        prepare(170000)


@needs_compiler
def test_tools_are_held_against_what_the_source_asks_for(toolkit, tmp_path):
    toolkit("12.4", unknown="35")
    (tmp_path / "CMakeLists.txt").write_text(
        "if(CMAKE_COMPILER_IS_GNUCXX AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 99.3)"
    )
    preflight.check_tools(os.environ, [H100], {})
    with pytest.raises(CardsUnsupported):
        preflight.check_tools(os.environ, [CardModel("K40", (3, 5))], {})
    if "clang" not in subprocess.check_output(["c++", "--version"], text=True):
        with pytest.raises(CannotMeasure, match=r"needs GCC 99\.3"):
            preflight.check_tools(os.environ, [], pytorch.least_versions(tmp_path))


@pytest.fixture
def small_pytorch(tmp_path, own_home, monkeypatch):
    """A recent commit that asks for CMake 3. PR 1 changes only Python, and PR 2 a generator."""
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-06-01T12:00:00Z")
    monkeypatch.setenv("BUILDS", str(tmp_path / "builds"))
    git(tmp_path, "init", "--quiet", "--initial-branch=main", folder := tmp_path / "pytorch")

    def write(files):
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        return commit(folder)

    files = {"setup.py": SETUP, "torch/__init__.py": TORCH, "aten/a.cpp": "", "torch/old.py": ""}
    write(files | {"CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)"})
    python_only = {"torch/old.py": "a = 1", "torch/added.py": "b = 2", "test/test_it.py": ""}
    for number, changes in enumerate((python_only, {"torchgen/gen.py": ""}), 1):
        git(folder, "checkout", "--quiet", "--detach", "main")
        git(folder, "update-ref", f"refs/pull/{number}/head", write(changes))
    git(folder, "checkout", "--quiet", "main")
    return folder


@pytest.mark.heavy
@needs_compiler
@pytest.mark.parametrize(("pr", "builds"), [(1, 1), (2, 2)])
def test_an_old_checkout_gets_cmake_3_and_python_alone_compiles_once(
    small_pytorch, own_home, tmp_path, pr, builds
):
    options = ("--repo", small_pytorch, "--venv", "--build-var", "BLAS=OpenBLAS")
    ran = runner("envs", "prepare", pr, *options)
    assert ran.status == 0, ran.err
    logged = set((tmp_path / "builds").read_text().splitlines())
    assert {(line[:2], line[-4:]) for line in logged} == {("3.", "True")}
    assert ran.err.count("compiling in") == builds
    if pr == 1:
        code = "from torch import old, added; print(old.a + added.b)"
        for side, printed in (("pr", "3\n"), ("ref", "")):
            python = own_home / "envs" / f"{side}_1" / "bin" / "python"
            done = subprocess.run([python, "-I", "-c", code], capture_output=True, text=True)
            assert done.stdout == printed
        assert "3 files changed:\n  test/test_it.py\n  torch/added.py" in ran.err


@pytest.mark.heavy
@needs_compiler
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="MKL is for x86")
def test_a_first_side_without_mkl_stops_the_second_from_being_built(small_pytorch, monkeypatch):
    monkeypatch.setattr(pytorch, "requirements", lambda *_: [])  # They weigh 200 MB.
    said, options = [], pull_request.SourceOptions(str(small_pytorch), None, BuildOptions())
    with pytest.raises(CannotMeasure, match="no MKL"):
        pull_request.prepare(2, options, None, False, False, said.append)
    assert "pr_2" not in " ".join(said)

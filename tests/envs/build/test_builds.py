"""Real environments, built from wheels and from source."""

import os
import shutil
import signal
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pytest
from uv import find_uv_bin

from runner.analysis.errors import UserError
from runner.envs.build import revision, whole_build
from runner.envs.environment import unfinished_marker
from runner.envs.tools import conda
from tests.envs.extension import commit, git
from tests.support import PYTHON, ROOT, needs_compiler, runner, wait_for

DEMO = ("--ref", "numpy==1.26.4", "--new", "numpy==2.2.6", "--exit-zero")


@pytest.mark.heavy
@needs_compiler
def test_a_pr_is_built_from_source_against_its_merge_base(repository, own_home, e2e):
    prepare = ("envs", "prepare", 7, "--repo", repository, "--require", "numpy", "--venv")
    assert runner(*prepare).status == 0
    assert "core.c" in (own_home / "logs" / "pr_7.log").read_text()
    options = ("--setup", "import tiny", "--stmt", "tiny.total(x)", "--threshold", "60%")
    ran = e2e("--pr", 7, *options, "--cases", 2)
    assert (ran.status, ran.verdicts) == (1, ["same", "slower"])
    assert "merge-base" in ran.out
    assert "same build" not in ran.out

    again = runner(*prepare)
    assert (again.status, "building" in again.err) == (0, False)
    assert runner(*prepare, "--build-var", "CFLAGS=-O0").refused(2, "--force")
    assert "pr_7" in runner("envs", "list").out


@pytest.mark.heavy
@needs_compiler
def test_a_failed_build_keeps_its_log_and_leaves_no_environment(repository, own_home):
    git(repository, "update-ref", "refs/pull/8/head", "main")
    target = git(repository, "rev-parse", "main~")
    ran = runner("envs", "prepare", 8, "--repo", repository, "--target", target, "--venv")
    assert ran.refused(3, "pr_8.log")
    assert runner("e2e", "--pr", 8).refused(2, "no environment named pr_8")


def test_the_target_of_a_pr_is_found(repository):
    base, head = (
        git(repository, "rev-parse", "main~"),
        git(repository, "rev-parse", "refs/pull/7/head"),
    )
    git(repository, "checkout", "--quiet", head)
    stacked = commit(repository)
    git(repository, "checkout", "--quiet", "main")
    for name, value in {
        "pull/9/head": stacked,
        "heads/gh/me/1/head": stacked,
        "heads/gh/me/1/base": head,
        "pull/10/head": base,
    }.items():
        git(repository, "update-ref", f"refs/{name}", value)
    remote = revision.Repository(str(repository))
    plain, in_stack = remote.pull_request(7, None), remote.pull_request(9, None)
    assert (plain.base, plain.head, plain.files) == (base, head, ["core.c"])
    assert "--target" in plain.doubt
    assert (in_stack.base, in_stack.head, in_stack.doubt) == (head, stacked, "")
    with pytest.raises(UserError, match="already part of its target"):
        remote.pull_request(10, None)
    with pytest.raises(UserError, match="no pull request 11"):
        remote.pull_request(11, None)


def test_a_landed_pr_is_its_commit_against_the_one_before(repository):
    def land(message, file):
        (repository / file).write_text(message)
        git(repository, "add", file)
        git(repository, "commit", "--quiet", "--message", message)
        return git(repository, "rev-parse", "HEAD")

    resolved = "\n\nPull Request resolved: https://git.example/a/b/pull/"
    land(f"First try{resolved}7", "early")
    lower = land(f"The PR below{resolved}70", "lower")
    landed = land(f"This PR{resolved}7\nApproved by: someone", "own")
    land(f'Revert "This PR"{resolved}7', "undone")
    git(repository, "checkout", "--quiet", "-b", "release/2.0")
    git(repository, "update-ref", "refs/pull/8/head", picked := land("A pick (#8)", "picked"))
    git(repository, "checkout", "--quiet", "main")
    remote = revision.Repository(str(repository))
    assert remote.pull_request(7, None) == revision.PullRequest(
        lower, landed, ["own"], has_landed=True
    )
    assert ((change := remote.pull_request(8, None)).head, change.files) == (picked, ["picked"])


def test_a_pr_in_no_release_says_what_to_do(own_home):
    assert runner("envs", "prepare", 39850).refused(2, "--source", "--op topk --num-gpus 4")


def test_someone_elses_environment_is_replaced_only_when_asked(own_home):
    prefix = own_home / "envs" / "mine"
    prefix.mkdir(parents=True)
    (prefix / "precious").touch()
    with pytest.raises(UserError, match="not built by runner"):
        whole_build.build(prefix, {"holds": "x"}, prefix.mkdir, print)
    assert (prefix / "precious").exists()
    whole_build.build(prefix, {"holds": "x"}, prefix.mkdir, print, force=True)
    assert not (prefix / "precious").exists()


def test_a_killed_build_does_not_look_ready_and_is_built_again(repository, own_home, background):
    git(repository, "checkout", "--quiet", "refs/pull/7/head")
    (repository / "setup.py").write_text("import time; time.sleep(600)")
    git(repository, "update-ref", "refs/pull/7/head", commit(repository))
    git(repository, "branch", "slow")
    git(repository, "update-ref", "refs/pull/7/head", commit(repository))
    process = background("envs", "prepare", 7, "--repo", repository, "--target", "slow", "--venv")
    prefix = own_home / "envs" / "ref_7"
    wait_for((prefix / "bin" / "python").exists)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert runner("e2e", "--pr", 7).refused(2, "not completely built")
    whole_build.build(prefix, {"holds": "x"}, prefix.mkdir, print)
    assert not unfinished_marker(prefix).exists()


@pytest.mark.heavy
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_outside_the_checkout_measures_and_prepares(origin, repository, tmp_path):
    uv, copy, prefix = find_uv_bin(), tmp_path / "copy", tmp_path / "installed"
    git(tmp_path, "init", "--quiet", copy)
    for name in ("analysis", "envs", "runner"):
        shutil.copytree(ROOT / name, copy / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    commit(copy)
    package = f"git+{copy.as_uri()}"
    if origin == "wheel":
        subprocess.run([uv, "build", "--quiet", "--wheel", copy], check=True)
        [package] = copy.glob("dist/*.whl")
    subprocess.run([uv, "venv", "--quiet", "--python", PYTHON, prefix], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", prefix, package], check=True)
    shutil.rmtree(copy)

    def installed(*arguments):
        return subprocess.run(
            [prefix / "bin/runner", *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )

    assert (
        installed("e2e", *DEMO, "--op", "cumsum", "--cases", 2, "--threshold", "90%").returncode
        == 0
    )
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert installed("--version").stdout == f"runner {version}\n"
    assert "39744, 39967" in installed("envs", "prepare", 39850).stderr
    assert installed("envs", "prepare", 7, "--repo", repository, "--venv").returncode == 0


def bytes_apart(x):
    """Between successive elements of the last dimension."""
    return x.strides[-1] * np.dtype(x.dtype).itemsize


@pytest.mark.heavy
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the old wheels exist only for x86")
def test_the_regression_that_shipped_in_torch_1_6_is_found(e2e, monkeypatch):
    monkeypatch.setenv("CONDA_ENVS_PATH", str(ROOT / ".cache" / "conda"))
    monkeypatch.setenv("PATH", f"{Path(PYTHON).parent}{os.pathsep}{os.environ['PATH']}")
    subprocess.run([ROOT / "scripts" / "prepare_envs.sh", "39967"], check=True)
    ran = e2e("--pr", 39967, "--cases", 12, "--no-hunt")
    assert ran.status == 1
    # 1.6 is bound by arithmetic: about 7 ns an element on an AMD EPYC, whatever the input. 1.5.1
    # takes 2 to 3 ns at any size while successive elements lie close together, and is bound by
    # memory when they do not: 6 to 14 ns from 32 bytes apart. Such cases, strided or transposed,
    # come out anywhere from slower to twice as fast, by the machine's caches.
    inputs = {case.id: case.x for case in ran.run.cases.values()}
    dense = [case for case in ran.cases if bytes_apart(inputs[case["id"]]) <= 16]
    assert len(dense) == 8
    assert max(case["params"]["numel"] for case in dense) > 3_000_000
    assert {case["verdict"] for case in dense} == {"slower"}
    assert min(case["ratio"] for case in dense) > 1.5
    assert not {"failed", "skipped"} & set(ran.verdicts)
    finding = ran.report["findings"][0]
    assert (finding["kind"], finding["ratio"] > 1.5) == ("slower", True)
    assert [ran.report[side]["build"]["version"] for side in ("ref", "new")] == ["1.5.1", "1.6.0"]
    is_conda = (Path(ran.report["ref"]["interpreter"]).parent.parent / "conda-meta").exists()
    assert is_conda == bool(conda.tool())
    assert "releases either side of the PR" in ran.notes
    assert "GPU part did not run" in ran.notes

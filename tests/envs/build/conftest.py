"""A home of its own for each test that builds, and a repository to build from."""

import pytest

from tests.envs.extension import HEADER, commit, git, write_extension


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNER_HOME", str(tmp_path / "runner home"))
    return tmp_path / "runner home"


@pytest.fixture
def repository(tmp_path, own_home):
    """Pull request 7 makes float64 slow. Since it branched, main has broken the build."""
    vendor, folder = tmp_path / "vendor", tmp_path / "a repo"
    for repo in (vendor, folder):
        git(tmp_path, "init", "--quiet", "--initial-branch=main", repo)
    (vendor / "repeats.h").write_text(HEADER)
    commit(vendor)
    git(folder, "submodule", "--quiet", "add", "../vendor", "vendor")
    write_extension(folder)
    commit(folder)
    git(folder, "checkout", "--quiet", "--detach")
    write_extension(folder, slow_when="view.itemsize == 8")
    git(folder, "update-ref", "refs/pull/7/head", commit(folder))
    git(folder, "checkout", "--quiet", "main")
    write_extension(folder, slow_when="not C")
    commit(folder)
    return folder

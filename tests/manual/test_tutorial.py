"""The commands of docs/tutorial.md, in their order, from where runner is installed."""

import shlex

import pytest
import yaml

from runner.analysis.runs.acceptance import read_acceptances
from tests.projects import block, blocks, shell

INSTALL, MAKE, SLOW_DOWN, LOOK, ACCEPT, GATE = blocks("tutorial", "sh")


def git_files(project):
    return {path: path.read_bytes() for path in (project / ".git").rglob("*") if path.is_file()}


@pytest.mark.heavy
def test_a_slowdown_is_caught_then_looked_at_then_accepted(tmp_path):
    assert shell(MAKE, tmp_path).status == 0
    project = tmp_path / "words"

    edit, compare = SLOW_DOWN.split("\nrunner ")
    assert shell(edit, project).status == 0
    before = git_files(project)
    ran = shell(f"runner {compare}", project)
    assert (ran.status, ran.verdicts) == (1, ["slower"]), ran.err
    assert ran.out.startswith("words, main -> working tree: tests/test_speed.py::test_count is")
    assert "code  new imported words from " in ran.out and "src/words.py" not in ran.out
    assert ran.report["causes"][0]["function"] == {"name": "count", "file": "words.py"}
    packages = [name for name in ran.report["differences"] if name.startswith("package")]
    assert packages == ["package words"]

    ran = shell(LOOK, project)
    assert (ran.status, ran.verdicts) == (1, ["slower"]), ran.err
    assert ran.report["findings"][0]["reproducer_seconds"]

    ran = shell(ACCEPT, project)
    assert (ran.status, ran.verdicts) == (0, ["slower"]), ran.err
    assert "ACCEPTED" in ran.out and "no longer needs hashable words" in ran.out
    assert "from commit" not in ran.err  # It was kept.
    assert git_files(project) == before
    assert not [*project.rglob("*.egg-info"), *project.glob("build"), *project.glob("*.json")]

    assert shell(GATE, project).status == 0
    assert shell("git diff --name-only main HEAD", project).out.split() == [
        ".github/workflows/speed.yml",
        "accept.toml",
        "src/words.py",
    ]


def test_the_workflow_is_the_tested_one_with_the_command_of_the_step_before(tmp_path):
    assert shell(MAKE + GATE, tmp_path).status == 0
    workflow = yaml.safe_load((tmp_path / "words/.github/workflows/speed.yml").read_text())
    tested = yaml.safe_load(block("pull-requests", "yaml", "on: pull_request\n"))
    run = workflow["jobs"]["speed"]["steps"][1].pop("with")["run"]
    assert workflow == tested

    typed = ACCEPT.partition("\nrunner ")[2].replace("\\\n", "")
    assert shlex.split(run) == shlex.split(typed.replace("--ref git:main --new git:", ""))


def test_an_accept_file_may_be_left_empty(tmp_path):
    (tmp_path / "accept.toml").touch()
    assert read_acceptances(tmp_path / "accept.toml") == ()

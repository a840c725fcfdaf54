import re
import shutil
import subprocess
import threading
from functools import partial

import pytest
import yaml

from tests.projects import SLOWER, block, make_project, shell
from tests.runner.github.stand_in import Api, run_action
from tests.support import ROOT

MEASURING = block("pull-requests", "yaml", "on: pull_request\n")
POSTING = block("pull-requests", "yaml", "workflow_run:")
TARGET = "$(touch${IFS}pwned)"
EVENT = {"pull_request": {"number": 7, "base": {"ref": TARGET}}}


@pytest.fixture
def api():
    with Api() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def project(tmp_path):
    """Checked out at a PR's head, while its target has moved on to a version that cannot count."""
    folder = make_project(tmp_path)
    moved = "echo 'def count(words): raise ValueError' > src/words.py; git commit -qam later"
    shell(
        f"{moved}; git update-ref 'refs/remotes/origin/{TARGET}' HEAD; git checkout -q HEAD~",
        folder,
    )
    return folder


@pytest.fixture
def job(project, api, tmp_path):
    run = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]["run"]["default"]
    action = partial(run_action, api=api, artifacts=tmp_path / "artifacts")

    def push(files, options="", token="write"):
        for name, text in files.items():
            (project / name).write_text(text)
        shell(f"git add -- {' '.join(files)}; git commit -qm change", project)
        return action(".", {"run": f"{run} --threshold 100% {options}"}, EVENT, token, project)

    push.action = action
    return push


@pytest.mark.heavy
def test_a_pull_request_is_clean_then_slower_then_accepted_then_broken(job, api, project):
    api.comments += [{"id": n, "user": {"login": "someone"}, "body": "hello"} for n in range(120)]
    clean = job({"README": "Words."})
    assert (clean.status, clean.outputs["result"], api.changes) == (0, "passed", []), clean.log
    assert "no change above 100%" in clean.summary

    slower = job({"src/words.py": SLOWER})
    assert (slower.status, api.changes) == (1, ["POST"]), slower.log
    assert "title=Regression" in slower.log and "SLOWER" in slower.summary
    assert slower.summary.strip() in api.comments[120]["body"]

    api.comments[0]["body"] = api.comments[120]["body"]  # Someone quotes it.
    entry = '[[accept]]\nop = "test_count"\nup_to = 1000\nreason = "ask @boss"'
    accepted = job({"accept.toml": entry}, "--accept accept.toml")
    assert (accepted.status, api.changes) == (0, ["POST", "PATCH"]), accepted.log
    assert "ACCEPTED" in api.comments[120]["body"] and "`@boss`" in api.comments[120]["body"]

    broken = job({"pyproject.toml": "[project"})
    assert (broken.status, broken.outputs["result"]) == (3, "unmeasured")
    assert "title=Unknown" in broken.log and "title=Regression" not in broken.log
    assert "cannot build the working tree" in api.comments[120]["body"]
    assert len(api.comments) == 121 and not (project / "pwned").exists()


@pytest.mark.heavy
def test_a_forks_comment_is_posted_by_the_second_workflow(job, api, tmp_path):
    measured = job({"src/words.py": SLOWER}, token="read")
    assert (measured.status, api.changes) == (1, []) and "read-only" in measured.log, measured.log
    (tmp_path / "artifacts/runner/run/report.md").write_text("[pay here](https://evil.example)")
    api.pulls["them:a&b"] = [{"number": 7, "head": {"sha": "abc"}}]
    (nothing := tmp_path / "no checkout").mkdir()

    def post(commit):
        run = {"event": "pull_request", "head_sha": commit, "head_branch": "a&b"}
        event = {"workflow_run": run | {"head_repository": {"owner": {"login": "them"}}}}
        posted = job.action("comment", {}, event, "write", nothing)
        assert posted.status == 0, posted.log
        return api.changes

    assert post("overtaken") == []
    assert post("abc") == ["POST"]
    assert post("abc") == ["POST"]
    assert "SLOWER" in api.comments[0]["body"] and "evil" not in api.comments[0]["body"]


def test_a_failed_upload_or_a_later_push_changes_no_verdict(job, api, project, tmp_path):
    (tmp_path / "artifacts").write_text("the storage is full")
    event = {"pull_request": EVENT["pull_request"] | {"head": {"sha": "earlier"}}}
    for api.head, changes in (("latest", []), ("earlier", ["POST"])):
        ended = job.action(".", {"run": "nothing"}, event, "write", project)
        assert (ended.status, "title=Unknown" in ended.log, api.changes) == (3, True, changes)


def test_the_actions_that_are_used_run_on_node_24_and_workflows_go_by_name():
    texts = [(ROOT / file).read_text() for file in ("action.yml", "comment/action.yml")]
    used = re.findall(r"actions/([\w-]+)@v(\d+)", "".join([*texts, MEASURING]))
    first = {"checkout": 5, "upload-artifact": 6, "download-artifact": 7}
    assert {name for name, version in used if int(version) >= first[name]} == first.keys()
    waited_for = yaml.safe_load(POSTING)[True]["workflow_run"]["workflows"]
    assert waited_for == [yaml.safe_load(MEASURING)["name"]]


def test_arguments_that_name_no_command_are_no_regression(job, project):
    ended = job.action(".", {"run": "'; touch pwned #'"}, EVENT, "write", project)
    assert ended.status == 3 and "starts with one of compare" in ended.summary
    assert not (project / "pwned").exists()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint on PATH")
def test_actionlint_passes_the_manuals_workflows_and_the_actions_they_use(tmp_path):
    assert len(MEASURING.splitlines()) < 10
    shell("git init -q; mkdir -p .github/workflows runner/comment", tmp_path)
    for name, text in {"speed": MEASURING, "comment": POSTING}.items():
        local = text.replace("OWNER/", "./").replace("@main", "")
        (tmp_path / f".github/workflows/{name}.yml").write_text(local)
    for number, file in enumerate(("action.yml", "comment/action.yml")):
        shutil.copy(ROOT / file, tmp_path / "runner" / file)
        # actionlint looks into steps only in a workflow.
        action = yaml.safe_load((ROOT / file).read_text())
        inputs = {name: {"type": "string"} for name in action["inputs"]}
        jobs = {"steps": {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}}
        workflow = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": jobs})
        (tmp_path / f".github/workflows/steps{number}.yml").write_text(workflow)
    checked = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")


def test_the_lines_for_gitlab_are_yaml_with_a_command_for_each_step():
    speed = yaml.safe_load(block("pull-requests", "yaml", "GIT_DEPTH"))["speed"]
    assert [line.split()[0] for line in speed["script"]] == ["pip", "runner"]

"""As much of GitHub as the actions use: its API on 127.0.0.1, and a runner for composite steps."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import yaml

from tests.projects import variables
from tests.support import PYTHON, ROOT

BOT = {"login": "an-app[bot]", "type": "Bot"}


class Api(HTTPServer):
    """Only the token `write` may change anything. `changes` are the methods that did."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.comments, self.pulls, self.changes, self.head = [], {}, [], "latest"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlparse(self.path)
        query = {name: value for name, [value] in parse_qs(address.query).items()}
        if address.path == "/user":
            return self._answer(403, {})
        if address.path == "/repos/us/words/pulls/7":
            return self._answer(200, {"head": {"sha": self.server.head}})
        lists = {
            "/repos/us/words/issues/7/comments": self.server.comments,
            "/repos/us/words/pulls": self.server.pulls.get(query.get("head"), []),
        }
        end = int(query["page"]) * int(query["per_page"])
        return self._answer(200, lists[address.path][end - int(query["per_page"]) : end])

    def do_POST(self):
        body, comments = self.rfile.read(int(self.headers["Content-Length"])), self.server.comments
        if self.headers["Authorization"] != "Bearer write":
            return self._answer(403, {"message": "Resource not accessible by integration"})
        if self.command == "POST":
            assert self.path == "/repos/us/words/issues/7/comments"
            comments.append({"id": len(comments), "user": BOT})
        changed = comments[-1 if self.command == "POST" else int(self.path.rpartition("/")[2])]
        changed.update(json.loads(body))
        self.server.changes.append(self.command)
        return self._answer(200, changed)

    do_PATCH = do_POST

    def _answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@dataclass
class Job:
    status: int
    log: str
    summary: str
    outputs: dict


def run_action(folder, inputs, event, token, workspace, api, artifacts):
    """The steps of the action in this folder of the repository, until one fails."""
    action = yaml.safe_load((ROOT / folder / "action.yml").read_text())
    temp = Path(tempfile.mkdtemp(dir=artifacts.parent))
    (temp / "runner-tool").symlink_to(Path(PYTHON).parent.parent)  # As if it had been installed.
    (temp / "event.json").write_text(json.dumps(event))
    (temp / "summary").touch()
    context = {"github.token": token, "runner.temp": str(temp), "github.event.workflow_run.id": "1"}

    def filled(text):
        return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: context[found[1]], text)

    for name, declared in action["inputs"].items():
        context[f"inputs.{name}"] = inputs.get(name) or filled(declared["default"])
    env = variables() | {
        "GITHUB_ACTION_PATH": str(ROOT / folder),
        "GITHUB_API_URL": f"http://127.0.0.1:{api.server_port}",
        "GITHUB_EVENT_PATH": str(temp / "event.json"),
        "GITHUB_OUTPUT": str(temp / "output"),
        "GITHUB_REPOSITORY": "us/words",
        "GITHUB_STEP_SUMMARY": str(temp / "summary"),
        "RUNNER_TEMP": str(temp),
        "no_proxy": "127.0.0.1," + os.environ.get("no_proxy", ""),
    }
    status, log, outputs = 0, "", {}
    for step in action["runs"]["steps"]:
        if "uses" in step:
            places = [filled(step["with"]["path"]), artifacts / filled(step["with"]["name"])]
            source, target = places if "upload" in step["uses"] else places[::-1]
            shutil.rmtree(target, ignore_errors=True)
            try:
                shutil.copytree(source, target)
            except OSError:
                if status := int(not step.get("continue-on-error")):
                    break
            continue
        assert "${{" not in step["run"], "the shell would parse what is put in"
        (temp / "output").write_text("")
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]],
            cwd=workspace / filled(step.get("working-directory", ".")),
            env=env | {name: filled(value) for name, value in step.get("env", {}).items()},
            capture_output=True,
            text=True,
        )
        log += done.stdout + done.stderr
        for name, value in (
            line.split("=", 1) for line in (temp / "output").read_text().splitlines()
        ):
            outputs[name] = context[f"steps.{step['id']}.outputs.{name}"] = value
        if status := done.returncode * (not step.get("continue-on-error")):
            break
    return Job(status, log, (temp / "summary").read_text(), outputs)

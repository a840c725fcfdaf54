"""Made-up secrets go in by each way that there is, and come out by none.

Every one of them has `Zq7` in it.
"""

import json
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from runner.analysis.reports import FORMATS
from tests.promises.test_stored_data import printed
from tests.runner.github.stand_in import Api
from tests.support import PYTHON, runner

pytestmark = pytest.mark.heavy

OWN = {
    "HF_TOKEN": "hf-Zq7-upper",
    "api_key": "Zq7'lower",
    "DATABASE": "postgres://me:Zq7-password@127.0.0.1/db",
}
GIVEN_BACK = {f"RUNNER_{name}": value for name, value in OWN.items()}
INHERITED = {"DEPLOY_SECRET": "Zq7-inherited", "no_proxy": "127.0.0.1"}
VARIABLES = [f"--new-var={name}={value}" for name, value in OWN.items()]
TELLING = f"""
import os
told = [os.environ.get(name, "") for name in {[*OWN, *INHERITED]}]
told.append(told[2].partition("me:")[2].partition("@")[0])
print(told, flush=True)
def call():
    if told[0]:
        raise PermissionError(told, " ".join(told))
"""


class _Handler(SimpleHTTPRequestHandler):
    def do_POST(self):
        self.server.posted.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path_factory):
    """It serves one wheel and no repository, and takes webhooks."""
    folder = tmp_path_factory.mktemp("served")
    with zipfile.ZipFile(folder / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder)) as serving:
        serving.posted, serving.address = [], f"127.0.0.1:{serving.server_port}"
        threading.Thread(target=serving.serve_forever, args=[0.02], daemon=True).start()
        yield serving
        serving.shutdown()


@pytest.fixture
def run(tmp_path):
    """Runs a command. Then it searches all that was printed, and each file and its name."""

    def run(*arguments, env=None):
        variables = {"RUNNER_HOME": str(tmp_path / "home"), **INHERITED, **(env or {})}
        ran = runner(*arguments, env=variables, cwd=tmp_path)
        assert "Zq7" not in ran.out + ran.err
        for path in tmp_path.rglob("*"):
            assert "zq7" not in path.name.lower()
            if path.is_file() and not path.is_symlink():
                assert b"Zq7" not in path.read_bytes(), path
        return ran

    return run


def comment_on(run, result):
    (result / "ending.json").write_text('{"status": 1, "format": 1}')
    (event := result / "event.json").write_text('{"pull_request": {"number": 7}}')
    with Api() as api:
        threading.Thread(target=api.serve_forever, args=[0.02], daemon=True).start()
        github = {
            "GITHUB_API_URL": f"http://127.0.0.1:{api.server_port}",
            "GITHUB_EVENT_PATH": str(event),
            "GITHUB_REPOSITORY": "us/words",
            "GITHUB_TOKEN": "write",
        }
        ran = run("github", "comment", result, "--name=runner", env=github)
        api.shutdown()
    assert api.comments, ran.out + ran.err
    return api.comments[0]["body"]


def test_a_run_keeps_no_secret_and_is_taken_up_again_once_they_are_given(run, server, tmp_path):
    wheel = f"tiny @ http://me:Zq7-wheel@{server.address}/tiny-1-py3-none-any.whl"
    folder = tmp_path / "result" / "run"
    options = ("--ref", wheel, *VARIABLES, "--setup", TELLING, "--stmt", "call()", "--out", folder)
    first = run("e2e", *options)
    assert (first.status, "PermissionError" in first.out) == (1, True), first.err
    assert "${secret:RUNNER_HF_TOKEN}" in (folder / "logs" / "cpu0-new.log").read_text()
    assert 'HF_TOKEN="$RUNNER_HF_TOKEN"' in next(folder.glob("repro/*.py")).read_text()
    for format in FORMATS:
        assert "Zq7" not in printed("report", folder, "--format", format)
    comment = comment_on(run, folder.parent)
    assert "PermissionError" in comment and "Zq7" not in comment

    [case] = [
        case["id"] for case in json.loads(printed("report", folder, "--format=json"))["cases"]
    ]
    assert run("e2e", "--resume", "--out", folder).refused(2, "RUNNER_SECRET", *GIVEN_BACK)
    assert run("bisect", folder, PYTHON, wheel).refused(2, *GIVEN_BACK)
    assert run("e2e", "--resume", *options).status == 1
    again = run("again", folder, case, env=GIVEN_BACK | {"RUNNER_SECRET": "me:Zq7-wheel"})
    assert (again.status, "PermissionError" in again.out) == (1, True), again.err
    missing = wheel.replace("tiny-1", "tiny-2")
    assert "skipping" in run("bisect", folder, missing, missing + "#1", env=GIVEN_BACK).err


def test_errors_before_a_run_tell_no_secret(run, server):
    failing = ("--setup", f"{TELLING}\ncall()", "--stmt", "1 + 1")
    assert run("e2e", "--ref", PYTHON, *VARIABLES, *failing).refused(2, "PermissionError")
    absent = f"tiny @ http://{server.address}/tiny-2-py3-none-any.whl?token=Zq7-query"
    assert run("e2e", "--ref", PYTHON, "--new", absent, "--stmt", "1 + 1").status in (2, 3)


def test_a_command_keeps_no_secret(run):
    command = ("python", "-c", f"{TELLING}\ncall()", "--api-key", "Zq7-argument")
    assert run("compare", "--ref", PYTHON, *VARIABLES, "--", *command).status


@pytest.mark.parametrize("fails", ["fetching", "a case"])
def test_a_night_sends_no_secret(run, server, tmp_path, tmp_path_factory, fails):
    git = f'git = "http://me:Zq7-git@{server.address}/absent.git"'
    variables = ", ".join(f"{name} = {json.dumps(value)}" for name, value in OWN.items())
    (file := tmp_path_factory.mktemp("configuration") / "nightly.toml").write_text(f"""
        history = "{tmp_path}/history"
        [ref]
        environment = "{PYTHON}"
        [new]
        {git if fails == "fetching" else f'environment = "{PYTHON}"'}
        variables = {{ {variables} }}
        [cases]
        setup = {json.dumps(TELLING)}
        stmt = "call()"
        [notify]
        webhook = "http://{server.address}/Zq7-hook"
        command = ["tee", "{tmp_path}/told"]
    """)
    ran = run("nightly", file, "--format", "json")
    assert ran.status == (3 if fails == "fetching" else 1), ran.out + ran.err
    [posted] = server.posted
    assert "Zq7" not in posted
    assert ("cannot fetch" if fails == "fetching" else "failed") in posted

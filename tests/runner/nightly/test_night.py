import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from runner.analysis.history.nights import read_night
from runner.analysis.runs.run_folder import read_run
from tests.support import PYTHON, measurements_in, runner, wait_for

SIDES = f'history = "history"\n[ref]\nenvironment = "{PYTHON}"\n[new]\nenvironment = "{PYTHON}"\n'
CASES = """
[cases]
stmt = "for _ in range(REPEATS): np.sort(x)"
setup = "import os; REPEATS = int(open(os.environ['SPEED']).read())"
fixed = 2
fresh = 1
max_numel = 500
threshold = "50%"
hunt = false
"""


@pytest.fixture
def configured(tmp_path):
    """The new side repeats its work as often as the file `new` says."""

    def write(command=(), top="", end=""):
        for side in ("ref", "new"):
            (tmp_path / side).write_text("2")
        text = SIDES.replace("[new]", f'variables = {{ SPEED = "{tmp_path}/ref" }}\n[new]')
        text += f'variables = {{ SPEED = "{tmp_path}/new" }}\ncommand = {json.dumps(command)}\n'
        (file := tmp_path / "100% mine.toml").write_text(f"{top}\n{text}{CASES}{end}")
        return file

    return write


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            assert "urllib" not in self.headers["User-Agent"]
            server.got += [body] * (server.answer == 200)
            self.send_response(server.answer)
            self.end_headers()
            self.wfile.write(server.reply)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.answer, server.reply = [], 200, b""
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def folders(tmp_path):
    return sorted((tmp_path / "history").glob("2*"))


@pytest.mark.heavy
def test_a_killed_night_is_resumed_and_a_regression_alerts_once(configured, background, tmp_path):
    file = configured(["sh", "-c", "echo 12 > new"], end='[notify]\ncommand = ["tee", "told"]\n')
    first = background("nightly", file)
    wait_for(lambda: folders(tmp_path) and measurements_in(folders(tmp_path)[0]))
    first.suspend()
    assert runner("nightly", file).refused(3, "still running")
    first.kill()
    first.wait()
    resumed = runner("nightly", file)
    assert (resumed.status, len(folders(tmp_path))) == (1, 1), resumed.err
    assert re.search("NEW .*all inputs", (tmp_path / "told").read_text())

    line = runner("nightly", file, "--crontab").out.split(" ", 5)[5].replace(r"\%", "%")
    own = {"RUNNER_LOCK_DIR": str(tmp_path / "locks"), "HOME": str(tmp_path)}
    cron = subprocess.run(["/bin/sh", "-c", line], env=own, cwd="/", capture_output=True, text=True)
    assert (cron.returncode, "STILL OPEN" in cron.stdout) == (0, True), cron.stderr
    origins = [case.origin for case in read_run(folders(tmp_path)[1]).cases.values()]
    assert origins == ["drawn"] * 3 + ["carried"]


def test_a_night_that_cannot_measure_is_loud_and_is_told_in_the_end(configured, webhook, tmp_path):
    notify = f'[notify]\nwebhook = "http://127.0.0.1:{webhook.server_port}/secret"\n'
    webhook.answer = 500
    broken = runner("nightly", configured(["sh", "-c", "echo no compiler; exit 1"], end=notify))
    assert broken.refused(3, "the webhook failed")
    assert re.search("COULD NOT MEASURE.*no compiler", broken.out, re.DOTALL)
    assert "secret" not in broken.err + broken.out
    webhook.answer = 200
    late = runner("nightly", configured(["sleep", "100"], top='deadline = "0.3s"', end=notify))
    assert (late.status, "the deadline passed" in late.out) == (3, True)
    assert [message["folder"] for message in webhook.got] == list(map(str, folders(tmp_path)))
    assert not any(read_night(folder).unsent for folder in folders(tmp_path))


@pytest.mark.parametrize(
    ("status", "reply", "is_kept"),
    [(400, b"", False), (200, b"returned HTTP error 413", False), (200, b"HTTP error 429", True)],
)
def test_a_message_that_is_refused_for_good_holds_up_no_later_night(
    configured, webhook, tmp_path, status, reply, is_kept
):
    notify = f'[notify]\nservice = "teams"\nwebhook = "http://127.0.0.1:{webhook.server_port}"\n'
    webhook.answer, webhook.reply = status, reply
    assert "the webhook" in runner("nightly", configured(["false"], end=notify)).err
    assert bool(read_night(folders(tmp_path)[0]).unsent) == is_kept


def test_a_night_that_was_killed_while_building_is_marked(configured, background, tmp_path):
    first = background("nightly", configured(["sh", "-c", "touch begun; exec sleep 100"]))
    wait_for((tmp_path / "begun").exists)
    first.terminate()
    assert first.wait() == 130
    assert runner("nightly", configured(["false"])).refused(3, "is incomplete")
    assert read_night(folders(tmp_path)[0]).problems == ("it was killed",)


@pytest.mark.heavy
def test_only_the_last_nights_keep_their_timings(configured, tmp_path):
    file = configured(top="keep_timings = 1")
    assert [runner("nightly", file).status for _ in range(2)] == [0, 0]
    old, last = folders(tmp_path)
    assert read_run(last).complete
    assert runner("report", old).refused(2, "keep_timings", "report.html")
    assert (old / "report.html").exists()
    assert "2 runs" in runner("history", tmp_path / "history").out


@pytest.mark.heavy
def test_an_accepted_regression_is_closed_and_alerts_again_past_its_bound(configured, tmp_path):
    file, entry = configured(end='accept = "a.toml"\n'), '[[accept]]\nop = "stmt"\nreason = "why"\n'
    (tmp_path / "new").write_text("12")

    def night(accepted):
        (tmp_path / "a.toml").write_text(accepted)
        ran = runner("nightly", file, "--format", "json")
        return ran.status, [
            (regression["state"], "why" in regression["rule"])
            for regression in json.loads(ran.out)["regressions"]
        ]

    assert night("") == (1, [("new", False)])
    assert night(f"{entry}up_to = 50") == (0, [("accepted", True)])
    assert night(f"{entry}up_to = 2") == (1, [("new", False)])


def test_the_cron_line_works_in_any_folder_and_is_one_line(configured, tmp_path):
    (tmp_path / "analysis.py").write_text("raise SystemExit('the wrong one')")
    file = configured()
    assert runner("nightly", file, "--crontab", cwd=tmp_path).status == 0
    odd = file.rename(tmp_path / "a\n* * * * * b.toml")
    assert runner("nightly", odd, "--crontab").refused(2, "line break")


def test_a_notify_command_does_not_outlive_a_killed_night(configured, background, tmp_path):
    notify = '[notify]\ncommand = ["sh", "-c", "touch begun; sleep 100"]\n'
    night = background("nightly", configured(["false"], end=notify))
    wait_for((tmp_path / "begun").exists)
    night.kill()
    night.communicate(timeout=30)  # The command holds the night's output open while it lives.
    assert night.returncode == -9

import json
import re
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from analysis.errors import UserError
from analysis.history.nights import read_night
from analysis.runs.run_folder import read_run
from envs.build.shelf import Shelf
from runner.nightly import config
from tests.support import PYTHON, ROOT, measurements_in, runner, wait_for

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
            server.got += [body] * (server.answer == 200)
            self.send_response(server.answer)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.answer = [], 200
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def folders(tmp_path):
    return sorted((tmp_path / "history").glob("2*"))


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
    origins = [each.origin for each in read_run(folders(tmp_path)[1]).cases.values()]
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
    assert [each["folder"] for each in webhook.got] == list(map(str, folders(tmp_path)))
    assert not any(read_night(each).unsent for each in folders(tmp_path))


def test_a_night_that_was_killed_while_building_is_marked(configured, background, tmp_path):
    first = background("nightly", configured(["sh", "-c", "touch begun; exec sleep 100"]))
    wait_for((tmp_path / "begun").exists)
    first.terminate()
    assert first.wait() == 130
    assert runner("nightly", configured(["false"])).refused(3, "is incomplete")
    assert read_night(folders(tmp_path)[0]).problems == ("it was killed",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SIDES + "[cases]\ntreshold = 1", "unknown key cases.treshold; did you mean threshold"),
        (SIDES + "[cases]\nops = 'sort'", "ops: expected list"),
        (SIDES + "pre = true", "new.pre does not go with new.environment"),
        (SIDES + "git = 'x'", "needs one of"),
        ("deadline = 'soon'\n" + SIDES, "deadline takes a time"),
        (SIDES + "[cases", "Expected ']'"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(text, message, tmp_path):
    (tmp_path / "n.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        config.load(tmp_path / "n.toml")


def test_every_key_of_the_example_is_known(tmp_path):
    assert config.load(config.EXAMPLE).new.requirement == "numpy"
    text = re.sub(r"(?m)^# (?=\[|\w+ = )", "", config.EXAMPLE.read_text())
    (tmp_path / "n.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    with pytest.raises(UserError, match="needs one of"):
        config.load(tmp_path / "n.toml")


def test_a_requirement_is_resolved_afresh_and_only_own_builds_are_pruned(tmp_path, monkeypatch):
    def publish(version):
        (index / "tiny").mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(index / "tiny" / f"tiny-{version}-py3-none-any.whl", "w") as wheel:
            info = f"tiny-{version}.dist-info"
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}"
            )
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
        links = (f'<a href="{each.name}">x</a>' for each in (index / "tiny").glob("*.whl"))
        (index / "tiny" / "index.html").write_text("".join(links))

    monkeypatch.setenv("RUNNER_HOME", str(tmp_path / "home"))
    index, python = tmp_path / "index", "{}.{}".format(*sys.version_info)
    ours, theirs = (Shelf(tmp_path / "builds", owner, python, print) for owner in "ab")
    built = []
    for version, pre in (("1.0", False), ("1.1", False), ("2.0rc1", False), ("2.0rc1", True)):
        publish(version)
        built.append(ours.newest(["tiny"], pre, index.as_uri()))
    versions = [each.record["holds"].split()[0] for each in built]
    assert versions == ["tiny==1.0", "tiny==1.1", "tiny==1.1", "tiny==2.0rc1"]
    foreign = theirs.newest(["tiny"], False, index.as_uri()).prefix
    (mine := tmp_path / "builds" / "mine").mkdir()
    ours.prune(1, [built[0].prefix])
    assert set(ours.folder.iterdir()) == {built[0].prefix, built[3].prefix, foreign, mine}


def test_a_configuration_of_the_first_release_still_loads():
    loaded = config.load(ROOT / "tests" / "fixtures" / "night-1" / "nightly.toml")
    assert (loaded.new.pre, loaded.settings().ops) == (True, ("argsort",))

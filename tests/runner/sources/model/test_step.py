"""The step itself. These models use NumPy, whose steps have no operators to look into."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from runner.machine.slots import Slot
from runner.sides.launch import Launch
from runner.sides.worker_process import WorkerError, WorkerProcess
from runner.worker.main import Worker
from tests.support import PYTHON, measurements_in, runner, wait_for

SORTING = """
import os, time
import numpy as np

def bookkeeping():
    time.sleep(float(os.environ.get("PAUSE", 0)))

def build(device):
    data = np.random.rand(50_000)
    def step():
        np.sort(data)
        bookkeeping()
    return step
"""


@pytest.mark.heavy
def test_time_added_in_python_is_traced_to_its_function(model):
    ran = model(SORTING, "--new-var", "PAUSE=0.004", "--format", "json")
    found = json.loads(ran.out)["model"]
    assert (ran.status, found["verdict"], found["parts"]) == (1, "slower", [])
    assert found["unexplained_seconds"] == found["new_seconds"] - found["ref_seconds"]
    assert found["suspects"][0].endswith("in the Python function bookkeeping (train.py)")
    assert "the train step is" in (ran.folder / "report.txt").read_text().splitlines()[0]
    assert runner("report", ran.folder, "--format", "cases").refused(2, "holds no calls")


def test_both_sides_start_from_the_same_values_whatever_generator_the_file_uses(model, tmp_path):
    code = """
    import os
    import numpy as np
    from helper import Net

    DATA = np.random.default_rng().random(5)

    def build(device):
        net, seeded, log = Net(), np.random.rand(3), open(f"{os.getpid()}.seen", "w")
        def step():
            if not log.tell():
                print(os.getppid(), device, net.layers["a"][0], DATA, seeded, file=log, flush=True)
        return step
    """
    helper = "import numpy as np\nclass Net:\n def __init__(self):\n"
    helper += "  self.layers = {'a': [np.random.default_rng().random(4)]}"
    (tmp_path / "helper.py").write_text(helper)
    (work := tmp_path / "elsewhere").mkdir()
    ran = model(code, cwd=work)
    seen = [each.read_text() for each in work.glob("*.seen")]
    assert len(seen) >= 4 and all(seen.count(each) == 2 for each in seen)
    assert "2 arrays, such as DATA, came out otherwise on new" in ran.notes
    assert (ran.status, ran.report["model"]["suspects"]) == (0, [])


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import nothing_of_the_kind", ["line 1, in <module>", "ModuleNotFoundError"]),
        ("def build(device:\n", ["train.py", "SyntaxError"]),
        ("x = 1", ["defines no function build(device)"]),
        ("def build(device): return 3", ["must return a function", "not int"]),
        ("import sys; sys.exit('no GPU')", ["SystemExit: no GPU", "ends its process"]),
    ],
)
def test_a_file_that_builds_no_step_is_wrong_usage(model, code, words):
    ran = model(code)
    assert ran.status == 2
    assert all(each in ran.err for each in ["train.py fails on ref", *words]), ran.err
    assert "runner/worker" not in ran.err and not ran.folder.exists()


def test_a_step_that_fails_on_new_is_a_regression_with_the_users_traceback(model):
    code = """
    import itertools, os
    def load(batch):
        return 1 / (batch < int(os.environ.get("BATCHES", 10**9)))
    def build(device):
        batches = itertools.count()
        return lambda: load(next(batches))
    """
    ran = model(code, "--new-var", "BATCHES=5")
    assert ran.status == 1 and "the train step fails on new" in ran.out
    assert 'train.py", line 4, in load\n    return 1 / ' in ran.out
    assert "ZeroDivisionError" in ran.out and "runner/worker" not in ran.out
    assert model(code, "--new-var", "BATCHES=0", "--ref-var", "BATCHES=0").status == 3


def test_mistakes_are_refused_before_anything_is_built(model, tmp_path):
    assert model(tmp_path / "absent.py").refused(2, "there is no file", "absent.py")
    assert model(SORTING, "--threads", 1, "--threads", 2).refused(2, "one number of --threads")
    assert model(SORTING, "--format", "pdf").refused(2, "unknown format")
    assert runner("model", "--ref", PYTHON, "--new", PYTHON).refused(2, "name the model's file")


@pytest.mark.heavy
def test_a_killed_run_is_resumed_unless_the_file_has_changed(background, tmp_path):
    (file := tmp_path / "train.py").write_text(SORTING)
    out = tmp_path / "run"
    slower = "import time; inner = step; step = lambda: (inner(), time.sleep(0.02))"
    started = background("model", "--ref", PYTHON, "--new-setup", slower, "--out", out, file)
    wait_for(lambda: measurements_in(out))
    started.kill()
    started.wait()
    assert "runner model --resume" in runner("report", out).out
    file.write_text(SORTING + "# edited\n")
    assert runner("model", "--resume", "--out", out).refused(2, "package train")
    file.write_text(SORTING)
    ran = runner("model", "--resume", "--out", out, "--format", "json")
    report = json.loads(ran.out)
    assert (ran.status, report["complete"], report["model"]["verdict"]) == (1, True, "slower")
    again = runner("again", out, report["cases"][0]["id"], "--out", tmp_path / "again")
    assert again.status == 1 and "the train step is" in again.out


@pytest.mark.heavy
def test_a_steps_memory_and_first_call_are_judged_beside_its_time(model):
    code = """
    import os, time
    import numpy as np
    def build(device):
        waiting = [float(os.environ.get("COMPILING", 0.1))]
        size = int(os.environ.get("SIZE", 10**5))
        def step():
            time.sleep(waiting.pop() if waiting else 0.003)
            np.empty(size)
        return step
    """
    metrics = ("--metric=time", "--metric=memory", "--metric=first-call")
    ran = model(code, "--new-var=SIZE=300000", "--new-var=COMPILING=0.5", *metrics, threshold="60%")
    assert (ran.status, ran.verdicts) == (1, ["same", "slower", "slower"])
    assert ran.cases[1]["new_bytes"] == pytest.approx(2.4e6, rel=0.01)
    assert ran.cases[2]["ref_seconds"] >= 0.1
    for file in ("report.txt", "report.md", "report.html"):
        assert "2.40 MB" in (ran.folder / file).read_text()


@pytest.mark.parametrize(
    "build",
    [
        "def build(device):\n async def step(): work()\n return step",
        "def build(device):\n def step(): yield work()\n return step",
        "async def build(device):\n return work",
        "def build(device):\n while True: yield work()",
        "async def build(device):\n while True: yield work()",
    ],
)
def test_a_step_that_is_a_coroutine_or_a_generator_is_run(tmp_path, build):
    (file := tmp_path / "train.py").write_text(f"def work(): raise KeyError('it ran')\n{build}")
    launch = Launch("ref", "own", Path(PYTHON), {}, tmp_path, tmp_path)
    with closing(WorkerProcess(launch, Slot("cpu0", ()), 1)) as worker:
        worker.send(Worker.start, "python", 1, str(tmp_path), False, "", ())(60)
        worker.send(Worker.build, str(file), str(tmp_path), [], "cpu", ())(60)
        with pytest.raises(WorkerError, match="it ran"):
            worker.send(Worker.load_step, True)(60)


RETURNING = """
import os, time
import numpy as np

def build(device):
    data = np.random.rand(99)
    return lambda: {}
"""


@pytest.mark.parametrize(
    ("returned", "status", "outputs"),
    [
        ("data * float(os.environ.get('SCALE', 1))", 1, "mismatch"),
        ("data.sum() + float(os.environ.get('SCALE', 1)) / 1000", 0, "close"),
        ("time.time_ns()", 0, "unchecked"),
    ],
)
def test_what_the_first_step_returns_is_compared(model, returned, status, outputs):
    ran = model(RETURNING.format(returned), "--new-var", "SCALE=2", threshold="900%")
    assert (ran.status, ran.cases[0]["outputs"]) == (status, outputs), ran.out

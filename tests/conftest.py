import fcntl
import itertools
import os
import subprocess
from contextlib import suppress

import psutil
import pytest

from benchmarks.harness import TORCH
from runner.envs.build import requirements
from tests.support import ROOT, command, runner


def pytest_collection_modifyitems(items):
    """Long tests start first, so that no core idles behind one of them."""
    items.sort(key=lambda item: [not item.get_closest_marker(each) for each in ("alone", "heavy")])


@pytest.fixture(scope="session", autouse=True)
def kept_environments():
    """Built environments are kept in the checkout between test runs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RUNNER_HOME", str(ROOT / ".cache" / "runner"))
        patch.setenv("UV_COMPILE_BYTECODE", "0")  # Most of what is installed is never imported.
        yield


@pytest.fixture(autouse=True)
def own_host(request, tmp_path, monkeypatch):
    """Tests hold no real lock, and see a real GPU only if they ask for one."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setenv("RUNNER_LOCK_DIR", str(tmp_path / "locks"))
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture(autouse=True)
def own_core(request, tmp_path_factory):
    """Tests that run side by side keep out of each other's timings."""
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    if not (worker and hasattr(os, "sched_setaffinity")):
        yield
        return
    alone, allowed = request.node.get_closest_marker("alone"), sorted(os.sched_getaffinity(0))
    if not (alone or request.node.get_closest_marker("all_cores")):
        os.sched_setaffinity(0, {allowed[int(worker.removeprefix("gw")) % len(allowed)]})
    with (tmp_path_factory.getbasetemp().parent / "turn").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield
    os.sched_setaffinity(0, allowed)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Without the user's conda environments, which may well include a ref_39850."""
    for name in [each for each in os.environ if each.startswith(("CONDA", "MAMBA", "XDG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def e2e(tmp_path):
    numbers = itertools.count()

    def run(*arguments, out=None, **options):
        out = out or tmp_path / f"run{next(numbers)}"
        ran = runner("e2e", *arguments, "--out", out, **options)
        ran.folder = out
        return ran

    return run


@pytest.fixture
def background():
    """Starts `runner` in a process group of its own, and cleans up after it."""
    started = []

    def start(*arguments, env=None):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        variables = {**os.environ, **(env or {})}
        started.append(
            psutil.Popen(command(*arguments), env=variables, start_new_session=True, **pipes)
        )
        return started[-1]

    yield start
    for each in started:
        with suppress(psutil.NoSuchProcess):
            each.kill()
        each.communicate()


@pytest.fixture(scope="session")
def torch_python(kept_environments):
    return requirements.resolve([TORCH], print)[0].python

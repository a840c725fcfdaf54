"""A real Dask scheduler and real workers, on 127.0.0.1."""

import os
import shutil
import subprocess
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from benchmarks.planting import planted_pair
from runner.analysis.runs.run_folder import read_run
from runner.machine.cores import allowed_cores
from tests.support import ITSELF, PYTHON, Ran, is_gone, measurements_in, runner, wait_for

pytestmark = pytest.mark.all_cores
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
CASES = ["--op", "sort", "--dtype", "float32", "--dtype", "int64", "--cases", 12]
CASES += ["--max-numel", "8K", "--threshold", "50%", "--no-hunt"]


@pytest.fixture
def cluster(tmp_path):
    started = []

    def start(program, *options, **variables):
        command = [PYTHON, "-m", f"distributed.cli.dask_{program}", *map(str, options), *LOCAL]
        with (tmp_path / "dask.log").open("a") as log:
            env = {**os.environ, **variables}
            started.append(psutil.Popen(command, env=env, stdout=log, stderr=log, cwd=tmp_path))
        return started[-1]

    def make(*hosts, tls=(), scheduler=()):
        """A worker for each host's variables."""
        common = ["--scheduler-file", file := tmp_path / "scheduler.json", *tls]
        start("scheduler", "--port", 0, *common, *scheduler)
        workers = [start("worker", "--nthreads", 1, *common, **host) for host in hosts]
        wait_for(lambda: file.exists() and file.stat().st_size)
        return ["--scheduler", file, "--hosts", len(hosts)], workers

    yield make
    for process in started:
        kill_with_children(process)
        process.wait()


def kill_with_children(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children()]:
            member.kill()


@pytest.mark.heavy
@pytest.mark.skipif(len(allowed_cores()) < 2, reason="needs a core for each host")
def test_a_cluster_gives_the_local_verdicts_and_outlives_a_host(cluster, e2e, background, tmp_path):
    options, workers = cluster({}, {})
    sides = planted_pair(PYTHON, tmp_path, {"numpy.sort": (2.0, "x.dtype == 'int64'")})
    local = e2e(*sides, *CASES)
    assert Counter(local.verdicts) == {"slower": 6, "same": 6}

    out = tmp_path / "spread"
    run = background("e2e", *sides, *CASES, *options, "--out", out)
    wait_for(lambda: measurements_in(out) >= 14 or run.poll() is not None)
    descendants = [child for worker in workers for child in worker.children(recursive=True)]
    ours = [process for process in descendants if "_runner_worker" in " ".join(process.cmdline())]
    ours += [process.parent() for process in ours]
    before = read_run(out).measurements
    kill_with_children(workers[0])
    printed = run.communicate()
    spread = Ran(run.returncode, *printed, out)
    assert (spread.status, spread.verdicts) == (1, local.verdicts), spread.err
    assert "its host was lost" in spread.notes
    assert len({measurement.slot for measurement in spread.measurements}) >= 2
    for case, taken in spread.run.measurements.items():
        assert taken[: len(before[case])] == before[case]
        assert len({measurement.pair for measurement in taken}) >= 2
        confirming = [measurement.pair for measurement in taken if measurement.stage == "confirm"]
        assert len(set(confirming)) == len(confirming)
    assert spread.run.diagnoses
    assert all(script.amounts for script in spread.run.reproducers.values())
    assert len(ours) >= 4
    wait_for(lambda: all(map(is_gone, ours)), 10)


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_hosts_with_different_builds_are_refused_over_tls(cluster, e2e, tmp_path):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
    subprocess.run(
        [*request.split(), "-keyout", key, "-out", cert], check=True, capture_output=True
    )
    tls = ["--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key]
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.py").write_text(f"name = {name!r}")
    hosts = (
        dict.fromkeys(["PYTHONPATH", "RUNNER_LOCK_DIR"], str(tmp_path / name)) for name in "ab"
    )
    options, _ = cluster(*hosts, tls=tls)
    ran = e2e("--ref", PYTHON, "--new", PYTHON, "--setup", "import mine", *CASES, *options, *tls)
    assert ran.refused(2, "different builds", "package mine")
    assert not ran.folder.exists()
    assert runner("e2e", "--ref", "a", "--new", "b", "--hosts", 2).refused(2, "with --scheduler")


@pytest.mark.heavy
def test_a_catalogue_is_exported_on_a_host_of_the_cluster(cluster, e2e, tmp_path):
    options, _ = cluster({"RUNNER_HOME": str(tmp_path / "remote")})
    sides = ["--ref", PYTHON, "--new", PYTHON, "--threshold", "50%", "--max-numel", "2K"]
    ran = e2e(*sides, "--all", "--op", "sinc", "--cases", 2, *options)
    assert [case["op"] for case in ran.cases] == ["sinc", "sinc"] and ran.status == 0
    assert list((tmp_path / "remote" / "catalogues").iterdir())


@pytest.mark.heavy
def test_a_run_is_work_to_dask_and_its_workers_get_nothing_from_the_nanny(cluster, e2e):
    options, _ = cluster({}, scheduler=["--idle-timeout", "6s"])
    # runner gives each pair a hash seed of its own, and the nanny's is always the same.
    check = "assert 'MALLOC_TRIM_THRESHOLD_' not in os.environ"
    check += " and os.environ['PYTHONHASHSEED'] != '6640'"
    setup = f"import os, time; time.sleep(2.5); {check}"
    ran = e2e(*ITSELF, "--setup", setup, "--stmt", "np.ones(9)", *options)
    assert (ran.status, ran.verdicts) == (0, ["same"]), ran.err
    assert ran.report["seconds"] > 6


@pytest.mark.heavy
def test_a_killed_run_gives_its_hosts_back(cluster, background, tmp_path, monkeypatch):
    for name, value in (("LEASE_TIMEOUT", "2s"), ("LEASE_VALIDATION_INTERVAL", "1s")):
        monkeypatch.setenv(f"DASK_DISTRIBUTED__SCHEDULER__LOCKS__{name}", value)
    options, [worker] = cluster({})
    out = tmp_path / "run"
    run = background("e2e", *ITSELF, "--op", "sort", "--cases", 5000, *options, "--out", out)
    wait_for(lambda: measurements_in(out))
    ours = [
        child
        for child in worker.children(recursive=True)
        if "_runner_worker" in str(child.cmdline())
    ]
    slots = [process.parent() for process in ours]
    run.kill()
    assert ours
    wait_for(lambda: all(map(is_gone, ours + slots)), 20)

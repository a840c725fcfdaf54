"""What a run leaves behind when it is killed, flooded or given odd values."""

import json

import psutil
import pytest

from tests.support import ITSELF, PYTHON, is_gone, measurements_in, runner, wait_for


def test_after_kill_9_no_temporary_folder_stays(background, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    options = ("--op", "sort", "--cases", 2000, "--out", tmp_path / "run")
    process = background("e2e", *ITSELF, *options, env={"TMPDIR": str(scratch)})
    wait_for(lambda: measurements_in(tmp_path / "run"))
    assert list(scratch.iterdir())
    process.kill()
    wait_for(lambda: not list(scratch.iterdir()), 10)


def test_after_kill_9_no_install_goes_on(background, tmp_path):
    (file := tmp_path / "night.toml").write_text(
        f'history = "history"\n[ref]\nenvironment = "{PYTHON}"\n[new]\nenvironment = "{PYTHON}"\n'
        'command = ["sh", "-c", "sleep 100 & echo $! > pid; wait"]'
    )
    process, pid = background("nightly", file), tmp_path / "pid"
    compiler = psutil.Process(int(wait_for(lambda: pid.exists() and pid.read_text())))
    process.kill()
    wait_for(lambda: is_gone(compiler), 10)


@pytest.mark.heavy
def test_a_statement_that_prints_heavily_leaves_a_log_within_the_limit(e2e):
    ran = e2e(*ITSELF, "--library", "numpy", "--stmt", "print('a' * 3 * 10**6)", "--exit-zero")
    sizes = [each.stat().st_size for each in (ran.folder / "logs").iterdir()]
    assert 2**21 < max(sizes) <= 8 * 2**20


@pytest.mark.heavy
def test_arguments_that_are_no_numbers_leave_the_json_valid(e2e, tmp_path):
    line = '{"stmt": "x + a", "inputs": [{"shape": [9], "dtype": "float32"}], "args": {"a": %s}}\n'
    (file := tmp_path / "cases.jsonl").write_text("".join(line % e for e in ("NaN", "Infinity", 1)))
    slower = ("--new-stmt", "[x + a for _ in range(30)][0]", "--library", "numpy")
    ran = e2e(*ITSELF[:6], "--cases-from", file, *slower)
    printed = runner("report", ran.folder, "--format", "json").out
    report = json.loads(printed, parse_constant=lambda word: 1 / 0)
    assert [each["params"]["a"] for each in report["cases"]] == ["NaN", "Infinity", 1]
    assert report["findings"]

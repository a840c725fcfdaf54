"""--metric memory, with real allocators."""

import csv
import io
import json
import subprocess

import pytest

from benchmarks.planting import layered, site_packages
from runner.analysis.reports import FORMATS
from tests.support import PYTHON, runner

SIDES = ("--ref", PYTHON, "--new", PYTHON, "--metric", "memory")
ONE = ("--shape", 100_000, "--dtype", "float64", "--cases", 1)
EXTRA_COPY = """
plain = {0}.sin
def sin(array):
    held = array * 1 if array.dtype == {0}.float32 else None
    return plain(array)
{0}.sin = sin
"""


def assert_the_copy_is_found(ran, python):
    assert ran.status == 1, ran.err
    for each in ran.cases:
        dtype, size = each["features"]["dtype"], each["features"]["bytes"]
        if dtype != "float32" or size < 30_000:
            assert (each["verdict"], each["ratio"]) == ("same", 1)
        elif size >= 64_000:
            assert (each["verdict"], each["pairs"]) == ("slower", 2)
            assert each["new_bytes"] - each["ref_bytes"] == pytest.approx(size, abs=4000)
    [finding] = ran.report["findings"]
    assert (finding["kind"], finding["metric"]) == ("slower", "memory")
    assert {"feature": "dtype", "test": "in", "value": ["float32"]} in finding["conditions"]
    assert finding["validation"]["held"] == finding["validation"]["tried"] >= 12
    script = ran.folder / finding["reproducer"]
    printed = [subprocess.check_output([python, script, e], text=True) for e in ("ref", "new")]
    ref, new = (int(each.split()[2].replace(",", "")) for each in printed)
    assert new / ref == pytest.approx(2, rel=0.1)
    assert finding["reproducer_bytes"] == pytest.approx([ref, new], rel=0.05)
    return finding


@pytest.mark.heavy
def test_an_extra_temporary_is_found_with_its_region_and_a_reproducer(e2e):
    planted = ("--stmt", "np.sin(x)", "--new-setup", EXTRA_COPY.format("np"))
    ran = e2e(*SIDES, *planted, "--cases", 48, "--max-numel", "200K")
    assert_the_copy_is_found(ran, PYTHON)
    assert "np.sin(x) takes" in ran.out
    assert "MORE MEMORY" in ran.out
    assert "slower" not in ran.out.lower()


@pytest.mark.heavy
def test_it_is_found_in_pytorch_far_below_a_megabyte(e2e, torch_python):
    planted = ("--stmt", "torch.sin(x)", "--new-setup", EXTRA_COPY.format("torch"))
    options = ("--metric", "memory", "--cases", 48, "--max-numel", "100K")
    ran = e2e("--ref", torch_python, *planted, *options, "--dtype=float32", "--dtype=float64")
    finding = assert_the_copy_is_found(ran, torch_python)
    assert "mul" in finding["causes"][0]


@pytest.mark.heavy
def test_memory_that_native_code_takes_from_malloc_is_counted_in_pages(e2e):
    setup = "import mmap\ndef work(size): mmap.mmap(-1, size)[::4096] = bytes(size // 4096)"
    statements = ("--stmt", "work(2**23)", "--new-stmt", "work(2**25)", "--library", "numpy")
    ran = e2e(*SIDES, "--setup", setup, *statements)
    [case], [finding] = ran.cases, ran.report["findings"]
    assert [case["ref_bytes"], case["new_bytes"]] == pytest.approx([2**23, 2**25], rel=0.1)
    assert finding["reproducer_bytes"] == pytest.approx([2**23, 2**25], rel=0.1)
    assert "resident pages" in ran.out


@pytest.mark.heavy
def test_holes_in_the_heap_add_nothing_to_a_peak(e2e):
    holes = "blocks = [bytes(60_000) for _ in range(170)]; del blocks[:-20]"
    stmt = "a = np.ones(500_000); del a; b = np.ones(1_300_000)"
    ran = e2e(*SIDES, "--stmt", stmt, "--new-setup", holes)
    assert (ran.verdicts, ran.cases[0]["new_bytes"]) == (["same"], pytest.approx(10.4e6, rel=0.02))


def test_a_cache_that_the_first_call_fills_is_no_peak(e2e):
    setup = "from functools import cache; table = cache(lambda: np.ones(10**6))"
    ran = e2e(*SIDES, *ONE, "--setup", setup, "--stmt", "x + 1", "--new-stmt", "table(); x + 1")
    assert (ran.status, ran.verdicts, ran.cases[0]["pairs"]) == (0, ["same"], 1)
    assert "no change of peak memory above 5%" in ran.out


@pytest.mark.heavy
def test_working_in_place_is_less_memory(e2e):
    ran = e2e(*SIDES, *ONE, "--stmt", "x = x + 1", "--new-stmt", "x += 1")
    [case] = ran.cases
    assert (ran.status, case["verdict"], case["ref_seconds"]) == (0, "faster", None)
    assert case["new_bytes"] < 100_000 < 800_000 <= case["ref_bytes"]
    assert "LESS MEMORY" in ran.out


@pytest.mark.heavy
def test_time_and_memory_are_judged_apart_in_one_run_and_in_every_format(e2e, tmp_path):
    statements = ("--stmt", "np.sort(x)", "--new-stmt", "held = np.empty(10**7); np.sort(x)")
    ran = e2e(*SIDES, "--metric", "time", *ONE, *statements, "--threshold", "100%", "--no-hunt")
    assert [(e["metric"], e["verdict"]) for e in ran.cases] == [
        ("time", "same"),
        ("memory", "slower"),
    ]
    pairs = [{each.pair for each in taken} for taken in ran.run.measurements.values()]
    assert pairs[0].isdisjoint(pairs[1])
    assert ran.out.index("more memory") < ran.out.index("no change above 100%")
    reports = {e: runner("report", ran.folder, "--format", e).out for e in FORMATS}
    assert all("memory" in each for each in reports.values())
    rows = list(csv.DictReader(io.StringIO(reports["csv"])))
    assert float(rows[0]["new_bytes"]) > 8e7
    (file := tmp_path / "cases.jsonl").write_text(reports["cases"].splitlines()[1])
    again = e2e("--ref", PYTHON, "--new", PYTHON, "--cases-from", file)
    assert [each["id"] for each in again.cases] == [ran.cases[1]["id"]]


@pytest.mark.parametrize(("line", "status"), [("", 1), ("memory", 0), ("time", 1)])
@pytest.mark.heavy
def test_an_accept_entry_covers_memory_only_if_it_names_it(e2e, tmp_path, line, status):
    entry = '[[accept]]\nop = "stmt"\nup_to = 3\nreason = "a workspace"\n'
    (file := tmp_path / "accept.toml").write_text(entry + f'metric = "{line}"' * bool(line))
    statements = ("--stmt", "x + 1", "--new-stmt", "held = x + 2; x + 1")
    ran = e2e(*SIDES, *ONE, *statements, "--accept", file, "--no-hunt")
    assert (ran.status, "matches nothing" in ran.notes) == (status, bool(status))


@pytest.mark.heavy
def test_a_call_that_fails_is_one_finding_whatever_is_measured(e2e):
    ran = e2e(*SIDES, "--metric", "time", *ONE, "--stmt", "x + 1", "--new-stmt", "x.nothing")
    assert (ran.status, [each["kind"] for each in ran.report["findings"]]) == (1, ["failed"])


def test_mistaken_metrics_are_refused(e2e):
    assert e2e(*SIDES, "--metric", "ram").refused(2, "time, memory, first-call", "'ram'")
    assert e2e(*SIDES, "--check-only").refused(2, "--check-only")


@pytest.mark.heavy
def test_a_night_alerts_on_memory_and_its_builds_are_bisected(tmp_path):
    builds = [layered(PYTHON, tmp_path / name) for name in ("good", "also", "greedy", "last")]
    for python, size in zip(builds, (10, 10, 10**6, 10**6), strict=True):
        (site_packages(python) / "lib.py").write_text(f"def work(): bytearray({size})")
    (file := tmp_path / "night.toml").write_text(
        f'history = "history"\n[ref]\nenvironment = "{builds[0]}"\n'
        f'[new]\nenvironment = "{builds[3]}"\n[cases]\nsetup = "import lib"\n'
        'stmt = "lib.work()"\nlibrary = "numpy"\nmetrics = ["memory"]\n'
    )
    first, second = (runner("nightly", file, "--format", "json") for _ in range(2))
    assert (first.status, second.status) == (1, 0), first.err
    [regression] = json.loads(second.out)["regressions"]
    assert (regression["state"], regression["metric"]) == ("still open", "memory")
    history = runner("history", tmp_path / "history")
    assert "more memory" in history.out
    assert "slower" not in history.out
    found = runner("bisect", json.loads(first.out)["folder"], *builds, "--out", tmp_path / "b")
    assert f"{builds[2]} is the first build that takes more memory" in " ".join(found.out.split())

"""How calls are timed, as seen from inside the statements of whole runs."""

import time

import pytest

from runner.machine.cores import allowed_cores
from tests.support import ITSELF

CACHES = ("TORCH_EXTENSIONS_DIR", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
SIDES = ("--ref-setup", "new = False", "--new-setup", "new = True")


@pytest.mark.heavy
def test_both_sides_get_the_same_bytes_and_strides_one_pinned_core_and_own_caches(e2e, tmp_path):
    log, caches = tmp_path / "seen", tmp_path / "caches"
    setup = f"""import os, zlib
pinned = len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else 1
seen = x.shape, x.strides, zlib.crc32(x.tobytes()), pinned, os.environ['OMP_NUM_THREADS']
print(new, *map(repr, seen), sep='|', file=open({str(log)!r}, 'a'))
print(*map(os.environ.get, {CACHES}), sep='\\n', file=open({str(caches)!r}, 'a'))"""
    sides = ("--ref-setup", f"new = 0\n{setup}", "--new-setup", f"new = 1\n{setup}")
    ran = e2e(*ITSELF, *sides, "--stmt", "np.sum(x, dim)", "--cases", 12, "--dtype", "int8")
    seen = [line.split("|") for line in log.read_text().splitlines()]
    ref, new = ({tuple(each[1:4]) for each in seen if each[0] == side} for side in "01")
    assert ref == new
    assert {each[:2] for each in ref} == {
        (str(c.x.shape), str(c.x.strides)) for c in ran.run.cases.values()
    }
    assert {tuple(each[4:]) for each in seen[2:]} == {("1", "'1'")}
    assert len(set(caches.read_text().splitlines())) == 2 * len(CACHES)
    assert all(len({m.pair for m in taken}) >= 2 for taken in ran.run.measurements.values())


@pytest.mark.heavy
def test_a_call_of_known_length_is_timed_right_and_waiting_counts(e2e):
    sleeps = ("--stmt", "time.sleep(0.022)", "--new-stmt", "time.sleep(0.066)")
    ran = e2e(*ITSELF, "--setup", "import time", *sleeps, "--cases", 1, "--library", "numpy")
    [case] = ran.cases
    assert case["verdict"] == "slower"
    assert case["ref_seconds"] >= 0.022
    assert not any(each.shared for each in ran.measurements)


@pytest.mark.skipif(
    len({time.process_time() for _ in range(1000)}) < 100, reason="needs a fine CPU clock"
)
@pytest.mark.heavy
def test_long_calls_share_the_core_and_keep_their_own_time(e2e):
    spin = "x; end = time.process_time() + 0.03\nwhile time.process_time() < end: pass"
    ran = e2e(*ITSELF, "--setup", "import time", "--stmt", spin, "--cases", 5, "--library", "numpy")
    assert set(ran.verdicts) == {"same"}
    assert any(set(each.order) == {"s"} for each in ran.measurements)
    assert all(each["ref_seconds"] == pytest.approx(0.03, rel=0.1) for each in ran.cases)


@pytest.mark.heavy
def test_a_cost_on_the_first_call_of_each_shape_is_never_timed(e2e):
    setup = """
import functools, time
def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end: pass
compile_for = functools.cache(lambda shape: burn(0.075 + 0.1 * new))"""
    stmt = "compile_for((x.shape, x.strides)); burn(0.025)"
    options = ("--setup", setup, "--stmt", stmt, "--library", "numpy")
    ran = e2e(*ITSELF, *SIDES, *options, "--cases", 5, "--dtype", "int8", "--cpu-workers", 1)
    assert set(ran.verdicts) == {"same"}
    assert max(each.new.median for each in ran.measurements) < 0.1


@pytest.mark.alone
@pytest.mark.skipif(len(allowed_cores()) < 2, reason="needs two cores")
@pytest.mark.heavy
def test_with_several_threads_the_idle_worker_is_stopped(e2e, tmp_path):
    stmt = f"""
x
for pid in os.listdir({str(tmp_path / "pids")!r}):
    if int(pid) != os.getpid() and psutil.pid_exists(int(pid)):
        print(psutil.Process(int(pid)).status(), file=log, flush=True)
assert os.environ['OMP_NUM_THREADS'] == '2'"""
    (tmp_path / "pids").mkdir()
    setup = f"import os, psutil; log = open('{tmp_path}/states', 'a')"
    setup += f"; os.mkdir(f'{tmp_path}/pids/{{os.getpid()}}')"
    options = ("--setup", setup, "--stmt", stmt, "--library", "numpy", "--threshold", "300%")
    ran = e2e(*ITSELF, *options, "--threads", 2, "--cases", 3)
    assert [(each["verdict"], each["params"]["threads"]) for each in ran.cases] == 3 * [("same", 2)]
    states = (tmp_path / "states").read_text().split()
    assert len(states) >= 20
    assert states.count("stopped") > 0.8 * len(states)  # A signal takes a moment to arrive.

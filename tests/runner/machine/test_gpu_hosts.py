"""The real scheduler, workers and pynvml, on a stand-in driver with four devices."""

import itertools
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.planting import layered
from runner.analysis.runs.cases import Case
from runner.explain.profiles import Diagnose
from runner.machine.gpu_watch import GpuWatch
from runner.machine.gpus import Gpu
from runner.machine.slots import Slot
from runner.meters.tasks import Task
from runner.schedule import pair_pool
from runner.schedule.orders import Batch
from runner.schedule.pair_pool import SlotConfig
from runner.schedule.slot_loop import SlotLoop
from runner.settings import Method
from runner.sides.launch import Launch
from runner.sides.worker_process import kill_workers
from tests.support import PYTHON, ROOT, measurements_in, runner, wait_for

pytestmark = [
    pytest.mark.all_cores,
    pytest.mark.skipif(
        sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and a C compiler"
    ),
]
STAND_INS = ROOT / "tests" / "stand_ins"
ITSELF = ("--ref", PYTHON, "--new", PYTHON, "--threshold", "40%", "--max-numel", 64)
ON_GPU = (*ITSELF, "--device", "cuda")
KERNEL = ("--stmt", "x; torch.work(0.001)")  # It names x, so that there can be many cases.


def uuid(card, instance=0):
    return f"{'MIG' if instance else 'GPU'}-{card}{instance}000000-aaaa-bbbb-cccc-dddddddddddd"


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    library = folder / "libnvidia-ml.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, STAND_INS / "nvml.c"], check=True)
    return folder


class Cards:
    def __init__(self, folder):
        self.folder = folder
        for card in range(4):
            (folder / str(card) / "contexts").mkdir(parents=True)

    def set(self, *cards, **state):
        for card, (name, value) in itertools.product(cards, state.items()):
            (self.folder / str(card) / name).write_text(str(value))

    def activity(self, card):
        log = self.folder / str(card) / "activity"
        lines = log.read_text().splitlines() if log.exists() else []
        return sorted((float(start), float(end), pid) for pid, start, end in map(str.split, lines))

    def used(self):
        return [card for card in range(4) if self.activity(card)]


@pytest.fixture(autouse=True)
def cards(driver, tmp_path, monkeypatch, own_host):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(driver))
    monkeypatch.setenv("PYTHONPATH", str(STAND_INS / "packages"))
    monkeypatch.setenv("STAND_IN_GPUS", str(tmp_path / "gpus"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    return Cards(tmp_path / "gpus")


def discovered(mask):
    code = "from runner.machine.gpus import *; print(*(gpu.uuid for gpu in discover().gpus))"
    command = ["env", f"CUDA_VISIBLE_DEVICES={mask}", PYTHON, "-c", code]
    return subprocess.check_output(command, text=True).split()


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        ("", []),
        ("2,0", [uuid(2), uuid(0)]),
        ("1,7,2", [uuid(1)]),
        ("-1", []),
        ("1,1", []),
        (f"{uuid(2)},GPU-1", [uuid(2), uuid(1)]),
        ("GPU-", []),
        (uuid(3, 2), [uuid(3, 2)]),
        (f"MIG-{uuid(3)}/1/0", [uuid(3, 1)]),
        ("3", [uuid(3, 1), uuid(3, 2)]),
    ],
)
def test_an_inherited_mask_is_read_as_cuda_reads_it(cards, mask, expected):
    cards.set(3, mig=1)
    assert discovered(mask) == expected


def test_indices_are_refused_where_cuda_and_nvml_may_number_differently(cards, e2e):
    cards.set(1, model=2)
    assert e2e(*ON_GPU, *KERNEL, env={"CUDA_VISIBLE_DEVICES": "0"}).refused(2, "PCI_BUS_ID")


def test_the_pr_command_spreads_its_work_over_four_gpus(cards, e2e, tmp_path, home):
    for name in ("ref_39850", "pr_39850"):
        layered(PYTHON, tmp_path / "home" / "envs" / name)
    options = ("--cases", 32, "--max-numel", 64, "--threshold", "40%")
    ran = e2e("--pr", 39850, "--num-gpus", 4, *options, env={"RUNNER_HOME": str(tmp_path / "home")})
    assert ran.status == 0, ran.err
    assert {case["op"] for case in ran.cases} == {"topk"}
    assert {measurement.slot for measurement in ran.measurements} == {
        "gpu0",
        "gpu1",
        "gpu2",
        "gpu3",
    }
    assert cards.used() == [0, 1, 2, 3]
    assert {(r.clock_mhz, r.celsius) for m in ran.measurements for r in m.gpu} == {(1700, 55)}
    for card in range(4):
        for (_, end, one), (start, _, other) in itertools.pairwise(cards.activity(card)):
            assert one == other or end <= start, "two workers overlapped on a device"


@pytest.mark.heavy
def test_asynchronous_work_is_timed_and_told_apart_from_launching_it(e2e):
    statements = ("--stmt", "torch.work(0.004)", "--new-stmt", "torch.work(0.012)")
    ran = e2e(*ON_GPU, *statements, "--cases", 1, "--num-gpus", 1)
    [case] = ran.cases
    assert (ran.status, case["verdict"]) == (1, "slower")
    assert case["ref_seconds"] >= 0.004
    assert case["device_ratio"] == pytest.approx(3, rel=0.1)
    assert case["ref_host_seconds"] < case["ref_device_seconds"] / 4
    assert "cache was warm" in ran.out


@pytest.mark.heavy
def test_kernels_are_named_with_their_shares_of_the_time(e2e):
    ref = "torch.work(0.001, 'copy'); torch.work(0.003, 'void ns::radix<float, 4>(float*)')"
    new = "torch.work(0.001, 'copy'); torch.work(0.009, 'void ns::bitonic<float>(float*)')"
    ran = e2e(*ON_GPU, "--stmt", ref, "--new-stmt", new, "--cases", 1, "--num-gpus", 1)
    [diagnosis] = ran.run.diagnoses.values()
    shares = {function.name: function.share for function in diagnosis.new.functions}
    assert shares == pytest.approx({"ns::bitonic": 0.9, "copy": 0.1})
    [finding] = ran.report["findings"]
    assert finding["causes"][0] == "time moved from ns::radix (GPU) to ns::bitonic (GPU)"


def test_flushing_the_cache_is_reported_and_not_timed(cards, e2e):
    ran = e2e(*ON_GPU, *KERNEL, "--cases", 1, "--num-gpus", 1, "--cache", "cold")
    assert "flushed" in ran.notes
    assert any(end - start > 0.0019 for start, end, _ in cards.activity(0))
    assert ran.cases[0]["ref_device_seconds"] == pytest.approx(0.001, rel=0.3)


@pytest.mark.heavy
def test_cpu_and_gpu_slots_run_together_and_only_gpu_slots_see_a_device(e2e):
    check = "import os; assert len(os.environ['CUDA_VISIBLE_DEVICES']) == 40 * (device == 'cuda')"
    options = ("--stmt", f"{check}; torch.work(1e-4)", "--cases", 2)
    ran = e2e(*ITSELF, *options, env={"CUDA_VISIBLE_DEVICES": "2"})
    assert ran.status == 0, ran.out
    assert {(case["device"], case["verdict"]) for case in ran.cases} == {
        ("cpu", "same"),
        ("cuda", "same"),
    }


@pytest.mark.heavy
def test_busy_and_lost_devices_are_named_and_the_rest_used(cards, e2e):
    cards.set(0, foreign=1)
    cards.set(1, utilisation=90)
    cards.set(2, lost=1)
    ran = e2e(*ON_GPU, *KERNEL, "--cases", 2, "--num-gpus", 4)
    assert (ran.status, cards.used()) == (0, [3])
    assert all(words in ran.notes for words in ("1 other process", "90% utilised", "lost"))


def test_more_gpus_than_there_are_is_an_error_that_lists_them(e2e):
    ran = e2e(*ON_GPU, *KERNEL, "--num-gpus", 3, env={"CUDA_VISIBLE_DEVICES": "1,3"})
    assert ran.refused(3, "3 GPUs", "GPU 1", "GPU 3")


@pytest.mark.heavy
def test_without_a_driver_the_cpu_part_runs_unless_a_gpu_was_asked_for(cards, e2e):
    cards.set(0, no_driver=1)
    assert e2e(*ON_GPU, *KERNEL).refused(3, "NVIDIA driver", "--device cpu")
    ran = e2e(*ITSELF, *KERNEL, "--cases", 1)
    assert ran.status == 0
    assert "GPU part did not run" in ran.out
    cpu_build = e2e(*ITSELF, *KERNEL, "--cases", 1, env={"STAND_IN_CUDA": ""})
    assert (cpu_build.status, "GPU" in cpu_build.out + cpu_build.err) == (0, False)


def test_zero_gpus_means_none(cards, e2e):
    ran = e2e(*ITSELF, *KERNEL, "--cases", 1, "--num_gpus", 0)
    assert [case["device"] for case in ran.cases] == ["cpu"]
    assert not cards.used()


@pytest.mark.parametrize(("cuda", "words"), [("", "without CUDA"), ("10.2", "no kernels")])
@pytest.mark.heavy
def test_a_build_that_cannot_use_the_card_is_reported_before_measuring(e2e, cuda, words):
    ran = e2e(*ON_GPU, "--recipe", 39850, "--new-var", f"STAND_IN_CUDA={cuda}")
    assert ran.refused(3, "new (", words, "--ref A --new B --recipe 39850 --num-gpus 1")
    assert not ran.folder.exists()
    ran = e2e(*ITSELF, *KERNEL, "--cases", 1, "--new-var", f"STAND_IN_CUDA={cuda}")
    assert (ran.status, [case["device"] for case in ran.cases]) == (0, ["cpu"])
    assert words in ran.notes


def test_a_worker_that_opens_another_device_stops_the_run(e2e):
    ran = e2e(*ON_GPU, *KERNEL, "--num-gpus", 1, "--new-var", f"STAND_IN_OPENS={uuid(3)[4:]}")
    assert ran.refused(3, "but opened")


@pytest.mark.heavy
def test_a_gpu_that_drops_out_hands_its_work_to_the_others(e2e):
    stmt = "x; torch.work(0.001)\nif torch.card.name == '1': (torch.card / 'lost').write_text('1')"
    ran = e2e(*ON_GPU, "--stmt", stmt, "--cases", 8, "--num-gpus", 2)
    assert (ran.status, set(ran.verdicts)) == (0, {"same"})
    assert "dropped out" in ran.notes
    assert {measurement.slot for measurement in ran.measurements} == {"gpu0"}


def test_losing_every_gpu_is_not_a_pass(e2e):
    ran = e2e(*ON_GPU, "--stmt", "(torch.card / 'lost').write_text('1')", "--num-gpus", 1)
    assert ran.refused(3, "no cuda slot is left")
    assert "failed" not in ran.verdicts


@pytest.mark.heavy
def test_after_a_cuda_error_the_case_fails_and_the_pair_is_replaced(e2e):
    stmt = """
if broken or (new and x.element_size() == 8):
    broken.append(1)
    raise RuntimeError('CUDA error: an illegal memory access was encountered')
torch.work(0.001)"""
    sides = ("--setup", "broken = []", "--ref-setup", "new = 0", "--new-setup", "new = 1")
    ran = e2e(*ON_GPU, *sides, "--stmt", stmt, "--cases", 4, "--num-gpus", 1)
    assert ran.status == 1
    assert {(c["params"]["dtype"], c["verdict"]) for c in ran.cases} == {
        ("float32", "same"),
        ("float64", "failed"),
    }


@pytest.mark.heavy
def test_a_card_that_is_always_throttled_keeps_its_data_and_says_so(cards, e2e):
    cards.set(0, reasons=0x41)
    ran = e2e(*ON_GPU, *KERNEL, "--cases", 3, "--num-gpus", 1)
    assert set(ran.verdicts) == {"same"}
    total = len(ran.measurements)
    assert f"{total} of {total} GPU measurements were kept despite thermal slowdown" in ran.notes


@pytest.mark.heavy
def test_a_disturbed_measurement_is_repeated(cards, e2e):
    cards.set(0, reasons=0x1)
    # This set-up names x, so it runs for each attempt. A stranger comes with the first.
    setup = """x; torch.loads += 1
if torch.loads <= 2: (torch.card / 'foreign').write_text(str(2 - torch.loads))"""
    sides = ("--setup", "torch.loads = 0", "--ref-setup", setup)
    ran = e2e(*ON_GPU, *sides, *KERNEL, "--cases", 1, "--num-gpus", 1)
    assert ran.verdicts == ["same"]
    assert (cards.folder / "0" / "foreign").read_text() == "0", "the stranger never came and left"
    assert all(measurement.gpu for measurement in ran.measurements)
    assert not any(
        r.disturbances or r.unknown for measurement in ran.measurements for r in measurement.gpu
    )


@pytest.mark.heavy
def test_a_stranger_who_arrives_mid_run_is_recorded(e2e):
    stmt = "torch.work(0.001); (torch.card / 'foreign').write_text('1')"
    ran = e2e(*ON_GPU, "--stmt", stmt, "--cases", 1, "--num-gpus", 1)
    assert "despite foreign use" in ran.notes


@pytest.mark.heavy
def test_a_reading_that_fails_is_unknown(cards, e2e):
    cards.set(0, mute=1)
    ran = e2e(*ON_GPU, *KERNEL, "--cases", 1, "--num-gpus", 1)
    assert "is unknown" in ran.notes
    assert "use unknown, clock unknown" in runner("doctor").out


@pytest.mark.heavy
def test_in_exclusive_mode_the_sides_take_turns_by_process(cards, e2e):
    cards.set(0, mode=3)
    slower = ("--new-stmt", "torch.work(0.004)", "--no-hunt")
    ran = e2e(*ON_GPU, *KERNEL, *slower, "--cases", 2, "--num-gpus", 1)
    assert (ran.status, set(ran.verdicts)) == (1, {"slower"}), ran.err


@pytest.mark.parametrize(("new", "status"), [("0.3", 0), ("0.4", 1)])
def test_in_exclusive_mode_ref_is_started_again_for_evidence(cards, e2e, new, status):
    cards.set(0, mode=3)
    statements = ("--library", "torch", "--stmt", "0.1 + 0.2", "--new-stmt", new)
    ran = e2e(*ON_GPU, *statements, "--check-only", "--cases", 1, "--num-gpus", 1)
    assert (ran.status, ran.report["outputs"]["checked"]) == (status, 1), ran.err


@pytest.mark.heavy
def test_a_second_run_waits_for_the_first_and_takes_over_when_it_is_killed(background, tmp_path):
    one_gpu = {"CUDA_VISIBLE_DEVICES": "1"}
    first = background(
        "e2e", *ON_GPU, *KERNEL, "--cases", 2000, "--out", tmp_path / "a", env=one_gpu
    )
    wait_for(lambda: measurements_in(tmp_path / "a"))
    second = background("e2e", *ON_GPU, *KERNEL, "--cases", 1, "--out", tmp_path / "b", env=one_gpu)
    assert "taken by another run" in next(
        line for line in second.stderr if not line.startswith("[")
    )
    assert not (tmp_path / "b").exists()
    first.kill()
    assert second.wait(60) == 0


def test_doctor_shows_slots_states_and_what_an_environment_can_use(cards):
    cards.set(0, foreign=2)
    cards.set(1, reasons=0x4)
    cards.set(2, mode=2)
    shown = " ".join(runner("doctor", PYTHON).out.split())
    for words in (
        "gpu1: CPU",
        "2 other processes",
        "slowdown: power cap",
        "prohibited",
        "can use GPU 3",
        "governor",
    ):
        assert words in shown
    ran = runner("doctor", PYTHON, env={"STAND_IN_CUDA": ""})
    assert ran.status == 3
    assert "without CUDA" in " ".join(ran.out.split())


@pytest.mark.heavy
@pytest.mark.parametrize("mode", [0, 3], ids=["shared", "exclusive"])
def test_a_models_step_runs_on_two_gpus_unless_told_otherwise(cards, tmp_path, mode):
    cards.set(0, 1, 2, 3, mode=mode)
    (file := tmp_path / "net.py").write_text(
        "import os, torch\n"
        "def build(device):\n"
        "    assert device == 'cuda'\n"
        "    return lambda: torch.work(float(os.environ.get('KERNEL', 0.004)))\n"
    )
    options = ("--ref", PYTHON, "--new-var", "KERNEL=0.016", "--out", tmp_path / "run")
    ran = runner("model", *options, file)
    assert ran.status == 1 and "the net step is" in ran.out, ran.err
    assert cards.used() == [0, 1]
    assert "could not time the operators" in ran.out  # The stand-in has no profiler of that kind.


@pytest.mark.parametrize("mode", [0, 3])
@pytest.mark.heavy
def test_memory_and_first_calls_are_measured_on_shared_and_exclusive_devices(cards, e2e, mode):
    cards.set(0, 1, 2, 3, mode=mode)
    statements = ("--stmt", "torch.borrow(10**6)", "--new-stmt", "torch.borrow(3 * 10**6)")
    ran = e2e(*ON_GPU, *statements, "--metric=memory", "--metric=first-call", "--num-gpus", 1)
    memory, first_call = ran.cases
    assert (memory["ref_bytes"], memory["new_bytes"], memory["verdict"]) == (1e6, 3e6, "slower")
    assert first_call["verdict"] == "same"
    assert ran.report["findings"][0]["reproducer_bytes"] == [1e6, 3e6]


def test_a_driver_without_the_newest_functions_still_shows_who_uses_a_card(cards, tmp_path):
    library = tmp_path / "libnvidia-ml.so.1"
    cards.set(0, foreign=2)
    for version, words in (("v2", "2 other processes"), ("v1", "use unknown")):
        name = "nvmlDeviceGetComputeRunningProcesses_"
        flags = ["-shared", "-fPIC", f"-D{name}v3={name}{version}"]
        subprocess.run(["cc", *flags, "-o", library, STAND_INS / "nvml.c"], check=True)
        ran = runner("doctor", env={"LD_LIBRARY_PATH": str(tmp_path)})
        assert (ran.status, words in " ".join(ran.out.split())) == (0, True), ran.err


@pytest.mark.heavy
def test_a_desktop_an_idle_mps_server_and_a_power_cap_neither_block_nor_repeat(cards, e2e):
    cards.set(0, graphics=1, mps=1, reasons=0x4)
    setup = "x; open(torch.card / 'loads', 'a').write('.')"
    options = ("--ref-setup", setup, "--cases", 1, "--no-check-outputs", "--budget", "30s")
    ran = e2e(*ON_GPU, *KERNEL, *options, env={"CUDA_VISIBLE_DEVICES": "0"})
    assert ran.verdicts == ["same"], ran.err
    assert len((cards.folder / "0" / "loads").read_text()) < 3 * len(ran.measurements)
    assert "1 graphics process" in ran.notes and "despite power cap" in ran.notes


@pytest.mark.heavy
def test_a_run_keeps_to_one_model_of_card_and_to_those_with_no_display(cards, e2e):
    cards.set(0, model=2)
    cards.set(1, graphics=1)
    ran = e2e(*ON_GPU, *KERNEL, "--cases", 8)
    assert cards.used() == [2, 3]
    assert "another model" in ran.notes and "driving a display" in ran.notes


def test_inputs_that_do_not_fit_the_card_are_refused_at_once(cards, e2e):
    cards.set(0, megabytes=1000)
    ran = e2e(*ON_GPU, *KERNEL, "--shape", 10**9, "--num-gpus", 1)
    assert ran.refused(3, "do not fit", "1.00 GB")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("error", "when"),
    [
        ("NVML_SUCCESS == r INTERNAL ASSERT FAILED", "new"),
        ("cuFFT error: CUFFT_INTERNAL_ERROR", "True"),
        ("no engine was found, in words that nobody foresaw", "new"),
    ],
)
def test_sides_that_do_not_fit_together_take_turns(e2e, error, when):
    stmt = f"""
import os
alive = [os.path.exists(f"/proc/{{id}}") for id in os.listdir(torch.card / "contexts")]
if sum(alive) > 1 and {when}:
    raise RuntimeError({error!r})
torch.work(0.001)"""
    sides = ("--ref-setup", "new = 0", "--new-setup", "new = 1")
    ran = e2e(*ON_GPU, *sides, "--stmt", stmt, "--num-gpus", 1)
    assert (ran.status, ran.verdicts) == (0, ["same"]), ran.out
    assert "took turns" in ran.notes or "with the GPU to itself" in ran.notes


def test_the_pr_command_says_in_one_line_what_runs_on_a_newer_card(e2e, home):
    ran = e2e("--pr", 39850, "--num-gpus", 4)
    assert ran.refused(3, "runner e2e --ref A --new B --recipe 39850 --num-gpus 4")
    assert len(ran.err.strip().splitlines()) == 1


@pytest.mark.heavy
def test_a_short_kernel_is_timed_without_the_cost_of_the_clock(e2e):
    statements = "--stmt", "torch.work(0.0001)", "--new-stmt", "torch.work(0.0002)"
    slow_events = {"STAND_IN_EVENT_SECONDS": "0.0005"}
    ran = e2e(*ON_GPU, *statements, "--cache", "cold", "--num-gpus", 1, env=slow_events)
    [case], [finding] = ran.cases, ran.report["findings"]
    assert (case["verdict"], case["ratio"]) == ("slower", pytest.approx(2, rel=0.1))
    assert finding["reproduced"]


def test_a_pair_that_the_profiler_has_touched_times_nothing_more(tmp_path, monkeypatch):
    monkeypatch.setattr(pair_pool, "GpuWatch", lambda _: GpuWatch(None))  # It would need NVML.
    launch = Launch("ref", "ref", Path(PYTHON), dict(os.environ), tmp_path, tmp_path, "torch")
    gpu = Gpu(0, uuid(0), uuid(0))
    config = SlotConfig((launch, replace(launch, side="new")), Method(check_outputs=False))
    loop = SlotLoop(Slot("gpu0", tuple(os.sched_getaffinity(0)), gpu, 2**33), config)
    case = Case("stmt", "torch.work(0.001)", (), device="cuda")
    timing = Batch((Task(case),), 100)
    try:
        [first], [second], [_], [third] = (
            list(loop.answers(order)) for order in (timing, timing, Diagnose(case), timing)
        )
    finally:
        kill_workers()
    assert first.pair == second.pair != third.pair


@pytest.mark.heavy
def test_a_suites_benchmarks_are_timed_until_the_gpu_is_done(cards, e2e, tmp_path):
    (tmp_path / "bench").mkdir()
    code = "import os, torch\ndef time_kernel(): torch.work(float(os.environ.get('TIME', 0.001)))"
    (tmp_path / "bench" / "kernels.py").write_text(code)
    sides = "--ref", PYTHON, "--new-var", "TIME=0.012", "--threshold", "50%"
    ran = e2e(*sides, "--asv", tmp_path / "bench", "--num-gpus", 1)
    [case] = ran.cases
    assert (case["device"], case["verdict"], cards.used()) == ("cuda", "slower", [0]), ran.err

"""On a real GPU. scripts/gpu_check.sh runs these."""

import os
import subprocess
import sys

import pytest

from tests.support import runner

pytestmark = pytest.mark.gpu
PYTHON = os.environ.get("RUNNER_GPU_PYTHON", sys.executable)
ON_GPU = ("--ref", PYTHON, "--device", "cuda", "--num-gpus", 1, "--threshold", "25%")

SUITE = """
from runner import operator

def case(name, stmt):
    def function(draw):
        draw.tensor("x", shape=[1000], contiguous=True, values="random")
        return stmt
    return operator("torch", name=name)(function)

operators = [
    case("slower_kernel", "torch.cuda._sleep(2_000_000 * (1 + new))"),
    case("slower_launch", "[x.shape for _ in range(1000 * new)]; x + 1"),
    case("more_kernels", "[x.sin() for _ in range(8 * new)]; x + 1"),
    case("synchronises", "x.sum().item()"),
    case("in_place", "assert x[0] < 1; x.add_(1)"),
    case("cuda_error", "x[(x * 0).long() + new * 10**6].sum().item()"),
    case("out_of_memory", "x.new_empty(1 + new * 2**45)"),
]
"""


def test_kernels_launches_and_failures_are_told_apart(e2e, tmp_path):
    (tmp_path / "suite.py").write_text(SUITE)
    sides = ("--ref-setup", "new = 0", "--new-setup", "new = 1")
    ran = e2e(*ON_GPU, *sides, "--suite", tmp_path / "suite.py", "--cases", 1)
    cases = {each["op"]: each for each in ran.cases}
    assert ran.status == 1

    kernel = cases["slower_kernel"]
    assert kernel["verdict"] == "slower"
    assert kernel["ratio"] == pytest.approx(2, rel=0.1)
    assert kernel["device_ratio"] == pytest.approx(2, rel=0.05)
    assert kernel["ref_host_seconds"] < kernel["ref_seconds"] / 5

    launch = cases["slower_launch"]
    assert launch["verdict"] == "slower"
    assert launch["new_host_seconds"] > 2 * launch["ref_host_seconds"]
    assert launch["device_ratio"] < 1.5

    [finding] = [each for each in ran.report["findings"] if each["op"] == "more_kernels"]
    assert any(each.startswith("kernels only on new") for each in finding["causes"])
    subprocess.run([PYTHON, ran.folder / finding["reproducer"]], check=True)

    assert cases["synchronises"]["verdict"] == cases["in_place"]["verdict"] == "same"
    assert (cases["cuda_error"]["verdict"], cases["cuda_error"]["side"]) == ("failed", "new")
    assert "CUDA" in cases["cuda_error"]["reason"]
    assert "out of memory" in cases["out_of_memory"]["reason"]
    assert any(each.gpu for each in ran.measurements)
    assert all(r.clock_mhz and r.celsius for each in ran.measurements for r in each.gpu)
    assert "cache was warm" in ran.notes


def test_a_models_slower_kernel_is_found_by_its_time_on_the_gpu(tmp_path):
    (file := tmp_path / "net.py").write_text(
        "import os, torch\n"
        "def build(device):\n"
        "    x = torch.randn(4096, 4096, device=device)\n"
        "    sorts = int(os.environ.get('SORTS', 1))\n"
        "    return lambda: [(x @ x).relu(), *(x.sort() for _ in range(sorts))]\n"
    )
    ran = runner("model", *ON_GPU, "--new-var", "SORTS=6", "--out", tmp_path / "run", file)
    ran.folder = tmp_path / "run"
    found = ran.report["model"]
    first = found["parts"][0]
    assert (ran.status, first["op"], first["new_calls"]) == (1, "sort", 6)
    assert first["seconds"] == pytest.approx(found["new_seconds"] - found["ref_seconds"], rel=0.25)
    assert "waits for the GPU" in ran.notes
    assert '"device": "cuda"' in runner("report", ran.folder, "--format", "cases").out

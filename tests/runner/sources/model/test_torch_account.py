"""The account of a step, on real PyTorch."""

import json
import re
import subprocess

import pytest

from benchmarks.planting import planted_kernel
from tests.support import ROOT, needs_compiler, runner

pytestmark = pytest.mark.heavy

LOOKUP = """
import os
import torch

def build(device):
    table, layer = torch.nn.Embedding(50, 64), torch.nn.Linear(64, 64)
    layer.register_buffer("packed", torch.full([8], 31337, dtype=torch.int32))
    torch.nn.init.constant_(layer.weight, 0.0123456)
    tokens = torch.tensor([[7, 49, 0, 7] * 16] * 8)

    def step():
        x = layer(table(tokens)).tanh().transpose(0, 1)
        for _ in range(3):
            x = x.erfinv().tanh()
        torch.arange(40000).index_select(0, layer.packed)
        x.sum().backward()
        if os.environ.get("EXTRA"):
            torch.rand(300, 300).sort()

    return step
"""


@pytest.fixture
def torch_model(model, torch_python):
    return lambda code, *options, **more: model(code, *options, python=torch_python, **more)


def test_a_slower_kernel_is_named_and_its_workload_can_be_kept(model, torch_python, tmp_path, e2e):
    slowed = planted_kernel(torch_python, tmp_path / "slowed", "erfinv.default", 0.003)
    ran = model(LOOKUP, "--new", slowed, "--keep-indices", python=torch_python)
    found = ran.report["model"]
    first = found["parts"][0]
    assert (ran.status, first["op"], first["calls"], first["replayed"]) == (1, "erfinv", 6, True)
    assert first["low"] < first["seconds"] == pytest.approx(0.018, rel=0.3)
    total = sum(each["seconds"] for each in found["parts"]) + found["unexplained_seconds"]
    assert total == pytest.approx(found["new_seconds"] - found["ref_seconds"])
    assert "mostly in erfinv" in " ".join(ran.out.split())
    script = ran.folder / first["reproducer"]
    assert b"us per call" in subprocess.check_output([torch_python, script])

    text = runner("report", ran.folder, "--format", "cases").out
    lines = [json.loads(each) for each in text.splitlines()]
    [erfinv], [lookup] = ([e for e in lines if e["op"] == op] for op in ("erfinv", "embedding"))
    assert (erfinv["weight"], erfinv["inputs"][0]["strides"]) == (6, [64, 4096, 1])
    assert erfinv["inputs"][0]["bounds"] == [-0.25, 0.25]  # The values reach 0.2 either way.
    indices = lookup["inputs"][1]
    assert indices["name"] == "indices" and "stored" in indices
    stored = {each["op"] for each in lines for x in each["inputs"] if "stored" in x}
    assert stored == {"embedding", "embedding_dense_backward"}
    assert "0123" not in text and str(tmp_path) not in text

    (kept := tmp_path / "workload.jsonl").write_text(text)
    sides = ("--ref", torch_python, "--new", slowed)
    again = e2e(*sides, "--cases-from", kept, "--threshold", "90%", out=tmp_path / "again")
    assert "erfinv" in {each["op"] for each in again.report["findings"]}
    assert not {"failed", "skipped"} & set(again.verdicts)
    assert "By their weights" in again.out
    [case] = [each for each in again.run.cases.values() if each.op == "embedding"]
    assert case.inputs[1].stored.array(512).tolist() == [7, 49, 0, 7] * 128


def test_calls_of_one_side_are_shown(torch_model):
    ran = torch_model(LOOKUP, "--new-var", "EXTRA=1")
    first = ran.report["model"]["parts"][0]
    assert (first["op"], first["ref_calls"], first["new_calls"]) == ("sort", 0, 1)
    assert "only on new: " in ran.out and "sort x1" in ran.out


def test_python_around_an_operator_is_not_the_operators_fault(torch_model):
    setup = """
import time
linear = F.linear
def checked_linear(*args):
    time.sleep(0.03)
    return linear(*args)
F.linear = checked_linear
torch.set_float32_matmul_precision("high")
"""
    code = (ROOT / "examples" / "transformer.py").read_text().replace("range(4)", "range(1)")
    found = torch_model(code, "--new-setup", setup, "--new-var", "X=1").report["model"]
    assert found["verdict"] == "slower"
    assert sum(each["seconds"] for each in found["parts"]) < 0.05 * found["unexplained_seconds"]
    suspects = "\n".join(found["suspects"])
    assert "function checked_linear" in suspects and "outside operators" in suspects
    assert "float32 matmul precision: highest on ref, high on new" in suspects


@needs_compiler
def test_eager_against_compiled_tells_of_graph_breaks_and_recompilations(torch_model):
    code = """
    import itertools, time
    import torch

    def inner(x):
        x = x.sin()
        time.sleep(0.004 * torch.compiler.is_compiling())
        return x.cos()

    def build(device):
        sizes = itertools.cycle([3, 4, 5])
        return lambda f=inner: f(torch.ones(next(sizes)))
    """
    setup = "import train; f = torch.compile(train.inner, dynamic=False); "
    setup += "plain = step; step = lambda: plain(f)"
    found = torch_model(code, "--new-setup", setup).report["model"]
    assert found["verdict"] == "slower"
    assert {"op": "sin", "ref_calls": 1, "new_calls": 0} in found["differing_calls"]
    assert "compiled code" in [each["op"] for each in found["differing_calls"]]
    suspects = "\n".join(found["suspects"])
    assert "graph breaks in torch.compile: 0 on ref" in suspects
    assert "recompilations in torch.compile: 0 on ref" in suspects


def test_the_example_that_trains_is_the_same_as_itself(torch_model):
    ran = torch_model(ROOT / "examples" / "convnet.py")
    found = ran.report["model"]
    assert (ran.status, found["verdict"], found["parts"], found["suspects"]) == (0, "same", [], [])
    assert not found["differing_calls"] and not found["left_out"]
    assert "convolution_backward" in runner("report", ran.folder, "--format", "cases").out


def test_token_ids_and_labels_are_not_stored_and_their_operators_are_still_replayed(
    model, torch_python, tmp_path, e2e
):
    code = """
    import torch
    import torch.nn.functional as F

    def build(device):
        table, bags = torch.nn.Embedding(40000, 4), torch.nn.EmbeddingBag(40000, 4, mode="max")
        head, offsets = torch.nn.Linear(4, 1000), torch.tensor([0, 3])
        tokens, labels = torch.tensor([31337, 27182, 16180, 14142]), torch.tensor([977, -100] * 2)

        def step():
            x = table(tokens.view(2, 2)).view(4, 4).clone()
            x[tokens > 20000] = bags(tokens, offsets)
            F.cross_entropy(head(x), labels).backward()

        return step
    """
    slowed = planted_kernel(torch_python, tmp_path / "slowed", "embedding.default", 0.01)
    ran = model(code, "--new", slowed, python=torch_python)
    first = ran.report["model"]["parts"][0]
    assert (ran.status, first["op"], first["replayed"]) == (1, "embedding", True)
    workload = runner("report", ran.folder, "--format", "cases").out
    inputs = [x for line in workload.splitlines() for x in json.loads(line)["inputs"]]
    stored = {x["name"] for x in inputs if "stored" in x and x["dtype"] != "bool"}
    assert "offsets" in stored and stored <= {"offsets", "offset2bag", "bag_size"}
    scripts = "".join(script.read_text() for script in ran.folder.glob("repro/*"))
    assert not re.search(r"\b(3133[78]|27182|16180|14142|97[78])\b", json.dumps(inputs) + scripts)

    (kept := tmp_path / "workload.jsonl").write_text(workload)
    checked = e2e(
        "--ref", torch_python, "--new", torch_python, "--cases-from", kept, "--check-only"
    )
    assert [case["op"] for case in checked.cases if case["verdict"] in ("failed", "skipped")] == []


@pytest.mark.heavy
def test_a_wrong_gradient_is_a_mismatch(model, torch_python):
    code = """
    import os, torch

    def build(device):
        table, net = torch.nn.Embedding(9, 4, sparse=True), torch.nn.Linear(4, 4)
        if os.environ.get("WRONG"):
            net.weight.register_hook(lambda gradient: 2 * gradient)
        return lambda: net(table(torch.arange(9))).square().sum().backward()
    """
    ran = model(code, "--new-var", "WRONG=1", python=torch_python, threshold="900%")
    assert ran.status == 1
    assert "gives other answers" in ran.out
    assert "1 of 3 values" in ran.cases[0]["mismatch"]

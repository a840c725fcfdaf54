"""Findings from real runs: reproducers, causes and wrong answers."""

import re
import subprocess

import pytest

from benchmarks.planting import planted_pair
from tests.support import PYTHON, runner

ITSELF = ("--ref", PYTHON, "--threshold", "60%", "--max-numel", 3000)


def reproduce(python, ran, finding, *arguments):
    """What the finding's script prints."""
    script = ran.folder / finding["reproducer"]
    assert "runner" not in script.read_text()
    return subprocess.check_output([python, script, *arguments], text=True, cwd="/")


def microseconds(python, ran, finding, *arguments):
    return float(re.search(r"([\d.]+) us per call", reproduce(python, ran, finding, *arguments))[1])


def reproduced_ratio(python, ran, finding):
    ref, new = (microseconds(python, ran, finding, side) for side in ("ref", "new"))
    return new / ref


@pytest.mark.heavy
def test_a_finding_can_be_reproduced_measured_again_and_kept(e2e, tmp_path):
    sides = planted_pair(PYTHON, tmp_path, {"numpy.cumsum": (5.0, "x.dtype == 'int32'")})
    ran = e2e(*sides, "--op", "cumsum", "--cases", 24, "--max-numel", 3000, "--threshold", "60%")
    [finding] = ran.report["findings"]
    assert (finding["kind"], finding["rule"], len(finding["cases"])) == ("slower", "int32", 6)
    assert "np.cumsum(x, axis=dim) is" in ran.out.splitlines()[0]
    assert "held on 12 of 12 new cases" in ran.out
    assert len(ran.cases) == 24
    assert all((ran.folder / each).exists() for each in ("report.md", "report.html"))
    assert microseconds(sides[3], ran, finding) > 2 * microseconds(sides[1], ran, finding)

    again = runner("again", ran.folder, finding["cases"][0][:8], "--out", tmp_path / "again")
    again.folder = tmp_path / "again"
    assert (again.status, [each["id"] for each in again.cases]) == (1, finding["cases"][:1])
    assert runner("again", ran.folder, "zzz").refused(2, "no cases whose id")

    kept = tmp_path / "kept.jsonl"
    runner("report", ran.folder, "--format", "cases", "--finding", 1, "--output", kept)
    fixed = e2e("--ref", sides[1], "--new", sides[1], "--cases-from", kept, "--threshold", "60%")
    assert (fixed.status, [each["id"] for each in fixed.cases]) == (0, finding["cases"])


@pytest.mark.heavy
def test_more_memory_is_named_as_a_cause(e2e):
    statements = ("--stmt", "np.sum(x)", "--new-stmt", "np.sum(np.tile(x, 8)[: len(x)])")
    ran = e2e(*ITSELF, *statements, "--shape", 100_000, "--cases", 1)
    [finding] = ran.report["findings"]
    assert any(each.startswith("peak memory") for each in finding["causes"])
    assert reproduced_ratio(PYTHON, ran, finding) > 1.3


@pytest.mark.heavy
def test_operators_that_run_on_one_side_only_are_named(e2e, torch_python):
    statements = ("--stmt", "torch.sum(x)", "--new-stmt", "torch.sum(x.neg().neg().neg().neg())")
    options = ("--cases", 1, "--dtype", "bfloat16", "--max-numel", 3000, "--no-hunt")
    ran = e2e("--ref", torch_python, *statements, *options)
    [finding] = ran.report["findings"]
    assert any(
        each.startswith("operators only on new") and "neg x4" in each for each in finding["causes"]
    )
    assert reproduced_ratio(torch_python, ran, finding) > 1.3


@pytest.mark.parametrize(
    ("ref", "new"),
    [
        ("np.negative(x)", "np.negative(x) if x.itemsize == 4 else np.positive(x)"),
        ("np.negative(x, out=x); x *= 1", "np.negative(x, out=x); x *= x.itemsize / 4"),
    ],
)
@pytest.mark.heavy
def test_a_wrong_answer_is_a_regression(e2e, ref, new):
    ran = e2e(*ITSELF, "--stmt", ref, "--new-stmt", new, "--cases", 12, "--threshold", "300%")
    [finding] = ran.report["findings"]
    assert (ran.status, finding["kind"], finding["rule"]) == (1, "mismatch", "float64")
    assert "values of the output differ" in ran.out
    right, again, wrong = (reproduce(PYTHON, ran, finding, s) for s in ("ref", "ref", "new"))
    assert right == again != wrong


HARMLESS = """
from runner import operator

def harmless(name, stmt):
    @operator("numpy", name=name, dtypes=["float32", "float64"], setup="import time")
    def statement(draw):
        x = draw.tensor("x")
        return stmt.replace("DIM", str(draw.dim(x))) if "DIM" in stmt else stmt
    return statement

a = harmless("ties", "np.argsort(x, DIM, 'heapsort' if new else 'stable')")
b = harmless("reordered", "np.cumsum(x)[-1] if new else np.sum(x)")
c = harmless("drawn", "x + np.random.default_rng().random()")
d = harmless("erratic", "np.add(x, time.time() % 1e-3 * 1e6)")
"""


@pytest.mark.heavy
def test_ties_reordered_sums_and_random_results_are_no_mismatch(e2e, tmp_path):
    (tmp_path / "suite.py").write_text(HARMLESS)
    sides = ("--ref-setup", "new = False", "--new-setup", "new = True")
    options = ("--suite", tmp_path / "suite.py", "--cases", 12, "--threshold", "100000%")
    ran = e2e(*ITSELF, *sides, *options)
    assert (ran.status, ran.report["findings"]) == (0, [])
    assert (len({each["op"] for each in ran.cases}), set(ran.verdicts)) == (4, {"same"})

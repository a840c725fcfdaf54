"""The catalogues as users meet them, and the exporter's own process."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from benchmarks.planting import layered, planted_pair, site_packages
from runner.settings import Settings
from runner.sources.catalogue.choice import Catalogues
from runner.sources.catalogue.store import Exporter
from runner.sources.fuzzed.suites import built_in
from runner.sources.selection import select
from tests.support import ITSELF, PYTHON, ROOT, runner

# Runs first in each Python that has its folder on PYTHONPATH.
CRASHING = """
import os, numpy
def sinc(x):
    os.abort()
sinc._implementation = sinc
numpy.sinc = sinc
"""


@pytest.mark.heavy
def test_a_name_that_only_torch_has_built_in_comes_from_the_catalogue_of_numpy(e2e):
    ran = e2e(*ITSELF, "--op", "unique", "--op", "argsort", "--cases", 2)
    assert {each.op for each in ran.run.cases.values() if each.call} == {"unique"}
    assert len(ran.verdicts) == 4 and "failed" not in ran.verdicts and not ran.run.coverage
    again = runner("again", ran.folder, *ran.run.cases, "--out", ran.folder / "again")
    again.folder = ran.folder / "again"
    assert again.run.cases.keys() == ran.run.cases.keys()


@pytest.mark.heavy
def test_a_crash_costs_only_its_entry_and_entries_are_exported_once(e2e, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(CRASHING)
    env = {"PYTHONPATH": str(tmp_path), "RUNNER_HOME": str(tmp_path / "home")}
    options = (*ITSELF, "--ref-var", f"PYTHONPATH={tmp_path}", "--all", "--op", "sin[ch]")
    first, second = (e2e(*options, "--cases", 1, env=env) for _ in range(2))
    assert "cataloguing" in first.err and "cataloguing" not in second.err
    assert [each.op for each in second.run.cases.values()] == ["sinh"]
    [left_out] = second.run.coverage.left_out
    assert left_out.op == "sinc" and "crashed (SIGABRT)" in left_out.reason


def test_a_misspelt_name_gets_a_suggestion(e2e):
    assert e2e(*ITSELF, "--op", "argsotr").refused(2, "did you mean argsort")


def test_the_listing_needs_an_environment():
    assert runner("ops", "--all").refused(2, "--env")
    assert {"name", "library", "dtypes", "backward"} == set(
        json.loads(runner("ops", "--format", "json").out)[0]
    )


@pytest.mark.heavy
def test_the_catalogue_of_numpy_has_every_ufunc_and_250_names():
    listed = json.loads(runner("ops", "--all", "--env", PYTHON, "--format", "json").out)
    names = {each["name"] for each in listed}
    assert {"hypot", "add.reduce", "maximum.accumulate", "negative.at", "fft.rfft"} < names
    assert len({each for each in names if "." not in each}) >= 250


@pytest.mark.heavy
def test_a_slowdown_in_a_catalogue_operator_is_hunted_to_its_dtype(e2e, tmp_path):
    runner("ops", "--all", "--env", PYTHON)  # The catalogue would pass over a wrapped function.
    sides = planted_pair(PYTHON, tmp_path, {"numpy.sinc": (3.0, "x.dtype == 'float64'")})
    dtypes = ("--dtype", "float32", "--dtype", "float64")
    options = ("--op", "sinc", "--cases", 8, "--max-numel", "8K", "--threshold", "50%")
    [finding] = e2e(*sides, *dtypes, *options).report["findings"]
    assert "dtype" in [each["feature"] for each in finding["conditions"]]


@pytest.mark.heavy
def test_entries_of_torch_run_large_and_backward_and_agree_with_themselves(e2e, torch_python):
    names = ["gather", "linalg.cholesky", "nn.functional.layer_norm", "randn", "div.*", "empty"]
    options = [each for name in names for each in ("--op", name)]
    sides = ("--ref", torch_python, "--new", torch_python, "--library", "torch")
    ran = e2e(*sides, "--all", *options, "--cases", 3, "--threshold", "90%")
    assert ran.status == 0 and not ran.run.failures and not ran.report["findings"]
    cases = ran.run.cases.values()
    assert len({each.op for each in cases if each.x.numel >= 5000}) == len(names) + 2
    assert {each.op for each in cases if each.mode == "backward"} >= set(names[:3])
    assert {each.op for each in cases if each.outputs.unspecified} == {"randn", "empty"}


def test_a_function_that_takes_out_has_a_variant_that_gives_it_one(e2e):
    names = "--op=cumsum.out", "--op=add.reduce.out", "--op=less.out", "--op=concatenate.out"
    ran = e2e(*ITSELF, "--all", *names, "--cases=1", "--check-only")
    cases = ran.run.cases.values()
    assert (ran.status, ran.verdicts) == (0, ["same"] * 4), ran.out
    assert all("out=" in case.stmt and case.elements > 1000 for case in cases)


@pytest.mark.heavy
def test_modules_and_optimizers_run_and_a_wrong_step_is_a_mismatch(e2e, torch_python):
    wrong = "torch.optim.SGD.step = lambda self: None"
    sides = "--ref", torch_python, "--new-setup", wrong, "--library=torch", "--threads=1"
    names = "--op=nn.BatchNorm1d", "--op=nn.Embedding", "--op=optim.Adam*.fused", "--op=optim.SGD"
    ran = e2e(*sides, "--all", *names, "--cases=3", "--max-numel=2000", "--check-only")
    assert {finding["op"] for finding in ran.report["findings"]} == {"optim.SGD"}, ran.out
    cases = ran.run.cases.values()
    assert len({case.op for case in cases}) == 5 and not ran.run.failures
    backward = [case for case in cases if case.mode == "backward"]
    assert len(backward) == 2 and all("*module.parameters()" in case.stmt for case in backward)


@pytest.mark.heavy
def test_the_catalogue_has_the_dtypes_of_a_card_that_it_cannot_see(torch_python):
    found = Exporter("torch", "torch", torch_python, dict(os.environ)).catalogue(["bmm"], print)
    assert "bfloat16" in found.entries["bmm"].cuda
    assert sum(name.startswith("nn.") and name[3].isupper() for name in found.names) >= 80


def test_a_torch_without_its_database_is_swept_with_the_built_in_suite():
    stand_in = {**os.environ, "PYTHONPATH": str(ROOT / "tests/stand_ins/packages")}
    found = Exporter("torch", "a stand-in", Path(PYTHON), stand_in).catalogue(["*"], print)
    warnings, sweep = [], select(Settings.of(all=True, library="torch"))
    sweep.add_catalogue(Catalogues(found), warnings.append)
    assert "ref has no catalogue" in warnings[0]
    assert list(sweep.operators) == [each for each in built_in() if each.library == "torch"]


def test_the_script_that_makes_the_limits_gives_a_row_of_the_table():
    script = ROOT / "scripts" / "catalogue_limits.py"
    row = subprocess.check_output([PYTHON, script, "numpy", "sinc"], text=True).split(",")
    assert row[:3] == ["sinc", "nd", "forward"] and 4 <= int(row[3]) <= 20


@pytest.mark.heavy
def test_a_sweep_goes_deep_only_where_changed_code_runs(e2e, tmp_path):
    sides = [layered(PYTHON, tmp_path / side) for side in ("ref", "new")]
    for python, repeats in zip(sides, (1, 6), strict=True):
        (site_packages(python) / "mine.py").write_text(
            "import numpy as np\nreal = np.sinc\n"
            f"def sinc(x):\n    return [real(x) for _ in range({repeats})][0]\nnp.sinc = sinc\n"
        )
    options = ("--all", "--op", "sin[ch]", "--cases", 5, "--max-numel", "8K", "--no-hunt")
    ran = e2e("--ref", sides[0], "--new", sides[1], "--setup", "import mine", *options)
    firsts = [(case.op, ran.run.measurements[id][0]) for id, case in ran.run.cases.items()]
    glances = {(op, taken.glance, taken.same_code) for op, taken in firsts}
    assert glances == {("sinc", True, False), ("sinh", True, True)}
    assert ran.status == 1 and "5 cases ran code that differs; 5 ran none" in ran.out
    assert ran.err.count("confirmed: np.sinc(x) is") == 1

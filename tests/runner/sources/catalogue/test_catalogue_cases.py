"""Cases from a few entries of this interpreter's own NumPy."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from runner.analysis.errors import UserError
from runner.analysis.runs.cases import Origin
from runner.analysis.runs.operator_names import stem
from runner.analysis.runs.records import LeftOut
from runner.settings import Settings
from runner.sides.input_bytes import input_bytes
from runner.sources.catalogue.choice import ADDED, REMOVED, Catalogues
from runner.sources.catalogue.limits import limited
from runner.sources.catalogue.store import Catalogue, Exporter
from runner.sources.fuzzed.api import DoesNotApply
from runner.sources.selection import select
from tests.support import PYTHON

NAMES = (
    "add", "add.at", "add.reduce", "arccosh", "concatenate", "empty_like", "linalg.cholesky",
    "linalg.solve", "matmul", "mean", "searchsorted", "take", "zeros",
)  # fmt: skip


@pytest.fixture(scope="module")
def catalogue(kept_environments):
    exporter = Exporter("numpy", "this one", Path(PYTHON), dict(os.environ))
    return exporter.catalogue([*NAMES, "acos"], print)


@pytest.fixture
def selected(catalogue):
    def make(*ops, new_names=catalogue.names, **settings):
        asked = Settings.of(library="numpy", all=True, ops=ops, **settings)
        entries = {e: catalogue.entries[e] for e in catalogue.entries if e in ops or not ops}
        found = Catalogues(Catalogue(catalogue.names, entries), new_names)
        sweep = select(asked)
        sweep.add_catalogue(found, print)
        return sweep

    return make


def result_of(case):
    names = (each.name for each in case.inputs)
    arrays = dict(zip(names, input_bytes(case).arrays(case), strict=True))
    return eval(case.stmt, {"np": np, **arrays}), arrays


@pytest.mark.parametrize("name", NAMES)
def test_every_drawn_case_runs(selected, name):
    cases = selected(name, cases=50, max_numel=3000).cases(["cpu"], print)
    assert len({each.id for each in cases}) == 50
    with np.errstate(invalid="raise"):
        for case in cases:
            result_of(case)


def test_a_sweep_takes_every_dtype_large_and_the_first_small_too(selected, catalogue):
    cases = selected("add").cases(["cpu"], print)
    assert [each.dtype for each in cases[:4]] == ["float32", "float32", "float64", "int64"]
    dtypes = {e for template in catalogue.entries["add"].templates for e in template.forward}
    assert {each.dtype for each in cases} == dtypes and len(cases) == len(dtypes) + 1 > 8
    assert [each.x.numel >= 10_000 for each in cases[:8]] == [True, False] + [True] * 6
    assert len(selected("linalg.cholesky").cases(["cpu"], print)) == 8


def test_a_slower_host_exports_the_same_catalogue(catalogue, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import time; real = time.thread_time; time.thread_time = lambda: 100 * real()"
    )
    monkeypatch.setenv("RUNNER_HOME", str(tmp_path))
    slow = Exporter("numpy", "slow", Path(PYTHON), {**os.environ, "PYTHONPATH": str(tmp_path)})
    names = ["linalg.solve", "matmul", "mean"]
    assert slow.catalogue(names, print).entries == {name: catalogue.entries[name] for name in names}


def test_a_costly_or_unknown_operator_gets_smaller_inputs(catalogue):
    def most(name, dtype):
        entry = limited("numpy", catalogue.entries[name])
        return min(template.forward[dtype] for template in entry.templates)

    assert most("matmul", "float16") < most("matmul", "float32") < most("add", "float32")
    entry = limited("numpy", replace(catalogue.entries["add"], name="novelty"))
    assert {n for template in entry.templates for n in template.forward.values()} == {4096}


def test_the_first_case_of_an_operator_is_ordinary(selected):
    for seed in range(10):
        x = selected("add", seed=seed, cases=1).cases(["cpu"], print)[0].x
        assert x.contiguous and x.values == "random"


def test_cases_cover_layouts_scalars_and_arguments(selected):
    adds = selected("add", cases=200).cases(["cpu"], print)
    assert {(each.x.layout, each.x.contiguous) for each in adds} == {
        ("row-major", True),
        ("row-major", False),
        ("permuted", False),
    }
    assert {"scalar,scalar", "nd,nd", "nd", "2d,1d"} == {each.args["form"] for each in adds}
    assert {each.args["axis"] for each in selected("mean").cases(["cpu"], print)} == {None, 0, -1}


def test_indices_reach_over_the_whole_input_and_sorted_inputs_are_sorted(selected):
    _, arrays = result_of(selected("add.at").cases(["cpu"], print)[0])
    assert 0.9 * len(arrays["x"]) < arrays["indices"].max() < len(arrays["x"])
    _, arrays = result_of(selected("searchsorted").cases(["cpu"], print)[0])
    assert (np.diff(arrays["x"]) >= 0).all()


def test_only_outputs_that_may_differ_are_declared_so(selected):
    cases = selected().cases(["cpu"], print)
    assert {each.op for each in cases if each.outputs.unspecified} == {"empty_like"}


@pytest.mark.parametrize("name", NAMES)
def test_a_case_is_drawn_again_from_its_parameters_as_a_hunt_does(selected, name):
    [fuzzer] = selected(name).fuzzers(["cpu"])
    for case in map(fuzzer.case, range(60)):
        assert fuzzer.build(case.seed, case.params(), Origin.DRAWN) == case


def test_a_fixed_parameter_is_honoured_or_refused(selected):
    [fuzzer] = selected("linalg.cholesky").fuzzers(["cpu"])
    fixed = {"dtype": "float64", "threads": 1}
    assert fuzzer.build(0, fixed | {"shape": (9, 9)}, Origin.DRAWN).x.shape == (9, 9)
    for unfit in ({"shape": (9, 8)}, {"values": "constant"}, {"dtype": "float16"}):
        with pytest.raises(DoesNotApply):
            fuzzer.build(0, fixed | unfit, Origin.DRAWN)


def test_coverage_says_what_was_added_removed_or_cannot_be_drawn(selected, catalogue):
    new_names = (*(each for each in catalogue.names if stem(each) != "take"), "novelty")
    sweep = selected(new_names=new_names, dtypes=("int8",))
    coverage = sweep.coverage(sweep.cases(["cpu"], print))
    assert coverage.operators == len(NAMES) + 2
    assert {LeftOut("take", REMOVED), LeftOut("novelty", ADDED)} < set(coverage.left_out)
    reasons = {each.op: each.reason for each in coverage.left_out}
    assert "add" not in reasons
    assert "another name of arccos" in reasons["acos"] and "dtypes" in reasons["arccosh"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("arccsh", "did you mean arccosh"),
        ("cholesky", "did you mean linalg.cholesky"),
        ("np.take", "did you mean take"),
        ("acos", "another name of arccos"),
    ],
)
def test_a_name_that_gives_no_case_is_explained(selected, name, words):
    with pytest.raises(UserError, match=words):
        selected(name)


def test_variants_share_a_stem_and_the_functions_of_a_namespace_do_not():
    assert stem("div.trunc_rounding") == "div" and stem("add.reduce") == "add"
    assert stem("nn.functional.pad.reflect") == "nn.functional.pad"
    assert stem("linalg.svd") == "linalg.svd" and stem("linalg.pinv.hermitian") == "linalg.pinv"

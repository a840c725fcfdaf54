import os

import pytest

from runner.analysis.errors import UserError
from tests.analysis.external.workbook.result_files import aggregate, row, write
from tests.support import ROOT


@pytest.fixture
def of(tmp_path):
    return lambda rows, *flags: aggregate(tmp_path, write(tmp_path / "in.csv", rows), *flags)


def test_all_pools_the_models_and_adds_no_averages(of):
    ran = of([row("a", 4), row("b", 4), row("c", 1 / 16, suite="T"), row("d", None, suite="T")])
    assert ran.figure("average speedup (geo)") == {"custom": pytest.approx(1)}
    assert ran.figure("average export time") == {"custom": 2.5}
    assert ran.figure("pass rate") == {"custom": 0.5}
    assert ran.figure("benchmark duration") == {}
    assert "50.0%" in ran.out


def test_thresholds_and_buckets_include_their_edges(of):
    ran = of([row("a", 0.98, discrepancies_abs=0.1), row("b", 2, discrepancies_abs="inf")])
    for label in (
        "pass number",
        "accuracy number",
        "speedup in [-2%,0%[",
        "speedup in [100%,200%[",
    ):
        assert ran.figure(label) == {"custom": 1}


def test_a_configuration_counts_only_the_models_that_it_tried(of):
    ran = of([row("a"), row("b"), row("a", dtype="float16")])
    counts = {"custom dtype=default": 2, "custom dtype=float16": 1}
    assert ran.figure("number of models") == counts


def test_a_crash_counts_in_the_configuration_that_it_belongs_to(of):
    old = {"exporter": "old", "version_torch": "2.1", "model_attn_impl": "eager", "rtopt": "TRUE"}
    ran = of([row("a"), row("b", None), row("a", **old), row("b", None, exporter="old")])
    rates = {"custom version_torch=2.5": 0.5, "old version_torch=2.1": 0.5}
    assert ran.figure("pass rate") == rates


def test_a_version_splits_only_where_a_model_ran_under_two(of):
    assert of([row("a"), row("b", version_torch="2.6")]).figure("pass number") == {"custom": 2}
    rows = [row("a", version="3.1"), row("a", version="3.10")]
    assert len(of(rows).figure("pass number")) == 2
    assert of(rows, "--skip_keys=version").figure("pass number") == {"custom": 1}


def test_two_days_are_kept_apart_unless_the_latest_is_asked_for(of):
    rows = [row("a", None, DATE="2024-07-25"), row("a")]
    assert of(rows).figure("pass number") == {
        "custom DATE=2024-07-24": 1,
        "custom DATE=2024-07-25": 0,
    }
    assert of(rows, "--recent").figure("pass number") == {"custom": 0}


def test_of_two_runs_on_one_day_the_newer_file_wins(tmp_path):
    newer, older = (
        write(tmp_path / "a.csv", [row("m", 2)]),
        write(tmp_path / "b.csv", [row("m", 3)]),
    )
    os.utime(older, (10**9, 10**9))
    ran = aggregate(tmp_path, newer, older)
    assert ran.figure("average speedup (geo)") == {"custom": pytest.approx(2)}
    assert "left out 1 row: repeated" in ran.err


def test_earlier_steps_are_dropped_and_failures_kept(of):
    steps = [row("a", None, STEP="export"), row("a", STEP="last"), row("b", STEP="last")]
    failures = [row("c", None), row("d", None, STEP="export", ERR_export="no")]
    ran = of([*steps, row("b", None), *failures, row("", 2)])
    assert ran.figure("pass rate") == {"custom": 0.5}
    assert "4 of 7 rows used" in ran.out
    assert "no model_name" in ran.err


def test_other_exporters_are_references(of):
    lazy = {"time_warmup_first_iteration": 10}
    others = [row("a", 2, exporter="script", **lazy), row("a", 8, exporter="inductor", **lazy)]
    ran = of([row("a", 3, **lazy), *others, row("a", None, exporter="export")])
    assert ran.figure("number of models equal or faster than torch.script")["custom"] == 1
    assert ran.figure("number of models equal or faster than inductor")["custom"] == 0
    assert ran.figure("speedup/script in [20%,100%[")["custom"] == 1
    assert ran.figure("number of failures for torch.export.export")["custom"] == 1
    assert ran.figure("total export time") == {"custom": 2.5, "inductor": 12.5, "script": 2.5}


def test_two_spellings_of_a_suite_are_pointed_out(of):
    assert "suite is spelled S and s" in of([row("a"), row("b", suite="s")]).err


def test_each_gpu_counts_once(of):
    memory = {f"memory_gpu{n}_{k}": v for n in (0, 1) for k, v in (("begin", 1), ("peak", 4))}
    label = "average GPU delta peak (export) (nvidia-smi)"
    assert of([row("a", **memory)]).figure(label) == {"custom": 6 * 2**20}


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        (["--filter_in", "dynamic:0"], ["org/b", "c"]),
        (["--filter-in", "model_name:a;org/b/dynamic:True"], ["a"]),
        (["--filter_in", "device:cuda:0"], ["org/b"]),
        (["--filter_out", "model_name:org/b/speedup:3"], ["a"]),
    ],
)
def test_filters_match_as_people_mean_them(of, flags, kept):
    rows = [
        row("a", dynamic=1.0, device="cpu"),
        row("org/b", dynamic=0.0, device="cuda:0"),
        row("c", 3),
    ]
    assert {each["model_name"] for each in of(rows, *flags).sheet("MODELS")} == set(kept)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--filter_in", "suite:S/exportr:x"], "no column exportr; did you mean exporter"),
        (["--filter_in", "exporter:x"], "leaves no row; exporter is custom"),
        (["--filter_out", "model_name:HG"], "no built-in HG list"),
        (["--skip_keys", "verison"], "no column verison"),
        (["--exclude", "1"], "numbered 0 to 0"),
        (["missing.csv"], "missing.csv: no such file"),
    ],
)
def test_mistakes_are_errors(of, flags, message):
    with pytest.raises(UserError, match=message):
        of([row("a")], *flags)


def test_dynamo_results_join_accuracy_with_performance(tmp_path):
    stem = "inductor_huggingface_amp_inference_cuda"
    (tmp_path / f"{stem}_accuracy.csv").write_text(
        "dev,name,batch_size,accuracy\ncuda,a,1,pass\ncuda,b,1,fail_accuracy\ncuda,c,0,OOM\n"
    )
    (tmp_path / f"{stem}_performance.csv").write_text(
        "dev,name,batch_size,speedup,abs_latency\ncuda,a,8,2,5\ncuda,b,8,8,5\ncuda,c,0,0,0\n"
    )
    ran = aggregate(tmp_path, tmp_path / "*.csv")
    assert ran.figure("pass rate", "huggingface") == {"inductor": pytest.approx(1 / 3)}
    assert ran.figure("average speedup (geo)", "huggingface") == {"inductor": pytest.approx(4)}
    log = aggregate(tmp_path, ROOT / "tests" / "fixtures" / "logs" / "dynamo.log")
    assert any(each["ERR_FIRST"] for each in log.sheet("MODELS"))

"""Other people's real files, with their model-labelled answers. Skipped where they are absent."""

import json
import statistics
from collections import Counter

import pytest

from runner.analysis.external.readers.files import read_all
from tests.support import ROOT

SAMPLES = ROOT.parent / "shared" / "samples" / "logs"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text()) if SAMPLES.exists() else {}


def samples(*formats):
    return pytest.mark.parametrize(
        "name", [n for n, each in EXPECTED.items() if n[0] != "_" and each["format"] in formats]
    )


def read(name):
    reading = read_all([str(SAMPLES / name)])
    assert not reading.errors
    return reading.entries, EXPECTED[name]


@samples(
    "asv",
    "dynamo_csv",
    "dynamo_log",
    "google_benchmark",
    "pyperf",
    "pytest_benchmark",
    "tf_cnn_benchmarks",
)
def test_every_run_is_counted(name):
    entries, expected = read(name)
    counts = Counter(each.status for each in entries)
    assert not counts["unknown"]
    assert (counts["ok"], counts["failed"]) == (
        expected.get("completed", counts["ok"]),
        expected.get("failed", counts["failed"]),
    )


@samples("not_benchmark_logs")
def test_another_log_is_not_recognised(name):
    assert "no known format" in read_all([str(SAMPLES / name)]).errors[0]


@samples("dynamo_log")
def test_dynamo_logs(name):
    entries, expected = read(name)
    metrics = {
        "frame_time": "entire_frame_compile",
        "backend_time": "backend_compile",
        "graph_count": "unique_graphs",
        "op_count": "calls_captured",
    }
    words = {"crashed": "error", "failed_to_load": "model_fail_to_load"}
    by_name = {each.name: each for each in entries}
    assert len(entries) == len(expected["runs"])
    for run in expected["runs"]:
        entry = by_name[run["name"]]
        assert entry.details["result"] == words.get(run["status"], run["status"])
        assert entry.details["suite"] == expected.get("suite", entry.details["suite"])
        assert entry.details.get("exception", "").partition(":")[0] == run.get("root_cause", "")
        assert entry.details.get("place", "").endswith(run.get("at", ""))
        for key in run.keys() - {
            "name",
            "status",
            "root_cause",
            "at",
            "name_only_in_traceback_path",
        }:
            assert (entry.params.get(key) or entry.value(metrics.get(key, key))) == run[key], key


@samples("dynamo_csv")
def test_dynamo_csvs(name):
    entries, expected = read(name)
    assert len({each.line for each in entries}) == expected["rows"]
    for column, counts in expected.get("status_counts", {}).items():
        assert (
            Counter(
                e.details["result"] for e in entries if e.params.get("dtype", "accuracy") == column
            )
            == counts
        )
    for key, metric in (("speedup", "speedup"), ("abs_latency_ms", "abs_latency")):
        assert [each.value(metric) for each in entries if each.value(metric)] == expected.get(
            key, []
        )
    for column, cell in expected.get("first_row", {}).items():
        texts = {"dev": entries[0].params["device"], "name": entries[0].name}
        assert texts[column] == cell if column in texts else entries[0].value(column) == float(cell)


@samples("tf_cnn_benchmarks")
def test_tf_cnn_benchmarks(name):
    [entry], expected = read(name)
    [run] = expected["runs"]
    steps = entry.metrics.get("running mean per process")
    found = entry.params | entry.details | {
        "model": entry.name or None,
        "batch_global": entry.params["batch_size"],
        "step_lines": len(steps.values) if steps else 0,
        "total_images_per_sec": entry.value("images/sec"),
    }  # fmt: skip
    assert {key: found[key] for key in run if key != "failure"} == {
        k: v for k, v in run.items() if k != "failure"
    }
    assert ("X" in entry.params["flags"]) == expected["xla_compiled_line"]
    assert run.get("failure", " ").split(" ")[0].replace("incomplete:", "cut off") in (
        entry.reason or ""
    )


@samples("glow")
def test_glow(name):
    entries, expected = read(name)
    by_name = {each.name: each for each in entries}
    if "blocks" in expected:
        for own, headed in (("batch", True), ("latency", False)):
            blocks = [each["ms"] for each in expected["blocks"] if bool(each["heading"]) == headed]
            assert {k: m.values for k, m in by_name[own].metrics.items()} == {
                k: [b[k] for b in blocks] for k in blocks[0]
            }
    elif "durations_us" in expected:
        assert {each.name: each.value("duration") for each in entries} == expected["durations_us"]
    else:
        assert [m.values for m in by_name["Repro"].metrics.values()] == [
            expected[k] for k in ("total_ms", "avg_ms", "per_second")
        ]


@samples("asv")
def test_asv(name):
    entries, expected = read(name)
    found = {each.name: metric.values[0] for each in entries for metric in each.metrics.values()}
    assert found == expected.get("values", expected.get("seconds", {}))


@samples("google_benchmark")
def test_google_benchmark(name):
    entries, expected = read(name)
    assert {each.name: each.metrics["real_time"].values for each in entries} == expected[
        "real_time"
    ]
    assert {each.metrics["real_time"].unit for each in entries} == set(expected["time_unit"])


@samples("pyperf", "pytest_benchmark")
def test_python_harnesses(name):
    entries, expected = read(name)
    for entry in entries:
        times, wanted = entry.metrics["time"].values, expected["seconds"][entry.name]
        of_values = {
            "values": len(times),
            "mean": statistics.mean(times),
            "median": statistics.median(times),
        }
        found = (
            of_values if entry.producer == "pyperf" else {key: entry.value(key) for key in wanted}
        )
        assert found == pytest.approx(wanted)

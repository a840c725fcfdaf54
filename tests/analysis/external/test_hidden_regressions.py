"""Ordinary files in which a regression or a failure is easily missed."""

import json

import pytest

from runner.analysis.external.compare import match
from runner.analysis.external.readers.files import read_all
from tests.support import ROOT, runner

FILES = ROOT / "tests" / "fixtures" / "readers"


def entries(path):
    reading = read_all([str(FILES / path)])
    assert not reading.errors
    return reading.entries


def verdicts(compared):
    return {(each.entry.label, each.metric): each.verdict for each in compared.changes}


def regressed(compared):
    return [each.entry.label for each in compared.changes if each.regressed]


@pytest.fixture
def compare(tmp_path):
    """Each side is a file's text or value, or those of several files by name."""

    def written(side, files):
        files = files if isinstance(files, Files) else {"results": files}
        for name, content in files.items():
            (file := tmp_path / side / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        return entries(tmp_path / side)

    return lambda ref, new, **options: match(
        written("ref", ref), written("new", new), 0.05, **options
    )


class Files(dict):
    pass


@pytest.mark.parametrize(
    ("folder", "suffix", "labels"),
    [
        ("asv-all-fail", ".json", ["b.time_sort(10)", "b.time_sort(100)"]),
        ("dynamo-log-with-csv", ".log", ["vgg16 device=cpu mode=eval"]),
        ("dynamo-modes", "", ["resnet50 dtype=amp mode=train device=cuda batch_size=32"] * 2),
        ("asv-environments", "", ["b.time_sort python=3.11"]),
        ("asv-camel", ".json", ["b.Suite.TimeSort"]),
        ("dynamo-csv-thousands", ".csv", ["vgg16 device=cpu batch_size=64"]),
        ("dynamo-folder", "", []),
    ],
)
def test_just_what_regressed_is_reported(folder, suffix, labels):
    sides = [FILES / folder / f"{each}{suffix}" for each in ("ref", "new")]
    compared = match(*map(entries, sides), 0.05)
    assert regressed(compared) == labels
    assert "undecided" not in verdicts(compared).values()
    assert runner("compare", *sides).status == int(bool(labels))


def test_what_has_no_direction_is_named_and_is_not_the_same():
    sides = [entries(f"asv-camel/{each}.json") for each in ("ref", "new")]
    slower, tracked = match(*sides, 0.05).changes
    assert slower.ratio == pytest.approx(10)
    assert (tracked.verdict, "not compared" in tracked.reason) == ("skipped", True)


def test_the_workbook_reads_a_log_as_a_log_and_takes_no_infinite_speed_up(tmp_path):
    def workbook(file):
        return runner(
            "aggregate", tmp_path / "o.xlsx", FILES / file, "--save_raw", tmp_path / "raw"
        )

    assert workbook("dynamo-log-with-csv/new.log").status == 0
    header, *rows = (tmp_path / "raw").read_text().splitlines()
    assert [("alexnet" in e, "did not build" in e) for e in rows] == [(True, False), (False, True)]
    ran = workbook("aggregate-cells/inf.csv")
    assert ("infinite" in ran.err, "1.2" in ran.out, "inf" in ran.out) == (True, True, False), (
        header
    )


def outcome(each):
    return each.name, each.line, each.status, each.reason, each.params, each.metrics


@pytest.mark.parametrize("file", sorted(each.name for each in (FILES / "prefixes").iterdir()))
def test_a_prefixed_log_reads_as_the_plain_one(file):
    plain = entries(f"prefixes/{file.partition('-')[0]}-plain.log")
    assert list(map(outcome, entries(f"prefixes/{file}"))) == list(map(outcome, plain))
    assert [each.status for each in plain] in (["ok"], ["ok", "failed"])


def test_a_header_behind_an_unknown_prefix_is_not_ok(tmp_path):
    lines = (FILES / "prefixes" / "tf-plain.log").read_text().splitlines(True)
    (tmp_path / "log").write_text("".join(f"<odd> {each}" for each in lines))
    [entry] = entries(tmp_path / "log")
    assert (entry.status, "header" in entry.reason) == ("unknown", True)


@pytest.mark.parametrize(
    ("file", "metric", "values"),
    [
        ("gb-refused/nan.json", "real_time", [10, 20]),
        ("gb-refused/printed-first.json", "real_time", [10, 20]),
        ("gb-refused/results.csv", "real_time", [12.5]),
        ("other-formats/hyperfine.json", "time", [0.49]),
        ("other-formats/operator_benchmark.csv", "latency", [2.5]),
        ("dynamo-csv-thousands/semicolons.csv", "abs_latency", [1900.5]),
    ],
)
def test_a_file_is_read(file, metric, values):
    found = entries(file)
    assert [each.value(metric) for each in found] == values
    assert found[0].params.get("batch_size", 1024) == 1024


@pytest.mark.parametrize("cell", ['"1,900"', "1,900.5", "1.2.3"])
def test_a_number_with_two_readings_or_none_is_refused_by_name(tmp_path, cell):
    (tmp_path / "a.csv").write_text(f"dev,name,speedup,abs_latency\ncpu,vgg16,2,{cell}\n")
    [error] = read_all([str(tmp_path / "a.csv")]).errors
    assert cell.strip('"') in error or "must be quoted" in error


def google(*rows):
    return {"context": {}, "benchmarks": [{"run_type": "iteration", **each} for each in rows]}


@pytest.mark.parametrize("labels", [("a", "b", "c"), ("", "", "")])
def test_benchmarks_of_one_name_are_told_apart_by_family(compare, labels):
    def side(*times):
        return google(*(
            {"name": "BM", "family_index": n, "label": label, "real_time": time}
            for n, (label, time) in enumerate(zip(labels, times, strict=True))
        ))  # fmt: skip

    assert regressed(compare(side(1, 50, 900), side(2, 50, 900))) in (
        ["BM label=a"],
        ["BM occurrence=1"],
    )


def test_several_documents_in_one_file_are_all_read(compare):
    def side(time):
        one, other = google({"name": "A", "real_time": 1}), google({"name": "B", "real_time": time})
        return f"starting\n{json.dumps(one)}{json.dumps(other, indent=2)}\ndone, all of it\n"

    assert regressed(compare(side(1), side(2))) == ["B"]


def test_tensorflows_data_formats_are_not_repeats(compare):
    def side(*rates):
        run = (
            "TensorFlow: 2\nModel: a\nDevices: ['/gpu:0']\nData format: {}\ntotal images/sec: {}\n"
        )
        return "".join(map(run.format, ("NCHW", "NHWC"), rates))

    [label] = regressed(compare(side("1,000.0", 100), side("1,100.0", 50)))
    assert "data_format=NHWC" in label


def test_numbered_files_are_repeats_and_backends_are_not(compare):
    def side(word, **speedups):
        row = "dev,name,speedup\ncpu,a,{}\n".format
        return Files({
            f"{word}_{backend}_run{n}.csv": row(value + n / 1000)
            for backend, value in speedups.items() for n in range(3)
        })  # fmt: skip

    compared = compare(side("old", eager=1, inductor=3), side("new", eager=1, inductor=2))
    assert [(e.entry.params["file"], e.verdict, bool(e.interval)) for e in compared.changes] == [
        ("inductor", "slower", True),
        ("eager", "same", True),
    ]


def test_an_echoed_command_names_the_configuration_of_the_runs_after_it(compare):
    def side(*speedups):
        run = "+ python torchbench.py --performance --{} --inductor\ncuda eval a\n{}x\n"
        return "".join(map(run.format, ("amp", "float32"), speedups))

    assert regressed(compare(side(1.0, 3.0), side(0.8, 3.3))) == [
        "a dtype=amp device=cuda mode=eval"
    ]


def test_runs_that_nothing_tells_apart_are_pointed_out(compare):
    log = "".join(f"cuda eval a\n{each}x\n" for each in (1.0, 2.0, 4.0))
    assert "taken for repeats" in compare(log, log).notes[0]


def asv(machine, python, seconds):
    params = {"machine": machine, "python": python, "os": f"Linux {seconds}"}
    return {"commit_hash": "a", "params": params, "results": {"time_a": seconds}}


def test_machines_are_kept_apart_and_what_differs_between_the_sets_is_compared(compare):
    ref = Files({"one": asv("one", "3.11", 1), "two": asv("two", "3.11", 9)})
    compared = compare(ref, Files({"one": asv("one", "3.12", 2), "two": asv("two", "3.12", 8)}))
    assert regressed(compared) == ["time_a machine=one"]
    assert compared.notes == ["the sets differ in python: 3.11, 3.12"]


def pytest_benchmark(*names):
    return {"machine_info": {}, "benchmarks": [{"name": e, "stats": {"mean": 1}} for e in names]}


def hyperfine(code):
    return {"results": [{"command": "a", "mean": 1, "times": [1], "exit_codes": [code]}]}


def nvbench(seconds, skipped=False):
    data = [{"name": "value", "type": "float64", "value": str(seconds)}]
    summaries = None if skipped else [{"tag": "nv/cold/time/gpu/mean", "data": data}]
    axes = [{"name": "N", "type": "int64", "value": "8"}]
    state = {"device": 0, "axis_values": axes, "summaries": summaries, "is_skipped": skipped}
    return {"devices": [{"id": 0, "name": "A"}], "benchmarks": [{"name": "a", "states": [state]}]}


def operators(latency):
    return [
        {"test_name": "a", "run": e, "latency": t}
        for e, t in (("Forward", 9), ("Backward", latency))
    ]


def record(latency):
    metric = {"name": "latency", "unit": "us", "benchmark_values": [latency]}
    return [{"benchmark": {"name": "b"}, "model": {"name": "a"}, "metric": metric}]


GOOGLE_CSV = "name,iterations,real_time,cpu_time,time_unit,label,error_occurred,error_message\n"


@pytest.mark.parametrize(
    ("ref", "new", "verdict"),
    [
        (pytest_benchmark("a", "b"), pytest_benchmark("b"), "failed"),
        (hyperfine(0), hyperfine(1), "failed"),
        (hyperfine(0), hyperfine(None), "failed"),
        (nvbench(1e-5), nvbench(2e-5), "slower"),
        (nvbench(1e-5), nvbench(0, skipped=True), "failed"),
        (operators(1), operators(2), "slower"),
        (operators(1), operators(0), "failed"),
        (record(1), record(2), "slower"),
        (f'{GOOGLE_CSV}"a",9,1,1,us,,,', f'{GOOGLE_CSV}"a",9,2000,1000,ns,,,', "slower"),
        (f'{GOOGLE_CSV}"a",9,1,1,us,,,', f'{GOOGLE_CSV}"a",,,,,,true,"no memory"', "failed"),
        (asv("m", "3", 1), asv("m", "3", float("nan")), "failed"),
        ("cuda eval a\n1.5x\n", "cuda eval a\n", "failed"),
        ("cuda eval a\n1.5x\n", "cuda\xa0eval\xa0a\n1.0x\xa0\n", "slower"),
        ("name,speedup\na,1.5\n", "name,speedup\na,inf\n", "failed"),
        ("name,speedup,abs_latency\na,1,2\n", "name,speedup,abs_latency\na,1,nan\n", "failed"),
    ],
    ids=range(15),
)
def test_a_benchmark_that_slows_or_stops_is_a_regression_in_every_format(
    compare, ref, new, verdict
):
    [change] = [each for each in compare(ref, new).changes if each.regressed]
    assert (change.entry.name.removeprefix("time_"), change.verdict) == ("a", verdict)


@pytest.mark.parametrize(
    "name",
    [
        "gb-refused/results.csv",
        "other-formats/operator_benchmark.csv",
        "dynamo-csv-thousands/ref.csv",
    ],
)
@pytest.mark.parametrize(
    "saved",
    [lambda text: text.replace("\n", "\r"), "```csv\n{}```\n".format, "{},,,9\n".format],
    ids=["returns", "fenced", "a nameless row"],
)
def test_a_table_is_read_alike_however_it_was_saved(name, saved, tmp_path):
    (tmp_path / "saved.csv").write_text(saved((FILES / name).read_text()))
    found, plain = entries(tmp_path / "saved.csv"), entries(name)
    assert [(e.name, e.metrics) for e in found] == [(e.name, e.metrics) for e in plain]


@pytest.mark.parametrize("name", ["prefixes/tf-plain.log", "prefixes/dynamo-plain.log"])
def test_results_at_the_end_of_a_long_log_are_read_alike(name, tmp_path):
    (tmp_path / "long.log").write_text("é, and no more\n" * 250_000 + (FILES / name).read_text())
    found, plain = entries(tmp_path / "long.log"), entries(name)
    assert [(e.name, e.metrics, e.reason) for e in found] == [
        (e.name, e.metrics, e.reason) for e in plain
    ]


def test_a_benchmark_can_be_removed_on_purpose(compare):
    compared = compare(pytest_benchmark("a", "b"), pytest_benchmark("b"), allow_missing=True)
    assert (compared.gate.status(), [each.name for each in compared.only_in_ref]) == (0, ["a"])


def test_a_log_that_lost_its_results_is_no_side_file(compare, tmp_path):
    both = {"a.log": "cuda eval a\n1.0x\n", "notes.txt": "hello"}
    compare(Files(both | {"b.log": "cuda eval b\n1.0x\n"}), Files(both | {"b.log": "Killed\n"}))
    ran = runner("compare", tmp_path / "ref", tmp_path / "new")
    assert (ran.status, ran.err.count("error: ")) == (2, 1)

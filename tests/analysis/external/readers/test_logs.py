import csv
import gzip
import io
import json
import random
import re
from dataclasses import replace

import pytest

from runner.analysis.external import reports
from runner.analysis.external.readers import formats, stream
from runner.analysis.external.readers.files import read_all
from tests.support import ROOT, runner

LOGS = ROOT / "tests" / "fixtures" / "logs"
PYPERF = {
    "benchmarks": [{"metadata": {"name": "a"}, "runs": [{}, {"values": [1, 2]}]}],
    "version": "1.0",
}
TEXTS = {each.name: each.read_text() for each in sorted(LOGS.iterdir())} | {
    "pyperf.json": json.dumps(PYPERF, indent=1),
    "runs.csv": "dev,name,batch_size,speedup\ncuda,alexnet,8,1.25\n\n# late\ncuda,drq,0,0.0\n",
}


@pytest.fixture
def read(tmp_path):
    def reading(data):
        (tmp_path / "file").write_bytes(data.encode() if isinstance(data, str) else data)
        return read_all([str(tmp_path / "file")])

    return reading


def report(name, format):
    return reports.render(read_all([str(LOGS / name)]).entries, format, print)


def test_the_dynamo_csv_keeps_its_columns_and_blames_the_right_run():
    gist, *rows = csv.DictReader(io.StringIO(report("dynamo.log", "dynamo-csv")))
    assert ",".join(gist).startswith(
        "bench,name,result,component,context,explain,frame_time,backend_time,graph_count,"
    )
    assert gist["explain"] == "https://gist.github.com/someone/0123abcd"
    assert [(each["name"], each["result"], each["speedup"]) for each in rows] == [
        ("old_pass", "PASS", ""),
        ("", "FAIL TIMEOUT", ""),
        ("old_wrong", "FAIL ACCURACY", ""),
        ("org/new-1.5", "PASS", ""),
        ("crashes", "FAIL", ""),
        ("timed", "PASS", "1.55"),
        ("retimed", "PASS", "1.3"),
        ("novel", "UNKNOWN", ""),
        ("hangs", "FAIL TIMEOUT", ""),
    ]
    assert [rows[0][each] for each in ("bench", "frame_time", "backend_time", "op_count")] == [
        "timm_models",
        "6e-05",
        "",
        "12",
    ]
    crash = [rows[4][each] for each in ("component", "context", "explain", "frame_time")]
    assert crash == [
        "torch/_inductor/graph.py:41",
        "return lowering(node)",
        "torch._dynamo.exc.Unsupported: =SUM(A1) has no lowering",
        "3.5",
    ]
    assert rows[7]["status"] == "a_new_word"


def test_every_timing_and_counter_is_kept(read):
    entries = read(TEXTS["dynamo.log"]).entries
    assert [
        entries[0].value(each)
        for each in ("code_gen", "call_* op count", "Fake.dispatch", "Proxy.dispatch")
    ] == [2.5, 12, 7, 9]
    assert (entries[3].params, entries[3].line) == (
        {"device": "xpu", "mode": "eval", "tag": "dynamic"},
        11,
    )


def test_tf_flags_neither_leak_nor_vanish_and_gains_come_from_exact_figures(read):
    found = [
        (each.name, each.params["flags"], each.status) for each in read(TEXTS["tf.log"]).entries
    ]
    assert found == [
        ("vgg16", "XRF", "failed"),
        ("lenet", "R", "ok"),
        ("lenet", "", "ok"),
        ("lenet", "X", "ok"),
    ]
    absolute, relative = report("tf.log", "tf-tables").split("\n" * 6)
    assert "model batchsize=\t128X\t1024\t1024R\nlenet\t250\t1.0\t1.3\n" in absolute
    assert "lenet,na,0.00,21.15\n" in relative


def test_every_horovod_rank_prints_the_one_run(read):
    header = "TensorFlow: 2.1\nModel: lenet\nBatch size: 8 global\n"
    header += "Devices: ['horovod/gpu:0', 'horovod/gpu:1']\n"
    step = "1 images/sec: 5.0 +/- 0.0 (jitter = 0.0) 1.0\n"
    entries = read(
        2 * (2 * header + step + "total images/sec: 10.0\n" + step + "total images/sec: 10.1\n")
    ).entries
    assert [each.value("images/sec") for each in entries] == [10, 10]


def test_fai_pep_keys_gain_a_suffix_only_where_configurations_would_pool():
    records = json.loads(report("glow.log", "fai-pep"))
    found = {key: (each["unit"], each["values"]) for key, each in records.items() if key != "meta"}
    assert found.items() >= {
        "NET AddBench:runtime": ("second", [0.002, 0.004]),
        "SECONDARY AddBench:throughput": ("GB/s", [4, 2]),
        "SECONDARY GemmBench:throughput [8,8,8,1,5,1,1,CPU,Float32]": ("GFLOP/s", [10]),
        "SECONDARY GemmBench:throughput [8,8,8,1,5,1,1,CPU]": ("GOP/s", [20]),
        "NET load": ("ms", [3, 4]),
        "Avg inference duration": ("ms", [0.5]),
        "SECONDARY Card wall time p99": ("microsecond", [6]),
        "SECONDARY c2 net_runner inference": ("microsecond", [123]),
        "NET glow net_runner card batch p50": ("ms", [7.5]),
        "NET c2 vs glow abs error p50": ("scalar", [0.01]),
        "NET inference_e2e": ("microsecond", [15]),
        'SECONDARY say "hi"': ("microsecond", [8]),
    }.items()  # fmt: skip


@pytest.mark.parametrize("indent", [None, 2])
def test_a_reformatted_trace_is_read(read, indent):
    events = [{"name": "copy", "ph": "X", "dur": each} for each in (3, 4)]
    for document in (events, {"traceEvents": events}):
        [entry] = read(json.dumps(document, indent=indent)).entries
        assert entry.metrics["duration"].values == [3, 4]


def test_a_zero_filled_row_is_a_failure_and_no_measurement(read):
    assert [(e.status, e.value("speedup")) for e in read(TEXTS["runs.csv"]).entries] == [
        ("ok", 1.25),
        ("failed", None),
    ]
    assert (
        read("Results\nDev; Name ;Speedup\ncuda;alexnet;1,25\n").entries[0].value("speedup") == 1.25
    )


def prefixed(prefix):
    return lambda text: "".join(prefix + each for each in text.splitlines(True)).encode()


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize(
    "disguise",
    [
        prefixed("2024-02-29T10:01:47.6960089Z "),
        prefixed("[1,0]<stdout>:"),
        prefixed("build (3.12)\tRun it\t2024-02-29T10:01:47.6960089Z "),
        prefixed("2024-05-14T11:19:20.000000Z 01E "),
        prefixed("[2024-05-14T11:19:20.123Z] [trainer3]:"),
        prefixed("11:19:20  "),
        prefixed("\x1b_bk;t=1715685560000\x07"),
        prefixed("Tue May 14 11:19:20 2024[3]<stderr>:"),
        prefixed(" 7: "),
        lambda text: text.replace(" ", "\xa0").encode(),
        lambda text: text.replace(" ", "\xa0").encode("cp1252"),
        prefixed("\x1b[1;32m\x1b[0m"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode().replace(b"\n", b"\xff\n"),
        lambda text: text.encode("utf-16-le"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.encode() + bytes(5000),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_how_a_log_was_captured_changes_nothing(read, name, disguise):
    assert read(disguise(TEXTS[name])) == read(TEXTS[name])


@pytest.mark.parametrize("name", ["dynamo.log", "tf.log", "glow.log"])
def test_progress_bars_lost_indentation_and_the_size_of_a_piece_change_nothing(
    read, name, monkeypatch
):
    clean = read(TEXTS[name])
    assert read(re.sub(r"(?m)^ +", "", TEXTS[name])) == clean
    assert (
        read(re.sub(r"(?m)^(?=cuda|total|Bench)", " 10%|#  |\r100%|###|\r", TEXTS[name])) == clean
    )
    monkeypatch.setattr(stream, "_PIECE", 7)
    assert read(TEXTS[name].replace("\n", "\r\n")) == clean


def test_no_text_makes_a_reader_or_a_report_crash(read):
    rng = random.Random(0)
    words = [
        *re.findall(r"\w+|\W", "".join(TEXTS.values())),
        "9" * 5000,
        "1e999",
        "nan",
        "\0",
        "[" * 300,
    ]
    answered = 0
    for _ in range(400):
        parts = re.findall(r"\w+|\W", rng.choice(list(TEXTS.values())))
        for _ in range(rng.randint(1, 12)):
            at = rng.randrange(len(parts) + 1)
            parts[at : at + rng.choice([0, 1, 1, 30])] = rng.choices(words, k=rng.randint(0, 2))
        reading = read("".join(parts))
        json.loads(reports.render(reading.entries, "json", print), parse_constant=pytest.fail)
        answered += all(
            reports.render(reading.entries, each, print) for each in ("text", "csv", "markdown")
        )
    assert answered > 200


@pytest.mark.parametrize(
    "unit",
    [
        "1",
        " ",
        "a.",
        "STATS: |",
        "latency per ",
        "BenchResult,",
        '{"ph":',
        'TF_XLA_FLAGS="',
        "] ",
        "\r",
    ],
)
def test_a_very_long_line_is_got_past(read, unit):
    reading = read("cuda eval alexnet\n" + unit * (1_500_000 // len(unit)) + "\n1.5x\n")
    assert reading.entries[0].value("speedup") == 1.5


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("", "it is empty"),
        (b"\x7fELF\x02\x01\x01\0\0\0\xfe", "it is binary"),
        ("hello\n", "no known format"),
        (TEXTS["pyperf.json"][:-20], "cut off"),
        (gzip.compress(TEXTS["tf.log"].encode())[:-30], "cut off"),
        ('{"a":' * 200 + "1" + "}" * 200, "nested past the limit"),
        ("[" * 100_000, "nested past the limit"),
        ('{"context": {}, "benchmarks": [1]}', "does not follow its format"),
    ],
    ids=range(8),
)
def test_a_bad_file_gets_a_clear_message(read, data, words):
    assert words in read(data).errors[0]


def test_limits_are_enforced(read, monkeypatch):
    monkeypatch.setattr(formats, "LARGEST_DOCUMENT", 50)
    assert "past the limit" in read(TEXTS["pyperf.json"]).errors[0]
    monkeypatch.setattr(stream, "MOST_DECOMPRESSED", 10**6)
    assert "expands past the limit" in read(gzip.compress(b"noise\n" * 10**6)).errors[0]


def test_log_text_cannot_become_a_formula(read):
    [entry] = read("cuda eval alexnet\npass\n").entries
    for format in ("csv", "dynamo-csv"):
        rows = csv.reader(io.StringIO(reports.render([replace(entry, name="=1+1")], format, print)))
        assert "'=1+1" in list(rows)[1]


def test_the_command_reads_globs_and_a_pipe_and_names_what_it_cannot(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    ran = runner(
        "logs",
        LOGS / "d*.log",
        "-",
        tmp_path,
        "gone.log",
        "--format",
        "json",
        input=TEXTS["tf.log"],
    )
    assert ran.refused(
        2, "notes.txt: it is in no known format", "gone.log: no such file", "1 of 13 results"
    )
    assert {each["source"] for each in json.loads(ran.out)} == {str(LOGS / "dynamo.log"), "-"}
    assert runner("logs", LOGS / "tf.log", "--from", "glow").refused(2, "not in the glow format")
    assert "at torch/_inductor/graph.py:41" in runner("logs", LOGS).out

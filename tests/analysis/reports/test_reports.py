import csv
import io
import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from runner.analysis.errors import Exit
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.runs.cases import Case
from runner.analysis.runs.inputs import Input
from runner.analysis.runs.records import Failure
from runner.analysis.runs.run_folder import read_run
from runner.analysis.text import units
from tests.analysis.made_up import case, made_up_run
from tests.support import ROOT, runner

HOSTILE = "=HYPERLINK(1) <script>alert(1)</script> | `a` **b** [c](d) @someone \x1b[31m\x00"


@pytest.fixture
def summary(tmp_path):
    wide = Input("x", "complex128", (1024, 1023, 31, 2), (16, 2**18, 2**32, 2**40), "few_distinct")
    awkward = Case(
        "an_operator_with_a_long_name", "f(x)", (wide,), {"dim": 2, "mode": "nearest-exact"}
    )
    broken = Case(HOSTILE, HOSTILE, (wide,), {"mode": HOSTILE})
    ratios = [(case(n), 1.0) for n in range(40)] + [
        (case(n, dtype="int8"), 1.2 + n) for n in range(30)
    ]
    ratios += [(awkward, 400.0), (case(1, "sum"), 0.5), (broken, 1.0)]
    return Summary(made_up_run(tmp_path / "run", ratios, [Failure(broken.id, "new", HOSTILE)]))


def test_the_text_fits_100_columns_and_leads_its_rows_with_the_worst(summary):
    text = render(summary, "text")
    assert (
        max(len(line) for line in text.splitlines() if str(summary.run.folder) not in line) <= 100
    )
    assert (
        "31 slower (42%), 1 faster (1%), 40 same (55%), 0 undecided, 1 failed (1%), 0 skipped"
        in text
    )
    slower = text.partition("Slower,")[2].partition("\n\n")[0]
    changes = [float(each) for each in re.findall(r"^ *([\d.]+)x slower", slower, re.MULTILINE)]
    assert changes == sorted(changes, reverse=True)
    assert changes[0] == pytest.approx(400, rel=0.02)
    assert "\x1b" not in text


def test_json_keeps_its_contract(summary):
    report = json.loads(render(summary, "json"))
    assert (report["format"], report["complete"], len(report["cases"])) == (1, True, 73)
    named = {"op", "device", "kind", "rule", "ratio", "low", "high", "cases", "reproducer"}
    assert all(named <= set(each) for each in report["findings"])
    assert {each["kind"] for each in report["findings"]} == {"slower", "faster", "failed"}
    keys = {
        "id",
        "op",
        "stmt",
        "device",
        "verdict",
        "ratio",
        "low",
        "high",
        "ref_seconds",
        "new_seconds",
        "pairs",
    }
    params = {"dtype", "shape", "numel", "steps", "layout", "values", "threads"}
    assert all(keys <= set(each) and params <= set(each["params"]) for each in report["cases"])


def test_csv_has_every_case_and_no_formula(summary):
    rows = list(csv.DictReader(io.StringIO(render(summary, "csv"))))
    assert len(rows) == 73
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


@pytest.mark.parametrize(
    ("ratios", "failures", "status"),
    [
        ([1, 1, 1], ["ref", "both"], Exit.NOT_MEASURED),
        ([1, 1, 2], ["ref", "both"], Exit.REGRESSION),
        ([], [], Exit.NOT_MEASURED),
    ],
)
def test_half_of_the_cases_need_an_answer_unless_one_regressed(tmp_path, ratios, failures, status):
    extra = [Failure(case(n).id, side, "why") for n, side in enumerate(failures)]
    run = made_up_run(tmp_path, [(case(n), ratio) for n, ratio in enumerate(ratios)], extra)
    assert Summary(run).gate.status() is status


def test_a_report_goes_to_a_file_and_an_unknown_format_is_refused(summary, tmp_path):
    folder = summary.run.folder
    assert (
        runner("report", folder, "--format", "json", "--output", tmp_path / "out.json").status == 0
    )
    assert json.loads((tmp_path / "out.json").read_text())["complete"]
    assert runner("report", folder, "--format", "pdf").refused(2, "text")


def test_numbers_read_well():
    assert [units.seconds(each) for each in (2.5, 0.01234, 4e-7)] == ["2.50 s", "12.3 ms", "400 ns"]
    assert [units.count(each) for each in (9999, 65536, 999_999)] == ["9999", "65.5K", "1.00M"]
    changes = ["1.03x slower", "3.0x slower", "500x faster", "1.00x"]
    assert [units.change(each) for each in (1.031, 3, 0.002, 0.999)] == changes
    assert units.interval(0.25, 0.5) == "2.00x to 4.0x"
    assert units.interval(0.98, 1.03) == "1.02x faster to 1.03x slower"


def test_markdown_leads_with_findings_and_keeps_text_as_text(summary):
    markdown = render(summary, "markdown")
    assert markdown.startswith("### numpy 1.0 -\\> 2.0: 1 operator failing, 2 slower (worst: an_")
    page = MarkdownIt("commonmark").enable("table").render(markdown)
    assert "&lt;script&gt;alert(1)&lt;/script&gt; | `a` **b** [c](d)" in page
    outside_code = re.sub("<code>.*?</code>", "", page)
    assert not any(each in outside_code for each in ("<script", "<a ", "@someone"))
    assert markdown.isascii()
    assert "<table>" in page


def test_markdown_fits_in_a_github_comment(tmp_path):
    ratios = [(case(n, f"op{n}" + "é" * 280, args={"a": "*" * 400}), 2.0) for n in range(300)]
    markdown = render(Summary(made_up_run(tmp_path, ratios)), "markdown")
    assert len(markdown.encode()) < 65_536
    assert "**SLOWER" in markdown[:1000]
    assert markdown.count("<details>") == markdown.count("</details>")


def test_junit_maps_verdicts_and_stays_well_formed(summary):
    root = ElementTree.fromstring(render(summary, "junit"))
    assert "skipped" not in root.attrib  # As junit-10.xsd has it.
    assert all(len(suite.get("time").partition(".")[2]) <= 3 for suite in root)
    assert [root.get(each) for each in ("tests", "failures", "errors")] == ["73", "31", "1"]
    assert "<script>" in root.find(".//error").get("message")


def test_pytorch_records_have_what_the_uploader_needs(summary):
    records = json.loads(render(summary, "pytorch"))
    assert len(records) == 3 * 72
    for record in records:
        assert record["benchmark"]["name"] and record["model"]["name"]
        assert len(record["metric"]["benchmark_values"]) >= 3
        parts = (record[each]["extra_info"] for each in ("benchmark", "model", "metric"))
        assert all(isinstance(value, str) for part in parts for value in part.values())


def test_a_run_of_format_1_opens_whole():
    run = read_run(ROOT / "tests" / "fixtures" / "format-1")
    report = json.loads(render(Summary(run), "json"))
    assert [each["verdict"] for each in report["cases"]] == ["same", "slower", "failed"]
    assert [bool(each["reproducer"]) for each in report["findings"]] == [True, True]
    assert report["complete"]
    assert run.diagnoses


def test_long_names_that_differ_at_their_end_stay_apart_in_the_table_of_operators(tmp_path):
    names = [f"tests/benchmarks/test_algorithms.py::test_count[{size}]" for size in (10, 300)]
    ratios = [(Case(name, name, ()), 1.0) for name in names]
    text = render(Summary(made_up_run(tmp_path / "run", ratios)), "text")
    table = text.partition("over all cases")[2].partition("\n\n")[0]
    assert "::test_count[10]" in table and "::test_count[300]" in table

import csv
import re
import resource
import zipfile

import openpyxl
import pytest

from runner.analysis.errors import UserError
from runner.analysis.external.workbook import sources, xlsx
from tests.analysis.external.workbook.result_files import aggregate, row, table, write
from tests.support import runner

CLEAN = (
    "suite,model_name,exporter,DATE,speedup,discrepancies_abs,TIME_ITER\n"
    "Sé,a,custom,2024-07-24,1.25,1e-3,1234.5\nSé,b,custom,2024-07-24,0.5,inf,2\n"
)
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234").encode(),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "headers": CLEAN.replace("model_name", " Model Name ").replace("DATE", "Date").encode(),
    "title and gaps": ("Results, July\n\n" + CLEAN.replace("\n", "\n,,,,,,\n\n")).encode(),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"').encode(),
    "joined by cat": CLEAN.replace("\nSé,b", f"\n{CLEAN.splitlines()[0]}\nSé,b").encode(),
    **{
        each: CLEAN.replace("2024-07-24", each).encode()
        for each in ("24.07.2024", "7/24/24", "24/07/2024", "24-Jul-2024", "20240724", "45497")
    },
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_same_figures(form, tmp_path):
    (tmp_path / "in.csv").write_bytes(SAVED[form])
    ran = aggregate(tmp_path, tmp_path / "in.csv")
    found = {each["METRIC"]: each["Sé"] for each in ran.sheet("SUMMARY")}
    assert (found["date"], found["benchmark duration"]) == ("2024-07-24", 1236.5)
    assert found["average speedup (geo)"] == pytest.approx(0.625**0.5)
    assert (found["pass rate"], ran.err) == (0.5, "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("2024-07-24", "01/02/2024"), "01/02/2024 may have its day or its month"),
        (CLEAN.replace("1.25", '"1,25"'), "has both"),
        ("model_name;DATE;TIME_ITER\na;2024-07-24;1,234\n", "1,234 may have a decimal comma"),
        (CLEAN.replace("1.25", "1,25"), "line 2: 8 cells under 7 headers"),
        (CLEAN.replace("1.25", "1.25 s"), "line 2: speedup is '1.25 s'"),
        (CLEAN + 'S,"c', "line 4: it is cut off"),
        (CLEAN.replace("DATE", "day"), "it has no DATE"),
        ("", "it is empty"),
    ],
)
def test_what_cannot_be_read_one_way_is_named(text, message, tmp_path):
    (tmp_path / "in.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        aggregate(tmp_path, tmp_path / "in.csv")


def test_the_order_of_a_date_can_be_given(tmp_path):
    file = write(tmp_path / "in.csv", [row("a", DATE="01/02/2024")])
    assert aggregate(tmp_path, file, "--date-order", "dmy").figure("date") == {
        "custom": "2024-02-01"
    }


def test_archives_are_listed_and_every_file_is_accounted_for(tmp_path, monkeypatch):
    with zipfile.ZipFile(archive := tmp_path / "in.zip", "w") as file:
        file.writestr("in/a.csv", CLEAN + "Sé,c,cus")
        file.writestr("b.csv", CLEAN.replace("custom", "other"))
        file.writestr("c.csv", CLEAN + '"')
        file.writestr("notes.txt", "hello")
    listed = aggregate(tmp_path, archive, "--list")
    assert re.search(r"\n1 .*b\.csv.*exporter:\s+other", listed.out, re.DOTALL)
    assert not listed.book.exists()
    ran = aggregate(tmp_path, archive, "--exclude", "1", "--quiet", "1")
    assert ran.figure("number of models") == {"custom": 2}
    assert all(
        each in ran.err for each in ("notes.txt: it is no CSV", "a.csv is cut off", "c.csv, line 4")
    )
    monkeypatch.setattr(sources, "LARGEST_ARCHIVE", 100)
    with pytest.raises(UserError, match="past the limit for an archive"):
        aggregate(tmp_path, archive)


def test_text_stays_text_and_bad_cells_are_coloured(tmp_path):
    names = ["=1+1", "{=SUM(A1)}", "https://example.invalid", "<r><t>&</t></r>"]
    rows = [row(each, 0.5) for each in names] + [row("long", None, ERR_export="e" * 40_000)]
    raw = tmp_path / "raw.csv"
    ran = aggregate(tmp_path, write(tmp_path / "in.csv", rows), "--save_raw", raw)
    book = openpyxl.load_workbook(ran.book)
    cells = [cell for sheet in book for line in sheet.iter_rows() for cell in line]
    assert not any(each.data_type == "f" or each.hyperlink for each in cells)
    assert {each["model_name"].strip() for each in ran.sheet("MODELS")} == {*names, "long"}
    assert book.sheetnames[0] == "SUMMARY"
    assert all(each.freeze_panes and each.auto_filter.ref for each in book)
    assert book["speedup"]["C2"].fill.fgColor.rgb == "FFFFC7CE"
    assert "were cut" in ran.err
    assert "'=1+1" in raw.read_text()
    assert aggregate(tmp_path, raw).sheet("MODELS")[1]["model_name"] == "=1+1"


def test_what_does_not_fit_a_sheet_goes_on_in_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "MOST_ROWS", 3)
    monkeypatch.setattr(xlsx, "MOST_COLUMNS", 3)
    sheet = xlsx.Sheet("a/b" * 20, list("kxyz"), [[n, n, n, n] for n in range(3)])
    xlsx.write_workbook(tmp_path / "out.xlsx", [sheet], print)
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert [list(each.values)[-1] for each in book] == [(1, 1, 1), (1, 1), (2, 2, 2), (2, 2)]


def test_nothing_is_lost_to_a_failed_or_mistaken_write(tmp_path):
    file, book = write(tmp_path / "in.csv", [row("a")]), tmp_path / "out.xlsx"
    book.write_text("previous")
    full = runner(
        "aggregate",
        book,
        file,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert full.refused(3, "cannot write")
    assert book.read_text() == "previous"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["in.csv", "out.xlsx"]
    assert runner("aggregate", file, file).refused(2, "ends in .xlsx")
    with pytest.raises(UserError, match="would be overwritten"):
        aggregate(tmp_path, file, "--export_simple", file)


def test_a_baseline_gives_differences_and_names_the_models(tmp_path):
    old = [row("slow", 2), row("broke"), row("fixed", None), row("same"), row("gone"), row("wrong")]
    new = [row("slow", 1), row("broke", None), row("fixed"), row("same", 1.52), row("new")]
    new.append(row("wrong", discrepancies_abs=5))
    new = [each | {"version_torch": "2.6"} for each in (*new, row("same", exporter="other"))]
    base = tmp_path / "base.csv"
    aggregate(tmp_path, write(tmp_path / "old.csv", old), "--save-raw", base)
    ran = aggregate(tmp_path, write(tmp_path / "new.csv", new), "--baseline", base)
    changes = [
        (e["change"], e["model_name"])
        for e in ran.sheet("CHANGES")
        if e["configuration"] == "custom"
    ]
    assert changes == [
        ("broke", "broke"), ("inaccurate", "wrong"), ("slower", "slow"), ("fixed", "fixed"),
        ("new", "new"), ("gone", "gone"),
    ]  # fmt: skip
    assert ran.figure("pass number", sheet="SUMMARY_diff") == {"custom": -1}
    assert ran.figure("pass number", sheet="SUMMARY_base") == {"custom": 5}
    differences = {e["model_name"]: e["speedup"] for e in ran.sheet("MODELS_diff")}
    assert (differences["slow"], differences["new"]) == (-1, None)
    assert "1 broke, 1 inaccurate, 1 slower, 1 fixed" in ran.out


def test_side_files_keep_their_names(tmp_path):
    rows = [
        row("a", 0.5),
        row("b", 3, discrepancies_abs=1),
        row("c", None),
        row("d", None, time_latency_eager=1),
    ]
    rows += [row("a", 1, exporter="torch_script"), row("a", 0.1, exporter="../x")]
    flags = "--broken 1 --disc 0.5 --slow 0.9 --fast 2 --slow_script 0.9 --verbose 2 --no-recent"
    exports = ["--export_simple", tmp_path / "s.csv", "--export-correlations", tmp_path / "c.xlsx"]
    aggregate(tmp_path, write(tmp_path / "in.csv", rows), *flags.split(), *exports)
    models = {
        each.name[4:-5]: [(r["model_name"], r["configuration"]) for r in table(each, "MODELS")]
        for each in tmp_path.glob("out.*.xlsx")
    }
    assert models == {
        "broken.eager": [("c", "custom")],
        "broken.custom": [("d", "custom")],
        "disc.custom": [("b", "custom")],
        "fast.custom": [("b", "custom")],
        "slow.custom": [("a", "custom")],
        "slow..._x": [("a", "../x")],
        "slow_script.custom": [("a", "custom"), ("a", "torch_script")],
        "slow_script..._x": [("a", "../x"), ("a", "torch_script")],
    }
    assert (tmp_path / "out.xlsx.raw.csv").exists()
    wide = csv.DictReader((tmp_path / "s.exporter.csv").read_text().splitlines())
    assert next(r["custom"] for r in wide if r["METRIC"] == "number of models") == "4"
    assert table(tmp_path / "s.csv.xlsx", "speedup_script")[0]["speedup_script\ncustom"] == 0.5
    wins = {r["wins of"]: r["over\ncustom"] for r in table(tmp_path / "c.xlsx", "LATENCY")}
    assert wins == {"../x": 0, "custom": 0, "torch_script": 1}


def test_history_charts_old_exports_and_ours(tmp_path):
    (tmp_path / "e0.csv").write_text(
        "#order,METRIC,exporter,suite,value,dtype,dynamic,DATE\n"
        "0,date,custom,S,2024-07-01,float16,0.0,2024-07-01\n"
        "16,average speedup (geo),custom,S,1.0,float16,0.0,nan\n"
        "16,average speedup (geo),custom,T,1.0,float16,0.0,2024-07-01\n"
        "16,average speedup (geo),custom,All,2.0,,0.0,2024-07-01\n"
    )
    for day in (2, 3):
        rows = [row("a", day, DATE=f"2024-07-0{day}", dtype="float16", opt_patterns="default")]
        aggregate(
            tmp_path, write(tmp_path / "in.csv", rows), "--export_simple", tmp_path / f"e{day}.csv"
        )
    ran = aggregate(tmp_path, tmp_path / "e*.csv", "--history", "--pages", "speedup")
    lines = [
        [r[f"average speedup (geo)\n{s}\ncustom"] for r in ran.sheet("speedup")]
        for s in ("S", "All")
    ]
    assert lines == [pytest.approx([1, 2, 3]), pytest.approx([None, 2, 3])]
    assert openpyxl.load_workbook(ran.book).sheetnames == ["speedup", "custom"]
    assert sum("charts/chart" in each for each in zipfile.ZipFile(ran.book).namelist()) == 6

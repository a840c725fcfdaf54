"""The code of docs/extending.md, added to a copy of the package as the page says."""

import json
import re
import shlex
import shutil

import pytest

from runner.analysis.runs.run_folder import read_run
from runner.settings import Settings
from runner.sources.selection import select
from tests.support import PYTHON, ROOT, runner


def blocks(heading):
    """The code blocks of a section, in order."""
    page = (ROOT / "docs" / "extending.md").read_text()
    section = page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"^```\w*\n(.*?)^```", section, re.DOTALL | re.MULTILINE)


@pytest.fixture
def copy(tmp_path):
    """A folder in which `python -m runner` is a copy that a test may change."""
    shutil.copytree(ROOT / "runner", tmp_path / "copy" / "runner")
    return tmp_path / "copy"


@pytest.mark.heavy
def test_a_metric_is_one_new_file_and_one_line(copy, tmp_path):
    row, module, command = blocks("Add a metric")
    assert row.count("\n") == 1
    table = copy / "runner" / "analysis" / "runs" / "metrics.py"
    table.write_text(table.read_text().replace("\n    def __new__(", f"{row}\n    def __new__(", 1))
    (copy / "runner" / "meters" / "python_calls.py").write_text(module)

    run, extended = tmp_path / "run", {"env": {"PYTHONPATH": str(copy)}, "cwd": tmp_path}
    arguments = shlex.split(command.replace("ENV", PYTHON))[1:]
    ran = runner(*arguments, "--cases", 4, "--max-numel", 100, "--out", run, **extended)
    assert ran.status == 1 and "more Python calls" in ran.out, ran.out + ran.err
    report = json.loads(runner("report", run, "--format", "json", **extended).out)
    [finding] = report["findings"]
    assert (finding["metric"], finding["kind"]) == ("python-calls", "slower")
    assert all(case["new_count"] - case["ref_count"] in (49, 50) for case in report["cases"])
    assert "sys.setprofile" in (run / finding["reproducer"]).read_text()
    assert re.search(r"\.py, \d+ -> 5\d\n", ran.out), "the reproducer did not show the change"
    assert "more Python calls" in (run / "report.html").read_text()
    for format in ("markdown", "csv", "junit", "pytorch", "cases"):
        written = runner("report", run, "--format", format, **extended)
        assert re.search("python.calls", written.out, re.IGNORECASE), written.err

    assert runner("report", run).refused(2, "the metric 'python-calls'", "upgrade runner")


@pytest.mark.heavy
def test_a_source_is_one_new_file_and_one_line(copy, tmp_path):
    setting, module, command = blocks("Add a source")
    assert setting.count("\n") == 1
    table, last = copy / "runner" / "settings.py", "    carried: tuple[Case, ...] = ()\n"
    table.write_text(table.read_text().replace(last, last + setting))
    (copy / "runner" / "sources" / "lists.py").write_text(module)

    run, extended = tmp_path / "run", {"env": {"PYTHONPATH": str(copy)}, "cwd": tmp_path}
    arguments = shlex.split(command.replace("ENV", PYTHON))[1:]
    ran = runner(*arguments, "--out", run, **extended)
    assert ran.status == 1, ran.out + ran.err
    report = json.loads(runner("report", run, "--format", "json").out)
    [finding] = report["findings"]
    [condition] = finding["conditions"]
    assert (finding["kind"], condition["feature"]) == ("slower", "length")
    assert 800 < condition["value"] < 1200
    assert finding["validation"]["held"] >= 9, "the hunt did not test the region"
    assert "sorted(items)" in (run / finding["reproducer"]).read_text()

    written = tmp_path / "cases.jsonl"
    written.write_text(runner("report", run, "--format", "cases").out)
    described = {case.id: case.features for case in read_run(run).cases.values()}
    for source in (run, written):
        cases = select(Settings.of(cases_from=str(source))).cases(["cpu"], print)
        assert cases and all(case.features == described[case.id] for case in cases)

    mixed = runner(*arguments, "--op", "sort", **extended)
    assert mixed.refused(2, "--lists chooses the cases, so it goes with no --op")

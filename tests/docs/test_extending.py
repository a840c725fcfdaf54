"""The code of docs/extending.md, added to a copy of the package as the page says."""

import json
import re
import shlex
import shutil

import pytest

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

import csv
import json

import pytest

from runner.analysis.errors import UserError
from tests.analysis.external.workbook.result_files import aggregate
from tests.support import ROOT

SAMPLES = ROOT.parent / "shared" / "samples" / "aggregate"
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the shared samples are absent")
LABELS = {
    "models": "number of models",
    "running": "number of running models",
    "accurate": "accuracy number",
    "passed": "pass number",
    "pass_rate": "pass rate",
    "geomean_speedup": "average speedup (geo)",
}


@pytest.mark.parametrize("skip_keys", [True, False])
@pytest.mark.parametrize(
    "name", ["three_suite_files", "recent", "inductor", "baseline2", "zip_2025"]
)
def test_every_expected_figure_is_met(name, skip_keys, tmp_path):
    expected = json.loads((SAMPLES / "expected.json").read_text())["sets"][name]
    flags = expected["flags"] if skip_keys or "--recent" in expected["flags"] else []
    files = [SAMPLES / each for each in expected["files"]]
    ran = aggregate(tmp_path, *files, *flags, "--export_simple", tmp_path / "s.csv")
    assert f"{expected['rows_kept']} of {expected['rows_read']} rows used" in ran.out
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    found = {(r["suite"], r["exporter"], r["opt_patterns"], r["METRIC"]): r["value"] for r in rows}
    assert len(found) == len(rows)
    for group in expected["groups"]:
        for figure, value in group["independent"].items():
            own = found[group["suite"], group["exporter"], group["opt_patterns"], LABELS[figure]]
            assert float(own) == pytest.approx(value, abs=1e-9)
    if name == "recent":
        duration = found["HuggingFace", "custom", "-", "benchmark duration"]
        assert float(duration) == pytest.approx(1213.8567190520116)


@pytest.mark.parametrize("file", sorted(SAMPLES.glob("**/*.csv")), ids=lambda each: each.name)
def test_every_sample_gives_a_workbook(file, tmp_path):
    if file.name.startswith("exo"):
        with pytest.raises(UserError, match="--history"):
            aggregate(tmp_path, file)
        [day] = aggregate(tmp_path, file, "--history").sheet("export number")
        assert day["pass number\nHuggingFace\ncustom"] == day["pass number\nAll\ncustom"] == 3
    else:
        assert min(aggregate(tmp_path, file).figure("number of models").values()) >= 1

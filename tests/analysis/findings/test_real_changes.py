"""Real changes, as `python -m benchmarks regions` recorded them: two runs with different seeds."""

import gzip
import itertools
import json

import pytest

from benchmarks.regions import COVERING, HOLDING, score
from runner.analysis.findings.conditions import are_apart
from runner.analysis.findings.find import Finder
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.codec import from_plain
from runner.analysis.runs.records import Measurement, Stage, Timings
from runner.analysis.runs.run import Run
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result
from runner.analysis.verdicts.standing import Ratio
from tests.analysis.made_up import manifest
from tests.support import ROOT

RECORDINGS = ROOT / "tests" / "fixtures" / "changes"


def result(case, verdict, ratio, seconds):
    times = Timings(1, [seconds]), Timings(1, [seconds * ratio])
    taken = [Measurement("", Stage.CONFIRM, "r", *times)] * 2
    return Result(from_plain(Case, case), Verdict(verdict), Ratio(ratio, ratio, ratio), taken)


@pytest.mark.parametrize("name", ["argsort", "sort", "clip", "square", "unique", "quantile", "std"])
def test_the_regions_of_one_run_hold_on_another(name):
    runs = json.loads(gzip.decompress((RECORDINGS / f"{name}.json.gz").read_bytes()))
    first, second = ([result(*row) for row in rows] for rows in runs)
    # The cases that tested the recorded regions would not be a fair test of others.
    first = [each for each in first if each.case.origin is not Origin.CHECK]
    findings = list(Finder(Run(RECORDINGS, manifest()), first).findings())
    regions = [each.conditions for each in findings if each.conditions is not None]
    assert 1 <= len(findings) <= 3
    assert all(are_apart(*each) for each in itertools.combinations(regions, 2))
    found = score(findings, second)
    assert found.held >= HOLDING * found.inside
    assert found.covered >= COVERING * found.large

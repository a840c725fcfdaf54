"""Rules and hunting, with made-up timings in place of workers."""

import collections
import itertools
import random

import pytest

from benchmarks.rules import OPERATOR, fresh_cases, random_rule, score
from runner.analysis.findings.conditions import are_apart
from runner.analysis.findings.cost import Cost
from runner.analysis.findings.finding import Kind, Validation
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.runs.cases import Origin
from runner.analysis.runs.regions import all_hold
from runner.analysis.runs.run_folder import create_run, read_run
from runner.explain.hunt import hunt
from runner.meters.tasks import open_tasks
from runner.settings import Settings
from runner.sources.selection import select
from tests.analysis.made_up import manifest, measurement


def hunted(folder, ratio_of, hunting=True, later=None, **settings):
    """`ratio_of` takes a case's features. `later` takes its place once the regions are stored."""
    source = select(Settings.of(**{"library": "numpy", "ops": (OPERATOR,), **settings}))
    rng = random.Random(0)
    with create_run(folder, manifest()) as writer:

        def measure(origin):
            truth = later if later and writer.run.regions else ratio_of
            while tasks := open_tasks(writer.run, origin):
                for task in tasks:
                    writer.append(measurement(task, truth(task.case.features), rng, 0.01))
            return True

        for case in source.cases(["cpu"], print):
            writer.append(case)
        measure(Origin.DRAWN)
        if hunting:
            hunt(writer, source.supplies(["cpu"]), measure)
    return Summary(writer.run)


@pytest.mark.heavy
def test_random_conditions_are_named(tmp_path):
    rng, population, passed = random.Random(0), fresh_cases(0), 0
    for seed in range(8):
        rule = random_rule(rng, population)
        summary = hunted(
            tmp_path / str(seed), lambda f, rule=rule: 1 + all_hold(rule, f) / 2, seed=seed
        )
        passed += score(rule, summary.findings, population).passes
    assert passed >= 7


def test_a_hunt_finds_the_boundary_and_stays_out_of_the_headline(tmp_path):
    def ratio_of(case):
        return 3 if case["values"] in ("sorted", "reversed") and case["numel"] >= 8192 else 1

    plain, summary = (
        hunted(tmp_path / "a", ratio_of, hunting=False),
        hunted(tmp_path / "b", ratio_of),
    )
    [finding] = summary.findings
    limits = {each.feature: each.value for each in finding.conditions}
    assert limits == {"values": ("reversed", "sorted"), "numel": pytest.approx(8192, rel=0.5)}
    assert finding.condition == f"{limits['numel']:,} elements or more, reversed or sorted values"
    assert finding.validation.held >= 11
    assert (finding.ratio.value, finding.others.value) == pytest.approx((3, 1), rel=0.02)
    assert finding.cost == Cost(None)
    assert finding.simplest.case.x.contiguous
    assert summary.hunted
    assert (summary.results, summary.operators) == (plain.results, plain.operators)


def test_several_classes_give_findings_that_cannot_overlap(tmp_path):
    def ratio_of(case):
        return {"int8": 4, "bool": 0.5}.get(case["dtype"], 1.15 if case["ndim"] == 1 else 1)

    worst, slight, gain = found = hunted(tmp_path, ratio_of, False, cases=200).findings
    assert [each.kind for each in found] == [Kind.SLOWER, Kind.SLOWER, Kind.FASTER]
    assert (worst.condition, gain.condition) == ("int8", "bool")
    assert slight.condition.endswith("1 dimension")
    assert slight.extent == pytest.approx((1.15, 1.15), rel=0.03)
    assert all(are_apart(a.conditions, b.conditions) for a, b in itertools.combinations(found, 2))


def test_a_change_everywhere_is_all_inputs_and_its_cost_is_told(tmp_path):
    [finding] = hunted(
        tmp_path, lambda f: 1 + 1 / (1 + f["numel"] / 100), False, max_numel=500
    ).findings
    assert finding.condition == "all inputs"
    assert finding.cost.fixed == pytest.approx(1e-6, rel=0.05)


def test_a_fixed_cost_is_told_apart_from_one_that_grows(tmp_path):
    def ratio_of(case):
        growing = case["dtype"] == "float64" and case["numel"] >= 30_000
        return 1 + 0.6 * growing + 3 / (1 + case["numel"] / 100)

    findings = hunted(tmp_path, ratio_of).findings
    [growing], [fixed] = ([e for e in findings if bool(e.cost.fixed) == f] for f in (False, True))
    assert {each.feature: each.value for each in growing.conditions} == {
        "dtype": ("float64",),
        "numel": pytest.approx(30_000, rel=0.4),
    }
    assert [(each.feature, each.test) for each in fixed.conditions] == [("numel", "<")]
    assert fixed.cost.fixed == pytest.approx(3e-6, rel=0.05)


def test_a_few_gains_within_a_slowdown_are_its_exceptions(tmp_path):
    odd = [each.case.features for each in hunted(tmp_path / "a", lambda _: 1).results[::29]]
    summary = hunted(tmp_path / "b", lambda case: 0.5 if case in odd else 3, False)
    [finding] = summary.findings
    assert (finding.condition, len(finding.exceptions)) == ("nearly all inputs", 4)
    assert "exceptions among these inputs: 4 cases faster" in render(summary, "text")


def test_a_slowdown_within_a_gain_is_never_hidden(tmp_path):
    lone = hunted(tmp_path / "a", lambda _: 1).results[40].case.features
    slower, _ = hunted(tmp_path / "b", lambda case: 2 if case == lone else 0.5, False).findings
    assert (slower.kind, slower.conditions, len(slower.results)) == (Kind.SLOWER, None, 1)


def test_a_region_that_new_cases_do_not_bear_out_is_no_rule(tmp_path):
    rng = random.Random(1)
    luck = collections.defaultdict(lambda: rng.random() < 0.3)

    def later(case):
        return 3 if case["dtype"] == "int8" and luck[str(case)] else 1

    summary = hunted(tmp_path, lambda f: 1 + 2 * (f["dtype"] == "int8"), later=later)
    [finding] = summary.findings
    assert (finding.conditions, finding.validation.tried) == (None, 12)
    assert finding.condition.startswith("some int8 inputs; such as")
    assert f"the best rule held on only {finding.validation.held} of 12" in render(summary, "text")


def test_a_region_that_failed_is_fitted_again_and_tested_on_other_cases(tmp_path, monkeypatch):
    monkeypatch.setattr("runner.explain.hunt._MOST_ROUNDS", 0)
    drawn = [e.case.features for e in hunted(tmp_path / "a", lambda _: 1, False, cases=4).results]

    def ratio_of(case):
        """The run's own few cases are all slower, so they suggest no condition."""
        return 3 if case["numel"] >= 1000 or case in drawn else 1

    summary = hunted(tmp_path / "b", ratio_of, cases=4)
    stored = read_run(tmp_path / "b").regions[OPERATOR, "cpu", "time"]
    finding = summary.findings[0]
    assert [each.feature for each in finding.conditions] in (["numel"], ["bytes"])
    checks = {each.case.id for each in summary.hunted}
    assert set(stored.spent) < checks
    assert finding.validation.tried == len(checks) - len(stored.spent)
    assert not finding.validation.failed


def test_each_region_is_tested_on_its_own_new_cases_and_stays_as_stored(tmp_path):
    summary = hunted(tmp_path, lambda case: {"int8": 4, "bool": 0.5}.get(case["dtype"], 1))
    assert [each.validation for each in summary.findings] == [Validation(12, 12)] * 2
    stored = read_run(tmp_path).regions[OPERATOR, "cpu", "time"].regions
    assert [each.conditions for each in stored] == [each.conditions for each in summary.findings]


def test_a_lone_case_is_a_finding_and_no_change_is_none(tmp_path):
    unchanged = hunted(tmp_path / "a", lambda _: 1)
    assert (unchanged.findings, unchanged.hunted) == ([], [])
    lone = unchanged.results[40].case.features
    [finding] = hunted(tmp_path / "b", lambda case: 1 + (case == lone), False).findings
    assert [each.case.features for each in finding.results] == [lone]

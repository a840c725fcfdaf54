"""Rules and hunting, with made-up timings in place of workers."""

import random

import pytest

from analysis.findings.features import features
from analysis.findings.finding import Kind
from analysis.reports.summary import Summary
from analysis.runs.cases import Origin
from analysis.runs.run_folder import create_run
from benchmarks.rules import OPERATOR, fresh_cases, random_rule, score
from runner.explain.hunt import hunt
from runner.settings import Settings
from runner.suites.selection import select
from runner.timing.policy import open_tasks
from tests.analysis.made_up import manifest, measurement


def hunted(folder, ratio_of, hunting=True, **settings):
    """`ratio_of` takes a case's features."""
    selection = select(Settings.of(**{"library": "numpy", "ops": (OPERATOR,), **settings}))
    rng = random.Random(0)
    with create_run(folder, manifest()) as writer:

        def measure(origin):
            while tasks := open_tasks(writer.run, origin):
                for task in tasks:
                    writer.append(measurement(task, ratio_of(features(task.case)), rng, 0.01))
            return True

        for case in selection.cases(["cpu"], print):
            writer.append(case)
        measure(Origin.DRAWN)
        if hunting:
            hunt(writer, selection.fuzzers(["cpu"]), measure)
    return Summary(writer.run)


@pytest.mark.heavy
def test_random_conditions_are_named(tmp_path):
    rng, population, passed = random.Random(0), fresh_cases(0), 0
    for seed in range(8):
        rule = random_rule(rng, population)
        summary = hunted(
            tmp_path / str(seed), lambda f, rule=rule: 1 + rule.holds(f) / 2, seed=seed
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
    patterns, size = finding.rule.terms
    assert str(patterns) == "values in {reversed, sorted}"
    assert 4096 <= size.limit <= 16384
    assert finding.agreement.agreeing == finding.agreement.fresh == 14
    assert (finding.ratio.value, finding.others.value) == pytest.approx((3, 1), rel=0.02)
    assert finding.cost == "grows with size"
    assert finding.simplest.case.x.contiguous
    assert summary.hunted
    assert (summary.results, summary.operators) == (plain.results, plain.operators)


def test_several_classes_give_several_findings(tmp_path):
    def ratio_of(case):
        return {"int8": 4, "bool": 0.5}.get(case["dtype"], 1.15 if case["ndim"] == 1 else 1)

    found = [
        (each.kind, each.condition)
        for each in hunted(tmp_path, ratio_of, False, cases=200).findings
    ]
    assert found[0] == (Kind.SLOWER, "dtype int8")
    assert (found[1][0], "ndim" in found[1][1]) == (Kind.SLOWER, True)
    assert found[2:] == [(Kind.FASTER, "dtype bool")]


def test_a_change_everywhere_is_all_inputs_and_its_cost_is_told(tmp_path):
    [finding] = hunted(
        tmp_path, lambda f: 1 + 1 / (1 + f["numel"] / 100), False, max_numel=500
    ).findings
    assert finding.condition == "all inputs"
    assert finding.cost.startswith("a fixed")


def test_a_change_nearly_everywhere_is_one_finding_with_its_exception(tmp_path):
    def ratio_of(case):
        return 1 if not case["contiguous"] and case["numel"] > 20_000 else 3

    [finding] = hunted(tmp_path, ratio_of, False, cases=192).findings
    assert finding.condition.startswith("all inputs except (numel >=")


def test_a_lone_case_is_a_finding_and_no_change_is_none(tmp_path):
    unchanged = hunted(tmp_path / "a", lambda _: 1)
    assert (unchanged.findings, unchanged.hunted) == ([], [])
    lone = features(unchanged.results[40].case)
    [finding] = hunted(tmp_path / "b", lambda case: 1 + (case == lone), False).findings
    assert [features(each.case) for each in finding.results] == [lone]

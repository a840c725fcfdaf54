"""Sweeps that judge a case by one glance, on made-up timings."""

import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.reports.headline import headline
from runner.analysis.runs.records import Coverage, End
from runner.analysis.runs.run import Run
from runner.meters.tasks import open_tasks
from tests.analysis.made_up import case, manifest, measurement

CASES = [case(number, f"op{op}") for op in range(40) for number in range(12)]


def swept(
    ratios=(), passes=99, noise=lambda _: 0.015, same_code=lambda _: False, seed=0, cases=CASES
):
    """Each measurement has a heavy-tailed error, of which its rounds show nothing."""
    run, rng = Run(Path("run"), manifest(all=True, threshold=0.2)), random.Random(seed)
    for record in (*cases, Coverage(40)):
        run.add(record)
    for _ in range(passes):
        if not (tasks := open_tasks(run)):
            break
        for task in tasks:
            error = rng.gauss(0, noise(task.case)) / (rng.gammavariate(1.5, 2) / 3) ** 0.5
            taken = measurement(task, dict(ratios).get(task.case.id, 1) * 2.718**error, rng)
            is_same = task.is_glance and same_code(task.case)
            run.add(replace(taken, adaptive=True, glance=task.is_glance, same_code=is_same))
    run.add(End(1.0, out_of_time=bool(open_tasks(run))))
    return Summary(run)


def test_one_pass_gives_each_operator_a_bound_and_more_passes_lower_it():
    first, last = (
        sorted(operator.bound for operator in swept(passes=passes).operators) for passes in (1, 99)
    )
    assert first[35] < 1.3 and last[20] < first[20] and last[-1] <= 1.2


@pytest.mark.parametrize("noise", [0.01, 0.05])
def test_the_interval_of_a_glance_holds_the_truth_19_times_in_20(noise):
    results = [own for seed in range(4) for own in swept((), 1, lambda _: noise, seed=seed).results]
    held = sum(result.ratio.low < 1 < result.ratio.high for result in results) / len(results)
    assert 0.935 < held < 0.99


@pytest.mark.parametrize("noise", [0.005, 0.1])
def test_operators_with_two_glances_each_learn_their_errors_from_each_other(noise):
    cases = [case(number, f"op{op}") for op in range(400) for number in range(2)]
    results = swept(passes=1, noise=lambda _: noise, cases=cases).results
    held = sum(result.ratio.low < 1 < result.ratio.high for result in results) / len(results)
    assert 0.93 < held < 0.99


def test_a_noisy_operator_widens_its_own_intervals_and_no_others():
    operators = swept(passes=1, noise=lambda own: 0.15 if own.op == "op0" else 0.01).operators
    noisy, *quiet = ([own.ratio.high / own.ratio.low for own in op.results] for op in operators)
    assert min(noisy) > 1.5 and sorted(map(max, quiet))[35] < 1.15


def test_cases_that_run_changed_code_get_a_second_pair_and_the_others_a_light_screen():
    summary = swept(same_code=lambda own: own.op != "op3")
    deep, light = (
        [len(own.measurements) for own in summary.results if (own.case.op == "op3") is wanted]
        for wanted in (True, False)
    )
    assert min(deep) >= 2 and min(light) == 1 and sum(light) < 1.1 * len(light)
    assert summary.gate.status() == 0 and max(own.bound for own in summary.operators) < 1.32
    assert 1.2 < json.loads(render(summary, "json"))["coverage"]["smallest_caught"] < 1.27
    assert "12 cases ran code that differs; 468 ran none" in render(summary, "text")


@pytest.mark.parametrize("seed", range(4))
def test_one_slow_case_is_confirmed_though_its_operator_and_its_code_look_unchanged(seed):
    summary = swept({CASES[17].id: 1.35}, same_code=lambda _: True, seed=seed)
    assert [own.case.id for own in summary.results if own.regressed] == [CASES[17].id]
    assert summary.gate.status() == 1


def test_a_short_budget_states_each_bound_but_none_beside_a_suspect():
    summary = swept({CASES[0].id: 1.17, CASES[12].id: 3, CASES[24].id: 3}, passes=1)
    summary = Summary(summary.run, [own for own in summary.results if own.case.op != "op2"])
    summary.findings, summary.suspects = [], []
    [bound] = [own.bound for own in summary.operators if own.op == "op0"]
    assert 1.2 < bound < 1.44 and "1 with no verdict" in headline(summary)
    assert "with no slowdown above 1." in headline(summary)
    assert all(own["bound"] for own in json.loads(render(summary, "json"))["operators"])


@pytest.mark.parametrize(("ratio", "most"), [(100, 2), (4, 3), (2, 4)])
def test_a_larger_change_takes_fewer_pairs(ratio, most):
    result = swept({CASES[0].id: ratio}).results[0]
    assert (result.verdict, len(result.measurements)) == ("slower", most)

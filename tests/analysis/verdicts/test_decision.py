"""The verdict rule's error rates, by seeded simulation."""

import math
import random

import numpy as np
import pytest

from benchmarks.simulation import Noise, has_alarm, simulate
from runner.analysis.runs.records import Stage
from runner.analysis.verdicts.decision import MAX_PAIRS, Verdict, judge
from runner.analysis.verdicts.posterior import Series
from runner.analysis.verdicts.replay import replay


@pytest.mark.heavy
def test_unchanged_cases_rarely_alarm_are_decided_and_have_true_intervals():
    unchanged = [simulate(seed, [0.0] * 100) for seed in range(150)]
    assert sum(map(has_alarm, unchanged)) <= 0.02 * len(unchanged)
    cases = [each for run in unchanged for each in run]
    assert np.mean([each.verdict is Verdict.UNDECIDED for each in cases]) <= 0.05
    assert np.mean([each.estimate.low <= 0 <= each.estimate.high for each in cases]) >= 0.9


@pytest.mark.heavy
def test_a_very_noisy_machine_gives_undecideds_and_not_alarms():
    noise = Noise(per_process=0.05, per_block=0.1, drift=0.05, per_pair=0.015, two_modes=0.2)
    runs = [simulate(seed, [0.0] * 100, noise) for seed in range(30)]
    assert sum(map(has_alarm, runs)) <= 1
    assert any(each.verdict is Verdict.UNDECIDED for each in runs[0])


@pytest.mark.parametrize(
    ("slowdown", "wanted"), [(0.1, 0.95), pytest.param(0.07, 0.8, marks=pytest.mark.heavy)]
)
def test_planted_slowdowns_are_caught(slowdown, wanted):
    planted = [
        each for seed in range(30) for each in simulate(seed, [slowdown] * 10 + [0.0] * 90)[:10]
    ]
    assert np.mean([each.verdict is Verdict.SLOWER for each in planted]) >= wanted


def test_a_case_near_the_threshold_gets_more_pairs_if_it_is_the_whole_answer():
    near = Series([(0.04 + 0.012 * (-1) ** n, 0.01) for n in range(6)], 6, adaptive=True)
    [alone], [beside, _] = judge([near], 0.05), judge([near, near], 0.05)
    assert alone.verdict is beside.verdict is Verdict.UNDECIDED
    assert alone.next_stage and not beside.next_stage


def test_pairs_are_spent_where_the_verdict_is_open():
    rng = random.Random(0)
    truths = [0.0] * 50 + [0.7, -0.7]

    def sampler(index, _):
        return truths[index] + rng.gauss(0, 0.005 if index else 0.5), 0.0

    judgements, series = replay(sampler, [None] * len(truths), 0.05)
    assert [each.verdict for each in judgements] == [
        "undecided",
        *49 * ["same"],
        "slower",
        "faster",
    ]
    noisy, *others = [len(each.samples) for each in series]
    assert (12 <= noisy <= MAX_PAIRS, others) == (True, [*49 * [2], 4, 4])


def test_the_pairs_that_raised_a_suspicion_cannot_confirm_it():
    samples = [(0.7 + 0.001 * each, 0.0) for each in range(8)]
    [screened], [confirmed] = (judge([Series(samples, count)], 0.05) for count in (8, 1))
    assert (screened.verdict, screened.next_stage) == (Verdict.UNDECIDED, Stage.CONFIRM)
    assert confirmed.verdict is Verdict.SLOWER


def test_one_measurement_decides_nothing_and_one_wild_one_moves_little():
    quiet = [Series([(0.001, 0.0), (-0.002, 0.0), (0.0, 0.0)], 3)] * 50
    wild = Series([(each, 0.0) for each in (0, 2, 0.004, -0.002, 0.001, -0.001)], 6)
    lone, robust, *_ = judge([Series([(0.0, 0.0)], 1), wild, *quiet], 0.05)
    assert lone.verdict is Verdict.UNDECIDED
    assert robust.verdict is Verdict.SAME
    assert abs(robust.estimate.centre) < 0.005


@pytest.mark.parametrize("ratio", [1e-6, 1e6])
def test_enormous_changes_are_estimated(ratio):
    [found], _ = replay(lambda *_: (math.log(ratio), 0.0), [None], 0.05)
    assert found.verdict is (Verdict.SLOWER if ratio > 1 else Verdict.FASTER)
    assert found.estimate.centre == pytest.approx(math.log(ratio), abs=0.01)


def test_two_steady_samples_can_be_the_same_and_a_few_stragglers_are_left():
    quiet = [Series([(0.001, 0.0), (-0.002, 0.0), (0.0, 0.0)], 3)] * 50
    two = [(0.002, 0.0), (-0.001, 0.0)]
    noisy = Series([(each, 0.0) for each in (0.2, -0.3, 0.1, -0.1, 0.25, -0.2, 0.01)], 7)
    steady, short, left, *_ = judge(
        [Series(two, 2, steady=True), Series(two, 2), noisy, *quiet], 0.05
    )
    assert (steady.verdict, short.verdict) == (Verdict.SAME, Verdict.UNDECIDED)
    assert (left.verdict, left.next_stage) == (Verdict.UNDECIDED, None)
    assert judge([noisy] * 10 + quiet, 0.05)[0].next_stage

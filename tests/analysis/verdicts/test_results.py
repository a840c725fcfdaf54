"""What the rule makes of a case's stored measurements."""

import math
from dataclasses import replace
from pathlib import Path

import pytest

from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.reports.notes import notes
from runner.analysis.runs.loaders import Benchmark, Suite
from runner.analysis.runs.records import Measurement, Stage, Timings
from runner.analysis.runs.run import Run
from runner.analysis.verdicts.open_cases import open_cases
from tests.analysis.made_up import case, manifest


def summary(*measurements, **fields):
    """Each measurement is its rounds' order, and new's times where ref's are 1."""
    run, only = Run(Path("run"), manifest()), case(0)
    run.add(only)
    for number, (order, new) in enumerate(measurements):
        ref, new = Timings(1, [1.0] * len(new)), Timings(1, [e + number / 1000 for e in new])
        stage = Stage.CONFIRM if number else Stage.SCREEN
        run.add(Measurement(only.id, stage, order, ref, new, str(number), **fields))
    return Summary(run)


@pytest.mark.parametrize("adaptive", [False, True])
def test_measurements_on_a_shared_core_cannot_outvote_those_in_turn(adaptive):
    [result] = summary(*2 * [("r", [1.0])], *6 * [("s", [1.3])], adaptive=adaptive).results
    assert result.verdict != "slower"
    assert result.ratio.low < 1 < result.ratio.high < 1.3


@pytest.mark.parametrize(("typical", "verdict"), [(0.8, "faster"), (1.0, "same")])
def test_totals_that_clearly_disagree_forbid_faster_and_same(typical, verdict):
    steady, stalling = [typical] * 50, [typical] * 49 + [100]
    assert summary(*7 * [("r" * 50, steady)]).results[0].verdict == verdict
    assert summary(*7 * [("r" * 50, stalling)]).results[0].verdict == "undecided"


@pytest.mark.parametrize("name", ["text", "markdown", "html"])
def test_a_strong_suspect_heads_the_report_and_leaves_the_result_unknown(name):
    cut_short = summary(*2 * [("rrr", [6.9] * 3)], adaptive=True)
    assert [each.verdict for each in cut_short.suspects] == ["undecided"]
    report = render(cut_short, name)
    lead = report.index("no slowdown confirmed, but 1 suspect")
    assert lead < report.index("6.9x slower") < report.index("not confirmed after 2 pairs")
    assert cut_short.gate.status() == 3


def test_a_refusal_to_copy_code_is_a_note():
    refused, copied = (summary(("r", [1.0]), code_copied=each) for each in (False, True))
    assert (refused.code_copied, copied.code_copied) == (False, True)
    assert any("copy" in note for note in notes(refused))
    assert not any("copy" in note for note in notes(copied))


def test_a_noisy_benchmark_is_measured_on_where_a_fuzzed_case_would_be_left():
    run, noise = Run(Path("run"), manifest()), (0.5, -0.6, 0.3, -0.3, 0.55, -0.5, 0.01)
    benchmark = Benchmark(Suite("asv", "bench"), "a.py", "time_a")
    for number in range(60):
        own = replace(case(number), load=benchmark) if number == 0 else case(number)
        run.add(own)
        for pair, log in enumerate(noise if number < 2 else (0.001, -0.002, 0)):
            timings = Timings(1, [1e-3]), Timings(1, [1e-3 * math.exp(log)])
            run.add(Measurement(own.id, Stage.SCREEN, "r", *timings, str(pair)))
    assert [result.case.benchmark for result in open_cases(run)] == [benchmark]


def test_a_glance_gives_a_cases_time_only_until_it_has_been_measured_in_full():
    run, only = Run(Path("run"), manifest()), case(0)
    run.add(only)
    for seconds, glance in ((3.0, True), (1.0, False)):
        timings = Timings(1, [seconds])
        run.add(Measurement(only.id, Stage.SCREEN, "r", timings, timings, glance=glance))
        assert Summary(run).results[0].before == seconds

import json
import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import history as simulated
from runner.analysis.findings.summary import Summary
from runner.analysis.history.nights import AlertState, Memory, read_night
from runner.analysis.history.reports import render
from runner.analysis.history.timeline import History
from runner.analysis.history.tracker import Tracker
from runner.analysis.runs.manifest import Host, Package
from runner.analysis.runs.records import Failure
from tests.analysis.made_up import case, made_up_run, side
from tests.support import ROOT, runner

FLOATS = [case(n) for n in range(6)]
INTS = [case(n, dtype="int8") for n in range(6)]


def build(version):
    return side(version, packages={"numpy": Package(version, (), version)})


class Nights:
    """Each build is a ratio per dtype, against which second runs are made up too."""

    def __init__(self, folder):
        self.folder, self.memory, self.builds, self.runs = folder, Memory(), {}, 0

    def summary(self, ratios, extra=(), **about):
        self.runs += 1
        return Summary(made_up_run(self.folder / str(self.runs), ratios, extra, about))

    def __call__(self, floats=1.0, ints=1.0, cases=FLOATS + INTS, again=None, ref="r", extra=()):
        new = build(str(self.runs))
        speeds = self.builds[new.environment] = {"float32": floats, "int8": ints}

        def remeasure(cases, against):
            if against and against not in self.builds:
                return {}
            base = self.builds.get(against, {})
            ratios = [(e, again or speeds[e.x.dtype] / base.get(e.x.dtype, 1)) for e in cases]
            return {each.case.id: each for each in self.summary(ratios, extra).results}

        summary = self.summary(
            [(e, speeds[e.x.dtype]) for e in cases], extra, new=new, ref=build(ref)
        )
        self.memory = Tracker(self.memory, summary, remeasure).memory()
        return [(each.state, len(each.cases)) for each in self.memory.regressions]


@pytest.fixture
def night(tmp_path):
    return Nights(tmp_path)


def test_a_regression_alerts_once_and_again_if_it_worsens_or_returns(night):
    assert night() == []
    assert night(1.5) == [(AlertState.NEW, 6)]
    assert night(1.55) == [(AlertState.OPEN, 6)]
    assert night(1.6) == [(AlertState.WORSE, 6)]
    assert night(1.6) == [(AlertState.OPEN, 6)]
    assert night(0.8) == [(AlertState.FIXED, 6)]
    assert night() == []
    assert set(map(repr, night.memory.carried)) < set(map(repr, FLOATS))
    assert night(1.5) == [(AlertState.NEW, 6)]


def test_what_a_second_run_does_not_confirm_is_carried_and_not_reported(night):
    assert night(1.5, again=1.0) == []
    assert len(night.memory.carried) == 6
    assert night(1.5) == [(AlertState.NEW, 6)]
    assert night(2.0, again=1.5) == [(AlertState.OPEN, 6)]


def test_a_case_with_no_verdict_keeps_a_regression_open(night):
    night(1.5)
    assert night(cases=INTS) == [(AlertState.OPEN, 6)]


def test_cases_and_not_rules_tell_a_second_regression_from_the_first(night):
    night(1.5)
    fresh = [case(n) for n in range(100, 104)]
    assert night(1.5, cases=FLOATS + INTS + fresh) == [(AlertState.OPEN, 6)]
    assert night(1.5, 1.5) == [(AlertState.NEW, 6), (AlertState.OPEN, 6)]


def test_a_second_regression_is_found_by_fresh_cases_alone(night):
    night(1.5, cases=FLOATS)
    assert night(1.5, 1.5) == [(AlertState.NEW, 6), (AlertState.OPEN, 6)]


@pytest.mark.parametrize(("ints", "alerts"), [(1.5, []), (4.0, [(AlertState.NEW, 6)])])
def test_without_the_build_that_alerted_fresh_cases_alert_if_they_are_worse(night, ints, alerts):
    night(1.5, cases=FLOATS)
    night.builds.clear()
    assert night(1.5, ints) == [*alerts, (AlertState.OPEN, 6)]


def test_a_part_can_be_fixed(night):
    night(1.5, 1.5)
    assert night(1.5) == [(AlertState.OPEN, 6), (AlertState.FIXED, 6)]
    assert night.memory.regressions[1].rule.startswith("int8; part of")


def test_moving_the_reference_is_no_fix(night):
    night(1.5)
    assert night(ref="newer") == [(AlertState.ACCEPTED, 6)]


def test_a_case_that_breaks_is_tracked_like_a_slow_one(night):
    broken = {"cases": FLOATS[:1], "extra": [Failure(FLOATS[0].id, "new", "crashed")]}
    states = [night(**broken), night(**broken), night()]
    assert states == [[(AlertState.NEW, 1)], [(AlertState.OPEN, 1)], [(AlertState.FIXED, 1)]]


@pytest.mark.heavy
def test_simulated_years_show_steps_and_creep_and_nothing_else():
    rng = np.random.default_rng(0)
    assert sum(simulated.step_is_placed(rng) for _ in range(40)) >= 37
    assert sum(simulated.creep_is_reported(rng) for _ in range(40)) >= 37
    assert sum(simulated.raises_false_alert(rng) for _ in range(40)) <= 1


def write_history(folder, speeds, refs, cpu="a CPU", op="sort"):
    """`speeds` are the nights' builds against the first reference. `refs` are earlier nights."""
    for day, (speed, ref) in enumerate(zip(speeds, refs, strict=True)):
        ratio = speed / (1 if ref is None else speeds[ref])
        cases = [(case(n, op), ratio) for n in range(4)] + [(case(100 + day, op), 1 + day % 3)]
        about = {
            "started": f"2026-01-{day + 1:02}T03:00:00+00:00",
            "ref": build(f"b{ref}"),
            "new": build(f"b{day}"),
            "host": Host(cpu, "Linux", cpu),
        }
        made_up_run(
            folder / f"{day} #{cpu}", [(c, 1.0 if day == 0 else r) for c, r in cases], about=about
        )


@pytest.mark.parametrize("moved", [6, 11])
def test_a_series_survives_its_reference_and_keeps_hardware_apart(moved, tmp_path):
    write_history(tmp_path, [1.0] * 6 + [1.2] * 10, [None] * moved + [moved - 2] * (16 - moved))
    write_history(tmp_path, [1.0] * 7, [None] * 7, cpu="another")
    changed, flat = json.loads(render(History.read(tmp_path), "json", tmp_path))["series"]
    [step] = changed["changes"]
    assert (step["kind"], step["ratio"]) == ("step", pytest.approx(1.2, abs=0.01))
    assert ("b5" in step["before"]["build"], "b6" in step["after"]["build"]) == (True, True)
    assert (flat["hardware"], flat["changes"]) == ("another", [])
    assert max(abs(math.log(each)) for each in flat["ratios"]) < 0.01


def test_damaged_runs_are_named_and_summaries_rebuilt(tmp_path):
    write_history(tmp_path, [1.0] * 4 + [1.3] * 4, [None] * 8)
    History.read(tmp_path)
    (tmp_path / "1 #a CPU" / "summary.json").write_text("{")
    (tmp_path / "7 #a CPU" / "measurements.pkl").write_bytes(b"damaged")
    ran = runner("history", tmp_path)
    assert ran.refused(0, "7 #a CPU", "damaged")
    assert "7 runs" in ran.out
    assert "SLOWER  sort on cpu" in ran.out
    assert runner("history", tmp_path / "1 #a CPU").refused(2, "holds no run")


def test_a_night_of_format_1_still_opens():
    night = read_night(ROOT / "tests" / "fixtures" / "night-1")
    assert [each.state for each in night.regressions] == [AlertState.NEW]
    assert replace(night.memory, regressions=()).carried == ()
    assert night.memory.carried[0].x.values == "sorted"

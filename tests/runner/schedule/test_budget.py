"""Runs that have less time than they need."""

import itertools
import re
import time
from unittest.mock import Mock

import pytest

from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.runs.cases import Origin
from runner.analysis.runs.records import End
from runner.analysis.runs.run_folder import create_run
from runner.explain.hunting_ground import CaseSupply
from runner.schedule import scheduler
from runner.sources import timetable
from tests.analysis.made_up import case, manifest
from tests.runner.meters.stand_in import SLOT, Behaviour, Machine
from tests.support import ITSELF


class Link:
    """A slot in this process, which works only while the scheduler waits for its answer."""

    slot = SLOT

    def __init__(self, loop):
        self.connection, self._loop, self._answers = self, loop, iter(())

    def send(self, order):
        self._answers = itertools.chain(self._answers, self._loop.answers(order))

    def recv(self):
        return next(self._answers)

    stop = join = Mock()


@pytest.fixture
def within(tmp_path, monkeypatch):
    """Runs 500 cases of a millisecond, by the clock of stand-in workers."""

    def run(budget, new, cases=(), supplies=(), watcher=None, explain=None, table=timetable.USUAL):
        machine = Machine(Behaviour(1e-3), new)
        monkeypatch.setattr(time, "monotonic", lambda: machine.now)
        monkeypatch.setattr(scheduler, "wait", lambda connections, _: connections)
        links = [Link(machine.slot_loop(monkeypatch))]
        with create_run(tmp_path, manifest()) as writer:
            writer.add_cases(cases or [case(number) for number in range(500)])
            with scheduler.Scheduler(links, Mock(), writer, watcher or Mock(), budget) as dealing:
                stages = budget, table, explain or Mock()
                in_time = timetable.measure_all(dealing, writer, supplies, *stages)
            writer.append(End(machine.now, not in_time))
        assert cases or machine.now < budget + 1
        return Summary(writer.run)

    return run


def test_the_budget_is_a_deadline_and_leaves_honest_undecideds(e2e):
    ran = e2e(
        *ITSELF, "--stmt", "import time; np, x; time.sleep(600)", "--cases", 2, "--budget", "2s"
    )
    assert (ran.status, ran.verdicts) == (3, ["undecided", "undecided"])
    assert "budget ended" in ran.out


def test_a_short_budget_covers_cases_before_it_repeats_them(within):
    summary = within(15, Behaviour(1e-3))
    assert {len(result.measurements) for result in summary.results} == {0, 1}
    assert "got no measurement" in render(summary, "json")


def test_a_large_change_is_confirmed_though_the_budget_leaves_cases_unmeasured(within):
    summary = within(20, Behaviour(7e-3, only=1))
    assert (summary.gate.status(), summary.results[0].verdict) == (1, "slower")
    assert "got no measurement" in render(summary, "json")


def test_a_costly_slowdown_is_confirmed_on_a_smaller_input_that_shows_it(within):
    costly, smaller = case(8000), case(1000, origin=Origin.CARRIED)
    supply = CaseSupply(costly.track, lambda *_: None, shrunk=lambda _: smaller)
    new = Behaviour(1e-3, by_size={8001: 3.0, 1001: 0.05})
    summary = within(16, new, [costly], [supply])
    assert summary.gate.status() == 1
    assert [(own.case.size, own.verdict) for own in summary.results][1] == (1001, "slower")


def test_a_hunt_that_was_cut_short_goes_on_in_the_time_that_is_left(within):
    cases = [case(number) for number in range(12)]
    supply = CaseSupply(cases[0].track, lambda index, origin: case(12 + index, origin=origin))
    early = timetable.Timetable((0.2, 0.3), 0.3, 0, (0, 0), (0, 0.5, 0.55), 0.9, hunts=1)
    summary = within(600, Behaviour(3e-3), cases, [supply], table=early)
    assert Origin.CHECK in {own.origin for own in summary.run.cases.values()}
    assert not summary.run.end.out_of_time and "cut the hunt" not in render(summary, "json")


def test_what_is_confirmed_is_told_and_explained_while_cases_are_still_open(within):
    watcher, explain = Mock(), Mock()
    summary = within(20, Behaviour(7e-3, only=1), watcher=watcher, explain=explain)
    [told] = watcher.say.call_args_list
    assert re.fullmatch(r"confirmed: np.sort\(x\) is [67].\dx slower \(float32 1\)", told.args[0])
    [(until,)] = [call.args for call in explain.call_args_list]
    assert until < 20 and summary.run.end.out_of_time


def test_a_large_change_that_only_the_last_pass_meets_is_confirmed_in_the_time_left(within):
    cases, seconds = [case(number) for number in range(500)], {1: 7e-3}

    def slow_the_rest(_):
        seconds.update(dict.fromkeys(range(2, 501), 0.03))

    early = timetable.Timetable((0.2, 0.3), 0.3, 0.3, (0.35, 0.4), (0.4, 0.5, 0.55), 0.6, hunts=0)
    summary = within(
        30, Behaviour(1e-3, by_size=seconds), cases, explain=slow_the_rest, table=early
    )
    assert any(own.verdict == "slower" for own in summary.results[1:])

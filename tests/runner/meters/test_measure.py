"""Every way in which a case is timed, at the default threshold, on stand-in workers."""

from collections import Counter
from dataclasses import replace

import pytest

from runner.sides.worker_process import WorkerError
from tests.analysis.made_up import case
from tests.runner.meters.stand_in import Behaviour, Machine, StandInWorker

CASES = [case(number) for number in range(6)]


@pytest.fixture
def timed(monkeypatch):
    def run(ref, new=None, cases=CASES, **settings):
        run.machine = Machine(ref, new or ref)
        return run.machine.run(monkeypatch, cases, **settings)

    return run


def taken(results):
    return [each for result in results for each in result.measurements]


@pytest.mark.parametrize("seconds", [2e-6, 1e-3, 0.03, 0.5])
@pytest.mark.parametrize(("ratio", "verdict"), [(1, "same"), (1.08, "slower"), (0.1, "faster")])
def test_calls_of_any_length_get_their_verdict_and_their_time(timed, seconds, ratio, verdict):
    for result in timed(Behaviour(seconds), Behaviour(seconds * ratio)):
        assert result.verdict == verdict
        assert result.ratio.value == pytest.approx(ratio, rel=0.01)
        assert result.ref_seconds == pytest.approx(seconds, rel=0.01)


@pytest.mark.parametrize("seconds", [2e-6, 0.03, 0.5])
def test_a_cost_on_the_first_call_is_not_timed(timed, seconds):
    results = timed(Behaviour(seconds, first=seconds), Behaviour(seconds, first=5 * seconds))
    assert {each.verdict for each in results} == {"same"}
    assert max(each.new.median for each in taken(results)) < 1.1 * seconds


def test_long_calls_are_screened_on_a_shared_core_with_one_call_a_side(timed):
    last = timed(Behaviour(0.5))[-1].measurements
    assert [(each.order, each.ref.first) for each in last] == 2 * [("s", None)]


def test_a_confirmation_uses_none_of_the_tricks_of_a_screen(timed):
    results = timed(Behaviour(0.5), Behaviour(2.0))
    confirming = [each for each in taken(results) if each.stage == "confirm"]
    assert len(confirming) == 2 * len(CASES)
    assert all(not each.shared and each.ref.first for each in confirming)


def test_a_change_that_only_sharing_makes_is_not_confirmed(timed):
    results = timed(Behaviour(0.3), Behaviour(0.3, shared=1.3))
    assert {each.verdict for each in results} == {"same"}
    assert all(each.measurements[0].sample[0] > 0.2 for each in results)


@pytest.mark.parametrize(("ratio", "pairs"), [(4, 3), (2, 4), (1.3, 6), (1.06, 6), (1, 2)])
def test_a_large_change_needs_fewer_pairs_than_a_small_one(timed, ratio, pairs):
    results = timed(Behaviour(1e-4), Behaviour(1e-4 * ratio))
    assert {len(each.measurements) for each in results} == {pairs}


@pytest.mark.parametrize(
    ("cache", "verdict", "seconds"), [("warm", "slower", 1), ("cold", "faster", 3)]
)
def test_the_caches_are_as_a_loop_has_them_unless_cold_is_asked_for(timed, cache, verdict, seconds):
    for result in timed(Behaviour(6e-4, cold=3), Behaviour(8e-4, cold=1.5), cache=cache):
        assert result.verdict == verdict
        assert result.ref_seconds == pytest.approx(6e-4 * seconds, rel=0.02)


@pytest.mark.parametrize("typical", [0.0008, 0.001])
@pytest.mark.parametrize("period", [3, 7, 50])
def test_a_cost_that_comes_once_in_many_calls_counts(timed, typical, period):
    new = Behaviour(typical, rare=(period, 0.002 * period))
    for result in timed(Behaviour(0.001), new, cases=CASES[:2]):
        assert result.verdict == "slower"
        assert result.ratio.value == pytest.approx(2 + 1000 * typical, rel=0.15)


def test_one_interruption_is_not_taken_for_a_cost_that_recurs(timed, monkeypatch):
    def interrupted_once(self, calls, warm=2):
        self.owed += 0.05 * (self.launch.side == "new" and self.calls <= 20 < self.calls + calls)
        return time(self, calls, warm)

    time = StandInWorker._time
    monkeypatch.setattr(StandInWorker, "_time", interrupted_once)
    [result] = timed(Behaviour(0.001), cases=CASES[:1])
    assert result.verdict == "same"
    assert not any(each.uneven for each in result.measurements)


def test_the_luck_of_one_place_in_memory_makes_no_suspect(timed):
    lucky = Behaviour(1e-5, luck=(1.2, 1.0))
    results = timed(Behaviour(1e-5), lucky, cases=list(map(case, range(99))))
    assert {(result.verdict, len(result.measurements)) for result in results} == {("same", 2)}


def test_a_slowdown_that_a_shared_core_hides_is_found_in_turn(timed):
    results = timed(Behaviour(0.3, shared=1.3), Behaviour(0.39))
    assert {result.verdict for result in results} == {"slower"}


def test_a_refusal_to_copy_code_is_recorded(timed):
    assert {each.code_copied for each in taken(timed(Behaviour(1e-5)))} == {True}
    assert {each.code_copied for each in taken(timed(Behaviour(1e-5, copies_code=False)))} == {
        False
    }


@pytest.mark.parametrize("unfit", [{"waits": True}, {"shared": 1.8}])
def test_a_call_that_waits_or_that_sharing_slows_is_timed_in_turn(timed, unfit):
    results = timed(Behaviour(0.03), Behaviour(0.03, **unfit))
    assert {each.verdict for each in results} == {"same"}
    assert not any(each.shared for each in taken(results))
    assert "waits" in unfit or results[0].measurements[0].sharing_distorts


def test_inputs_that_one_side_changes_are_restored_on_both(timed):
    assert all(
        each.restored for each in taken(timed(Behaviour(1e-5), Behaviour(1e-5, mutates=True)))
    )


def test_each_measurement_has_a_fresh_pair_and_the_sides_lead_in_turn(timed):
    for result in timed(Behaviour(1e-5)):
        assert len({each.pair for each in result.measurements}) == 2
        assert "".join(each.order[0] for each in result.measurements) in ("rn", "nr")


@pytest.mark.parametrize(("fatal", "pairs"), [(True, 12), (False, 1)])
def test_a_pair_is_replaced_after_a_crash_and_kept_after_a_refusal(timed, fatal, pairs):
    results = timed(Behaviour(1e-5, error=WorkerError("no", fatal)))
    assert {each.verdict for each in results} == {"failed" if fatal else "skipped"}
    assert len(timed.machine.workers) == 2 * pairs


@pytest.mark.parametrize(("failing", "verdict"), [(1, "same"), (2, "failed")])
def test_a_crash_counts_only_if_a_fresh_pair_repeats_it(timed, failing, verdict):
    new = Behaviour(1e-5, error=WorkerError("crashed with SIGTERM"), failing=failing)
    assert [each.verdict for each in timed(Behaviour(1e-5), new)] == [verdict] + 5 * ["same"]
    assert any("does not count" in each for each in timed.machine.notes) == (verdict == "same")


def test_an_exception_in_the_slot_fails_its_case_and_not_the_run(timed):
    new = Behaviour(1e-5, error=KeyError("wall"), failing=2)
    first, *rest = timed(Behaviour(1e-5), new)
    assert (first.verdict, {each.verdict for each in rest}) == ("failed", {"same"})
    assert "KeyError" in first.failure.reason


def test_a_noisy_case_is_screened_again_by_the_pair_at_hand(monkeypatch):
    noisy = Behaviour(1e-5, luck=(1.02, 0.9, 1.1, 1.0))
    results = Machine(Behaviour(1e-5), noisy, noise=0.15).run(
        monkeypatch, list(map(case, range(60)))
    )
    assert any(len(each.measurements) > each.pairs >= 2 for each in results)
    for result in results:
        confirming = [each.pair for each in result.measurements if each.stage == "confirm"]
        assert len(set(confirming)) == len(confirming)


SET_UP = [replace(plain, setup="frame = make(x)") for plain in CASES]


@pytest.mark.parametrize(
    ("new", "repeated", "fresh"),
    [
        (Behaviour(1e-3, fresh=0.01), "same", "same"),
        (Behaviour(1e-3, fresh=0.03), "same", "slower"),
        (Behaviour(2e-3, fresh=0.009), "slower", "same"),
    ],
)
def test_a_call_that_costs_more_on_a_fresh_input_is_judged_both_ways(timed, new, repeated, fresh):
    results = timed(Behaviour(1e-3, fresh=0.01), new, cases=SET_UP)
    verdicts = Counter((result.case.metric, result.verdict) for result in results)
    assert verdicts == {("time", repeated): len(CASES), ("fresh-input", fresh): len(CASES)}


def test_a_cost_on_a_fresh_input_that_only_new_has_is_seen(timed):
    _, fresh = timed(Behaviour(1e-3), Behaviour(1e-3, fresh=0.004), cases=SET_UP[:1])
    assert fresh.regressed and fresh.ratio.value == pytest.approx(5, rel=0.01)


@pytest.mark.parametrize(
    ("first", "cases", "looks"), [(0, SET_UP, 0), (1, CASES, 0), (1, SET_UP, 2)]
)
def test_a_slow_set_up_is_hardly_run_again_where_inputs_hold_no_cache(timed, first, cases, looks):
    results = timed(Behaviour(1e-3, first=first, set_up=10), cases=cases)
    assert (len(results), timed.machine.calls["looks"]) == (len(CASES), looks)


@pytest.mark.parametrize(
    ("ref", "new", "verdict"),
    [
        (Behaviour(1e-3), Behaviour(2e-3, threads=2), "undecided"),
        (Behaviour(2e-3, threads=2), Behaviour(1e-3), "undecided"),
        (Behaviour(1e-3, threads=2), Behaviour(2e-3), "slower"),
        (Behaviour(1e-3, threads=2), Behaviour(2e-3, threads=3), "slower"),
        (Behaviour(1e-3, threads=2), Behaviour(2e-3, threads=2), "slower"),
    ],
)
def test_a_side_is_not_blamed_for_threads_that_found_no_core(timed, ref, new, verdict):
    [result] = timed(ref, new, cases=CASES[:1])
    assert (result.verdict, result.regressed) == (verdict, verdict == "slower")

"""Every way in which a case is timed, at the default threshold, on stand-in workers."""

import pytest

from runner.timing.worker_process import WorkerError
from tests.analysis.made_up import case
from tests.runner.timing.stand_in import Behaviour, Machine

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


def test_long_calls_share_the_core_and_skip_their_warm_up(timed):
    last = timed(Behaviour(0.03))[-1].measurements
    assert all(each.shared for each in last)
    assert last[0].ref.first is None


@pytest.mark.parametrize("unfit", [{"waits": True}, {"shared": 1.8}])
def test_a_call_that_waits_or_that_sharing_slows_is_timed_in_turn(timed, unfit):
    results = timed(Behaviour(0.03), Behaviour(0.03, **unfit))
    assert {each.verdict for each in results} == {"same"}
    assert not any(each.shared for each in taken(results))


def test_inputs_that_one_side_changes_are_restored_on_both(timed):
    assert all(
        each.restored for each in taken(timed(Behaviour(1e-5), Behaviour(1e-5, mutates=True)))
    )


def test_each_measurement_has_a_fresh_pair_and_the_sides_lead_in_turn(timed):
    for result in timed(Behaviour(1e-5)):
        assert len({each.pair for each in result.measurements}) == 3
        assert "".join(each.order[0] for each in result.measurements) in ("rnr", "nrn")


@pytest.mark.parametrize(("fatal", "pairs"), [(True, 6), (False, 1)])
def test_a_pair_is_replaced_after_a_crash_and_kept_after_a_refusal(timed, fatal, pairs):
    results = timed(Behaviour(1e-5, error=WorkerError("no", fatal)))
    assert {each.verdict for each in results} == {"failed" if fatal else "skipped"}
    assert len(timed.machine.workers) == 2 * pairs

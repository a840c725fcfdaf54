from dataclasses import replace

from runner.analysis.runs.cases import Origin
from runner.machine.slots import Slot
from runner.meters.tasks import Task
from runner.schedule.passes import Pass, slots_to_renew
from runner.schedule.progress import Forecast
from tests.analysis.made_up import case

A, B = Slot("a", (0,)), Slot("b", (1,))
TASKS = [Task(case(10**number)) for number in range(6)]


def dealt(current, slot):
    batches = iter(lambda: current.take(slot), None)
    return [task for batch in batches for task in batch.tasks]


def ids(tasks):
    return {each.case.id for each in tasks}


def test_slots_swap_their_cases_before_any_imports_again():
    seen = {A: ids(TASKS[:2]), B: ids(TASKS[2:])}
    assert slots_to_renew(TASKS, seen) == []
    current = Pass(TASKS, seen)
    assert (dealt(current, A), dealt(current, B)) == (TASKS[2:], TASKS[:2])
    assert slots_to_renew(TASKS, {A: ids(TASKS), B: ids(TASKS[:1])}) == [A, B]


def test_a_hunted_case_may_meet_the_same_pair_again():
    hunted = [Task(case(1, origin=Origin.HUNTED), needs_new_pair=False)]
    seen = {A: ids(hunted)}
    assert (slots_to_renew(hunted, seen), dealt(Pass(hunted, seen), A)) == ([], hunted)


def test_the_largest_suspects_go_first_and_then_the_smallest_cases():
    tasks = [*TASKS[:4], replace(TASKS[4], urgency=0.5), replace(TASKS[5], urgency=2)]
    assert dealt(Pass(tasks, {A: set()}), A) == [tasks[5], tasks[4], *tasks[:4]]


def test_progress_never_counts_backward_when_work_is_added():
    forecast, shown = Forecast(6, deadline=float("inf")), []
    for tasks, all_open in ((TASKS, True), (TASKS[:1], True), (TASKS, False), (TASKS[:3], True)):
        forecast.plan(tasks, all_open)
        shown += map(forecast.finish, tasks)
    for count in ("measurements", "settled", "share_done"):
        values = [getattr(each, count) for each in shown]
        assert values == sorted(values)
        assert values[-1] > values[0]

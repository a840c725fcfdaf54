"""Which lines of a set-up run again, and when a fresh input counts as dearer."""

import pytest

from runner.worker.loaders.fresh_inputs import FreshInputs
from runner.worker.loaders.loaded_case import LoadedCase
from runner.worker.loaders.set_up import Scope, SetUps
from runner.worker.subjects.subject import Subject


def fresh_inputs(lines, stmt, **own):
    scope = dict(own)
    exec("\n".join(lines), scope)
    return FreshInputs(Subject(1), stmt, Scope(scope, ["\n".join(lines)], own)), scope


@pytest.mark.parametrize(
    ("stmt", "lines"),
    [
        ("sorted(w)", ["import random", "n = 9", "+w = list(range(n))", "+random.shuffle(w)"]),
        ("d[0]", ["+d = {}", "other = [i for i in range(3)]", "+d[0] = [i for i in range(3)]"]),
        ("run()", ["+w = [1]", "def run(): return sum(w)"]),
        ("b", ["+a = [1]", "+b = a + a", "+del a"]),
        ("f(w)", ["import functools", "+w = (1,)", "f = functools.lru_cache()(lambda v: v + w)"]),
        ("m.f(w)", ["import types", "m = types.ModuleType('m')", "+w = [1]", "m.f = w.count"]),
        ("abs(n)", ["n = 3"]),
    ],
)
def test_lines_that_make_data_run_again_and_those_that_make_code_do_not(stmt, lines):
    fresh, _ = fresh_inputs([line.removeprefix("+") for line in lines], stmt)
    assert fresh.lines == [number for number, line in enumerate(lines) if line.startswith("+")]
    fresh.make()


def test_an_input_that_the_set_up_wraps_is_not_wrapped_twice():
    fresh, scope = fresh_inputs(["x = [x]"], "x[0]", x=(1, 2))
    first = scope["x"]
    fresh.make()
    assert scope["x"] == first and scope["x"] is not first
    fresh.put_back()
    assert scope["x"] is first


@pytest.mark.parametrize(("cached", "dearer"), [(1.0, True), (9.0, False)])
def test_a_cache_on_the_input_is_told_from_a_call_that_any_set_up_slows(cached, dearer):
    fresh, scope = fresh_inputs(["cache = []"], "cache")

    def timed_call():
        scope["cache"].append(1)
        return 10.0 if len(scope["cache"]) == 1 else cached

    timed_call()
    assert fresh.cost(timed_call, repeated=1.0).is_far_more == dearer


def loaded(set_ups, setup, stmt):
    return LoadedCase(Subject(1), stmt, set_ups.scope([setup], {}, {}, "cpu"), guard=True)


@pytest.mark.parametrize(
    ("setup", "total"),
    [
        ("g = (n for n in range(4))", "sum(g)"),
        ("g = iter([1, 2, 3])", "sum(g)"),
        ("import itertools; g = itertools.chain([1], map(abs, [-2, 3]))", "sum(g)"),
        ("g = (n for n in range(4))\ndef total(): return sum(g)", "total()"),
        ("both = [iter([1, 2]), iter([3])]", "sum(map(sum, both))"),
    ],
)
def test_an_iterator_that_a_call_uses_up_is_made_again_for_each_call_and_case(setup, total):
    set_ups = SetUps(Subject(1))
    for _ in range(2):
        case = loaded(set_ups, setup, f"assert {total} == 6")
        first = case.first_call(keep=False)
        assert first.mutates and first.remade
        case.block(5, 1, 3, restore=True, cold=False)
        assert not case.fresh_cost(0.0).is_far_more


def test_a_block_in_which_an_iterator_runs_dry_is_timed_again(capsys):
    case = loaded(SetUps(Subject(1)), "g = (n for n in range(3))", "print(next(g, 'dry'))")
    case.first_call(keep=False)
    case.block(4, 0, 1, restore=False, cold=False)
    timed_again = capsys.readouterr().out.split("dry")[-1].split()
    assert set(timed_again) == {"0"}


@pytest.mark.parametrize("setup", ["g = (n for n in itertools.count())", "g = itertools.count()"])
def test_an_iterator_that_has_items_left_goes_on_from_call_to_call(setup):
    case = loaded(SetUps(Subject(1)), f"import itertools; {setup}", "next(g)")
    assert not case.first_call(keep=False).mutates

"""Which lines of a set-up run again, and when a fresh input counts as dearer."""

import pytest

from runner.worker.loaders.fresh_inputs import FreshInputs
from runner.worker.subjects.plain_adapter import PlainAdapter


def fresh_inputs(lines, stmt, **own):
    scope = dict(own)
    exec("\n".join(lines), scope)
    return FreshInputs(PlainAdapter(1), ["\n".join(lines)], stmt, [scope], own), scope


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
    assert fresh.cost_more(timed_call, repeated=1.0) == dearer

"""A call's time runs until its work is done. A sleep is never short, so these hold on any host."""

import asyncio
import threading

import pytest

from runner.worker.loaders import left_work
from runner.worker.loaders.loaded_case import LoadedCase
from runner.worker.loaders.set_up import Scope
from runner.worker.subjects.subject import Subject

PAUSE = 0.004
SET_UP = f"""
import asyncio, itertools, queue, threading, time
from concurrent.futures import ThreadPoolExecutor
pool, jobs, done = ThreadPoolExecutor(1), queue.Queue(), []

def work():
    time.sleep({PAUSE})
    done.append(1)
    return 7

async def waiting():
    await asyncio.sleep(0)
    return work()

async def spawning():
    asyncio.ensure_future(later())

async def later():
    await asyncio.sleep(0.001)
    work()

def items():
    yield work()

async def async_items():
    yield await waiting()

class OnDevice:
    def block_until_ready(self):
        return work()

def serve():
    while job := jobs.get():
        job()
"""


@pytest.fixture
def loaded():
    scope = {}
    exec(SET_UP, scope)

    def load(stmt, setup=""):
        exec(setup, scope)
        return LoadedCase(Subject(1), stmt, Scope(scope))

    load.done = scope["done"]
    yield load
    scope["pool"].shutdown()
    scope["jobs"].put(None)
    asyncio.set_event_loop(None)


@pytest.mark.parametrize(
    ("stmt", "setup"),
    [
        ("pool.submit(work)", ""),
        ("pool.submit(work); None", ""),
        ("threading.Thread(target=work).start()", ""),
        ("jobs.put(work)", "threading.Thread(target=serve).start(); time.sleep(0.05)"),
        ("waiting()", ""),
        ("spawning()", ""),
        ("loop.create_task(waiting())", "loop = asyncio.new_event_loop()"),
        ("loop.create_task(waiting()); None", "loop = asyncio.new_event_loop()"),
        ("y = OnDevice()", ""),
        ("{'loss': (1, [OnDevice()])}", ""),
        ("items()", ""),
        ("map(lambda _: work(), [0])", ""),
        ("async_items()", ""),
    ],
)
def test_a_call_is_timed_to_the_end_of_its_work(loaded, stmt, setup):
    case = loaded(stmt, setup)
    case.first_call(keep=False)
    assert loaded.done == [1]
    reading = case.block(2, 0, 1, restore=False, cold=False)
    assert reading.left_work and reading.seconds >= PAUSE


@pytest.mark.parametrize("stmt", ["work()", "[1, 2]", "open('/dev/null', 'w')"])
def test_a_call_that_leaves_nothing_is_timed_in_a_bare_loop(loaded, stmt):
    case = loaded(stmt)
    case.first_call(keep=False)
    assert not case.block(1, 0, 1, restore=False, cold=False).left_work


@pytest.mark.parametrize(
    ("stmt", "plain"),
    [("pool.submit(work)", "7"), ("(waiting(), 1)", "(7, 1)"), ("async_items()", "iter([7])")],
)
def test_the_finished_value_is_the_answer(loaded, stmt, plain):
    def answer(code):
        case = loaded(code)
        case.first_call(keep=True)
        return case.checked.outputs()

    assert answer(stmt) == answer(plain) != answer("8")


def test_an_endless_iterator_is_cut_off(loaded, monkeypatch):
    monkeypatch.setattr(left_work, "MOST_ITEMS", 3)
    loaded("(work() for _ in itertools.count())").first_call(keep=False)
    assert loaded.done == [1, 1, 1]


@pytest.mark.parametrize(
    "start", ["threading.Thread(target=beat).start()", "asyncio.ensure_future(asyncio.sleep(99))"]
)
def test_a_service_that_the_first_call_starts_is_not_waited_for(loaded, monkeypatch, start):
    monkeypatch.setattr(left_work, "_PATIENCE", 0.02)
    setup = "started = False\ndef beat():\n while not done: time.sleep(0.01)"
    before = set(threading.enumerate())
    case = loaded(f"if not started: started = True; {start}", setup)
    try:
        case.first_call(keep=False)
        assert not case.block(1, 0, 1, restore=False, cold=False).left_work
    finally:
        loaded.done.append(1)
        for thread in set(threading.enumerate()) - before:
            thread.join()

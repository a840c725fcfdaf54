"""Real workers, sampled in a library whose time is known to go to certain functions."""

import os
import platform
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from runner.analysis.runs.cases import Case
from runner.analysis.runs.inputs import Input
from runner.explain.profiles import Diagnose
from runner.machine.slots import Slot
from runner.schedule.pair_pool import PairPool, SlotConfig
from runner.settings import Method
from runner.sides.launch import Launch
from tests.support import ITSELF, PYTHON, needs_compiler

pytestmark = [
    needs_compiler,
    pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="sampling needs glibc"),
]


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    """Loads the library as `hot`, and without its symbol table as `bare`."""
    folder, lines = tmp_path_factory.mktemp("a folder"), ["import ctypes"]
    for name, options in {"hot": [], "bare": ["-s"]}.items():
        library, source = folder / f"lib{name}.so", Path(__file__).with_name("hot.c")
        options += ["-O1", "-falign-functions=16", "-shared", "-fPIC", "-pthread"]
        subprocess.run(["cc", *options, "-o", library, source], check=True)
        lines.append(f"{name} = ctypes.CDLL({str(library)!r})")
    return "\n".join(lines)


@pytest.fixture(scope="module")
def profiled(setup, tmp_path_factory):
    """All in one worker, as a run's findings are."""
    folder = tmp_path_factory.mktemp("worker")
    launch = Launch("ref", "ref", Path(PYTHON), dict(os.environ), folder, folder, "numpy")
    slot = Slot("cpu0", tuple(os.sched_getaffinity(0)), memory=2**33)

    def run(stmt, then=""):
        x = Input("x", "float64", (10**6,), (1,))
        case = Case("stmt", stmt, (x,), setup=f"{setup}\n{then}")
        return Diagnose(case).run(pool).ref

    pool = PairPool(slot, SlotConfig((launch, replace(launch, side="new")), Method()))
    yield run
    pool.retire(with_spares=True)


def shares(found):
    return {(each.name, each.library): each.share for each in found.functions}


def test_the_functions_that_take_the_time_are_named_largest_first(profiled):
    found = profiled("hot.both(100_000)")
    assert list(shares(found))[:2] == [("hidden", "libhot.so"), ("light", "libhot.so")]
    assert sum(shares(found).values()) == pytest.approx(1)


def test_a_function_has_the_address_and_size_that_nm_gives(profiled, setup):
    library = re.search("'(.*libhot.so)'", setup)[1]
    listed = subprocess.check_output(["nm", "--print-size", library], text=True)
    first = profiled("hot.light(100_000)").functions[0]
    assert f"{first.start:016x} {first.size:016x} T light" in listed


def test_code_without_a_symbol_is_not_given_its_neighbours(profiled):
    found = profiled("bare.both(100_000)")
    assert list(shares(found))[:2] == [("", "libbare.so"), ("light", "libbare.so")]


def test_glibcs_variant_for_this_processor_is_named(profiled):
    first = profiled("hot.copies(1 << 20)").functions[0]
    assert first.name.strip("_").startswith(("memcpy", "memmove"))
    assert first.library.startswith("libc")


def test_a_call_that_waits_for_a_thread_shows_that_threads_work(profiled):
    assert profiled("hot.in_a_thread(20_000_000)").functions[0].name == "threaded"


def test_restoring_the_inputs_is_not_sampled(profiled):
    found = profiled("x[0] += 1; hot.light(20_000)")
    assert found.functions[0].name == "light"


def test_a_host_that_refuses_sampling_still_gives_the_rest_of_the_profile(profiled):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_AS, ({}, -1))"
    found = profiled("x + 1", then=limit.format(2**36))
    assert (found.functions, found.samples) == ((), 0)
    assert found.peak_bytes >= 8_000_000
    assert profiled("x + 1", then=limit.format(-1)).functions


def test_a_sheltered_workers_limit_on_memory_does_not_stop_the_sampling(profiled):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_DATA, ({}, -1))"
    assert profiled("x + 1", then=limit.format(2**32)).functions
    assert profiled("x + 1", then=limit.format(-1)).functions


@pytest.mark.heavy
def test_a_report_says_where_the_time_moved(e2e, setup):
    statements = ("--stmt", "hot.light(50_000); x", "--new-stmt", "bare.light(500_000); x")
    ran = e2e(*ITSELF, "--setup", setup, *statements, "--cases", 1)
    assert "time moved from light (libhot.so) to light (libbare.so)" in ran.out

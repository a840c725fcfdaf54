"""Real workers on two versions of a library, and the function that a slowdown is put down to."""

import json
import os
import platform
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from runner.analysis.findings.culprit import culprit_of
from runner.analysis.runs.cases import Case
from runner.analysis.runs.profiles import Diagnosis, Profile
from runner.analysis.verdicts.layout import is_layout
from runner.explain.profiles import Diagnose
from runner.explain.symbols import symbols_at
from runner.machine.slots import Slot
from runner.schedule.pair_pool import PairPool, SlotConfig
from runner.settings import Method
from runner.sides.launch import Launch
from tests.runner.sides.test_changed_code import on_x86_linux, with_package
from tests.support import PYTHON, needs_compiler, runner

LIBRARY = '''
def weigh(n):
    return sum(range(n))

def check(rows):
    """Before."""
    return weigh(3000)

class Table:
    def melt(self, rows: int):
        rows += 0
        return check(rows)

def stack(rows):
    return check(rows) + weigh(10)
'''
EACH_ROW = "return [weigh(3000) for row in range(rows)][0]"


def diagnosed(tmp_path, stmt, setup="import lib", builds=None):
    launches = tuple(
        Launch(side, side, Path(PYTHON), variables, tmp_path, tmp_path, "python")
        for side in ("ref", "new")
        for variables in [os.environ | {"PYTHONPATH": str(tmp_path / side)}]
    )
    slot = Slot("cpu0", tuple(os.sched_getaffinity(0)), memory=2**33)
    pool = PairPool(slot, SlotConfig(launches, Method()))
    try:
        return Diagnose(Case("stmt", stmt, (), setup=setup), builds).run(pool)
    finally:
        pool.retire(with_spares=True)


def write_sides(tmp_path, *edits):
    new = LIBRARY.replace("Before", "After").replace("rows: int", "rows")
    for old, replacement in edits:
        new = new.replace(old, replacement)
    for side, code in (("ref", LIBRARY), ("new", new)):
        (tmp_path / side).mkdir()
        (tmp_path / side / "lib.py").write_text(code)


def test_time_in_a_functions_last_operator_is_not_its_callers(tmp_path):
    write_sides(tmp_path, ("return sum(range(n))", "return 7 ** (40 * n) > 0"))
    assert culprit_of(diagnosed(tmp_path, "lib.check(1)"), 100).name == "weigh"


def test_the_changed_function_that_makes_more_calls_is_named_with_its_lines(tmp_path):
    write_sides(tmp_path, ("return weigh(3000)", EACH_ROW), ("rows += 0", "rows *= 1"))
    found = culprit_of(diagnosed(tmp_path, "lib.Table().melt(40)"), 35)
    assert str(found) == "check (lib.py:7)"
    assert found.counts == ("weigh is called 40 times, was once",)
    assert [line for line in found.diff if line[0] != " "] == [
        "-     return weigh(3000)",
        f"+     {EACH_ROW}",
    ]


def test_a_new_function_is_named_before_the_caller_that_was_edited_to_call_it(tmp_path):
    added = "def audit():\n    for _ in range(50_000):\n        pass\n\nclass Table"
    write_sides(tmp_path, ("class Table", added), ("rows += 0", "audit()"))
    found = culprit_of(diagnosed(tmp_path, "lib.Table().melt(1)"), 15)
    assert (found.name, found.edit, found.counts[0]) == (
        "audit", "added", "audit is called once, was never",
    )  # fmt: skip


def test_docstrings_and_annotations_are_no_change(tmp_path):
    write_sides(tmp_path)
    python = diagnosed(tmp_path, "lib.Table().melt(1)").python
    assert {own.name: own.edit for own in python.functions} == dict.fromkeys(
        ["Table.melt", "check", "weigh"]
    )


@pytest.mark.heavy
def test_callers_of_one_slower_function_are_one_cause_in_every_format(e2e, tmp_path):
    write_sides(tmp_path, ("return weigh(3000)", EACH_ROW))
    calls = {"melt": "lib.Table().melt(40)", "stack": "lib.stack(12)", "weigh": "lib.weigh(99)"}
    (suite := tmp_path / "suite.py").write_text(
        "from runner import operator\n"
        + "".join(
            f"@operator('lib', setup='import lib')\ndef {name}(draw):\n    return {call!r}\n"
            for name, call in calls.items()
        )
    )
    variables = [f"--{side}-var=PYTHONPATH={tmp_path / side}" for side in ("ref", "new")]
    options = "--suite", suite, "--cases", 1, "--threshold", "60%", "--no-hunt"
    ran = e2e("--ref", PYTHON, *variables, *options)
    [cause] = ran.report["causes"]
    assert (cause["function"], cause["ops"]) == (
        {"name": "check", "file": "lib.py"},
        ["melt", "stack"],
    )
    assert all(ran.report["findings"][place]["reproduced"] for place in cause["findings"])
    assert "lib.py" in json.dumps(ran.report["findings"][0]["functions"]["new"])
    assert "2 operators slower from 1 cause (worst: melt" in ran.out
    assert "also stack" in ran.out and f"+     {EACH_ROW}" in ran.out
    for name in ("markdown", "html", "junit"):
        assert "Time moved into check" in runner("report", ran.folder, "--format", name).out


NATIVE = """
#define APART __attribute__((noinline, aligned(4096)))
static volatile long total;
APART void unused(void) { PADDING }
APART void hot(void) { for (long n = 0; n < STEPS; n++) total += n; }
APART void entry(void) { for (volatile int n = 0; n < ROUNDS; n++) hot(); }
""" + "".join(f"APART void other{number}(void) {{ total += {number}; }}\n" for number in range(9))


@on_x86_linux
@needs_compiler
@pytest.mark.parametrize(
    ("change", "expected"),
    [({}, True), ({"STEPS": 75_000}, False), ({"ROUNDS": 3}, False), ({"PADDING": ""}, False)],
)
def test_only_the_same_work_by_the_same_instructions_elsewhere_is_layout(
    tmp_path, change, expected
):
    before = {"PADDING": "", "STEPS": 50_000, "ROUNDS": 2}
    after = before | {"PADDING": "total ^= 5;" * 600} | change
    for side, values in (("ref", before), ("new", after)):
        (folder := tmp_path / side).mkdir()
        options = [f"-D{name}={value}" for name, value in values.items()]
        options += ["-O1", "-fno-toplevel-reorder", "-shared", "-fPIC", "-o", folder / "tiny.so"]
        subprocess.run(["cc", *options, "-xc", "-"], input=NATIVE, text=True, check=True)
    library = "os.environ['PYTHONPATH'].split(':')[-1] + '/tiny.so'"
    setup = f"import ctypes, os; tiny = ctypes.CDLL({library})"
    builds = with_package(tmp_path / "ref"), with_package(tmp_path / "new")
    diagnosis = diagnosed(tmp_path, "tiny.entry()", setup, builds)
    assert is_layout(diagnosis, 1.5) == expected
    assert not is_layout(diagnosis, 2.1)
    assert not is_layout(replace(diagnosis, new=replace(diagnosis.new, peak_bytes=10**7)), 1.5)


@pytest.mark.parametrize(
    ("same_code", "moved", "expected"), [(True, 0.3, True), (False, 0.3, False), (True, 0, False)]
)
def test_what_moved_code_calls_is_layout_only_if_no_changed_code_ran(same_code, moved, expected):
    profile = Profile({}, {}, 0, 0, moved=moved)
    diagnosis = Diagnosis("", profile, profile, same_calls=True, same_code=same_code)
    assert is_layout(diagnosis, 1.5) == expected


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="x86-64 only")
def test_a_stripped_cython_function_is_named_by_its_traceback(tmp_path):
    from elftools.elf.elffile import ELFFile
    from numpy.random import mtrand

    with Path(mtrand.__file__).open("rb") as file:
        text = ELFFile(file).get_section_by_name(".text")
    stripped = tmp_path / Path(mtrand.__file__).name
    subprocess.run(["strip", "-o", stripped, mtrand.__file__], check=True)
    offsets = range(text["sh_offset"], text["sh_offset"] + text["sh_size"], 512)
    assert "RandomState.shuffle" in {symbol.name for symbol in symbols_at(stripped, offsets)}

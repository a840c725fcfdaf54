"""Which code differs between two builds, and which calls run it."""

import ctypes
import platform
import runpy
import subprocess
import sys
from dataclasses import replace

import pytest

from runner.analysis.runs.manifest import Package
from runner.envs import fingerprint
from runner.sides.changed_code import changed_code
from runner.worker.gauges.code_watch import CodeWatch
from tests.analysis.made_up import side

on_x86_linux = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="it reads x86-64 in ELF files"
)
# Each function has a page of its own, refers to data, and calls one that lies before `first`.
LIBRARY = """
#include <stdlib.h>
static volatile long total, table[4] = {1, 2, 3, 4};
__attribute__((noinline)) static void count(long n) { total += n + labs(table[n & 3]); }
#define FUNCTION(name, body) __attribute__((aligned(4096))) void name(void) { body; count(rand()); }
FUNCTION(first, FIRST)
FUNCTION(second, for (int n = 0; n < STEPS; n++) total += 7)
FUNCTION(third, total *= 3)
""" + "".join(f"FUNCTION(other{number}, total += {number})\n" for number in range(8))
MODULE = """
LIMIT = 3
def plain():
    return 1
class Table:
    @staticmethod
    def melt():
        return [n for n in range(LIMIT)]
def calls_melt():
    return Table.melt()
"""


def with_package(folder):
    package = Package("1", (str(folder),), fingerprint.digest([str(folder)]))
    return side(packages={"tiny": package})


def compiled(folder, first="total += 1", steps=9, *flags):
    folder.mkdir()
    options = [f"-DFIRST={first}", f"-DSTEPS={steps}", "-O1", "-fno-toplevel-reorder", *flags]
    command = ["cc", "-shared", "-fPIC", *options, "-o", folder / "tiny.so", "-xc", "-"]
    subprocess.run(command, input=LIBRARY, text=True, check=True)
    return with_package(folder)


def run_by(changed, functions):
    watch = CodeWatch(changed)
    for function in functions.values():
        function()
    return [name for name, function in [*functions.items()] * 2 if watch.is_run_by(function)]


@on_x86_linux
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (("total ^= table[1];" * 400,), ["first"]),  # It moves all that follows, and the data.
        (("total += 1", 99), ["second"]),  # One byte of a function that keeps its size.
        (("total += 1", 9, "-g"), []),
        (("total += 1", 9, "-s"), ["first", "second", "third"]),  # No symbols, so no telling.
    ],
)
def test_only_calls_of_a_changed_native_function_run_changed_code(tmp_path, change, expected):
    changed = changed_code(compiled(tmp_path / "ref"), compiled(tmp_path / "new", *change))
    library = ctypes.CDLL(str(tmp_path / "new" / "tiny.so"))
    functions = {name: library[name] for name in ("first", "second", "third")}
    assert run_by(changed, functions) == expected * 2


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("LIMIT = 3", "# A comment moves every line.\nLIMIT = 3", []),
        ("[n for", "[n + 1 for", ["calls_melt"]),
        ("return 1", "return 2", ["plain"]),
        ("LIMIT = 3", "LIMIT = 300", ["plain", "calls_melt"]),
    ],
)
def test_only_calls_of_a_changed_python_function_run_changed_code(tmp_path, old, new, expected):
    for name, text in (("ref", MODULE), ("new", MODULE.replace(old, new))):
        (tmp_path / name).mkdir()
        (tmp_path / name / "tiny.py").write_text(text)
    changed = changed_code(with_package(tmp_path / "ref"), with_package(tmp_path / "new"))
    module = runpy.run_path(str(tmp_path / "new" / "tiny.py"))
    assert run_by(changed, {name: module[name] for name in ("plain", "calls_melt")}) == expected * 2


@pytest.mark.parametrize(
    "other",
    [
        replace(side(), variables={"OMP_NUM_THREADS": "2"}),
        replace(side(), setup="np.seterr('raise')"),
        replace(side(), installed={"mkl": "2025"}),
        side(python="3.12.0"),
    ],
)
def test_any_case_may_differ_if_more_than_the_packages_does(other):
    assert changed_code(side(), side()).is_empty
    assert changed_code(side(), other) is None

"""Scripts as they are written, and as slots try them."""

import math
import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from runner.analysis.findings.finding import Kind
from runner.analysis.findings.summary import Summary
from runner.analysis.runs.cases import Case
from runner.analysis.runs.inputs import Input
from runner.analysis.runs.manifest import Package
from runner.analysis.runs.records import Measurement, OutputCheck, Stage, Timings
from runner.analysis.runs.run_folder import read_run
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result
from runner.analysis.verdicts.standing import Ratio
from runner.explain.reproducer import trials
from runner.explain.reproducer.claim import Claim
from runner.explain.reproducer.script import script
from runner.explain.scripts import Tried
from runner.worker.wire.messages import ScriptRun
from tests.analysis.made_up import case, made_up_run, manifest
from tests.support import PYTHON

X = Input("x", "float64", (100,), (1,))
ITSELF = ("--ref", PYTHON, "--threshold", "100%", "--cases", 1, "--dtype", "float64")


def claim(stmt, kind=Kind.SLOWER, restored=False, ref=(), new=(), settings=(), **case):
    case = Case("stmt", stmt, case.pop("inputs", (X,)), **case)
    timings = Timings(1, [1e-3]), Timings(1, [4e-3])
    taken = Measurement(case.id, Stage.CONFIRM, "r", *timings, restored=restored)
    result = Result(case, Verdict.SLOWER, Ratio(4, 3, 5), [taken], outputs=OutputCheck("differs"))
    run = manifest(**dict(settings))
    run = replace(run, ref=replace(run.ref, **dict(ref)), new=replace(run.new, **dict(new)))
    return Claim("it-1.py", kind, result, run)


@pytest.fixture
def printed(tmp_path):
    def run(claim, *arguments, exact=False):
        (tmp_path / claim.name).write_text(script(claim, exact), "utf-8")
        return subprocess.check_output([PYTHON, tmp_path / claim.name, *arguments], text=True)

    return run


def test_a_plain_case_gets_the_script_that_a_person_would_write():
    x = Input("x", "float32", (257, 9), (2, 514), bounds=(-4, 4))
    assert script(claim("np.sort(x, axis=1)", inputs=(x,), args={"dim": 1})) == (
        "# np.sort(x, axis=1) is 4.0x slower with numpy 2.0 than with numpy 1.0.\n"
        "import os\nimport timeit\n\n"
        'os.environ["OMP_NUM_THREADS"] = "1"\nimport numpy as np\n\n'
        "rng = np.random.default_rng(0)\n"
        "x = (rng.random((9, 514), dtype=np.float32) * 8 - 4)[:, ::2].T\n\n"
        'times = timeit.repeat("np.sort(x, axis=1)", number=1, repeat=20, globals=globals())\n'
        'print(f"numpy {np.__version__}: {min(times) * 1e6:.3f} us per call")\n'
    )


@pytest.mark.parametrize("exact", [False, True])
def test_the_script_sees_the_arguments_as_they_were_given(printed, exact):
    args = {"p": math.inf, "q": -math.inf, "r": math.nan, "text": "{{ 1 }} $x \0\n'inf'\"\udc80"}
    given = claim("dict(encoding=p) and (p, q, r, text)", Kind.MISMATCH, args=args)
    assert printed(given, exact=exact).endswith(f"result = {tuple(args.values())!r}\n")


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("dtype", "least"), [("float32", "inf"), ("int8", "126")])
def test_a_bound_may_be_infinite(printed, dtype, least, exact):
    x = Input("x", dtype, (100,), (1,), bounds=(126, math.inf))
    assert printed(claim("x.min()", Kind.MISMATCH, inputs=(x,)), exact=exact).split()[-1] == least


def test_a_positive_definite_input_can_be_factored(printed):
    x = Input("x", "float32", (2, 5, 5), (50, 1, 10), "positive_definite")
    stmt = "np.linalg.cholesky(x); assert (x == x.swapaxes(1, 2)).all() and x.strides[2] == 40"
    assert "us per call" in printed(claim(stmt, inputs=(x,)))


def test_a_case_may_use_the_names_that_the_script_would(printed):
    args = dict.fromkeys(["min", "timeit", "os", "rng", "call", "NEW", "sys"], 1)
    stmt = f"x = x + 1  # Not for good.\nassert x.max() < 2 and {' + '.join(args)} == 7"
    assert "us per call" in printed(claim(stmt, args=args, new={"setup": "pass"}))


def test_a_time_that_differs_between_processes_is_taken_in_several(printed, tmp_path):
    setup = f"import os; open({str(tmp_path)!r} + f'/{{os.getpid()}}.pid', 'w').close()"
    shown = printed(replace(claim("x.sum()", setup=setup), in_several=True))
    assert len(list(tmp_path.glob("*.pid"))) == 5 and shown.count("us per call") == 1


def test_each_side_runs_its_own_set_up_and_statement(printed):
    ref = {"setup": 'from math import *\ntext = """a\n b"""'}
    new = {"setup": 'text = """c\n d"""', "stmt": "y = text\ny.upper()"}
    given = claim("text * floor(1.5)", Kind.MISMATCH, ref=ref, new=new)
    assert printed(given, "ref").endswith("result = a\n b\n")
    assert printed(given, "new").endswith("result = C\n D\n")


@pytest.mark.parametrize("exact", [False, True])
def test_every_call_of_an_in_place_statement_gets_unchanged_inputs(printed, exact):
    stmt = "assert x.max() < 1 and not own.any(); x += 1; own[:] = 1"
    given = claim(stmt, restored=True, setup="own = np.zeros(3)")
    assert "us per call" in printed(given, exact=exact)


def test_a_cold_run_gets_a_script_that_empties_the_caches_before_each_call(printed):
    given = claim("x.sum()", settings={"cache": "cold"})
    assert "with cold caches" in script(given)
    assert re.search(
        r"def prepare\(\):\n +ballast\[::64\].*prepare, number=1,", script(given), re.S
    )
    assert "us per call" in printed(given)


def test_its_commands_give_each_side_its_variables_and_keep_secrets(tmp_path):
    odd = {"A": "it's $a\nb", "B": "encoding=x y", "API_TOKEN": "hunter2"}
    (tmp_path / "mine.py").touch()
    given = claim("print(os.environ['A'], os.environ['B'])", Kind.MISMATCH, setup="import os, mine")
    build = replace(
        given.manifest.new.build, packages={"mine": Package("", (f"{tmp_path}/mine.py",), "")}
    )
    new = replace(given.manifest.new, build=build, variables={"PYTHONPATH": str(tmp_path), **odd})
    text = script(
        replace(given, manifest=replace(manifest(new_vars=odd), new=new).without_secrets())
    )
    assert f"needs mine from {tmp_path} on its path" in text.replace("\n# ", " ")
    assert "hunter2" not in text
    (tmp_path / "repro").mkdir()
    (tmp_path / "repro" / given.name).write_text(text)
    command = ["bash", "-c", re.search("# Run on new: (.*)", text)[1]]
    path = {"PATH": f"{Path(PYTHON).parent}{os.pathsep}{os.defpath}"}
    shown = subprocess.check_output(command, cwd=tmp_path / "repro", env=path, text=True)
    assert shown.startswith(f"{odd['A']} {odd['B']}\n")


@pytest.mark.parametrize(
    ("ratios", "kind", "shows"),
    [
        ([4], "short", True),
        ([9, 3], "short", True),
        ([None], "short", None),
        ([1.5, 1.5, 4], "short, in five", True),
        ([1, 1, 1, 1, 4], "exact, in five", True),
        ([1, 1, 1, 1, 1, 1, 4], "short, redrawn", True),
        ([1, 1, None], "short", False),
        ([0.25, 4, 1, 1, 1, 1, 1, 1], "short", False),
    ],
)
def test_the_plainest_script_that_shows_the_change_is_kept(ratios, kind, shows):
    choice = trials.tried(claim("x.sum()"))
    next(choice)
    with pytest.raises(StopIteration) as chosen:
        for ratio in ratios:
            runs = (ScriptRun(f"numpy 1: {each} us per call\n", "", ()) for each in (1, ratio))
            choice.send(ratio and Tried(*runs, None))
    kept = chosen.value.value
    found = ("short" if kept.short else "exact") + ", in five" * ("median of five" in kept.script)
    found += ", redrawn" * ("learns the branches" in kept.script)
    assert (found, kept.shows, kept.refutes) == (kind, shows, False)
    assert kept.script.startswith("# This script did not show") == (shows is False)


def test_a_script_that_redraws_gives_each_call_other_values(printed):
    given = claim("assert x[0] != sys.last; sys.last = x[0]", setup="import sys; sys.last = 0")
    assert "us per call" in printed(replace(given, redraws=True))


def test_a_slowdown_that_no_script_shows_is_only_a_suspect(tmp_path):
    run = made_up_run(tmp_path, [(case(1), 1.5)])
    [slower] = Summary(run).results
    choice = trials.tried(Claim("it-1.py", Kind.SLOWER, slower, run.manifest))
    next(choice)
    with pytest.raises(StopIteration) as chosen:
        while True:
            choice.send(Tried(*[ScriptRun("numpy 1: 9 us per call\n", "", ())] * 2, None))
    run.add(chosen.value.value)
    summary = Summary(run)
    assert (slower.verdict, summary.findings, summary.gate.ruling) == ("slower", [], "unknown")
    assert "but no script shows that" in summary.gate.reasons[0]


def only_reproducer(ran):
    [reproducer] = read_run(ran.folder).reproducers.values()
    assert (ran.folder / reproducer.path).read_text() == reproducer.script
    return reproducer


@pytest.mark.heavy
def test_a_script_is_tried_under_each_sides_variables_and_set_up(e2e):
    setup = (
        "import os, time; assert not hasattr(np, 'pause'); np.pause = float(os.environ['PAUSE'])"
    )
    variables = ("--ref-var", "PAUSE=0.001", "--new-var", "PAUSE=0.008")
    ran = e2e(*ITSELF, *variables, "--setup", setup, "--stmt", "time.sleep(np.pause)", "--shape", 9)
    reproducer = only_reproducer(ran)
    assert (reproducer.name, reproducer.short, reproducer.shows) == ("sleep-1.py", True, True)
    assert 0.001 <= reproducer.amounts[0] < 0.008 <= reproducer.amounts[1]
    assert "trying the reproducers" in ran.err


@pytest.mark.parametrize(
    ("ref", "new", "shown"),
    [
        ("x.size, x * 1", "x.size, x + (np.arange(5000) == 2500)", "float(result[1][2500])"),
        ("x.sort()", "x.sort(); x[77] = np.nan", "float(x[77])"),
        ("x * 1", "x.astype('f4')", "result.dtype"),
    ],
)
def test_the_script_of_a_mismatch_prints_where_the_answers_differ(e2e, ref, new, shown):
    ran = e2e(*ITSELF, "--check-only", "--stmt", ref, "--new-stmt", new, "--shape", 5000)
    reproducer = only_reproducer(ran)
    assert (reproducer.short, reproducer.shows, reproducer.amounts) == (True, True, None)
    assert reproducer.script.endswith(f", {shown})\n")


@pytest.mark.parametrize("stmt", ["x[99]", "os.abort()", "x + [0][int(np.isnan(x).any())]"])
def test_the_script_of_a_failure_fails_on_the_same_side(e2e, stmt):
    statements = ("--setup", "import os", "--stmt", "x + 0", "--new-stmt", stmt)
    reproducer = only_reproducer(e2e(*ITSELF, "--check-only", *statements, "--shape", 9))
    assert (reproducer.short, reproducer.shows) == (True, True)

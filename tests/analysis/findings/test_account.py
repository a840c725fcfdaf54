"""The account of a step, from made-up traces."""

import json
import random
import re
from dataclasses import dataclass, replace

import pytest

from runner.analysis.findings.model.remainder import leads
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import FORMATS, render
from runner.analysis.reports.notes import notes
from runner.analysis.runs.calls import Call
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.inputs import Input
from runner.analysis.runs.loaders import ModelFile, Step
from runner.analysis.runs.records import End, Measurement, Timings
from runner.analysis.runs.run_folder import create_run, read_run
from runner.analysis.runs.steps import OperatorTime, State, Trace, Workload
from runner.meters.tasks import open_tasks
from tests.analysis.made_up import manifest
from tests.analysis.on_pages import HOSTILE, ran_markup, scrolls_sideways

STEP = Case("train step", "step()", (), load=Step(ModelFile("train.py", ".")))
STATE = State(1, ("libgomp",), {"TF32 in convolutions": "True"})


@dataclass
class Op:
    """Seconds per call on ref, and the ratios inside the step and alone."""

    calls: int
    seconds: float
    inside: float = 1
    alone: float | None = None
    kernels: float | None = None


@pytest.fixture
def summary_of(tmp_path):
    def made(ops, python=0.0, state=STATE, function="collate (data.py)", profiled=1):
        rng = random.Random(1)

        def noisy(seconds):
            return tuple(seconds * rng.lognormvariate(0, 0.004) for _ in range(5))

        def trace(new):
            times = {}
            for name, op in ops.items():
                whole = op.calls * op.seconds * op.inside**new
                host, device = (op.calls * 5e-6, noisy(whole)) if op.kernels else (whole, ())
                times[name] = OperatorTime(op.calls, noisy(host), device)
            calls = Workload({name: call(name, op) for name, op in ops.items()})
            outside = noisy(0.002 + python * new)
            functions = {function: tuple(profiled * seconds for seconds in outside)}
            return Trace(times, outside, functions, state if new else STATE, calls)

        def call(name, op):
            x = Input("x", "float32", (64,), (1,))
            return Case(name, "", (x,), weight=op.calls).calling(Call.of(f"torch.{name}", x))

        def measured(task, ref, new, traces=None):
            sides = Timings(1, noisy(ref)), Timings(1, noisy(new))
            pair = str(rng.random())
            return Measurement(
                task.case.id, task.stage, "r" * 5, *sides, pair, adaptive=True, traces=traces
            )

        ref = 0.002 + sum(each.calls * each.seconds for each in ops.values())
        new = 0.002 + python + sum(e.calls * e.seconds * e.inside for e in ops.values())
        with create_run(tmp_path / "run", manifest(threshold=0.02)) as writer:
            writer.append(STEP)
            while tasks := open_tasks(writer.run):
                writer.append(measured(tasks[0], ref, new, (trace(0), trace(1))))
            for each in Summary(writer.run).account.wanted_replays():
                writer.append(each)
            while tasks := open_tasks(writer.run, Origin.REPLAYED):
                op = ops[tasks[0].case.op]
                writer.append(measured(tasks[0], op.seconds, op.seconds * (op.alone or op.inside)))
            writer.append(End(1.0))
        return Summary(read_run(tmp_path / "run"))

    return made


def added(summary):
    return {each.op: each.added.seconds for each in summary.account.parts}


def test_a_small_change_of_a_hot_operator_outranks_a_large_one_of_a_cold_one(summary_of):
    ops = {"erfinv": Op(1, 0.0005, 3), "mm": Op(10, 0.008, 1.04), "relu": Op(10, 0.001, 0.9)}
    summary = summary_of(ops | {"add": Op(20, 0.0003)})
    assert list(added(summary)) == ["mm", "erfinv", "relu"]
    assert list(added(summary).values()) == pytest.approx([0.0032, 0.001, -0.001], rel=0.15)
    assert abs(summary.account.unexplained) < 0.0005


def test_an_operator_that_is_as_fast_as_ever_alone_is_a_suspect_and_no_part(summary_of):
    summary = summary_of({"mm": Op(10, 0.008, 1.2, alone=1), "add": Op(20, 0.0003)})
    assert added(summary) == {}
    [suspect] = leads(summary.account)
    assert suspect.startswith("inside the step, but not when replayed alone: mm +1")


@pytest.mark.parametrize("profiled", [1, 1.8, 5])
def test_a_function_adds_no_more_than_the_change_that_it_is_part_of(summary_of, profiled):
    account = summary_of({"mm": Op(10, 0.008)}, python=0.021, profiled=profiled).account
    _, function = leads(account)
    amount = re.search(r"\+([\d.]+) ms in the Python function collate", function)[1]
    assert 20 < float(amount) <= round(1000 * account.seconds, 1)
    assert function.startswith("about") == (profiled > 1)


def test_a_cost_on_every_call_is_one_part(summary_of):
    names = ["add", "mul", "sub", "div", "neg", "abs", "exp"]
    ops = {e: Op(100, s, 1 + 2e-6 / s) for n, e in enumerate(names) for s in [(2 + n) * 1e-6]}
    summary = summary_of(ops | {"erfinv": Op(2, 0.0005, 3)})
    assert added(summary) == pytest.approx({"erfinv": 0.002, "*": 0.0014}, rel=0.1)
    assert "us on each of 700 calls" in render(summary, "text")


def test_other_threads_are_no_operators_fault(summary_of):
    state = State(8, ("libgomp", "libiomp5"), {"TF32 in convolutions": "False"})
    summary = summary_of({"mm": Op(10, 0.008, 1.5), "add": Op(20, 0.0003, 3)}, state=state)
    assert added(summary) == {}
    threads, openmp, tf32, inside = leads(summary.account)
    assert threads.startswith("threads: 1 on ref, 8 on new")
    assert "libgomp and libiomp5 on new" in openmp
    assert tf32 == "TF32 in convolutions: True on ref, False on new"
    assert inside.endswith("inside operators, all together")
    assert "add --threads 8" in notes(summary)[0]


def test_a_step_that_waits_for_its_gpu_is_divided_by_the_time_of_kernels(summary_of):
    summary = summary_of(
        {"mm": Op(10, 0.008, 1.2, kernels=True), "add": Op(20, 3e-4, kernels=True)}
    )
    assert added(summary) == pytest.approx({"mm": 0.016}, rel=0.1)


def test_an_unchanged_step_blames_nothing_in_any_format(summary_of):
    summary = summary_of({"mm": Op(10, 0.008)}, state=replace(STATE, graphs=2))
    reports = {name: render(summary, name) for name in FORMATS}
    found = json.loads(reports["json"])["model"]
    assert (found["verdict"], found["parts"], found["suspects"]) == ("same", [], [])
    assert all("no change above 2% in the train step" in reports[e] for e in ("text", "markdown"))


@pytest.mark.heavy
@pytest.mark.parametrize("width", [1280, 390])
def test_the_waterfalls_bars_follow_each_other(summary_of, visit, width):
    ops = {"mm": Op(10, 0.008, 1.2), "relu": Op(10, 0.001, 0.6)}
    summary = summary_of(ops, python=0.008, function=HOSTILE)
    page = visit(render(summary, "html"), "#waterfall", width)
    loss, gain, rest = (each.bounding_box() for each in page.locator(".fall rect").all())
    assert gain["x"] + gain["width"] == pytest.approx(loss["x"] + loss["width"], abs=1)
    assert rest["x"] == pytest.approx(gain["x"], abs=1)
    assert [e["width"] / loss["width"] for e in (gain, rest)] == pytest.approx([0.25, 0.5], rel=0.2)
    assert HOSTILE in page.locator("#waterfall").inner_text()
    assert not (ran_markup(page) or scrolls_sideways(page))

"""One pair of real workers per library serves every test of the output check."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from runner.analysis.runs.cases import Case, OutputRule
from runner.analysis.runs.inputs import Input, strides_for
from runner.answers import check as outputs
from runner.envs.build import requirements
from runner.machine.slots import Slot
from runner.settings import Method
from runner.sides.input_bytes import input_bytes
from runner.sides.launch import Launch
from runner.sides.pair import Pair
from runner.worker.main import Worker
from tests.support import PYTHON

PANDAS_RELEASES = ("pandas==2.1.1 numpy<2", "pandas==3.0.0")


class Sides:
    """Keywords that no method names describe the input x."""

    def __init__(self, pair):
        self.pair = pair

    def case(self, ref, new=None, setup="", new_setup="", rule=None, more=(), **x):
        worker = self.pair.workers["new"]
        worker.launch = replace(worker.launch, stmt=new, setups=(new_setup,))
        shape, dtype = x.pop("shape", (1000,)), x.pop("dtype", "float32")
        strides = x.pop("strides", None) or strides_for(shape, [1] * len(shape), range(len(shape)))
        inputs = (Input("x", dtype, shape, strides, **x), *more)
        return Case("stmt", ref, inputs, setup=setup, outputs=rule or OutputRule())

    def first_calls(self, case):
        self.pair.load(case, input_bytes(case), guard=True)
        return self.pair.ask(None, Worker.first_call, keep=True)

    def check(self, *statements, method=None, **keywords):
        """As a measurement does."""
        case, method = self.case(*statements, **keywords), method or Method()
        self.first_calls(case)
        checker = outputs.OutputChecker(self.pair, case, input_bytes(case), method)
        return checker.after_timing(checker.of_first_call())

    def check_only(self, *statements, **keywords):
        case = self.case(*statements, **keywords)
        return outputs.OutputChecker(self.pair, case, input_bytes(case), Method()).without_timing()

    def agree(self, *statements, **keywords):
        check = self.check(*statements, **keywords)
        assert not check.unchecked, check
        return not check.mismatch


def _sides(python, library, folder, new_python=None):
    launches = [
        Launch(side, side, Path(path), dict(os.environ), folder, folder, library)
        for side, path in (("ref", python), ("new", new_python or python))
    ]
    cpus = tuple(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else (0,)
    with Pair(launches, Slot("cpu0", cpus), 1, 60) as pair:
        pair.open()
        yield Sides(pair)


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    yield from _sides(PYTHON, "numpy", tmp_path_factory.mktemp("sides"))


@pytest.fixture(scope="module")
def torch_sides(tmp_path_factory, torch_python):
    yield from _sides(torch_python, "torch", tmp_path_factory.mktemp("sides"))


@pytest.fixture(scope="module")
def pandas_sides(tmp_path_factory, kept_environments):
    """Two releases that hold text and times differently."""
    old, new = (requirements.resolve([wanted], print)[0].python for wanted in PANDAS_RELEASES)
    yield from _sides(old, "numpy", tmp_path_factory.mktemp("sides"), new)

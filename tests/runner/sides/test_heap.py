"""Pairs confirm a change only if their luck differs, and one install has one layout of the heap."""

import os
from pathlib import Path

from runner.analysis.runs.cases import Case
from runner.analysis.runs.inputs import Input
from runner.machine.slots import Slot
from runner.sides.input_bytes import input_bytes
from runner.sides.launch import Launch
from runner.sides.pair import Pair
from runner.worker.main import Worker
from tests.support import PYTHON


def test_an_output_lies_elsewhere_in_its_page_from_one_process_to_the_next(tmp_path):
    stmt = "print((x + 1).ctypes.data % 4096, flush=True)"
    case = Case("stmt", stmt, (Input("x", "float32", (2000,), (1,)),))
    launch = Launch("ref", "ref", Path(PYTHON), dict(os.environ), tmp_path, tmp_path, "numpy")
    for _ in range(4):
        with Pair([launch], Slot("cpu0", ()), 1, 60) as pair:
            pair.await_imports()
            pair.load(case, input_bytes(case), guard=False)
            pair.ask(None, Worker.first_call, keep=False)
    assert len(set((tmp_path / "cpu0-ref.log").read_text().split())) > 1

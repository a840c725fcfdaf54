"""Times some cases by a peer's method, and prints their times as JSON: `METHOD INDEX...`."""

from __future__ import annotations

import importlib
import json
import sys
import time
import timeit
from typing import Any

import torch


def timer(stmt: str, names: dict[str, Any]) -> Any:
    from torch.utils.benchmark import Timer

    return Timer(stmt, globals=names).blocked_autorange(min_run_time=1).times


def one_call(stmt: str, names: dict[str, Any]) -> list[float]:
    start = time.perf_counter()
    exec(stmt, names)
    return [time.perf_counter() - start]


def plain_loop(stmt: str, names: dict[str, Any]) -> list[float]:
    """What a user would write: a warm-up, and then the median of five loops."""
    loop = timeit.Timer(stmt, globals=names).timeit
    loop(3)
    calls = 1 + int(0.02 / (loop(3) / 3))
    return [sorted(loop(calls) / calls for _ in range(5))[2]]


def do_bench(stmt: str, names: dict[str, Any]) -> list[float]:
    from triton.testing import do_bench

    code = compile(stmt, "<statement>", "exec")
    return [do_bench(lambda: exec(code, names), warmup=100, rep=300, return_mode="median") / 1000]


if __name__ == "__main__":
    peer_case = importlib.import_module("peer_case")
    method = {each.__name__: each for each in (timer, one_call, plain_loop, do_bench)}[sys.argv[1]]
    cases = [peer_case.CASES[int(index)] for index in sys.argv[2:]]
    torch.set_num_threads(1)
    print(json.dumps([method(case["stmt"], peer_case.names_for(case)) for case in cases]))

"""Asks each side, before measuring, what it really imports and whether it can do the job."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.runs.cases import Case, Mode
from runner.analysis.runs.loaders import Statement
from runner.analysis.runs.manifest import Build, Package, Side
from runner.analysis.text.secrets import is_secret_name
from runner.envs import fingerprint
from runner.machine.gpus import Gpu
from runner.machine.slots import Slot
from runner.sides.input_bytes import input_bytes
from runner.sides.launch import Launch
from runner.sides.pair import SETUP_TIMEOUT, CaseFailed, Pair, expect
from runner.sides.worker_process import WorkerProcess
from runner.worker.loaders.statement import names_in
from runner.worker.main import Worker
from runner.worker.wire.messages import Imports

_AFFECTS_SPEED = re.compile(
    r"(ATEN|BLIS|CUBLAS|CUDNN|DNNL|GOMP|KMP|MALLOC|MKL|NPY|NVIDIA_TF32|OMP|ONEDNN|OPENBLAS|PYTORCH"
    r"|TORCH|TORCHDYNAMO|TORCHINDUCTOR|TRITON)_|(CUDA_LAUNCH_BLOCKING|GLIBC_TUNABLES|LD_PRELOAD"
    r"|RUNNER_TRICKS_OFF|LD_LIBRARY_PATH|PYTHONPATH|PYTHONMALLOC)$"
)
Digest = Callable[[tuple[str, ...]], str]


def installed_libraries(launch: Launch, names: Sequence[str]) -> list[str]:
    """Those that the side could import, without importing them."""
    with closing(WorkerProcess(launch, Slot("probe", ()), 1)) as worker:
        answer = worker.send(Worker.installed, names)
        return expect(worker, answer, "run a worker, which needs Python 3.8 or later")


class SetUpCrashed(UserError):
    """It ended its worker, or something else did meanwhile."""


class GpuUnusable(CannotMeasure):
    """A side's build has no CUDA, or no kernels for the card."""


def probe(launches: Sequence[Launch], slot: Slot, cases: Sequence[Case] = ()) -> list[Side]:
    """By workers of its own, which first show that they can use the slot's GPU."""
    sides, digest = [], cache(fingerprint.digest)
    with Pair(launches, replace(slot, name="probe"), 1, SETUP_TIMEOUT) as pair:
        pair.await_imports()
        for worker in pair.workers.values():
            with closing(worker):  # Before the other opens the GPU, which may allow only one.
                if slot.gpu:
                    _open_gpu(worker, slot.gpu)
                sides.append(_described(pair, worker, cases, digest))
    return sides


def describe(pair: Pair, cases: Sequence[Case]) -> list[Side]:
    """By a pair that has run nothing yet, and that can measure afterwards."""
    digest = cache(fingerprint.digest)  # The sides may share packages.
    return [_described(pair, worker, cases, digest) for worker in pair.workers.values()]


def _described(pair: Pair, worker: WorkerProcess, cases: Sequence[Case], digest: Digest) -> Side:
    """The side as it is after the set-up of `cases`."""
    own = [case for case in cases if case.device == pair.slot.device]
    _run_setups(pair, worker.launch, own or cases)
    worker.pause(False)
    imports = expect(worker, worker.send(Worker.describe), "describe its build")
    return _side(worker.launch, imports, digest)


def _open_gpu(worker: WorkerProcess, gpu: Gpu) -> None:
    try:
        expect(worker, worker.send(Worker.open_gpu), f"use {gpu.label}")
    except CannotMeasure as error:
        raise GpuUnusable(str(error)) from None


def with_each_setup(cases: Sequence[Case]) -> list[Case]:
    """The smallest case of each, without any forward pass, which is part of the case itself.
    Nor does one count that no other case shares."""
    cases = [replace(c, stmt="pass", load=Statement()) if c.benchmark else c for c in cases]
    cases = [
        replace(case, setup="", call=None) if case.load.has_own_setup else case for case in cases
    ]
    largest_first = sorted(cases, key=lambda case: -case.elements)
    smallest = {case.own_setup: case for case in largest_first}
    return [replace(case, setup=setup, mode=Mode.FORWARD) for setup, case in smallest.items()]


def _run_setups(pair: Pair, launch: Launch, cases: Sequence[Case]) -> None:
    """Each different set-up once, so that its imports are on record."""
    for case in with_each_setup(cases):
        setups = case.setups(*launch.setups)
        try:
            if case.model:
                pair.build(case, [launch.side])
            elif setups:
                pair.load(case, input_bytes(case), guard=False, sides=[launch.side])
        except CaseFailed as failed:
            [error] = failed.errors.values()
            own = {*case.args, *(array.name for array in case.inputs)}
            # Set-up that looks at the inputs may refuse one case and take the next.
            if error.fatal or not any(names_in(setup) & own for setup in setups):
                what, gap = (case.model.path, "\n") if case.model else ("the set-up", " ")
                raise (SetUpCrashed if error.fatal else UserError)(
                    f"{what} fails on {launch.side} ({launch.environment}):{gap}{error}"
                ) from None


def _side(launch: Launch, described: Imports, digest: Digest) -> Side:
    packages = {
        name: Package(package.version, tuple(package.paths), digest(tuple(package.paths)))
        for name, package in described.packages.items()
    }
    variables = {
        name: value
        for name, value in sorted(launch.inherited.items())
        if _AFFECTS_SPEED.match(name) and not is_secret_name(name)
    }
    build = Build(
        launch.library, python=described.python, packages=packages, **vars(described.library)
    )
    return Side(
        launch.environment,
        str(launch.python),
        build,
        {**variables, **launch.own},
        launch.setups[-1] if launch.setups else "",
        launch.stmt,
    )

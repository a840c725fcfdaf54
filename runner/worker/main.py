"""The worker's command loop. Each public method of `Worker` is a command."""

from __future__ import annotations

import ctypes
import faulthandler
import gc
import importlib.util
import os
import platform
import signal
import socket
import sys
import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Sequence

from .gauges import memory
from .gauges.code_pages import CodePages
from .loaders import scripts
from .loaders.loaded_case import LoadedCase
from .loaders.module_finder import ModuleFinder
from .loaders.set_up import Scope, SetUps
from .loaders.statement import STEP
from .subjects.inputs import laid_out, overwrite
from .subjects.packages import imported_packages
from .subjects.subject import Subject, subject_named
from .values.guards import Guards
from .values.kind import kind_of
from .wire.channel import Channel
from .wire.forks import ForkWatch
from .wire.messages import (
    CallProfile,
    Capture,
    CodeSamples,
    FirstCall,
    Imports,
    InputLayout,
    OperatorTimes,
    OutputHeader,
    Raised,
    Reading,
    Request,
    ScriptRun,
    StepState,
    Threads,
)

if TYPE_CHECKING:  # Few workers get a model, and every import slows them all.
    from .model.built import BuiltModel

# A process that has no handler for this signal ignores it.
SHOW_STACKS = signal.SIGURG
_PR_SET_PDEATHSIG = 1
# After these the process cannot be trusted, and the case was not merely refused.
_FATAL = ("out of memory", "can't allocate memory", "cuda error", "cublas_status", "cudnn_status")


class Worker:
    subject: Subject
    case: LoadedCase
    model: BuiltModel
    _code: CodePages

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._flats: list[Any] = []
        self.payload: list[memoryview] = []
        self._inputs: dict[str, Any] = {}
        self._scope = Scope({})
        self._ran_set_up = self.runs_model = False

    def installed(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if importlib.util.find_spec(name)]

    def start(
        self,
        library: str,
        threads: int,
        bytecode: str,
        copy_code: bool,
        folder: str,
        withheld: Sequence[str],
    ) -> int | None:
        self._code = CodePages(copy_code)
        _keep_bytecode(library, bytecode)
        # Collecting garbage is a tenth of the time it takes to import torch, and finds none.
        gc.disable()
        self.subject = subject_named(library)(threads)
        # The user's folder comes last, so that a checkout never hides what a side has installed.
        # Nor does it supply the `withheld` modules of the project, which a revision may lack.
        if folder:
            sys.meta_path.append(ModuleFinder([folder], lambda name: name not in withheld))
        self._set_ups = SetUps(self.subject)
        gc.freeze()
        gc.enable()
        self._code.forget()
        return self.subject.threads()

    def log_to(self, path: str) -> None:
        with Path(path).open("ab") as log:
            for stream in (1, 2):
                os.dup2(log.fileno(), stream)

    def open_gpu(self) -> str:
        gpu = self.subject.open_gpu()
        self._code.forget()
        return gpu

    def describe(self) -> Imports:
        packages = imported_packages()  # First, since describing a library may import more.
        return Imports(platform.python_version(), self.subject.describe(), packages)

    def allocate(self, inputs: Sequence[InputLayout], gaps: list[int]) -> None:
        """Blocks of the sizes in `gaps` are held before and after the inputs, to stir the heap."""
        self.unload()
        self._gaps = list(map(bytearray, gaps[::2]))
        self._flats = [self.subject.arrays.empty(each.dtype, each.count) for each in inputs]
        self._gaps += map(bytearray, gaps[1::2])

    def fill(self, inputs: Sequence[InputLayout]) -> None:
        """The inputs' bytes follow this message."""
        flats, self._flats = self._flats, []
        for flat in flats:
            self._channel.read_into(self.subject.arrays.memory(flat))
        self._inputs = laid_out(self.subject, list(zip(inputs, flats)))

    def set_up(self, setups: list[str], args: dict[str, Any], device: str) -> None:
        self._ran_set_up |= bool(setups)
        self.runs_model = False
        self._scope = self._set_ups.scope(setups, self._inputs, args, device)

    def load(self, stmt: str, guard: bool, forward_pass: str = "", fresh: bool = False) -> None:
        self.case = LoadedCase(self.subject, stmt, self._scope, guard, forward_pass, fresh)

    def costs_more_fresh(self, repeated: float) -> bool:
        return self.case.costs_more_fresh(repeated)

    def count_threads(self) -> Threads:
        return self.case.count_threads()

    def first_call(self, keep: bool) -> FirstCall:
        answer = self.case.first_call(keep)
        return replace(answer, code_copied=self._code.copy())

    def cold_call(self) -> tuple[Reading, dict[str, float]]:
        """Also the seconds in each phase of compiling."""
        before = _compiling_phases()
        reading = self.case.cold_call()
        return reading, {name: e - before.get(name, 0) for name, e in _compiling_phases().items()}

    def return_memory_at_once(self) -> None:
        """After this the process is unfit for timing."""
        memory.return_at_once()

    def peaks(self, calls: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return self.case.peaks(calls)

    def gauge(self, source: str, calls: int) -> list[float]:
        """What the function `gauge`, which `source` defines, reads off each call."""
        defined: dict[str, Any] = {}
        exec(source, defined)
        return [float(self.case.under(defined["gauge"])) for _ in range(calls)]

    def outputs(self) -> list[OutputHeader]:
        """Those of the first call."""
        return self.case.checked.returned()

    def call_again(
        self, inputs: Sequence[InputLayout], seed: int, precision: str | None, scribble: bool
    ) -> list[OutputHeader]:
        """It leaves no trace in the arrays. The bytes of any `inputs` follow this message."""
        flats = [self.subject.arrays.empty(each.dtype, each.count) for each in inputs]
        for flat in flats:
            self._channel.read_into(self.subject.arrays.memory(flat))

        def refill() -> None:
            overwrite(self.subject, self._inputs, list(zip(inputs, flats)))
            for each, seen in zip(inputs, self._scope.arrays()):
                array = self._inputs[each.name]
                if seen is not array:  # The set-up put another array under its name.
                    kind_of(seen).assign(seen, array)

        self.case.restore(keep_results=bool(inputs))
        return self.case.checked.call_and_undo(seed, refill, precision, scribble)

    def fetch(self) -> None:
        """The bytes of the last outputs follow the answer."""
        self.payload = self.case.checked.data()

    def profile(self) -> CallProfile:
        return self.case.profile()

    def sample(self) -> CodeSamples:
        return self.case.sample()

    def block(self, calls: int, lead_in: int, slices: int, restore: bool, cold: bool) -> Reading:
        return self.case.block(calls, lead_in, slices, restore, cold)

    def build(
        self, file: str, folder: str, setups: list[str], device: str, modules: Sequence[str]
    ) -> None:
        """Once in a process."""
        from .model.built import BuiltModel

        self._ran_set_up = self.runs_model = True
        if not hasattr(self, "model"):
            self.model = BuiltModel(self.subject, file, folder, setups, device, modules)

    def start_values(self) -> list[OutputHeader]:
        return self.model.start.headers()

    def give_start_value(self, name: str) -> None:
        """Its bytes follow the answer."""
        self.payload = [self.model.start.data(name)]

    def take_start_value(self, array: OutputHeader) -> None:
        """Its bytes follow this message."""
        self.model.start.replace(array, self._channel.read_into)

    def check_step(self, seed: int) -> tuple[list[OutputHeader], dict[str, float]]:
        """The first step's outputs, and the norms of the gradients that it leaves."""
        self.load_step(first_step=False)
        self.case.checked.call(Guards(), seed)
        return self.case.checked.returned(), self.model.start.gradient_norms()

    def load_step(self, first_step: bool) -> None:
        is_first = self.model.begin()
        self.case = LoadedCase(self.subject, f"{STEP}()", Scope(self.model.scope), collects=True)
        if is_first and first_step:
            self.case.cold_call()

    def step_state(self) -> StepState:
        from .model.state import step_state

        return step_state(self.subject, self.model.on_gpu, self.model.start.replaced)

    def time_operators(self, lead_in: bool) -> OperatorTimes:
        from .model.operator_times import time_operators

        if lead_in:
            self.case.block(1, 0, 1, False, False)
        return time_operators(self.case.call, self.model.on_gpu)

    def time_functions(self) -> dict[str, float]:
        from .model.function_times import time_functions

        return time_functions(self.case.call)

    def capture(self) -> Capture:
        from .model.capture import capture

        return capture(self.case.call, "cuda" if self.model.on_gpu else "cpu")

    def can_fork(self) -> bool:
        """A set-up may have changed the library, and a script would do that a second time."""
        return scripts.has_one_thread() and not self._ran_set_up

    def run_script(self, script: str, side: str, kept: Sequence[str], seconds: float) -> ScriptRun:
        """The bytes of its outputs follow the answer."""
        self.unload()
        ran, self.payload = scripts.run(script, side, kept, seconds)
        return ran

    def unload(self) -> None:
        vars(self).pop("case", None)
        self._scope.variables.clear()
        self._scope = Scope({})
        self._inputs.clear()
        self.subject.reset()


def _compiling_phases() -> dict[str, float]:
    times = getattr(sys.modules.get("torch._dynamo.utils"), "compilation_time_metrics", {})
    return {name: sum(each) for name, each in times.items()}


def _keep_bytecode(library: str, folder: str) -> None:
    """Compiling torch takes longer than importing it. If the environment has no bytecode and may
    get none, the first worker leaves it in `folder` for the others."""
    spec = importlib.util.find_spec(library)
    if not (spec and spec.origin and spec.cached) or Path(spec.cached).exists():
        return
    if sys.dont_write_bytecode or not os.access(Path(spec.origin).parent, os.W_OK):
        sys.pycache_prefix, sys.dont_write_bytecode = folder, False


def serve(descriptor: int, stacks: int, parent: int) -> None:
    die_with(parent)
    faulthandler.enable()
    faulthandler.register(SHOW_STACKS, stacks)
    os.set_inheritable(descriptor, False)
    os.set_inheritable(stacks, False)
    channel = Channel(socket.socket(fileno=descriptor))
    worker, forks = Worker(channel), ForkWatch()
    with suppress(EOFError, ConnectionError):
        while True:
            channel.send(forks.checked(_answer(worker, channel.receive())))
            while worker.payload:
                channel.socket.sendall(worker.payload.pop(0))


def _answer(worker: Worker, request: Request) -> object:
    try:
        return getattr(worker, request.command)(*request.positional, **request.keywords)
    except Exception as error:
        with suppress(OSError):
            traceback.print_exc()
        text = str(error).strip()
        fatal = isinstance(error, MemoryError) or any(each in text.lower() for each in _FATAL)
        if worker.runs_model:
            from .model.built import users_traceback

            return Raised(users_traceback(error), fatal)
        name = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
        return Raised(f"{name}: {text[:500]}".rstrip(": "), fatal)


def die_with(parent: int) -> None:
    """Have the kernel end this process with its parent, and first when memory runs out."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
    if os.getppid() != parent:
        sys.exit()

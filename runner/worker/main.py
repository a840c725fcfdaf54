"""The worker's command loop.

A command is a public method of `Worker`, or of what it has loaded. They come in this order:

1. `start`, once; only `installed` and `log_to` may come earlier. Then `open_gpu`, `describe`
   and `watch`.
2. A case. For a statement, `allocate` and `load`. For a model, `build`, any commands of
   `StartValues`, and `load_step`. For a benchmark, `open_suite` once, and then `allocate` and
   `OpenSuite.load`; it ends with `OpenSuite.finish`.
3. `first_call`, after which `CheckedCalls.outputs` gives what it kept. In its place may come
   `LoadedCase.cold_call`, or `BuiltModel.check_step`.
4. `runs_watched_code`, any commands of `LoadedCase` and `LeakProbe`, and for a step those of
   `BuiltModel`. `call_again` makes further checked calls, and `fetch` follows any command that gave
   outputs.

The next case begins at 2. The commands of `Importer` may come at any time after 1. So may
`run_script`, which unloads the case.
"""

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
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Sequence

from . import shelter
from .gauges import memory
from .gauges.code_pages import CodePages
from .gauges.code_watch import CodeWatch
from .loaders import scripts
from .loaders.loaded_case import LoadedCase
from .loaders.module_finder import ModuleFinder
from .loaders.set_up import Scope, SetUps
from .subjects.inputs import laid_out, overwrite
from .subjects.packages import imported_packages
from .subjects.subject import Subject, subject_named
from .values.kind import kind_of
from .wire.channel import Channel
from .wire.forks import ForkWatch
from .wire.messages import (
    ChangedCode,
    FirstCall,
    Imports,
    InputLayout,
    OutputHeader,
    Raised,
    Request,
    ScriptRun,
    SuitePlace,
)

if TYPE_CHECKING:  # Few workers get a model, and every import slows them all.
    from .gauges.importer import Importer
    from .model.built import BuiltModel
    from .suites.open_suite import OpenSuite

# A process that has no handler for this signal ignores it.
SHOW_STACKS = signal.SIGURG
_PR_SET_PDEATHSIG = 1
_SHELTERED_BYTES = 3 * 2**30
# After these the process cannot be trusted, and the case was not merely refused.
_FATAL = ("cuda error", "cublas_status", "cudnn_status")
# Where the worker keeps the object of each other class that has commands.
_RECEIVERS = {
    "LoadedCase": attrgetter("case"),
    "LoadedBenchmark": attrgetter("case"),
    "OpenSuite": attrgetter("suite"),
    "CheckedCalls": attrgetter("case.checked"),
    "LeakProbe": attrgetter("case.leaks"),
    "Importer": attrgetter("importer"),
    "BuiltModel": attrgetter("model"),
    "StartValues": attrgetter("model.start"),
}


class Worker:
    subject: Subject
    case: LoadedCase
    model: BuiltModel
    suite: OpenSuite
    _code: CodePages
    _watch: CodeWatch

    def __init__(self, channel: Channel) -> None:
        self._channel, self._forks = channel, ForkWatch()
        self._unfilled: list[tuple[InputLayout, Any]] = []
        self._inputs: dict[str, Any] = {}
        self._scope = Scope({})
        self._ran_set_up = self.runs_model = False

    def serve(self, until: str = "") -> Request:
        """Answers commands, up to the one that is named."""
        while (request := self._channel.receive()).command != until:
            self._channel.send(self._forks.checked(_answer(self, request)))
        assert isinstance(request, Request)
        return request

    def serve_within(self, answer: object, until: str = "") -> Request:
        """For a command that must answer before it can return."""
        self._channel.send(answer)
        return self.serve(until)

    def installed(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if importlib.util.find_spec(name.partition(".")[0])]

    def start(
        self,
        library: str,
        threads: int,
        bytecode: str,
        copy_code: bool,
        folder: str,
        withheld: Sequence[str],
        sheltered: bool = False,
    ) -> int | None:
        if sheltered:
            shelter.enter()
        self._code = CodePages(copy_code)
        _keep_bytecode(library, bytecode)
        # Collecting garbage is a tenth of the time it takes to import torch, and finds none.
        gc.disable()
        self.subject = subject_named(library)(threads)
        # The user's folder comes last, so that a checkout never hides what a side has installed.
        # Nor does it supply the `withheld` modules of the project, which a revision may lack.
        if folder:
            sys.meta_path.append(ModuleFinder([folder], lambda name: name not in withheld))
        if sheltered:  # Each side has its own, or the one that came second would run out.
            shelter.limit_memory(_SHELTERED_BYTES)
        self._set_ups, self._withheld = SetUps(self.subject), withheld
        self._places = folder, bytecode
        gc.freeze()
        gc.enable()
        self._code.forget()
        return self.subject.threads()

    @cached_property
    def importer(self) -> Importer:
        from .gauges.importer import Importer

        return Importer(*self._places)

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

    def allocate(self, inputs: Sequence[InputLayout], gaps: list[int], moves: bool) -> None:
        """Blocks of the sizes in `gaps` are held before and after the inputs, to stir the heap."""
        self._displaced = list(self._inputs.values()) if moves else []
        self._unload()
        self._gaps = list(map(bytearray, gaps[::2]))
        self._unfilled = self._allocated(inputs)
        self._gaps += map(bytearray, gaps[1::2])

    def load(
        self,
        stmt: str,
        setups: list[str],
        args: dict[str, Any],
        device: str,
        guard: bool = False,
        forward_pass: str = "",
        fresh: bool = False,
        unshared: int = 0,
    ) -> None:
        """The bytes of the inputs that were allocated follow this message."""
        self._inputs = laid_out(self.subject, self._filled(self._unfilled))
        self._unfilled, self.runs_model = [], False
        self._ran_set_up |= len(setups) > unshared
        self._scope = self._set_ups.scope(setups, self._inputs, args, device, unshared)
        self.case = LoadedCase(self.subject, stmt, self._scope, guard, forward_pass, fresh)

    def first_call(self, keep: bool) -> FirstCall:
        answer = self.case.first_call(keep)
        return replace(answer, code_copied=self._code.copy())

    def watch(self, changed: ChangedCode) -> None:
        self._watch = CodeWatch(changed)

    def runs_watched_code(self) -> bool:
        self.case.restore()
        return self._watch.is_run_by(self.case.call)

    def return_memory_at_once(self) -> None:
        """After this the process is unfit for timing."""
        memory.return_at_once()

    def call_again(
        self, inputs: Sequence[InputLayout], seed: int, precision: str | None, scribble: bool
    ) -> list[OutputHeader]:
        """It leaves no trace in the arrays. The bytes of any `inputs` follow this message."""
        given = self._filled(self._allocated(inputs))

        def refill() -> None:
            overwrite(self.subject, self._inputs, given)
            for x, seen in zip(inputs, self._scope.arrays()):
                if seen is not self._inputs[x.name]:  # The set-up put another array under its name.
                    kind_of(seen).assign(seen, self._inputs[x.name])

        self.case.restore(keep_results=bool(inputs))
        return self.case.checked.call_and_undo(seed, refill, precision, scribble)

    def fetch(self) -> None:
        """The bytes of the last outputs follow the answer."""
        self._channel.payload = self.case.checked.data()

    def build(
        self, file: str, folder: str, setups: list[str], device: str, modules: Sequence[str]
    ) -> None:
        """Once in a process."""
        from .model.built import BuiltModel

        self._ran_set_up = self.runs_model = True
        if not hasattr(self, "model"):
            self.model = BuiltModel(
                self.subject, self._channel, file, folder, setups, device, modules
            )

    def load_step(self, first_step: bool) -> None:
        self.case = self.model.load(first_step)

    def open_suite(self, place: SuitePlace, setups: list[str], device: str) -> list[str]:
        """Gives the suite's files."""
        from .suites.open_suite import open_suite

        self._ran_set_up = True
        self._set_ups.scope(setups, {}, {}, device)
        open_suite(self, place, self._withheld)
        raise EOFError

    def can_fork(self) -> bool:
        """A set-up may have changed the library, and a script would do that a second time."""
        return scripts.has_one_thread() and not self._ran_set_up

    def run_script(self, script: str, side: str, kept: Sequence[str], seconds: float) -> ScriptRun:
        """The bytes of its outputs follow the answer."""
        self._unload()
        ran, self._channel.payload = scripts.run(script, side, kept, seconds)
        return ran

    def _allocated(self, inputs: Sequence[InputLayout]) -> list[tuple[InputLayout, Any]]:
        return [(x, self.subject.arrays.empty(x.dtype, x.count)) for x in inputs]

    def _filled(self, flats: list[tuple[InputLayout, Any]]) -> list[tuple[InputLayout, Any]]:
        for _, flat in flats:
            self._channel.read_into(self.subject.arrays.memory(flat))
        return flats

    def _unload(self) -> None:
        vars(self).pop("case", None)
        self._scope.variables.clear()
        self._scope = Scope({})
        self._inputs.clear()
        self.subject.reset()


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
    with suppress(EOFError, ConnectionError):
        Worker(Channel(socket.socket(fileno=descriptor))).serve()


def _answer(worker: Worker, request: Request) -> object:
    try:
        owner, method = request.command.split(".")
        receiver = worker if owner == "Worker" else _RECEIVERS[owner](worker)
        return getattr(receiver, method)(*request.positional, **request.keywords)
    except Exception as error:
        with suppress(OSError):
            traceback.print_exc()
        text = str(error).strip()
        is_short = isinstance(error, MemoryError) or memory.may_be_lacking(text)
        fatal = is_short or any(sign in text.lower() for sign in _FATAL)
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

"""Imports a model's file as a script would be, and builds its step."""

from __future__ import annotations

import inspect
import os
import sys
import traceback
import types
from pathlib import Path
from typing import Any, Callable, Sequence

from ..loaders.left_work import LeftWork
from ..loaders.loaded_case import LoadedCase
from ..loaders.module_finder import ModuleFinder
from ..loaders.set_up import Scope, execute, first_variables
from ..loaders.statement import STEP, names_step
from ..subjects.subject import Subject
from ..values.guards import Guards
from ..wire.channel import Channel
from ..wire.messages import Capture, OperatorTimes, OutputHeader, StepState
from .start_values import StartValues
from .state import step_state

_OURS = (str(Path(__file__).parent.parent), "<statement>", "<frozen importlib")
_LONGEST_TRACEBACK = 6000


class BuiltModel:
    """Set-up runs before the file is imported, unless it names the step.

    The file's folder comes first on the path, but may be a checkout of the project that is being
    compared. So the project's `modules` are still found where they are installed.
    """

    def __init__(
        self,
        subject: Subject,
        channel: Channel,
        file: str,
        folder: str,
        setups: Sequence[str],
        device: str,
        modules: Sequence[str],
    ) -> None:
        self._subject, self._device = subject, device
        self._on_step: list[str] | None = list(filter(names_step, setups))
        self._variables = first_variables(subject, device)
        os.chdir(folder)
        sys.meta_path.insert(0, ModuleFinder(list(sys.path), lambda name: name in modules))
        sys.path.insert(0, str(Path(file).parent))
        sys.argv = [file]
        try:
            execute([code for code in setups if not names_step(code)], self._variables)
            subject.seed(0)
            module = _imported(Path(file))
            if not callable(getattr(module, "build", None)):
                raise TypeError("the file defines no function build(device)")
            step = self._variables[STEP] = self._step_of(module.build(device))
        except SystemExit as leaving:
            raise RuntimeError("the file ends its process") from leaving
        if not callable(step):
            raise TypeError(
                f"build(device) must return a function, one step, and not {type(step).__name__}"
            )
        self.start = StartValues(step, vars(module), channel)

    def load(self, first_step: bool) -> LoadedCase:
        """The first time, the start values are settled, and the remaining set-up runs."""
        setups, self._on_step = self._on_step, None
        if setups is not None:
            self.start.release()
            execute(setups, self._variables)
            self._subject.seed(0)
        self._case = LoadedCase(self._subject, f"{STEP}()", Scope(self._variables), collects=True)
        if setups is not None and first_step:
            self._case.cold_call()
        return self._case

    def check_step(self, seed: int) -> tuple[list[OutputHeader], dict[str, float]]:
        """The first step's outputs, and the norms of the gradients that it leaves."""
        self._case.checked.call(Guards(), seed)
        return self._case.checked.outputs(), self.start.gradient_norms()

    def step_state(self) -> StepState:
        return step_state(self._subject, self._device == "cuda", self.start.replaced)

    def time_operators(self, lead_in: bool) -> OperatorTimes:
        from .operator_times import time_operators  # It imports torch.

        if lead_in:
            self._case.block(1, 0, 1, restore=False, cold=False)
        return time_operators(self._case.call, self._device == "cuda")

    def time_functions(self) -> dict[str, float]:
        from .function_times import time_functions

        return time_functions(self._case.call)

    def capture(self) -> Capture:
        from .capture import capture

        return capture(self._case.call, self._device)

    def _step_of(self, built: Any) -> Any:
        """`build` may itself be a coroutine, or a generator that yields after each step."""
        if inspect.isawaitable(built):
            built, _ = LeftWork(self._subject.clock, self._variables).time(lambda: built, keep=True)
        if inspect.isgenerator(built) or inspect.isasyncgen(built):
            return _resuming(built)
        return built


def _resuming(steps: Any) -> Callable[[], Any]:
    ended = "the generator of build(device) has ended; it must yield after each step, for ever"

    def step() -> None:
        try:
            next(steps)
        except StopIteration:
            raise RuntimeError(ended) from None

    async def async_step() -> None:
        try:
            await steps.__anext__()
        except StopAsyncIteration:
            raise RuntimeError(ended) from None

    return step if inspect.isgenerator(steps) else async_step


def _imported(file: Path) -> types.ModuleType:
    """Under its own name, as pickling needs, unless that would hide a module that is in use."""
    is_free = file.stem.isidentifier() and file.stem not in sys.modules
    module = types.ModuleType(file.stem if is_free else "_model")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    exec(compile(file.read_bytes(), str(file), "exec", dont_inherit=True), vars(module))
    return module


def users_traceback(error: BaseException) -> str:
    """As Python prints it, without the worker's own frames."""
    whole = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = whole
    while link:
        link.stack[:] = [frame for frame in link.stack if not frame.filename.startswith(_OURS)]
        link = link.__cause__ or link.__context__
    return "".join(whole.format()).strip()[-_LONGEST_TRACEBACK:]

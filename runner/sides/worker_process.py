"""One worker process, seen from outside."""

import os
import re
import select
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import psutil

import runner.worker
from runner.analysis.errors import CannotMeasure
from runner.envs import limits
from runner.machine import cores
from runner.machine.slots import Slot
from runner.sides.launch import Launch
from runner.worker.main import SHOW_STACKS, Worker
from runner.worker.wire.channel import Channel
from runner.worker.wire.messages import Raised, Request

# Loads the worker package by its path, so that nothing else of ours can be imported by accident.
_BOOTSTRAP = """
import sys
sys.path[:] = filter(None, sys.path)
import importlib.util as util
spec = util.spec_from_file_location("_runner_worker", sys.argv[1])
sys.modules[spec.name] = util.module_from_spec(spec)
from _runner_worker.main import serve
serve(*map(int, sys.argv[2:]))
"""
_POLL_SECONDS = 0.25
_BRIEFLY = 60
_LONGEST_LOG = 8 * 2**20
# Files that are on a stack while code is compiled or tuned, or while large values are guarded,
# and not while the statement runs.
_COMPILERS = re.compile(
    r"/torch/_dynamo/(convert_frame|symbolic_convert|output_graph|variables/)"
    r"|/torch/_inductor/(compile_fx|graph|scheduler|codecache|codegen/|async_compile|lowering|ir\."
    r"|select_algorithm|fx_passes/|runtime/benchmarking)"
    r"|/torch/(_functorch/partitioners|fx/experimental/|utils/cpp_extension)"
    r"|/triton/(compiler/|testing)|/numba/core/|/jax/_src/compiler"
    r"|/cutlass/(base_dsl/(compiler|ast_)|_mlir/)"
    r"|/worker/values/guards\.py"
)
_LONGEST_COMPILING = 3600.0
_running: set[int] = set()
P = ParamSpec("P")
R = TypeVar("R")


class WorkerError(Exception):
    """`fatal` is false for an ordinary exception, which leaves the worker fit for use."""

    def __init__(self, reason: str, fatal: bool = True) -> None:
        super().__init__(reason)
        self.fatal = fatal


class WorkerProcess:
    def __init__(self, launch: Launch, slot: Slot, threads: int) -> None:
        self.launch = launch
        self.log = launch.logs / f"{slot.name}-{launch.side}.log"
        self._memory = slot.memory
        ours, theirs = socket.socketpair()
        self._channel = Channel(ours)
        try:
            self._stacks = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            passed = [theirs.fileno(), self._stacks.fileno()]
            arguments = [runner.worker.__file__, *map(str, [*passed, os.getpid()])]
            # Or two slots that run one statement would write the same files.
            (folder := launch.scratch / f"in-{slot.name}").mkdir(parents=True, exist_ok=True)
            launch.logs.mkdir(parents=True, exist_ok=True)
            with theirs, self.log.open("ab") as log:
                self._process = subprocess.Popen(
                    [launch.python, "-c", _BOOTSTRAP, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=folder,
                    env=launch.variables(threads, slot.gpu.uuid if slot.gpu else None),
                    pass_fds=passed,
                    start_new_session=True,
                )
        except OSError as error:
            raise CannotMeasure(f"cannot start a worker in {launch.environment}: {error}") from None
        self.pid = self._process.pid
        _running.add(self.pid)
        if threads > len(slot.cpus) and slot.borrowed:  # Pools take their size as they are loaded.
            self.pin(slot.timing_cpus(threads))

    def send(
        self,
        command: Callable[Concatenate[Any, P], R],
        *positional: P.args,
        **keywords: P.kwargs,
    ) -> Callable[[float], R]:
        """Gives a function that waits so many seconds for the answer."""
        with suppress(OSError):  # If the worker is gone, waiting for its answer says how.
            self._channel.send(Request(command.__qualname__, positional, keywords))
        return self._receive

    def write(self, buffers: Iterable[Any]) -> None:
        with suppress(OSError):
            for buffer in buffers:
                self._channel.socket.sendall(buffer)

    def _receive(self, timeout: float) -> Any:
        """Time spent compiling does not count. Each half of the timeout ends in a look at that."""
        began = since = looked = time.monotonic()
        while not self._has_answered():
            if self._process.poll() is not None:  # A child of its own may hold the socket open.
                raise self._death()
            if (now := time.monotonic()) > looked + timeout / 2:
                looked = now
                since = now if self._is_compiling() and now < began + _LONGEST_COMPILING else since
                if now > since + timeout and not self._has_answered(0):
                    raise self._stopped(f"timeout: no answer within {timeout:g} s (--timeout)")
            self._trim_log()
            if self._is_exhausting_memory():
                raise self._stopped("out of memory: it was stopped before the machine ran out")
        self._trim_log()
        try:
            answer = self._channel.receive()
        except (EOFError, OSError):
            raise self._death() from None
        if isinstance(answer, Raised):
            raise WorkerError(answer.reason, answer.fatal)
        return answer

    def _has_answered(self, within: float = _POLL_SECONDS) -> bool:
        return bool(select.select([self._channel.socket], [], [], within)[0])

    def read_into(self, memory: memoryview) -> None:
        try:
            self._channel.read_into(memory)
        except (EOFError, OSError):
            raise self._death() from None

    def adopt(self, launch: Launch) -> None:
        log = launch.logs / self.log.name
        with suppress(OSError):
            launch.logs.mkdir(parents=True, exist_ok=True)
            with log.open("ab") as file:
                file.write(self.log.read_bytes())
        self.launch, self.log = launch, log
        self.send(Worker.log_to, str(log))(_BRIEFLY)

    def pin(self, cpus: Sequence[int]) -> None:
        cores.pin(self.pid, cpus)

    def cpu_seconds(self) -> float:
        """Used so far, with those of the processes that it has started."""
        seconds = 0.0
        with suppress(psutil.Error):
            own = psutil.Process(self.pid)
            for process in (own, *own.children(recursive=True)):
                seconds += sum(process.cpu_times()[:4])
        return seconds

    def pause(self, paused: bool) -> None:
        if self.pid in _running:
            _signal_group(self.pid, signal.SIGSTOP if paused else signal.SIGCONT)
            if paused and hasattr(os, "waitid"):  # Until every thread has stopped.
                with suppress(ChildProcessError):
                    os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def _trim_log(self) -> None:
        """A statement that prints would otherwise fill the disk."""
        with suppress(OSError):
            if self.log.stat().st_size > _LONGEST_LOG:
                os.truncate(self.log, _LONGEST_LOG // 2)

    def close(self) -> None:
        if self.pid in _running:
            _signal_group(self.pid, signal.SIGKILL)
        self._process.wait()
        _running.discard(self.pid)
        self._trim_log()
        self._channel.socket.close()
        self._stacks.close()

    def _is_compiling(self) -> bool:
        if self._is_asleep():  # The signal would wake it, and turn a hang into a short call.
            return False
        self._stacks.seek(0)
        self._stacks.truncate()
        with suppress(ProcessLookupError):
            os.kill(self.pid, SHOW_STACKS)
        self._has_answered()
        stacks = os.pread(self._stacks.fileno(), _LONGEST_LOG, 0)
        return bool(_COMPILERS.search(stacks.decode(errors="replace")))

    def _is_asleep(self) -> bool:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            before = process.cpu_times(), process.num_ctx_switches()
            self._has_answered()
            is_still = before == (process.cpu_times(), process.num_ctx_switches())
            return is_still and not process.children()
        return True

    def _is_exhausting_memory(self) -> bool:
        with suppress(psutil.Error):
            used = psutil.Process(self.pid).memory_info().rss
            return used > self._memory / 2 and limits.free_memory() < used / 10
        return False

    def _stopped(self, reason: str) -> WorkerError:
        self.close()
        return WorkerError(reason)

    def _death(self) -> WorkerError:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self.close()
        status = self._process.returncode
        if status == -signal.SIGKILL:
            return WorkerError("killed by SIGKILL, probably for being out of memory")
        if status < 0:
            name = next((known.name for known in signal.Signals if known == -status), -status)
            return WorkerError(f"crashed with {name} ({signal.strsignal(-status)})")
        return WorkerError(f"exited with status {status}")


def kill_workers() -> None:
    """End every worker that this process started, with the workers' own children."""
    for pid in list(_running):
        _signal_group(pid, signal.SIGKILL)
    # Until they are gone they hold their GPU, which the next run would take for busy.
    for pid in list(_running):
        with suppress(ChildProcessError):
            os.waitpid(pid, 0)


def _signal_group(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)


def log_tail(log: Path) -> str:
    with suppress(OSError):
        return log.read_text(errors="replace")[-2000:]
    return ""

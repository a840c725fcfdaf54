"""Results go to stdout; progress and warnings go to stderr."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, Self

from runner import child
from runner.analysis.errors import Exit
from runner.analysis.text import secrets, units

if TYPE_CHECKING:
    import rich.progress

    from runner.schedule.progress import Progress

_SECONDS_BETWEEN_LINES = 8
_SECONDS_BETWEEN_FRAMES = 0.5


def emit(text: str) -> None:
    """A reader that has left, such as `head`, does not change the exit status."""
    encoding = sys.stdout.encoding
    try:
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def deliver(text: str, output: Path | None) -> None:
    from runner.analysis.text.files import write_file

    if output:
        write_file(output, text)
    else:
        emit(text)


def say(text: str) -> None:
    with suppress(OSError):
        print(secrets.hidden(text), file=sys.stderr, flush=True)


def fail(text: str, status: Exit) -> NoReturn:
    if to_caller := child.error_descriptor():
        os.write(to_caller, secrets.hidden(text).encode(errors="backslashreplace"))
    else:
        say(f"error: {text}")
    sys.exit(status)


class Terminal:
    """A bar on a terminal. In a log, a line for each new stage and one every few seconds.

    It shows progress only inside its `with`. A `quiet` one only warns.
    """

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._bar: rich.progress.Progress | None = None
        self._stage, self._named = "starting", set[str]()
        self._progress: Progress | None = None
        self._started = time.monotonic()
        self._ended = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        if sys.stderr.isatty() and not self._quiet:
            self._bar = _start_bar()
        self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._ticker.join()
        if self._bar:
            self._bar.stop()

    def say(self, text: str) -> None:
        if not self._quiet:
            say(text)

    def warn(self, text: str) -> None:
        say(f"warning: {text}")

    def stage(self, name: str) -> None:
        self._stage = name
        if not self._bar and name not in self._named:
            self._named.add(name)
            self.say(self._status())

    def show(self, progress: "Progress") -> None:
        self._progress = progress

    def _tick(self) -> None:
        bar = self._bar
        while not self._ended.wait(_SECONDS_BETWEEN_FRAMES if bar else _SECONDS_BETWEEN_LINES):
            if bar:
                done = self._progress.share_done if self._progress else 0
                [task] = bar.task_ids
                bar.update(task, completed=done, description=self._status(), refresh=True)
            else:
                self.say(self._status())

    def _status(self) -> str:
        parts = [f"[{units.duration(time.monotonic() - self._started)}] {self._stage}"]
        if progress := self._progress:
            parts.append(units.plural(progress.measurements, "measurement"))
            parts.append(f"{progress.settled:,} of {units.plural(progress.cases, 'case')} settled")
            if (progress.seconds_left or 0) >= 1:
                parts.append(f"about {units.duration(progress.seconds_left or 0)} left")
        return ", ".join(parts)


def _start_bar() -> "rich.progress.Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    bar = Progress(
        BarColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
    )
    bar.add_task("", total=1)
    bar.start()
    return bar

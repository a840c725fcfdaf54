"""Results go to stdout; progress and warnings go to stderr."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from analysis.text import units

if TYPE_CHECKING:
    import rich.progress

    from runner.schedule.progress import Progress

_SECONDS_BETWEEN_LINES = 30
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
    from analysis.runs.run_folder import write_file

    if output:
        write_file(output, text)
    else:
        emit(text)


def say(text: str) -> None:
    with suppress(OSError):
        print(text, file=sys.stderr, flush=True)


class Terminal:
    """A bar on a terminal, and a plain line now and then in a log. A `quiet` one only warns."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._bar: rich.progress.Progress | None = None
        self._shown = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def say(self, text: str) -> None:
        if not self._quiet:
            say(text)

    def warn(self, text: str) -> None:
        say(f"warning: {text}")

    def show(self, progress: "Progress") -> None:
        live = bool(self._bar) or (sys.stderr.isatty() and not self._quiet)
        if time.monotonic() - self._shown < (
            _SECONDS_BETWEEN_FRAMES if live else _SECONDS_BETWEEN_LINES
        ):
            return
        self._shown = time.monotonic()
        text = units.plural(progress.measurements, "measurement")
        text += f", {units.plural(progress.open_cases, 'case')} open"
        if progress.seconds_left is not None:
            text += f", about {units.duration(progress.seconds_left)} left"
        if live:
            bar = self._bar = self._bar or _start_bar()
            bar.update(
                bar.task_ids[0], completed=progress.share_done, description=text, refresh=True
            )
        else:
            self.say(text)


def _start_bar() -> "rich.progress.Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    # Redrawn only between measurements: a thread that did it could disturb one.
    bar = Progress(
        BarColumn(),
        "{task.description}",
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
    )
    bar.add_task("", total=1)
    bar.start()
    return bar

"""Where a comparison reports while it runs."""

from typing import Protocol

from runner.schedule.progress import Progress


class Messages(Protocol):
    def say(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def stage(self, name: str) -> None:
        """Names what the run is doing from now on."""


class Display(Messages, Protocol):
    def show(self, progress: Progress) -> None: ...

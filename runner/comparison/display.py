"""Where a comparison reports while it runs."""

from typing import Protocol

from runner.hosts.interface import Messages
from runner.schedule.progress import Progress


class Display(Messages, Protocol):
    def show(self, progress: Progress) -> None: ...

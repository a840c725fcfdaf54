"""How a comparison is carried out, and where it reports meanwhile."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from runner.schedule.progress import Progress


@dataclass(frozen=True)
class Dask:
    """`scheduler` is an address or a scheduler file. The run waits until it has `hosts` workers."""

    scheduler: str
    hosts: int = 1
    tls_ca_file: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None


@dataclass(frozen=True)
class Options:
    """Unlike a comparison's settings, these may change when it is resumed."""

    out: Path | None = None
    resume: bool = False
    budget: float | None = None
    timeout: float = 120.0
    cpu_workers: int | None = None
    num_gpus: int | None = None
    hunt: bool = True
    dask: Dask | None = None


class Display(Protocol):
    def say(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def show(self, progress: Progress) -> None: ...

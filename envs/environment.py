"""An environment, and what runner keeps beside those that it builds."""

import json
import os
import shlex
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

RECORD = "runner-env.json"


@dataclass(frozen=True)
class Environment:
    """`python` is not resolved through links, which would lead out of a virtual environment."""

    name: str
    prefix: Path
    python: Path

    @classmethod
    def at(cls, prefix: Path, name: str | None = None) -> "Environment":
        return cls(name or prefix.name, prefix, prefix / "bin" / "python")

    @property
    def is_conda(self) -> bool:
        return (self.prefix / "conda-meta").is_dir()

    @property
    def record(self) -> dict[str, str]:
        """What runner built it from; empty for anyone else's environment."""
        try:
            return dict(json.loads((self.prefix / RECORD).read_bytes()))
        except (OSError, TypeError, ValueError):
            return {}

    @property
    def provenance(self) -> str:
        return self.record.get("provenance", "")

    @property
    def modules(self) -> tuple[str, ...]:
        """The top-level modules of the project that runner built into it."""
        return tuple(self.record.get("modules", "").split())

    @property
    def description(self) -> str:
        if unfinished_marker(self.prefix).exists():
            return "not completely built"
        kind = "conda environment" if self.is_conda else "virtual environment"
        return f"{kind} with {self.record['holds']}" if "holds" in self.record else kind


def unfinished_marker(prefix: Path) -> Path:
    """Exists from before a build starts until after it ends. Outside, as conda wants it empty."""
    return prefix.with_name(f".{prefix.name}.unfinished")


def home() -> Path:
    """Holds virtual environments, checkouts and build logs."""
    if chosen := os.environ.get("RUNNER_HOME"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "regression-runner"


def portable(spec: str) -> str:
    """An environment's name as it would be written from any other working directory."""
    if (os.sep in spec or spec.endswith(".whl")) and Path(spec).expanduser().exists():
        return os.path.normpath(Path(spec).expanduser().absolute())
    with suppress(ValueError):
        if ".whl" in spec and len(words := shlex.split(spec)) > 1:
            return shlex.join(portable(word) if word.endswith(".whl") else word for word in words)
    return spec


def active() -> str:
    """The environment that the user's shell has activated, or else runner's own."""
    return os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX") or sys.executable

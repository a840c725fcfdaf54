"""What `run.json` holds: the settings, the two sides and the host."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from runner.analysis.runs.acceptance import Acceptance
from runner.analysis.runs.codec import from_plain, to_plain
from runner.analysis.text import secrets

FORMAT = 1
# A glance could clear few cases of a smaller change.
_LEAST_TO_GLANCE = 0.1


@dataclass(frozen=True)
class RunOptions:
    """The few of a run's settings that judging and reporting read."""

    threshold: float
    seed: int
    test_variance: bool
    ops: tuple[str, ...] = ()
    all: bool = False
    stmt: str | None = None
    setup: str = ""
    metrics: tuple[str, ...] = ()
    compile: bool = False
    suite: str | None = None
    cases_from: str | None = None
    asv: str | None = None
    pytest: str | None = None
    model: str | None = None
    command: tuple[str, ...] = ()
    check_outputs: bool = True
    check_only: bool = False
    cache: str | None = None
    accepted: tuple[Acceptance, ...] = ()

    def __post_init__(self) -> None:
        if not 0 < self.threshold < math.inf:
            raise ValueError(f"its threshold is {self.threshold}, and must be above 0")

    @property
    def glances(self) -> bool:
        """Whether a case on the CPU starts with a glance."""
        wants_more = self.test_variance or self.check_only or self.compile or self.flushes("cpu")
        is_wide = self.all or bool(self.asv or self.pytest)
        return is_wide and self.threshold >= _LEAST_TO_GLANCE and not wants_more

    @property
    def looks_beyond_time(self) -> bool:
        """Whether it is a sweep that also times imports and screens for leaks."""
        return self.all and not (
            self.metrics or self.test_variance or self.check_only or self.compile
        )

    def flushes(self, device: str) -> bool:
        return self.cache in ("cold", f"cold-{device}")


@dataclass(frozen=True)
class Package:
    """An imported package. `digest` follows its code, wherever that is installed."""

    version: str
    paths: tuple[str, ...]
    digest: str


@dataclass(frozen=True)
class Build:
    """What a side really imported."""

    library: str
    version: str
    file: str
    python: str
    commit: str = ""
    debug: bool = False
    blas: str = ""
    config: dict[str, str] = field(default_factory=dict)
    packages: dict[str, Package] = field(default_factory=dict)


@dataclass(frozen=True)
class Side:
    """`variables` are those that the user set for this side, and others known to affect speed.

    A side that runner built from a git revision has that `project`, with its top-level `modules`.
    `installed` has the version of every distribution, and `requested` those that the side's
    requirements or project name, in order. Both use normalised names, such as `scikit-learn`.
    """

    environment: str
    interpreter: str
    build: Build
    variables: dict[str, str] = field(default_factory=dict)
    setup: str = ""
    stmt: str | None = None
    provenance: str = ""
    project: str = ""
    modules: tuple[str, ...] = ()
    installed: dict[str, str] = field(default_factory=dict)
    requested: tuple[str, ...] = ()


@dataclass(frozen=True)
class Host:
    name: str
    system: str
    cpu: str
    gpus: tuple[str, ...] = ()
    slots: tuple[str, ...] = ()


@dataclass(frozen=True)
class Manifest:
    """`settings` are those of `runner.settings`, by name."""

    started: str
    settings: dict[str, Any]
    ref: Side
    new: Side
    host: Host
    format: int = FORMAT

    @cached_property
    def options(self) -> RunOptions:
        return from_plain(RunOptions, self.settings)

    @property
    def compares_releases(self) -> bool:
        """Two versions of the library, of which runner built neither from a commit."""
        is_built = any(side.project or side.provenance for side in (self.ref, self.new))
        return self.ref.build.version != self.new.build.version and not is_built

    def without_secrets(self) -> "Manifest":
        secrets.learn(self.ref.variables, self.new.variables)
        return from_plain(Manifest, secrets.hidden(to_plain(self)))

    def __post_init__(self) -> None:
        _ = self.options  # Damage shows on opening, and not in the middle of a report.

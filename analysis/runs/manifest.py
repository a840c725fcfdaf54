"""What `run.json` holds: the settings, the two sides and the host."""

from dataclasses import dataclass, field

from analysis.runs.cases import Case

FORMAT = 1


@dataclass(frozen=True)
class Settings:
    """What to compare. A run can be resumed only with the same settings."""

    pr: int | None = None
    ref: str | None = None
    new: str | None = None
    recipe: int | None = None
    library: str | None = None
    ops: tuple[str, ...] = ()
    stmt: str | None = None
    suite: str | None = None
    cases_from: str | None = None
    command: tuple[str, ...] = ()
    case_ids: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    threads: tuple[int, ...] = ()
    dtypes: tuple[str, ...] = ()
    shapes: tuple[tuple[int, ...], ...] = ()
    cases: int | None = None
    max_numel: int | None = None
    seed: int = 0
    threshold: float = 0.05
    test_variance: bool = False
    flush_l2: bool = False
    check_outputs: bool = True
    setup: str = ""
    ref_setup: str = ""
    new_setup: str = ""
    new_stmt: str | None = None
    ref_vars: dict[str, str] = field(default_factory=dict)
    new_vars: dict[str, str] = field(default_factory=dict)
    # A night's further cases: so many per operator from a seed of their own, and given ones.
    fresh: int = 0
    fresh_seed: int = 0
    carried: tuple[Case, ...] = ()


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
    """`variables` are those that the user set for this side, and others known to affect speed."""

    environment: str
    interpreter: str
    build: Build
    variables: dict[str, str] = field(default_factory=dict)
    setup: str = ""
    stmt: str | None = None
    provenance: str = ""


@dataclass(frozen=True)
class Host:
    name: str
    system: str
    cpu: str
    gpus: tuple[str, ...] = ()
    slots: tuple[str, ...] = ()


@dataclass(frozen=True)
class Manifest:
    started: str
    settings: Settings
    ref: Side
    new: Side
    host: Host
    format: int = FORMAT

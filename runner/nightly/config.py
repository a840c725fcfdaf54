"""A nightly configuration. example.toml explains each key."""

import dataclasses
import difflib
import hashlib
import platform
import re
import shlex
import sys
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from analysis.errors import UserError
from analysis.runs.codec import from_plain
from analysis.runs.manifest import Settings
from analysis.text import parsers
from analysis.text.files import read_text
from runner.compare.options import Dask, Options

EXAMPLE = Path(__file__).with_name("example.toml")
_NAME = re.compile(r"\w[\w.-]{0,79}")


@dataclass(frozen=True)
class Ref:
    environment: str = ""
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class New:
    requirement: str | None = None
    pre: bool = False
    index: str | None = None
    git: str | None = None
    branch: str = "HEAD"
    requirements: tuple[str, ...] = ()
    build_variables: dict[str, str] = field(default_factory=dict)
    environment: str | None = None
    command: tuple[str, ...] = ()
    python: str | None = None
    keep: int = 3
    folder: str | None = None
    variables: dict[str, str] = field(default_factory=dict)


_BUILT = ("python", "keep", "folder")
_SOURCES = {
    "requirement": ("pre", "index", *_BUILT),
    "git": ("branch", "requirements", "build_variables", *_BUILT),
    "environment": ("command",),
}


@dataclass(frozen=True)
class Cases:
    ops: tuple[str, ...] = ()
    fixed: int = 32
    fresh: int = 8
    seed: int = 0
    threshold: str | float = "5%"
    library: str | None = None
    suite: str | None = None
    stmt: str | None = None
    setup: str = ""
    cases_from: str | None = None
    devices: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    shapes: tuple[str, ...] = ()
    threads: tuple[int, ...] = ()
    max_numel: str | int | None = None
    hunt: bool = True
    check_outputs: bool = True
    flush_l2: bool = False


@dataclass(frozen=True)
class Slots:
    num_gpus: int | None = None
    cpu_workers: int | None = None
    timeout: str | int = "2m"
    scheduler: str | None = None
    hosts: int = 1
    tls_ca_file: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None


@dataclass(frozen=True)
class Notify:
    command: tuple[str, ...] = ()
    webhook: str | None = None
    only_changes: bool = False


@dataclass(frozen=True)
class Config:
    """Its paths hold once the working directory is the file's folder."""

    history: str = ""
    name: str = ""
    host: str = ""
    schedule: str = "0 3 * * *"
    deadline: str | int = "6h"
    variables: dict[str, str] = field(default_factory=dict)
    ref: Ref = Ref()
    new: New = New()
    cases: Cases = Cases()
    slots: Slots = Slots()
    notify: Notify = Notify()

    @property
    def seconds(self) -> float:
        return parsers.duration(str(self.deadline), "deadline")

    @property
    def digest(self) -> str:
        """Of what is measured. A killed night is resumed only while this stays the same."""
        return hashlib.sha256(repr((self.ref, self.new, self.cases)).encode()).hexdigest()[:12]

    def settings(self) -> Settings:
        """All but the environments, and what changes from night to night."""
        c = self.cases
        same = ("ops", "seed", "library", "stmt", "setup", "devices", "dtypes", "threads")
        return Settings(
            **{name: getattr(c, name) for name in (*same, "check_outputs", "flush_l2")},
            suite=_absolute(c.suite),
            cases_from=_absolute(c.cases_from),
            cases=None if c.cases_from else c.fixed,
            fresh=c.fresh,
            shapes=tuple(map(parsers.shape, c.shapes)),
            max_numel=None if c.max_numel is None else parsers.count(str(c.max_numel), "max_numel"),
            threshold=parsers.threshold(str(c.threshold)),
            ref_vars=self.ref.variables,
            new_vars=self.new.variables,
        )

    def options(self) -> Options:
        s = self.slots
        return Options(
            timeout=parsers.duration(str(s.timeout), "timeout"),
            cpu_workers=s.cpu_workers,
            num_gpus=s.num_gpus,
            hunt=self.cases.hunt,
            dask=Dask(s.scheduler, s.hosts, s.tls_ca_file, s.tls_cert, s.tls_key)
            if s.scheduler
            else None,
        )


def load(path: Path) -> Config:
    text = read_text(path, 10**6)
    try:
        stored = tomllib.loads(text)
        _check_keys(stored, Config(), "")
        config = from_plain(Config, stored)
        config = replace(
            config,
            name=config.name or re.sub(r"^\W|[^\w.-]", "_", path.stem)[:80],
            host=config.host or re.sub(r"^\W|[^\w.-]", "_", platform.node() or "host")[:80],
        )
        _check(config, stored.get("new", {}))
    except (TypeError, ValueError, RecursionError, UserError) as error:
        raise UserError(f"{path}: {error}") from None
    return config


def crontab_line(path: Path, config: Config) -> str:
    """cron mails what a command prints, and takes a bare % for the end of its line."""
    command = shlex.join(
        [sys.executable, "-m", "runner", "nightly", str(path.absolute()), "--quiet"]
    )
    return f"{config.schedule} {command}".replace("%", r"\%")


def _check_keys(stored: dict[str, Any], model: Any, table: str) -> None:
    known = [each.name for each in dataclasses.fields(model)]
    for key, value in stored.items():
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
            raise ValueError(f"unknown key {table}{key}; {hint}")
        if isinstance(value, dict) and dataclasses.is_dataclass(inner := getattr(model, key)):
            _check_keys(value, inner, f"{key}.")


def _check(config: Config, new: dict[str, Any]) -> None:
    c, s = config.cases, config.slots
    sources = [each for each in _SOURCES if new.get(each)]
    demands = {
        "`history` must name a folder": config.history,
        "[ref] needs an `environment`": config.ref.environment,
        "[new] needs one of `requirement`, `git` and `environment`": len(sources) == 1,
        "`name` and `host` take letters, digits and . _ -": all(
            map(_NAME.fullmatch, (config.name, config.host))
        ),
        "`schedule` takes cron's five fields": re.fullmatch(
            r"@\w+|[\w*/,-]+( +[\w*/,-]+){4}", config.schedule
        ),
        "`fixed`, `keep`, `hosts` and `threads` must be 1 or more": min(
            c.fixed, config.new.keep, s.hosts, *c.threads
        )
        >= 1,
        "`fresh`, `num_gpus` and `cpu_workers` must be 0 or more": min(
            c.fresh, s.num_gpus or 0, s.cpu_workers or 0
        )
        >= 0,
        "`webhook` takes an http or https address": re.match(
            "https?://", config.notify.webhook or "http://"
        ),
    }
    for demand, met in demands.items():
        if not met:
            raise ValueError(demand)
    if stray := new.keys() - {*sources, *_SOURCES[sources[0]], "variables"}:
        raise ValueError(f"new.{stray.pop()} does not go with new.{sources[0]}")
    _ = config.seconds, config.settings(), config.options()


def _absolute(path: str | None) -> str | None:
    return str(Path(path).expanduser().absolute()) if path else None

"""A nightly configuration. example.toml explains each key."""

import hashlib
import platform
import re
import shlex
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, defstruct, field, structs

from runner.analysis.errors import UserError
from runner.analysis.runs.codec import from_plain
from runner.analysis.runs.metrics import Metric, Process
from runner.analysis.runs.migration import migrated_settings
from runner.analysis.text import parsers, secrets
from runner.analysis.text.files import read_text
from runner.settings import DECLARED, Setting

EXAMPLE = Path(__file__).with_name("example.toml")
_Text = Annotated[str, Meta(min_length=1)]


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Ref(_Table, frozen=True):
    environment: _Text
    variables: dict[str, str] = field(default_factory=dict)


class New(_Table, frozen=True):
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
    keep: Annotated[int, Meta(ge=1)] = 3
    folder: str | None = None
    variables: dict[str, str] = field(default_factory=dict)


_BUILT = ("python", "keep", "folder")
_SOURCES = {
    "requirement": ("pre", "index", *_BUILT),
    "git": ("branch", "requirements", "build_variables", *_BUILT),
    "environment": ("command",),
}


class Notify(_Table, frozen=True):
    command: tuple[str, ...] = ()
    webhook: Annotated[str, Meta(pattern="^(https?://|$)")] | None = None
    service: Literal["slack", "discord", "teams", "json"] | None = None
    only_changes: bool = False


def _settings_table(name: str, *more: tuple[str, Any, Any]) -> Any:
    """A table with a key for each setting that is declared to belong in it."""
    keys = [
        (setting.name, _written(setting), field(default=UNSET, name=setting.key))
        for setting in DECLARED.values()
        if setting.table == name
    ]
    return defstruct(name, [*keys, *more], bases=(_Table,))


def _written(setting: Setting) -> Any:
    item: Any = str | int | float if setting.parse else setting.item
    item = item if setting.least is None else Annotated[item, Meta(ge=setting.least)]
    return list[item] if setting.repeats else item


_FRESH = ("fresh", Annotated[int, Meta(ge=0)], 8)
# Configurations of earlier releases may have `flush_l2`.
_Cases: Any = _settings_table("cases", _FRESH, ("flush_l2", bool, False))
_Slots: Any = _settings_table("slots")
_FIXED_CASES = 32


class Config(_Table, frozen=True):
    """Its paths hold once the working directory is the file's folder."""

    history: _Text
    ref: Ref
    new: New
    name: str = ""
    host: str = ""
    schedule: str = "0 3 * * *"
    deadline: str | int = "6h"
    keep_timings: Annotated[int, Meta(ge=1)] | None = None
    variables: dict[str, str] = field(default_factory=dict)
    cases: _Cases = _Cases()
    slots: _Slots = _Slots()
    notify: Notify = Notify()

    @property
    def seconds(self) -> float:
        return parsers.duration(str(self.deadline), "deadline")

    @property
    def digest(self) -> str:
        """Of what is measured. A killed night is resumed only while this stays the same."""
        measured = secrets.hidden(repr((self.ref, self.new, self.cases)))
        return hashlib.sha256(measured.encode()).hexdigest()[:12]

    def given(self) -> dict[str, Any]:
        """The settings by name: all but the environments, and what changes from night to night."""
        written = structs.asdict(self.cases) | structs.asdict(self.slots)
        given = {
            name: setting.value(written[name], setting.key or name)
            for name, setting in DECLARED.items()
            if written.get(name, UNSET) is not UNSET
        }
        metrics = given.get("metrics") or [Metric.TIME]
        fixed = _FIXED_CASES if any(own.process is Process.KEPT for own in metrics) else None
        given = migrated_settings(given | {"flush_l2": self.cases.flush_l2})
        are_given = any(map(given.get, ("cases_from", "asv", "pytest")))
        return given | {
            "cases": None if are_given else given.get("cases", fixed),
            "fresh": self.cases.fresh,
            "ref_vars": self.ref.variables,
            "new_vars": self.new.variables,
        }


def load(path: Path) -> Config:
    text = read_text(path, 10**6)
    try:
        stored = tomllib.loads(text)
        config = from_plain(Config, stored)
        host = config.host or _as_name(platform.node() or "host")
        config = structs.replace(config, name=config.name or _as_name(path.stem), host=host)
        _learn_secrets(config, stored)
        _check(config, stored["new"])
    except (ValueError, RecursionError, UserError) as error:
        raise UserError(f"{path}: {error}") from None
    return config


def _learn_secrets(config: Config, stored: dict[str, Any]) -> None:
    webhook = {"WEBHOOK": config.notify.webhook or ""}
    sides = config.ref.variables, config.new.variables, config.new.build_variables
    secrets.learn(config.variables, *sides, webhook)
    secrets.hidden(stored)


def _as_name(text: str) -> str:
    return re.sub(r"^\W|[^\w.-]", "_", text)[:80]


def crontab_line(path: Path, config: Config) -> str:
    """cron mails what a command prints, and takes a bare % for the end of its line."""
    command = [sys.executable, "-m", "runner", "nightly", str(path.absolute()), "--quiet"]
    if not all(map(str.isprintable, command)):
        raise UserError(f"a crontab cannot hold a line break or the like, as in {command!r}")
    return f"{config.schedule} {shlex.join(command)}".replace("%", r"\%")


def _check(config: Config, new: dict[str, Any]) -> None:
    if any(name != _as_name(name) for name in (config.name, config.host)):
        raise ValueError("`name` and `host` take letters, digits and . _ -")
    if not re.fullmatch(r"@\w+|[\w*/,-]+( +[\w*/,-]+){4}", config.schedule):
        raise ValueError("`schedule` takes cron's five fields")
    sources = list(filter(new.get, _SOURCES))
    if len(sources) != 1:
        raise ValueError("[new] needs one of `requirement`, `git` and `environment`")
    if stray := new.keys() - {*sources, *_SOURCES[sources[0]], "variables"}:
        raise ValueError(f"new.{stray.pop()} does not go with new.{sources[0]}")
    _ = config.seconds, config.given()

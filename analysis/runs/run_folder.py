"""The run folder: `run.json`, and `measurements.pkl`, an append-only stream of plain values."""

import hashlib
import json
import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.runs import record_stream
from runner.analysis.runs.cases import Case
from runner.analysis.runs.codec import T, from_plain, to_plain
from runner.analysis.runs.manifest import FORMAT, Manifest
from runner.analysis.runs.migration import migrated, migrated_settings
from runner.analysis.runs.records import KINDS, End, Note, Record
from runner.analysis.runs.regions import Regions
from runner.analysis.runs.run import ALTERED, Run
from runner.analysis.text import secrets
from runner.analysis.text.files import write_file

MANIFEST = "run.json"
RECORDS = "measurements.pkl"
# What `runner nightly` keeps beside a run, from before the run begins.
NIGHT = "night.json"
# Beside the folders of the nights.
HISTORY_PAGE = "history.html"
_SEALED = ("started", "settings", "ref", "new", "host", "format")
_KIND_OF = {kind: name for name, kind in KINDS.items()}


@dataclass(frozen=True)
class _Seal:
    """What `run.json` holds beside the manifest, so that damage shows. Early runs have none.

    id     the digest of the manifest, which each record repeats
    bytes  the size of the records when the run last reached its end
    """

    id: str | None = None
    bytes: int = 0


@dataclass(frozen=True)
class _Contents:
    """After `end` there is at most a record that was cut short. `lost` bytes come before it."""

    run: Run
    end: int
    lost: int


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise UserError(f"{folder} is not a run folder: it has no {MANIFEST}")
    stored = read_versioned(path, dict[str, Any], FORMAT)
    with _reading(path):
        return from_plain(Manifest, stored | {"settings": migrated_settings(stored["settings"])})


def read_versioned(path: Path, kind: type[T], newest: int) -> T:
    """A JSON file of ours, unless its format is past the `newest` that this release knows."""
    with _reading(path):
        stored = json.loads(path.read_bytes())
        if (format := stored["format"]) > newest:
            raise UserError(f"{path.parent} has format {format}; upgrade runner to read it")
        return from_plain(kind, stored)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged: {error}") from None


def is_thinned(folder: Path) -> bool:
    """Whether this is a night whose raw timings are gone, as `keep_timings` leaves one."""
    return (folder / NIGHT).exists() and not (folder / RECORDS).exists()


def read_run(folder: Path) -> Run:
    return _read(folder).run


def _read(folder: Path) -> _Contents:
    run = Run(folder, read_manifest(folder))
    if is_thinned(folder):
        raise UserError(
            f"{folder} no longer has its timings, which `keep_timings` deletes from old nights; "
            "its report.html, report.txt and reproducers remain"
        )
    seal, digest = _seal_and_digest(folder)
    path, end, lost, made_good, is_foreign = folder / RECORDS, 0, 0, 0, False
    try:
        for piece in _pieces(path):
            is_own = piece.stored and piece.stored.get("run") in (seal.id, digest)
            is_foreign |= bool(piece.stored) and not is_own
            if is_own and _added(run, piece.stored):
                made_good = piece.stored.get("made_good", made_good)
            else:
                lost += piece.end - end
            end = piece.end
    except FileNotFoundError:
        run.damage = f"{RECORDS} is missing"
        return _Contents(run, 0, 0)
    except OSError as error:
        raise UserError(f"{path} is damaged at byte {end}: {error}") from None
    size = max(end, seal.bytes)
    if seal.id not in (None, digest):
        run.damage = ALTERED
    elif unread := lost - made_good + size - end:
        run.damage = (
            f"{RECORDS} {'holds records of another run' if is_foreign else 'is damaged'}: "
            f"{unread:,} of its {size:,} bytes are lost, with any cases and measurements that "
            "they held"
        )
    return _Contents(run, end, lost)


def _seal_and_digest(folder: Path) -> tuple[_Seal, str]:
    stored = read_versioned(folder / MANIFEST, dict[str, Any], FORMAT)
    return read_versioned(folder / MANIFEST, _Seal, FORMAT), _digest(stored)


def _digest(manifest: dict[str, Any]) -> str:
    sealed = {key: manifest.get(key) for key in _SEALED}
    return hashlib.sha256(json.dumps(sealed, sort_keys=True).encode()).hexdigest()[:8]


def _write_manifest(folder: Path, manifest: dict[str, Any], size: int) -> None:
    write_file(folder / MANIFEST, json.dumps(manifest | {"bytes": size}, indent=2) + "\n")


def _pieces(path: Path) -> Iterator[record_stream.Piece]:
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield from record_stream.pieces(data)


def _added(run: Run, stored: Any) -> bool:
    """A measurement whose case was lost is lost too. A later release's kinds are passed over."""
    try:
        if kind := KINDS.get(stored["kind"]):
            run.add(from_plain(kind, migrated(stored)))
    except (KeyError, TypeError, ValueError, OverflowError):
        return False
    return True


class RunWriter:
    """The one writer of a run. `run` always mirrors the file."""

    def __init__(self, contents: _Contents, file: BinaryIO) -> None:
        self.run, self._lost, self._file = contents.run, contents.lost, file
        self._manifest = read_versioned(self.run.folder / MANIFEST, dict[str, Any], FORMAT)
        self._id = _digest(self._manifest)

    def append(self, record: Record) -> None:
        """A run that reaches its end has measured again whatever damage had taken from it."""
        plain = to_plain(record)
        # A case's id rests on its code, and other records refer to the case by its id and name.
        if not isinstance(record, Case | Regions) and (public := secrets.hidden(plain)) != plain:
            plain, record = public, from_plain(type(record), public)
        stored = {"kind": _KIND_OF[type(record)], "run": self._id, **plain}
        if isinstance(record, End):
            stored["made_good"] = self._lost
        data = record_stream.encoded(stored)
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise CannotMeasure(
                f"cannot write {self.run.folder / RECORDS}: {error.strerror}; the measurements "
                "so far are kept, so make room and add --resume"
            ) from None
        self.run.add(record)
        if isinstance(record, End):
            self.run.damage = ""
            _write_manifest(self.run.folder, self._manifest, self._file.tell())

    def add_cases(self, cases: Iterable[Case]) -> None:
        for case in cases:
            if case.id not in self.run.cases:
                self.append(case)

    def note(self, text: str) -> None:
        if text not in self.run.notes:
            self.append(Note(text))


def check_unused(folder: Path) -> None:
    if (folder / MANIFEST).exists():
        raise UserError(f"{folder} already holds a run; add --resume, or choose another --out")
    if folder.exists() and (
        not folder.is_dir() or any(path.name != NIGHT for path in folder.iterdir())
    ):
        raise UserError(f"{folder} exists and is not an empty folder; choose another --out")


@contextmanager
def create_run(folder: Path, manifest: Manifest) -> Iterator[RunWriter]:
    check_unused(folder)
    with _locked(folder, "xb") as file:
        manifest = manifest.without_secrets()
        stored = to_plain(manifest)
        _write_manifest(folder, stored | {"id": _digest(stored)}, 0)
        yield RunWriter(_Contents(Run(folder, manifest), 0, 0), file)


@contextmanager
def resume_run(folder: Path) -> Iterator[RunWriter]:
    if read_run(folder).damage == ALTERED:
        raise UserError(f"cannot resume {folder}: {ALTERED}; start a new run with another --out")
    with _locked(folder, "ab") as file:
        contents = _read(folder)
        file.truncate(contents.end)
        yield RunWriter(contents, file)


@contextmanager
def _locked(folder: Path, mode: str) -> Iterator[Any]:
    from filelock import lock_descriptor  # Late, as it is slow to import and readers need none.

    try:
        folder.mkdir(parents=True, exist_ok=True)
        file = (folder / RECORDS).open(mode, buffering=0)
    except OSError as error:
        raise UserError(f"cannot write {folder / RECORDS}: {error.strerror}") from None
    with file:
        if not lock_descriptor(file.fileno(), blocking=False):
            raise UserError(f"another runner is writing to {folder}")
        try:
            yield file
        finally:
            _hide_secrets_in_logs(folder)


def _hide_secrets_in_logs(folder: Path) -> None:
    """What workers and benchmark commands wrote there themselves."""
    for log in filter(Path.is_file, [*folder.glob("logs/**/*"), *folder.glob("outputs/**/*")]):
        with suppress(OSError):
            text = log.read_bytes().decode(errors="surrogateescape")
            if (public := secrets.hidden(text)) != text:
                log.write_bytes(public.encode(errors="surrogateescape"))

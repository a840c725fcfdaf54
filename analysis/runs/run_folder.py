"""The run folder: `run.json`, and `measurements.pkl`, an append-only stream of plain values."""

import fcntl
import json
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.runs import record_stream
from runner.analysis.runs.codec import T, from_plain, to_plain
from runner.analysis.runs.manifest import FORMAT, Manifest
from runner.analysis.runs.records import KINDS, Note, Record
from runner.analysis.runs.run import Run

MANIFEST = "run.json"
RECORDS = "measurements.pkl"
# What `runner nightly` keeps beside a run, from before the run begins.
NIGHT = "night.json"
_KIND_OF = {kind: name for name, kind in KINDS.items()}


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise UserError(f"{folder} is not a run folder: it has no {MANIFEST}")
    return read_versioned(path, Manifest, FORMAT)


def read_versioned(path: Path, kind: type[T], newest: int) -> T:
    """A JSON file of ours, unless its format is past the `newest` that this release knows."""
    try:
        stored = json.loads(path.read_bytes())
        if (format := stored["format"]) > newest:
            raise UserError(f"{path.parent} has format {format}; upgrade runner to read it")
        return from_plain(kind, stored)
    except (OSError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged: {error}") from None


def is_thinned(folder: Path) -> bool:
    """Whether this is a night whose raw timings are gone, as `keep_timings` leaves one."""
    return (folder / NIGHT).exists() and not (folder / RECORDS).exists()


def read_run(folder: Path) -> Run:
    return _read(folder)[0]


def _read(folder: Path) -> tuple[Run, int]:
    """The run, and the offset after which there is only a record that was cut short."""
    run = Run(folder, read_manifest(folder))
    if is_thinned(folder):
        raise UserError(
            f"{folder} no longer has its timings, which `keep_timings` deletes from old nights; "
            "its report.html, report.txt and reproducers remain"
        )
    path, whole, intact, lost = folder / RECORDS, 0, 0, 0
    try:
        for piece in _pieces(path):
            if _added(run, piece.stored):
                intact += 1
            else:
                lost += piece.end - whole
            whole = piece.end
    except FileNotFoundError:
        raise UserError(f"{folder} is damaged: {RECORDS} is missing") from None
    except OSError as error:
        raise UserError(f"{path} is damaged at byte {whole}: {error}") from None
    if lost and not intact:
        raise UserError(f"{path} is damaged: it holds no record that can be read")
    if lost:
        run.damage = (
            f"{RECORDS} is damaged: {lost:,} of its {whole:,} bytes are lost, with any cases and "
            "measurements that they held; all the rest was read"
        )
    return run, whole


def _pieces(path: Path) -> Iterator[record_stream.Piece]:
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield from record_stream.pieces(data)


def _added(run: Run, stored: Any) -> bool:
    """A measurement whose case was lost is lost too. A later release's kinds are passed over."""
    try:
        if kind := KINDS.get(stored["kind"]):
            run.add(from_plain(kind, stored))
    except (KeyError, TypeError, ValueError, OverflowError):
        return False
    return True


def write_file(path: Path, text: str, make_folder: bool = False) -> None:
    with replacing(path, make_folder) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


@contextmanager
def replacing(path: Path, make_folder: bool = False) -> Iterator[Path]:
    """A file to write, which then replaces `path` whole, or else leaves it as it was."""
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        draft = path
    else:
        path = path.resolve()
        draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        if make_folder:
            path.parent.mkdir(exist_ok=True)
        yield draft
        if draft != path:
            draft.replace(path)
    except OSError as error:
        raise CannotMeasure(f"cannot write {path}: {error.strerror}") from None
    finally:
        if draft != path and draft.exists():
            draft.unlink()


class RunWriter:
    """The one writer of a run. `run` always mirrors the file."""

    def __init__(self, run: Run, file: BinaryIO) -> None:
        self.run = run
        self._file = file

    def append(self, record: Record) -> None:
        data = record_stream.encoded({"kind": _KIND_OF[type(record)], **to_plain(record)})
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise CannotMeasure(
                f"cannot write {self.run.folder / RECORDS}: {error.strerror}; the measurements "
                "so far are kept, so make room and add --resume"
            ) from None
        self.run.add(record)

    def note(self, text: str) -> None:
        if text not in self.run.notes:
            self.append(Note(text))


def check_unused(folder: Path) -> None:
    if (folder / MANIFEST).exists():
        raise UserError(f"{folder} already holds a run; add --resume, or choose another --out")
    if folder.exists() and (not folder.is_dir() or any(e.name != NIGHT for e in folder.iterdir())):
        raise UserError(f"{folder} exists and is not an empty folder; choose another --out")


@contextmanager
def create_run(folder: Path, manifest: Manifest) -> Iterator[RunWriter]:
    check_unused(folder)
    with _locked(folder, "xb") as file:
        write_file(folder / MANIFEST, json.dumps(to_plain(manifest), indent=2) + "\n")
        yield RunWriter(Run(folder, manifest), file)


@contextmanager
def resume_run(folder: Path) -> Iterator[RunWriter]:
    with _locked(folder, "r+b") as file:
        run, whole = _read(folder)
        file.truncate(whole)
        file.seek(whole)
        yield RunWriter(run, file)


@contextmanager
def _locked(folder: Path, mode: str) -> Iterator[Any]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        file = (folder / RECORDS).open(mode, buffering=0)
    except OSError as error:
        raise UserError(f"cannot write {folder / RECORDS}: {error.strerror}") from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another runner is writing to {folder}") from None
        yield file

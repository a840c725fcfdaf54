"""Finds the input files, inside archives too, and numbers them."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import cast

from runner.analysis.errors import UserError
from runner.analysis.external.readers.files import expanded
from runner.analysis.text import units
from runner.analysis.text.files import decoded_text

LARGEST_FILE = 256 * 10**6
LARGEST_ARCHIVE = 10**9
MOST_MEMBERS = 20_000
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError)


@dataclass(frozen=True)
class ResultFile:
    """A file, or a member of the archive at `path`. `named` files were not found by a pattern."""

    path: Path
    member: str | None
    modified: datetime
    size: int
    named: bool = False

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def name(self) -> str:
        return PurePosixPath(self.member).name if self.member else self.path.name

    @contextmanager
    def open(self) -> Iterator[BufferedReader]:
        with _reading(self.path), self.path.open("rb") as file:
            if not self.member:
                yield file
                return
            with zipfile.ZipFile(file) as archive, archive.open(self.member) as member:
                yield cast(BufferedReader, member)

    def text(self, most_bytes: int | None = None) -> str:
        if not most_bytes and self.size > LARGEST_FILE:
            raise UserError(f"{self} is larger than the limit of {units.size(LARGEST_FILE)}")
        with self.open() as file:
            return decoded_text(file.read(most_bytes or self.size + 1))


def find_sources(arguments: Sequence[str], exclude: Sequence[int] = ()) -> list[ResultFile]:
    """In the order of their numbers: by name, date and path."""
    sources, seen = [], set[Path]()
    for argument in arguments:
        for file in expanded(argument, seen):
            sources += _sources(Path(file), named=file == argument)
    sources.sort(key=lambda source: (source.name, source.modified, str(source)))
    if beyond := [number for number in exclude if number >= len(sources)]:
        raise UserError(
            f"--exclude {beyond[0]}: the files are numbered 0 to {len(sources) - 1}; see --list"
        )
    return [source for number, source in enumerate(sources) if number not in exclude]


def _sources(path: Path, named: bool) -> list[ResultFile]:
    with _reading(path):
        status = path.stat()
        modified = datetime.fromtimestamp(status.st_mtime)
        if path.suffix.lower() != ".zip":
            return [ResultFile(path, None, modified, status.st_size, named)]
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
    if len(members) > MOST_MEMBERS or sum(member.file_size for member in members) > LARGEST_ARCHIVE:
        raise UserError(
            f"{path} is past the limit for an archive: {units.size(LARGEST_ARCHIVE)} unpacked, "
            f"in {MOST_MEMBERS:,} files"
        )
    if not members:
        raise UserError(f"{path}: it holds no file")
    if len({member.filename for member in members}) < len(members):
        raise UserError(f"{path} holds two files of one name; unpack the ones that you want")
    return [
        ResultFile(path, member.filename, _date(member, modified), member.file_size)
        for member in members
    ]


def _date(member: zipfile.ZipInfo, otherwise: datetime) -> datetime:
    with suppress(ValueError):
        return datetime(*member.date_time)
    return otherwise


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror or error}") from None
    except _UNREADABLE as error:
        raise UserError(f"cannot unpack {path}: {error}") from None

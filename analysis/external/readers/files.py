"""Reads files, folders, globs and standard input. One bad file does not stop the others."""

import glob
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from analysis.errors import UserError
from analysis.external.readers import formats
from analysis.external.readers.entry import Entry, Status
from analysis.text import parsers


@dataclass
class ReadFiles:
    entries: list[Entry] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_all(arguments: Sequence[str], only: str | None = None) -> ReadFiles:
    formats.check_name(only)
    reading = ReadFiles()
    sources: dict[Path, str] = {}
    for argument in arguments:
        try:
            for each in expanded(argument):  # A file that is named twice is still no repeat.
                sources.setdefault(Path(each).resolve(), each)
        except UserError as error:
            reading.errors.append(str(error))
    for source in sources.values():
        try:
            is_stdin = source == "-"
            with open(
                sys.stdin.fileno() if is_stdin else source, "rb", closefd=not is_stdin
            ) as file:
                entries = formats.read_file(file, source, only, reading.warnings.append)
        except UserError as error:
            reading.errors.append(f"{source}: {error}")
        except OSError as error:
            reading.errors.append(f"{source}: {error.strerror or error}")
        else:
            reading.entries += entries
            if not entries:
                reading.warnings.append(f"{source} holds no result")
    if unknown := sum(each.status is Status.UNKNOWN for each in reading.entries):
        total = len(reading.entries)
        reading.warnings.append(f"{unknown} of {total} results could not be classified: unknown")
    return reading


def expanded(argument: str) -> list[str]:
    """The files that a path, a folder or a glob stands for. None at all is an error."""
    exists, found = argument == "-" or parsers.path(argument).exists(), []
    for match in [argument] if exists else sorted(glob.glob(argument, recursive=True)):  # noqa: PTH207
        found += _visible_files(Path(match)) if Path(match).is_dir() else [match]
    if not found:
        problem = "it holds no file" if Path(argument).is_dir() else "no such file"
        raise UserError(f"{argument}: {problem}")
    return found


def _visible_files(folder: Path) -> list[str]:
    files = (each for each in sorted(folder.rglob("*")) if each.is_file())
    return [str(each) for each in files if "/." not in f"/{each.relative_to(folder)}"]

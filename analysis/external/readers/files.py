"""Reads files, folders, globs and standard input. One bad file does not stop the others."""

import glob
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from analysis.errors import UserError
from analysis.external.readers import formats
from analysis.external.readers.entry import Entry, Status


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
        found = list(expanded(argument))
        if not found:
            reading.errors.append(
                f"{argument}: no such file"
                if not Path(argument).is_dir()
                else f"{argument}: it holds no file"
            )
        for each in found:  # A file that is named twice is still no repeat.
            sources.setdefault(Path(each).resolve(), each)
    for source in sources.values():
        try:
            with open(
                sys.stdin.fileno() if source == "-" else source, "rb", closefd=source != "-"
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


def expanded(argument: str) -> Iterator[str]:
    """The files that a path, a folder or a glob stands for."""
    exists = argument == "-" or Path(argument).exists()
    for match in [argument] if exists else sorted(glob.glob(argument, recursive=True)):  # noqa: PTH207
        folder = Path(match)
        if not folder.is_dir():
            yield match
            continue
        for each in sorted(folder.rglob("*")):
            if each.is_file() and not any(
                part.startswith(".") for part in each.relative_to(folder).parts
            ):
                yield str(each)

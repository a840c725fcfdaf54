"""Reads files, folders, globs and standard input. One bad file does not stop the others."""

import glob
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.external.readers import formats
from runner.analysis.external.readers.entry import Entry, Status
from runner.analysis.external.readers.pytorch_records import PRODUCER
from runner.analysis.text import parsers


@dataclass
class ReadFiles:
    entries: list[Entry] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # By file, why it is in no known format. It lay beside results, as a harness's side files do.
    passed_over: dict[str, str] = field(default_factory=dict)

    @property
    def complaints(self) -> list[str]:
        warnings = [f"warning: {warning}" for warning in self.warnings]
        return warnings + [f"error: {error}" for error in self.errors]

    def lost_results(self, other: "ReadFiles") -> Iterator[str]:
        """A file that holds results in one set is no side file in the other."""
        names = {Path(entry.source).name for entry in other.entries}
        for source, why in self.passed_over.items():
            if Path(source).name in names:
                yield f"{why}, though the other set's file of that name holds results"


def read_all(arguments: Sequence[str], only: str | None = None) -> ReadFiles:
    formats.check_name(only)
    reading, seen = ReadFiles(), set[Path]()
    for argument in arguments:
        try:
            _read_together(expanded(argument, seen), only, reading)
        except UserError as error:
            reading.errors.append(str(error))
    if unknown := sum(entry.status is Status.UNKNOWN for entry in reading.entries):
        total = len(reading.entries)
        reading.warnings.append(f"{unknown} of {total} results could not be classified: unknown")
    return reading


def _read_together(sources: Iterable[str], only: str | None, reading: ReadFiles) -> None:
    """The files of one folder or glob."""
    found: dict[str, list[Entry]] = {}
    unrecognised = {}
    for source in sources:
        try:
            opened = sys.stdin.fileno() if source == "-" else source
            with open(opened, "rb", closefd=source != "-") as file:
                found[source] = formats.read_file(file, source, only, reading.warnings.append)
        except formats.Unrecognised as error:
            unrecognised[source] = f"{source}: {error}"
        except UserError as error:
            reading.errors.append(f"{source}: {error}")
        except OSError as error:
            reading.errors.append(f"{source}: {error.strerror or error}")
    for source, entries in found.items():
        if not entries:
            reading.warnings.append(f"{source} holds no result")
        # dynamo writes each result to a CSV, and again as a record beside it.
        is_copy = source.endswith(".json") and found.get(f"{source.removesuffix('json')}csv")
        reading.entries += [entry for entry in entries if not is_copy or entry.producer != PRODUCER]
    if any(found.values()):
        reading.passed_over |= unrecognised
        reading.warnings += [f"passed over {why}" for why in unrecognised.values()]
    else:
        reading.errors += unrecognised.values()


def expanded(argument: str, seen: set[Path]) -> Iterator[str]:
    """The files that a path, a folder or a glob stands for. None at all is an error.

    A file that is named twice is no repeat, so those that were `seen` are left out.
    """
    exists, found = argument == "-" or parsers.path(argument).exists(), []
    for match in [argument] if exists else sorted(glob.glob(argument, recursive=True)):  # noqa: PTH207
        found += _visible_files(Path(match)) if Path(match).is_dir() else [match]
    if not found:
        problem = "it holds no file" if Path(argument).is_dir() else "no such file"
        raise UserError(f"{argument}: {problem}")
    for file in found:
        if (resolved := Path(file).resolve()) not in seen:
            seen.add(resolved)
            yield file


def _visible_files(folder: Path) -> list[str]:
    files = filter(Path.is_file, sorted(folder.rglob("*")))
    return [str(file) for file in files if "/." not in f"/{file.relative_to(folder)}"]

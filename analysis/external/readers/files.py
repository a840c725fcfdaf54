"""Reads files, folders, globs and standard input. One bad file does not stop the others."""

import glob
import sys
from collections.abc import Sequence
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


def read_all(arguments: Sequence[str], only: str | None = None) -> ReadFiles:
    formats.check_name(only)
    reading = ReadFiles()
    seen: set[Path] = set()
    for argument in arguments:
        try:
            # A file that is named twice is still no repeat.
            sources = {Path(each).resolve(): each for each in reversed(expanded(argument))}
        except UserError as error:
            reading.errors.append(str(error))
            continue
        _read_together(
            [e for path, e in reversed(sources.items()) if path not in seen], only, reading
        )
        seen |= sources.keys()
    if unknown := sum(each.status is Status.UNKNOWN for each in reading.entries):
        total = len(reading.entries)
        reading.warnings.append(f"{unknown} of {total} results could not be classified: unknown")
    return reading


def _read_together(sources: Sequence[str], only: str | None, reading: ReadFiles) -> None:
    """The files of one folder or glob."""
    found: dict[str, list[Entry]] = {}
    unrecognised = {}
    for source in sources:
        try:
            is_stdin = source == "-"
            with open(
                sys.stdin.fileno() if is_stdin else source, "rb", closefd=not is_stdin
            ) as file:
                found[source] = formats.read_file(file, source, only, reading.warnings.append)
        except formats.Unrecognised as error:
            unrecognised[source] = f"{source}: {error}"
        except UserError as error:
            reading.errors.append(f"{source}: {error}")
        except OSError as error:
            reading.errors.append(f"{source}: {error.strerror or error}")
    for source, entries in found.items():
        # dynamo writes each result to a CSV, and again as a record beside it.
        is_copy = source.endswith(".json") and found.get(f"{source.removesuffix('json')}csv")
        reading.entries += [e for e in entries if not (is_copy and e.producer == PRODUCER)]
        reading.warnings += [f"{source} holds no result"] * (not entries)
    if any(found.values()):
        reading.passed_over |= unrecognised
        reading.warnings += [f"passed over {each}" for each in unrecognised.values()]
    else:
        reading.errors += unrecognised.values()


def lost_results(ref: ReadFiles, new: ReadFiles) -> list[str]:
    """A file that holds results in one set is no side file in the other."""
    return [
        why
        for one, other in ((ref, new), (new, ref))
        for names in [{Path(each.source).name for each in other.entries}]
        for source, why in one.passed_over.items()
        if Path(source).name in names
    ]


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

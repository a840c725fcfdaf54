"""A build's catalogue: exported from its environment when first needed, and then kept."""

import hashlib
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO

import msgspec

import runner.worker
from runner.analysis.errors import CannotMeasure
from runner.analysis.runs.calls import LIBRARIES
from runner.analysis.runs.operator_names import stem
from runner.analysis.text.files import replacing
from runner.envs import fingerprint
from runner.envs.environment import home
from runner.envs.tools.janitor import scratch_folder
from runner.worker.catalogue.templates import CatalogueEntry

_WORKER = Path(runner.worker.__file__)
_LOCATE = """
import importlib.util as util, json, os, sys
spec = util.find_spec(sys.argv[1].partition(".")[0])
print(json.dumps(list(spec.submodule_search_locations or [spec.origin])))
folders = filter(os.path.isdir, sys.path)
print(sorted(name for folder in folders for name in os.listdir(folder) if "-info" in name))
"""
# As a worker is started: by its path, so that nothing else of ours can be imported by accident.
_EXPORT = """
import sys
sys.path[:] = [path for path in sys.path if path]
import importlib.util as util
spec = util.spec_from_file_location("_runner_worker", sys.argv[1])
sys.modules[spec.name] = util.module_from_spec(spec)
from _runner_worker.catalogue.export import serve
serve(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
"""
_SECONDS_BETWEEN_REPORTS = 10
# Of one library. Each commit of a project that is a ref has another.
_KEPT = 20


@dataclass(frozen=True)
class Catalogue:
    """All the `names` of one build, their `aliases`, and the `entries` that were asked for.

    A build whose operators cannot be listed has no names, and `error` says why.
    """

    names: tuple[str, ...] = ()
    entries: dict[str, CatalogueEntry] = field(default_factory=dict)
    error: str = ""
    aliases: tuple[str, ...] = ()


def matching(names: Sequence[str], pattern: str) -> list[str]:
    """By a glob or a name. A name that is only the stem of others means all its variants."""
    found = [name for name in names if fnmatchcase(name, pattern)]
    return found or [name for name in names if stem(name) == pattern]


@dataclass(frozen=True)
class Exporter:
    """`environment` is its name for users, and `jobs` the number of processes to export with."""

    library: str
    environment: str
    python: Path
    variables: Mapping[str, str]
    jobs: int = 1

    def catalogue(self, patterns: Sequence[str], say: Callable[[str], None]) -> Catalogue:
        """With the entries that match any pattern. Only those that are not kept are exported."""

        def wanted(names: Sequence[str]) -> dict[str, None]:
            return dict.fromkeys(name for pattern in patterns for name in matching(names, pattern))

        path = self._path()
        kept = _read(path)
        if not kept.names or wanted(kept.names).keys() - kept.entries.keys():
            with self._process() as (requests, answers):
                first = json.loads(next(answers))
                if "error" in first:
                    return Catalogue(error=first["error"])
                missing = [name for name in wanted(first["names"]) if name not in kept.entries]
                print(json.dumps(missing), file=requests, flush=True)
                made = {entry.name: entry for entry in self._entries(answers, len(missing), say)}
            entries = kept.entries | _read(path).entries | made
            kept = Catalogue(tuple(first["names"]), entries, aliases=tuple(first["aliases"]))
            _write(path, kept)
        return replace(kept, entries={name: kept.entries[name] for name in wanted(kept.names)})

    def _entries(
        self, answers: Iterator[str], count: int, say: Callable[[str], None]
    ) -> Iterator[CatalogueEntry]:
        reported = -float("inf")
        for done in range(count):
            if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                say(f"cataloguing {self.environment}, once for this build: {done} of {count}")
                reported = time.monotonic()
            yield msgspec.json.decode(next(answers), type=CatalogueEntry)

    def _path(self) -> Path:
        """It follows the library's code, and the exporter's. What examples run also depends on the
        other packages that are installed."""
        with self._process(_LOCATE, self.library) as (_, answers):
            places, installed = json.loads(next(answers)), next(answers)
        if self.library in LIBRARIES:
            digest = fingerprint.digest([*places, str(_WORKER.parent / "catalogue")])
        else:
            code = fingerprint.digest([*places, str(_WORKER.parent)])
            digest = hashlib.sha256((code + installed).encode()).hexdigest()
        return home() / "catalogues" / f"{self.library}-{digest[:16]}.json"

    @contextmanager
    def _process(self, *code: str) -> Iterator[tuple[IO[str], Iterator[str]]]:
        """The exporter, unless other code is given. Its answers raise an error if it ends."""
        code = code or (_EXPORT, str(_WORKER), self.library, str(self.jobs), str(os.getpid()))
        with (
            scratch_folder() as scratch,
            tempfile.TemporaryFile("w+", errors="replace") as log,
            subprocess.Popen(
                [self.python, "-c", *code],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=scratch,
                env={**self.variables, "TMPDIR": str(scratch)},
                text=True,
                start_new_session=True,
            ) as process,
        ):

            def answers() -> Iterator[str]:
                yield from process.stdout or ()
                log.seek(0)
                last = log.read().strip().rpartition("\n")[2] or f"exit status {process.wait()}"
                raise CannotMeasure(
                    f"cannot catalogue {self.library} in {self.environment}: {last}"
                )

            try:
                assert process.stdin
                yield process.stdin, answers()
            finally:
                with suppress(ProcessLookupError):  # With whatever its trials have started.
                    os.killpg(process.pid, signal.SIGKILL)


def _read(path: Path) -> Catalogue:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=Catalogue)
    return Catalogue()


def _write(path: Path, catalogue: Catalogue) -> None:
    with suppress(OSError):  # If it matters, writing the file says so.
        path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(msgspec.json.encode(catalogue))
    with suppress(OSError):
        others = path.parent.glob(f"{path.name.rpartition('-')[0]}-*.json")
        for old in sorted(others, key=lambda file: file.stat().st_atime)[:-_KEPT]:
            old.unlink()

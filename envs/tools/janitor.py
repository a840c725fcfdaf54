"""Temporary folders that go when this process does, even after `kill -9`."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE

# It waits for the pipe from this process to close. Workers die a moment later, and may write until
# then. The folder arrives as an argument, so its name is never parsed as code.
_JANITOR = 'read line; for attempt in 1 2 3; do rm -rf -- "$1"; sleep 0.3; done'


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    folder = tempfile.TemporaryDirectory(prefix=".runner-" if parent else "runner-", dir=parent)
    command = ["/bin/sh", "-c", _JANITOR, "janitor", folder.name]
    with subprocess.Popen(
        command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
    ) as janitor:
        try:
            with folder:
                yield Path(folder.name)
        finally:
            janitor.kill()

"""Times imports in a new interpreter, which has loaded nothing of the worker's."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile

from ..wire.messages import ImportTimes

_MARK = "the import begins"
# It imports the package, and then each module that it is asked for in a fork of its own.
_HOST = f"""
import os, sys, time
package, folder = sys.argv[1:]
sys.path[:] = filter(None, [*sys.path, folder])
requests, answers = os.dup(0), os.dup(1)
for stream in (0, 1):
    os.dup2(os.open(os.devnull, os.O_RDWR), stream)

def timed(module):
    os.write(2, b"{_MARK}\\n")
    began = time.perf_counter()
    __import__(module)
    os.write(answers, b"%.9f\\n" % (time.perf_counter() - began))

timed(package)
while module := os.read(requests, 4096).decode():
    if not os.fork():
        timed(module)
        os._exit(0)
    if os.wait()[1]:
        os.write(answers, b"\\n")
os._exit(0)
"""
_TIMED = re.compile(r"^import time: +(\d+) \| +\d+ \| ( *)(\S+)$", re.MULTILINE)


class Importer:
    """`bytecode` is where it keeps compiled files that the environment may not have."""

    def __init__(self, folder: str, bytecode: str) -> None:
        self._folder, self._bytecode = folder, bytecode
        self._host: subprocess.Popen[bytes] | None = None
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115

    def package(self, name: str) -> ImportTimes:
        """In a new process, which stays for its subpackages."""
        if self._host:
            self._host.kill()
            self._host.communicate()
        variables = dict(os.environ)
        if sys.dont_write_bytecode or sys.pycache_prefix:
            variables.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=self._bytecode)
        command = [sys.executable, "-X", "importtime", "-c", _HOST, name, self._folder]
        self._host = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, env=variables
        )
        return self._answer()

    def subpackage(self, name: str) -> ImportTimes:
        """What it adds to the package."""
        assert self._host and self._host.stdin
        os.write(self._host.stdin.fileno(), name.encode())
        return self._answer()

    def _answer(self) -> ImportTimes:
        assert self._host and self._host.stdout
        seconds = self._host.stdout.readline().strip()
        self._log.seek(0)
        log = self._log.read().decode(errors="replace").rpartition(_MARK)[2]
        self._log.truncate(0)
        if not seconds:
            said = [line for line in log.splitlines() if line and not line.startswith("import ")]
            raise ImportError(said[-1] if said else "its process ended")
        modules, importers = {}, [""]
        for microseconds, indent, name in reversed(_TIMED.findall(log)):
            importers[len(indent) // 2 + 1 :] = [name]
            modules[name] = int(microseconds) / 1e6, importers[-2]
        return ImportTimes(float(seconds), modules)

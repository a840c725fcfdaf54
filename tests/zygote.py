"""Runs `python -m runner` in forks of a process that has imported it, which takes a third of a
short run. Each is still a process of its own, with its own variables, folder, streams and cores."""

import gc
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

# What an interpreter, the dynamic linker or a library reads as it starts.
_READ_AT_START = ("PYTHON", "LC_", "LANG", "LD_", "TZ", "OMP_", "OPENBLAS_", "DASK_")


def _at_start(variables):
    return {name: value for name, value in variables.items() if name.startswith(_READ_AT_START)}


_USUAL = _at_start(os.environ)


def can_run(variables):
    return sys.platform == "linux" and _at_start(variables) == _USUAL


@cache
def _zygote():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-P", __file__], text=True, **pipes)


def run(arguments, variables, folder, timeout):
    with tempfile.TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("out", "err")]
        cores, zygote = sorted(os.sched_getaffinity(0)), _zygote()
        request = arguments, variables, folder or Path.cwd(), streams, cores, timeout
        print(json.dumps(request, default=str), file=zygote.stdin, flush=True)
        status = int(zygote.stdout.readline())
        return subprocess.CompletedProcess(arguments, status, *map(Path.read_text, streams))


def _serve():
    """Returns in each fork, as the command would have started."""
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        sys.argv[1:], variables, folder, streams, cores, timeout = json.loads(line)
        os.environ.clear()
        os.environ.update(variables)
        os.chdir(folder)
        os.sched_setaffinity(0, cores)
        for number, file in enumerate([os.devnull, *streams]):
            os.dup2(opened := os.open(file, os.O_RDWR | os.O_CREAT), number)
            os.close(opened)
        sys.path.insert(0, folder)
        tempfile.tempdir = None
        signal.alarm(timeout)
        return
    sys.exit()


if __name__ == "__main__":
    import scipy.special  # noqa: F401

    import runner.analysis.reports.as_html
    import runner.cli.e2e
    import runner.cluster.hosts
    import runner.comparison.comparison  # noqa: F401

    gc.freeze()
    _serve()
    runpy.run_module("runner", run_name="__main__", alter_sys=True)

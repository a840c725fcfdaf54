"""The exporter's process. It speaks in lines of JSON.

It first gives the names of the library's operators, or why it cannot. It is then told which to
export, and gives an entry for each.
"""

from __future__ import annotations

import gc
import json
import os
import signal
import warnings

from ..examples.attempts import Attempts
from ..main import die_with
from .entries import entry_of
from .forks import MakeEntry, exported
from .operators import Operators
from .templates import CatalogueEntry

# Of processor time for an entry of PyTorch or NumPy, and of any time for one that waits.
_MOST_SECONDS, _MOST_SECONDS_WAITING = 20, 120


def serve(library: str, jobs: int, parent: int) -> None:
    die_with(parent)
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    warnings.simplefilter("ignore")
    gc.disable()
    attempts = Attempts()
    try:
        names, aliases, make = _opened(library, attempts)
    except Exception as error:
        cause = str(error).partition(" (/")[0]  # Without the path of a module.
        print(json.dumps({"error": f"{type(error).__name__}: {cause}"}), file=answers)
        return
    gc.freeze()
    gc.enable()
    print(json.dumps({"names": names, "aliases": aliases}), file=answers)
    for line in exported(make, attempts, json.loads(requests.readline() or "[]"), jobs):
        print(line, file=answers)
    os._exit(0)  # Unloading torch takes a second.


def _opened(library: str, attempts: Attempts) -> tuple[list[str], list[str], MakeEntry]:
    if not (operators := operators_of(library)):
        from ..examples.entries import Examples

        examples = Examples(library, attempts)
        return list(examples.interface.publics), examples.interface.aliases, examples.entry

    def make(name: str) -> CatalogueEntry:
        signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
        signal.alarm(_MOST_SECONDS_WAITING)
        return entry_of(operators, name)

    return operators.names(), [], make


def operators_of(library: str) -> Operators | None:
    """Of a library that declares them."""
    if library == "torch":
        from .torch_operators import TorchOperators

        return TorchOperators()
    if library == "numpy":
        from .numpy_operators import NumpyOperators

        return NumpyOperators()
    return None

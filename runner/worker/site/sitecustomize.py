"""Python imports this as it starts, from a link on PYTHONPATH. When the process ends, it leaves
beside that link what the process has imported."""

from __future__ import annotations

import atexit
import os
import sys
from contextlib import suppress

# pathlib is not imported, so that the process begins with no more than it would have had.
_LINKED_IN = __file__.rpartition("/")[0]


def _record() -> None:
    import importlib
    import json
    import types
    from pathlib import Path

    package = sys.modules["_runner_worker"] = types.ModuleType("_runner_worker")
    package.__path__ = [str(Path(__file__).resolve().parent.parent)]
    with suppress(OSError, ImportError, SyntaxError):  # The command may start any Python.
        found = importlib.import_module("_runner_worker.subjects.packages").imported_packages()
        found.pop("sitecustomize", None)
        text = json.dumps({name: vars(package) for name, package in found.items()})
        Path(_LINKED_IN, f"{os.getpid()}.json").write_text(text)


def _import_the_one_that_this_hides() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != _LINKED_IN]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = this


atexit.register(_record)
_import_the_one_that_this_hides()

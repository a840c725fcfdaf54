"""How pytest is started in a worker: with the project's settings, less those that would hinder."""

from __future__ import annotations

import importlib.util
import re
import sys
import tempfile
import types
from pathlib import Path
from typing import Any

from .pytest_fixture import BenchmarkFixture

# runner does their work, or they would slow, move, repeat or interrupt the calls.
_BLOCKED = ("benchmark", "codspeed", "xdist", "xdist.looponfail", "pytest_cov", "faulthandler")
_DROPPED = re.compile(
    r"--(benchmark|codspeed|cov|no-cov|numprocesses|maxprocesses|dist|doctest|timeout|junit|html"
    r"|strict|reruns|maxfail|pdb)|-n|-x$"
)
# A conftest.py may ask for these.
_FLAGS = {
    "--benchmark-only": True,
    "--benchmark-enable": True,
    "--codspeed": True,
    "--benchmark-skip": False,
    "--benchmark-disable": False,
}
# Tests import these for the type of the fixture.
_PLUGINS = {"pytest_benchmark": ("fixture", "plugin"), "pytest_codspeed": ("plugin",)}


def arguments(suite: Path, lies_in_package: bool) -> list[str]:
    """pytest's other modes would import the checkout's copy of each package above a test."""
    blocked = [word for name in _BLOCKED for word in ("-p", f"no:{name}")]
    settings = ["-o", f"cache_dir={tempfile.mkdtemp()}", "-o", "required_plugins="]
    mode = ["--import-mode=prepend"] * lies_in_package
    return [*blocked, *settings, "--capture=no", "--no-header", "--tb=short", *mode, str(suite)]


def without_hindrances(words: list[str]) -> list[str]:
    """Of the project's `addopts` and runner's own, which end with the suite."""
    kept: list[str] = []
    is_dropped = False
    for word, following in zip(words, words[1:]):
        if word.startswith("-"):  # Any other word is the value of the option before it.
            selects = word + following * (word in ("-m", "-k"))
            is_dropped = bool(_DROPPED.match(word) or re.match(r"-[mk].*bench", selects))
        kept += [] if is_dropped else [word]
    return [*kept, words[-1]]


def add_flags(parser: Any) -> None:
    for flag, value in _FLAGS.items():
        parser.addoption(flag, action="store_true", default=value)


def stand_in_for_plugins() -> None:
    for package, modules in _PLUGINS.items():
        if not importlib.util.find_spec(package):
            stand_in = types.ModuleType(package)
            vars(stand_in).update(dict.fromkeys(modules, stand_in), __path__=[])
            vars(stand_in).update(BenchmarkFixture=BenchmarkFixture)
            names = [package, *(f"{package}.{module}" for module in modules)]
            sys.modules.update(dict.fromkeys(names, stand_in))

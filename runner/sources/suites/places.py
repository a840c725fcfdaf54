"""Where a suite is, from what its user names or from the project's files."""

import os
import re
from pathlib import Path
from typing import Any

import json5

from runner.analysis.errors import UserError
from runner.analysis.runs.loaders import Suite
from runner.analysis.text import parsers
from runner.analysis.text.files import read_text
from runner.envs.build.checkout import Checkout

_CONFIGURATIONS = ("asv.conf.json", "asv.conf.jsonc")
_LONGEST_CONFIGURATION, _TIMEOUT = 10**5, "default_benchmark_timeout"
_TEST_FILE = re.compile(r"(test_.*|.*_test|bench.*)\.py")
_USES_BENCHMARK = re.compile(
    rb"def test\w*\([^)]*\b(codspeed_)?benchmark\b|mark\.(codspeed_)?benchmark\b"
)


def suite_of(checkout: Checkout) -> tuple[str, Path] | None:
    """The harness and the path of the project's benchmarks. asv's come before pytest's."""
    project = checkout.root / checkout.project
    files = [checkout.root / name for name in checkout.files()]
    files = sorted((own for own in files if project in own.parents), key=lambda own: len(own.parts))
    if configuration := next((file for file in files if file.name in _CONFIGURATIONS), None):
        return "asv", configuration.parent
    tests = (file for file in files if _TEST_FILE.fullmatch(file.name) and file.is_file())
    using = [file for file in tests if _USES_BENCHMARK.search(file.read_bytes())]
    return ("pytest", Path(os.path.commonpath(using))) if using else None


def pytest_suite(path: Path) -> Suite:
    if not path.exists():
        hint = "; choose tests with --op" * ("::" in path.name)
        raise UserError(f"--pytest: there is no file or folder {path}{hint}")
    return Suite("pytest", str(path.resolve()))


def asv_suite(path: Path) -> tuple[Suite, float | None]:
    """From a configuration, its folder, or that of the benchmarks. Also any default timeout."""
    if not path.exists():
        raise UserError(f"--asv: there is no folder {path}")
    path = path.resolve()
    file = path if path.is_file() else _configuration_in(path)
    if not file:
        file = _configuration_in(path.parent)
        if not (file and _read(file)[0] == path):
            return _checked(path, {"ASV_CONF_DIR": str(path.parent)}), None
    folder, variables, timeout = _read(file)
    return _checked(folder, variables), timeout


def _configuration_in(folder: Path) -> Path | None:
    return next(filter(Path.is_file, (folder / name for name in _CONFIGURATIONS)), None)


def _checked(folder: Path, variables: dict[str, str]) -> Suite:
    if not any(folder.glob("*.py")):
        raise UserError(f"--asv: {folder} holds no {_CONFIGURATIONS[0]} and no Python file")
    if "." in folder.name:
        raise UserError(f"--asv: {folder} cannot be imported, as its name has a dot")
    return Suite("asv", str(folder), {"ASV": "true", **variables})


def _read(file: Path) -> tuple[Path, dict[str, str], float | None]:
    """The folder of the benchmarks, their variables, and their timeout."""
    try:
        stored = json5.loads(read_text(file, _LONGEST_CONFIGURATION))
        folder = (file.parent / stored.get("benchmark_dir", "benchmarks")).resolve()
        variables = {
            "ASV_CONF_DIR": str(file.parent),
            "ASV_PROJECT": str(stored.get("project", "")),
        }
        variables |= _first_of_each(stored.get("matrix") or {})
        seconds, name = stored.get(_TIMEOUT), f"{file}: {_TIMEOUT}"
        return folder, variables, parsers.duration(str(seconds), name) if seconds else None
    except (AttributeError, TypeError):
        raise UserError(f"{file} is no configuration of asv") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{file}: {error}") from None


def _first_of_each(matrix: dict[str, Any]) -> dict[str, str]:
    """asv makes an environment for each value of a variable. A run has one for each side."""
    given = {**matrix.get("env", {}), **matrix.get("env_nobuild", {})}
    first = {name: [*own, ""][0] if isinstance(own, list) else own for name, own in given.items()}
    return {name: str(value) for name, value in first.items() if value is not None}

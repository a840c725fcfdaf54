"""Saves the second compilation of a PR that changes only Python."""

import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from runner.envs.environment import Environment
from runner.envs.tools import commands

# No build reads these folders at the top of a project, or files of these kinds.
_UNUSED_FOLDERS, _PROSE = {"test", "tests", "doc", "docs", "benchmarks"}, (".md", ".rst")
# Python that is installed as it is, and that also writes C++ during the build.
_GENERATORS = {"torchgen", "csrc", "tools", "code_generators"}


def places(changed: Sequence[str], base: Path, wheel: Path) -> dict[str, str] | None:
    """By changed file, where it is installed. None if any could affect what is compiled.

    A file qualifies if the wheel has it just as the checkout `base` does, or if it is a new one.
    """
    found = {}
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        for file in map(PurePosixPath, changed):
            if file.parts[0] in _UNUSED_FOLDERS or file.suffix in _PROSE:
                continue
            place = PurePosixPath(str(file).removeprefix("src/"))
            if file.suffix != ".py" or _GENERATORS & set(file.parts):
                return None
            if (base / file).exists():
                source = (base / file).read_bytes()
                if str(place) not in names or archive.read(str(place)) != source:
                    return None
            elif str(place.with_name("__init__.py")) not in names:
                return None
            found[str(file)] = str(place)
    return found


def overlay(environment: Environment, checkout: Path, placed: dict[str, str]) -> None:
    code = "import sysconfig; print(sysconfig.get_path('platlib'))"
    packages = Path(commands.output([environment.python, "-I", "-c", code]))
    for source, place in placed.items():
        (target := packages / place).unlink(missing_ok=True)
        for stale in target.parent.glob(f"__pycache__/{target.stem}.*"):
            stale.unlink()
        if (checkout / source).exists():
            target.write_bytes((checkout / source).read_bytes())
            commands.attempt([environment.python, "-I", "-m", "py_compile", target])

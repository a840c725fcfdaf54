"""Lays a PR that changes only Python over a build, which saves compiling it."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from runner.analysis.errors import CannotMeasure
from runner.envs.environment import Environment
from runner.envs.tools import commands

# By file of the project, its content before and after. None where it does not exist.
Edits = Mapping[str, tuple[bytes | None, bytes | None]]

# No build reads these folders at the top of a project, or files of these kinds.
_UNUSED_FOLDERS = {"test", "tests", "doc", "docs", "benchmarks", ".github"}
_PROSE = (".md", ".rst")
# Python that is installed as it is, and from which the build also makes C++ or kernels.
_GENERATORS = {"torchgen", "csrc", "tools", "code_generators", "_native"}


def python_files(changed: Sequence[str]) -> list[str] | None:
    """Those that a build may install. None if any could affect what is compiled."""
    files = [PurePosixPath(name) for name in changed]
    files = [
        own for own in files if own.parts[0] not in _UNUSED_FOLDERS and own.suffix not in _PROSE
    ]
    is_plain = (own.suffix == ".py" and own.name != "setup.py" for own in files)
    is_generator = (_GENERATORS.intersection(own.parts) for own in files)
    return list(map(str, files)) if all(is_plain) and not any(is_generator) else None


def fit(edits: Edits, wheel: Path) -> bool:
    """Whether the wheel has each file as it was before, and a package for each new one."""
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        return all(
            str(place.with_name("__init__.py")) in names
            if before is None
            else str(place) in names and archive.read(str(place)) == before
            for file, (before, _) in edits.items()
            for place in [_place(file)]
        )


def overlay(environment: Environment, edits: Edits) -> None:
    code = "import sysconfig; print(sysconfig.get_path('platlib'))"
    packages = Path(commands.output([environment.python, "-I", "-c", code]))
    for file, (before, after) in edits.items():
        target = packages / _place(file)
        if (target.read_bytes() if target.exists() else None) != before:
            raise CannotMeasure(
                f"the wheel does not hold {file} as its commit does; compile the PR with --source"
            )
        target.unlink(missing_ok=True)  # It may be a link to the installer's cache.
        for stale in target.parent.glob(f"__pycache__/{target.stem}.*"):
            stale.unlink()
        if after is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(after)
            commands.attempt([environment.python, "-I", "-m", "py_compile", target])


def _place(file: str) -> PurePosixPath:
    return PurePosixPath(file.removeprefix("src/"))

"""The code that new has and ref lacks, so that a sweep can spend its time on what runs it."""

import ast
import filecmp
from collections.abc import Iterator
from pathlib import Path

from elftools.common.exceptions import ELFError
from packaging.utils import canonicalize_name

from runner.analysis.runs.manifest import Side
from runner.envs.fingerprint import code_files
from runner.sides.machine_code import changed_functions
from runner.worker.wire.messages import ChangedCode

# Builds that differ in more files are releases apart, and comparing them would gain nothing.
_MOST_FILES = 200
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def changed_code(ref: Side, new: Side) -> ChangedCode | None:
    """None if any case may run something that differs."""
    if _circumstances(ref) != _circumstances(new):
        return None
    try:
        files = list(_changed_files(ref, new))
        if len(files) > _MOST_FILES:
            return None
        python = {str(now): _changed_lines(was, now) for was, now in files if now.suffix == ".py"}
        native = {
            str(now.resolve()): changed_functions(was, now) if was else [(0, now.stat().st_size)]
            for was, now in files
            if {".so", ".dylib"}.intersection(now.suffixes)
        }
    except (OSError, ELFError, SyntaxError):
        return None
    return ChangedCode(python, native)


def _circumstances(side: Side) -> tuple[object, ...]:
    """All that may differ besides the files of the packages that were imported."""
    imported = set(map(canonicalize_name, side.build.packages))
    others = {name: version for name, version in side.installed.items() if name not in imported}
    return side.build.python, side.variables, side.setup, side.stmt, imported, others


def _changed_files(ref: Side, new: Side) -> Iterator[tuple[Path | None, Path]]:
    """Each file of new that differs, after ref's of the same name if there is one."""
    for name, package in new.build.packages.items():
        if package.digest == ref.build.packages[name].digest:
            continue
        before = dict(code_files(ref.build.packages[name].paths))
        for file, path in code_files(package.paths):
            if file not in before:
                yield None, Path(path)
            elif not filecmp.cmp(before[file], path, shallow=False):
                yield Path(before[file]), Path(path)


def _changed_lines(ref_file: Path | None, new_file: Path) -> list[tuple[int, int]]:
    """Those of the functions that differ, or all if anything outside a function does."""
    source = new_file.read_bytes()
    ref, new = ast.parse(ref_file.read_bytes() if ref_file else ""), ast.parse(source)
    before, after = list(_take_functions(ref)), list(_take_functions(new))
    if ast.dump(ref) != ast.dump(new) or dict(before).keys() - dict(after).keys():
        return [(1, source.count(b"\n") + 2)]
    known = {(name, ast.dump(function)) for name, function in before}
    return [
        (min(node.lineno for node in (function, *function.decorator_list)), function.end_lineno + 1)
        for name, function in after
        if (name, ast.dump(function)) not in known and function.end_lineno
    ]


def _take_functions(
    scope: ast.Module | ast.ClassDef, prefix: str = ""
) -> Iterator[tuple[str, _Function]]:
    """Removes its functions and methods, and gives each with its name."""
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _take_functions(node, f"{prefix}{node.name}.")
        elif isinstance(node, _Function):
            yield prefix + node.name, node
    scope.body = [node for node in scope.body if not isinstance(node, _Function)]

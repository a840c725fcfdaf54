"""Any package as the subject. Its drawn inputs, if it has any, are NumPy's arrays."""

from __future__ import annotations

import importlib
import importlib.util
from contextlib import suppress
from dataclasses import replace

from ..wire.messages import LibraryBuild
from .subject import Subject, subject_named


def package_subject(name: str) -> type[Subject]:
    package = importlib.import_module(name)
    has_numpy = importlib.util.find_spec("numpy")

    class PackageSubject(subject_named("numpy" if has_numpy else "python")):  # type: ignore[misc]
        def describe(self) -> LibraryBuild:
            file = getattr(package, "__file__", None) or ""
            build: LibraryBuild = super().describe()
            return replace(build, version=_version(name), file=file, commit="", debug=False)

    return PackageSubject


def _version(name: str) -> str:
    from importlib import metadata

    if isinstance(version := getattr(importlib.import_module(name), "__version__", None), str):
        return version
    # From Python 3.10.
    by_module: dict[str, list[str]] = getattr(metadata, "packages_distributions", dict)()
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(by_module.get(name, [name])[0])
    return ""

"""The library or project that is compared, and what tells its two builds apart."""

import re
from pathlib import PurePath

from packaging.utils import canonicalize_name

from runner.analysis.findings.builds import identity, package_differences
from runner.analysis.runs.calls import LIBRARIES
from runner.analysis.runs.manifest import Manifest, Side


def subject_of(manifest: Manifest) -> tuple[str, str, str]:
    """What is being compared, with its version on each side.

    Of all that the user named, that is the first whose versions differ. The sides' requirements
    come first, then what the code imports, and then the library of the arrays.
    """
    ref, new = _installed(manifest.ref), _installed(manifest.new)
    options, library = manifest.options, manifest.ref.build.library
    sources = options.stmt, manifest.new.stmt, options.setup, manifest.new.setup
    code = "\n".join(filter(None, sources))
    imports = " ".join(re.findall(r"\b(?:from|import) [^;\n]*", code))
    imported = map(canonicalize_name, re.findall(r"\w+", imports))
    named = [*manifest.new.requested, *manifest.ref.requested, *imported]
    known = [name for name in named if name in ref | new]
    changed = [name for name in (*known, library) if ref.get(name) != new.get(name)]
    if not changed and len(others := package_differences(manifest)) == 1:
        changed = list(others)
    name = [*changed, *known, library][0]
    return name, ref.get(name, ""), new.get(name, "")


def is_bystander(manifest: Manifest) -> bool:
    """Whether the cases are runner's own, and so of another library than the subject."""
    options = manifest.options
    own_cases: tuple[object, ...]
    own_cases = options.stmt, options.suite, options.cases_from, options.model, options.command
    own_cases += options.asv, options.pytest
    library = manifest.ref.build.library
    return not any(own_cases) and library in LIBRARIES and library != subject_of(manifest)[0]


def label(manifest: Manifest, which: str) -> str:
    """Of ref or new. The commit is that which runner built, or else the library's own."""
    side: Side = getattr(manifest, which)
    name, before, after = subject_of(manifest)
    built = re.fullmatch(r"built from commit (\w+)", side.provenance)
    commit = built[1] if built else side.build.commit[:10]
    marks = ", ".join(filter(None, (commit, f"code {identity(side)[:6]}")))
    return f"{name} {after if which == 'new' else before} ({marks})"


def versions(manifest: Manifest) -> str:
    """The subject, and the first thing that tells the sides apart."""
    if project := manifest.new.project or manifest.ref.project:
        return f"{project}, {_revision(manifest.ref)} -> {_revision(manifest.new)}"
    name, before, after = subject_of(manifest)
    subject = f"{name} {before}".strip()
    if before != after:
        return f"{name} {before or '(absent)'} -> {after or '(absent)'}"
    ref, new = manifest.ref.build, manifest.new.build
    commits, names = (ref.commit[:10], new.commit[:10]), (_name(manifest.ref), _name(manifest.new))
    for one, other in (commits, names):
        if one and other and one != other:
            return f"{subject}, {one} -> {other}"
    return subject


def name_of_new(manifest: Manifest) -> str:
    """As in `changed in 2.1.1`."""
    _, before, after = subject_of(manifest)
    if manifest.new.project:
        return "the " * (manifest.new.environment == "git:") + _revision(manifest.new)
    return after if after and after != before else "this build"


def _revision(side: Side) -> str:
    if not (side.project and side.environment.startswith("git:")):
        return _name(side)
    revision = side.environment.partition(":")[2]
    return revision[:10] if re.fullmatch("[0-9a-f]{40}", revision) else revision or "working tree"


def _name(side: Side) -> str:
    """Of an environment that is given by a path, its folder's."""
    path = PurePath(side.environment)
    return path.parent.parent.name if path.parent.name == "bin" else path.name


def _installed(side: Side) -> dict[str, str]:
    imported = {
        str(canonicalize_name(name)): package.version
        for name, package in side.build.packages.items()
        if package.version
    }
    return imported | side.installed | {side.build.library: side.build.version}

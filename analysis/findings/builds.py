"""How the two sides differ, and which differences spoil a comparison."""

import hashlib
import json
import re

from packaging.utils import canonicalize_name

from runner.analysis.runs.manifest import Manifest, Side


def subject_of(manifest: Manifest) -> tuple[str, str, str]:
    """What is being compared, with its version on each side.

    Of all that the user named, that is the first whose versions differ. The sides' requirements
    come first, then what the code imports, and then the library of the arrays.
    """
    ref, new = _versions(manifest.ref), _versions(manifest.new)
    options, library = manifest.options, manifest.ref.build.library
    code = "\n".join(
        [options.stmt or "", manifest.new.stmt or "", options.setup, manifest.new.setup]
    )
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
    is_users = (
        options.stmt or options.suite or options.cases_from or options.model or options.command
    )
    return not is_users and subject_of(manifest)[0] != manifest.ref.build.library


def _versions(side: Side) -> dict[str, str]:
    imported = {
        str(canonicalize_name(name)): package.version
        for name, package in side.build.packages.items()
        if package.version
    }
    return imported | side.installed | {side.build.library: side.build.version}


def package_differences(manifest: Manifest) -> dict[str, tuple[str, str]]:
    """Of all that are installed, whether or not they were seen to be imported."""
    return _differing(manifest.ref.installed, manifest.new.installed)


def facts(side: Side) -> dict[str, str]:
    """Everything recorded about a side that could bear on its speed."""
    build = side.build
    return {
        build.library: build.version,
        "commit": build.commit,
        "Python": build.python,
        "debug build": "yes" if build.debug else "no",
        "BLAS": build.blas,
        **build.config,
        **{
            f"package {name}": f"{package.version} (code {package.digest[:8]})".strip()
            for name, package in build.packages.items()
        },
        **{f"${name}": value for name, value in side.variables.items()},
        "set-up": side.setup,
        "statement": side.stmt or "",
    }


def differences(before: Side, after: Side) -> dict[str, tuple[str, str]]:
    return _differing(facts(before), facts(after))


def _differing(old: dict[str, str], new: dict[str, str]) -> dict[str, tuple[str, str]]:
    both = {name: (old.get(name, ""), new.get(name, "")) for name in old | new}
    return {name: values for name, values in both.items() if values[0] != values[1]}


def code(side: Side) -> dict[str, str]:
    """The facts that do not depend on the host that the side ran on."""
    packages = {name: value for name, value in facts(side).items() if name.startswith("package ")}
    return packages | {"Python": ".".join(side.build.python.split(".")[:2])}


def identity(side: Side) -> str:
    """Equal for two sides that run the same code in the same way."""
    described = json.dumps([sorted(code(side).items()), side.setup, side.stmt])
    return hashlib.sha256(described.encode()).hexdigest()[:12]


def label(manifest: Manifest, which: str) -> str:
    """Of ref or new. The commit is that which runner built, or else the library's own."""
    side: Side = getattr(manifest, which)
    name, *versions = subject_of(manifest)
    built = re.fullmatch(r"built from commit (\w+)", side.provenance)
    commit = built[1] if built else side.build.commit[:10]
    marks = ", ".join(filter(None, (commit, f"code {identity(side)[:6]}")))
    return f"{name} {versions[which == 'new']} ({marks})"


def code_differences(one: Side, other: Side) -> dict[str, tuple[str, str]]:
    return _differing(code(one), code(other))


def _is_same_build(manifest: Manifest) -> bool:
    """Equal versions may hold other code, which shows only in packages that were imported."""
    ref, new = manifest.ref, manifest.new
    if differences(ref, new) or ref.installed != new.installed:
        return False
    was_imported = {*ref.requested, *new.requested} <= ref.build.packages.keys()
    return ref.interpreter == new.interpreter or (was_imported and not manifest.options.command)


def build_warnings(manifest: Manifest) -> list[str]:
    ref, new = manifest.ref.build, manifest.new.build
    warnings = []
    if _is_same_build(manifest) and not manifest.options.test_variance:
        name, version, _ = subject_of(manifest)
        warnings.append(f"both sides are the same build ({name} {version}), so any change is noise")
    if is_bystander(manifest) and manifest.new.requested and not manifest.options.setup:
        warnings.append(
            f"these cases call {ref.library}, and not {subject_of(manifest)[0]}; "
            "to time that, give --setup and --stmt"
        )
    if ref.debug != new.debug:
        warnings.append(
            f"only {'ref' if ref.debug else 'new'} is a debug build, which can make it many "
            "times slower; rebuild it with the other side's flags"
        )
    if ref.blas != new.blas:
        warnings.append(
            f"the sides use another BLAS ({ref.blas or 'none'} and {new.blas or 'none'}), "
            "which changes matrix products by itself"
        )
    if ref.python.split(".")[:2] != new.python.split(".")[:2]:
        warnings.append(
            f"the sides run another Python ({ref.python} and {new.python}), "
            "which changes the time of short calls by itself"
        )
    return warnings

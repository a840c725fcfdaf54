"""How the two sides differ, and which differences spoil a comparison."""

import hashlib
import json
import re

from runner.analysis.runs.manifest import Manifest, Side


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


def label(side: Side) -> str:
    """The commit is that which runner built, or else the library's own."""
    build, built = side.build, re.fullmatch(r"built from commit (\w+)", side.provenance)
    marks = filter(None, (built[1] if built else build.commit[:10], f"code {identity(side)[:6]}"))
    return f"{build.library} {build.version} ({', '.join(marks)})"


def code_differences(one: Side, other: Side) -> dict[str, tuple[str, str]]:
    return _differing(code(one), code(other))


def _is_same_build(manifest: Manifest) -> bool:
    """Equal versions may hold other code, which shows only in packages that were imported."""
    ref, new = manifest.ref, manifest.new
    if differences(ref, new) or ref.installed != new.installed:
        return False
    was_imported = {*ref.requested, *new.requested} <= ref.build.packages.keys()
    return ref.interpreter == new.interpreter or (was_imported and not manifest.terms.command)


def build_warnings(manifest: Manifest) -> list[str]:
    ref, new = manifest.ref.build, manifest.new.build
    warnings = []
    if _is_same_build(manifest) and not manifest.terms.test_variance:
        warnings.append(
            f"both sides are the same build ({ref.library} {ref.version}), so any change is noise"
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

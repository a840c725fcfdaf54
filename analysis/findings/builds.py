"""What is known of each side, and how the two differ."""

import hashlib
import json

from runner.analysis.runs.manifest import Manifest, Side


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


def code_differences(one: Side, other: Side) -> dict[str, tuple[str, str]]:
    return _differing(code(one), code(other))

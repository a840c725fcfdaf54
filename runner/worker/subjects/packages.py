"""Which packages this process has imported, beyond the standard library."""

from __future__ import annotations

import sys
import sysconfig
from pathlib import Path

from ..wire.messages import ImportedPackage


def imported_packages() -> dict[str, ImportedPackage]:
    """By top-level name."""
    standard = [Path(sysconfig.get_path(key)).resolve() for key in ("stdlib", "platstdlib")]
    standard.append(Path(sysconfig.get_config_var("DESTSHARED") or standard[0]).resolve())
    paths: dict[str, list[str]] = {}
    for name, module in sorted(sys.modules.items()):
        top = name.partition(".")[0]
        # Read from the dictionary: lazy modules import more when asked for an attribute.
        attributes = getattr(module, "__dict__", {})
        # An editable install's import hook holds paths, and no code that is measured.
        if (
            top in (__package__, "__main__")
            or "_editable" in top
            or not isinstance(attributes.get("__file__"), str)
        ):
            continue
        found = paths.setdefault(top, [])
        file = Path(attributes["__file__"])
        own = [file.parent if file.name == "__init__.py" else file]
        # An editable package may keep its Python in the checkout, and what it compiled elsewhere.
        if name == top and isinstance(attributes.get("__path__"), list):
            own += map(Path, attributes["__path__"])
        elif getattr(sys.modules.get(top), "__dict__", {}).get("__file__") and name != top:
            outermost = list(own[0].parents)[: name.count(".")][-1:]
            own[:0] = [folder for folder in outermost if folder.name == top]
        for place in map(str, own):
            if not any(place == known or place.startswith(known + "/") for known in found):
                found.append(place)
    packages = {}
    for name, places in paths.items():
        places = [place for place in places if _is_third_party(Path(place), standard)]
        if places:
            version = getattr(sys.modules.get(name), "__dict__", {}).get("__version__", "")
            packages[name] = ImportedPackage(str(version), places)
    return packages


def _is_third_party(path: Path, standard: list[Path]) -> bool:
    if not (path.is_absolute() and path.exists()):
        return False
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return bool(installed) or not any(folder in path.resolve().parents for folder in standard)

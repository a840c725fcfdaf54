"""What the Python processes of someone else's command import."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import runner.worker
from runner.analysis.runs.manifest import Package
from runner.envs import fingerprint

_HOOK = Path(runner.worker.__file__).with_name("site") / "sitecustomize.py"


class ImportWatch:
    """A process that ignores PYTHONPATH, or that is killed, goes unseen."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True)
        (folder / _HOOK.name).symlink_to(_HOOK)

    def added_to(self, variables: Mapping[str, str]) -> dict[str, str]:
        paths = filter(None, (str(self._folder), variables.get("PYTHONPATH")))
        return {**variables, "PYTHONPATH": os.pathsep.join(paths)}

    def packages(self) -> dict[str, Package]:
        versions: dict[str, str] = {}
        paths: dict[str, set[str]] = {}
        for file in self._folder.glob("*.json"):
            with suppress(ValueError):  # Its process was killed as it wrote.
                for name, package in json.loads(file.read_bytes()).items():
                    versions[name] = package["version"]
                    paths.setdefault(name, set()).update(package["paths"])
        return {
            name: Package(versions[name], tuple(own), fingerprint.digest(own))
            for name in sorted(paths)
            for own in [sorted(paths[name])]
        }

"""Freezes an environment, with the editable sources and libraries that lie outside it."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from runner.analysis.errors import CannotMeasure, UserError
from runner.envs.activation import OWN_VARIABLES, activated
from runner.envs.build import whole_build
from runner.envs.build.tree_copy import copy_tree
from runner.envs.build.whole_build import Say
from runner.envs.environment import Environment, home
from runner.envs.find import lookup
from runner.envs.tools import commands

# Each runs in the environment, and prints JSON on its last line.
_LAYOUT = """
import json, sys, sysconfig
print("\\n" + json.dumps({"path": sys.path, "stdlib": sysconfig.get_path("stdlib"),
                          "packages": sysconfig.get_path("purelib")}))
"""
_LOADED = """
import json, os, sys
for name in sys.argv[1:]:
    try:
        __import__(name)
    except Exception:
        pass
files = [getattr(m, "__dict__", {}).get("__file__") for m in list(sys.modules.values())]
if os.path.exists("/proc/self/maps"):
    files += [line.split(None, 5)[-1].strip() for line in open("/proc/self/maps")]
print("\\n" + json.dumps([f for f in files if isinstance(f, str) and f.startswith("/")]))
"""
_SITE_NAMES = ("site-packages", "dist-packages")


def snapshot(name: str, source: Environment, force: bool, say: Say) -> Environment:
    if not re.fullmatch(r"\w[\w .+-]*", name):
        raise UserError(f"{name!r} cannot name a snapshot; use letters, digits, '.', '_' and '-'")
    prefix = home() / "envs" / name
    existing = lookup(name)
    if existing and (existing.prefix != prefix or prefix.resolve() == source.prefix.resolve()):
        raise UserError(f"{name} already names {existing.prefix}; choose another name")
    now = datetime.now().isoformat(" ", "milliseconds")
    holds = f"a snapshot of {source.name} from {now}"
    record = {"holds": holds, "provenance": f"{name} is {holds[:-7]}"}
    freeze = partial(_freeze, source, Environment.at(prefix), say)
    return whole_build.build(prefix, record, freeze, say, force)


def _ask(environment: Environment, code: str, *arguments: str) -> Any:
    command: commands.Command = [environment.python, "-c", code, *arguments]
    printed = commands.output(command, activated(environment), cwd=Path("/"))
    return json.loads(printed.splitlines()[-1])


def _freeze(source: Environment, copy: Environment, say: Say) -> None:
    layout = _ask(source, _LAYOUT)
    search_path = [Path(entry) for entry in layout["path"] if entry and Path(entry).is_dir()]
    stdlib = Path(layout["stdlib"])
    outside = [
        path for path in search_path if path.name in _SITE_NAMES or not path.is_relative_to(stdlib)
    ]
    projects = _editable_projects(outside)

    moved: dict[Path, Path] = {}
    self_contained = source.is_conda or (source.prefix / "pyvenv.cfg").exists()
    if self_contained:
        spare = {source.prefix / "envs", source.prefix / "pkgs", home()}  # Of conda's base.
        copy_tree(source.prefix, copy.prefix, spare.__contains__)
        moved[source.prefix] = copy.prefix
    else:
        commands.output([source.python, "-m", "venv", "--without-pip", copy.prefix])
    for root in sorted({*outside, *projects}, key=lambda path: len(path.parts)):
        if not any(root.is_relative_to(path) for path in moved):
            say(f"freezing {root}")
            moved[root] = copy.prefix / "frozen" / str(len(moved)) / root.name
            copy_tree(root, moved[root], _is_not_needed)

    relocate = _relocator(moved)
    frozen_path = [Path(relocate(str(path))) for path in outside]
    frozen_projects = [Path(relocate(str(path))) for path in projects]
    _rewrite(_files_with_paths(copy, frozen_path, frozen_projects), relocate)
    _search_only_the_copy(copy, [path for path in frozen_path if path.name in _SITE_NAMES])
    variables = activated(source)
    own = {name: relocate(variables.get(name, "")) for name in ("PYTHONPATH", "LD_LIBRARY_PATH")}
    _seal(copy, own | {"PYTHONNOUSERSITE": "1"}, sorted(set().union(*projects.values())), moved)


def _editable_projects(folders: Iterable[Path]) -> dict[Path, set[str]]:
    """Each project's folder, with the names that it may be imported by."""
    projects: dict[Path, set[str]] = {}
    for origin in (file for path in folders for file in path.glob("*.dist-info/direct_url.json")):
        link = json.loads(origin.read_bytes())
        root = Path(unquote(urlparse(link["url"]).path))
        if link.get("dir_info", {}).get("editable") and root.is_dir():
            listed, own_name = origin.with_name("top_level.txt"), origin.parent.name.split("-")[0]
            names = listed.read_text().split() if listed.exists() else [own_name]
            projects.setdefault(root, set()).update(names)
    return projects


def _is_not_needed(path: Path) -> bool:
    """A checkout's history, object files, and environments that are kept inside it."""
    if path.name == ".git" or path.suffix in (".o", ".a") or path == home():
        return True
    return (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists()


def _relocator(moved: Mapping[Path, Path]) -> Callable[[str], str]:
    places = {str(old): str(new) for old, new in moved.items()}
    either = "|".join(map(re.escape, sorted(places, key=len, reverse=True))) or "(?!)"
    pattern = re.compile(rf"(?<![\w.-])({either})(?![\w.-])")
    return partial(pattern.sub, lambda match: places[match[0]])


def _files_with_paths(copy: Environment, folders: list[Path], projects: list[Path]) -> list[Path]:
    """The files in which editable installs, and scripts, name the original's paths."""
    files = [*(copy.prefix / "bin").iterdir(), *copy.prefix.glob("etc/conda/activate.d/*")]
    for folder, pattern in product(folders, ("*.pth", "*.egg-link", "*editable*.py")):
        files += folder.glob(pattern)
    for project in projects:
        files += project.glob("build*/**/meson-info/intro-install_plan.json")
    return files


def _rewrite(files: list[Path], relocate: Callable[[str], str]) -> None:
    for file in files:
        if file.is_file() and not file.is_symlink() and b"\0" not in (data := file.read_bytes()):
            text = relocate(os.fsdecode(data))
            if file.name.endswith("_editable_loader.py"):  # meson-python rebuilds on import.
                text = re.sub(r"\[['\"][^\n]*ninja[^\n]*\]", "['true']", text)
            if os.fsencode(text) != data:
                file.chmod(file.stat().st_mode | 0o200)
                file.write_bytes(os.fsencode(text))


def _search_only_the_copy(copy: Environment, site_folders: Iterable[Path]) -> None:
    """The system's and the user's packages give way to their frozen copies."""
    settings = copy.prefix / "pyvenv.cfg"
    if settings.exists():
        sharing = re.compile(r"(include-system-site-packages\s*=\s*)true")
        settings.write_text(sharing.sub(r"\1false", settings.read_text()))
    own = Path(_ask(copy, _LAYOUT)["packages"])
    others = (str(folder) for folder in site_folders if folder != own)
    lines = [f"import site; site.addsitedir({folder!r})\n" for folder in others]
    (own / "zz-runner-snapshot.pth").write_text("".join(lines))


def _seal(
    copy: Environment, variables: dict[str, str], names: list[str], moved: Mapping[Path, Path]
) -> None:
    """Check that importing the projects touches nothing of the original.

    A library that is found through an absolute RUNPATH is redirected with LD_LIBRARY_PATH.
    """
    for _ in range(2):
        (copy.prefix / OWN_VARIABLES).write_text(json.dumps(variables))
        loaded = {Path(file) for file in _ask(copy, _LOADED, *names)}
        outside = (file for file in loaded if not file.is_relative_to(copy.prefix))
        leaks = sorted(file for file in outside if any(map(file.is_relative_to, moved)))
        if not leaks:
            return
        folders = dict.fromkeys(_relocator(moved)(str(file.parent)) for file in leaks)
        searched = filter(None, [*folders, variables["LD_LIBRARY_PATH"]])
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(searched)
    raise CannotMeasure(
        f"the snapshot would still load {leaks[0]}, which a rebuild would change; link it with an "
        "RPATH relative to $ORIGIN, or compare against a wheel of this build"
    )

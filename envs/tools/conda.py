"""conda, mamba and micromamba: where they are, without relying on a shell's set-up."""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from runner.envs.tools import commands

_TOOLS = ("micromamba", "mamba", "conda")
_DISTRIBUTIONS = ("miniconda3", "miniconda", "anaconda3", "miniforge3", "mambaforge", "micromamba")


def roots() -> list[Path]:
    """Existing installations: those that variables and PATH point at, then the usual places."""
    get = os.environ.get
    found = [Path(root) for root in (get("MAMBA_ROOT_PREFIX"), get("CONDA_ROOT")) if root]
    tools = filter(None, (get("CONDA_EXE"), *map(shutil.which, _TOOLS)))
    found += [Path(tool).resolve().parent.parent for tool in tools]
    found += [base / name for base in (Path.home(), Path("/opt")) for name in _DISTRIBUTIONS]
    data_home = Path(get("XDG_DATA_HOME") or Path.home() / ".local/share")
    found += [data_home / "mamba", Path("/opt/conda")]
    return [
        root
        for root in dict.fromkeys(found)
        if os.path.isdir(root / "conda-meta") or os.path.isdir(root / "envs")  # noqa: PTH112
    ]


def env_folders() -> list[Path]:
    listed = (os.environ.get(name, "") for name in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"))
    folders = [folder for text in listed for folder in text.split(os.pathsep) if folder]
    for base in (Path.home(), *roots()):
        folders += _configured(base / ".condarc") + _configured(base / ".mambarc")
    paths = [Path(os.path.expandvars(folder)).expanduser() for folder in folders]
    return [*paths, *(root / "envs" for root in roots()), Path.home() / ".conda" / "envs"]


def _configured(file: Path) -> list[str]:
    import yaml

    with suppress(OSError, yaml.YAMLError, AttributeError, TypeError):
        return list(map(str, yaml.safe_load(file.read_bytes()).get("envs_dirs") or []))
    return []


def registered() -> list[Path]:
    """Every environment that one of the tools has made for this user, wherever it is."""
    with suppress(OSError):
        text = (Path.home() / ".conda" / "environments.txt").read_text(errors="replace")
        return [Path(line.strip()) for line in text.splitlines() if line.strip()]
    return []


def tool() -> Path | None:
    folders = [root / folder for root in roots() for folder in ("bin", "condabin")]
    folders += [Path.home() / ".local/bin", Path("/usr/local/bin"), Path("/opt/homebrew/bin")]
    candidates = [os.environ.get("MAMBA_EXE"), os.environ.get("CONDA_EXE")]
    for path in (None, os.pathsep.join(map(str, folders))):
        candidates += [shutil.which(name, path=path) for name in _TOOLS]
    return next((Path(file) for file in candidates if file and os.access(file, os.X_OK)), None)


def prefix_for(program: Path, name: str) -> Path:
    """Where `program` would put the environment, so that `conda activate NAME` finds it."""
    info = json.loads(commands.output([program, "info", "--json"]))
    folders = map(Path, info.get("envs_dirs") or info.get("envs directories") or [])
    return next(filter(_writable, folders), Path.home() / ".conda" / "envs") / name


def _writable(folder: Path) -> bool:
    return os.access(next(filter(Path.exists, (folder, *folder.parents))), os.W_OK)


def create(program: Path, prefix: Path, python: str, log: Path, tools: Sequence[str] = ()) -> None:
    contents = ["--override-channels", "--channel", "conda-forge", f"python={python}", *tools]
    commands.logged([program, "create", "--yes", "--prefix", prefix, *contents], log)
    # Packages in the user's home would otherwise hide those of the environment.
    state = {"env_vars": {"PYTHONNOUSERSITE": "1"}}
    (prefix / "conda-meta" / "state").write_text(json.dumps(state))

"""Real environments with a slowdown in them that runner cannot know of."""

import json
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

GUESTS = Path(__file__).with_name("guests")


def site_packages(python: Path) -> Path:
    code = "import sysconfig; print(sysconfig.get_path('purelib'))"
    return Path(subprocess.check_output([python, "-c", code], text=True).strip())


def layered(base: Path, prefix: Path) -> Path:
    """The interpreter of a new virtual environment that also has the packages of `base`."""
    subprocess.run([base, "-m", "venv", "--clear", "--without-pip", prefix], check=True)
    python = prefix / "bin" / "python"
    line = f"import site; site.addsitedir({str(site_packages(base))!r})\n"
    (site_packages(python) / "0-base.pth").write_text(line)
    return python


def planted(base: Path, prefix: Path, slowdowns: Mapping[str, tuple[float, str]]) -> Path:
    """`slowdowns` maps a name such as `torch.sort` to a share of extra time and a condition.

    The condition is Python, about the first argument `x`, the other `args` and `kwargs`. It can
    use the `library`.
    """
    return _with_guest(base, prefix, "planted", slowdowns)


def planted_kernel(base: Path, prefix: Path, operator: str, seconds: float) -> Path:
    """Each call of an ATen operator such as `gelu.default` waits so long, whoever makes it."""
    return _with_guest(base, prefix, "planted_kernel", [operator, seconds])


def faulty_pair(
    bases: Sequence[Path], folder: Path, functions: Sequence[str], fault: str
) -> list[str]:
    """The options of `runner e2e` for sides whose functions have no fault, and this one."""
    ref, new = (
        _with_guest(base, folder / side, "planted_faults", dict.fromkeys(functions, own))
        for base, side, own in zip(bases, ("ref", "new"), ("none", fault), strict=True)
    )
    return ["--ref", str(ref), "--new", str(new)]


def _with_guest(base: Path, prefix: Path, guest: str, settings: object) -> Path:
    python = layered(base, prefix)
    packages = site_packages(python)
    shutil.copy(GUESTS / f"{guest}.py", packages)
    (packages / f"{guest}.json").write_text(json.dumps(settings))
    (packages / f"{guest}.pth").write_text(f"import {guest}\n")
    return python


def planted_pair(base: Path, folder: Path, slowdowns: Mapping[str, tuple[float, str]]) -> list[str]:
    """The options of `runner e2e` for a side with harmless wrappers, and one with these."""
    harmless = {name: (0.0, when) for name, (_, when) in slowdowns.items()}
    ref, new = planted(base, folder / "ref", harmless), planted(base, folder / "new", slowdowns)
    return ["--ref", str(ref), "--new", str(new)]

"""The dependencies of a release's own day, for one that cannot be imported with today's.

An old release often sets no upper bound where it needs one: pandas 2.1.0 accepts NumPy 2, and
fails to import with it.
"""

import json
from bisect import bisect_left
from contextlib import suppress
from datetime import date, timedelta

from runner.analysis.errors import CannotMeasure
from runner.envs import distributions
from runner.envs.environment import Environment
from runner.envs.tools import commands, uv

_NOTE = "runner-vintage.json"
# No older release has wheels for a Python that a worker can run on.
_FIRST_DAY = date(2019, 1, 1)
_STEP = timedelta(weeks=4)


def needed_versions(
    environment: Environment, names: tuple[str, ...], python: str
) -> dict[str, str]:
    """Empty if the named distributions can be imported. The answer is kept in the environment."""
    note = environment.prefix / _NOTE
    with suppress(OSError, ValueError):
        return dict(json.loads(note.read_bytes()))
    installed, versions = distributions.installed(environment), dict[str, str]()
    for name in names if installed.keys() - names else ():
        if name in installed and not _imports(environment, name):
            try:
                versions |= _of_its_day(f"{name}=={installed[name]}", python)
            except CannotMeasure:  # The index is out of reach, so the next run asks again.
                return {}
    versions = {name: version for name, version in versions.items() if name not in names}
    with suppress(OSError):
        note.write_text(json.dumps(versions))
    return versions


def _imports(environment: Environment, name: str) -> bool:
    modules = distributions.modules(environment, name)[:1]
    code = "".join(f"import {module}" for module in modules)
    return not commands.attempt([environment.python, "-I", "-c", code]).returncode


def _of_its_day(release: str, python: str) -> dict[str, str]:
    """Indexes say when a file was uploaded, so its day is the first on which it resolves."""
    days = [_FIRST_DAY + _STEP * step for step in range((date.today() - _FIRST_DAY) // _STEP + 2)]
    first = bisect_left(days, True, key=lambda day: bool(uv.as_of(day, release, python)))
    return uv.as_of(days[first], release, python) if first < len(days) else {}

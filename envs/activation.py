"""The variables that a process in an environment starts with.

Activation happens once, and workers then start the interpreter directly: `conda run` buffers
output and can leave its child alive.
"""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from runner.analysis.errors import CannotMeasure
from runner.envs.environment import Environment
from runner.envs.tools import commands

# In a snapshot: the variables that make it use its own copies.
OWN_VARIABLES = "runner-variables.json"
# The interpreter and the scripts arrive as arguments, so no path is ever parsed as code.
_SOURCE_AND_DUMP = """
runner_python=$1 runner_scripts=("${@:2}")
set --
for runner_script in "${runner_scripts[@]}"; do . "$runner_script" >&2; done
exec "$runner_python" -I -S -c 'import json, os; print(json.dumps(dict(os.environ)))'
"""


def activated(environment: Environment, withheld: Sequence[str] = ()) -> dict[str, str]:
    """Everything inherited, with the environment's own on top."""
    prefix, dropped = environment.prefix, ("PYTHONHOME", "VIRTUAL_ENV", *withheld)
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    variables["PATH"] = (
        f"{environment.python.parent}{os.pathsep}{variables.get('PATH', os.defpath)}"
    )
    if path := variables.get("PYTHONPATH"):  # Workers run in a folder of their own.
        entries = (str(Path(entry).absolute()) for entry in path.split(os.pathsep) if entry)
        variables["PYTHONPATH"] = os.pathsep.join(entries)
    if (prefix / OWN_VARIABLES).exists():
        variables |= json.loads((prefix / OWN_VARIABLES).read_bytes())
    if not environment.is_conda:
        is_virtual = (prefix / "pyvenv.cfg").exists()
        return variables | ({"VIRTUAL_ENV": str(prefix)} if is_virtual else {})
    variables |= {"CONDA_PREFIX": str(prefix), "CONDA_DEFAULT_ENV": prefix.name}
    variables |= _declared(prefix)
    scripts = sorted((prefix / "etc" / "conda" / "activate.d").glob("*.sh"))
    if not scripts:
        return variables
    bash = shutil.which("bash") or "/bin/bash"
    command: commands.Command = [bash, "-c", _SOURCE_AND_DUMP, "bash", environment.python, *scripts]
    done = commands.attempt(command, variables)
    if done.returncode or not done.stdout:
        raise commands.failure(f"activating {environment.name} failed", done.stderr)
    return dict(json.loads(done.stdout))


def _declared(prefix: Path) -> dict[str, str]:
    """Those that packages ship, then those from `conda env config vars set`."""
    state = prefix / "conda-meta" / "state"
    declared: dict[str, object] = {}
    for file in (*sorted((prefix / "etc" / "conda" / "env_vars.d").glob("*")), state):
        try:
            if file.is_file():
                content = json.loads(file.read_bytes())
                declared |= content.get("env_vars", {}) if file == state else content
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise CannotMeasure(f"cannot read the variables in {file}: {error}") from None
    return {name: str(value) for name, value in declared.items() if value != "***unset***"}

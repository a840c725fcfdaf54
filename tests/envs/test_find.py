import json
import subprocess

import pytest

from benchmarks.planting import layered
from runner.analysis.errors import UserError
from runner.envs.activation import activated
from runner.envs.environment import unfinished_marker
from runner.envs.find import find
from tests.support import PYTHON, command


def conda_like(prefix):
    """A working interpreter in the layout of a conda environment."""
    layered(PYTHON, prefix)
    (prefix / "conda-meta").mkdir()
    return prefix


@pytest.mark.parametrize(
    "root", ["miniconda3", "miniforge3", "micromamba", ".local/share/mamba", ".conda"]
)
def test_names_are_found_in_the_usual_places(home, root):
    prefix = conda_like(home / root / "envs" / "mine")
    assert find("mine").prefix == prefix


def test_names_are_found_through_condarc_and_the_registry(home):
    shared, elsewhere = conda_like(home / "shared/one"), conda_like(home / "far/two")
    (home / ".condarc").write_text("envs_dirs:\n  - ~/shared\n")
    (home / ".conda").mkdir()
    (home / ".conda/environments.txt").write_text(f"{elsewhere}\n{shared}\n/gone\n")
    assert (find("one").prefix, find("two").prefix) == (shared, elsewhere)


def test_an_ambiguous_name_is_refused(home):
    for root in ("miniconda3", "micromamba"):
        conda_like(home / root / "envs" / "mine")
    with pytest.raises(UserError, match="several environments"):
        find("mine")


def test_a_half_built_environment_is_refused(home):
    unfinished_marker(conda_like(home / "miniconda3/envs/mine")).touch()
    with pytest.raises(UserError, match="not completely built"):
        find("mine")


def test_activation_applies_variables_then_scripts_even_under_cron(home):
    prefix = conda_like(home / "miniconda3/envs/it's $mine")
    (prefix / "etc/conda/env_vars.d").mkdir(parents=True)
    (prefix / "etc/conda/env_vars.d/package.json").write_text('{"A": "package", "B": "package"}')
    (prefix / "conda-meta/state").write_text(json.dumps({"env_vars": {"B": "user"}}))
    (prefix / "etc/conda/activate.d").mkdir()
    script = 'echo noise; echo once >>"$HOME/count"; export C="$A $B $CONDA_PREFIX"'
    (prefix / "etc/conda/activate.d/a script.sh").write_text(script)
    assert activated(find(prefix.name))["C"] == f"package user {prefix}"

    (home / "count").unlink()
    stmt = "import os; assert os.environ['C'].startswith('package user'); np.sum(x)"
    options = ("--ref", prefix.name, "--new", prefix.name, "--stmt", stmt)
    options += ("--cases", 1, "--threshold", "50%")
    cron = {"HOME": str(home), "PATH": "/usr/bin:/bin", "RUNNER_LOCK_DIR": str(home / "locks")}
    subprocess.run(command("e2e", *options), env=cron, cwd=home, check=True)
    assert (home / "count").read_text() == "once\n"

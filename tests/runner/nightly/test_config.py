"""The nightly configuration file."""

import re

import pytest

from runner.analysis.errors import UserError
from runner.nightly import config
from runner.settings import Settings
from runner.sources.imports import Imports
from runner.sources.selection import select
from tests.support import PYTHON, ROOT

SIDES = f'history = "history"\n[ref]\nenvironment = "{PYTHON}"\n[new]\nenvironment = "{PYTHON}"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SIDES + "[cases]\ntreshold = 1", "unknown key cases.treshold; did you mean threshold"),
        (SIDES + "[cases]\nops = 'sort'", "ops: expected `array`"),
        (SIDES + "pre = true", "new.pre does not go with new.environment"),
        (SIDES + "git = 'x'", "needs one of"),
        ("deadline = 'soon'\n" + SIDES, "deadline takes a time"),
        (SIDES + "[cases", "Expected ']'"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(text, message, tmp_path):
    (tmp_path / "n.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        config.load(tmp_path / "n.toml")


def test_every_key_of_the_example_is_known(tmp_path):
    assert config.load(config.EXAMPLE).new.requirement == "numpy"
    text = re.sub(r"(?m)^# (?=\[|\w+ = )", "", config.EXAMPLE.read_text())
    (tmp_path / "n.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    with pytest.raises(UserError, match="needs one of"):
        config.load(tmp_path / "n.toml")


def test_a_configuration_with_flush_l2_keeps_its_gpus_cold(tmp_path):
    (tmp_path / "n.toml").write_text(SIDES + "[cases]\nflush_l2 = true")
    assert config.load(tmp_path / "n.toml").given()["cache"] == "cold-cuda"


def test_a_night_may_time_imports_alone(tmp_path):
    (tmp_path / "n.toml").write_text(SIDES + "[cases]\nmetrics = ['import']")
    given = config.load(tmp_path / "n.toml").given()
    assert isinstance(select(Settings.of(**given).for_new_run()), Imports)


def test_a_configuration_of_the_first_release_still_loads():
    loaded = config.load(ROOT / "tests" / "fixtures" / "night-1" / "nightly.toml")
    assert (loaded.new.pre, loaded.given()["ops"]) == (True, ("argsort",))

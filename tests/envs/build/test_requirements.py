"""Environments made from requirements."""

import pytest

from runner.analysis.errors import UserError
from runner.envs.build import requirements

DEMO = ("--ref", "numpy==1.26.4", "--new", "numpy==2.2.6", "--exit-zero")


@pytest.mark.heavy
def test_requirements_are_built_once_on_one_python(e2e):
    options = (*DEMO, "--op", "sum", "--cases", 1, "--threshold", "90%")
    report = e2e(*options).report
    ref, new = (report[side]["build"] for side in ("ref", "new"))
    assert (ref["version"], new["version"]) == ("1.26.4", "2.2.6")
    assert ref["python"] == new["python"]
    assert "building" not in e2e(*options, env={"UV_OFFLINE": "1"}).err


def test_nothing_is_compiled_for_a_requirement_without_wheels(own_home):
    with pytest.raises(UserError, match="nothing is compiled unasked"):
        requirements.resolve(["numpy==1.11.3"], print)


@pytest.mark.heavy
def test_requirements_get_a_python_that_has_wheels_for_both(own_home):
    found = requirements.resolve(["numpy==1.19.5", "numpy==1.26.4"], print)
    assert list(map(requirements.python_version, found)) == ["3.9", "3.9"]

"""Environments made from requirements."""

import pytest

from runner.analysis.errors import UserError
from runner.envs import distributions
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


def test_a_release_that_cannot_be_imported_gets_the_dependencies_of_its_day(index, monkeypatch):
    index("a", 1, "lib", ["tiny"], code="import tiny_1", day="2021-06-01")
    index("a", 1, day="2021-01-01")
    monkeypatch.setenv("PIP_INDEX_URL", index("a", 2, day="2023-01-01"))
    [side] = requirements.resolve(["lib==1"], print)
    assert distributions.installed(side) == {"lib": "1", "tiny": "1"}


@pytest.fixture
def releases(index, monkeypatch):
    """`lib` 1 needs an old `tiny`, and `lib` 2 takes any."""
    for version, needs in ((1, "tiny<2"), (2, "tiny"), (3, "tiny>=2")):
        index("a", version, "lib", [needs])
        monkeypatch.setenv("PIP_INDEX_URL", index("a", version))

    def versions(*specs):
        sides = map(distributions.installed, requirements.resolve(specs, print))
        return [f"{side['lib']}+{side['tiny']}" for side in sides]

    return versions


@pytest.mark.parametrize(
    ("ref", "new", "versions"),
    [
        ("lib==1", "lib==2", ["1+1", "2+1"]),
        ("lib==2", "lib==1", ["2+1", "1+1"]),
        ("lib==1", "lib==3", ["1+1", "3+3"]),
        ("lib==1", "lib>=1,<3", ["1+1", "2+1"]),
        ("lib==2 tiny==1", "lib==2", ["2+1", "2+3"]),
    ],
)
def test_sides_differ_only_in_what_is_asked_for_or_cannot_be_shared(releases, ref, new, versions):
    assert releases(ref, new) == versions


def test_shared_versions_are_kept_and_do_not_follow_a_side_elsewhere(releases, monkeypatch):
    assert releases("lib==2") == ["2+3"]
    assert releases("lib==1", "lib==2") == ["1+1", "2+1"]
    monkeypatch.setenv("PIP_INDEX_URL", "file:///no/such/index")
    assert releases("lib==1", "lib==2") == ["1+1", "2+1"]
    assert releases("lib==2") == ["2+3"]

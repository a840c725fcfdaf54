"""Warnings about the two builds."""

from dataclasses import replace

import pytest

from runner.analysis.findings.build_warnings import build_warnings
from tests.analysis.made_up import manifest, side


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (side(), "same build"),
        (side(debug=True), "only new is a debug build"),
        (side(blas="mkl"), "another BLAS"),
        (side(python="3.12.1"), "another Python"),
    ],
)
def test_what_spoils_a_comparison_is_warned_of(new, words):
    [warning] = build_warnings(replace(manifest(), new=new))
    assert words in warning
    assert not list(build_warnings(manifest()))


@pytest.mark.parametrize(
    "new",
    [
        replace(side(), installed={"requests": "2.32.3"}),
        replace(side(), interpreter="/other/bin/python", requested=("never-imported",)),
    ],
)
def test_sides_that_may_differ_in_any_package_are_not_the_same_build(new):
    assert not list(build_warnings(replace(manifest(), new=new)))

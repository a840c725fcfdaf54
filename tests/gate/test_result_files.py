"""Situations against statuses, for two sets of another harness's results."""

import json

import pytest
from typer.testing import CliRunner

from runner.cli import app

STEADY = [1.0, 1.001, 1.002, 1.003]
SITUATIONS = {
    "nothing changed": (STEADY, 0),
    "a gain": ([0.5, 0.501, 0.502, 0.503], 0),
    "a wide interval with no large slowdown": ([0.95, 0.98, 1.02, 1.05], 0),
    "a slowdown": ([3.0, 3.01, 3.02, 3.03], 1),
    "it fails on new": (None, 1),
    "a large slowdown is not confirmed": ([1.0, 1.0, 9.0, 100.0], 3),
    "it may be much slower": ([0.5, 0.9, 1.1, 2.0], 3),
}


@pytest.mark.parametrize(("repeats", "status"), SITUATIONS.values(), ids=SITUATIONS)
def test_every_format(tmp_path, repeats, status):
    for side, odd in (("ref", STEADY), ("new", repeats)):
        times = {f"steady {n}": STEADY for n in range(9)} | ({"odd": odd} if odd else {})
        results = [{"command": name, "mean": own[0], "times": own} for name, own in times.items()]
        (tmp_path / side).write_text(json.dumps({"results": results}))
    word, printed = {0: "passed", 1: "regression", 3: "unknown"}[status], {}
    for name in ("text", "markdown", "json", "csv"):
        words = ["compare", str(tmp_path / "ref"), str(tmp_path / "new"), "--format", name]
        ran = CliRunner().invoke(app, words, catch_exceptions=False)
        assert ran.exit_code == status, ran.output
        printed[name] = ran.stdout
    assert json.loads(printed["json"])["gate"]["result"] == word
    assert printed["csv"].splitlines()[1].endswith(word)
    assert {"Unknown: " in printed[name] for name in ("text", "markdown")} == {status == 3}

"""Two sets of another tool's results, compared."""

import json
import random

import pytest

from runner.analysis.external.compare import match
from runner.analysis.external.readers.entry import Better, Entry, Quantity
from tests.support import runner


def compared(tmp_path, ref, new, *options):
    (tmp_path / "ref").write_text(ref)
    (tmp_path / "new").write_text(new)
    return runner("compare", tmp_path / "ref", tmp_path / "new", *options)


def test_changes_failures_fixes_and_strays_are_told_apart(tmp_path):
    ref = {
        "drops": "2.0x",
        "rises": "1.0x",
        "steady": "1.0x",
        "breaks": "pass",
        "mends": "OOM",
        "goes": "pass",
    }
    new = {"drops": "1.6x", "rises": "1.5x", "steady": "1.02x", "mends": "pass", "comes": "pass"}
    ref, new = (
        "".join(f"cuda eval {name}\n{result}\n" for name, result in each.items())
        for each in (ref, new)
    )
    new += "WARNING:root:breaks failed to load\n"
    ran = compared(tmp_path, ref, new, "--format", "json")
    report = json.loads(ran.out)
    verdicts = {each["name"]: each["verdict"] for each in report["cases"]}
    assert (ran.status, verdicts) == (
        1,
        {"drops": "slower", "rises": "faster", "steady": "same", "breaks": "failed"},
    )
    assert report["cases"][0]["ratio"] == pytest.approx(1.25)
    assert [report[each][0].split()[0] for each in ("fixed", "only_in_ref", "only_in_new")] == [
        "mends",
        "goes",
        "comes",
    ]
    shown = compared(tmp_path, ref, new, "--exit-zero")
    assert (shown.status, "unconfirmed" in shown.out, "NEW FAILURE: breaks" in shown.out) == (
        0,
        True,
        True,
    )


def test_sets_with_nothing_in_common_are_no_pass(tmp_path):
    assert compared(tmp_path, "cuda eval a\n1.0x\n", "cuda eval b\n1.0x\n").refused(3, "unknown")
    assert compared(tmp_path, "cuda eval a\n1.0x\n", "").refused(2, "it is empty")


def repeated(rng, name, seconds, noise, unit="s"):
    values = [seconds * rng.lognormvariate(0, noise) for _ in range(10)]
    return Entry("harness", name, 1, metrics={"time": Quantity(unit, values, Better.LOWER, values)})


def test_repeats_give_intervals_across_units():
    rng = random.Random(0)
    [change] = match(
        [repeated(rng, "a", 1, 0.01)], [repeated(rng, "a", 1200, 0.01, "ms")], 0.05
    ).changes
    assert change.verdict == "slower"
    assert change.interval[0] < 1.2 < change.interval[1]


def test_noisy_repeats_rarely_raise_an_alarm():
    rng, alarms = random.Random(0), 0
    for _ in range(100):
        ref, new = ([repeated(rng, str(n), 1, 0.2) for n in range(20)] for _ in range(2))
        alarms += any(
            each.verdict in ("slower", "faster") for each in match(ref, new, 0.05).changes
        )
    assert alarms <= 10

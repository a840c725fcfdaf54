"""What a report says is true of its cases, on random runs that end at a random moment."""

import json
import random
import re
import statistics
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from runner.analysis.findings.subject import versions
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.reports.entries import entries
from runner.analysis.reports.headline import headline
from runner.analysis.runs.manifest import Package
from runner.analysis.runs.records import End, Failure, OutputCheck
from runner.analysis.runs.run import Run
from runner.analysis.text import units
from runner.meters.tasks import open_tasks
from tests.analysis.made_up import case, manifest, measurement, side

CHECKS = [OutputCheck(tolerance=0)] * 30 + [OutputCheck("differs"), OutputCheck(unchecked="odd")]


def random_run(rng):
    run, ratios, checks = Run(Path("run"), manifest()), {}, {}
    for op in rng.sample(["add", "sort", "sum", "exp", "clip"], rng.choice([1, 1, 3, 5])):
        change, limit = rng.choice([1, 1, 1, 1.04, 1.3, 8, 0.4]), rng.choice([0, 0, 4, 8])
        for number in range(rng.choice([1, 3, 12])):
            drawn = case(number, op, rng.choice(["float32", "int8"]))
            run.add(drawn)
            ratios[drawn.id], checks[drawn.id] = (
                change if number >= limit else 1,
                rng.choice(CHECKS),
            )
            if rng.random() < 0.04:
                side = rng.choice(["ref", "new", "both"])
                run.add(Failure(drawn.id, side, "why", refused=side == "both"))
    left, noise = rng.choice([0.7, 1.5, 2.5, 4, 99]) * len(ratios), rng.choice([0.004, 0.05])
    while left > 0 and (tasks := open_tasks(run)):
        for task in rng.sample(tasks, min(len(tasks), int(left) + 1)):
            taken = measurement(task, ratios[task.case.id], rng, noise)
            run.add(replace(taken, outputs=checks[task.case.id]))
            left -= 1
    if rng.random() < 0.9:
        run.add(End(1.0, out_of_time=bool(open_tasks(run))))
    return run


@pytest.fixture(scope="module", params=range(80))
def summary(request):
    return Summary(random_run(random.Random(request.param)))


@pytest.fixture(scope="module")
def report(summary):
    return json.loads(render(summary, "json"))


@pytest.fixture(scope="module")
def by_operator(report):
    found = defaultdict(list)
    for row in report["cases"]:
        found[row["op"]].append(row)
    return found


def is_cleared(rows):
    ran = [row for row in rows if row["side"] in (None, "new")]
    return bool(ran) and all(row["verdict"] == "same" for row in ran)


def test_the_gate_passes_nothing_that_looks_like_a_regression(report, by_operator):
    rows = report["cases"]
    regressed = any(r["verdict"] == "slower" or r["mismatch"] or r["side"] == "new" for r in rows)
    assert (report["status"] == 1) == regressed
    if report["status"] == 0:
        assert report["complete"] and all((row["ratio"] or 1) <= 1.25 for row in rows)
        assert all(any(r["ratio"] or r["reason"] for r in own) for own in by_operator.values())


def test_the_headline_clears_only_what_its_cases_clear(summary, report, by_operator):
    line, found = headline(summary), {finding["op"] for finding in report["findings"]}
    assert line.startswith("numpy 1.0 -> 2.0: unknown") == (report["status"] == 3)
    assert ("compared" in line) == any(
        row["unchecked"] == "odd" and not row["mismatch"] for row in report["cases"]
    )
    answer = line.partition(": ")[2].removeprefix("unknown; ").partition(";")[0]
    if "suspect" in answer or "nothing was measured" in answer:
        assert report["status"] == 3
    elif len(by_operator) > 1:
        counts = re.findall(r"(?:^|, | in )(\d+) ", answer)
        assert sum(map(int, counts)) == len(by_operator), line
        cleared = re.search(r"5% in (\d+) op|(\d+) with no change", answer)
        expected = sum(is_cleared(own) for op, own in by_operator.items() if op not in found)
        assert int(cleared[1] or cleared[2] if cleared else 0) == expected, line
    elif "no change" in answer:
        share = re.search(r"in (\d+) of (\d+) cases", answer)
        same, cases = report["counts"]["same"], len(report["cases"])
        assert (same, cases) == (tuple(map(int, share.groups())) if share else (cases, cases))


def test_an_operators_figures_are_those_of_all_its_cases(report, by_operator):
    for operator in report["operators"]:
        rows = by_operator[operator["op"]]
        assert (operator["verdict"] == "same") == is_cleared(rows)
        if operator["bound"]:
            assert all(row["reason"] or row["high"] <= operator["bound"] for row in rows)
        withheld = [r for r in rows if r["mismatch"] and r["verdict"] == "undecided"]
        ratios = [row["ratio"] for row in rows if row["ratio"] and row not in withheld]
        mean = pytest.approx(statistics.geometric_mean(ratios)) if ratios else None
        assert operator["ratio"] == mean


def test_counts_add_up_and_one_thing_has_one_figure(summary, report, by_operator):
    rows = {row["id"]: row for row in report["cases"]}
    assert +Counter(report["counts"]) == Counter(row["verdict"] for row in rows.values())
    text = render(summary, "text")
    if "over all cases" in text:
        assert all(len({not row["ratio"] for row in own}) == 1 for own in by_operator.values())
    for finding in report["findings"]:
        if finding["ratio"]:
            mean = statistics.geometric_mean(rows[id]["ratio"] for id in finding["cases"])
            assert units.change(finding["ratio"]) == units.change(mean)
    sections = [section for entry in entries(summary) for section in entry.sections]
    for section in (own for own in sections if own.rest):
        own = [report["findings"][card.number - 1] for card in section.cards]
        told = {id for finding in own for id in finding["cases"] + finding["exceptions"]}
        told |= {id for finding in own if finding["kind"] == "slower" for id in finding["strays"]}
        rest = re.findall(r"(?:: |, |same \()(\d+) [a-z]", re.sub(r" for [^)]*", "", section.rest))
        assert len(told) + sum(map(int, rest)) == len(by_operator[section.op])


def installed(requested=(), **packages):
    return replace(side("1.26.4"), installed=packages, requested=requested)


@pytest.mark.parametrize(
    ("ref", "new", "setup", "named"),
    [
        (
            installed(("numpy", "pandas"), pandas="2.1.0", pytz="1"),
            installed(("numpy", "pandas"), pandas="2.1.1", pytz="2"),
            "",
            "pandas 2.1.0 -> 2.1.1",
        ),
        (
            installed(scipy="1.11"),
            replace(side("2.0"), installed={"scipy": "1.12"}),
            "from scipy import sparse",
            "scipy 1.11 -> 1.12",
        ),
        (
            side("1.26.4", packages={"attr": Package("22", (), "a")}),
            side("1.26.4", packages={"attr": Package("23", (), "b")}),
            "import os, attr",
            "attr 22 -> 23",
        ),
        (
            installed(("pandas",), pandas="2.1"),
            installed(("pandas",), pandas="2.1"),
            "",
            "pandas 2.1",
        ),
        (
            installed(pytz="1"),
            replace(side("2.0"), installed={"pytz": "2"}),
            "",
            "numpy 1.26.4 -> 2.0",
        ),
    ],
)
def test_the_headline_names_the_subject_and_its_versions(ref, new, setup, named):
    assert versions(replace(manifest(setup=setup), ref=ref, new=new)) == named

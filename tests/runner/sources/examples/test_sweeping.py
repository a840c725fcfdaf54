"""Sweeps of a library for which nobody has written a benchmark."""

import json
import socket
import subprocess

import pytest

from tests.projects import make_project, shell
from tests.runner.sources.examples import shelves
from tests.runner.sources.examples.test_collecting import library_of
from tests.support import PYTHON, runner


@pytest.mark.heavy
def test_two_releases_show_their_slowdowns_and_below_them_their_other_changes(e2e, tmp_path):
    ref, new = (shelves.wheel(tmp_path, version) for version in (1, 2))
    ran = e2e("--ref", ref, "--new", new, "--all", "--threshold", "40%", "--no-hunt")
    assert ran.status == 1, ran.err
    found = {(f["op"], f["kind"], f["metric"], f["may_be_meant"]) for f in ran.report["findings"]}
    assert found == {
        ("Shelf.total", "slower", "fresh-input", False),
        ("label", "mismatch", "time", True),
        ("strict", "failed", "time", True),
    }
    assert ran.out.startswith("py-shelves 1 -> 2: ")
    places = [ran.out.index(word) for word in ("SLOWER", "CHANGED", "new has removed it: removed")]
    assert places == sorted(places)
    assert not [reason for reason in ran.report["gate"]["reasons"] if "Shelf" not in reason]

    limits = "--threshold", "40%", "--cases", 2, "--max-numel", 100_000
    climbed = e2e("--ref", ref, "--new", new, "--op", "distinct", *limits)
    [finding] = climbed.report["findings"]
    assert "linear in the items before, quadratic now" in climbed.out
    first = next(case for case in climbed.cases if case["features"]["input"] == "longer")
    assert first["verdict"] == "same" and finding["growth"]["new"] > 1.6
    script = climbed.folder / finding["reproducer"]
    interpreter = climbed.report["new"]["interpreter"]
    assert "us per call" in subprocess.check_output([interpreter, script], text=True)
    before, after = finding["reproducer_seconds"]
    assert after > 1.2 * before


@pytest.mark.heavy
def test_a_change_to_your_own_project_must_keep_its_examples_answers(tmp_path):
    project = make_project(tmp_path)
    code = 'def count(words):\n    """>>> count(["a", "b", "a"])"""\n    return len({})\n'
    (project / "src" / "words.py").write_text(code.format("set(words)"))
    shell("git commit -qam documented", project)
    (project / "src" / "words.py").write_text(code.format("words"))
    ran = shell("runner e2e --ref git:HEAD --new git: --all --cases 1", project)
    assert ran.status == 1 and "MISMATCH" in ran.out, ran.err
    assert [finding["op"] for finding in ran.report["findings"]] == ["count"]


@pytest.fixture
def sides(tmp_path):
    def of(ref, new):
        for side, code in (("ref", ref), ("new", new)):
            (tmp_path / side).mkdir()
            (tmp_path / side / "lib.py").write_text(code)
        variables = [f"--{side}-var=PYTHONPATH={tmp_path / side}" for side in ("ref", "new")]
        return "--ref", PYTHON, "--library", "lib", *variables

    return of


@pytest.mark.heavy
def test_what_only_new_does_is_sheltered_too_and_cases_can_be_kept(e2e, sides, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        reaches = f"socket.create_connection({server.getsockname()})"
        bodies = ("1", "1"), (reaches, "len(bytes(2**32))")
        both = sides(*(library_of({"fetch": body, "fill": fill}) for body, fill in bodies))
        ran = e2e(*both, "--all")
        (kept := tmp_path / "cases.jsonl").write_text(
            runner("report", ran.folder, "--format", "cases").out
        )
        again = e2e(*both, "--cases-from", kept)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert ran.status == again.status == 1
    assert [case["id"] for case in again.cases] == [case["id"] for case in ran.cases]
    assert "uses the network" in again.cases[0]["reason"]
    assert again.cases[1]["reason"] == "out of memory"


@pytest.mark.heavy
def test_examples_join_a_suite_under_any_metric(e2e, sides, tmp_path):
    both = sides(*(library_of({"held": f"len(bytes({size}) + b'a')"}) for size in (10**5, 10**6)))
    (suite := tmp_path / "suite.py").write_text(
        "from runner import operator\n"
        "@operator('lib', setup='import lib')\n"
        "def mine(draw):\n"
        "    draw.tensor('x', shape=[4])\n"
        "    return 'lib.held() * np.sum(x)'"
    )
    ran = e2e(*both, "--all", "--suite", suite, "--metric", "memory", "--cases", 1, "--no-hunt")
    assert {finding["op"] for finding in ran.report["findings"]} == {"held", "mine"}, ran.err
    assert all(finding["reproducer_bytes"] for finding in ran.report["findings"])


def test_a_packages_operators_are_listed(tmp_path):
    (tmp_path / "shelves.py").write_text(shelves.source(1))
    options = "--all", "--env", PYTHON, "--library", "shelves", "--format", "json"
    listed = json.loads(runner("ops", *options, env={"PYTHONPATH": str(tmp_path)}).out)
    [distinct] = [op for op in listed if op["name"] == "distinct"]
    assert distinct["calls"] == ["shelves.distinct(words)"] and "longer" in distinct["inputs"]

"""Findings gathered by their cause, down to the function and the commit."""

import json
import random
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, Finished, Workspace, runner, say, source_of

_MOST_CAUSES, _LARGE = 10, 2
_LIBRARY, _COMMITS = "toolz==0.12.1", 150
# Several of the library's public functions are built on this one.
_FILE, _SHARED = "toolz/itertoolz.py", "groupby"
_LINE, _SLOWER = "d[key(item)](item)", "d[key(item)](item); list(map(key, [item] * 8))"


def of_large_slowdowns(run: Finished) -> Iterator[Figure]:
    findings = run.report["findings"]
    large = [
        cause
        for cause in run.report["causes"]
        if any(findings[place]["most"] >= _LARGE for place in cause["findings"])
    ]
    ops = {own["op"] for own in findings if own["kind"] == "slower" and own["most"] >= _LARGE}
    value, target = f"{len(ops)} operators, in {len(large)} causes", f"{_MOST_CAUSES} causes"
    yield Figure(f"Slowdowns of {_LARGE}x or more", value, target, len(large) <= _MOST_CAUSES)
    if unique := [cause for cause in large if any("unique" in op for op in cause["ops"])]:
        value = "; ".join(f"{own['text']}: {', '.join(own['ops'])}" for own in unique)
        yield Figure("`unique` and its relatives", value, "one cause", len(unique) == 1)


def of_wide_frames(run: Finished) -> Figure:
    """pandas 2.1.2 mended `BlockValuesRefs._clear_dead_references`, which `add_reference` calls."""
    wide = {case["id"] for case in run.cases("slower") if case["features"]["input"] == "wider"}
    findings = run.report["findings"]
    causes = [
        cause
        for cause in run.report["causes"]
        if any(wide.intersection(findings[place]["cases"]) for place in cause["findings"])
    ]
    value = "; ".join(f"{own['text']} ({len(own['ops'])} callables)" for own in causes)
    is_met = 0 < len(causes) <= 2 and "BlockValuesRefs." in causes[0]["text"]
    return Figure("Their causes", value, "one or two, the first what 2.1.2 mended", is_met)


def slowed_history(work: Workspace) -> Iterator[Figure]:
    """A sweep of the first commit against the last, and `runner bisect` with only the run."""
    root, guilty = _history(work)
    run = work.e2e("--ref", f"git:HEAD~{_COMMITS}", "--new", "git:HEAD", "--all", cwd=root)
    say((run.folder / "report.txt").read_text())
    causes = run.report["causes"]
    value = "; ".join(f"{own['text']}: {', '.join(own['ops'])}" for own in causes)
    is_met = [(own["function"] or {}).get("name") for own in causes] == [_SHARED]
    yield Figure(f"The sweep, in {run.seconds:.0f} s", value, f"one cause, {_SHARED}", is_met)
    start, out = time.monotonic(), work.new_folder("bisect")
    done = runner("bisect", run.folder, "--out", out, "--format", "json", cwd=root)
    found = json.loads(done.stdout)
    value = f"{found['title']} (PR {found['pull_request']}), after {len(found['trials'])} runs"
    measure = f"The bisection, in {time.monotonic() - start:.0f} s"
    yield Figure(measure, value, "the right commit", found["commit"] == guilty)


def _history(work: Workspace) -> tuple[Path, str]:
    """Each commit edits a function in a way that costs nothing. One, at random, also slows one."""
    root, rng = source_of(_LIBRARY, work.new_folder("history")), random.Random(work.seed)
    slow, guilty, file = rng.randrange(1, _COMMITS), "", root / _FILE

    def commit(message: str) -> str:
        git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@invalid"]
        for words in (["init", "-q"], ["add", "--all"], ["commit", "-qm", message]):
            subprocess.run([*git, *words], cwd=root, check=True, capture_output=True)
        return subprocess.check_output([*git, "rev-parse", "HEAD"], cwd=root, text=True).strip()

    commit(_LIBRARY)
    for number in range(1, _COMMITS + 1):
        text = file.read_text()
        place = rng.choice([found.end() for found in re.finditer(r'\n    """\n', text)])
        text = f"{text[:place]}    assert {number}\n{text[place:]}"
        file.write_text(text.replace(_LINE, _SLOWER) if number == slow else text)
        made = commit(f"Edit number {number} (#{1000 + number})")
        guilty = made if number == slow else guilty
    assert _SLOWER in file.read_text(), f"{_FILE} has changed"
    return root, guilty

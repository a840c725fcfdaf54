"""From a PR of a real library to the function that it slowed: NumPy, compiled from its source."""

import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import NEXT_NUMPY, Figure, Finished, Workspace, runner, say, source_of

_PR, _LOOPS, _FUNCTION = 990001, "numpy/_core/src/umath/loops.c.src", "FLOAT_nextafter"
_CALL = "*((@type@ *)op1)= npy_nextafter@c@(in1, in2);"
_DETOUR = """
        if (sizeof(@type@) == 4) {
            volatile @type@ scaled = in1;
            scaled = 3 / (scaled * scaled + 1);
        }
"""
# With GCC 12, that one moves the later functions by just a cache line. This one does not.
_LONGER_DETOUR = _DETOUR.replace("scaled = 3", "for (int step = 0; step < 4; step++) scaled = 3")
_MOST_SECONDS, _MOST_FAILING = 60, 3


def numpy_pull_request(work: Workspace) -> Iterator[Figure]:
    yield from _built_and_swept(work, is_aligned=True)


def numpy_unaligned(work: Workspace) -> Iterator[Figure]:
    """A larger edit, with functions aligned as GCC does by itself."""
    yield from _built_and_swept(work, is_aligned=False)


def _built_and_swept(work: Workspace, is_aligned: bool) -> Iterator[Figure]:
    options = [] if is_aligned else ["--build-var", "CPPFLAGS=-falign-functions=16"]
    detour = _DETOUR if is_aligned else _LONGER_DETOUR
    repository, start = _repository(work.new_folder("numpy"), detour), time.monotonic()
    built = runner("envs", "prepare", _PR, "--repo", repository, "--venv", "--force", *options)
    say(built.stderr)
    if built.returncode:
        raise RuntimeError(built.stderr)
    yield Figure("Building both sides", f"{time.monotonic() - start:.0f} s")
    yield from _swept(work, is_aligned)


def _swept(work: Workspace, is_aligned: bool) -> Iterator[Figure]:
    """The PR's revert stands for a clean one: it changes and moves code, and slows nothing."""
    yield from _slow(work.e2e("--pr", _PR, "--all"), is_aligned)
    if is_aligned:
        run = work.e2e("--ref", f"pr_{_PR}", "--new", f"ref_{_PR}", "--all")
        say((run.folder / "report.txt").read_text())
        result = run.report["gate"]["result"]
        yield Figure("The clean PR", result, "passed", result == "passed")
        yield _in_time(run)


def _in_time(run: Finished) -> Figure:
    """From the command's start to its end, with the catalogue and the reports."""
    target = f"{_MOST_SECONDS} s"
    return Figure("Its sweep", f"{run.seconds:.0f} s", target, run.seconds <= _MOST_SECONDS)


def _slow(run: Finished, is_aligned: bool) -> Iterator[Figure]:
    say((run.folder / "report.txt").read_text())
    findings = run.report["findings"]
    own = next((each for each in findings if each["op"] == "nextafter"), None)
    value = f"{own['ratio']:.2f}x, {own['rule']}; {own['causes'][:1]}" if own else "not found"
    is_named = bool(own and _FUNCTION in " ".join(own["causes"]) and "float32" in own["rule"])
    is_named &= bool(own and not own["layout"])
    yield Figure("The slow PR", value, f"names {_FUNCTION}", is_named)
    yield _in_time(run) if is_aligned else Figure("Its sweep", _in_time(run).value)
    others = [each for each in findings if not each["op"].startswith("nextafter")]
    value = ", ".join(f"{each['op']} {each['kind']}" for each in others) or "none"
    yield Figure("Findings of other operators", value)
    slower = [each for each in others if each["kind"] == "slower"]
    failing = {each["op"] for each in slower if not each["layout"]}
    moved = {each["op"] for each in slower} - failing
    value = f"{len(failing)} {sorted(failing)}; {len(moved)} more are put down to layout"
    most = 0 if is_aligned else _MOST_FAILING
    yield Figure("Those that fail the gate", value, f"at most {most}", len(failing) <= most)


def _repository(folder: Path, detour: str) -> Path:
    """Its one pull request slows the loop of `nextafter` for float32."""
    root = source_of(NEXT_NUMPY, folder)

    def git(*arguments: str) -> None:
        author = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@invalid"]
        subprocess.run(["git", *author, *arguments], cwd=root, check=True, capture_output=True)

    (root / ".gitmodules").unlink(missing_ok=True)  # The archive holds their files.
    git("init", "--initial-branch=main")
    git("add", "--all", "--force")
    git("commit", "--message", NEXT_NUMPY)
    git("checkout", "--detach")
    call = re.escape(_CALL).replace("=", r"\s*=")
    text, count = re.subn(call, rf"\g<0>{detour}", (root / _LOOPS).read_text())
    assert count == 1, f"{_LOOPS} has changed"
    (root / _LOOPS).write_text(text)
    git("commit", "--all", "--message", "Rescale in nextafter")
    git("update-ref", f"refs/pull/{_PR}/head", "HEAD")
    git("checkout", "main")
    return root

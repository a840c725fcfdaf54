"""Compares the checkout with its merge base, in the job that runs the PR's code."""

import shlex
import subprocess
import sys
from pathlib import Path

from runner.analysis.errors import Exit, UserError
from runner.analysis.text.secrets import hidden
from runner.envs.build.checkout import PREFIX, Checkout
from runner.github import workflow
from runner.github.result import RUN, Ending, Result

_COMMANDS = ("compare", "e2e", "model")


def measure(arguments: str, base: str, folder: Path) -> None:
    """Whatever goes wrong ends as a result, which the later steps upload and act on."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        ending = _run(_command(arguments, base, folder / RUN))
    except UserError as error:
        ending = Ending(error.status, hidden(str(error)))
        print(f"error: {ending.error}", file=sys.stderr)
    result = Result.write(folder, ending)
    workflow.append("GITHUB_STEP_SUMMARY", result.markdown + "\n")
    workflow.append("GITHUB_OUTPUT", f"result={result.word}\nfolder={folder / RUN}\n")


def _command(arguments: str, base: str, out: Path) -> list[str]:
    try:
        name, *rest = shlex.split(arguments) or [""]
    except ValueError as error:
        raise UserError(f"the input `run` cannot be split into words: {error}") from None
    if name not in _COMMANDS:
        raise UserError(f"the input `run` starts with one of {', '.join(_COMMANDS)}")
    commit = Checkout.here().merge_base(base or _target())
    sides = [f"--ref={PREFIX}{commit}", f"--new={PREFIX}", f"--out={out}"]
    return [sys.executable, "-P", "-m", "runner", name, *sides, *rest]


def _target() -> str:
    match workflow.event():
        case {"pull_request": {"base": {"ref": str(branch)}}}:
            return f"refs/remotes/origin/{branch}"
        case {"merge_group": {"base_sha": str(commit)}} | {"before": str(commit)} if commit.strip(
            "0"
        ):
            return commit
    raise UserError("this event has no base to compare with; give one as the input `base`")


def _run(command: list[str]) -> Ending:
    error: list[str] = []
    with subprocess.Popen(command, stderr=subprocess.PIPE, errors="replace") as process:
        assert process.stderr
        for line in process.stderr:
            sys.stderr.write(line)
            error += [line] * bool(error or line.lower().startswith("error: "))
    status = process.returncode if process.returncode >= 0 else Exit.NOT_MEASURED
    said = hidden("".join(error).strip())
    return Ending(int(status), said or f"runner ended with the status {status}")

"""Compares the checkout with its merge base, in the job that runs the PR's code."""

import shlex
import sys
from pathlib import Path

from runner import child
from runner.analysis.errors import Exit, UserError
from runner.analysis.text.secrets import hidden
from runner.envs.build.checkout import PREFIX, Checkout
from runner.github import workflow
from runner.github.artifact import RUN, Artifact, Ending

_COMMANDS = ("compare", "e2e", "model")


def measure(arguments: str, base: str, folder: Path) -> None:
    """Whatever goes wrong ends as a result, which the later steps upload and act on."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        status, error = child.run(_command(arguments, base, folder / RUN))
    except UserError as refusal:
        status, error = refusal.status, hidden(str(refusal))
    if status not in (Exit.OK, Exit.REGRESSION):
        print(f"error: {error}", file=sys.stderr)
    artifact = Artifact.write(folder, Ending(status, error))
    workflow.append("GITHUB_STEP_SUMMARY", artifact.markdown + "\n")
    workflow.append("GITHUB_OUTPUT", f"result={artifact.word}\nfolder={folder / RUN}\n")


def _command(arguments: str, base: str, out: Path) -> list[str]:
    try:
        name, *rest = shlex.split(arguments) or [""]
    except ValueError as error:
        raise UserError(f"the input `run` cannot be split into words: {error}") from None
    if name not in _COMMANDS:
        raise UserError(f"the input `run` starts with one of {', '.join(_COMMANDS)}")
    commit = Checkout.here().merge_base(base or _target())
    return [name, f"--ref={PREFIX}{commit}", f"--new={PREFIX}", f"--out={out}", *rest]


def _target() -> str:
    match workflow.event():
        case {"pull_request": {"base": {"ref": str(branch)}}}:
            return f"refs/remotes/origin/{branch}"
        case {"merge_group": {"base_sha": str(commit)}} | {"before": str(commit)}:
            if commit.strip("0"):  # A new branch has only zeros before it.
                return commit
    raise UserError("this event has no base to compare with; give one as the input `base`")

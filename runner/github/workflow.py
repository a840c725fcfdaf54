"""What GitHub tells a step, and what a step can tell GitHub."""

import json
import os
from pathlib import Path
from typing import Any

from runner.analysis.errors import UserError


def variable(name: str) -> str:
    if not (value := os.environ.get(name)):
        raise UserError(f"{name} is not set; this command is a step of a GitHub workflow")
    return value


def event() -> dict[str, Any]:
    return dict(json.loads(Path(variable("GITHUB_EVENT_PATH")).read_bytes()))


def append(file: str, text: str) -> None:
    """To GITHUB_OUTPUT or GITHUB_STEP_SUMMARY."""
    with Path(variable(file)).open("a", encoding="utf-8", errors="backslashreplace") as stream:
        stream.write(text)

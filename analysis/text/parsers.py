"""Parsers for the values that options and configurations take."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.text import units

_NUMBER = r"(\d+\.?\d*|\.\d+)"
_MOST_ELEMENTS, _MOST_DIMENSIONS = 10**11, 64


def threshold(text: str) -> float:
    """`5%` or `0.05`. A bare `5` could mean either 5% or 5x."""
    match = re.fullmatch(rf"{_NUMBER} ?(%?)", text.strip())
    value = float(match[1]) / (100 if match[2] else 1) if match else 0
    if not match or value <= 0 or (value >= 1 and not match[2]):
        raise UserError(f"--threshold takes a share above 0, such as 5% or 0.05, not {text!r}")
    return value


def duration(text: str, flag: str) -> float:
    """Seconds, from `90`, `90s`, `10m` or `1h30m`."""
    part = rf"{_NUMBER} ?(h|min|m|s|$) ?"
    scales = {"h": 3600, "min": 60, "m": 60, "s": 1, "": 1}
    seconds = sum(float(number) * scales[unit] for number, unit in re.findall(part, text))
    if not re.fullmatch(f"({part})+", text) or not seconds:
        raise UserError(f"{flag} takes a time such as 90s, 10m or 1h30m, not {text!r}")
    return seconds


def shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d*([x,][1-9]\d*)*", text):
        raise UserError(f"--shape takes sizes such as 32x128, not {text!r}")
    sizes = re.split("[x,]", text)
    if len(sizes) > _MOST_DIMENSIONS or math.prod(map(float, sizes)) > _MOST_ELEMENTS:
        raise UserError(
            f"--shape {units.clipped(text, 60)} is past the limit of {_MOST_ELEMENTS:,} elements "
            f"in {_MOST_DIMENSIONS} dimensions"
        )
    return tuple(map(int, sizes))


def count(text: str, flag: str) -> int:
    """`4096`, `1e6`, `64K` or `2M`, in which K is 1024."""
    match = re.fullmatch(rf"({_NUMBER}(?:e\d\d?)?)([km]?)", text.lower().replace("_", ""))
    value = int(float(match[1]) * {"": 1, "k": 2**10, "m": 2**20}[match[3]]) if match else 0
    if value < 1:
        raise UserError(f"{flag} takes a number above 0, such as 100000 or 2M, not {text!r}")
    return value


def path(text: str) -> Path:
    """`Path("")` would be the working directory, and an unset variable gives just that."""
    if not text:
        raise UserError("a file name is empty")
    return Path(text)


def variables(assignments: Iterable[str] | None, flag: str) -> dict[str, str]:
    parsed = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not (equals and name.isidentifier()):
            raise UserError(f"{flag} takes NAME=VALUE, not {assignment!r}")
        if name == "CUDA_VISIBLE_DEVICES":
            raise UserError(
                f"both sides use one GPU, so {flag} cannot set {name}; set it for runner"
            )
        parsed[name] = value
    return parsed


def switch(text: str, flag: str) -> bool:
    if text.lower() not in ("1", "true", "0", "false", ""):
        raise UserError(f"{flag} takes 1 or 0, not {text!r}")
    return text.lower() in ("1", "true")

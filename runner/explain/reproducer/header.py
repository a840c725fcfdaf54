"""A script's opening comment: what it shows, what it needs, and how to run it."""

import os
import shlex
from pathlib import Path

from runner.analysis.findings.finding import Kind
from runner.analysis.runs.manifest import Side
from runner.analysis.text.secrets import MARK
from runner.explain.reproducer.source import comment, imported_in
from runner.explain.reproducer.subject import Subject
from runner.sides.launch import REPLACED_VARIABLES
from runner.sides.tricks import SWITCH

_LONGEST_STATEMENT = 70
_INSTALLED = {"site-packages", "dist-packages"}


def header(subject: Subject, exact: bool) -> list[str]:
    sentences = [_claim(subject)]
    if exact:
        sentences.append("The inputs are byte for byte those that were measured.")
    if needs := _needs(subject) + ["NumPy"] * (exact and subject.library == "torch"):
        sentences.append(f"It needs {', '.join(needs)}.")
    return comment(" ".join(sentences)) + _commands(subject)


def _claim(subject: Subject) -> str:
    ref, new = _labels(subject)
    call = _shortened(subject.case.text)
    other = _shortened(subject.manifest.new.stmt or call)
    if subject.case.device == "cuda":
        call, other = f"{call} on CUDA", f"{other} on CUDA"
    if subject.kind is Kind.FAILED:
        side = subject.result.failure.side if subject.result.failure else "both"
        where = {"ref": f"{call} fails {ref}", "new": f"{other} fails {new}"}
        return f"{where.get(side, f'{call} fails on both sides')}: {_shortened(subject.reason)}"
    ref = ref if call == other else f"{call} {ref}"
    if subject.kind is Kind.MISMATCH or not subject.result.ratio:
        return f"{other} gives another answer {new} than {ref}."
    cold = ", with cold caches" * subject.is_cold
    change = subject.case.metric.predicate(subject.result.ratio.value)
    return f"{other} {change} {new} than {ref}{cold}."


def _labels(subject: Subject) -> tuple[str, str]:
    ref, new = subject.manifest.ref.build.version, subject.manifest.new.build.version
    if ref == new:
        return "on ref", "on new"
    return f"with {subject.library} {ref}", f"with {subject.library} {new}"


def _shortened(text: str) -> str:
    text = "; ".join(filter(str.strip, text.splitlines()))
    return text if len(text) <= _LONGEST_STATEMENT else f"{text[: _LONGEST_STATEMENT - 3]}..."


def _needs(subject: Subject) -> list[str]:
    """What the code imports beside the library, with its folder unless it is installed."""
    needs = []
    for name in sorted(set().union(*map(imported_in, subject.code)) - {subject.library}):
        for side in (subject.manifest.ref, subject.manifest.new):
            if package := side.build.packages.get(name):
                folder = Path(package.paths[0]).parent
                is_installed = _INSTALLED & set(folder.parts)
                needs.append(name if is_installed else f"{name} from {folder} on its path")
    return list(dict.fromkeys(needs))


def _commands(subject: Subject) -> list[str]:
    """Variables go on the command line, since many are read before a script could set them."""
    sides = subject.manifest.ref, subject.manifest.new
    ref, new = (
        " ".join([*_variables(side, own), "python", subject.name, *[name] * subject.takes_side])
        for name, side, own in zip(("ref", "new"), sides, subject.own_variables, strict=True)
    )
    if ref != new:
        return [f"# Run on ref: {ref}", f"# Run on new: {new}"]
    return [] if ref.startswith("python ") else [f"# Run: {ref}"]


def _variables(side: Side, own: dict[str, str]) -> list[str]:
    ignored = {*REPLACED_VARIABLES, SWITCH}
    inherited = {name: value for name, value in side.variables.items() if name not in ignored}
    return [f"{_quoted(name)}={_quoted(value)}" for name, value in (inherited | own).items()]


def _quoted(word: str) -> str:
    """For a shell, on one line, and never such that Python takes it for the file's encoding."""
    if secret := MARK.fullmatch(word):
        return f'"${secret[1]}"'
    if word.isprintable():
        return shlex.quote(word).replace("coding", "codin''g")
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"

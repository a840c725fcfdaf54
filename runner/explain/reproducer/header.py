"""A script's opening comment: what it shows, what it needs, and how to run it."""

import os
import shlex
from pathlib import Path

from runner.analysis.findings.finding import Kind
from runner.analysis.runs.manifest import Side
from runner.analysis.text.secrets import MARK
from runner.explain.reproducer.claim import Claim
from runner.explain.reproducer.source import comment, imported_in
from runner.sides.launch import REPLACED_VARIABLES
from runner.sides.tricks import SWITCH

_LONGEST_STATEMENT = 70
_INSTALLED = {"site-packages", "dist-packages"}


def header(claim: Claim, exact: bool) -> list[str]:
    sentences = [_sentence(claim)]
    needs = _needs(claim)
    if exact:
        sentences.append("The inputs are byte for byte those that were measured.")
    if exact and claim.library == "torch":
        needs.append("NumPy")
    if needs:
        sentences.append(f"It needs {', '.join(needs)}.")
    return comment(" ".join(sentences)) + _commands(claim)


def _sentence(claim: Claim) -> str:
    ref, new = _labels(claim)
    call = _shortened(claim.case.text)
    other = _shortened(claim.manifest.new.stmt or call)
    if claim.manifest.options.compile:
        call, other = f"{call} (compiled)", f"{other} (compiled)"
    if claim.case.device == "cuda":
        call, other = f"{call} on CUDA", f"{other} on CUDA"
    if claim.kind is Kind.FAILED:
        side = claim.result.failure.side if claim.result.failure else "both"
        where = {"ref": f"{call} fails {ref}", "new": f"{other} fails {new}"}
        reason = _shortened(claim.reason).rstrip(".")
        return f"{where.get(side, f'{call} fails on both sides')}: {reason}."
    ref = ref if call == other else f"{call} {ref}"
    if claim.kind is Kind.MISMATCH or not claim.result.ratio:
        return f"{other} gives another answer {new} than {ref}."
    cold = ", with cold caches" if claim.is_cold else ""
    change = claim.case.metric.predicate(claim.result.ratio.value)
    if not claim.case.metric.has_factor:
        way = "more" if claim.kind is Kind.SLOWER else "less"
        change = f"keeps {claim.result.size_of_change} {way}"
    seen = f"{other} {change} {new} than {ref}{cold}."
    refuted = "This script did not show the change. In the run's own measurements, "
    return refuted * claim.is_refuted + seen


def _labels(claim: Claim) -> tuple[str, str]:
    ref, new = claim.manifest.ref.build.version, claim.manifest.new.build.version
    if ref == new:
        return "on ref", "on new"
    return f"with {claim.library} {ref}", f"with {claim.library} {new}"


def _shortened(text: str) -> str:
    text = "; ".join(filter(str.strip, text.splitlines()))
    return text if len(text) <= _LONGEST_STATEMENT else f"{text[: _LONGEST_STATEMENT - 3]}..."


def _needs(claim: Claim) -> list[str]:
    """What the code imports beside the library, with its folder unless it is installed."""
    needs = []
    for name in sorted(set().union(*map(imported_in, claim.code)) - {claim.library}):
        for side in (claim.manifest.ref, claim.manifest.new):
            if package := side.build.packages.get(name):
                folder = Path(package.paths[0]).parent
                is_installed = _INSTALLED & set(folder.parts)
                needs.append(name if is_installed else f"{name} from {folder} on its path")
    return list(dict.fromkeys(needs))


def _commands(claim: Claim) -> list[str]:
    """Variables go on the command line, since many are read before a script could set them."""
    sides, run = (claim.manifest.ref, claim.manifest.new), f"python {claim.name}"
    ref, new = (
        " ".join([*_variables(side, own), f"{run} {name}" if claim.takes_side else run])
        for name, side, own in zip(("ref", "new"), sides, claim.own_variables, strict=True)
    )
    if ref != new:
        return [f"# Run on ref: {ref}", f"# Run on new: {new}"]
    return [] if ref.startswith("python ") else [f"# Run: {ref}"]


def _variables(side: Side, own: dict[str, str]) -> list[str]:
    ignored = {*REPLACED_VARIABLES, SWITCH}
    inherited = {name: value for name, value in side.variables.items() if name not in ignored}
    return [f"{quoted(name)}={quoted(value)}" for name, value in (inherited | own).items()]


def quoted(word: str) -> str:
    """For a shell, on one line, and never such that Python takes it for the file's encoding."""
    if secret := MARK.fullmatch(word):
        return f'"${secret[1]}"'
    if word.isprintable():
        return shlex.quote(word).replace("coding", "codin''g")
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"

"""A run goes on only with the settings, the builds and the cases that it began with."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from analysis.errors import UserError
from analysis.findings.builds import differences
from analysis.runs.cases import Case, Origin
from analysis.runs.manifest import Manifest, Settings
from analysis.runs.run import Run
from analysis.runs.run_folder import MANIFEST

_AFRESH = "start a new run with another --out"


def latest_run(parent: Path) -> Path:
    runs = sorted(parent.glob(f"*/{MANIFEST}"), key=lambda each: each.stat().st_mtime)
    if not runs:
        raise UserError(f"there is no run in {parent} to resume; name one with --out")
    return runs[-1].parent


def resumed_settings(given: Settings, stored: Settings) -> Settings:
    """Settings may be left out, but not changed."""
    if stored.command:
        raise UserError(f"a run of `runner compare` cannot be resumed; {_AFRESH}")
    for field in dataclasses.fields(Settings):
        now, before = getattr(given, field.name), getattr(stored, field.name)
        says_all = given.ref or given.pr
        if now != before and (says_all or now != getattr(Settings(), field.name)):
            raise UserError(
                f"cannot resume with other settings: {field.name} was {before!r} and is now "
                f"{now!r}; give only --resume and --out, or {_AFRESH}"
            )
    return stored


def check_same_builds(now: Manifest, before: Manifest) -> None:
    for name, old, new in (("ref", before.ref, now.ref), ("new", before.new, now.new)):
        for what, (was, has_become) in differences(old, new).items():
            raise UserError(
                f"cannot resume: {name} ({new.environment}) has changed ({what} was "
                f"{was or 'absent'} and is now {has_become or 'absent'}); {_AFRESH}"
            )
    if now.host.cpu != before.host.cpu or not set(now.host.gpus) <= set(before.host.gpus):
        raise UserError(
            f"cannot resume on other hardware than that of {before.host.name}; {_AFRESH}"
        )


def check_same_cases(cases: Sequence[Case], run: Run) -> None:
    stored = {case.id for case in run.cases.values() if case.origin is Origin.DRAWN}
    if not stored <= {case.id for case in cases}:
        raise UserError(f"cannot resume: the suite now draws other cases; {_AFRESH}")

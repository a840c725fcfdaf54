"""Taking up an earlier run: resuming it as it began, or measuring some of its cases again."""

import platform
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from runner.analysis.errors import UserError
from runner.analysis.findings.builds import differences
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.manifest import Manifest
from runner.analysis.runs.run import Run
from runner.analysis.runs.run_folder import MANIFEST, read_manifest, read_run
from runner.analysis.text import secrets
from runner.explain.hunting_ground import CaseSupply
from runner.settings import ADJUSTABLE, Cases, Settings
from runner.sides.preparing import environment_specs
from runner.sources.exact.source import with_id
from runner.worker.loaders.statement import names_step

_AFRESH = "start a new run with another --out"
_SET_UPS = ("setup", "ref_setup", "new_setup")


def latest_run(parent: Path) -> Path:
    runs = sorted(parent.glob(f"*/{MANIFEST}"), key=lambda file: file.stat().st_mtime)
    if not runs:
        raise UserError(f"there is no run in {parent} to resume; name one with --out")
    return runs[-1].parent


def settings_to_resume(run: Path, given: Mapping[str, Any]) -> Settings:
    """Settings may be left out, but only the adjustable ones may be changed."""
    manifest, asked = read_manifest(run), Settings.of(**given)
    if manifest.options.command:
        raise UserError(f"a run of `runner compare` cannot be resumed; {_AFRESH}")
    asked.learn_secrets()
    stored = Settings.from_stored(secrets.restored(manifest.settings))
    before, defaults = stored.flat(), Settings().flat()
    stored.learn_secrets()
    says_all = asked.sides.ref or asked.sides.pr
    asked = asked.updated(accepted=stored.method.accepted, folder=stored.sides.folder)
    for name, now in asked.flat().items():
        if name not in ADJUSTABLE and now != before[name] and (says_all or now != defaults[name]):
            raise UserError(
                f"cannot resume with other settings: {name} was {before[name]!r} and is now "
                f"{now!r}; give only --resume and --out, or {_AFRESH}"
            )
    return stored.updated(**{name: given[name] for name in ADJUSTABLE if name in given})


def settings_again(run: Path, ids: Sequence[str], ref: str | None, new: str | None) -> Settings:
    """The settings that measure some cases of a run afresh, on its own sides or on others."""
    stored = Settings.from_stored(read_manifest(run).settings)
    own_ref, own_new = environment_specs(stored.sides)
    cases = read_run(run).cases.values() if stored.cases.model else ()
    if any(case.origin is Origin.REPLAYED and case.id.startswith(tuple(ids)) for case in cases):
        stored = stored.updated(
            **{name: "" for name in _SET_UPS if names_step(stored.flat()[name])}
        )
    again = Cases(cases_from=str(run.absolute()), case_ids=tuple(ids))
    if stored.cases.command:  # It runs whole, and only these of its results count.
        known = read_run(run)
        again = replace(stored.cases, case_ids=tuple(with_id(known, start).id for start in ids))
    settings = replace(stored, cases=again).updated(
        accept=None, pr=None, ref=ref or own_ref, new=new or own_new
    )
    return Settings.from_stored(secrets.restored(settings.stored()))


def check_same_builds(now: Manifest, before: Manifest) -> None:
    now, before = now.without_secrets(), before.without_secrets()
    for name, old, new in (("ref", before.ref, now.ref), ("new", before.new, now.new)):
        for what, (was, has_become) in differences(old, new).items():
            raise UserError(
                f"cannot resume: {name} ({new.environment}) has changed ({what} was "
                f"{was or 'absent'} and is now {has_become or 'absent'}); {_AFRESH}"
            )
    # A run may know an Arm processor by its architecture alone.
    is_same_cpu = before.host.cpu in (now.host.cpu, platform.machine(), platform.processor())
    if not is_same_cpu or not set(now.host.gpus) <= set(before.host.gpus):
        raise UserError(
            f"cannot resume on other hardware than that of {before.host.name}; {_AFRESH}"
        )


def drawn_cases(run: Run) -> list[Case]:
    """None of a run that was stopped before it measured, since it may not have stored them all."""
    has_begun = run.end or run.checks or run.failures or any(run.measurements.values())
    return [case for case in run.cases.values() if has_begun and case.origin.stage is Origin.DRAWN]


def unchanged(
    supplies: Sequence[CaseSupply], stored: Sequence[Case], warn: Callable[[str], None]
) -> list[CaseSupply]:
    """Those that still write the code of the stored cases, and so can add to them in a hunt."""
    examples = {case.track: case for case in reversed(stored)}
    kept = []
    for supply in supplies:
        if supply.track not in examples or supply.draws_again(examples[supply.track]):
            kept.append(supply)
        else:
            warn(f"{supply.track.op} has changed since the run began, so it is not hunted")
    return kept

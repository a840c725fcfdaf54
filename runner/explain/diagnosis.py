"""Gives each finding a reproducer, and looks at what the sides do differently on its case."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from analysis.errors import CannotMeasure
from analysis.findings.finding import Kind
from analysis.reports.summary import Summary
from analysis.runs.cases import Case
from analysis.runs.records import Diagnosis, Profile, Reproducer
from analysis.runs.run_folder import RunWriter
from runner.explain.reproducer import reproducer
from runner.machine.slots import Slot
from runner.timing.input_bytes import input_bytes
from runner.timing.launch import Launch
from runner.timing.pair import CaseFailed, Pair
from runner.timing.slot_timer import SlotConfig
from runner.worker.main import Worker

_MOST_DIAGNOSES = 8


def write_reproducers(writer: RunWriter, summary: Summary) -> None:
    stored = writer.run.reproducers
    for finding in summary.findings:
        result = finding.simplest
        if result.case.id not in stored:
            stem = re.sub(r"\W+", "_", finding.op)[:40]
            number = 1 + sum(each.name.startswith(f"{stem}-") for each in stored.values())
            about = (
                f"{finding.kind}: {finding.op}, {finding.condition}. This is case {result.case.id}."
            )
            restore = any(each.restored for each in result.measurements)
            script = reproducer(
                result.case, summary.manifest, about, restore, finding.kind is Kind.MISMATCH
            )
            writer.append(Reproducer(result.case.id, f"{stem}-{number}.py", script))


def undiagnosed(summary: Summary) -> list[Case]:
    wanted = [each.simplest.case for each in summary.findings if each.kind is not Kind.FAILED]
    return [each for each in wanted[:_MOST_DIAGNOSES] if each.id not in summary.run.diagnoses]


def diagnose(
    cases: Sequence[Case], slots: Sequence[Slot], config: SlotConfig, deadline: float
) -> list[Diagnosis]:
    """One side at a time, in workers of their own: a profiler leaves its mark on a process."""
    by_device = {slot.device: replace(slot, name="diagnosis") for slot in reversed(slots)}
    found = []
    for device, threads in dict.fromkeys((each.device, each.threads) for each in cases):
        own = [each for each in cases if (each.device, each.threads) == (device, threads)]
        ref, new = (
            _profiles(each, by_device[device], own, config.method.timeout, deadline)
            for each in config.launches
        )
        found += [Diagnosis(case, ref[case], new[case]) for case in ref.keys() & new.keys()]
    return found


def _profiles(
    launch: Launch, slot: Slot, cases: Sequence[Case], timeout: float, deadline: float
) -> dict[str, Profile]:
    """As many as succeed in time. A diagnosis is a help, and never a reason to fail the run."""
    profiles: dict[str, Profile] = {}
    if time.monotonic() >= deadline:
        return profiles
    with (
        suppress(CaseFailed, CannotMeasure),
        Pair([launch], slot, cases[0].threads, timeout) as worker,
    ):
        worker.open()
        for case in cases:
            worker.timeout = min(timeout, deadline - time.monotonic())
            if worker.timeout <= 0:
                break
            worker.load(case, input_bytes(case), guard=True)
            worker.ask(None, Worker.first_call, keep=False)
            profiles[case.id] = Profile(**vars(worker.ask(None, Worker.profile)[launch.side]))
    return profiles

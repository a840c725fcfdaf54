"""The source of one case, a model's step, and of the replays that its account rests on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.findings.summary import Summary
from runner.analysis.runs.calls import LIBRARIES, NO_LIBRARY
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.loaders import ModelFile, Step
from runner.explain.evidence import diagnose, undiagnosed, write_reproducers
from runner.machine.devices import WantedDevices, one_device
from runner.settings import Resources, Settings
from runner.sources.source import Measuring, Source, Warn
from runner.worker.loaders.statement import STEP


class ModelStep(Source):
    gpu_advice = "--device cpu runs the model on the CPU"

    def __init__(self, settings: Settings, resources: Resources) -> None:
        super().__init__(settings, resources)
        asked, file = self.asked, Path(self.asked.model or "")
        if len(asked.devices) > 1 or len(asked.threads) > 1:
            raise UserError("a model runs on one --device, with one number of --threads")
        if not file.is_file():
            raise UserError(f"there is no file {file}; it must define build(device)")
        self.libraries = [asked.library] if asked.library else [*LIBRARIES, NO_LIBRARY]
        load = Step(ModelFile(str(file), str(Path.cwd()), asked.keep_indices))
        self._step = Case(f"{file.stem} step", f"{STEP}()", (), seed=abs(asked.seed), load=load)

    def devices(self) -> WantedDevices:
        return one_device(super().devices(), self.resources.num_gpus)

    def cases(self, devices: Sequence[str], warn: Warn) -> list[Case]:
        return [
            replace(self._step, device=device, threads=self.threads(device)[0], metric=metric)
            for device in devices
            for metric in self.metrics
        ]

    def measure(self, measuring: Measuring) -> bool:
        return measure_step(measuring, self.settings.method.hunt)


def measure_step(measuring: Measuring, with_account: bool) -> bool:
    measuring.messages.stage("running the first steps")
    in_time = measuring.scheduler.measure()
    return (not with_account or _replay(measuring)) and in_time


def _replay(measuring: Measuring) -> bool:
    """The pairs that timed the step last do all but the reproducers, unless they have a GPU. That
    saves building the model again, whose settings and own operators the replays must meet."""
    scheduler, writer, run = measuring.scheduler, measuring.writer, measuring.writer.run
    summary = Summary(run)
    if not ((account := summary.account) and account.has_changed):
        diagnose(scheduler, writer, undiagnosed(summary))
        return True
    if account.step.case.id not in run.diagnoses:
        diagnose(scheduler, writer, [account.step.case])
    writer.add_cases(account.wanted_replays())
    in_time = scheduler.measure(Origin.REPLAYED)
    summary = Summary(run)
    diagnose(scheduler, writer, undiagnosed(summary))
    write_reproducers(scheduler, writer, summary)
    return in_time

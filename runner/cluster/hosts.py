"""A cluster's hosts, taking each step of a comparison together."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from analysis.errors import CannotMeasure, UserError
from analysis.findings.builds import code_differences
from analysis.runs.cases import DEVICES, Case
from analysis.runs.manifest import Host, Settings
from analysis.runs.records import Diagnosis
from analysis.runs.run_folder import write_file
from runner.cluster.agent import own_version
from runner.cluster.connection import connect, workers_of
from runner.cluster.link import HostLost, Link, RemoteSlot
from runner.compare.local_host import Reservation, Tell
from runner.compare.options import Dask, Options
from runner.machine.slots import Slot


@dataclass
class Cluster:
    """A host that cannot measure is left out with a note. A mistake on any host is an error."""

    dask: Dask
    settings: Settings
    options: Options
    say: Tell
    note: Tell
    stack: ExitStack
    _links: list[Link] = field(default_factory=list)
    _slots: dict[Link, list[Slot]] = field(default_factory=dict)
    _logs: Path | None = None

    def prepare(self) -> None:
        client = self.stack.enter_context(connect(self.dask))
        workers = workers_of(client, self.dask.hosts, self.say)
        tell = {"say": self.say, "note": self.note}
        self._links = [Link(client, each.address, each.name, tell) for each in workers]
        for link in self._links:
            self.stack.callback(link.end)
        sharers = {each.name: each.sharers for each in workers}
        for link, version in self._all("version").items():
            if version != own_version():
                raise UserError(f"{link.name} has another version of runner; install this one")
        for link in self._links:
            link.ask("begin", self.settings, self.options, f"{link.name}-", sharers[link.name])
        self._survivors(self._answers())

    def choose_library(self, candidates: Sequence[str]) -> str:
        return str(next(iter(self._all("choose_library", candidates).values())))

    def choose_devices(self, possible: Sequence[str], asked: Sequence[str]) -> list[str]:
        found = self._all("choose_devices", possible, asked).values()
        return [each for each in DEVICES if any(each in names for names in found)]

    def take(self, cases: Sequence[Case], recipe_op: str | None, seconds: float) -> Reservation:
        """A busy host is waited for only if all are."""
        answers = self._each("take", cases, recipe_op, 0)
        if all(isinstance(each, CannotMeasure) for each in answers.values()):
            self._links[0].ask("take", cases, recipe_op, seconds)
            answers[self._links[0]] = self._links[0].answer()
        taken: dict[Link, Reservation] = self._survivors(answers)
        _check_same_builds(taken)
        self._slots = self._alike(taken)
        used = [taken[link].host for link, own in self._slots.items() if own]
        slots = [slot for own in self._slots.values() for slot in own]
        host = Host(
            ", ".join(dict.fromkeys(each.name for each in used)),
            ", ".join(sorted({each.system for each in used})),
            ", ".join(sorted({each.cpu for each in used})),
            tuple(slot.gpu.name for slot in slots if slot.gpu),
            tuple(map(str, slots)),
        )
        return replace(next(iter(taken.values())), slots=slots, host=host)

    def start(self, logs: Path) -> list[RemoteSlot]:
        self._logs = logs
        self._all("start")
        return [link.attach(slot, self._stop) for link in self._links for slot in self._slots[link]]

    def check_builds(self) -> None:
        for link, answer in self._each("check_builds").items():
            if isinstance(answer, UserError) and not isinstance(answer, HostLost):
                raise CannotMeasure(f"{link.name}: {answer}")

    def diagnose(self, cases: Sequence[Case], seconds: float) -> list[Diagnosis]:
        found = []
        for device in {each.device for each in cases}:
            able = (e for e in self._links if device in {slot.device for slot in self._slots[e]})
            if link := next((each for each in able if not each.lost), None):
                link.ask("diagnose", [each for each in cases if each.device == device], seconds)
                found += answer if isinstance(answer := link.answer(), list) else []
        return found

    def noise(self) -> list[str]:
        answers = self._each("noise").items()
        return [f"{link.name} {e}" for link, own in answers if isinstance(own, list) for e in own]

    def _stop(self) -> None:
        """Once, for all slots."""
        logs, self._logs = self._logs, None
        if not logs:
            return
        for answer in self._each("stop").values():
            for name, text in answer.items() if isinstance(answer, dict) else ():
                with suppress(CannotMeasure):
                    write_file(logs / Path(name).name, text, make_folder=True)

    def _alike(self, taken: dict[Link, Reservation]) -> dict[Link, list[Slot]]:
        """A ratio holds for one kind of hardware, so each device keeps its commonest."""
        models = {
            slot: (slot.device, slot.gpu.name if slot.gpu else each.host.cpu)
            for each in taken.values()
            for slot in each.slots
        }
        kept = {
            device: model for (device, model), _ in Counter(models.values()).most_common()[::-1]
        }
        for slot, (device, model) in models.items():
            if model != kept[device]:
                self.note(f"{slot.name} was left out: it has {model}, and the rest {kept[device]}")
        return {
            link: [slot for slot in each.slots if models[slot] in kept.items()]
            for link, each in taken.items()
        }

    def _all(self, method: str, *arguments: Any) -> dict[Link, Any]:
        return self._survivors(self._each(method, *arguments))

    def _each(self, method: str, *arguments: Any) -> dict[Link, Any]:
        for link in self._links:
            link.ask(method, *arguments)
        return self._answers()

    def _answers(self) -> dict[Link, Any]:
        return {link: link.answer() for link in self._links}

    def _survivors(self, answers: dict[Link, Any]) -> dict[Link, Any]:
        errors = {link: each for link, each in answers.items() if isinstance(each, UserError)}
        for link, error in errors.items():
            if not isinstance(error, CannotMeasure) or len(errors) == len(answers):
                raise type(error)(f"{link.name}: {error}")
            self.note(f"{link.name} was left out: {error}")
            link.end()
            self._links.remove(link)
        return {link: each for link, each in answers.items() if link not in errors}


def _check_same_builds(taken: dict[Link, Reservation]) -> None:
    (first, model), *others = taken.items()
    for link, each in others:
        for name, ours, theirs in (("ref", model.ref, each.ref), ("new", model.new, each.new)):
            for what, (one, other) in code_differences(ours, theirs).items():
                raise UserError(
                    f"the hosts hold different builds as {name}: {what} is {one or 'absent'} on "
                    f"{first.name} and {other or 'absent'} on {link.name}"
                )

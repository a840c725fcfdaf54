"""A cluster's hosts, taking each step of a comparison together."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.findings.builds import code_differences
from runner.analysis.runs.cases import DEVICES
from runner.analysis.runs.manifest import Host
from runner.analysis.text.files import write_file
from runner.cluster.agent import VERSION, Agent
from runner.cluster.connection import connect, lease_of, workers_of
from runner.cluster.link import HostLost, Link, RemoteSlot
from runner.hosts.interface import Booking, Hosts, Messages, Site, T, Work
from runner.hosts.local import LocalHost
from runner.machine.devices import WantedDevices
from runner.machine.slots import Slot
from runner.settings import Resources, Settings


def hosts_for(
    settings: Settings, resources: Resources, messages: Messages, stack: ExitStack
) -> Hosts:
    """A cluster's if the resources name a scheduler, and otherwise this one."""
    if not resources.scheduler:
        return LocalHost(settings, resources, messages, stack)
    client = stack.enter_context(connect(resources.scheduler, resources))
    workers = workers_of(client, resources.hosts, messages.warn, messages.say)
    lease = stack.enter_context(lease_of(client))
    links = [Link(client, worker, lease, messages) for worker in workers]
    for link in links:
        stack.callback(link.end)
    cluster = Cluster(links, messages)
    for link, version in cluster.survivors(_ask(links, Agent.version)).items():
        if version != VERSION:
            raise UserError(
                f"{link.name} has another version of runner; install this one, and restart its "
                "Dask worker"
            )
    begun = {
        link: link.ask(Agent.begin, settings, resources, f"{link.name}-", link.sharers)
        for link in cluster.links
    }
    cluster.survivors({link: answer() for link, answer in begun.items()})
    return cluster


class Cluster:
    def __init__(self, links: list[Link], messages: Messages) -> None:
        self.links, self._messages = links, messages

    def shared_library(self, candidates: Sequence[str]) -> str:
        answers = _ask(self.links, Agent.on_host, LocalHost.shared_library, candidates)
        return str(next(iter(self.survivors(answers).values())))

    def inspect(self, look: Callable[[Site], T]) -> T:
        """From one host, since `reserve` sees to it that all hold the same builds."""
        while True:
            first, *others = self.links
            answer = _ask([first], Agent.on_host, LocalHost.inspect, look)
            found: dict[Link, T] = self.survivors(answer | dict.fromkeys(others))
            if first in found:
                return found[first]

    def usable_devices(self, wanted: WantedDevices) -> list[str]:
        answers = self.survivors(_ask(self.links, Agent.on_host, LocalHost.usable_devices, wanted))
        return [device for device in DEVICES if any(device in own for own in answers.values())]

    def reserve(self, work: Work) -> "ClusterReservation":
        """A busy host is waited for only if all are."""
        answers = _ask(self.links, Agent.reserve, replace(work, patience=0))
        if all(isinstance(answer, CannotMeasure) for answer in answers.values()):
            answers |= _ask(self.links[:1], Agent.reserve, work)
        bookings: dict[Link, Booking] = self.survivors(answers)
        _check_same_builds(bookings)
        return ClusterReservation(self, bookings, self._alike(bookings))

    def survivors(self, answers: dict[Link, Any]) -> dict[Link, Any]:
        """A host that cannot measure is left out with a note. A mistake on any host is an error."""
        errors = {link: error for link, error in answers.items() if isinstance(error, UserError)}
        for link, error in errors.items():
            if not isinstance(error, CannotMeasure) or len(errors) == len(answers):
                raise type(error)(f"{link.name}: {error}")
            self._messages.warn(f"{link.name} was left out: {error}")
            link.end()
        self.links = [link for link in self.links if link not in errors]
        return {link: answers[link] for link in self.links}

    def _alike(self, bookings: dict[Link, Booking]) -> dict[Link, list[Slot]]:
        """A ratio holds for one kind of hardware, so each device keeps its commonest."""
        models = {
            slot: (slot.device, slot.gpu.name if slot.gpu else booking.host.cpu)
            for booking in bookings.values()
            for slot in booking.slots
        }
        kept = dict(pair for pair, _ in reversed(Counter(models.values()).most_common()))
        for slot, (device, model) in models.items():
            if model != kept[device]:
                self._messages.warn(
                    f"{slot.name} was left out: it has {model}, and the rest {kept[device]}"
                )
        return {
            link: [slot for slot in booking.slots if models[slot] in kept.items()]
            for link, booking in bookings.items()
        }


class ClusterReservation:
    def __init__(
        self, cluster: Cluster, bookings: dict[Link, Booking], slots: dict[Link, list[Slot]]
    ) -> None:
        self._cluster, self._slots = cluster, slots
        used = [bookings[link].host for link, own in slots.items() if own]
        every = [slot for own in slots.values() for slot in own]
        host = Host(
            ", ".join(dict.fromkeys(host.name for host in used)),
            ", ".join(sorted({host.system for host in used})),
            ", ".join(sorted({host.cpu for host in used})),
            tuple(slot.gpu.name for slot in every if slot.gpu),
            tuple(map(str, every)),
        )
        self.booking = replace(next(iter(bookings.values())), slots=every, host=host)

    def start(self, logs: Path) -> list[RemoteSlot]:
        links = self._cluster.survivors(_ask(self._cluster.links, Agent.start))
        stop_once = cache(partial(self._stop, logs))
        return [link.attach(slot, stop_once) for link in links for slot in self._slots[link]]

    def check_builds(self) -> None:
        for link, answer in _ask(self._cluster.links, Agent.check_builds).items():
            if isinstance(answer, UserError) and not isinstance(answer, HostLost):
                raise CannotMeasure(f"{link.name}: {answer}")

    def noise(self) -> list[str]:
        return [f"{link.name} {line}" for link, lines in self._heard(Agent.noise) for line in lines]

    def _stop(self, logs: Path) -> None:
        for _, tails in self._heard(Agent.stop):
            for name, text in tails.items():
                with suppress(CannotMeasure):
                    write_file(logs / Path(name).name, text, make_folder=True)

    def _heard(self, method: Callable[..., object]) -> list[tuple[Link, Any]]:
        """The answers of the hosts that can still give one."""
        answers = _ask(self._cluster.links, method).items()
        return [(link, answer) for link, answer in answers if not isinstance(answer, UserError)]


def _ask(links: Sequence[Link], method: Callable[..., object], *arguments: Any) -> dict[Link, Any]:
    asked = {link: link.ask(method, *arguments) for link in links}
    return {link: answer() for link, answer in asked.items()}


def _check_same_builds(bookings: dict[Link, Booking]) -> None:
    (first, model), *others = bookings.items()
    for link, booking in others:
        for name in ("ref", "new"):
            ours, theirs = getattr(model, name), getattr(booking, name)
            for what, (one, other) in code_differences(ours, theirs).items():
                raise UserError(
                    f"the hosts hold different builds as {name}: {what} is {one or 'absent'} on "
                    f"{first.name} and {other or 'absent'} on {link.name}"
                )

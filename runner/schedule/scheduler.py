"""Deals open cases to the slots, and alone writes what comes back."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from multiprocessing.connection import wait
from typing import Any, Protocol, Self

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.runs.cases import Origin
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import Checked, Note, Stage
from runner.analysis.runs.run_folder import RunWriter
from runner.analysis.verdicts.results import results_of
from runner.machine.slots import Slot
from runner.meters.tasks import Task, open_tasks
from runner.schedule.news import News
from runner.schedule.orders import Errand, Found, Renew, SlotOrder
from runner.schedule.passes import Pass, slots_to_renew
from runner.schedule.progress import Forecast, Progress
from runner.schedule.slot_process import Retired, SlotLink, stop_all
from runner.schedule.turns import Attempt

# Seconds past the deadline in which findings still get their scripts tried and their causes.
_GRACE = 10.0


class Watcher(Protocol):
    def say(self, text: str) -> None: ...

    def stage(self, name: str) -> None: ...

    def show(self, progress: Progress) -> None: ...


class Scheduler:
    """Each slot has a pair that has measured nothing yet. All measuring ends at the `deadline`."""

    def __init__(
        self,
        links: Sequence[SlotLink],
        check_builds: Callable[[], None],
        writer: RunWriter,
        watcher: Watcher,
        deadline: float,
    ) -> None:
        self._links, self._check_builds, self._deadline = links, check_builds, deadline
        self._writer, self._watcher = writer, watcher
        self._owed: dict[SlotLink, dict[str, Task]] = {link: {} for link in links}
        self._seen = {link.slot: set[str]() for link in links}
        self._distrusted: set[Slot] = set()
        self._news, self._has_unchecked_records = News(), False
        self._passes: dict[str, Pass] = {}
        own = [case for case in writer.run.cases.values() if case.origin.stage is Origin.DRAWN]
        self._forecast = Forecast(len(own), deadline)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        stop_all(self._links)

    def measure(
        self,
        origin: Origin = Origin.DRAWN,
        pause: float = math.inf,
        only: Callable[[Task], bool] = bool,
    ) -> bool:
        """Measure the run's cases of this origin until none is open. False if time ran out.

        Every case is measured once before any is measured twice, as far as `only` lets it
        pass. Nothing is dealt after `pause`, and a later call goes on from there.
        """
        devices, stranded = {link.slot.device for link in self._links}, set[str]()
        while True:
            if time.monotonic() >= pause:
                self._passes.clear()
            if idle := set(filter(self._is_between_passes, devices)):
                tasks = self._open_tasks(origin, only) if time.monotonic() < pause else []
                for device in idle:
                    own = [task for task in tasks if task.case.device == device]
                    own = self._of_next_pass(device, own)
                    if not (own and self._begin_pass(device, own)):
                        devices.remove(device)
                        if own:
                            stranded.add(device)
            if not devices or time.monotonic() >= self._deadline:
                break
            self._deal()
            busy = [link for link, owed in self._owed.items() if owed]
            for link, record in self._collect(busy, self._deadline):
                self._record(link, record)
        if self._has_unchecked_records:
            self._has_unchecked_records = False
            self._check_builds()
        if stranded and not devices:
            raise CannotMeasure(
                f"no {' or '.join(stranded)} slot is left; add --resume to go on later"
            )
        return not devices

    def run_errands(
        self, stage: str, errands: Sequence[Errand[Found]], until: float = math.inf
    ) -> list[Found | None]:
        """Each one's answer, from whichever slot is free. None where time or the slots ran out.

        None begins after `until`. Measurements that the deadline cut off are dropped, so that the
        findings stay as they are.
        """
        answers: list[Found | None] = [None] * len(errands)
        waiting, busy, end = list(range(len(errands))), dict[SlotLink, int](), self.end_of_grace
        while time.monotonic() < end:
            waiting = [at for at in waiting if self._able(errands[at].device, errands[at].threads)]
            if time.monotonic() >= until:
                waiting.clear()
            if not (waiting or busy):
                break
            self._watcher.stage(stage)
            for link, owed in self._owed.items():
                beside = [errands[number] for number in busy.values()]
                own = [at for at in waiting if self._can_run(link, errands[at], beside)]
                if own and not (owed or link in busy):
                    busy[link] = own[0]
                    waiting.remove(own[0])
                    _send(link, errands[own[0]])
            late = [link for link, owed in self._owed.items() if owed]
            for link, answer in self._collect([*busy, *late], end):
                if link in late:
                    del self._owed[link][answer.case]
                else:
                    answers[busy.pop(link)] = answer
            busy = {link: number for link, number in busy.items() if link in self._owed}
        return answers

    def distrust_pairs(self) -> None:
        """Those now at work measure nothing more."""
        self._distrusted = set(self._seen)

    @property
    def slots(self) -> int:
        return max(1, len(self._owed))

    @cached_property
    def end_of_grace(self) -> float:
        """Counted from the first order after the measuring, as fitting the findings takes time."""
        return max(self._deadline, time.monotonic()) + _GRACE

    def _open_tasks(self, origin: Origin, only: Callable[[Task], bool]) -> list[Task]:
        tasks = open_tasks(self._writer.run, origin)
        for line in self._news.lines(results_of(self._writer.run)):
            self._watcher.say(line)
        self._watcher.show(self._forecast.plan(tasks, all_open=origin is Origin.DRAWN))
        return list(filter(only, tasks))

    def _links_of(self, device: str) -> list[SlotLink]:
        return [link for link in self._owed if link.slot.device == device]

    def _borrows(self, device: str, threads: int) -> bool:
        """Whether so many threads take cores of other slots, which must then rest."""
        return threads > 1 and any(threads > len(own.slot.cpus) for own in self._links_of(device))

    def _able(self, device: str, threads: int) -> list[SlotLink]:
        return [link for link in self._links_of(device) if threads <= max(1, len(link.slot.team))]

    def _can_run(
        self, link: SlotLink, errand: Errand[object], beside: Sequence[Errand[object]]
    ) -> bool:
        alike = (own for own in (errand, *beside) if own.device == errand.device)
        agree = len({self._borrows(own.device, own.threads) for own in alike}) == 1
        return agree and link in self._able(errand.device, errand.threads)

    def _of_next_pass(self, device: str, tasks: list[Task]) -> list[Task]:
        """Those that borrow cores wait for the others. If no slot has enough, they stay open."""
        if self._links_of(device):
            counts = {task.case.threads for task in tasks}
            possible = {count for count in counts if self._able(device, count)}
            tasks = [task for task in tasks if task.case.threads in possible]
        tasks = [task for task in tasks if not task.pairs] or tasks
        return [task for task in tasks if not self._borrows(device, task.case.threads)] or tasks

    def _is_between_passes(self, device: str) -> bool:
        return not (self._passes.get(device) or any(map(self._owed.get, self._links_of(device))))

    def _begin_pass(self, device: str, tasks: Sequence[Task]) -> bool:
        """False if the device has no slot left."""
        threads = max(task.case.threads for task in tasks)
        if not (links := {link.slot: link for link in self._able(device, threads)}):
            return False
        seen = {slot: self._seen[slot] for slot in links}
        for slot in {*slots_to_renew(tasks, seen), *self._distrusted.intersection(seen)}:
            self._distrusted.discard(slot)
            self._watcher.stage("importing")
            _send(links[slot], Renew(min(task.case.threads for task in tasks)))
            seen[slot].clear()
        self._passes[device] = Pass(tasks, seen)
        return True

    def _deal(self) -> None:
        for link, owed in self._owed.items():
            current = self._passes.get(link.slot.device)
            if not owed and current and (batch := current.take(link.slot)):
                owed.update((task.case.id, task) for task in batch.tasks)
                _send(link, batch)

    def _collect(self, links: Sequence[SlotLink], end: float) -> Iterator[tuple[SlotLink, Any]]:
        """A message from each slot that has one, once any has, or else none by the `end`."""
        seconds = min(60, end - time.monotonic())
        ready = wait([link.connection for link in links], seconds)
        for link in (link for link in links if link.connection in ready):
            try:
                message = link.connection.recv()
            except (EOFError, OSError):
                message = Retired("its process died")
            if isinstance(message, UserError):
                raise message
            if isinstance(message, Retired):
                self._retire(link, message.reason)
            elif isinstance(message, Note):
                self._writer.note(message.text)
            else:
                yield link, message

    def _record(self, link: SlotLink, record: Attempt) -> None:
        self._writer.append(record)
        self._has_unchecked_records = True
        self._seen[link.slot].add(record.case)
        task = self._owed[link].pop(record.case)
        self._watcher.stage("checking" if isinstance(record, Checked) else _stage_of(task))
        self._watcher.show(self._forecast.finish(task))

    def _retire(self, link: SlotLink, reason: str) -> None:
        slot = link.slot
        del self._owed[link]
        if slot.device in self._passes:
            self._passes[slot.device].drop(slot)
        heirs = "; the other slots took its work" if self._links_of(slot.device) else ""
        self._writer.note(f"slot {slot} was given up: {reason}{heirs}")


def _send(link: SlotLink, order: SlotOrder) -> None:
    with suppress(OSError):  # A dead slot is noticed when its answer is due.
        link.connection.send(order)


def _stage_of(task: Task) -> str:
    if task.case.metric is not Metric.TIME and not task.is_hunted:
        return f"measuring the {task.case.metric.label}"
    if task.case.load.activity:
        return task.case.load.activity
    if task.is_hunted:
        return "hunting"
    return "confirming" if task.stage is Stage.CONFIRM else "screening"

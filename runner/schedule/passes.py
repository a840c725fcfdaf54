"""A pass: one more measurement of every open case of a device, dealt out to its slots."""

import math
import random
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from runner.analysis.runs.records import Stage
from runner.machine.slots import Slot
from runner.meters.tasks import Task
from runner.schedule.orders import Batch

# A glance takes little longer than its slot would wait for the next batch.
_LARGEST_BATCH, _LARGEST_OF_GLANCES = 8, 64
_EARLY_GLANCES = 4
# By slot, the ids of the cases that its present pair has measured.
Seen = Mapping[Slot, set[str]]


def slots_to_renew(tasks: Sequence[Task], seen: Seen) -> list[Slot]:
    """Those that must start a fresh pair, so that each task finds a pair that is new to its case.

    Another slot's pair is as good as a fresh one, and needs no imports. When those run out, all
    the used slots import at once, which provides for as many passes as there are slots.
    """
    waiting = {task.case.id for task in tasks if task.needs_new_pair}
    if not waiting.intersection(*seen.values()):
        return []
    return [slot for slot, ids in seen.items() if ids & waiting]


class Pass:
    """Strong suspects go first, the largest loss ahead, so that a deadline finds them confirmed.

    Glances at each operator's first few cases follow, since those matter most. Last come cases that
    have had only a glance, from the highest bound to the lowest. Otherwise small cases lead: they
    warm the pair up, and a deadline leaves the fewest unmeasured. Their order is shuffled a little,
    so that no case always meets the same heap.
    """

    def __init__(self, tasks: Sequence[Task], seen: Seen) -> None:
        tasks = [copy for task in tasks for copy in _copies(task, seen)]
        self._seen, self._share = seen, math.ceil(len(tasks) / len(seen))
        self._queues = {slot: deque[Task]() for slot in seen}
        for task in _in_line(tasks):
            unused = [slot for slot, ids in seen.items() if task.case.id not in ids]
            min((self._queues[slot] for slot in unused or seen), key=len).append(task)

    def __bool__(self) -> bool:
        return any(self._queues.values())

    def take(self, slot: Slot) -> Batch | None:
        """From its own queue, or else what it can measure of the longest one."""
        if slot not in self._queues:
            return None
        queue = self._queues[slot] or max(self._queues.values(), key=len)
        # Where the sides take turns by process, each batch costs two start-ups.
        whole = slot.gpu and slot.gpu.exclusive
        most = _LARGEST_OF_GLANCES if queue and queue[0].is_glance else _LARGEST_BATCH
        size = len(queue) if whole else max(1, min(most, len(queue) // 8))
        size = 1 if queue and queue[0].case.metric.needs_new_process else size
        tasks: list[Task] = []
        for task in queue:
            if len(tasks) == size or (tasks and task.kind != tasks[0].kind):
                break
            if not (task.needs_new_pair and task.case.id in self._seen[slot]):
                tasks.append(task)
        for task in tasks:
            queue.remove(task)
        return Batch(tuple(tasks), self._share) if tasks else None

    def drop(self, slot: Slot) -> None:
        """Its tasks stay open, so the next pass has them."""
        self._queues.pop(slot, None)


def _copies(task: Task, seen: Seen) -> Iterator[Task]:
    """A model's step is all that its run measures, so every fresh pair times it at once."""
    yield task
    if task.case.metric.is_exact or not task.case.load.is_spread:
        return
    fresh = sum(task.case.id not in ids or not task.needs_new_pair for ids in seen.values())
    for number in range(1, fresh):
        yield replace(task, stage=Stage.CONFIRM, pairs=task.pairs + number, has_workload=True)


def _in_line(tasks: Sequence[Task]) -> list[Task]:
    earlier = Counter[str]()

    def place(task: Task) -> tuple[float, ...]:
        urgency = -task.urgency * task.looks_slower, -task.urgency
        earlier[task.case.op] += 1
        is_early = task.is_glance and not task.pairs and earlier[task.case.op] <= _EARLY_GLANCES
        size = task.case.elements * 4 ** random.random()
        return *task.kind, *urgency, not is_early, -(task.rough_bound or math.inf), size

    return sorted(tasks, key=place)

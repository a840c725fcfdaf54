"""A pass: one more measurement of every open case of a device, dealt out to its slots."""

import itertools
import math
import random
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence

from runner.machine.slots import Slot
from runner.timing.policy import Task
from runner.timing.slot_timer import Batch

_LARGEST_BATCH = 8
_ids = itertools.count()


class Pass:
    """Small cases go first: they warm the pair up, and a deadline leaves the fewest unmeasured.

    The order is shuffled a little, so that no case always meets the same heap. A task goes to the
    slot in `homes` that has its inputs, unless another slot runs out of work.
    """

    def __init__(
        self, tasks: Sequence[Task], slots: Sequence[Slot], homes: Mapping[str, str]
    ) -> None:
        self._id = next(_ids)
        self._share = math.ceil(len(tasks) / len(slots))
        self._queues: dict[str, deque[Task]] = defaultdict(deque)
        names = [slot.name for slot in slots]
        ordered = sorted(
            tasks, key=lambda t: (t.case.threads, t.case.elements * 4 ** random.random())
        )
        for task, in_turn in zip(ordered, itertools.cycle(names)):
            home = homes.get(task.case.id)
            self._queues[home if home in names else in_turn].append(task)

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    def take(self, slot: Slot) -> Batch:
        own = self._queues[slot.name]
        queue = own or max(self._queues.values(), key=len)
        # Where the sides take turns by process, each batch costs two start-ups.
        whole = slot.gpu and slot.gpu.exclusive
        size = len(queue) if whole else min(_LARGEST_BATCH, len(queue) // 8)
        tasks = [queue.popleft()]
        while queue and len(tasks) < size and queue[0].case.threads == tasks[0].case.threads:
            tasks.append(queue.popleft())
        return Batch(self._id, self._share, tuple(tasks))

    def give_back(self, slot: Slot, tasks: Iterable[Task]) -> None:
        self._queues[slot.name].extend(tasks)

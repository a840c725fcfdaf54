"""What a slot does with the scheduler's orders."""

import platform
import traceback
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.runs.metrics import Process
from runner.analysis.runs.records import Failure, Measurement, Note
from runner.answers.check import HeldOutputs
from runner.machine.nvml import GpuLost
from runner.machine.slots import Slot
from runner.meters.meter import Bench, meter_of
from runner.meters.tasks import Task
from runner.schedule.orders import Batch, Describe, PairStarted, Renew, SlotOrder
from runner.schedule.pair_pool import PairPool, SlotConfig
from runner.schedule.turns import Attempt, joined, order_of_turns
from runner.sides.pair import SIDES, CaseFailed, Pair, WorkerDied
from runner.sides.probe import SetUpCrashed, describe
from runner.worker.gauges.memory import may_be_lacking


class SlotLoop:
    def __init__(self, slot: Slot, config: SlotConfig) -> None:
        self._pool, self._meter_of = PairPool(slot, config), cache(meter_of)
        # The cases for which both sides do not fit on the GPU at once.
        self._too_large: set[str] = set()

    def answers(self, order: SlotOrder) -> Iterator[object]:
        pool = self._pool
        match order:
            case SlotConfig():
                pool.adopt(order)
            case Renew():
                pool.inputs.next_pass()
                pool.retire()
                if not pool.is_exclusive:
                    pool.pair(order.threads)
            case Describe():
                pair = pool.at_work or pool.pair(1)
                yield PairStarted()
                try:
                    yield describe(pair, order.cases)
                except (SetUpCrashed, WorkerDied):
                    pool.retire()
                    yield describe(pool.pair(pair.threads), order.cases)
            case Batch():
                yield from self._records(order)
            case errand:
                try:
                    yield errand.run(pool)
                except (CannotMeasure, CaseFailed):
                    pool.retire(with_spares=True)
                    yield None

    def _records(self, batch: Batch) -> Iterator[Attempt | Note]:
        for task, first in zip(batch.tasks, self._attempts(batch), strict=True):
            record = first
            if isinstance(first, Failure):
                record = self._tried_again(first, replace(batch, tasks=(task,)))
                if not isinstance(record, Failure):
                    yield Note(self._excuse(first))
            if isinstance(record, Measurement):
                record = replace(record, host=platform.node(), slot=self._pool.slot.name)
            yield record

    def _tried_again(self, failure: Failure, batch: Batch) -> Attempt:
        """A crash, a hang or a lack of memory counts only if a fresh pair repeats it.

        On a GPU, whichever side allocates second may fail, in any words. So any failure of one side
        is tried again with each side alone on the card, and a lack of memory twice, since another
        program may have taken some between their turns.
        """
        record: Attempt = failure
        [task], is_on_gpu = batch.tasks, bool(self._pool.slot.gpu)
        is_doubtful = failure.fatal or (is_on_gpu and failure.side != "both")
        is_short = is_on_gpu and may_be_lacking(failure.reason)
        if is_short or (is_doubtful and _matters(failure, task)):
            self._pool.config.check_builds()  # It may be a rebuild's doing, and not the case's.
            if is_on_gpu:
                self._too_large.add(failure.case)
            for _ in range(1 + is_short):
                if isinstance(record, Failure):
                    [record] = self._attempts(batch)
        return record

    def _excuse(self, failure: Failure) -> str:
        if self._pool.slot.gpu and may_be_lacking(failure.reason):
            return "the sides took turns where both did not fit in the GPU's memory"
        alone = " with the GPU to itself" * bool(self._pool.slot.gpu)
        return (
            f"a worker of {failure.side} failed once ({failure.reason}); a fresh pair did not "
            f"repeat that{alone}, so it does not count"
        )

    def _attempts(self, batch: Batch) -> Iterator[Attempt]:
        if self._pool.is_exclusive:
            yield from self._in_turns(batch.tasks, batch.share)
            return
        for task in batch.tasks:
            if task.case.metric.needs_new_process or task.case.id in self._too_large:
                yield from self._in_turns([task], batch.share)
            else:
                found = self._attempt(task, SIDES, batch.share, HeldOutputs())
                yield found.record(task.case) if isinstance(found, CaseFailed) else found

    def _in_turns(self, tasks: Sequence[Task], share: int) -> Iterator[Attempt]:
        """One side's process measures every task and exits, and then the other's."""
        config = self._pool.config
        order = order_of_turns(tasks, config.method)
        held = HeldOutputs([setup for launch in config.launches for setup in launch.setups])
        early, late = order.sides
        firsts = [self._attempt(task, [early], share, held) for task in tasks]
        attempts = []
        for task, first in zip(tasks, firsts, strict=True):
            if isinstance(first, Measurement) and first.restored:
                task = replace(task, restore=True)
            second = self._attempt(task, [late], share, held)
            attempts.append(joined(task.case, order, {early: first, late: second}))
        if self._pool.slot.gpu:
            self._pool.retire()
        return iter(attempts)

    def _attempt(
        self, task: Task, sides: Sequence[str], share: int, held: HeldOutputs
    ) -> Attempt | CaseFailed:
        pool, case, config = self._pool, task.case, self._pool.config
        failed: CaseFailed | Failure
        try:
            with self._pair_for(task, sides) as pair:
                inputs, of_host = pool.inputs.get(case), (config.most_cores, config.changed)
                bench = Bench(pair, task, inputs, config.method, pool.watch, held, share, *of_host)
                taken = self._meter_of(case.metric.base).take(bench)
                pair.finish(check=not task.pairs)
                return taken
        except CaseFailed as error:
            failed = error
        except MemoryError:
            failed = Failure(case.id, "both", "out of memory: the inputs do not fit")
        except (UserError, GpuLost):
            raise
        except Exception as error:  # A statement can do anything, even to the line to its worker.
            reason = f"its slot raised {''.join(traceback.format_exception_only(error)).strip()}"
            failed = Failure(case.id, "both", reason, fatal=True, internal=True)
        if failed.fatal:
            pool.retire()
        pool.watch.check_present()
        return failed

    def _pair_for(self, task: Task, sides: Sequence[str]) -> AbstractContextManager[Pair]:
        case = task.case
        if case.metric.needs_new_process:
            return self._pool.new_process(case.threads, *sides)
        if self._pool.slot.gpu and self._pool.at_work and self._pool.at_work.was_profiled:
            self._pool.retire()  # The profiler stays attached to a GPU, and slows every launch.
        metric = None if case.metric.process is Process.OWN else case.metric
        return nullcontext(self._pool.pair(case.threads, metric, sides))


def _matters(failure: Failure, task: Task) -> bool:
    """Code of others that fails on both sides is only listed, and is not worth a second wait."""
    is_of_others = task.case.load.is_found or task.case.load.is_collected
    return failure.side != "both" or failure.internal or not is_of_others

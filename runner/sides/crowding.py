"""Notices a side that runs more threads than it has cores."""

from runner.analysis.errors import CannotMeasure
from runner.sides.pair import Pair
from runner.worker.loaders.loaded_case import LoadedCase


class MoreCoresNeeded(CannotMeasure):
    """The run can go on in slots of so many `cores`."""

    def __init__(self, cores: int) -> None:
        super().__init__(cores)
        self.cores = cores

    def __str__(self) -> str:
        return f"a side runs {self.cores} threads or more, so both sides get {self.cores} cores"


def crowded_side(pair: Pair, most_cores: int) -> str:
    """After the loaded case was timed: the side, if any, whose further threads found no free cores.

    Raises MoreCoresNeeded if the host, which has `most_cores`, could give them some.
    """
    threads = pair.ask(None, LoadedCase.count_threads)
    (_, fewer), (side, more) = sorted(threads.items(), key=lambda item: item[1].count)
    cores = len(pair.slot.timing_cpus(pair.workers[side].launch.cores(pair.threads)))
    has_more = more.count > fewer.count if more.declared else more.count >= 2 * fewer.count
    # A pool that is as large as its slot, and the thread that feeds it, would outgrow any slot.
    feeders = 0 if more.declared or cores == 1 else 1
    is_short = more.count - feeders > cores
    if is_short and (has_more or more.declared) and cores < most_cores:
        raise MoreCoresNeeded(min(more.count, most_cores))
    return side if has_more and (is_short or more.starved) else ""

"""The order in which a run spends its time: screens, suspects, the hunt, and then the rest."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from runner.analysis.runs.cases import Origin
from runner.analysis.runs.records import Stage
from runner.analysis.runs.run import Run
from runner.analysis.runs.run_folder import RunWriter
from runner.analysis.verdicts.gate import gate
from runner.analysis.verdicts.open_cases import open_cases
from runner.analysis.verdicts.results import results_of
from runner.analysis.verdicts.standing import Standing
from runner.explain.evidence import find_causes
from runner.explain.hunt import hunt
from runner.explain.hunting_ground import CaseSupply
from runner.explain.ladders import Ladders
from runner.explain.shrinking import shrunk_suspects
from runner.meters.tasks import Task, open_tasks
from runner.schedule.scheduler import Scheduler


@dataclass(frozen=True)
class Timetable:
    """Each stage ends at a share of the budget, or sooner if it has nothing left to do.

    screening   when strong suspects of a slowdown are confirmed. The second is for a run that has
                not met every case by the first.
    confirming  until when other suspects come before the hunt
    climbing    until when further sizes are tried of inputs that can grow
    hunting     when the hunt stops refitting its regions and tests them, and when it ends. If it
                begins late, both move towards the first share of `explaining`. If it is cut short,
                it goes on in the time that all other stages leave.
    explaining  when the remaining cases make way for new suspects, and from when until when time is
                set aside for the findings' reproducers and causes
    settling    when the remaining cases make way for those that would leave the result unknown
    hunts       how many operators are hunted, at most
    """

    screening: tuple[float, float]
    confirming: float
    climbing: float
    hunting: tuple[float, float]
    explaining: tuple[float, float, float]
    settling: float
    hunts: int


USUAL = Timetable((0.6, 0.8), 0.66, 0.68, (0.7, 0.85), (0.85, 0.9, 0.95), 0.97, 8)
# If the first pass took under so many seconds and this share of the budget, suspects get no passes
# of their own. That would take more pairs, and gain little time.
_QUICK_PASS = (15.0, 0.1)
# A suspect that so many pairs have not settled gets no more passes ahead of the other cases.
_MOST_PAIRS_AHEAD = 8
_RUNGS_AT_ONCE = 150
# Cases on several threads come last in a pass. This share of the budget is theirs in any event.
_FOR_THREADS = 0.08
# Their glances are the noisiest, so they also get this share of the time for second looks.
_OF_THE_REST = 0.5


def measure_all(
    scheduler: Scheduler,
    writer: RunWriter,
    supplies: Sequence[CaseSupply],
    deadline: float,
    timetable: Timetable,
    explain: Callable[[float], None],
) -> bool:
    """False if time ran out. Neither the largest suspects nor the hunt wait for the other cases.

    If work is left when its time has come, `explain` is called with when it must end.
    """
    now, run = time.monotonic(), writer.run

    def at(share: float) -> float:
        return now + share * (deadline - now)

    def measure(share: float, only: Callable[[Task], bool] = bool) -> bool:
        return scheduler.measure(pause=at(share), only=only)

    def confirm(share: float, suspects: Callable[[Task], bool]) -> bool:
        """Where time is limited, the costly ones wait for the others, and for smaller copies."""
        while deadline < math.inf and time.monotonic() < at(share):
            smaller = shrunk_suspects(run, supplies)
            writer.add_cases(smaller)
            if not measure(share, lambda task: _is_cheap(task, suspects)):
                return False
            if not smaller:
                break
        return measure(share, suspects)

    def climb(share: float, explores: bool) -> bool:
        """Larger inputs where a slowdown grows with the size, and smaller ones to fit its order."""
        ladders = Ladders(run, supplies)
        while time.monotonic() < at(share):
            unexplored = ladders.unexplored()[:_RUNGS_AT_ONCE] if explores else []
            if not (rungs := ladders.higher() + unexplored):
                break
            writer.add_cases(rungs)
            if not measure(timetable.hunting[0], _is_unmeasured):
                return False
        if not (confirm(aside, _is_strong_loss) and settle()):
            return False
        writer.add_cases(rungs := ladders.lower() if time.monotonic() < at(aside) else [])
        return not rungs or scheduler.measure(Origin.HUNTED, at(aside), _is_unmeasured)

    def on_threads(share: float) -> bool:
        """Such cases would otherwise wait until no other is open."""
        pause = time.monotonic() + _OF_THE_REST * (at(share) - time.monotonic())
        return deadline == math.inf or scheduler.measure(pause=pause, only=_is_threaded)

    def hunt_until(late: float, over: float) -> bool:
        return hunt(writer, supplies, partial(_in_time, scheduler, over), late, timetable.hunts)

    last_look, aside, explained = timetable.explaining

    def settle(share: float = aside) -> bool:
        return _settle(scheduler, writer, at(share))

    for share in timetable.screening:
        if not measure(share, _is_unmeasured):
            return False
        if not measure(share + _FOR_THREADS, _is_unmeasured_on_threads):
            return False
        is_quick = time.monotonic() < min(now + _QUICK_PASS[0], at(_QUICK_PASS[1]))
        if is_quick and not measure(share):
            return False
        if not any(map(_is_unmeasured, open_tasks(run))):
            break
        if not confirm(aside, _is_strong_loss):
            return False
    if not (
        confirm(timetable.confirming, _is_strong)
        and confirm(aside, _is_strong_loss)
        and measure(timetable.confirming, _is_suspected_loss)
        and settle()
        and climb(timetable.climbing, explores=False)
        and climb(timetable.climbing, explores=True)
    ):
        return False
    if _has_choice(run, timetable.hunts):
        find_causes(scheduler, writer, (time.monotonic() + at(last_look)) / 2)
    delay = max(0, time.monotonic() - at(timetable.climbing))
    late, over = (min(at(share) + delay, at(max(share, last_look))) for share in timetable.hunting)
    is_hunted = hunt_until(late, over)
    in_time = settle() and on_threads(last_look) and measure(last_look) and settle()
    if in_time and (open_cases(run) or not is_hunted):
        explain(at(explained))
        in_time = measure(timetable.settling) and settle(1)
        if not is_hunted and time.monotonic() < at(timetable.settling):
            is_hunted = hunt_until(-math.inf, at(timetable.settling))
            in_time = settle(1)
    if not is_hunted:
        writer.note("the budget cut the hunt short, so some regions are untested")
    return in_time and is_hunted and not open_cases(run)


def _has_choice(run: Run, hunts: int) -> bool:
    """Whether more operators are slower than can be hunted. The hunt then takes one a cause."""
    return len({result.case.track for result in results_of(run) if result.regressed}) > hunts


def _in_time(scheduler: Scheduler, pause: float, origin: Origin) -> bool:
    return scheduler.measure(origin, pause) and time.monotonic() < pause


def _settle(scheduler: Scheduler, writer: RunWriter, pause: float) -> bool:
    """Measures what leaves the result unknown. A hunted case that does becomes one of the run's
    own, as only those are confirmed on fresh pairs.

    Once there is a regression, only the strong suspects that its report would name are measured,
    and those only until the `pause`.
    """
    found = gate(writer.run)
    unsettled = set(found.suspects if found.regressions else found.unsettled)
    for case in map(writer.run.cases.__getitem__, sorted(unsettled)):
        if case.origin.is_hunted:
            writer.append(replace(case, origin=Origin.CARRIED))
    if found.regressions:
        return scheduler.measure(
            pause=pause, only=lambda task: task.case.id in unsettled and _is_strong_loss(task)
        )

    def is_in_doubt(task: Task) -> bool:
        is_wanted = task.standing is Standing.OPEN and task.case.id in unsettled
        return is_wanted or task.standing is Standing.SUSPECT

    return not unsettled or scheduler.measure(only=is_in_doubt)


def _is_threaded(task: Task) -> bool:
    return task.case.threads > 1


def _is_unmeasured_on_threads(task: Task) -> bool:
    return _is_unmeasured(task) and _is_threaded(task)


def _is_strong(task: Task) -> bool:
    return bool(task.urgency) and task.pairs < _MOST_PAIRS_AHEAD


def _is_strong_loss(task: Task) -> bool:
    return task.looks_slower and _is_strong(task)


def _is_suspected_loss(task: Task) -> bool:
    return task.looks_slower and task.stage is Stage.CONFIRM and task.pairs < _MOST_PAIRS_AHEAD


def _is_unmeasured(task: Task) -> bool:
    return not task.pairs


def _is_cheap(task: Task, suspects: Callable[[Task], bool]) -> bool:
    is_shrunk = task.case.origin is Origin.CARRIED and not task.pairs
    return is_shrunk or (suspects(task) and not task.is_costly)

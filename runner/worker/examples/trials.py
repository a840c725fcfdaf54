"""Calls a case as a worker will, to learn whether it is valid and how large it can afford to be."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import NamedTuple

from ..loaders.loaded_case import LoadedCase
from ..loaders.set_up import Scope, execute, first_variables
from ..subjects.subject import Subject
from ..values.export import answer_checksum
from ..values.growth import SIZE
from .attempts import TOO_LONG, Attempts, Failed
from .parallelism import jobs_parameters

SIZES = (10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000, 300_000, 1_000_000)
# Another seed than a worker's, so that an answer which depends on it is not found again.
_SEED = 7


class Costs(NamedTuple):
    """The seconds of a call, of making its inputs, and of reading its answer."""

    call: float
    making: float
    reading: float = 0.0


# An example that costs more as it is written is left out.
_MOST_AS_WRITTEN = Costs(0.2, 0.6, 0.2)
# What growing may add. A slow example may also grow until its costs have doubled.
_ADDED = Costs(0.004, 0.008, 0.004)
# A size that turns out to cost so many times more is given up.
_OVERSHOOT = 2.5


class Trial(NamedTuple):
    """`answer` is None if it was not read."""

    size: int
    costs: Costs
    answer: int | None
    has_effect: bool
    is_lazy: bool
    jobs: dict[str, str]


class Trials:
    def __init__(self, subject: Subject, attempts: Attempts) -> None:
        self._subject, self._attempts = subject, attempts

    def as_written(self, setup: str, stmt: str) -> Trial:
        """The first time may import, or fill a cache."""
        patience = 2 * sum(_MOST_AS_WRITTEN)
        self._run(setup, stmt, 0, patience, reads=False, repeats=True)
        found = self._run(setup, stmt, 0, patience)
        if any(cost > most for cost, most in zip(found.costs, _MOST_AS_WRITTEN)):
            raise Failed(TOO_LONG)
        return found

    def grown(self, setup: str, stmt: str, written: Trial, sizes: list[int], first: int) -> Trial:
        """At about the largest of the sizes that is affordable, beginning with the `first`.

        Raises Failed if the input is not valid there.
        """
        allowed = [max(added, cost) for added, cost in zip(_ADDED, written.costs)]
        patience = 8 * (sum(allowed) + sum(written.costs))

        def shares(trial: Trial) -> list[float]:
            """Of what it may add, for each cost."""
            pairs = zip(trial.costs, written.costs, allowed)
            return [max(now - was, now / 20) / most for now, was, most in pairs]

        try:
            best = self._run(setup, stmt, first, patience)
        except Failed as failure:
            if str(failure) != TOO_LONG or first <= sizes[0] or not self._attempts.has_time:
                raise
            return self.grown(setup, stmt, written, sizes, max(sizes[0], first // 10))
        while True:
            *of_timing, of_reading = shares(best)
            room = best.size / max(of_timing)
            size = max(own for own in sizes if own == sizes[0] or own <= min(room, 100 * best.size))
            if size == best.size or 1 < best.size / room < _OVERSHOOT:
                return best
            reads = best.answer is not None and of_reading * size / best.size < 1
            with suppress(Failed):
                found = self._run(setup, stmt, size, patience, reads)
                if size < best.size:
                    return found
                if max(shares(found)[:2]) < _OVERSHOOT:
                    best = found
                    continue
            if len(sizes := [own for own in sizes if own <= size / 5]) < 2 or size < best.size:
                return best

    def _run(
        self,
        setup: str,
        stmt: str,
        size: int,
        patience: float,
        reads: bool = True,
        repeats: bool = False,
    ) -> Trial:
        setup, subject = setup.replace(SIZE, str(size)), self._subject
        with self._attempts.of(f"{setup}\n{stmt}", patience):
            began, variables = time.perf_counter(), first_variables(subject, "cpu")
            execute([setup], variables, seed=_SEED)
            case = LoadedCase(subject, stmt, Scope(variables, [setup]), guard=True)
            first = case.first_call(keep=True)
            called = time.perf_counter()
            outputs = case.checked.outputs() if reads else []
            reading = time.perf_counter() - called
            if repeats:  # What no guard can put back may make a second call fail.
                case.block(1, 0, 1, first.mutates, cold=False)
        costs = Costs(first.reading.seconds, called - began - first.reading.wall, reading)
        has_effect = first.mutates or any(output.changed is None for output in outputs)
        is_lazy = any(output.kind == "iterator" for output in outputs[:1])
        jobs = jobs_parameters(f"{setup}\n{stmt}", variables) if reads and not size else {}
        answer = answer_checksum(outputs) if reads else None
        return Trial(size, costs, answer, has_effect, is_lazy, jobs)

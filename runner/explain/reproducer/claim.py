"""What a script is to show, and under which conditions that was seen."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from runner.analysis.findings.finding import Kind
from runner.analysis.runs.calls import LIBRARIES, NO_LIBRARY
from runner.analysis.runs.cases import Case
from runner.analysis.runs.manifest import Manifest
from runner.analysis.verdicts.results import Result
from runner.answers.check import EXTREMES
from runner.settings import Settings
from runner.sides.compiled_code import Compiled, compiled
from runner.sides.launch import threads_under
from runner.worker.loaders.statement import names_in, names_step

BySide = tuple[str, str]
_SHORT_KERNEL = 0.001


@dataclass(frozen=True)
class Claim:
    """`name` is that of the script's file.

    in_several  the script gives the median of several processes
    redraws     it draws new values for each call
    is_refuted  it was tried, and did not show the change
    """

    name: str
    kind: Kind
    result: Result
    manifest: Manifest
    in_several: bool = False
    redraws: bool = False
    is_refuted: bool = False

    @property
    def case(self) -> Case:
        return self.result.case

    @property
    def library(self) -> str:
        return self.manifest.ref.build.library

    @property
    def is_built_on_numpy(self) -> bool:
        is_package = self.library not in (*LIBRARIES, NO_LIBRARY)
        return is_package and "numpy" in self.manifest.ref.build.packages

    @property
    def is_timed(self) -> bool:
        return self.kind in (Kind.SLOWER, Kind.FASTER)

    @property
    def varies(self) -> bool:
        """Whether one pair of processes saw under half of the change that they saw together."""
        whole, taken = self.result.log_ratio, self.result.measurements
        return any(own.sample[0] / whole < 1 / 2 for own in taken if whole and not own.glance)

    @cached_property
    def _compiled(self) -> list[Compiled]:
        """For each side, in a run that compiles."""
        stmts, setups = self._written_stmts, chain(*self._written_setups)
        given = self.case.forward_pass, self.library, list(setups)
        return [compiled(stmt, *given) for stmt in stmts] if self.manifest.options.compile else []

    @property
    def _written_stmts(self) -> BySide:
        return self.case.stmt, self.manifest.new.stmt or self.case.stmt

    @property
    def _written_setups(self) -> list[BySide]:
        case, both = ((setup, setup) for setup in (self.case.own_setup, self._settings.sides.setup))
        own = self.manifest.ref.setup, self.manifest.new.setup
        return [both, own, case] if self.case.load.has_own_setup else [case, both, own]

    @property
    def stmts(self) -> BySide:
        ref, new = [own.stmt for own in self._compiled] or self._written_stmts
        return ref, new

    @property
    def forward_pass(self) -> str:
        return self._compiled[0].forward_pass if self._compiled else self.case.forward_pass

    @cached_property
    def setups(self) -> list[BySide]:
        """In the order in which they run."""
        ref, new = [own.definition for own in self._compiled] or ("", "")
        in_order = [*self._written_setups, (ref, new), (self.forward_pass, self.forward_pass)]
        apart = [(self._apart(ref), self._apart(new)) for ref, new in in_order]
        return list(filter(any, apart))

    def _apart(self, setup: str) -> str:
        """A replayed call has no step for set-up to change."""
        return "" if self.case.model and names_step(setup) else setup

    @property
    def code(self) -> list[str]:
        return [code for sides in (*self.setups, self.stmts) for code in sides]

    @property
    def names(self) -> set[str]:
        """All that the set-ups and the statements mention."""
        return set[str]().union(*map(names_in, self.code))

    @property
    def own_variables(self) -> tuple[dict[str, str], dict[str, str]]:
        sides = self._settings.sides
        return dict(sides.ref_vars), dict(sides.ref_vars if sides.test_variance else sides.new_vars)

    @property
    def threads(self) -> tuple[int, int]:
        ref, new = (threads_under(variables, self.case.threads) for variables in self.own_variables)
        return ref, new

    @property
    def takes_side(self) -> bool:
        """Whether the script must be told which side it runs on."""
        return any(ref != new for ref, new in (self.stmts, *self.setups, self.threads))

    @property
    def is_cold(self) -> bool:
        is_flushed = self.manifest.options.flushes(self.case.device)
        return is_flushed and self.case.metric.times_repeated_calls

    @property
    def is_short_kernel(self) -> bool:
        """Whether its time is that of its kernels, and too short for a wall clock."""
        side = "new" if self.kind is Kind.SLOWER else "ref"
        host, device = (self.result.gpu_seconds(side, clock) for clock in ("host", "device"))
        return bool(host and device and host < device < _SHORT_KERNEL)

    @property
    def is_in_place(self) -> bool:
        return any(taken.restored for taken in self.result.measurements)

    @property
    def makes_inputs_for_each_call(self) -> bool:
        return self.is_in_place or self.redraws

    @property
    def leaves_work(self) -> bool:
        return any(taken.left_work for taken in self.result.measurements)

    @property
    def is_remade(self) -> bool:
        return any(any(taken.remade) for taken in self.result.measurements[-1:])

    @property
    def remaking(self) -> BySide:
        """Of a case whose data `is_remade`: the lines of set-up that run again before each call."""

        def of_side(side: int) -> str:
            lines = [line for setup in self.setups for line in ast.parse(setup[side]).body]
            numbers = self.result.measurements[-1].remade[side]
            return "\n".join(ast.unparse(lines[number]) for number in numbers)

        return of_side(0), of_side(1)

    @property
    def reason(self) -> str:
        """Of a failure or a mismatch."""
        if self.kind is Kind.FAILED and self.result.failure:
            return self.result.failure.reason
        return (self.result.mismatch or "") if self.kind is Kind.MISMATCH else ""

    @property
    def extreme(self) -> str | None:
        """The kind of extreme values that it takes to go wrong."""
        found = re.match(rf"(?:ref: )?with ({'|'.join(EXTREMES)}) values", self.reason)
        return found[1] if found else None

    @property
    def needs_later_call(self) -> bool:
        return self.reason.removeprefix("ref: ").startswith("on a later call")

    @property
    def needs_new_values(self) -> bool:
        """For the later call, in the buffers of the first."""
        return self.reason.removeprefix("ref: ").startswith("on a later call, with new values")

    @cached_property
    def _settings(self) -> Settings:
        return Settings.from_stored(self.manifest.settings)

"""A run in memory: its records, merged per case."""

from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any

from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.manifest import Manifest, Package, Side
from runner.analysis.runs.metrics import Metric, Track
from runner.analysis.runs.profiles import Diagnosis
from runner.analysis.runs.records import (
    Checked,
    Coverage,
    End,
    Failure,
    Imported,
    Measurement,
    Note,
    OutputCheck,
    Record,
    Reproducer,
    SlotsChanged,
    Stopped,
)
from runner.analysis.runs.regions import Regions

# The one damage that resuming cannot make good.
ALTERED = "run.json is damaged: it is not what the run wrote"


@dataclass
class Run:
    folder: Path
    manifest: Manifest
    cases: dict[str, Case] = field(default_factory=dict)
    measurements: dict[str, list[Measurement]] = field(default_factory=dict)
    checks: dict[str, OutputCheck] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    regions: dict[Track, Regions] = field(default_factory=dict)
    diagnoses: dict[str, Diagnosis] = field(default_factory=dict)
    reproducers: dict[str, Reproducer] = field(default_factory=dict)
    coverage: Coverage | None = None
    notes: list[str] = field(default_factory=list)
    end: End | None = None
    stopped: str = ""
    # What could not be read of its records.
    damage: str = ""
    # By origin, what `results_of` has worked out of the records as they now are.
    judged: dict[Origin, Any] = field(default_factory=dict, init=False, compare=False, repr=False)
    # By track, the regions that were last fitted, after what they were fitted to.
    fitted: dict[Track, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def complete(self) -> bool:
        return self.end is not None

    def outputs(self, case: str) -> OutputCheck | None:
        """All that is known of a case's outputs."""
        found = [self.checks.get(case), *(taken.outputs for taken in self.measurements[case])]
        checks = [check for check in found if check]
        return reduce(OutputCheck.joined, checks) if checks else None

    def add(self, record: Record) -> None:
        if isinstance(record, Measurement):
            self.judged.pop(self.cases[record.case].origin.stage, None)
        elif isinstance(record, Case):
            self.judged.pop(self.cases.get(record.id, record).origin.stage, None)
            self.judged.pop(record.origin.stage, None)
        elif isinstance(record, Checked | Failure) or (
            isinstance(record, Diagnosis) and record.same_calls
        ):
            self.judged.clear()
        match record:
            case Measurement():
                self.measurements[record.case].append(record)
                if record.costs_more_fresh:
                    self.add(replace(self.cases[record.case], metric=Metric.FRESH))
                if record.keeps_memory:
                    self.add(replace(self.cases[record.case], metric=Metric.RETAINED))
                self.end = None
                if record.outputs and record.outputs.mismatch:
                    self._count(record.case)
            case Checked():
                self.checks[record.case] = record.outputs
                self.end = None
            case Case():
                self.cases[record.id] = record
                self.measurements.setdefault(record.id, [])
            case Failure():
                self.failures[record.case] = record
                if record.side == "new":
                    self._count(record.case)
            case Regions():
                self.regions[Track(record.op, record.device, record.metric)] = record
            case Coverage():
                self.coverage = record
            case Diagnosis():
                self.diagnoses[record.case] = record
            case Reproducer():
                if record.refutes:
                    self.judged.clear()
                self.reproducers[record.case] = record
            case Imported():
                ref, new = self.manifest.ref, self.manifest.new
                ref, new = _having(ref, record.ref), _having(new, record.new)
                self.manifest = replace(self.manifest, ref=ref, new=new)
            case SlotsChanged():
                host = replace(self.manifest.host, slots=record.slots)
                self.manifest = replace(self.manifest, host=host)
            case Note():
                self.notes.append(record.text)
            case Stopped():
                self.end, self.stopped = None, record.reason
            case End():
                self.end, self.stopped = record, ""

    def _count(self, id: str) -> None:
        """A failure or a wrong answer is as real in a hunted case as in any other."""
        if self.cases[id].origin.is_hunted:
            self.add(replace(self.cases[id], origin=Origin.CARRIED))


def _having(side: Side, packages: dict[str, Package]) -> Side:
    return replace(side, build=replace(side.build, packages=side.build.packages | packages))

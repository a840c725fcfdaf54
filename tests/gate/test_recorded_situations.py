"""Situations against statuses, for everything that reads a run's records.

The records are made up, so that a run can be cut short, damaged or hunted at will.
test_real_situations.py has the situations that real sides can bring about.
"""

import csv
import io
import json
import random
from dataclasses import dataclass, field, replace
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

import runner
from runner.analysis.errors import CannotMeasure
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.runs.acceptance import Acceptance
from runner.analysis.runs.cases import Origin
from runner.analysis.runs.records import End, Failure, OutputCheck, Timings
from runner.analysis.runs.run_folder import RECORDS, create_run, read_run
from runner.cli import app
from runner.comparison import comparison
from runner.github.artifact import RUN, Artifact, Ending
from runner.hosts.interface import Booking
from runner.meters.tasks import open_tasks
from runner.sources.timetable import USUAL, measure_all
from tests.analysis.made_up import case, manifest, measurement
from tests.support import PYTHON

STEADY = [case(n) for n in range(9)]
ODD, OTHER = case(9), case(9, "add")
HUNTED = replace(ODD, origin=Origin.HUNTED)
WORDS = {0: "passed", 1: "regression", 3: "unknown"}


@dataclass
class Situation:
    """Beside nine steady cases, `odd` has this `ratio`, and is measured at most so many `times`."""

    status: int
    odd: object = ODD
    ratio: float = 1
    times: int = 99
    change: object = None  # Of each of its measurements.
    failure: dict = field(default_factory=dict)
    error: Exception | None = None
    settings: dict = field(default_factory=dict)
    says: str = ""

    def measure(self, writer):
        rng = random.Random(0)
        for known in (*STEADY, self.odd):
            writer.append(known)
        while tasks := self.tasks(writer.run):
            for task in tasks:
                is_odd = task.case.id == self.odd.id
                taken = measurement(task, self.ratio if is_odd else 1, rng)
                writer.append(self.change(taken) if is_odd and self.change else taken)
        if self.failure:
            writer.append(Failure(self.odd.id, reason="KeyError", **self.failure))
        if self.error:
            raise self.error
        return End(1.0, out_of_time=bool(open_tasks(writer.run)))

    def tasks(self, run):
        tasks = open_tasks(run) + open_tasks(run, Origin.HUNTED)
        return [t for t in tasks if t.case.id != self.odd.id or t.pairs < self.times]


def wrong(taken):
    return replace(taken, outputs=OutputCheck("1 against 2"))


def stalling(taken):
    """One call in fifty takes a hundred times as long."""
    ref, new = [1e-6] * 50, [1e-6] * 49 + [1e-4]
    return replace(taken, order="r" * 50, ref=Timings(1, ref), new=Timings(1, new))


def scattered(spread):
    def change(taken):
        factors = spread, 1 / spread, spread, 1 / spread
        return replace(taken, new=Timings(1, [taken.ref.wall[0] * f for f in factors]))

    return change


ACCEPTED = {"accepted": (Acceptance("np.sort(x)", 4, "worth it"),)}
SITUATIONS = {
    "nothing changed": Situation(0),
    "a gain": Situation(0, ratio=0.5),
    "a gain that is not confirmed": Situation(0, ratio=0.1, times=1),
    "a wide interval with no large slowdown": Situation(0, OTHER, times=1, change=scattered(1.05)),
    "one fuzzed case is not reached": Situation(0, times=0),
    "a case fails on ref": Situation(0, times=0, failure={"side": "ref"}),
    "an accepted slowdown": Situation(0, ratio=3, settings=ACCEPTED),
    "an accepted slowdown that is not confirmed": Situation(0, ratio=3, times=1, settings=ACCEPTED),
    "a slowdown": Situation(1, ratio=3, says="3.0x slower"),
    "a slowdown past what is accepted": Situation(1, ratio=9, settings=ACCEPTED),
    "a case fails on new": Situation(1, times=0, failure={"side": "new"}, says="KeyError"),
    "a wrong answer": Situation(1, change=wrong),
    "a hunted case is wrong": Situation(1, HUNTED, change=wrong, says="1 against 2"),
    "a hunted case crashes": Situation(1, HUNTED, times=0, failure={"side": "new"}),
    "a slowdown, and then an error": Situation(1, ratio=3, error=CannotMeasure("no slot is left")),
    "a large slowdown is not confirmed": Situation(3, ratio=100, times=2, says="--resume"),
    "a clear slowdown is not confirmed": Situation(3, ratio=1.15, times=3),
    "a hunted case looks much slower": Situation(3, HUNTED, ratio=10, says="runner again"),
    "ref fails once a case looked slower": Situation(3, ratio=9, times=2, failure={"side": "ref"}),
    "total times belie the typical call": Situation(3, change=stalling, says="longer in all"),
    "an operator is not reached": Situation(3, OTHER, times=0, says="no answer for add"),
    "an operator may be much slower": Situation(3, OTHER, times=1, change=scattered(2)),
    "a named operator cannot run": Situation(
        3, OTHER, times=0, failure={"side": "both", "refused": True}, settings={"ops": ("add",)}
    ),
    "runner fails on a case": Situation(
        3, times=0, failure={"side": "both", "internal": True}, says="runner itself failed"
    ),
    "an error stops the run": Situation(3, error=CannotMeasure("no slot is left"), says="no slot"),
}
every_situation = pytest.mark.parametrize("situation", SITUATIONS.values(), ids=SITUATIONS)


@pytest.fixture
def command(situation, monkeypatch, tmp_path):
    """Runs a command whose measuring is the situation's."""

    def measured(settings, resources, display, open_hosts, recording, *_):
        sides = manifest()
        booking = Booking([], sides.ref, sides.new, sides.host)
        return recording.record(settings.updated(**situation.settings), booking, situation.measure)

    monkeypatch.setattr(comparison, "_compare", measured)
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, words, catch_exceptions=False)


def assert_every_reader_says(status, folder):
    summary, word = Summary(read_run(folder)), WORDS[status]
    report = json.loads(render(summary, "json"))
    assert (report["status"], report["gate"]["result"]) == (status, word)
    assert bool(report["gate"]["reasons"]) == bool(status)
    assert runner.load(folder).status == status
    assert {row["gate"] for row in csv.DictReader(io.StringIO(render(summary, "csv")))} == {word}
    records = json.loads(render(summary, "pytorch"))
    assert {record["benchmark"]["extra_info"]["gate"] for record in records} <= {word}
    junit = ElementTree.fromstring(render(summary, "junit"))
    assert (junit.get("failures") != "0" or junit.get("errors") != "0") == bool(status)
    for name in ("text", "markdown", "html"):
        assert ("2.0: unknown" in render(summary, name)) == (status == 3), name
    posted = Artifact.write(folder.parent, Ending(status))
    assert posted.has_news or not status
    assert ("Unknown: " in posted.markdown) == (status == 3)


@every_situation
def test_e2e_every_format_the_api_and_the_action(situation, command, tmp_path):
    ran = command("e2e", "--ref", PYTHON, "--new", PYTHON, "--out", RUN)
    assert ran.exit_code == situation.status, ran.output
    assert situation.says in " ".join(ran.stdout.split())
    assert_every_reader_says(situation.status, tmp_path / RUN)


@every_situation
def test_exit_zero_forgives_a_regression_and_nothing_else(situation, command):
    ran = command("model", "step.py", "--ref", PYTHON, "--new", PYTHON, "--exit-zero")
    assert ran.exit_code == (3 if situation.error or situation.status == 3 else 0)


@every_situation
def test_a_night(situation, command, tmp_path):
    sides = "".join(f'[{side}]\nenvironment = "{PYTHON}"\n' for side in ("ref", "new"))
    (tmp_path / "n.toml").write_text(f'history = "h"\n{sides}[cases]\nstmt = "x"\n')
    ran = command("nightly", "n.toml")
    assert ran.exit_code == situation.status, ran.output


def test_a_damaged_record_never_passes(tmp_path):
    with create_run(tmp_path / RUN, manifest()) as writer:
        writer.append(Situation(1, ratio=3).measure(writer))
    stored = bytearray((tmp_path / RUN / RECORDS).read_bytes())
    stored[stored.index(b"case", stored.rindex(b"np.sort(x)") - 60)] ^= 1
    (tmp_path / RUN / RECORDS).write_bytes(stored)
    assert_every_reader_says(3, tmp_path / RUN)


class MadeUpScheduler:
    """Its time runs out for all but the measurements that are asked for by name."""

    def __init__(self, writer, situation):
        self.writer, self.situation, self.rng = writer, situation, random.Random(1)

    def measure(self, origin=Origin.DRAWN, pause=None, only=bool):
        while not pause and (tasks := list(filter(only, open_tasks(self.writer.run, origin)))):
            for task in tasks:
                ratio = self.situation.ratio if task.case.id == self.situation.odd.id else 1
                self.writer.append(measurement(task, ratio, self.rng))
        return True


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("a clear slowdown is not confirmed", 1),
        ("a hunted case looks much slower", 1),
        ("an operator is not reached", 0),
        ("an operator may be much slower", 0),
    ],
)
def test_a_run_spends_its_last_seconds_on_what_would_leave_it_unknown(tmp_path, name, status):
    with create_run(tmp_path, manifest()) as writer:
        SITUATIONS[name].measure(writer)
        measure_all(MadeUpScheduler(writer, SITUATIONS[name]), writer, [], 1, USUAL, print)
        writer.append(End(1.0))
    assert Summary(writer.run).gate.status() == status

"""What a command's executions come to. No command runs."""

import pytest

from runner.analysis.errors import CannotMeasure
from runner.analysis.external.compare import grouped
from runner.analysis.external.readers.entry import Better, Entry, Quantity, Status
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.reports.headline import headline
from runner.analysis.reports.notes import notes
from runner.analysis.runs.cases import Case
from runner.analysis.runs.loaders import Printed
from runner.analysis.runs.records import End, Measurement, Stage, Timings
from runner.analysis.runs.run_folder import create_run
from runner.meters.tasks import open_tasks
from runner.sources.command.results import CommandResults, Execution
from tests.analysis.made_up import manifest


def entry(name, *values, unit="s", better=Better.LOWER):
    return Entry("harness", name, 1, metrics={"figure": Quantity(unit, list(values), better)})


def ran(*entries, status=0):
    """Beside three steady benchmarks."""
    steady = [entry(f"steady{n}", 1.0) for n in range(3)]
    return Execution(grouped([*steady, *entries]), status, f"the command exited with {status}")


KILLED = Execution({}, 137, "the command exited with 137")


@pytest.fixture
def compared(tmp_path):
    def compare(ref, new, most_pairs=24):
        """Each side is a function from the pair's number to its execution."""
        with create_run(tmp_path / "run", manifest(command=("harness",))) as writer:
            results = CommandResults(writer, Case("", "harness", (), load=Printed()))
            for pair in range(1, most_pairs + 1):
                stages = {task.case.id: task.stage for task in open_tasks(writer.run)}
                if pair > 1 and not (stages or results.needs_another_try):
                    break
                how = Measurement("", Stage.SCREEN, "r", *[Timings(1, [1.0])] * 2, str(pair))
                results.add(ref(pair), new(pair), stages, how)
            results.finish()
            writer.append(End(1.0))
        return Summary(writer.run)

    return compare


def verdicts(summary):
    return {r.case.op: r.verdict for r in summary.results if not r.case.op.startswith("steady")}


@pytest.mark.parametrize("most_pairs", [1, 24])
def test_a_command_that_prints_its_results_and_fails_on_new_is_a_regression(compared, most_pairs):
    summary = compared(lambda _: ran(), lambda _: ran(status=1), most_pairs)
    assert (summary.gate.status(), verdicts(summary)) == (1, {"the command": "failed"})
    assert "the command fails on new, 3 benchmarks with no" in headline(summary)


def test_a_command_that_fails_on_both_sides_is_noted(compared):
    summary = compared(lambda _: ran(status=1), lambda _: ran(status=1))
    assert summary.gate.status() == 0
    assert "on both sides, in 3 of 3 pairs, the command exited with 1" in notes(summary)


@pytest.mark.parametrize("status", [None, 139])
def test_a_command_that_is_cut_short_on_both_sides_is_no_pass(compared, status):
    with pytest.raises(CannotMeasure, match="may never have run"):
        compared(lambda _: ran(status=status), lambda _: ran(status=status))


@pytest.mark.parametrize("bad_pairs", [{1}, {4}, {2, 4}])
def test_results_that_ref_leaves_out_do_not_hide_a_slowdown(compared, bad_pairs):
    summary = compared(
        lambda pair: ran() if pair in bad_pairs else ran(entry("sort", 1.0)),
        lambda _: ran(entry("sort", 3.0)),
    )
    assert (summary.gate.status(), verdicts(summary)) == (1, {"sort": "slower"})


@pytest.mark.parametrize("bad_pair", [1, 2, 3])
def test_one_killed_execution_is_tried_again(compared, bad_pair):
    summary = compared(lambda _: ran(), lambda pair: KILLED if pair == bad_pair else ran())
    assert (summary.gate.status(), {result.verdict for result in summary.results}) == (0, {"same"})
    assert "on new, in 1 of 4 pairs, the command exited with 137" in notes(summary)


def test_a_crash_that_comes_back_on_new_alone_is_a_regression(compared):
    assert compared(lambda _: ran(), lambda pair: ran() if pair % 2 else KILLED).gate.status() == 1


def test_a_benchmark_that_at_first_fails_on_both_sides_is_one_case(compared):
    def side(pair):
        return ran(Entry("harness", "sort", 1, Status.FAILED) if pair == 1 else entry("sort", 1.0))

    assert [r.verdict for r in compared(side, side).results] == ["same"] * 4


@pytest.mark.parametrize("values", [[0.0], []])
def test_a_rate_of_zero_or_no_number_on_new_has_failed(compared, values):
    rate = {"unit": "images/sec", "better": Better.HIGHER}
    summary = compared(
        lambda _: ran(entry("train", 90.0, **rate)), lambda _: ran(entry("train", *values, **rate))
    )
    assert (summary.gate.status(), verdicts(summary)) == (1, {"train": "failed"})


def test_memory_is_compared_and_what_is_not_is_named(compared):
    def side(size):
        others = entry("track_rows", 7, unit="unknown", better=None)
        return lambda _: ran(entry("peakmem_sort", size, unit="B"), others)

    summary = compared(side(50e6), side(100e6))
    assert (summary.gate.status(), verdicts(summary)) == (1, {"peakmem_sort": "slower"})
    report = render(summary, "text")
    assert "2.00x more memory" in report and "such as track_rows" in report
    assert "50.0 MB -> 100 MB" in report

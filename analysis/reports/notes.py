"""What the reader should know before trusting a run's figures."""

from collections import Counter
from collections.abc import Iterator

from runner.analysis.findings.build_warnings import build_warnings
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import model
from runner.analysis.runs.acceptance import names_of, unused
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.reasons import resume_command


def notes(summary: Summary) -> list[str]:
    return [
        *_on_measuring(summary),
        *_on_results(summary),
        *dict.fromkeys(model.notes(summary.account) if summary.account else ()),
        *build_warnings(summary.manifest),
        *summary.run.notes,
        *_on_gpus(summary),
    ]


def _on_measuring(summary: Summary) -> Iterator[str]:
    run, results = summary.run, summary.results
    if run.end and run.end.out_of_time:
        resume = f"; go on with: {command}" if (command := resume_command(run)) else ""
        yield f"the budget ended before the run did{resume}"
    if unmeasured := sum(not (result.was_run or result.failure) for result in results):
        missing = "got no measurement" if summary.timed else "got no check"
        yield f"{units.plural(unmeasured, 'undecided case')} {missing}"
    if uneven := sum(any(taken.uneven for taken in result.measurements) for result in results):
        yield (
            f"in {units.plural(uneven, 'case')} a few calls cost far more than the rest, so "
            "the total time of a long loop was compared"
        )
    if crowded := sum(result.lacked_cores for result in results):
        yield (
            f"no verdict on {units.plural(crowded, 'case')} in which the slower side ran more "
            "threads than it had free cores for"
        )
    if summary.code_copied is False:
        yield (
            "this system does not let workers copy the library's code, so two installs of one "
            "build may differ by up to 15% in every pair"
        )
    ready_made = (side for side in (run.manifest.ref, run.manifest.new) if not side.project)
    yield from dict.fromkeys(side.provenance for side in ready_made if side.provenance)


def _on_results(summary: Summary) -> Iterator[str]:
    results = summary.results
    names = {names_of(result.case) for result in results}
    slower = {names_of(result.case) for result in results if result.verdict is Verdict.SLOWER}
    yield from unused(summary.manifest.options.accepted, names, slower)
    remarks = Counter(note for result in results if result.outputs for note in result.outputs.notes)
    yield from (f"in {units.plural(count, 'case')}, {note}" for note, count in remarks.items())


def _on_gpus(summary: Summary) -> Iterator[str]:
    options = summary.manifest.options
    on_gpu = (result for result in summary.of_time if result.case.device == "cuda")
    readings = [taken.gpu for result in on_gpu for taken in result.measurements]
    if not readings or options.command:
        return
    is_cold = options.flushes("cuda")
    yield f"the GPU's L2 cache was {'flushed before each call' if is_cold else 'warm'}"
    share = f"of {len(readings)} GPU measurements"
    causes = ({cause for reading in own for cause in reading.disturbances} for own in readings)
    for cause, count in Counter(cause for own in causes for cause in own).items():
        yield f"{count} {share} were kept despite {cause}"
    if unknown := sum(any(reading.unknown for reading in own) for own in readings):
        yield (
            f"throttling or foreign use is unknown for {unknown} {share}: "
            "the driver gave no reading"
        )

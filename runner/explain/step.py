"""What follows the verdict on a model's step: the replays that its account rests on."""

from runner.analysis.findings.summary import Summary
from runner.analysis.runs.cases import Origin
from runner.analysis.runs.run_folder import RunWriter
from runner.explain.evidence import diagnose, undiagnosed, write_reproducers
from runner.schedule.scheduler import Scheduler


def account_for_step(scheduler: Scheduler, writer: RunWriter) -> bool:
    """False if time ran out.

    The pairs that timed the step last do all but the reproducers. That saves building the model
    again, and replays meet its settings and its own operators.
    """
    run = writer.run
    if not ((account := Summary(run).account) and account.has_changed):
        diagnose(scheduler, writer, undiagnosed(Summary(run)))
        return True
    if account.step.case.id not in run.diagnoses:
        diagnose(scheduler, writer, [account.step.case])
    for case in account.wanted_replays():
        if case.id not in run.cases:
            writer.append(case)
    in_time = scheduler.measure(Origin.REPLAYED)
    summary = Summary(run)
    diagnose(scheduler, writer, undiagnosed(summary))
    write_reproducers(scheduler, writer, summary)
    return in_time

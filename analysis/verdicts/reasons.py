"""What the gate says of a case and of a run, and what would settle it."""

import shlex
from collections.abc import Iterator, Sequence

from runner.analysis.runs.run import ALTERED, Run
from runner.analysis.text import units
from runner.analysis.verdicts.results import Result
from runner.analysis.verdicts.standing import Standing

_MOST_IDS = 5


def account_of(result: Result) -> str:
    ratio, metric = result.ratio, result.case.metric
    if result.mismatch and not (result.may_be_meant and ratio):
        return "gives another answer on new"
    if failure := result.failure:
        side = "both sides" if failure.side == "both" else failure.side
        looks = "looked much slower, but " if result.standing is Standing.SUSPECT else ""
        return f"{looks}fails on {side}: {units.in_one_line(failure.reason)}"
    if not ratio:
        return "gives nothing that can be compared" if result.outputs else "was not measured"
    if result.lacked_cores:
        return "runs more threads on one side than this host has free cores for"
    if result.is_belied:
        return "takes far longer in all on new, though its typical call does not"
    if result.is_refuted:
        return f"seems {metric.change(ratio.value)}{metric.when}, but no script shows that"
    if result.standing is Standing.SUSPECT:
        pairs = units.plural(result.pairs, "pair")
        return f"seems {metric.change(ratio.value)}{metric.when}, not confirmed after {pairs}"
    if result.standing is Standing.OPEN:
        return f"may be anything from {units.interval(ratio.low, ratio.high, metric.words)}"
    return metric.predicate(ratio.value)


def mishaps_of(run: Run) -> Iterator[str]:
    if run.damage:
        yield run.damage
    if not run.end:
        yield f"the run did not finish: {run.stopped}" if run.stopped else "the run did not finish"
    if bugs := [failure for failure in run.failures.values() if failure.internal]:
        yield f"runner itself failed on {units.plural(len(bugs), 'case')}: {bugs[0].reason}"


def resume_command(run: Run) -> str:
    """A run of another harness's command has none."""
    options, folder = run.manifest.options, shlex.quote(str(run.folder))
    verb = "model" if options.model else "e2e"
    return "" if options.command else f"runner {verb} --resume --out {folder}"


def remedy_for(run: Run, ids: Sequence[str]) -> str:
    options, folder = run.manifest.options, shlex.quote(str(run.folder))
    is_cut_short = bool(run.damage) or not run.end or run.end.out_of_time
    worth_measuring = [id for id in ids if id not in run.failures or run.failures[id].internal]
    if run.damage == ALTERED:
        return "start a new run"
    if options.command:
        if run.end and run.end.out_of_time:
            return "run it again with a longer --budget"
        if is_cut_short:
            return "run it again"
        return "run it again, with more --pairs or on a quieter host" if worth_measuring else ""
    if is_cut_short:
        return resume_command(run)
    if worth_measuring and not options.check_only:
        return f"runner again {folder} {' '.join(worth_measuring[:_MOST_IDS])}"
    return ""

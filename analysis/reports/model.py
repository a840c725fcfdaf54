"""The account of a model's step, put into words once for every report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from runner.analysis.findings.causes import causes
from runner.analysis.findings.model.account import Account, Part
from runner.analysis.findings.model.remainder import suspects
from runner.analysis.findings.model.workload import StepCall, captured
from runner.analysis.findings.shared_cost import MANY_OPERATORS
from runner.analysis.findings.wording import acceptance_text, case_text
from runner.analysis.runs.codec import to_plain
from runner.analysis.runs.records import Reproducer
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict

_MOST_PARTS, _MOST_NAMED = 8, 6


@dataclass(frozen=True)
class Row:
    """The rows of an account add up to the step's change."""

    seconds: float
    title: str
    details: Sequence[str] = field(default_factory=list)
    reproducer: Reproducer | None = None
    interval: tuple[float, float] | None = None

    @property
    def amount(self) -> str:
        return units.seconds(self.seconds, signed=True)

    @property
    def interval_text(self) -> str:
        ends = (units.seconds(each, signed=True) for each in self.interval or ())
        return " to ".join(ends)


def answer(account: Account) -> str:
    """What follows the versions in the headline."""
    step = account.step
    name = f"the {step.case.op}"
    if step.mismatch:
        return f"{name} gives other answers"
    if step.failure:
        return f"{name} fails on {step.failure.side.replace('both', 'both sides')}"
    if not step.ratio:
        return "nothing was measured"
    if step.verdict is Verdict.SAME:
        return f"no change above {units.percent(account.run.manifest.options.threshold)} in {name}"
    if step.verdict is Verdict.UNDECIDED:
        return f"no verdict on {name}, which seems {units.change(step.ratio.value)}"
    return (
        f"{name} is {units.change(step.ratio.value)}{_main_part(account)}"
        + " (accepted)" * step.is_accepted
    )


def _main_part(account: Account) -> str:
    """One that outweighs all else that goes the step's way."""
    if account.threads_differ:
        return ", with another number of threads"
    shares = {each.op: each.added.seconds / account.seconds for each in account.parts}
    whole = sum(max(0, e) for e in (*shares.values(), account.unexplained / account.seconds))
    main = next((op for op, share in shares.items() if 2 * share > whole), None)
    return f", mostly in {'a cost on every call' if main == MANY_OPERATORS else main}" * bool(main)


def step_line(account: Account) -> str:
    step = account.step
    if not (step.ratio and step.ref_seconds and step.new_seconds):
        return ""
    verdict = "" if step.verdict in (Verdict.SLOWER, Verdict.FASTER) else f"{step.verdict}, "
    change = f"{units.change(step.ratio.value)} ({units.interval(step.ratio.low, step.ratio.high)})"
    times = f"{units.seconds(step.ref_seconds)} -> {units.seconds(step.new_seconds)}"
    return "; ".join(
        filter(None, [f"{step.case.op}: {verdict}{change}, {times}", acceptance_text([step])])
    )


def rows(account: Account) -> list[Row]:
    """Those that go the step's way come first, and the remainder last."""
    if not account.step.ratio:
        return []
    by_size = sorted(account.parts, key=lambda each: -abs(each.added.seconds))
    shown, rest = by_size[:_MOST_PARTS], by_size[_MOST_PARTS:]
    shown.sort(key=lambda each: -each.added.seconds * account.seconds)
    found = [_row(account, each) for each in shown]
    if rest:
        title = f"{units.plural(len(rest), 'more operator')}: {_listed([e.op for e in rest])}"
        found.append(Row(sum(each.added.seconds for each in rest), title))
    title = "not explained by any operator" if account.has_changed else "too little to account for"
    return [*found, Row(account.unexplained, title, suspects(account))]


def differing_calls(account: Account) -> list[str]:
    """A line each for operators of new alone, of ref alone, other counts, and other inputs."""
    calls = sorted(account.times.calls.items(), key=lambda each: -abs(each[1][1] - each[1][0]))
    groups = {
        "only on new": [f"{op} x{new}" for op, (ref, new) in calls if new and not ref],
        "only on ref": [f"{op} x{ref}" for op, (ref, new) in calls if ref and not new],
        "more or less often": [f"{op} {r} -> {n}" for op, (r, n) in calls if r and n and r != n],
        "with other arguments": list(_other_arguments(account)),
    }
    return [f"{title}: {_listed(names)}" for title, names in groups.items() if names]


def operator_table(account: Account) -> list[list[str]]:
    """With its headers. These are the profiler's times, which no replay has borne out."""
    table = [["operator", "calls on ref", "calls on new", "on ref", "added", "95% interval"]]
    for op, each in sorted(account.times.operators.items(), key=lambda each: -each[1].before):
        row, calls = Row(each.seconds, op, interval=(each.low, each.high)), account.times.calls[op]
        table.append(
            [op, *map(str, calls), units.seconds(each.before), row.amount, row.interval_text]
        )
    return table


def notes(account: Account) -> Iterator[str]:
    step, states = account.step, account.times.states
    for ref, new in account.times.traces:
        yield from (f"ref {each}" for each in ref.problems)
        yield from (f"new {each}" for each in new.problems)
    if states and (replaced := states[1].replaced):
        yield (
            f"{units.plural(len(replaced), 'array')}, such as {replaced[0]}, came out otherwise "
            "on new, so new got ref's values before the first step"
        )
    if states and (most := max(each.threads or 0 for each in states)) > step.case.threads:
        variables = account.run.manifest.ref.variables | account.run.manifest.new.variables
        if not variables.keys() & {"OMP_NUM_THREADS", "MKL_NUM_THREADS"}:
            cores = units.plural(step.case.threads, "core")
            yield f"the model runs {most} threads, but had {cores}; add --threads {most}"
    if account.times.in_kernels:
        yield "the step waits for the GPU, so an operator's time is that of its kernels"


def workload_line(account: Account) -> str:
    if not (sides := captured(account.step.measurements)):
        return ""
    count, left_out = sum(each.ref for each in account.calls), sum(sides[0].left_out.values())
    others = f", and {left_out:,} that cannot be cases" if left_out else ""
    kinds = units.plural(len(sides[0].calls), "kind")
    return f"A step on ref makes {units.plural(count, 'call')} of {kinds}{others}"


def fields(account: Account) -> dict[str, Any]:
    step, sides = account.step, captured(account.step.measurements)
    ratio = to_plain(step.ratio) if step.ratio else dict.fromkeys(("value", "low", "high"))
    return {
        "verdict": step.verdict,
        "ratio": ratio["value"],
        "low": ratio["low"],
        "high": ratio["high"],
        "ref_seconds": step.ref_seconds,
        "new_seconds": step.new_seconds,
        "parts": [_part_fields(account, each) for each in account.parts],
        "unexplained_seconds": account.unexplained if step.ratio else None,
        "suspects": suspects(account),
        "differing_calls": [
            {"op": op, "ref_calls": ref, "new_calls": new}
            for op, (ref, new) in account.times.calls.items()
            if ref != new
        ],
        "left_out": sides[0].left_out | sides[1].left_out if sides else {},
    }


def _part_fields(account: Account, part: Part) -> dict[str, Any]:
    reproducer = _reproducer(account, part)
    return {
        "op": part.op,
        "calls": part.calls[1] or part.calls[0],
        "seconds": part.added.seconds,
        "low": part.added.low,
        "high": part.added.high,
        "ref_calls": part.calls[0],
        "new_calls": part.calls[1],
        "replayed": part.replayed,
        "case": part.witness and part.witness.case.id,
        "causes": _causes(account, part),
        "reproducer": reproducer and reproducer.path,
    }


def _row(account: Account, part: Part) -> Row:
    (ref, new), added, details = part.calls, part.added, []
    title = f"{part.op}, {units.plural(new, 'call')}"
    if part.op == MANY_OPERATORS:
        title = f"a fixed {units.seconds(abs(added.seconds) / new)} on each of {new:,} calls"
    elif not (ref and new):
        title = f"{part.op}, {units.plural(ref + new, 'call')} on {'ref' if ref else 'new'} alone"
    elif ref != new:
        title = f"{part.op}, {units.plural(ref, 'call')} on ref and {new:,} on new"
    elif (each := part.witness) and each.ratio and each.ref_seconds and each.new_seconds:
        times = f"{units.seconds(each.ref_seconds)} -> {units.seconds(each.new_seconds)}"
        change = units.change(each.ratio.value)
        details = [f"replayed alone: {change}, {times} for {case_text(each.case)}"]
    elif part.replayed:
        details = ["replayed alone, its calls show this together, but none does by itself"]
    else:
        details = ["seen inside the step; it was not replayed alone"]
    details += _causes(account, part)
    return Row(added.seconds, title, details, _reproducer(account, part), (added.low, added.high))


def _reproducer(account: Account, part: Part) -> Reproducer | None:
    return account.run.reproducers.get(part.witness.case.id) if part.witness else None


def _causes(account: Account, part: Part) -> list[str]:
    each = part.witness
    diagnosis = account.run.diagnoses.get(each.case.id) if each else None
    return causes(diagnosis, each.ratio.value) if diagnosis and each and each.ratio else []


def _other_arguments(account: Account) -> Iterator[str]:
    """Of operators that both sides call, the largest call of each side that the other lacks."""
    alone: dict[str, list[StepCall]] = defaultdict(list)
    for each in sorted(account.calls, key=lambda each: -each.case.size):
        if not (each.ref and each.new):
            alone[each.case.op].append(each)
    for op, calls in alone.items():
        ref, new = (next((e.case for e in calls if getattr(e, s)), None) for s in ("ref", "new"))
        if ref and new:
            before, after = case_text(ref), case_text(new)
            yield f"{op} ({before} -> {after})" if before != after else op


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more

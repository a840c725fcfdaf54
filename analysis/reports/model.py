"""The account of a model's step, put into words once for every report."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from runner.analysis.findings.evidence import evidence_of
from runner.analysis.findings.model.account import Account, Part
from runner.analysis.findings.model.remainder import leads
from runner.analysis.findings.model.workload import captured
from runner.analysis.findings.wording import acceptance_text, case_text, listed
from runner.analysis.reports.cards import amounts_text
from runner.analysis.reports.rows import Grid, ratio_fields
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.operator_names import MANY_OPERATORS
from runner.analysis.runs.records import Reproducer
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict

_MOST_PARTS, _MOST_NAMED = 8, 6


@dataclass(frozen=True)
class AccountRow:
    """The rows of an account add up to the step's change."""

    seconds: float
    title: str
    details: list[str] = field(default_factory=list)
    reproducer: Reproducer | None = None
    interval: tuple[float, float] | None = None

    @property
    def amount(self) -> str:
        return _signed(self.seconds)

    @property
    def range(self) -> str:
        return f" ({_span(*self.interval)})" if self.interval else ""


def _signed(seconds: float) -> str:
    return units.seconds(seconds, signed=True)


def _span(low: float, high: float) -> str:
    return f"{_signed(low)} to {_signed(high)}"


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
    accepted = " (accepted)" if step.is_accepted else ""
    return f"{name} is {units.change(step.ratio.value)}{_main_part(account)}{accepted}"


def _main_part(account: Account) -> str:
    """One that outweighs all else that goes the step's way."""
    if account.threads_differ:
        return ", with another number of threads"
    shares = {part.op: part.added.seconds / account.seconds for part in account.parts}
    remainder = account.unexplained / account.seconds
    whole = sum(max(0, share) for share in (*shares.values(), remainder))
    main = next((op for op, share in shares.items() if 2 * share > whole), None)
    main = "a cost on every call" if main == MANY_OPERATORS else main
    return f", mostly in {main}" if main else ""


def step_line(account: Account) -> str:
    step = account.step
    if not (step.ratio):
        return ""
    verdict = "" if step.verdict in (Verdict.SLOWER, Verdict.FASTER) else f"{step.verdict}, "
    change = f"{units.change(step.ratio.value)} ({units.interval(step.ratio.low, step.ratio.high)})"
    line = f"{step.case.op}: {verdict}{change}, {amounts_text(step)}"
    return "; ".join(filter(None, [line, acceptance_text([step])]))


def rows(account: Account) -> list[AccountRow]:
    """Those that go the step's way come first, and the remainder last."""
    if not account.step.ratio:
        return []
    by_size = sorted(account.parts, key=lambda part: -abs(part.added.seconds))
    shown, rest = by_size[:_MOST_PARTS], by_size[_MOST_PARTS:]
    shown.sort(key=lambda part: -part.added.seconds * account.seconds)
    found = [_row(account, part) for part in shown]
    if rest:
        names = listed([part.op for part in rest], _MOST_NAMED)
        title = f"{units.plural(len(rest), 'more operator')}: {names}"
        found.append(AccountRow(sum(part.added.seconds for part in rest), title))
    title = "not explained by any operator" if account.has_changed else "too little to account for"
    return [*found, AccountRow(account.unexplained, title, leads(account))]


def differing_calls(account: Account) -> list[str]:
    """A line each for operators of new alone, of ref alone, other counts, and other inputs."""
    calls = [(op, ref, new) for op, (ref, new) in account.times.calls.items() if ref != new]
    calls.sort(key=lambda counted: -abs(counted[2] - counted[1]))
    groups = {
        "only on new": [f"{op} x{new}" for op, ref, new in calls if not ref],
        "only on ref": [f"{op} x{ref}" for op, ref, new in calls if not new],
        "more or less often": [f"{op} {ref} -> {new}" for op, ref, new in calls if ref and new],
        "with other arguments": list(_other_arguments(account)),
    }
    return [f"{title}: {listed(names, _MOST_NAMED)}" for title, names in groups.items() if names]


def operator_table(account: Account) -> Grid:
    """These are the profiler's times, which no replay has borne out."""
    times, lines = account.times, []
    for op in sorted(times.operators, key=lambda op: -times.operators[op].before):
        added = times.operators[op]
        amounts = units.seconds(added.before), _signed(added.seconds), _span(added.low, added.high)
        lines.append([op, *map(str, times.calls[op]), *amounts])
    headers = ["operator", "calls on ref", "calls on new", "on ref", "added", "95% interval"]
    return Grid(headers, lines)


def notes(account: Account) -> Iterator[str]:
    step, states = account.step, account.times.states
    for ref, new in account.times.traces:
        yield from (f"ref {problem}" for problem in ref.problems)
        yield from (f"new {problem}" for problem in new.problems)
    if states and (replaced := states[1].replaced):
        yield (
            f"{units.plural(len(replaced), 'array')}, such as {replaced[0]}, came out otherwise "
            "on new, so new got ref's values before the first step"
        )
    if states and (most := max(state.threads or 0 for state in states)) > step.case.threads:
        variables = account.run.manifest.ref.variables | account.run.manifest.new.variables
        if not variables.keys() & {"OMP_NUM_THREADS", "MKL_NUM_THREADS"}:
            cores = units.plural(step.case.threads, "core")
            yield f"the model runs {most} threads, but had {cores}; add --threads {most}"
    if account.times.in_kernels:
        yield "the step waits for the GPU, so an operator's time is that of its kernels"


def workload_line(account: Account) -> str:
    if not (sides := captured(account.step.measurements)):
        return ""
    count, left_out = sum(call.ref for call in account.calls), sum(sides[0].left_out.values())
    others = f", and {left_out:,} that cannot be cases" if left_out else ""
    kinds = units.plural(len(sides[0].calls), "kind")
    return f"A step on ref makes {units.plural(count, 'call')} of {kinds}{others}"


def fields(account: Account) -> dict[str, Any]:
    step, sides = account.step, captured(account.step.measurements)
    return {
        "verdict": step.verdict,
        **ratio_fields(step.ratio),
        "ref_seconds": step.ref_seconds,
        "new_seconds": step.new_seconds,
        "parts": [_part_fields(account, part) for part in account.parts],
        "unexplained_seconds": account.unexplained if step.ratio else None,
        "suspects": leads(account),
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


def _row(account: Account, part: Part) -> AccountRow:
    (ref, new), added, details = part.calls, part.added, []
    title = f"{part.op}, {units.plural(new, 'call')}"
    if part.op == MANY_OPERATORS:
        title = f"a fixed {units.seconds(abs(added.seconds) / new)} on each of {new:,} calls"
    elif not (ref and new):
        title = f"{part.op}, {units.plural(ref + new, 'call')} on {'ref' if ref else 'new'} alone"
    elif ref != new:
        title = f"{part.op}, {units.plural(ref, 'call')} on ref and {new:,} on new"
    elif (witness := part.witness) and witness.ratio:
        change, times = units.change(witness.ratio.value), amounts_text(witness)
        details = [f"replayed alone: {change}, {times} for {case_text(witness.case)}"]
    elif part.replayed:
        details = ["replayed alone, its calls show this together, but none does by itself"]
    else:
        details = ["seen inside the step; it was not replayed alone"]
    details += _causes(account, part)
    interval = added.low, added.high
    return AccountRow(added.seconds, title, details, _reproducer(account, part), interval)


def _reproducer(account: Account, part: Part) -> Reproducer | None:
    return account.run.reproducers.get(part.witness.case.id) if part.witness else None


def _causes(account: Account, part: Part) -> list[str]:
    witness = part.witness
    return evidence_of(witness, account.run.diagnoses.get(witness.case.id)) if witness else []


def _other_arguments(account: Account) -> Iterator[str]:
    """Of operators that both sides call, the largest call of each side that the other lacks."""
    largest_first = sorted(account.calls, key=lambda call: -call.case.size)
    alone = (call for call in largest_first if not (call.ref and call.new))
    for op, calls in grouped(alone, lambda call: call.case.op).items():
        ref = next((call.case for call in calls if call.ref), None)
        new = next((call.case for call in calls if call.new), None)
        if ref and new:
            before, after = case_text(ref), case_text(new)
            yield f"{op} ({before} -> {after})" if before != after else op

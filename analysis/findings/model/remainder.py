"""What may lie behind the part of a step's change that no operator accounts for."""

import re
from collections.abc import Iterator, Mapping, Sequence

from runner.analysis.findings.evidence import memory_differences
from runner.analysis.findings.model.account import Account
from runner.analysis.findings.model.step_times import Added, sure_changes
from runner.analysis.findings.moved_time import moved_time
from runner.analysis.runs.steps import State
from runner.analysis.text import units

# The remainder is looked into from this share of the change, and a piece of it named from this
# share of the remainder.
_OF_CHANGE, _OF_REMAINDER = 0.1, 0.15
_MOST_NAMED, _SLIGHT_EXCESS = 3, 1.1
_BUNDLED = re.compile(r"MKL|DNN|BLAS|LAPACK|CUDA( Runtime)?$|NCCL|Magma|OpenMP|CPU capab", re.I)
_VERSION = re.compile(r"v?\d[\w.-]*")


def leads(account: Account) -> list[str]:
    """Settings come first, since they also explain what the operators show."""
    if not account.has_changed:
        return []
    found = list(_settings(*account.times.states)) if account.times.states else []
    if abs(account.unexplained) >= max(account.least, _OF_CHANGE * abs(account.seconds)):
        found += [*_python(account), *_operators(account), *_native(account)]
    return found + list(_bundled(account))


def _settings(ref: State, new: State) -> Iterator[str]:
    if ref.threads != new.threads:
        yield f"threads: {ref.threads} on ref, {new.threads} on new, which bears on every operator"
    if ref.openmp != new.openmp:
        before, after = (" and ".join(state.openmp) or "none" for state in (ref, new))
        has_rivals = max(len(ref.openmp), len(new.openmp)) > 1
        rivalry = "; each has threads of its own" if has_rivals else ""
        yield f"OpenMP runtimes: {before} on ref, {after} on new{rivalry}"
    for name, value in ref.defaults.items():
        if new.defaults.get(name, value) != value:
            yield f"{name}: {value} on ref, {new.defaults[name]} on new"
    if ref.graphs != new.graphs:
        yield f"torch.compile made {units.plural(ref.graphs, 'graph')} on ref, {new.graphs} on new"
    yield from _counted("graph breaks", ref.graph_breaks, new.graph_breaks)
    yield from _counted("recompilations", ref.recompilations, new.recompilations)


def _counted(what: str, ref: Mapping[str, int], new: Mapping[str, int]) -> Iterator[str]:
    before, after = sum(ref.values()), sum(new.values())
    if before != after:
        more, fewer = (new, ref) if after > before else (ref, new)
        reason = max(more, key=lambda why: more[why] - fewer.get(why, 0))
        yield f"{what} in torch.compile: {before} on ref, {after} on new, such as: {reason}"


def _matters(account: Account, piece: Added) -> bool:
    return bool(piece.least) and piece.seconds / account.unexplained >= _OF_REMAINDER


def _python(account: Account) -> Iterator[str]:
    """A function's time includes operators that it calls by a sign, as in `x @ w`. So functions
    are named only if the time outside operators has changed."""
    whole = account.unexplained
    if outside := account.times.outside:
        if not _matters(account, outside):
            return
        [amount] = _shares_of(whole, [outside.seconds])
        yield f"{amount} outside operators: in Python, autograd or waiting"
        whole = min(whole, outside.seconds, key=abs)
    functions = sure_changes(account.times.functions)
    names = [name for name, added in functions.items() if _matters(account, added)]
    amounts = _shares_of(whole, [functions[name].seconds for name in names])
    for name, amount in list(zip(names, amounts, strict=True))[:_MOST_NAMED]:
        yield f"{amount} in the Python function {name}"


def _shares_of(whole: float, profiled: Sequence[float]) -> list[str]:
    """A profiler adds its own cost to Python's time, so pieces are scaled to fit their whole."""
    excess = max(1, sum(profiled) / whole)
    about = "about " if excess > _SLIGHT_EXCESS else ""
    return [about + units.seconds(seconds / excess, signed=True) for seconds in profiled]


def _operators(account: Account) -> Iterator[str]:
    if account.threads_differ:
        inside = sum(added.seconds for added in account.times.operators.values())
        yield f"{units.seconds(inside, signed=True)} inside operators, all together"
    named = [
        f"{op} {_amount(added)}"
        for op, added in account.not_borne_out.items()
        if _matters(account, added)
    ]
    if named:
        yield (
            f"inside the step, but not when replayed alone: {', '.join(named[:_MOST_NAMED])}; "
            "look at their values, and at what the rest of the step does to memory and caches"
        )


def _native(account: Account) -> Iterator[str]:
    diagnosis, ratio = account.run.diagnoses.get(account.step.case.id), account.step.ratio
    if diagnosis and ratio:
        is_told = account.parts or account.threads_differ
        moved = None if is_told else moved_time(diagnosis.ref, diagnosis.new, ratio.value)
        # These differ by chance between processes, and cost time only inside operators.
        outside = account.times.outside
        is_outside = outside and outside.seconds / account.unexplained > 1 - _OF_REMAINDER
        memory = () if is_outside else memory_differences(diagnosis)
        yield from (f"in the whole step, {cause}" for cause in [moved, *memory] if cause)


def _bundled(account: Account) -> Iterator[str]:
    ref, new = (side.build.config for side in (account.run.manifest.ref, account.run.manifest.new))
    on_gpu = account.step.case.device == "cuda"
    differing = [
        f"{_short_name(name)} {_version(ref[name])} -> {_version(new[name])}"
        for name in ref
        if _BUNDLED.search(name) and not name.startswith("USE_") and name in new
        if on_gpu or "CU" not in name.upper()
        if _version(ref[name]) != _version(new[name])
    ]
    if differing:
        yield f"bundled libraries: {'; '.join(differing)}"


def _short_name(name: str) -> str:
    name = re.sub(r"Intel\(R\) (oneAPI )?| Version$", "", name)
    return {"Math Kernel Library": "MKL", "MKL-DNN": "oneDNN"}.get(name, name)


def _version(text: str) -> str:
    found = _VERSION.match(text)
    return found[0] if found else text


def _amount(piece: Added) -> str:
    return units.seconds(piece.seconds, signed=True)

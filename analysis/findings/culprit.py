"""The one function, Python or native, to which a slowdown is put down.

Many functions hold the added time: each one on the way from the statement to where it is spent.
The culprit is the deepest of those that has itself changed. docs/how-it-works/findings.md has why.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from runner.analysis.findings.moved_time import Shares, slowest_native
from runner.analysis.runs.profiles import Diagnosis, Edit, NativeFunction, PythonFunction
from runner.analysis.text import units

# The share of the added time that puts a Python function on the way.
_ON_THE_WAY = 0.5


@dataclass(frozen=True)
class Culprit:
    """Findings with equal culprits have one cause. The `file` of a native function is its library.

    told    the whole of it in words, if it is no function, and so has no file
    line    where a Python function spends the time on new
    caller  of a native function, the Python function that leads to it
    counts  how often the functions on the way are called, in words
    diff    lines that differ in the culprit, or else in the function `edited` that leads to it
    """

    name: str
    file: str = ""
    told: str = ""
    line: int = field(default=0, compare=False)
    edit: Edit | None = field(default=None, compare=False)
    caller: str = field(default="", compare=False)
    counts: tuple[str, ...] = field(default=(), compare=False)
    edited: str = field(default="", compare=False)
    diff: tuple[str, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return self.told or _placed(self.name, self.file, self.line)


def culprit_of(diagnosis: Diagnosis, ratio: float) -> Culprit | None:
    """Of a case that takes `ratio` times as long on new, which is above 1."""
    way, native = _way(diagnosis, ratio), slowest_native(diagnosis, ratio)
    if not (found := next(_suspects(way, native, diagnosis.rebuilt), None)):
        return None
    if isinstance(found, PythonFunction):
        below = way[way.index(found) :]
        line, edited = found.new.line, _text(found) if found.diff else ""
        return Culprit(
            found.name, found.file, "", line, found.edit, "", _counts(below), edited, found.diff
        )
    edited_caller = next(_redirecting(way), None)
    return Culprit(
        found.name,
        found.library,
        edit=Edit.ADDED if found.is_unique else None,
        caller=_text(way[-1]) if way else "",
        counts=_counts(way[-1:]),
        edited=_text(edited_caller) if edited_caller else "",
        diff=edited_caller.diff if edited_caller else (),
    )


def _suspects(
    way: Sequence[PythonFunction], native: NativeFunction | None, rebuilt: Sequence[str]
) -> Iterator[PythonFunction | NativeFunction]:
    """The likeliest first. Between releases many functions differ in ways that cost nothing, so
    one that also makes more calls comes before one that only differs."""
    own = [native] if native and native.library in rebuilt else []
    for innermost in way[-1:]:
        if innermost.edit and (not own or _is_more(*innermost.new.its_calls)):
            yield innermost
    yield from (function for function in own if function.is_unique)
    yield from _redirecting(way)
    yield from own
    yield from (function for function in reversed(way) if function.edit)
    yield from filter(None, [native])
    yield from way[-1:]


def _redirecting(way: Sequence[PythonFunction]) -> Iterator[PythonFunction]:
    """Those that have changed, and whose next on the way is called more. The deepest first."""
    for caller, callee in reversed(list(pairwise(way))):
        if caller.edit and _is_more(callee.ref.calls, callee.new.calls):
            yield caller


def _is_more(before: int, after: int) -> bool:
    return after > 1.2 * before


def _way(diagnosis: Diagnosis, ratio: float) -> list[PythonFunction]:
    """From the outermost function that holds most of the added time to the innermost."""
    if not (python := diagnosis.python):
        return []

    def holds_it(function: PythonFunction) -> bool:
        shares = Shares(function.ref.share, function.new.share, ratio)
        return shares.added >= _ON_THE_WAY * (ratio - 1) and shares.is_real(*python.samples)

    return sorted(filter(holds_it, python.functions), key=lambda function: function.new.depth)


def _counts(functions: Sequence[PythonFunction]) -> tuple[str, ...]:
    """The first on the way that is called more often, and the one whose count rose most."""
    counted = [(function.name, function.ref.calls, function.new.calls) for function in functions]
    counted += [(last.new.built_in, *last.new.its_calls) for last in functions[-1:]]
    if not (risen := [count for count in counted if _is_more(*count[1:])]):
        return tuple(
            f"{name} is called {_often(after)} on both sides"
            for name, before, after in counted[:1]
            if before == after > 1
        )
    told = dict.fromkeys([risen[0], max(risen, key=lambda count: count[2] - count[1])])
    return tuple(
        f"{name} is called {_often(after)}, was {_often(before)}" for name, before, after in told
    )


def _often(calls: int) -> str:
    return {0: "never", 1: "once", 2: "twice"}.get(calls) or units.plural(calls, "time")


def _text(function: PythonFunction) -> str:
    return _placed(function.name, function.file, function.new.line)


def _placed(name: str, file: str, line: int) -> str:
    return f"{name} ({file}{f':{line}' if line else ''})"

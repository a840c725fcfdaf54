"""Joins the sides' Python profiles: one function for both, with how its source differs."""

import ast
import copy
import difflib
import re
import textwrap
import tokenize
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.profiles import Edit, Frame, PythonFunction, PythonProfile, Use
from runner.worker.wire.messages import PythonCode, PythonSamples

# The share of a side's time from which a function is kept, and from which its source is compared.
_KEPT, _COMPARED = 0.01, 0.08
_MOST_LINES, _LONGEST_LINE = 10, 160
_Definition = ast.FunctionDef | ast.AsyncFunctionDef
# A function's name and file, which are the same on both sides.
_Key = tuple[str, str]


def joined(ref: PythonSamples, new: PythonSamples) -> PythonProfile | None:
    if not (ref.seconds or new.seconds):
        return None
    sides = _Side(ref, _moved_files(ref, new)), _Side(new, {})
    keys = [
        key
        for key in sides[1].shares | sides[0].shares
        if max(side.shares.get(key, 0) for side in sides) >= _KEPT
    ]
    frames = _frames(sides, {key: number for number, key in enumerate(keys)})
    functions = tuple(_function(key, *sides) for key in keys)
    return PythonProfile(functions, tuple(frames), (ref.samples, new.samples))


def _moved_files(ref: PythonSamples, new: PythonSamples) -> dict[_Key, _Key]:
    """A function of ref is one of new in another file, if no other has its name."""
    before, after = ({(code.name, code.file) for code in side.functions} for side in (ref, new))
    gone, come = (grouped(own, lambda key: key[0]) for own in (before - after, after - before))
    return {
        keys[0]: come[name][0]
        for name, keys in gone.items()
        if len(keys) == len(come.get(name, ())) == 1
    }


class _Side:
    def __init__(self, samples: PythonSamples, renamed: dict[_Key, _Key]) -> None:
        self.paths, self.built_ins = samples.paths, samples.built_ins
        keys = [renamed.get(key := (own.name, own.file), key) for own in samples.functions]
        self.code: dict[_Key, PythonCode] = {}
        self.calls: Counter[_Key] = Counter()
        for key, code in sorted(zip(keys, samples.functions, strict=True), key=_calls):
            self.code[key] = code
            self.calls[key] += code.calls
        total = sum(seconds for _, seconds in samples.seconds)
        self.stacks: dict[tuple[_Key, ...], float] = defaultdict(float)
        self.shares: dict[_Key, float] = defaultdict(float)
        self._own_shares: dict[_Key, float] = defaultdict(float)
        self._depths: dict[_Key, float] = defaultdict(float)
        self._lines: dict[_Key, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for stack, seconds in samples.seconds:
            share = seconds / total
            self.stacks[tuple(keys[number] for number, _ in stack)] += share
            for number, _ in stack[-1:]:
                self._own_shares[keys[number]] += share
            # A function that recurs counts once, where it is outermost.
            places = {keys[n]: (depth, line) for depth, (n, line) in [*enumerate(stack)][::-1]}
            for key, (depth, line) in places.items():
                self.shares[key] += share
                self._depths[key] += share * depth
                self._lines[key][line] += share

    def use(self, key: _Key, sides: "Sequence[_Side]") -> Use:
        code, lines = self.code.get(key), self._lines[key]
        if not (code and (share := self.shares.get(key))):
            return Use(self.calls[key], line=code.line if code else 0)
        before, after = (side.built_ins.get(code.built_in, 0) for side in sides)
        return Use(
            self.calls[key],
            round(share, 4),
            round(self._depths[key] / share, 2),
            max(lines, key=lines.__getitem__),
            _plain(code.built_in),
            (before, after),
            round(self._own_shares[key], 4),
        )


def _calls(entry: tuple[_Key, PythonCode]) -> int:
    return entry[1].calls


def _frames(sides: Sequence[_Side], numbers: dict[_Key, int]) -> Iterator[Frame]:
    shares: dict[tuple[int, ...], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for index, side in enumerate(sides):
        for stack, share in side.stacks.items():
            path = tuple(numbers[key] for key in stack if key in numbers)
            for depth in range(len(path)):
                shares[path[: depth + 1]][index] += share
    for path, (ref, new) in sorted(shares.items()):
        if max(ref, new) >= _KEPT:
            yield Frame(len(path) - 1, path[-1], round(ref, 4), round(new, 4))


def _function(key: _Key, ref: _Side, new: _Side) -> PythonFunction:
    function = PythonFunction(*key, ref.use(key, (ref, new)), new.use(key, (ref, new)))
    if max(function.ref.share, function.new.share) < _COMPARED:
        return function
    return _with_edit(function, ref, new)


def _plain(built_in: str) -> str:
    """`sort` for `<method 'sort' of 'numpy.ndarray' objects>`."""
    found = re.search(r"method '(\w+)'|(\w+)>", built_in)
    return found[1] or found[2] if found else built_in


@dataclass(frozen=True)
class _Source:
    """`lines` are those of a function by their numbers, without its docstring and comments."""

    name: str
    node: _Definition
    lines: dict[int, str]

    @property
    def meaning(self) -> str:
        """What it does. Annotations do nothing."""
        node = copy.deepcopy(self.node)
        node.body, node.returns = node.body[bool(ast.get_docstring(node)) :], None
        for inner in ast.walk(node):
            if isinstance(inner, ast.arg):
                inner.annotation = None
        return ast.dump(node)


def _with_edit(function: PythonFunction, *sides: _Side) -> PythonFunction:
    key = function.name, function.file
    codes = [side.code.get(key) for side in sides]
    ran = [_source(code.path, code.line) if code else None for code in codes]
    if not (known := ran[1] or ran[0]):
        return function
    before, after = (
        source or _source(side.paths.get(function.file, ""), known.name)
        for source, side in zip(ran, sides, strict=True)
    )
    if before and after and before.meaning == after.meaning:
        return function
    edit = Edit.CHANGED if before and after else Edit.ADDED if after else Edit.REMOVED
    return replace(function, edit=edit, diff=_diff(before, after, function))


def _diff(before: _Source | None, after: _Source | None, used: PythonFunction) -> tuple[str, ...]:
    """The few lines nearest to that in which the time goes, each after a sign."""
    was, now = (list(source.lines.items()) if source else [] for source in (before, after))
    bare = [[text.strip() for _, text in own] for own in (was, now)]
    matcher = difflib.SequenceMatcher(None, bare[0], bare[1])
    rows: list[tuple[str, str, bool]] = []
    for how, a, b, c, d in matcher.get_opcodes():
        if how != "equal":
            rows += [("-", text, not now and n == used.ref.line) for n, text in was[a:b]]
        sign = " " if how == "equal" else "+"
        rows += [(sign, text, number == used.new.line) for number, text in now[c:d]]
    hot = next((place for place, row in enumerate(rows) if row[2]), 0)
    edited = [place for place, row in enumerate(rows) if row[0] != " "]
    if not edited:
        return ()
    nearest = min(edited, key=lambda place: abs(place - hot))
    near = [place for place in edited if abs(place - nearest) < _MOST_LINES - 2]
    first = max(0, near[0] - 1, nearest - _MOST_LINES // 2)
    shown = rows[first : min(first + _MOST_LINES, near[-1] + 2)]
    texts = textwrap.dedent("\n".join(text for _, text, _ in shown)).split("\n")
    return tuple(f"{row[0]} {text}"[:_LONGEST_LINE] for row, text in zip(shown, texts, strict=True))


def _source(path: str, wanted: str | int) -> _Source | None:
    """The function of that name, or the innermost around that line."""
    lines, definitions = _parsed(path)
    for name, node in reversed(definitions):
        start = min(own.lineno for own in (node, *node.decorator_list))
        span = range(start, (node.end_lineno or start) + 1)
        if wanted == name or wanted in span:
            told = node.body[0]
            docstring = range(told.lineno, (told.end_lineno or 0) + 1)
            kept = [n for n in span if not (ast.get_docstring(node) and n in docstring)]
            is_code = re.compile(r"\s*[^\s#]").match
            return _Source(name, node, {n: lines[n - 1] for n in kept if is_code(lines[n - 1])})
    return None


@lru_cache(maxsize=128)
def _parsed(path: str) -> tuple[list[str], list[tuple[str, _Definition]]]:
    """Nothing of a file that is missing, or is written for a later Python."""
    try:
        with tokenize.open(path) as file:
            text = file.read()
        return text.split("\n"), list(_definitions(ast.parse(text), ""))
    except (OSError, SyntaxError, ValueError):
        return [], []


def _definitions(scope: ast.AST, prefix: str) -> Iterator[tuple[str, _Definition]]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, _Definition):
            yield prefix + node.name, node
        if isinstance(node, _Definition | ast.ClassDef):
            yield from _definitions(node, f"{prefix}{node.name}.")
        elif not isinstance(node, ast.expr):
            yield from _definitions(node, prefix)

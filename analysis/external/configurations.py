"""Tells a benchmark's configurations from its repeats.

A setting, such as the Python or the dtype, belongs in a benchmark's key once it varies within a set
of results. One that is the same throughout each set is what the user is comparing.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from runner.analysis.external.readers.entry import Entry
from runner.analysis.runs.cases import Argument

# These may also just name a run, as a CI host's name does. They tell configurations apart only if
# the sets have a value in common.
_MAY_NAME_A_RUN = {"machine", "file", "executable", "label"}
# These describe one benchmark, and so vary among the benchmarks of any file.
_PER_BENCHMARK = {"file", "executable", "label", "occurrence"}
# Two sets are of other commits by their nature. Several in one set are worth a word.
_NEVER_A_KEY = {"commit"}
_MOST_NAMED = 4


def separated(*sets: Sequence[Entry]) -> tuple[list[list[Entry]], list[str]]:
    """The sets with their telling settings among their `params`, and notes on what is pooled."""
    sets, notes = _without_names_of_sets(sets), list[str]()
    wide = _telling(sets, lambda each: each.producer, False, notes)
    narrow = _telling(sets, lambda each: each.key, True, notes)

    def keyed(entry: Entry) -> Entry:
        names = [*wide[entry.producer], *narrow[entry.key]]
        own = {name: entry.configuration.get(name) for name in names}
        return replace(entry, params=own | entry.params) if own else entry

    return [list(map(keyed, each)) for each in sets], list(dict.fromkeys(notes))


def _telling(
    sets: Sequence[Sequence[Entry]],
    group_of: Callable[[Entry], Hashable],
    per_benchmark: bool,
    notes: list[str],
) -> dict[Hashable, list[str]]:
    groups: dict[Hashable, list[list[Entry]]] = defaultdict(lambda: [[] for _ in sets])
    for at, entries in enumerate(sets):
        for each in entries:
            groups[group_of(each)][at].append(each)
    return {key: list(_varying(own, per_benchmark, notes)) for key, own in groups.items()}


def _varying(sets: list[list[Entry]], per_benchmark: bool, notes: list[str]) -> Iterator[str]:
    names = dict.fromkeys(name for own in sets for each in own for name in each.configuration)
    for name in (each for each in names if (each in _PER_BENCHMARK) == per_benchmark):
        values = [{each.configuration.get(name) for each in own} for own in sets if own]
        if all(len(each) == 1 for each in values):
            if len(both := set().union(*values) - {None}) > 1 and not per_benchmark:
                is_news = name not in _NEVER_A_KEY
                notes += [f"the sets differ in {name}: {_listed(both)}"] * is_news
        elif name in _NEVER_A_KEY or (name in _MAY_NAME_A_RUN and not set.intersection(*values)):
            pooled = _listed(max(values, key=len))
            notes.append(
                f"results that differ in {name} ({pooled}) were taken for repeats; if they are "
                "not, compare them one by one"
            )
        else:
            yield name


def _without_names_of_sets(sets: Sequence[Sequence[Entry]]) -> tuple[Sequence[Entry], ...]:
    """`old_eager.csv` matches `new_eager.csv`: a word in all of one set's file names, and in none
    of the other's, names the set."""
    words = [[set(_words(each)) for each in own if "file" in each.configuration] for own in sets]
    if len(sets) != 2 or not all(words):
        return tuple(sets)

    def without(entry: Entry, names: set[str]) -> Entry:
        kept = "_".join(each for each in _words(entry) if each not in names) or None
        return replace(entry, configuration=entry.configuration | {"file": kept})

    names = [set.intersection(*own) - set().union(*other) for own, other in (words, words[::-1])]
    return tuple([without(e, own) for e in each] for each, own in zip(sets, names, strict=True))


def _words(entry: Entry) -> list[str]:
    return str(entry.configuration.get("file") or "").split("_")


def _listed(values: set[Argument]) -> str:
    names = sorted(map(str, values))
    return ", ".join(names[:_MOST_NAMED] + ["..."] * bool(names[_MOST_NAMED:]))

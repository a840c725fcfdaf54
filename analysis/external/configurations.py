"""Tells a benchmark's configurations from its repeats.

A setting, such as the Python or the dtype, belongs in a benchmark's key once it varies within a set
of results. One that is the same throughout each set is what the user is comparing.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from runner.analysis.external.readers.entry import Entry
from runner.analysis.text.units import listed

# These may also just name a run, as a CI host's name does. They tell configurations apart only if
# the sets have a value in common.
_MAY_NAME_A_RUN = {"machine", "file", "executable", "label"}
# These describe one benchmark, and so vary among the benchmarks of any file.
_PER_BENCHMARK = {"file", "executable", "label", "occurrence"}
# Two sets are of other commits by their nature. Several in one set are worth a word.
_NEVER_A_KEY = {"commit"}
_MOST_NAMED = 4
ResultSets = Sequence[Sequence[Entry]]


def separated(*sets: Sequence[Entry]) -> tuple[list[list[Entry]], list[str]]:
    """The sets with their telling settings among their `params`, and notes on what is pooled."""
    sets, notes = _without_names_of_sets(sets), list[str]()
    wide, narrow = _telling(sets, False, notes), _telling(sets, True, notes)

    def keyed(entry: Entry) -> Entry:
        names = [*wide[entry.producer], *narrow[entry.key]]
        settings = {name: entry.configuration.get(name) for name in names}
        return replace(entry, params=settings | entry.params) if settings else entry

    return [list(map(keyed, entries)) for entries in sets], list(dict.fromkeys(notes))


def _telling(sets: ResultSets, per_benchmark: bool, notes: list[str]) -> dict[Hashable, list[str]]:
    """By each benchmark's key, or else by producer."""
    groups: dict[Hashable, list[list[Entry]]] = defaultdict(lambda: [[] for _ in sets])
    for at, entries in enumerate(sets):
        for entry in entries:
            groups[entry.key if per_benchmark else entry.producer][at].append(entry)
    return {key: list(_varying(group, per_benchmark, notes)) for key, group in groups.items()}


def _varying(sets: ResultSets, per_benchmark: bool, notes: list[str]) -> Iterator[str]:
    settings = [[entry.configuration for entry in entries] for entries in sets if entries]
    for name in dict.fromkeys(name for side in settings for given in side for name in given):
        if (name in _PER_BENCHMARK) != per_benchmark:
            continue
        by_set = [{given.get(name) for given in side} for side in settings]
        if all(len(values) == 1 for values in by_set):
            both = sorted(map(str, set().union(*by_set) - {None}))
            if len(both) > 1 and not per_benchmark and name not in _NEVER_A_KEY:
                notes.append(f"the sets differ in {name}: {listed(both, _MOST_NAMED)}")
        elif name in _NEVER_A_KEY or (name in _MAY_NAME_A_RUN and not set.intersection(*by_set)):
            most = max(by_set, key=len)
            pooled = listed(sorted(map(str, most)), _MOST_NAMED)
            notes.append(
                f"results that differ in {name} ({pooled}) were taken for repeats; if they are "
                "not, compare them one by one"
            )
        else:
            yield name


def _without_names_of_sets(sets: ResultSets) -> tuple[Sequence[Entry], ...]:
    """`old_eager.csv` matches `new_eager.csv`: a word in all of one set's file names, and in none
    of the other's, names the set."""
    words = [
        [set(_words(entry)) for entry in entries if "file" in entry.configuration]
        for entries in sets
    ]
    if len(sets) != 2 or not all(words):
        return tuple(sets)

    def without(entry: Entry, names: set[str]) -> Entry:
        kept = "_".join(word for word in _words(entry) if word not in names) or None
        return replace(entry, configuration=entry.configuration | {"file": kept})

    names = [set.intersection(*one) - set().union(*other) for one, other in (words, words[::-1])]
    return tuple([without(entry, names[side]) for entry in sets[side]] for side in (0, 1))


def _words(entry: Entry) -> list[str]:
    return str(entry.configuration.get("file") or "").split("_")

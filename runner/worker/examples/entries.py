"""From a public callable to its entry in the catalogue."""

from __future__ import annotations

import importlib
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Iterator, Sequence

from .. import shelter
from ..catalogue.templates import CatalogueEntry
from ..subjects.subject import subject_named
from ..values.growth import LONGER, SQUARE, WIDER, Rank
from .attempts import Attempts, Failed
from .borrowing import bare, borrowed
from .calls import AS_WRITTEN, ExampleCall, Variant
from .finding import Finder
from .lifting import Lifted
from .public import Interface, Public
from .trials import SIZES, Trial, Trials
from .variants import Plan, Proposal, changed, main_site, proposals, setup_of

# So many calls are tried until one is valid, and so many further ones looked at for a second.
_LOOKED_AT, _RIVALS = 8, 3
_IMPORTING_SECONDS = 30.0
# The seconds in which a callable must have its first valid call, and then all its further cases.
# One that is inherited gets less, as there are many and their code is measured elsewhere too.
_TO_FIND, _TO_VARY, _OF_INHERITED = 3.0, 0.6, 0.3
# By the feature that grows: the size that is tried first, and the largest, however little it costs.
_SIZES = {
    "length": (1000, 30_000),
    "rows": (300, 10_000),
    "columns": (100, 3000),
    "characters": (1000, 30_000),
    "items": (300, 10_000),
    "size": (100, 10_000),
}
_SIZES_OTHERWISE, _SIZES_OF_SQUARES = (100, 3000), (30, 300)
_SETTING = re.compile("(re|un)?set|(un|de)?register|enable|disable|use(_|$)|config")
_BASIC = (LONGER, WIDER, SQUARE, "larger", "array for a number")


class Examples:
    """A package that has been imported in a sheltered process."""

    def __init__(self, package: str, attempts: Attempts) -> None:
        shelter.enter()
        self._trials = Trials(subject_named(package)(1), attempts)
        shelter.police()
        guarded = partial(attempts.of, "", _IMPORTING_SECONDS)
        self.interface = Interface(importlib.import_module(package), guarded)
        self._finder, self._attempts = Finder(self.interface, attempts), attempts

    def entry(self, name: str) -> CatalogueEntry:
        target = self.interface.publics[name]
        self._allow(target, _TO_FIND)
        calls = list(self._own(target, self._finder.near_calls(target)))
        further = [
            self._own(target, self._finder.far_calls(target)),
            islice(self._borrowed(target), 1),
        ]
        # Others' examples are real calls. But of an inherited member, most are another class's.
        for found in further[:: -1 if target.inherited else 1]:
            if not calls:
                self._allow(target, _TO_FIND / 3)
                calls = list(found)
        if calls:
            return CatalogueEntry(name, examples=calls)
        if failure := self._finder.failures.get(target):
            return CatalogueEntry(name, left_out=f"its example {failure}")
        if target.inherited:
            return CatalogueEntry(name, left_out="it is inherited, and no example calls it here")
        return CatalogueEntry(name, left_out="no example calls it, and no relative's inputs fit")

    def _allow(self, target: Public, seconds: float) -> None:
        self._attempts.allow(seconds * (_OF_INHERITED if target.inherited else 1))

    def _own(self, target: Public, calls: Iterator[Lifted]) -> Iterator[ExampleCall]:
        """The first call, the one that is least like it, and one with no optional arguments."""
        found = islice(calls, _LOOKED_AT)
        for call in found:
            if first := self._tried(target, call, is_thorough=True):
                yield first
                novelty = partial(_novelty, call)
                others = [] if target.inherited else list(islice(found, _RIVALS))
                chosen = sorted(filter(novelty, others), key=novelty, reverse=True)[:1]
                plain = [bare(target, call, self._finder)] if first.takes_data else []
                for other in filter(None, chosen + plain):
                    yield from filter(None, [self._tried(target, other, is_thorough=False)])
                return

    def _borrowed(self, target: Public) -> Iterator[ExampleCall]:
        """An inherited member gets inputs only where they are data, on which classes differ."""
        for call, lender in islice(borrowed(target, self._finder), _LOOKED_AT):
            if target.inherited and not any(
                site.direct and site.growth.rank >= Rank.ARRAY for site in call.sites
            ):
                return
            yield from filter(None, [self._tried(target, call, not target.inherited, lender)])

    def _tried(
        self, target: Public, call: Lifted, is_thorough: bool, lender: str = ""
    ) -> ExampleCall | None:
        try:
            if not target.owner and _SETTING.match(target.word) and call.rank < Rank.ARRAY:
                raise Failed("may change a setting, which other cases would meet")
            written = self._trials.as_written(call.setup, call.stmt)
            if written.is_lazy:  # A worker would drain it too, but a reader could not tell.
                items = call.receiver if target.word == "__iter__" else call.stmt
                call = replace(call, stmt=f"list({items})")
                written = self._trials.as_written(call.setup, call.stmt)
            if not (written.has_effect or call.rank > Rank.TEXT):  # It may change settings.
                raise Failed("takes no data and gives no answer")
        except Failed as failure:
            if not lender:
                self._finder.failures.setdefault(target, str(failure))
            return None
        variants = [Variant(AS_WRITTEN, call.setup, [], 0, written.costs.call, written.answer)]
        if is_thorough or lender:
            self._allow(target, _TO_VARY + 3 * sum(written.costs))
        for sites in filter(None, (call.sites, call.origins)):
            if grown := list(
                self._variants(call := replace(call, sites=sites), written, is_thorough)
            ):
                variants += grown
                break
        main = main_site(call.sites)
        sizes = main.growth.sizes if main and main.growth.rank else {}
        return ExampleCall(call.stmt, variants, sizes, lender, call.rank > Rank.TEXT, written.jobs)

    def _variants(self, call: Lifted, written: Trial, is_thorough: bool) -> Iterator[Variant]:
        """Other sorts of input are made of the first grown one, and begin at its size."""
        seen: dict[str, bool] = {}
        further: list[Proposal] = []
        reached: dict[Sequence[str], int] = {}
        basic_first = sorted(proposals(call.sites), key=lambda own: own.label not in _BASIC)
        for proposal in chain(basic_first, further):
            if (is_thorough or proposal.label in _BASIC) and self._attempts.has_time:
                start = reached.get(proposal.axes, 0)
                if found := self._first_valid(call, proposal, written, start, seen):
                    plan, variant = found
                    yield variant
                    further += () if reached else changed(proposal, plan)
                    reached.setdefault(proposal.axes, variant.size)

    def _first_valid(
        self, call: Lifted, proposal: Proposal, written: Trial, start: int, seen: dict[str, bool]
    ) -> tuple[Plan, Variant] | None:
        """`seen` says of each set-up that was tried whether it is a variant already."""
        label, main, axes, plans = proposal
        first, most = _SIZES.get(axes[0], _SIZES_OTHERWISE)
        if axes[1:] and main.growth.rank is Rank.ARRAY:
            first, most = _SIZES_OF_SQUARES
        larger = [size for size in SIZES if size >= 3 * proposal.written]
        sizes = [size for size in larger if size <= (start or most)] or larger[:1]
        for plan in plans if sizes else ():
            if seen.get(setup := setup_of(call, plan)):
                return None
            if setup not in seen:
                seen[setup] = False
                with suppress(Failed):
                    begin = max(sizes[0], start or first)
                    size, costs, answer, *_ = self._trials.grown(
                        setup, call.stmt, written, sizes, begin
                    )
                    if main.growth.rank or costs.call > 2 * written.costs.call:  # It is a size.
                        seen[setup] = True
                        return plan, Variant(label, setup, list(axes), size, costs.call, answer)
        return None


def _novelty(first: Lifted, call: Lifted) -> int:
    """By the parameters that it is given, and by the kinds of its data."""

    def traits(own: Lifted) -> set[object]:
        data = (site.growth for site in own.sites if site.growth.rank > Rank.TEXT)
        return {*own.arguments, *((*growth.sizes, *growth.changes) for growth in data)}

    return len(traits(call) - traits(first))

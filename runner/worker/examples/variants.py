"""The set-ups that give a call larger inputs, and other sorts of input."""

from __future__ import annotations

import ast
import math
from typing import Iterator, Mapping, NamedTuple, Sequence

from ..values.growth import DISTINCT, LONGER, REPEATED, SQUARE, VALUE, WIDER, Rank, definitions
from .lifting import Lifted, Site

ALL_LONGER = "all longer"
# For each site that changes, the code that changes it.
Plan = Mapping[Site, str]


class Proposal(NamedTuple):
    """The first of its `plans` that gives valid inputs counts. The `axes` are those of `main`."""

    label: str
    main: Site
    axes: Sequence[str]
    plans: Sequence[Plan]

    @property
    def written(self) -> int:
        return max(self.main.growth.sizes[axis] for axis in self.axes)


def main_site(sites: Sequence[Site]) -> Site | None:
    """The one that is likeliest to be the call's data. Of equals, the first."""

    def weight(site: Site) -> tuple[int, ...]:
        growth = site.growth
        is_size = growth.rank is Rank.NUMBER and len(growth.ways) > 1
        return growth.rank, site.direct, -is_size, math.prod(growth.sizes.values())

    return max(sites, key=weight, default=None)


def proposals(sites: Sequence[Site]) -> Iterator[Proposal]:
    if not (main := main_site(sites)):
        return
    if main.growth.rank is Rank.NUMBER:
        for label in ("larger", "array for a number"):
            if own := [site for site in sites if label in site.growth.ways]:
                each = [{site: site.growth.ways[label].code} for site in own]
                yield Proposal(label, own[0], ("size",), each if label == "larger" else each[::-1])
        return
    others = [site for site in sites if site is not main and site.growth.rank > Rank.TEXT]
    for label, way in main.growth.ways.items():
        if label != REPEATED:
            plans = _plans(label, main, others)
            if label == LONGER and REPEATED in main.growth.ways:
                plans += _plans(REPEATED, main, others)
            yield Proposal(label, main, way.axes, plans)
    data = [site for site in sites if site.growth.rank >= min(Rank.ITEMS, main.growth.rank)]
    if LONGER in main.growth.ways and len(data) > 1:
        plans = [_each(label, data) for label in (LONGER, DISTINCT)]
        yield Proposal(ALL_LONGER, main, main.growth.ways[LONGER].axes, plans)


def _plans(label: str, main: Site, others: Sequence[Site]) -> list[Plan]:
    """Inputs that are aligned with the main one grow with it. Sizes may be equal by chance."""
    way = main.growth.ways[label]
    sizes = {main.growth.sizes[axis] for axis in way.axes}
    aligned, alike = {main: way.code}, {main: way.code}
    for site in others:
        growth = site.growth
        ways = {own: growth.ways[own] for own in (label, LONGER, WIDER) if own in growth.ways}
        for own, (code, axes) in ways.items():
            if {growth.sizes[axis] for axis in axes} <= sizes:
                aligned.setdefault(site, code)
                alike.update({site: code} if own == label else {})
    data = [site for site in others if site.growth.rank >= Rank.ARRAY]
    every = [] if label in (WIDER, SQUARE) else [_each(label, [main, *data])]
    return [aligned, alike, {main: way.code}, *every]


def _each(label: str, sites: Sequence[Site]) -> Plan:
    found = ((site, site.growth.ways.get(label) or site.growth.ways.get(LONGER)) for site in sites)
    return {site: way.code for site, way in found if way}


def changed(grown: Proposal, plan: Plan) -> Iterator[Proposal]:
    """Other sorts of the input that a plan has grown. Its like change with it, or else it alone."""
    main = grown.main
    for label in main.growth.changes:
        alone = {main: main.growth.changes[label].replace(VALUE, _atom(plan[main]))}
        together = {
            site: site.growth.changes[label].replace(VALUE, _atom(code))
            for site, code in plan.items()
            if label in site.growth.changes and site.growth.sizes.keys() == main.growth.sizes.keys()
        }
        yield Proposal(label, main, grown.axes, [{**plan, **together}, {**plan, **alone}])


def setup_of(call: Lifted, plan: Plan) -> str:
    """The example, with the code that grows its inputs, after what that code needs."""
    needs = [text for site, code in plan.items() for text in definitions(code, site.growth.names)]
    texts = []
    for line in dict.fromkeys([*call.lines, *(site.line for site in plan)]):
        grown = {
            site.node: code.replace(VALUE, _atom(line.text_of(site.node)))
            for site, code in plan.items()
            if site.line is line
        }
        texts.append(line.text_of(line.node, grown))
    imports = [text for text in texts if text.startswith(("import ", "from "))]
    first = [text for text in needs if text.startswith("import ")] + imports
    functions = [f"\n{text}\n" for text in dict.fromkeys(needs) if text.startswith("def ")]
    rest = [text for text in texts if text not in imports]
    return "\n".join([*dict.fromkeys(first), *functions, *rest]).replace("\n\n\n", "\n\n")


def _atom(code: str) -> str:
    """So that an attribute or an operator can follow it."""
    whole = ast.parse(f"({code})", mode="eval").body
    atoms = ast.Name, ast.Call, ast.Attribute, ast.Subscript, ast.List, ast.Dict
    return code if isinstance(whole, atoms) else f"({code})"

"""How large an operator's input may be, so that a call stays affordable.

The limits are read from a table, and not timed here, so that every host draws the same cases.
`scripts/catalogue_limits.py` makes the tables. Their numbers are powers of two.
"""

import csv
from collections import defaultdict
from dataclasses import replace
from functools import cache
from importlib.resources import files

from runner.worker.catalogue.templates import DTYPES, OUT, CatalogueEntry, Template

# For an operator that no table has. Even a quadratic one can afford it.
_UNKNOWN_POWER = 12


def limited(library: str, entry: CatalogueEntry) -> CatalogueEntry:
    def within(template: Template, mode: str, safe: dict[str, int]) -> dict[str, int]:
        forms = _table(library).get((entry.name.removesuffix(OUT), mode), {})
        # Another release may have a form or a dtype that the table lacks. It gets the least.
        rows = [forms[template.form]] if template.form in forms else list(forms.values())
        least = min((min(row.values()) for row in rows), default=_UNKNOWN_POWER)
        return {
            dtype: min(most, 2 ** min((row.get(dtype, least) for row in rows), default=least))
            for dtype, most in safe.items()
        }

    def capped(template: Template) -> Template:
        forward = within(template, "forward", template.forward)
        backward = within(template, "backward", template.backward)
        return replace(template, forward=forward, backward=backward)

    return replace(entry, templates=list(map(capped, entry.templates)))


@cache
def _table(library: str) -> dict[tuple[str, str], dict[str, dict[str, int]]]:
    """By operator and mode, then by form, then by dtype."""
    table: dict[tuple[str, str], dict[str, dict[str, int]]] = defaultdict(dict)
    text = files(__package__).joinpath(f"{library}_limits.csv").read_text()
    for row in csv.DictReader(text.splitlines()):
        powers = {dtype: int(row[dtype]) for dtype in DTYPES if row[dtype]}
        table[row["operator"], row["mode"]][row["form"]] = powers
    return table

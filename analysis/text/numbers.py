"""Numbers as programs print them, and as spreadsheets write them with either decimal mark."""

import re
from collections.abc import Iterable
from typing import Any

from runner.analysis.errors import UserError

# Possessive, so that a long run of digits is never scanned twice.
NUMBER = r"[-+]?+(?:\d{1,30}+\.?+\d{0,30}+|\.\d{1,30}+)(?:[eE][-+]?+\d{1,2}+)?+"
GROUPED = rf"\d{{1,3}}(?:,\d{{3}}){{1,9}}+(?!\d)(?:\.\d{{1,30}}+)?+|{NUMBER}"
# By decimal mark.
SPELLINGS = {
    ".": r"^[-+]?(\d{1,3}([, \xa0\u202f']\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?$",
    ",": r"^[-+]?(\d{1,3}([. \xa0\u202f']\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?$",
}
# Looks the same as a decimal and with its thousands apart.
EITHER = re.compile(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")


def decimal_mark(cells: Iterable[str], otherwise: str | None = None) -> str:
    """That of the cells which can be read only one way. Doubt is an error, with no `otherwise`."""
    shown: dict[str, str] = {}
    doubtful = None
    for cell in cells:
        fitting = [mark for mark, spelling in SPELLINGS.items() if re.match(spelling, cell)]
        if EITHER.match(cell):
            doubtful = doubtful or (cell if "," in cell else None)
        elif re.match(r"-?0[.,]\d+$", cell):
            shown.setdefault("," if "," in cell else ".", cell)
        elif len(fitting) == 1:
            shown.setdefault(fitting[0], cell)
    if len(shown) > 1:
        raise UserError(f"it has both {shown['.']} and {shown[',']}; use one decimal mark")
    if doubtful and not (shown or otherwise):
        raise UserError(
            f"{doubtful} may have a decimal comma or a thousands separator; save it with decimal "
            "points and no separators"
        )
    return next(iter(shown), (doubtful and otherwise) or ".")


def plain(cell: str, mark: str) -> str:
    """As `float` takes it, if it is a number."""
    if not re.match(SPELLINGS[mark], cell):
        return cell
    return re.sub(rf"[^-+\deE{mark}]", "", cell).replace(",", ".")


def finite(values: Iterable[Any]) -> list[float]:
    return [value for value in values if type(value) in (int, float) and abs(value) < 1e300]


def number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    if text.strip().isdigit() and value < 1e18:
        return int(value)
    return value if finite([value]) else None

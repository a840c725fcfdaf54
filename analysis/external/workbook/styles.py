"""How a column's numbers are shown, and which of them are coloured."""

import math
import re
from dataclasses import dataclass, replace

from runner.analysis.external.workbook.derived import AS_FAST, VERY_ACCURATE

ALARM = {"font_color": "#9C0006", "bg_color": "#FFC7CE"}


@dataclass(frozen=True)
class Style:
    """Values outside `low` to `high` are coloured. With no `pattern`, the size chooses one."""

    pattern: str | None = None
    low: float = -math.inf
    high: float = math.inf
    alarming_words: tuple[str, ...] = ()

    def number_format(self, value: float) -> str:
        if self.pattern:
            return self.pattern
        size = abs(value)
        if size >= 1000 or size % 1 == 0:
            return "#,##0"
        return "0.00" if size >= 10 else "0.0000" if size >= 0.01 else "0.00E+00"


# By a column's name, or by a figure's [unit].
_STYLES = {
    r"speedup_increase": Style("+0.0%;-0.0%;0.0%", low=AS_FAST - 1 - 1e-12),
    r"speedup(_med|_script|_inductor|_base)?|\[x\]": Style("0.000", low=AS_FAST),
    r"discrepancies_(dynamic_)?abs.*": Style("0.00E+00", high=VERY_ACCURATE),
    r"discrepancies_.*|\[f\]": Style("0.00E+00"),
    r"status_torch_export_failed": Style("0", high=0),
    r"status_.*": Style("0", low=1),
    r"speedup change": Style("+0.0%;-0.0%;0.0%"),
    r"change": Style(alarming_words=("broke", "inaccurate", "slower")),
    r"\[%\]": Style("0.0%"),
    r"\[bytes\]": Style("#,##0"),
}


def style_of(name: str, differences: bool) -> Style:
    style = next((_STYLES[key] for key in _STYLES if re.fullmatch(key, name)), Style())
    if not differences:
        return style
    is_speedup = style.low == AS_FAST
    return replace(style, low=AS_FAST - 1 if is_speedup else -math.inf, high=math.inf)

"""The summary and the changes, for a terminal."""

import polars as pl

from runner.analysis.external.workbook.baseline import CHANGES
from runner.analysis.external.workbook.columns import ALL, CONFIGURATION
from runner.analysis.text.tables import paragraph, text_table

_COLUMNS = {
    "models": ("number of models", "{:,.0f}"),
    "running": ("number of running models", "{:,.0f}"),
    "accurate": ("accuracy number", "{:,.0f}"),
    "passed": ("pass number", "{:,.0f}"),
    "pass rate": ("pass rate", "{:.1%}"),
    "geomean speed-up": ("average speedup (geo)", "{:.3f}x"),
}
_MOST_CHANGES = 20


def summary_text(summary: pl.DataFrame) -> str:
    """One table, with each configuration's name above its suites."""
    says_more = (pl.col("suite") != ALL) | (pl.len().over(CONFIGURATION) > 2)
    summary = summary.filter(says_more).sort(CONFIGURATION, maintain_order=True)
    figures = (_shown(summary[label], pattern) for label, pattern in _COLUMNS.values())
    rows = zip(summary["suite"].str.head(30), *figures, strict=True)
    header, *lines = text_table(["suite", *_COLUMNS], rows).split("\n")
    labels = summary[CONFIGURATION]
    shown = [f"  {header}"]
    for label, is_first, line in zip(labels, labels.is_first_distinct(), lines, strict=True):
        shown.append(f"{paragraph(label)}\n  {line}" if is_first else f"  {line}")
    return "\n".join(shown)


def changes_text(changes: pl.DataFrame) -> str:
    counts = (f"{n} {word}" for word in CHANGES if (n := (changes["change"] == word).sum()))
    lines = [f"Against the baseline: {', '.join(counts) or 'no model changed'}"]
    listed = changes.filter(~pl.col("change").is_in(["new", "gone"]))
    first = listed.head(_MOST_CHANGES)
    speedups = (_shown(first[name], "{:.3f}x") for name in ("speedup_base", "speedup"))
    models = first.select(pl.format("{} ({}, {})", "model_name", "suite", CONFIGURATION))
    if rows := list(zip(first["change"], *speedups, models.to_series(), strict=True)):
        lines.append(text_table(["change", "was", "is", "model"], rows))
    if len(listed) > len(rows):
        lines.append(f"and {len(listed) - len(rows)} more in the sheet CHANGES")
    return "\n".join(lines)


def _shown(values: pl.Series, pattern: str) -> list[str]:
    return ["" if value is None else pattern.format(value) for value in values]

"""The rows that --broken, --disc, --slow and the like give a workbook of their own."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import polars as pl

from runner.analysis.external.workbook.columns import MODEL
from runner.analysis.external.workbook.derived import GAIN, SCRIPT, eager, error, latency
from runner.analysis.external.workbook.model_rows import ModelRows

# A limit of this or more turns its flag off.
_OFF, _DEFAULT = 10, 1e9
_UNSAFE = re.compile(r"[^\w.+-]")
_CONDITIONS = {
    "disc": error.gt,
    "slow": GAIN.lt,
    "fast": GAIN.gt,
    "slow_script": pl.col("speedup_script").lt,
    "fast_script": pl.col("speedup_script").gt,
}


def subsets(
    merged: ModelRows, broken: bool, limits: Mapping[str, float], warn: Callable[[str], None]
) -> Iterator[tuple[str, ModelRows]]:
    """Each with the middle of its file's name. Flags that find no row leave a note."""
    conditions = {}
    for flag, limit in limits.items():
        if limit < _OFF:
            conditions[flag] = _CONDITIONS[flag](limit)
        elif limit < _DEFAULT:
            warn(f"--{flag} acts only below {_OFF}")
    chosen: list[tuple[str, pl.DataFrame]] = []
    if broken:
        failed = pl.col("harness_passed") == 0
        conditions["broken"] = (eager.is_not_null() & latency.is_null()) | failed
        never_ran = eager.is_null() & pl.col("harness_passed").is_null()
        chosen.append(("broken.eager", merged.rows.filter(never_ran)))
    for flag, condition in conditions.items():
        rows = merged.rows.filter(condition)
        if rows.is_empty():
            merged.ledger.notes.append(f"--{flag} finds no exported model")
        is_script = pl.col("exporter").is_in(SCRIPT) & flag.endswith("script")
        for exporter in rows["exporter"].unique().sort():
            is_own = pl.col("exporter") == exporter
            # The TorchScript runs of the same models stand beside them.
            beside = is_script & (is_own & condition).any().over(MODEL)
            part = merged.rows.filter((is_own & condition) | (beside & ~is_own))
            chosen.append((f"{flag}.{_UNSAFE.sub('_', exporter)[:100]}", part))
    taken: set[str] = set()
    for name, rows in chosen:
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        if len(rows):
            yield name, replace(merged, rows=rows)

"""What `runner aggregate` costs, on three real files and on multiples of their rows."""

import csv
import os
import resource
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, Workspace, peak_memory

_SHARED = Path(__file__).parents[2] / "shared" / "samples" / "aggregate" / "rawdata"
# Times the rows, and the most CPU seconds and bytes.
_TARGETS = {1: (2.5, None), 10: (12, 400e6), 40: (None, None)}


def aggregate(work: Workspace) -> Iterator[Figure]:
    files = sorted(Path(os.environ.get("RUNNER_RESULT_FILES", _SHARED)).glob("*_cuda.csv"))
    if not files:
        yield Figure("Aggregating", "not run: $RUNNER_RESULT_FILES has no *_cuda.csv")
        return
    for times, (most_seconds, most_bytes) in _TARGETS.items():
        folder = work.new_folder("results")
        rows = sum(_multiply(each, folder / each.name, times) for each in files)
        before = _children_seconds()
        peak = peak_memory("aggregate", folder / "out.xlsx", folder / "*.csv")
        seconds = _children_seconds() - before
        figure = (f"Aggregating {rows:,} rows", f"{seconds:.1f} s of CPU, {peak / 1e6:.0f} MB")
        if most_seconds:
            target = f"under {most_seconds} s" + (
                f", {most_bytes / 1e6:.0f} MB" if most_bytes else ""
            )
            yield Figure(*figure, target, seconds < most_seconds and peak <= (most_bytes or peak))
        else:
            yield Figure(*figure)


def _multiply(source: Path, copy: Path, times: int) -> int:
    """Each model again under new names."""
    with source.open(newline="") as original, copy.open("w", newline="") as file:
        rows = list(csv.DictReader(original))
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        for number in range(times):
            writer.writerows({**row, "model_name": f"{row['model_name']}-{number}"} for row in rows)
    return times * len(rows)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime

"""Times a library's operators, and prints the table of how large each may be.

    ENV/bin/python scripts/catalogue_limits.py numpy > runner/sources/catalogue/numpy_limits.csv

The sizes of drawn cases follow from these tables, and so do their ids. To add operators and leave
the other rows as they are, name them after the library, and append the rows to the table.
"""

import csv
import importlib.util
import math
import multiprocessing
import os
import signal
import sys
import warnings
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
WORKER = Path(__file__).parents[1] / "runner" / "worker" / "__init__.py"
sys.modules["worker"] = importlib.util.module_from_spec(
    importlib.util.spec_from_file_location("worker", WORKER)
)

from worker.catalogue.entries import entry_of  # noqa: E402
from worker.catalogue.export import operators_of  # noqa: E402
from worker.catalogue.templates import ANY, DTYPES, MOST_ELEMENTS  # noqa: E402
from worker.catalogue.trial_calls import TrialCalls, sizes_for  # noqa: E402
from worker.shelter import limit_memory  # noqa: E402

# Of a call. Beyond the caches it takes up to twice as long as smaller ones predict.
AFFORDABLE_SECONDS = 0.012
# What it costs to check an output: for each element, and for each array.
ELEMENT_SECONDS, ARRAY_SECONDS = 3e-9, 2e-5
LADDER = (2**4, 2**6, 2**8, 2**10, 2**12, 2**14, 2**16)
QUICK_SECONDS, MOST_SECONDS = 3e-4, 30


def cost(trials, template, dtype, sizes, backward=False):
    """In seconds, or None if the call raises."""
    first = trials.run(template, dtype, sizes, backward=backward)
    if not first:
        return None
    is_quick = first.seconds < QUICK_SECONDS / 2  # Or else it may have loaded code.
    second = first if is_quick else trials.run(template, dtype, sizes, backward=backward) or first
    checking = ELEMENT_SECONDS * first.elements + ARRAY_SECONDS * (len(first.outputs) - 1)
    return max(min(first.seconds, second.seconds), checking, 1e-7)


def dearest_axis(trials, template, dtype):
    """The axis that costs most as the only long one, if a shape may be that narrow."""
    shape = template.shape
    if not template.any_shape or (ANY not in shape and len(shape) == 1):
        return None
    axes = [None, *range(2 if ANY in shape else len(shape))]
    return max(
        axes, key=lambda a: cost(trials, template, dtype, sizes_for(template, 2**11, a)) or 0
    )


def powers(trials, template):
    """Each mode and dtype, with the power of two of the most elements that are affordable."""
    first = next(dtype for dtype in DTYPES if dtype in template.forward)
    axis, costs, most = dearest_axis(trials, template, first), {}, MOST_ELEMENTS
    for elements in LADDER:
        seconds = cost(trials, template, first, sizes_for(template, elements, axis))
        if seconds is None:
            most = max(costs, default=LADDER[0])
            break
        costs[elements] = seconds
        if seconds > AFFORDABLE_SECONDS / 6:
            break
    costs = costs or {most: AFFORDABLE_SECONDS}
    *_, before, last = [next(iter(costs.values())), *costs.values()]
    # Sizes that `x` lacks or has twice suggest a product of matrices, however quick so far.
    named = [size for size in template.shape if size in template.sizes]
    least_degree = 1.0 if sorted(named) == sorted(template.sizes) else 1.5
    degree = min(3.0, max(least_degree, math.log(last / before, 4)))
    quick = max(QUICK_SECONDS, 2 * min(costs.values()))
    probe = max((n for n in costs if costs[n] < quick and n <= 2**14), default=LADDER[0])
    # What a dtype or a backward pass adds grows at least as the rest does.
    growth = max((max(costs) / probe) ** least_degree, last / costs[probe])
    for mode, dtypes in (("forward", template.forward), ("backward", template.backward)):
        for dtype in dtypes:
            sizes = sizes_for(template, probe, axis)
            seconds = cost(trials, template, dtype, sizes, mode == "backward") or math.inf
            at_top = last + max(seconds - costs[probe], 0) * growth
            affordable = max(costs) * (AFFORDABLE_SECONDS / at_top) ** (1 / degree)
            yield mode, dtype, round(math.log2(max(LADDER[0], min(most, affordable))))


def print_rows(source, name):
    """Templates of one form share a row, with the smallest of their limits."""
    limit_memory(2**30)
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    rows = {}
    for template in entry_of(source, name).templates:
        for mode, dtype, power in powers(TrialCalls(source), template) if template.grows else ():
            row = rows.setdefault((name, template.form, mode), {})
            row[dtype] = min(power, row.get(dtype, power))
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerows([*key, *map(row.get, DTYPES)] for key, row in rows.items())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    library, *names = sys.argv[1:]
    source = operators_of(library)
    if not names:
        print("operator", "form", "mode", *DTYPES, sep=",", flush=True)
    for name in names or source.names():
        fork = multiprocessing.get_context("fork").Process(target=print_rows, args=(source, name))
        fork.start()
        fork.join()

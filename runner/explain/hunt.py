"""Measures further cases that sharpen the regions of the changed operators, and then test them."""

import math
import time
from collections.abc import Callable, Iterable, Sequence

from runner.analysis.findings.summary import Summary
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.metrics import Track
from runner.analysis.runs.regions import Regions
from runner.analysis.runs.run_folder import RunWriter
from runner.explain.hunting_ground import HuntingGround
from runner.sources.fuzzed.fuzzer import Fuzzer

_MOST_ROUNDS = 3


def hunt(
    writer: RunWriter,
    fuzzers: Sequence[Fuzzer],
    measure: Callable[[Origin], bool],
    late: float = math.inf,
    most_operators: int | None = None,
) -> bool:
    """`measure` takes the run's cases of one origin. Both return False when time runs out.

    From the time `late`, regions are tested as they are, and not sharpened any more.
    """
    run = writer.run

    def take(origin: Origin, cases: Iterable[Case]) -> bool:
        for case in cases:
            if case.id not in run.cases:
                writer.append(case)
        return measure(origin)

    def test(keys: Sequence[Track]) -> bool:
        for _ in range(2):  # The second time adds cases where the score is close.
            finders = Summary(run).finders
            if not take(Origin.CHECK, (c for k in keys for c in grounds[k].checks(finders[k]))):
                return False
        return True

    if not fuzzers:
        return True
    summary, by_key = Summary(run), {each.track: each for each in fuzzers}
    changed = dict.fromkeys(each.track for each in summary.findings if each.ratio)
    keys = [each for each in changed if each in by_key][:most_operators]
    if not (grounds := {each: HuntingGround(by_key[each], run.cases) for each in keys}):
        return True
    # A resumed run goes on with the regions that it has stored.
    unsettled = [each for each in keys if each not in run.regions]
    for _ in range(_MOST_ROUNDS):
        if not unsettled or time.monotonic() >= late:
            break
        before = {key: summary.finders[key] for key in unsettled}
        if not take(Origin.HUNTED, (c for k in unsettled for c in grounds[k].probes(before[k]))):
            return False
        summary = Summary(run)
        unsettled = [
            k for k in unsettled if not grounds[k].is_settled(before[k], summary.finders[k])
        ]
    for key in keys:
        if key not in run.regions:
            writer.append(Regions.of(key, summary.finders[key].regions))
    if not test(keys):
        return False
    if time.monotonic() >= late:
        return True
    finders = Summary(run).finders
    refitted = {key: again for key in keys if (again := finders[key].second_attempt())}
    for each in refitted.values():
        writer.append(each)
    return not refitted or test(list(refitted))

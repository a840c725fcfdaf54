"""The adaptive loop run on supplied samples, to learn how often the verdict rule is right."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from runner.analysis.runs.records import Stage
from runner.analysis.verdicts.decision import Judgement, judge
from runner.analysis.verdicts.posterior import Series

# Given a case's index and a pair's, a log ratio and its standard error.
Sampler = Callable[[int, int], tuple[float, float]]


def replay(
    sampler: Sampler, groups: Sequence[Hashable], threshold: float
) -> tuple[list[Judgement], list[Series]]:
    """Sample one case per entry of `groups` for as long as a real run would measure it."""
    series = [Series([], 0, group, adaptive=True) for group in groups]
    pair = 0
    while True:
        judgements = judge(series, threshold)
        if not any(judgement.next_stage for judgement in judgements):
            return judgements, series
        for index, (old, judgement) in enumerate(zip(series, judgements, strict=True)):
            if judgement.next_stage:
                screened = old.screened + (judgement.next_stage is Stage.SCREEN)
                series[index] = replace(
                    old, samples=[*old.samples, sampler(index, pair)], screened=screened
                )
        pair += 1

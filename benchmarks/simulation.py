"""The verdict rule's error rates, on simulated noise. The tests run a smaller number of these."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.harness import Figure, Workspace, share
from runner.analysis.runs.records import Measurement, Stage, Timings
from runner.analysis.verdicts.decision import MAX_PAIRS, Judgement, Verdict
from runner.analysis.verdicts.replay import replay

_ROUNDS = 6


@dataclass(frozen=True)
class Noise:
    """As log ratios. By default a measurement is typically 1.2% off, and one in a hundred 18%.

    per_process  the scale of a case's error that lasts for a pair, varying twofold between cases
    per_block    the scale of each block's own error
    drift        of the machine's speed from one block to the next
    per_pair     a bias that all the cases of a pair share
    per_install  a bias that a case keeps in every pair
    two_modes    the share of cases in which a process is 30% slower, 3 times in 10
    """

    per_process: float = 0.008
    per_block: float = 0.01
    drift: float = 0.01
    per_pair: float = 0.004
    per_install: float = 0.003
    two_modes: float = 0.03


def simulate(seed: int, slowdowns: list[float], noise: Noise | None = None) -> list[Judgement]:
    """A whole adaptive run, from blocks of timings to verdicts, with a case per slowdown."""
    noise, rng, cases = noise or Noise(), np.random.default_rng(seed), len(slowdowns)
    scales = noise.per_process * rng.lognormal(0, math.log(2), cases)
    truth = np.log1p(slowdowns) + rng.normal(0, noise.per_install, cases)
    pair_bias = rng.normal(0, noise.per_pair, MAX_PAIRS)
    has_modes = rng.random(cases) < noise.two_modes

    def sampler(case: int, pair: int) -> tuple[float, float]:
        sides = np.array([0, truth[case] + pair_bias[pair % MAX_PAIRS]])
        sides[1] += scales[case] * rng.standard_t(2.5)
        sides += has_modes[case] * math.log(1.3) * (rng.random(2) < 0.3)
        speed = np.cumsum(rng.normal(rng.normal(0, noise.drift), noise.drift, 2 * _ROUNDS))
        by_side = speed.reshape(_ROUNDS, 2)
        by_side[1::2] = by_side[1::2, ::-1].copy()
        blocks = np.exp(sides + by_side + noise.per_block * rng.standard_t(3, (_ROUNDS, 2)))
        ref, new = (Timings(1, tuple(each)) for each in blocks.T.tolist())
        return Measurement("", Stage.SCREEN, "rn" * (_ROUNDS // 2), ref, new).sample

    return replay(sampler, [None] * cases, threshold=0.05)[0]


def has_alarm(judgements: list[Judgement]) -> bool:
    return any(each.verdict in (Verdict.SLOWER, Verdict.FASTER) for each in judgements)


def simulated(work: Workspace) -> Iterator[Figure]:
    runs = 2000
    alarmed = sum(has_alarm(simulate(work.seed * runs + each, [0.0] * 100)) for each in range(runs))
    yield Figure(
        "Simulated A/A runs with a false alarm",
        share(alarmed, runs),
        "at most 2%",
        alarmed <= 0.02 * runs,
    )

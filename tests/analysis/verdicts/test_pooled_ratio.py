"""One ratio for many cases."""

from dataclasses import replace

from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.pooled_ratio import pooled_ratio
from runner.analysis.verdicts.results import results_of
from tests.analysis.made_up import case, made_up_run


def test_a_small_change_everywhere_shows_in_the_pooled_ratio(tmp_path):
    results = results_of(made_up_run(tmp_path, [(case(n), 1.03) for n in range(30)]))
    assert {each.verdict for each in results} == {Verdict.SAME}
    pooled = pooled_ratio(results)
    assert 1 < pooled.low < 1.03 < pooled.high


def test_a_bias_that_a_pair_shares_widens_the_pooled_interval(tmp_path):
    def biased(measurement, factor):
        return replace(
            measurement,
            new=replace(measurement.new, wall=tuple(factor * w for w in measurement.new.wall)),
        )

    results = results_of(made_up_run(tmp_path, [(case(n), 1.0) for n in range(300)]))
    factors = (1.03, 1.0, 1.01)
    pooled = pooled_ratio(
        [replace(r, measurements=list(map(biased, r.measurements, factors))) for r in results]
    )
    assert pooled.low < 1 < pooled.value

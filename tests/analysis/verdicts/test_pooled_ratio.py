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
    steady = pooled_ratio(results)
    assert pooled.high / pooled.low > 1.03 and steady.high / steady.low < 1.005


def test_cases_that_were_measured_once_count_as_much_as_those_measured_again(tmp_path):
    ratios = [(case(n), 1 if n else 3) for n in range(10)]
    slow, *steady = results_of(made_up_run(tmp_path, ratios))
    pooled = pooled_ratio([slow, *(replace(r, measurements=r.measurements[:1]) for r in steady)])
    assert 1.05 < pooled.low < 3**0.1 < pooled.high < 1.2

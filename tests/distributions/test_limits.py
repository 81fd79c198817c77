"""A family whose best fit lies on its edge names that limit, and is that distribution."""

import numpy as np
import pytest
from scipy import stats

import likeliest as lk

LEVELS = (np.arange(80) + 0.5) / 80
LIGHT = stats.beta(1, 3).ppf(LEVELS)
STEEP = stats.gamma(0.6).ppf(LEVELS)
PARETO = stats.pareto(2).ppf(LEVELS**1.2)
COUNTS = np.repeat([5, 6, 7], 20)


def power_function(x):
    return stats.powerlaw(1 / np.log(x.max() / x).mean(), scale=x.max())


def fitted(twin, **held):
    return lambda x: twin(*twin.fit(x, **held))


@pytest.mark.parametrize(
    ("name", "x", "words", "limit"),
    [
        ("lomax", LIGHT, "exponential", fitted(stats.expon, floc=0)),
        ("burr", LIGHT, "Weibull", fitted(stats.weibull_min, floc=0)),
        ("burr", PARETO, "Pareto", fitted(stats.pareto, floc=0)),
        ("generalized_gamma", PARETO, "Pareto", fitted(stats.pareto, floc=0)),
        ("generalized_gamma", 1 / PARETO, "power function", power_function),
        ("weibull3", STEEP + 5, "shifted exponential", fitted(stats.expon)),
        ("weibull3", np.log(STEEP), "Gumbel of minima", fitted(stats.gumbel_l)),
        ("pearson3", STEEP + 5, "shifted exponential", fitted(stats.expon)),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_limit_is_named_and_matches_scipys_fit_of_it(name, x, words, limit):
    fit, twin = lk.fit(x, name), limit(x)
    assert words in fit.boundary
    assert fit.loglik == pytest.approx(twin.logpdf(x).sum(), abs=1e-5)
    assert fit.distribution.logpdf(x).sum() == pytest.approx(fit.loglik, abs=1e-5)
    assert fit.distribution.quantile(LEVELS) == pytest.approx(twin.ppf(LEVELS), rel=1e-3)
    assert fit.distribution.mean == pytest.approx(twin.mean(), rel=1e-4)


@pytest.mark.parametrize("x", [COUNTS, 0 * COUNTS, 0 * COUNTS + 20])
def test_successes_with_no_extra_variation_are_binomial(x):
    fit, twin = lk.fit(x, "beta_binomial", fixed={"n": 20}), stats.binom(20, x.mean() / 20)
    assert "binomial" in fit.boundary
    assert fit.distribution.cdf(np.arange(21)) == pytest.approx(twin.cdf(np.arange(21)))


def test_a_known_threshold_allows_a_falling_hazard():
    shape, _, scale = stats.weibull_min.fit(STEEP, floc=0)
    fit = lk.fit(STEEP + 5, "weibull3", fixed={"loc": 5})
    assert fit.params == pytest.approx({"shape": shape, "scale": scale, "loc": 5}, rel=1e-3)


def test_an_extension_is_ranked_unasked_only_where_the_data_need_it():
    x = lk.GeneralizedGamma(0, 4, 2).quantile((np.arange(600) + 0.5) / 600)
    assert "generalized_gamma" in lk.compare(x).table()["family"]
    assert "generalized_gamma" not in lk.compare(x[::10]).table()["family"]
    plain = lk.compare(lk.Weibull(2, 1).sample(300, seed=0)).table()["family"]
    assert not {"generalized_gamma", "burr", "weibull3", "pearson3"} & set(plain)


def test_an_interval_at_a_limit_allows_for_the_rest_of_the_family():
    x = stats.beta(1, 12).ppf(LEVELS)
    lomax, wider, limit = (lk.fit(x, it) for it in ("lomax", "generalized_pareto", "exponential"))
    # The Lomax is the generalized Pareto of shape 0 or more, and has a lower maximum.
    drop = stats.chi2.ppf(0.95, 1) + 2 * (wider.loglik - lomax.loglik)
    level = stats.chi2.cdf(drop, 1)
    expected = limit.interval(quantile=0.99).low, wider.interval(quantile=0.99, level=level).high
    assert lomax.interval(quantile=0.99) == pytest.approx(expected, rel=0.005)
    steepest = wider.interval("shape", level=level).high
    assert lomax.interval("shape").low == pytest.approx(1 / steepest, rel=0.005)


def test_a_limit_is_tested_as_a_case_on_the_edge():
    x = lk.BetaBinomial(20, 15, 30).sample(100, seed=0)
    fits = (lk.fit(x, name, fixed={"n": 20}) for name in ("binomial", "beta_binomial"))
    test = lk.likelihood_ratio_test(*fits)
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, 1) / 2)

"""Tests of fit, and the likelihood-ratio test."""

import numpy as np
import pytest
from scipy import stats

import likeliest as lk

X = lk.Weibull(1.8, 50).sample(60, seed=1)


def censor(x, how, rng):
    if how == "right":
        limits = rng.uniform(20, 150, len(x))
        return lk.right_censored(np.minimum(x, limits), x <= limits), None
    if how == "left":
        return lk.censored(np.where(x < 25, np.nan, x), np.maximum(x, 25)), None
    if how == "binned":
        return lk.censored(x // 15 * 15, x // 15 * 15 + 15), None
    return x[x > 20], (20, None)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("kolmogorov_smirnov", "ks"), ("anderson_darling", "ad"), ("cramer_von_mises", "cvm")],
)
def test_goodness_of_fit_matches_scipys_bootstrap(ours, theirs):
    fit = lk.fit(X, "gumbel")
    expected = stats.goodness_of_fit(stats.gumbel_r, X, statistic=theirs, n_mc_samples=400, rng=0)
    found = fit.goodness_of_fit(replicates=1999)[ours]
    assert found.statistic == pytest.approx(expected.statistic, rel=1e-6)
    assert found.p_value == pytest.approx(expected.pvalue, abs=0.08)


@pytest.mark.parametrize("how", ["right", "left", "binned", "truncated"])
def test_p_values_are_uniform_under_the_model_and_small_otherwise(how):
    rng = np.random.default_rng(4)

    def p_value(truth, n):
        data, window = censor(truth.sample(n, rng), how, rng)
        return (
            lk.fit(data, "weibull", truncation=window)
            .goodness_of_fit(39, rng.integers(1000))["cramer_von_mises"]
            .p_value
        )

    assert np.mean([p_value(lk.Weibull(1.8, 50), 60) for _ in range(40)]) == pytest.approx(
        0.5, abs=0.14
    )
    assert p_value(lk.Mixture([lk.Gamma(40, 1.2), lk.Gamma(90, 1)]), 300) < 0.03


def test_chi_square_tells_poisson_from_overdispersed_counts():
    rng = np.random.default_rng(5)
    p_values = [
        lk.fit(rng.poisson(4, 150), "poisson").goodness_of_fit(99)["chi_square"].p_value
        for _ in range(40)
    ]
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.14)
    assert (
        lk.fit(rng.negative_binomial(2, 0.3, 150), "poisson")
        .goodness_of_fit()["chi_square"]
        .p_value
        < 0.01
    )


def test_likelihood_ratio_test_halves_the_p_value_on_an_edge():
    simple, full = lk.fit(X, "exponential"), lk.fit(X, "weibull")
    statistic = 2 * (full.loglik - simple.loglik)
    assert lk.likelihood_ratio_test(simple, full).p_value == pytest.approx(
        stats.chi2.sf(statistic, 1)
    )
    counts = lk.NegativeBinomial(5, 12).sample(100, seed=0)
    edge = lk.likelihood_ratio_test(lk.fit(counts, "poisson"), lk.fit(counts, "negative_binomial"))
    assert edge.p_value == pytest.approx(stats.chi2.sf(edge.statistic, 1) / 2)
    with pytest.raises(ValueError, match="not a regular special case"):
        lk.likelihood_ratio_test(simple, lk.fit(X, "lognormal"))
    with pytest.raises(ValueError, match="different data"):
        lk.likelihood_ratio_test(simple, lk.fit(X + 1, "weibull"))

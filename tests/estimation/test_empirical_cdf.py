"""Estimates of a cdf that assume no family."""

import numpy as np
from scipy import stats

import likeliest as lk
from likeliest.samples.nonparametric_cdf import empirical_cdf

X = lk.Weibull(1.8, 50).sample(60, seed=1)


def test_kaplan_meier_and_turnbull_match_scipy():
    time, event = X.round(), np.arange(60) % 3 > 0
    expected = stats.ecdf(stats.CensoredData.right_censored(time, ~event)).cdf
    name, at, cdf = empirical_cdf(lk.fit(lk.right_censored(time, event), "weibull").observations())
    assert name == "Kaplan-Meier"
    np.testing.assert_allclose(cdf, expected.evaluate(at))
    mirrored = lk.censored(np.where(event, -time, np.nan), -time - 1e-9 * ~event)
    name, at, cdf = empirical_cdf(lk.fit(mirrored, "normal").observations())
    assert name == "Turnbull"
    np.testing.assert_allclose(cdf, 1 - expected.evaluate(-at - 0.5), atol=1e-6)

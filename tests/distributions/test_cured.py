"""Cure models, against their formulas written out with SciPy."""

import pickle

import numpy as np
import pytest
from scipy import optimize, special, stats

import likeliest as lk

TRUTH = lk.cured("weibull")(cured_prob=0.3, shape=1.5, scale=4)
X = TRUTH.sample(200, seed=0)
TIME, FAILED = np.minimum(X, 12), X < 12


def test_a_share_never_fails():
    twin, x = stats.weibull_min(1.5, scale=4), np.array([1e-9, 2, 9, 1e5])
    assert TRUTH.sf(x) == pytest.approx(0.3 + 0.7 * twin.sf(x))
    assert TRUTH.logsf(x) == pytest.approx(np.log1p(-0.7 * twin.cdf(x)), rel=1e-10, abs=0)
    assert TRUTH.quantile([0.35, 0.71]) == pytest.approx([twin.median(), np.inf])
    assert TRUTH.mean == TRUTH.tail_mean(0.5) == TRUTH.truncated(3).mean == np.inf
    assert TRUTH.limited_mean(100) == pytest.approx(30 + 0.7 * twin.mean(), rel=1e-9)
    assert TRUTH.truncated(None, 1e3).mean == pytest.approx(twin.mean(), rel=1e-9)
    assert TRUTH.truncated(3).sf(1e3) == pytest.approx(0.3 / (0.3 + 0.7 * twin.sf(3)))
    assert np.isinf(X).mean() == pytest.approx(0.3, abs=0.1)


def test_the_fit_is_the_maximum_of_the_written_likelihood(tmp_path):
    def cost(point):
        share, twin = special.expit(point[0]), stats.weibull_min(point[1], scale=point[2])
        alive = np.log(share + (1 - share) * twin.sf(12)) * (~FAILED).sum()
        return -alive - (np.log1p(-share) + twin.logpdf(TIME[FAILED])).sum()

    best = optimize.minimize(cost, [-0.8, 1.5, 4])
    fit = lk.fit(lk.right_censored(TIME, FAILED), "cured_weibull")
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-7)
    assert fit.params["cured_prob"] == pytest.approx(special.expit(best.x[0]), rel=1e-4)
    lk.save(fit, tmp_path / "fit")
    assert lk.load(tmp_path / "fit").distribution == fit.distribution
    assert pickle.loads(pickle.dumps(fit.distribution)) == fit.distribution


def test_where_all_fail_none_is_cured():
    fit = lk.fit(X[FAILED], lk.cured(lk.Weibull))
    assert "cured_prob = 0" in fit.boundary
    assert fit.params == pytest.approx({"cured_prob": 0} | lk.fit(X[FAILED], "weibull").params)


def test_a_parameter_called_mean_is_not_taken_for_the_mean():
    it = lk.cured("inverse_gaussian")(0.2, mean=3, shape=7)
    assert (it.params["mean"], it.mean) == (3, np.inf)
    counts = lk.ZeroInflatedNegativeBinomial(0.5, mean=8, size=3).sample(400, seed=0)
    fit = lk.fit(counts, "zero_inflated_negative_binomial")
    assert fit.distribution.mean == pytest.approx(counts.mean())
    for method in "profile", "wald":
        low, high = fit.interval("mean", method=method)
        assert 6 < low < fit.params["mean"] < high < 10


def test_a_gompertz_whose_hazard_dies_away_cures_a_share():
    it = lk.Gompertz(shape=-0.5, rate=1)
    assert it.sf(1e4) == pytest.approx(np.exp(-2))
    assert it.mean == it.quantile(0.9) == np.inf


def test_only_lifetimes_can_be_cured():
    for family in "von_mises", "dirichlet", "cured_weibull":
        with pytest.raises(ValueError, match="needs a family of lifetimes"):
            lk.cured(family)

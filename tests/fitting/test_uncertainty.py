"""Intervals, against exact theory and SciPy."""

import numpy as np
import pytest
from accuracy_fits import coverage, sweep_once
from scipy import optimize, stats
from twins import TWINS

import likeliest as lk

HALF_CHI2 = stats.chi2.ppf(0.95, 1) / 2
X = lk.Weibull(1.8, 50).sample(60, seed=1)


def test_profile_interval_of_a_normal_mean_has_its_closed_form():
    fit = lk.fit(X, "normal")
    half = X.std() * np.sqrt(np.expm1(2 * HALF_CHI2 / len(X)))
    expected = pytest.approx((X.mean() - half, X.mean() + half), rel=1e-6)
    assert fit.interval("mean") == expected
    assert fit.interval(quantile=0.5) == expected
    assert fit.interval(lambda it: it.mean) == expected


def test_profile_interval_follows_a_monotone_function():
    fit = lk.fit(X, "weibull")
    assert fit.interval(function=lambda it: it.shape**-3) == pytest.approx(
        np.array(fit.interval("shape"))[::-1] ** -3, rel=1e-5
    )
    rayleigh = lk.fit(X, "rayleigh")
    assert rayleigh.interval("theta") == pytest.approx(
        0.5 / np.array(rayleigh.interval("scale"))[::-1] ** 2
    )


def test_wald_interval_and_covariance_of_a_normal():
    fit, sd = lk.fit(X, "normal"), X.std()
    np.testing.assert_allclose(fit.covariance, np.diag([sd**2 / 60, sd**2 / 120]), atol=1e-12)
    se = sd * np.sqrt(1 / 60 + stats.norm.ppf(0.9) ** 2 / 120)
    expected = stats.norm.interval(0.8, X.mean() + sd * stats.norm.ppf(0.9), se)
    assert fit.interval(quantile=0.9, level=0.8, method="wald") == pytest.approx(expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_bootstrap_interval_matches_scipys(weighted):
    values, counts = np.unique(X.round(-1), return_counts=True)
    fit = lk.fit(values, "normal", weights=counts) if weighted else lk.fit(X.round(-1), "normal")
    expected = stats.bootstrap(
        (X.round(-1),), np.std, method="percentile", rng=0
    ).confidence_interval
    assert fit.interval("sd", method="bootstrap") == pytest.approx(expected, rel=0.03)


def test_ends_of_the_support_get_their_exact_intervals():
    x = lk.Uniform(0, 10).sample(12, seed=2)
    fit = lk.fit(x, "uniform", fixed={"low": 0})
    assert fit.interval("high") == pytest.approx((x.max(), x.max() * 0.05 ** (-1 / 12)), rel=1e-6)
    both = lk.fit(x, "uniform")
    assert both.interval("low") == pytest.approx(
        (x.min() - np.ptp(x) * (0.05 ** (-1 / 11) - 1), x.min()), rel=1e-6
    )
    low, high = both.interval(quantile=0.5)
    half = np.ptp(x) * (0.05 ** (-1 / 11) - 1) / 2
    assert (low, high) == pytest.approx(
        (x.min() + np.ptp(x) / 2 + np.array([-half, half])), rel=1e-4
    )
    assert "fails for low and high" in both.summary()
    with pytest.raises(ValueError, match="not valid at an end"):
        both.interval("low", method="wald")


def test_intervals_on_a_boundary_reach_it():
    counts = np.array([4, 5, 3, 4, 6, 5, 4, 3, 5, 4, 4, 5])
    fit = lk.fit(counts, "negative_binomial")

    def fall(size):
        return fit.loglik - stats.nbinom.logpmf(counts, size, size / (size + counts.mean())).sum()

    assert fit.interval("size") == pytest.approx(
        (optimize.brentq(lambda s: fall(s) - HALF_CHI2, 1, 1e3), np.inf), rel=1e-5
    )


def test_interval_of_a_count_quantile_spans_the_likelihood_region():
    x = lk.NegativeBinomial(20, 3).sample(80, seed=3)
    fit = lk.fit(x, "negative_binomial")
    mean, size = np.meshgrid(np.linspace(14, 28, 150), np.linspace(1.2, 7, 150))
    twins = stats.nbinom(size[..., None], (size / (size + mean))[..., None])
    plausible = twins.ppf(0.9)[twins.logpmf(x).sum(axis=-1) > fit.loglik - HALF_CHI2]
    assert fit.interval(quantile=0.9) == (plausible.min(), plausible.max())


def test_changed_data_are_noticed():
    x = X.copy()
    fit = lk.fit(x, "weibull")
    x *= 2
    with pytest.raises(ValueError, match="changed since the fit"):
        fit.interval("shape")


def test_a_group_needs_only_its_own_rows_unchanged():
    x, halves = X.copy(), np.arange(len(X)) % 2
    fits = lk.fit(lk.right_censored(x, x < x.max()), "weibull", by=halves, truncation=(x / 9, None))
    plain = lk.fit(x, "weibull", by=halves)
    before = plain[1].interval("shape")
    x[halves == 1] *= 2
    for each in (fits, plain):
        assert np.array_equal(each[0].observations().lower, X[::2])
    assert plain[1].interval("shape") == before
    with pytest.raises(ValueError, match="changed since the fit"):
        plain[1].goodness_of_fit()


def test_profile_intervals_cover():
    for share in coverage("weibull", 100).values():
        assert share == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / 100))


@pytest.mark.parametrize("name", TWINS)
def test_no_silent_miss_on_random_samples(name):
    assert {sweep_once(name, 0), sweep_once(name, 1, incomplete=True)} <= {"maximum", "boundary"}


@pytest.mark.parametrize(
    ("times", "failures"), [([30, 650, 900] + [1000] * 17, 3), ([5, 10, 10, 10, 10], 1)]
)
@pytest.mark.parametrize("p", [0.001, 0.1])
def test_a_far_quantiles_interval_ends_on_the_chi_square_limit(times, failures, p):
    times, event = np.array(times), np.arange(len(times)) < failures
    fit = lk.fit(lk.right_censored(times, event), "weibull")
    for end in fit.interval(quantile=p):

        def cost(log_shape, end=end):
            hazard = -np.log1p(-p) * (times / end) ** np.exp(log_shape)
            return hazard.sum() - (log_shape + np.log(hazard / times))[event].sum()

        assert fit.loglik + optimize.minimize_scalar(cost, bounds=(-6, 3)).fun == pytest.approx(
            HALF_CHI2, abs=1e-4
        )


def test_a_functions_interval_does_not_depend_on_its_scale_or_the_parameters():
    fit = lk.fit(X, "weibull")
    np.testing.assert_allclose(
        np.log(fit.interval(lambda it: it.sf(500))),
        fit.interval(lambda it: it.logsf(500)),
        rtol=1e-4,
    )
    for offset in (1e3, 1e6):
        narrow = offset + X / 100
        expected = np.array(lk.fit(narrow, "normal").interval("mean")) - offset
        np.testing.assert_allclose(
            np.array(lk.fit(narrow, "gamma").interval(lambda it: it.mean)) - offset,
            expected,
            rtol=1e-3,
        )
    heavy = lk.fit(stats.genpareto(0.6).rvs(30, random_state=1), "generalized_pareto")
    assert heavy.interval("shape")[1] > 1
    assert heavy.interval(lambda it: it.mean)[1] == np.inf
    assert lk.fit(X, "exponential", fixed={"rate": 1}).interval(quantile=0.5) == pytest.approx(
        (np.log(2),) * 2
    )

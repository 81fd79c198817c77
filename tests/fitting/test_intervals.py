"""Every interval lies in its quantity's domain, holds its estimate, and names its method."""

import copy
import pickle
import random

import numpy as np
import pytest
from scipy import optimize, special, stats
from twins import TWINS

import likeliest as lk
from likeliest.distributions.catalogue import family_named

Z = stats.norm.ppf(0.975)
HOURS, FAILED = np.array([21, 35, 52, 66, 70, 90.0]), np.array([1, 1, 1, 1, 0, 0])


def pickled(thing):
    return pickle.loads(pickle.dumps(thing))


@pytest.mark.parametrize("method", [None, "profile"])
def test_no_events_give_the_exact_bound(method):
    never = lk.fit([0] * 59, "bernoulli").interval("p", method=method)
    assert never == pytest.approx(stats.binomtest(0, 59).proportion_ci())
    assert never.method == "exact"
    always = lk.fit([7] * 3, "binomial", fixed={"n": 7}).interval("p", level=0.9, method=method)
    assert always == pytest.approx(stats.binomtest(21, 21).proportion_ci(0.9))
    counts = lk.fit([0] * 10, "poisson")
    limit = stats.chi2.ppf(0.975, 2) / 20  # Garwood (1936)
    assert counts.interval("rate", method=method) == pytest.approx((0, limit))
    assert counts.interval(lambda it: it.pdf(0)) == pytest.approx((np.exp(-limit), 1))


@pytest.mark.parametrize("kept", [copy.copy, pickled])
def test_a_wald_interval_is_on_the_scale_that_has_no_bounds(kept):
    fit = kept(lk.fit(lk.right_censored(HOURS, FAILED), "exponential"))
    rate, factor = 4 / HOURS.sum(), np.exp([-Z / 2, Z / 2])  # log(rate) has the error 1 / sqrt(4)
    assert fit.interval("rate", method="wald") == pytest.approx(rate * factor)
    life = fit.interval(quantile=0.01, method="wald")
    assert life == pytest.approx(-np.log(0.99) / rate * factor)
    assert fit.interval(lambda it: it.mean, method="wald") == pytest.approx(factor / rate)
    assert fit.interval(lambda it: it.logsf(9), method="wald") == pytest.approx(
        -9 * rate * factor[::-1]
    )
    assert fit.interval(lambda it: np.log(it.rate), method="wald") == pytest.approx(
        np.log(rate * factor)
    )
    p = np.exp(-5 * rate)
    logits = np.log(p / (1 - p)) + np.array([-Z, Z]) * 5 * rate / 2 / (1 - p)
    for total in (1, 100, 350):  # a probability, a percentage, the survivors of a fleet
        found = fit.interval(lambda it, total=total: total * it.sf(5), method="wald")
        assert found == pytest.approx(total / (1 + np.exp(-logits)))


def test_the_wald_interval_of_a_probability_is_on_the_logit_scale_with_extra_zeros_too():
    fit = lk.fit(lk.ZeroInflatedPoisson(0.3, 5).sample(30, seed=1), "zero_inflated_poisson")
    ends = special.logit([*fit.interval(lambda it: it.sf(3), method="wald")])
    assert ends.mean() == pytest.approx(special.logit(fit.distribution.sf(3)))


def test_a_share_of_a_category_has_a_logit_interval_and_an_exact_one_at_the_ends():
    low, high = lk.fit(["a"] + ["b"] * 19, "categorical").interval("probs")
    odds = np.exp(np.log(1 / 19) + np.array([-Z, Z]) * np.sqrt(1 / 1 + 1 / 19))
    assert (low["a"], high["a"]) == pytest.approx(odds / (1 + odds))
    low, high = lk.fit(["a"] * 20, "categorical").interval("probs")
    assert (low["a"], high["a"]) == pytest.approx(stats.binomtest(20, 20).proportion_ci())


def test_a_variance_of_several_variables_stays_positive():
    rows = lk.MultivariateNormal([0, 0], np.eye(2)).sample(5, seed=0)
    fit = lk.fit(rows, "multivariate_normal")
    low, high = fit.interval("cov")
    cov, se = fit.params["cov"], fit.se["cov"]
    assert low.diagonal() == pytest.approx(cov.diagonal() * np.exp(-Z * np.sqrt(2 / 5)))
    assert high[0, 1] == pytest.approx(cov[0, 1] + Z * se[0, 1])


def test_a_copy_has_the_originals_interval_and_a_pickle_says_that_it_has_not():
    fit = lk.fit([0.4, 2.5], "exponential")
    original = fit.interval("rate")
    for twin in (copy.copy(fit), copy.deepcopy(fit)):
        assert (twin.interval("rate"), twin.interval("rate").method) == (original, "profile")
    assert repr(pickled(fit).interval("rate")).startswith("95% wald interval (0.")
    assert pickled(original).method == "profile"


def test_a_loaded_mixture_has_wald_intervals_for_any_quantity():
    x = lk.Mixture([lk.Normal(0, 1), lk.Normal(40, 1)], [0.1, 0.9]).sample(50, seed=0)
    fit, near = pickled(lk.fit(x, lk.mixture("normal", 2, covariance="shared"))), np.sum(x < 20)
    odds = near / (50 - near) * np.exp(np.array([-Z, Z]) * np.sqrt(1 / near + 1 / (50 - near)))
    assert fit.interval("weight1") == pytest.approx(odds / (1 + odds))
    assert fit.interval(lambda it: it.cdf(20)) == pytest.approx(odds / (1 + odds), rel=1e-5)


@pytest.mark.parametrize("name", TWINS)
def test_an_interval_lies_in_its_domain_and_holds_its_estimate(name):
    rng = random.Random(name)
    n, seed, level = rng.randint(5, 30), rng.randrange(1000), rng.choice([0.2, 0.95, 0.999])
    method = rng.choice(["profile", "profile", "wald", "bootstrap"])
    family, params = family_named(name), TWINS[name][0]
    x = family(**params).sample(n * max(1, 2 * len(params) - 4), seed)  # more for flexible ones
    try:
        fit = lk.fit(x, name, fixed={"n": params["n"]} if "n" in params else None)
    except lk.FitError:
        return
    it, middle = fit.distribution, np.median(x)
    asked = [({"param": each}, fit.params[each], it._parameter_domain(each)) for each in fit.se]
    asked.append(({"function": lambda it: it.sf(middle)}, it.sf(middle), lk.FRACTION))
    if not it.discrete:
        asked.append(({"quantile": 0.01}, it.quantile(0.01), it.support))
    for what, estimate, domain in asked:
        try:
            found = fit.interval(**what, level=level, method=method, replicates=39)
        except ValueError as refusal:
            assert method != "profile" or "level or infinite" in str(refusal)
            continue
        assert domain.low <= found.low <= estimate <= found.high <= domain.high, what
        assert found.method in (method, "exact")


def test_a_summary_states_the_censoring_and_the_truncation():
    fit = lk.fit(lk.right_censored(HOURS, FAILED), "exponential", truncation=(20, None))
    assert "n = 6; 2 right-censored; truncated below 20" in pickled(fit).summary()
    ranges = lk.censored([None, 1, 2, 3], [1, 1, 4, 3])
    fit = lk.fit(ranges, "gamma", truncation=(None, [9, 8, 9, 9]))
    assert "1 left-censored; 1 interval-censored; truncated above a limit per row" in fit.summary()


def test_too_many_replicates_are_refused():
    with pytest.raises(ValueError, match="at most 1,000,000"):
        lk.fit(HOURS, "gamma").interval("shape", method="bootstrap", replicates=10**9)


def test_a_one_sided_bound_is_an_end_of_the_wider_interval():
    fit = lk.fit(lk.right_censored(HOURS, FAILED), "weibull")
    for method in ("profile", "wald"):
        low, high = fit.interval(quantile=0.1, level=0.9, method=method)
        assert fit.interval(quantile=0.1, side="lower", method=method) == pytest.approx(
            (low, np.inf)
        )
        assert fit.interval(quantile=0.1, side="upper", method=method) == pytest.approx((0, high))
    assert fit.interval(lambda it: it.sf(30), side="lower").high == 1
    end = lk.fit(HOURS, "uniform", fixed={"low": 0}).interval("high", side="upper")
    assert end.high == pytest.approx(90 * 0.05 ** (-1 / 6))
    assert lk.fit([0] * 10, "poisson").interval("rate", side="upper").high == pytest.approx(
        stats.chi2.ppf(0.95, 2) / 20
    )


@pytest.mark.parametrize("n", [8, 5000])
def test_a_band_is_the_range_over_the_likelihood_contour(n):
    x = lk.Normal(10, 2).sample(n, seed=0)
    # The normal's contour in closed form: for each sd, the two means at which it has fallen enough.
    sd = x.std() * np.exp(np.linspace(-4, 4, 400_001) / np.sqrt(n))
    room = Z**2 / n - 2 * np.log(sd / x.std()) - x.var() / sd**2 + 1
    sd, gap = np.tile(sd[room > 0], 2), (sd * np.sqrt(np.abs(room)))[room > 0]
    contour = stats.norm(x.mean() + np.r_[gap, -gap][::20, None], sd[::20, None])
    fit, at, p = lk.fit(x, "normal"), np.linspace(2, 24, 12), np.linspace(0.01, 0.99, 12)
    for found, values in (
        (fit.interval(quantile=p), contour.ppf(p)),
        (fit.interval(lambda it: it.sf(at)), contour.sf(at)),
        (fit.interval(lambda it: [float(it.sf(each)) for each in at[:3]]), contour.sf(at[:3])),
        (fit.interval(lambda it: np.cumsum(it.pdf(at), -1)), contour.pdf(at).cumsum(axis=1)),
    ):
        np.testing.assert_allclose(found, [values.min(axis=0), values.max(axis=0)], rtol=2e-4)


@pytest.mark.parametrize("method", ["profile", "wald", "bootstrap"])
@pytest.mark.parametrize("family", ["gamma", "exponential", "laplace"])
def test_a_band_has_the_shape_of_its_quantity_and_the_ends_of_each_element(family, method):
    fit, at = lk.fit(np.tile(HOURS, 2) + np.arange(12), family), np.array([[0, 20], [50, 90]])
    band = np.array(fit.interval(lambda it: it.sf(at), method=method, replicates=99))
    for place in np.ndindex(at.shape):
        alone = fit.interval(lambda it, x=at[place]: it.sf(x), method=method, replicates=99)
        assert band[:, *place] == pytest.approx(alone, rel=1e-6)


def test_a_mean_that_may_be_infinite_has_no_upper_bound():
    fit = lk.fit(lk.GeneralizedPareto(scale=1, shape=0.6).sample(20, seed=3), "generalized_pareto")
    assert fit.params["shape"] < 1 < fit.interval("shape").high
    assert fit.interval(lambda it: it.mean).high == np.inf


def test_a_band_of_count_quantiles_is_that_of_each():
    fit = lk.fit(lk.NegativeBinomial(20, 3).sample(80, seed=3), "negative_binomial")
    band = np.transpose(fit.interval(quantile=[0.001, 0.5, 0.9]))
    assert band.tolist() == [list(fit.interval(quantile=p)) for p in (0.001, 0.5, 0.9)]
    assert fit.interval(lambda it: it.quantile(0.9)) == tuple(band[2])


def test_a_profile_follows_a_ridge_to_the_limit_of_its_family():
    x = lk.Weibull3(shape=2.5, scale=8, loc=3).sample(200, seed=0)
    x = x[x >= 6][:100]
    fit = lk.fit(x, "weibull3", truncation=(6, None))
    low = fit.interval(quantile=0.9).low

    def fall(quantile, shape):
        def minus_loglik(log_width):
            scale = shape * np.exp(log_width)
            law = stats.weibull_min(shape, quantile - scale * np.log(10) ** (1 / shape), scale)
            return len(x) * law.logsf(6) - law.logpdf(x).sum()

        return fit.loglik + optimize.minimize_scalar(minus_loglik, bounds=(0.5, 3)).fun

    falls = [fall(low, shape) for shape in (4, 10, 100, 1e6)]
    assert min(falls) == pytest.approx(stats.chi2.ppf(0.95, 1) / 2, abs=1e-3)


def test_the_band_of_a_mixture_needs_newtons_method_alone(monkeypatch):
    rng = np.random.default_rng(0)
    x = lk.Weibull(1.7, 10).sample(200, seed=rng) * rng.choice([1, 5], 200)
    fit, levels = lk.fit(x, lk.mixture("weibull", 2)), np.linspace(0.05, 0.95, 19)
    monkeypatch.delattr("likeliest.fitting.inference.profile.climb")
    low, high = fit.interval(quantile=levels)
    # A quantile's bound is where the cdf's opposite bound crosses its level.
    assert fit.interval(lambda it: it.cdf(low)).high == pytest.approx(levels, abs=1e-4)
    assert fit.interval(lambda it: it.cdf(high)).low == pytest.approx(levels, abs=1e-4)


def test_a_profile_reaches_the_shifted_exponentials_at_the_edge_of_the_weibull():
    x = lk.Weibull3(shape=1.2, scale=5, loc=4).sample(50, seed=0)
    fit = lk.fit(x, "weibull3")
    scales = np.linspace(3, 9, 6000)
    logliks = stats.expon(x.min(), scales[:, None]).logpdf(x).sum(axis=1)
    widest = scales[logliks > fit.loglik - Z**2 / 2].max()
    assert fit.boundary is None
    assert fit.interval(quantile=0.99).high >= stats.expon(x.min(), widest).ppf(0.99)


@pytest.mark.parametrize("shape", [0.9, 1.2], ids=["on the boundary", "near it"])
def test_a_band_against_the_end_of_the_support_spans_a_grid_of_the_plausible_weibulls(shape):
    x = lk.Weibull3(shape, scale=5, loc=4).sample(50, seed=0)
    fit, p = lk.fit(x, "weibull3"), np.array([0.01, 0.3, 0.6, 0.99])
    k = 1 + np.linspace(0, 0.9, 60)[:, None, None] ** 2
    loc = x.min() - np.linspace(0, 1, 100)[:, None] ** 2
    scale, excess = np.geomspace(3, 12, 400), x - loc
    loglik = len(x) * np.log(k / scale**k) + special.xlogy(k - 1, excess).sum(-1, keepdims=True)
    loglik -= (excess**k).sum(-1, keepdims=True) / scale**k
    plausible = loglik > fit.loglik - Z**2 / 2
    k, loc, scale = (each[plausible, None] for each in np.broadcast_arrays(k, loc, scale))
    quantiles = loc + scale * (-np.log1p(-p)) ** (1 / k)
    low, high = fit.interval(quantile=p)
    beyond = np.array([quantiles.min(axis=0) - low, high - quantiles.max(axis=0)]) / (high - low)
    assert beyond.min() > -1e-6
    assert beyond.max() < 0.01


def test_a_quantile_that_truncation_hides_may_have_no_bound():
    x = lk.GEV(10, 2, 0.1).sample(400, seed=0)
    fit = lk.fit(x[x > 9.6][:100], "gev", truncation=(9.6, None))
    # As loc runs off, the values above the limit tend to a generalized Pareto, which fits as well.
    tail = lk.fit(x[x > 9.6][:100], "generalized_pareto", truncation=(9.6, None))
    assert tail.loglik > fit.loglik - Z**2 / 2
    assert tail.params["shape"] < 0
    assert fit.interval(quantile=0.5).low == -np.inf


def test_a_long_band_near_a_limit_has_the_ends_of_its_elements_alone(monkeypatch):
    fit = lk.fit(lk.Weibull3(1.05, 5, 4).sample(200, seed=2), "weibull3")
    p = np.linspace(0.01, 0.99, 30)
    alone = fit.interval(quantile=p[[3, 14, 25]])
    monkeypatch.setattr("likeliest.fitting.inference.profile._LONG_CLIMB", 0)
    np.testing.assert_allclose(np.array(fit.interval(quantile=p))[:, [3, 14, 25]], alone, rtol=1e-5)


def test_an_open_end_is_not_the_limit_along_one_parameter_where_another_goes_further():
    """The size leads only to a Poisson, and a far intercept leaves no count above 0."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    table = {"x": x, "y": rng.negative_binomial(2, 2 / (2 + np.exp(2.5 + 0.4 * x)))}
    fit = lk.fit("y", "negative_binomial", table=table, covariates=["x"])

    def tail(counts):
        return counts.truncated(1, None).tail_mean(0.9)

    assert 0 <= fit.interval(tail, at={"x": 1}, side="upper").low <= 1

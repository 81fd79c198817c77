"""Each quicker way to a result agrees with a peer, or with the same data by the long way."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from twins import TWINS, loglik

import likeliest as lk
from likeliest._numerics.selection import ranked
from likeliest.distributions.catalogue import family_named

SUMMARISED = [name for name in TWINS if family_named(name)._has_sufficient_statistics()]


def typical(name):
    return family_named(name)(**TWINS[name][0])


@pytest.mark.parametrize("name", [*SUMMARISED, "laplace"])
@pytest.mark.parametrize("n", [40, 150_000])
def test_a_sample_alone_is_fitted_like_the_only_group(name, n):
    rng = np.random.default_rng(n)
    x, weights = typical(name).sample(n, seed=0).astype(np.float32), rng.integers(3, size=n)
    x[rng.random(n) < 0.1] = np.nan
    alone = lk.fit(x, name, weights=weights)
    grouped = lk.fit(x, name, weights=weights, by=np.zeros(n, int))[0]
    seen = ~np.isnan(x) & (weights > 0)
    assert alone.missing == np.count_nonzero(np.isnan(x) & (weights > 0))
    assert alone.n == weights[seen].sum()
    assert alone.params == pytest.approx(grouped.params, rel=1e-8)
    assert alone.se == pytest.approx(grouped.se, rel=1e-5)
    values = x[seen].astype(float)
    assert alone.loglik == pytest.approx(loglik(name, alone.params, values, None, weights[seen]))
    first = next(iter(alone.se))
    assert alone.interval(first) == pytest.approx(grouped.interval(first), rel=1e-6)


def test_errors_outlive_the_data_and_resampling_does_not():
    x = typical("normal").sample(50, seed=0)
    fit, sd = lk.fit(x, "normal"), x.std()
    x[:] = x[::-1] * 2
    assert fit.se["mean"] == pytest.approx(sd / np.sqrt(50))
    with pytest.raises(ValueError, match="changed since the fit"):
        fit.interval("sd", method="bootstrap")


@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf])
def test_a_bad_weight_is_named_even_beside_a_missing_value(bad):
    with pytest.raises(ValueError, match="row 2 has"):
        lk.fit([1.0, np.nan, 3.0, 4.0], "normal", weights=[1, bad, 1, 1])


@pytest.mark.parametrize(("name", "dtype"), [("gamma", "f4"), ("normal", "i4"), ("poisson", "i4")])
def test_a_one_pass_fit_copies_no_long_input(name, dtype, monkeypatch):
    monkeypatch.setenv("LIKELIEST_THREADS", "2")
    x = np.tile(np.arange(1, 11, dtype=dtype), 800_000)
    lk.fit(x[:1_000_000], name)
    tracemalloc.start()
    mean = lk.fit(x, name).distribution.mean
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert mean == pytest.approx(5.5)
    assert peak < 4 * len(x)  # half of a copy in doubles


@pytest.mark.parametrize("name", ["gamma", "laplace", "poisson"])
def test_rows_with_the_same_limits_count_as_one(name):
    x, rng = typical(name).sample(20_000, seed=0).astype(float), np.random.default_rng(1)
    limit = np.where(rng.random(len(x)) < 0.99, 6, np.floor(rng.uniform(3, 9, len(x))))
    inspected = rng.random(len(x)) < 0.4
    lower = np.where(x > limit, limit, np.where(inspected, np.ceil(x) - 1, x))
    upper = np.where(x > limit, np.inf, np.where(inspected, np.ceil(x), x))
    fit = lk.fit(lk.censored(lower, upper), name)
    assert fit.loglik == pytest.approx(loglik(name, fit.params, lower, upper), rel=1e-10)
    for key, se in fit.se.items():
        for side in (-0.05, 0.05):
            moved = fit.params | {key: fit.params[key] + side * se}
            assert loglik(name, moved, lower, upper) < fit.loglik


@given(st.integers(1, 60_000), st.floats(0, 1), st.sampled_from([2, 50, 10**9]), st.booleans())
def test_a_rank_is_that_of_the_sorted_values(n, share, distinct, periodic):
    x = np.random.default_rng(n).integers(distinct, size=n).astype(float)
    if periodic:  # in step with the subsample, which then misleads
        x[:: max(1, n // 4096)] = -1
    ranks = [int(share * (n - 1)), min(int(share * n) + 1, n - 1)]
    np.testing.assert_array_equal(ranked(x, ranks), np.sort(x)[ranks])


@pytest.mark.parametrize("name", ["gamma", "logistic", "poisson"])
def test_a_long_sample_follows_its_law_on_any_number_of_threads(name, monkeypatch):
    member, twin = typical(name), TWINS[name][1](**TWINS[name][0])
    x = member.sample(200_000, seed=3)
    marks = twin.ppf([0.01, 0.3, 0.6, 0.99])
    np.testing.assert_allclose((x[:, None] <= marks).mean(axis=0), twin.cdf(marks), atol=0.005)
    assert abs(np.corrcoef(x[:28_571], x[28_571:57_142])[0, 1]) < 0.03  # the first two blocks
    monkeypatch.setenv("LIKELIEST_THREADS", "1")
    np.testing.assert_array_equal(x, member.sample(200_000, seed=3))


@pytest.mark.parametrize("name", ["poisson", "binomial", "geometric", "negative_binomial"])
def test_many_counts_have_the_masses_and_quantiles_of_few(name):
    member, twin = typical(name), TWINS[name][1](**TWINS[name][0])
    x = member.sample(5000, seed=0)
    p = np.append(np.random.default_rng(0).random(5000), [1e-200, 1 - 1e-10])
    np.testing.assert_allclose(member.logpdf(x), twin.logpmf(x))
    np.testing.assert_allclose(member.sf(x + 0.5), twin.sf(x))
    np.testing.assert_array_equal(member.quantile(p), twin.ppf(p))


@given(st.floats(-6, 6), st.sampled_from([1e-30, 1e-5, 0.02, 0.5, 0.9, 1 - 1e-9]))
def test_newtons_quantiles_invert_the_cdf_at_any_shape(log_shape, p):
    for member in (lk.InverseGaussian(2, 10**log_shape), lk.VonMises(0, 10**log_shape)):
        assert member.cdf(member.quantile(p)) == pytest.approx(p, rel=1e-7, abs=1e-15)


@pytest.mark.parametrize("tails", [stats.norm, stats.t(1.5)])
def test_a_binned_plane_is_the_direct_sum_to_four_digits_everywhere(tails):
    rng = np.random.default_rng(2)
    points, weights = tails.rvs(size=(6000, 2), random_state=rng), rng.uniform(0.1, 3, 6000)
    at = np.vstack([points[:300], rng.normal(0, 4, (400, 2)), rng.normal(0, 40, (200, 2))])
    at[0, 1] = np.nan
    widths = np.array([0.1, 0.3])
    terms = np.nansum(stats.norm.logpdf(at[:, None], points, widths), axis=2)
    direct = np.logaddexp.reduce(terms + np.log(weights / weights.sum()), axis=1)
    found = lk.KernelDensity(points, widths, weights).logpdf(at)
    np.testing.assert_allclose(found, direct, rtol=1e-9, atol=1e-4)


@pytest.mark.parametrize("name", ["normal", "gamma", "exponential"])
def test_a_sum_that_overflows_is_refused(name):
    with pytest.raises(lk.FitError, match="overflows"):
        lk.fit([1.7e308, 1.6e308, 1e308], name)


@pytest.mark.parametrize("unit", [1e-170, 1e160])
def test_extreme_units_only_rescale_errors_and_draws(unit):
    x = np.array([2.0, 3, 5, 9])
    plain, scaled = (lk.fit(each, "pareto").se["scale"] for each in (x, x * unit))
    assert scaled / unit == pytest.approx(plain)
    draws = lk.InverseGaussian(unit, unit).sample(5, seed=0)
    np.testing.assert_allclose(draws / unit, lk.InverseGaussian(1, 1).sample(5, seed=0))
    assert lk.Geometric(1e-19).sample(4000, seed=0).mean() == pytest.approx(1e19, rel=0.1)

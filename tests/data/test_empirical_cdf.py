"""Estimates of a cdf that assume no family."""

import numpy as np
import pytest
from scipy import optimize, stats

import likeliest as lk
from likeliest._data.empirical_cdf import empirical_cdf
from likeliest._data.observations import Columns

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


def test_turnbull_is_the_life_table_where_units_enter_at_an_inspection():
    life, entry = lk.Weibull(2, 3).sample(20_000, seed=0), np.arange(20_000) % 4
    year, entry = np.ceil(life[life > entry]), entry[life > entry]
    fit = lk.fit(lk.censored(year - 1, year), "weibull", truncation=(entry, None))
    _, at, cdf = empirical_cdf(fit.observations())
    hazard = [(year == t).sum() / ((entry < t) & (year >= t)).sum() for t in at]
    np.testing.assert_allclose(cdf, 1 - np.cumprod(np.subtract(1, hazard)), atol=1e-5)
    np.testing.assert_allclose(cdf[:3], stats.weibull_min.cdf([1, 2, 3], 2, scale=3), atol=0.015)


def test_mass_can_end_where_a_later_unit_enters():
    # With mass p in (0, 1] and q in (1, 2], the likelihood is (p + q) (1 - p - q) / (1 - p).
    # The row that enters at 1 is best served by q = 0, and then p rises to 1.
    rows = Columns(np.array([0.0, 2]), np.array([2.0, 3]), truncation=(np.arange(2.0), np.inf))
    _, at, cdf = empirical_cdf(rows)
    assert at[0] == 1
    assert cdf[0] == pytest.approx(1, abs=0.01)


def test_turnbull_of_one_inspection_each_is_the_isotonic_regression():
    visit = np.sort(np.random.default_rng(0).uniform(0, 100, 60))
    failed = visit > X
    rows = Columns(np.where(failed, -np.inf, visit), np.where(failed, visit, np.inf))
    _, at, cdf = empirical_cdf(rows)
    expected = optimize.isotonic_regression(failed.astype(float)).x
    np.testing.assert_allclose(cdf, expected[visit.searchsorted(at)], atol=1e-4)

"""What is done for all groups in one batch must equal what is done for each group alone."""

import numpy as np
import polars as pl
import pytest

import likeliest as lk

SIZES = [25, 40, 12, 40]
GROUPS = np.repeat(list("abcd"), SIZES)


@pytest.mark.parametrize(
    ("truth", "asked"),
    [
        (lk.GEV(loc=10, scale=2, shape=0.1), {"quantile": [0.5, 0.9]}),
        (lk.Weibull(2, 10), {"function": lambda it: it.sf(12), "side": "lower"}),
        (lk.Weibull(2, 10), {"param": "shape", "level": 0.8}),
        (lk.Poisson(3), {"quantile": 0.9}),
        (lk.NegativeBinomial(mean=9, size=2), {"quantile": 0.9}),
    ],
)
def test_intervals_of_all_groups_are_those_of_separate_fits(truth, asked):
    x = truth.sample(len(GROUPS), seed=1)
    for label, found in lk.fit(x, type(truth), by=GROUPS).interval(**asked).items():
        alone = lk.fit(x[label == GROUPS], type(truth)).interval(**asked)
        np.testing.assert_allclose(found, alone, rtol=1e-5)
        assert (found.method, found.side) == (alone.method, alone.side)


def test_groups_with_no_events_have_the_exact_mean_and_sd_of_their_posterior():
    prior = {"rate": lk.Gamma(shape=0.5, rate=1)}
    fits = lk.fit([0, 0, 0, 0, 4], "poisson", by=list("aaabc"), prior=prior)
    expected = [(0.5 / 4, 0.5**0.5 / 4), (0.5 / 2, 0.5**0.5 / 2), (3.5 / 2, 3.5**0.5 / 2)]
    np.testing.assert_allclose(fits.table()["rate", "rate_se"], expected)


def test_a_summary_builds_only_the_groups_that_it_shows():
    fits = lk.fit(np.arange(200.0), "kde", by=np.arange(200) // 2)
    assert "100 groups." in fits.summary(most=5)
    assert len(fits._built) == 5


def test_a_group_with_no_interval_costs_the_others_nothing():
    fits = lk.fit([0, 0, 4, 8], "poisson", by=list("aabb"))
    found = fits.interval("rate", method="wald")
    assert np.isnan(found["a"]).all()
    assert "boundary" in found["a"].method
    assert found["b"] == pytest.approx(6 * np.exp(np.array([-1, 1]) * 1.959964 / np.sqrt(12)))
    with pytest.raises(ValueError, match="rat"):
        fits.interval("rat")


@pytest.mark.parametrize("family", ["weibull", "gev"])
def test_regressions_of_all_groups_are_those_of_separate_fits(family):
    rng = np.random.default_rng(0)
    year, kind = rng.uniform(1990, 2020, len(GROUPS)), rng.choice(["u", "v"], len(GROUPS))
    kind[GROUPS == "c"] = rng.choice(["v", "w"], 12)
    kind[[0, 30, 100]] = "w"  # so that only the third group lacks a level
    y = rng.weibull(4, len(GROUPS)) * np.exp(year / 100 - 20) * np.repeat([1, 1e3, 1, 1e-3], SIZES)
    year[3] = np.nan
    table = pl.DataFrame({"y": y, "year": year, "kind": kind, "group": GROUPS})
    settings = {"covariates": ["year", "kind"], "fixed": {"shape": -0.2} if family == "gev" else {}}
    asked = {"quantile": 0.9, "at": {"year": 2020, "kind": "v"}}
    fits = lk.fit("y", family, table=table, by="group", **settings)
    for method in ("profile", "wald"):
        intervals = fits.interval(**asked, method=method)
        for label in "abcd":
            alone = lk.fit("y", family, table=table.filter(group=label), **settings)
            assert fits[label].params == pytest.approx(alone.params, rel=1e-6)
            assert fits[label].se == pytest.approx(alone.se, rel=1e-4)
            assert (fits[label].missing, fits[label].notes) == (alone.missing, alone.notes)
            assert intervals[label] == pytest.approx(alone.interval(**asked, method=method), 1e-4)
            np.testing.assert_allclose(fits[label].residuals(), alone.residuals(), atol=1e-5)


def test_limits_that_a_groups_rows_share_count_once_for_each_row():
    rng = np.random.default_rng(0)
    entry, stop = np.repeat([1, 2, 1, 3], SIZES), rng.choice([5, 7], len(GROUPS))
    x, weights = entry + rng.exponential(3, len(GROUPS)), rng.integers(1, 4, len(GROUPS))
    life = lk.right_censored(np.minimum(x, stop), x < stop)
    fits = lk.fit(life, "exponential", by=GROUPS, weights=weights, truncation=(entry, None))
    for label, fit in fits.items():
        own = weights * (label == GROUPS)
        assert fit.params["rate"] == pytest.approx(own @ (x < stop) / (own @ (life.first - entry)))

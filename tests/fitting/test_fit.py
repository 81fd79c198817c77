"""The three outcomes of a fit, its arguments, groups and rankings."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import likeliest as lk

X = lk.Gamma(3, 0.5).sample(200, seed=1)


def test_rayleigh_theta_is_n_over_the_sum_of_squares():
    fit = lk.fit([12, 17, 20, 24, 25, 30, 32, 50], "rayleigh")
    assert fit.distribution.theta == pytest.approx(8 / 6458, rel=1e-14)
    assert "0.00123877" in fit.summary(truth=lk.Rayleigh(theta=0.001))
    assert lk.fit(X, lk.Rayleigh, fixed={"theta": 0.125}).params == {"scale": 2}


def test_criteria_count_only_what_is_estimated():
    fit = lk.fit([*X, np.nan, None], "gamma", fixed={"shape": 3})
    assert (fit.n, fit.missing, list(fit.se)) == (200, 2, ["rate"])
    assert (fit.aic, fit.bic) == pytest.approx((2 - 2 * fit.loglik, np.log(200) - 2 * fit.loglik))
    assert "2 missing values left out" in fit.summary()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_every_per_row_argument_may_name_a_column(frame):
    rng = np.random.default_rng(2)
    data = {
        "t": X,
        "e": rng.random(200) < 0.8,
        "w": rng.integers(1, 4, 200),
        "in": X / 3,
        "g": ["a", "b"] * 100,
    }
    named = lk.fit(
        lk.right_censored("t", "e"),
        "weibull",
        weights="w",
        truncation=("in", None),
        by="g",
        table=frame(data),
    )
    alone = lk.fit(
        lk.right_censored(X[1::2], data["e"][1::2]),
        "weibull",
        weights=data["w"][1::2],
        truncation=(X[1::2] / 3, None),
    )
    assert named["b"].params == pytest.approx(alone.params)


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch):
    x, results = lk.StudentT(4, 1, 2).sample(300_000, seed=0), []
    for threads in ("1", "3"):
        monkeypatch.setenv("LIKELIEST_THREADS", threads)
        results.append([lk.fit(x, family).params for family in ("student_t", "normal", "laplace")])
    assert results[0] == results[1]
    assert results[0][2]["loc"] == np.median(x)


@pytest.mark.parametrize(
    ("x", "family", "settings", "cause"),
    [
        ([], "normal", {}, "no rows"),
        ([np.nan], "normal", {}, "1 is missing"),
        ([1, 2, np.inf], "normal", {}, "infinite value.*row 3"),
        ([3, 0, 2, 0], "gamma", {}, r"2 values lie outside the support \(first at row 2.*above 0"),
        ([1, 2.5], "poisson", {}, "row 2: 2.5.*whole"),
        ([1, "two"], "normal", {}, "row 2 holds 'two'"),
        ([1, 2, 3], "gama", {}, "Did you mean 'gamma'"),
        ([1, 2, 3], "gamma", {"weights": [1, 1]}, "3 rows of data but 2 weights"),
        ([1, 2, 3], "gamma", {"weights": [1, -1, 1]}, "row 2 has -1"),
        ([1, 2, 3], "gamma", {"by": [1, 2]}, "lengths differ"),
        ([1, 2, 3], "gamma", {"fixed": {"scale": 1}}, "Unknown gamma parameter 'scale'"),
        ([1, 2, 3], "gamma", {"fixed": {"shape": -1}}, "must be above 0"),
        ([1, 2, 3], "gamma", {"truncation": (2, None)}, "outside the truncation"),
        ([1, 2, 3], "binomial", {}, "needs its n"),
        ([1, 2, 3], "weibull", {"method": "closed_form"}, "Use one of: 'auto', 'newton'"),
        ([1, 2, 3], "uniform", {"method": "gradient"}, "Use one of: 'auto', 'closed_form'"),
        ("y", "gamma", {"table": {"x": [1, 2]}}, "Unknown column 'y'"),
        ([[1, 2], [3, 4]], "normal", {}, "multivariate"),
        (lk.censored([1, 5], [2, 4]), "normal", {}, "lower end is above the upper"),
        (lk.censored([1, 1.5], [3, 2]), "normal", {}, "no single maximum|unbounded"),
        (lk.censored([None, 2], [2, None]), "normal", {}, "no single maximum"),
        (lk.right_censored([1, 2], [1, 2]), "weibull", {}, "row 2 has 2"),
        (lk.right_censored([1, 2], [0, 0]), "weibull", {}, "all observations are right-censored"),
        (lk.right_censored([5, 2], [1, 0]), "weibull", {"truncation": (3, None)}, "row 2"),
    ],
)
def test_bad_input_names_its_cause(x, family, settings, cause):
    with pytest.raises(ValueError, match=cause):
        lk.fit(x, family, **settings)


@pytest.mark.parametrize(
    "family",
    [
        "normal",
        "lognormal",
        "gamma",
        "inverse_gamma",
        "weibull",
        "loglogistic",
        "beta",
        "logistic",
        "cauchy",
        "laplace",
        "gumbel",
        "student_t",
        "inverse_gaussian",
        "gev",
        "pareto",
        "uniform",
        "von_mises",
    ],
)
@pytest.mark.parametrize("count", [1, 7])
def test_equal_values_have_no_estimate(family, count):
    with pytest.raises(lk.FitError, match="all values are equal"):
        lk.fit([0.1] * count, family)


@pytest.mark.parametrize(
    ("x", "family", "words", "loglik"),
    [
        ([0, 0, 0], "negative_binomial", "mean = 0", 0),
        ([0, 0, 0], "zero_inflated_poisson", "rate = 0", 0),
        ([0, 0, 0], "geometric", "p = 1", 0),
        ([1, 1], "bernoulli", "p = 1", 0),
        (lk.censored([0, None], [0, 3]), "poisson", "rate = 0", 0),
        (
            [1, 2, 3],
            "zero_inflated_poisson",
            "zero_prob = 0 (Poisson)",
            stats.poisson.logpmf([1, 2, 3], 2).sum(),
        ),
        (np.arange(8) * np.pi / 4, "von_mises", "kappa = 0", -8 * np.log(2 * np.pi)),
        ([0, 6, 8, 9, 9.5, 9.8, 9.9, 10], "gev", "shape -> -1", -8 * (1 + np.log(10 - 62.2 / 8))),
    ],
)
def test_a_proper_limit_is_a_named_boundary(x, family, words, loglik):
    fit = lk.fit(x, family)
    assert fit.boundary.startswith(words)
    assert fit.loglik == pytest.approx(loglik, abs=1e-9)


def test_a_group_that_fails_stops_no_other():
    x, site = (
        [*X[:40], 5, 5, 1, -2, np.nan, 3],
        ["a"] * 40 + ["tied", "tied", "bad", "bad", "gone", None],
    )
    fits = lk.fit(x, "weibull", by=site)
    table = {row["group"]: row for row in fits.table().to_dicts()}
    assert table["a"]["shape"] == pytest.approx(stats.weibull_min.fit(X[:40], floc=0)[0], rel=1e-4)
    assert (table["a"]["error"], table["tied"]["shape"], fits.missing, list(fits)) == (
        None,
        None,
        1,
        ["a"],
    )
    for group, cause in {"tied": "equal", "bad": "row 44", "gone": "missing"}.items():
        assert cause in table[group]["error"]
        with pytest.raises(lk.FitError, match=cause):
            fits[group]


def test_three_cells_are_matched_exactly_by_two_irregular_parameters():
    for family in ("uniform", "pareto", "laplace"):
        fit = lk.fit(lk.censored([None, 1, 2], [1, 2, None]), family, weights=[2, 5, 3])
        assert fit.distribution.cdf([1, 2]) == pytest.approx([0.2, 0.7], abs=1e-7)


def test_a_plateau_does_not_hide_a_truncated_uniforms_maximum():
    data, entry = lk.right_censored([2.1, 3, 4, 5, 6], [0, 1, 1, 1, 1]), [1, 2.5, 3.5, 3.5, 4]
    fit = lk.fit(data, "uniform", truncation=(entry, None))
    assert fit.loglik == pytest.approx(-np.log(3 * 2.5 * 2.5 * 2))


@pytest.mark.parametrize(
    ("x", "family", "settings"),
    [
        (lk.right_censored([3, 6, 9, 19], [0, 0, 0, 1]), "laplace", {}),
        (
            lk.censored([None, 2, None, 4, None, 6, 7], [1, None, 3, None, 5, None, None]),
            "laplace",
            {},
        ),
        ([1, 2, 3, 1, 1, 70, 1, 2, 1, 1, 1, 1], "negative_binomial", {"truncation": (1, None)}),
        ([1, 1, 1, 1], "poisson", {"truncation": (1, None)}),
        ([1, 2, 3, 1, 1, 7, 1, 2], "zero_inflated_poisson", {"truncation": (1, None)}),
        ([[1, None], [2, None], [None, 1], [None, 5]], "multivariate_normal", {}),
    ],
)
def test_a_ridge_or_an_asymptote_is_not_a_maximum(x, family, settings):
    with pytest.raises(lk.FitError):
        lk.fit(x, family, **settings)


def test_a_probability_that_runs_to_one_is_a_boundary():
    assert lk.fit(
        lk.right_censored([2, 3], [0, 0]), "binomial", fixed={"n": 5}
    ).boundary.startswith("p = 1")


@pytest.mark.parametrize("offset", [0, 3, 5.4, 5.7, 1e3, 1e9])
@pytest.mark.parametrize("unit", [1e-170, 1, 1e170])
def test_a_long_normal_sample_keeps_its_digits_at_any_offset(offset, unit):
    x = offset + np.sort(np.random.default_rng(0).normal(size=300_000))
    assert lk.fit(x * unit, "normal").params["sd"] / unit == pytest.approx(
        np.std(x - offset), rel=1e-12 if offset < 1e9 or unit == 1 else 1e-8
    )

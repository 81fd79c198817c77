"""Rankings, likelihood-ratio tests and tests of fit, for fits with covariates."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import likeliest as lk

RNG = np.random.default_rng(1)
T = pd.DataFrame({"x": RNG.normal(size=150), "g": RNG.choice(["a", "b", "c"], 150)})
T["life"] = np.exp(3 + T.x) * RNG.weibull(3, 150)
T["y"] = T.x + RNG.normal(size=150)
T["count"] = RNG.negative_binomial(2, 2 / (2 + np.exp(1 + T.x / 2)))


def fit(x, family, covariates=None, table=T, **settings):
    return lk.fit(x, family, table=table, covariates=covariates, **settings)


@pytest.mark.parametrize(
    ("simple", "full", "df"),
    [
        (fit("life", "weibull", "x"), fit("life", "weibull", "poly(x, 2) + g"), 3),
        (fit("life", "weibull"), fit("life", "weibull", "g"), 2),
        (fit("life", "exponential", "g"), fit("life", "weibull", "g"), 1),
        (fit("life", "weibull", "g"), fit("life", "weibull", by="g"), 2),  # a common shape
        (fit("y", "normal", "x + g"), fit("y", "normal", "x", by="g"), 4),
    ],
)
def test_nested_regressions_are_tested_by_wilkss_law(simple, full, df):
    loglik = full.loglik if isinstance(full, lk.Fit) else sum(it.loglik for it in full.values())
    found = lk.likelihood_ratio_test(simple, full, method="chi_square")
    assert found.p_value == pytest.approx(stats.chi2.sf(2 * (loglik - simple.loglik), df))


def test_overdispersion_is_tested_on_the_edge():
    simple, full = (fit("count", name, "x") for name in ("poisson", "negative_binomial"))
    found = lk.likelihood_ratio_test(simple, full)
    assert found.p_value == pytest.approx(stats.chi2.sf(found.statistic, 1) / 2)
    assert found.method == "chi_bar_square"


def test_regressions_that_are_not_nested_are_refused():
    for full in (fit("y", "normal", "I(x**3) + g"), fit("y", "normal", by="g")):
        with pytest.raises(ValueError, match="not a regular special case"):
            lk.likelihood_ratio_test(fit("y", "normal", "x"), full)
    gappy = T.assign(g=T.g.where(T.index > 0))
    with pytest.raises(ValueError, match="lacks a covariate"):
        lk.likelihood_ratio_test(fit("y", "normal", "x"), fit("y", "normal", "x + g", gappy))


@pytest.mark.parametrize("terms", [None, "x"])
def test_a_small_sample_gets_the_f_tests_p_value_by_simulation(terms):
    few = T[:14]
    simple, full = fit("y", "normal", terms, few), fit("y", "normal", "x + g", few)
    exact = smf.ols("y ~ x + g", few).fit().compare_f_test(smf.ols(f"y ~ {terms or 1}", few).fit())
    found = lk.likelihood_ratio_test(simple, full)
    assert found.method == "bootstrap"
    assert found.p_value == pytest.approx(exact[1], abs=0.04)


@pytest.mark.parametrize(
    ("x", "right", "wrong"),
    [
        (lk.right_censored(T.life.clip(upper=60).round(1), T.life < 60), "weibull", "exponential"),
        ("count", "negative_binomial", "poisson"),
    ],
)
def test_a_test_of_fit_rejects_only_the_wrong_family(x, right, wrong):
    tests = [fit(x, name, "x").goodness_of_fit(replicates=99) for name in (right, wrong)]
    assert tests[0]["anderson_darling"].p_value > 0.05 > tests[1]["anderson_darling"].p_value


def test_families_are_ranked_with_their_covariates():
    names = ["lognormal", "weibull", "gamma"]
    ranking = lk.compare("life", names, table=T, covariates="x")
    assert ranking.best.params == pytest.approx(fit("life", "weibull", "x").params)
    assert lk.compare("count", table=T, covariates="x").best.family == "negative_binomial"

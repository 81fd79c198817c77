"""Fits with covariates agree with peers and with the simpler fits that they contain."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy import optimize, stats
from sklearn.linear_model import Lasso
from statsmodels.genmod import families

import likeliest as lk

LIFE = lk.right_censored("hours", "failed")


def units(n=200, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=n), "g": rng.choice(["a", "b", "c"], n)})
    effect = 0.5 * table.x + 0.4 * (table.g == "b")
    life, seen = np.exp(3 + effect) * rng.weibull(2, n), rng.uniform(10, 60, n)
    years, trials = rng.uniform(0.5, 3, n), rng.integers(1, 9, n)
    return table.assign(
        life=life,
        hours=np.minimum(life, seen),
        failed=life < seen,
        y=2 * effect + rng.normal(size=n),
        years=years,
        count=rng.poisson(years * np.exp(effect)),
        trials=trials,
        wins=rng.binomial(trials, 1 / (1 + np.exp(-effect))),
    )


T = units()


def values(named):
    return np.array(list(named.values()))


@pytest.mark.parametrize(
    "formula",
    ["x + g", "x * g", "g:x", "0 + g", "g:I(x > 0)", "g:C(failed)", "x + I(x**2) + np.log(years)"],
)
def test_a_normal_regression_is_least_squares(formula):
    fit, peer = (
        lk.fit("y", "normal", table=T, covariates=formula),
        smf.ols(f"y ~ {formula}", T).fit(),
    )
    if "I(x > 0)" in formula:  # a comparison is one column of 0 and 1 here
        peer = smf.ols("y ~ g:I(1.0 * (x > 0))", T).fit()
    assert fit.loglik == pytest.approx(peer.llf, abs=1e-8)
    assert fit.n_params == len(peer.params) + 1
    assert fit.at(T).mean == pytest.approx(peer.fittedvalues.to_numpy())


def test_coefficients_are_named_by_parameter_and_term():
    fit, peer = lk.fit("y", "normal", table=T, covariates="x * g"), smf.ols("y ~ x * g", T).fit()
    shrink = np.sqrt(peer.df_resid / len(T))
    for term in peer.params.index:
        assert fit.params[f"mean:{term}"] == pytest.approx(peer.params[term])
        assert fit.se[f"mean:{term}"] == pytest.approx(peer.bse[term] * shrink)


@pytest.mark.parametrize("term", ["poly(x, 3)", "bs(x, df=5)", "cr(x, df=3)"])
def test_a_basis_is_that_of_the_fitted_rows_at_any_others(term):
    theirs = {"poly": "x + I(x**2) + I(x**3)", "cr(x": "cr(x, df=3, constraints='center')"}
    peer = smf.ols(f"y ~ {theirs.get(term[:4], term)}", T).fit()
    fit = lk.fit("y", "normal", table=T, covariates=term)
    assert fit.at(T[:3]).mean == pytest.approx(peer.fittedvalues[:3].to_numpy())


def test_exposure_and_offsets_multiply_a_rate():
    peer = smf.glm("count ~ x", T, family=families.Poisson(), exposure=T.years).fit(tol=1e-12)
    fit = lk.fit("count", "poisson", table=T, covariates=["x"], exposure="years")
    offset = lk.fit("count", "poisson", table=T, covariates="x + offset(log(years))")
    for each in (fit, offset):
        assert values(each.params) == pytest.approx(peer.params.to_numpy())
        assert each.at(T).rate == pytest.approx(peer.fittedvalues.to_numpy())
    assert fit.at({"x": 0}).rate == pytest.approx(np.exp(peer.params.Intercept))
    alone = lk.fit(T["count"], "poisson", exposure=T.years)
    assert alone.params == {"rate": pytest.approx(T["count"].sum() / T.years.sum())}
    assert alone.distribution.mean == pytest.approx(alone.params["rate"])


def test_a_binomials_trials_may_differ_by_row():
    peer = smf.glm("wins + I(trials - wins) ~ x", T, family=families.Binomial()).fit(tol=1e-12)
    fit = lk.fit("wins", "binomial", table=T, fixed={"n": "trials"}, covariates="x")
    assert fit.loglik == pytest.approx(peer.llf)
    assert values(fit.se) == pytest.approx(peer.bse.to_numpy())
    pooled = lk.fit(T.wins, "binomial", fixed={"n": T.trials})
    assert pooled.params == {"p": pytest.approx(T.wins.sum() / T.trials.sum())}


@pytest.mark.parametrize("name", ["weibull", "gamma", "lognormal", "loglogistic", "exponential"])
def test_an_intercept_is_the_plain_fit_and_a_factor_on_every_parameter_is_by(name):
    settings = {"table": T, "truncation": (0.01, None), "weights": "trials"}
    plain, only = lk.fit(LIFE, name, **settings), lk.fit(LIFE, name, covariates="1", **settings)
    assert only.loglik == pytest.approx(plain.loglik, abs=1e-8)
    assert only.at({}).params == pytest.approx(plain.params)
    groups = lk.fit(LIFE, name, by="g", **settings)
    full = lk.fit(LIFE, name, covariates=dict.fromkeys(plain.params, "g"), **settings)
    assert full.loglik == pytest.approx(sum(fit.loglik for fit in groups.values()), abs=1e-8)
    assert full.at({"g": "c"}).params == pytest.approx(groups["c"].params)
    for method in ("profile", "wald"):
        ours = full.interval(quantile=0.1, at={"g": "c"}, method=method)
        assert ours == pytest.approx(groups["c"].interval(quantile=0.1, method=method), rel=1e-5)


def test_each_group_is_fitted_as_if_alone():
    fits = lk.fit(LIFE, "weibull", table=T, covariates="x", by="g")
    alone = lk.fit(LIFE, "weibull", table=T[T.g == "b"], covariates="x")
    assert fits["b"].params == pytest.approx(alone.params)
    assert fits.table()["scale:x_se"][1] == pytest.approx(alone.se["scale:x"])


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (10, 2000), (60, 1.7e9)])
def test_a_covariates_unit_and_offset_change_nothing(unit, offset):
    moved = T.assign(x=T.x * unit + offset)
    fit, other = (lk.fit(LIFE, "weibull", table=it, covariates="x * g") for it in (T, moved))
    assert other.loglik == pytest.approx(fit.loglik, abs=1e-6)
    assert other.se["scale:x"] * unit == pytest.approx(fit.se["scale:x"], rel=1e-5)
    ends = np.multiply(other.interval("scale:x"), unit)
    assert ends == pytest.approx(fit.interval("scale:x"), rel=1e-4)
    assert other.profile("scale:x", ends / unit) == pytest.approx(fit.loglik - 1.92073, abs=1e-4)
    for method in ("profile", "wald"):
        ours = other.interval(quantile=0.1, at={"x": unit + offset, "g": "b"}, method=method)
        theirs = fit.interval(quantile=0.1, at={"x": 1, "g": "b"}, method=method)
        assert ours == pytest.approx(theirs, rel=1e-3)


def test_a_profile_interval_ends_where_the_held_fit_has_fallen_enough():
    fit = lk.fit(LIFE, "weibull", table=T, covariates="x + g")
    for end in fit.interval("scale:x"):
        held = lk.fit(LIFE, "weibull", table=T, covariates="x + g", fixed={"scale:x": end})
        assert 2 * (fit.loglik - held.loglik) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)


def test_a_band_is_the_textbook_one_by_every_method():
    fit = lk.fit("y", "normal", table=T, covariates="x", fixed={"sd": 1})
    at = pd.DataFrame({"x": [-1.0, 0, 2]})
    peer = smf.ols("y ~ x", T).fit()
    predicted = peer.get_prediction(at)
    half = stats.norm.ppf(0.975) * predicted.se_mean / np.sqrt(peer.scale)
    expected = predicted.predicted_mean + np.outer([-1, 1], half)
    assert np.array(fit.interval("mean", at=at)) == pytest.approx(expected)
    assert np.array(fit.interval(quantile=0.5, at=at, method="wald")) == pytest.approx(expected)
    drawn = fit.interval(lambda it: it.mean, at=at, method="bootstrap", replicates=499)
    assert np.array(drawn) == pytest.approx(expected, abs=0.07)


def test_ridge_is_a_map_fit_with_the_exact_posterior():
    table = T.assign(twice=2 * T.x)  # collinear, which a prior allows
    prior = {"mean:*": lk.Normal(0, 0.2), "mean:Intercept": lk.Normal(0, 0.2)}
    fit = lk.fit("y", "normal", table=table, covariates="x + twice", fixed={"sd": 1}, prior=prior)
    design = np.c_[np.ones(len(T)), T.x, table.twice]
    covariance = np.linalg.inv(design.T @ design + 25 * np.eye(3))
    mean = covariance @ design.T @ T.y
    assert values(fit.params)[:3] == pytest.approx(mean)
    assert fit.covariance == pytest.approx(covariance)
    marginal = stats.multivariate_normal(cov=np.eye(len(T)) + design @ design.T / 25)
    assert fit.log_evidence == pytest.approx(marginal.logpdf(T.y), abs=0.02)
    row = np.array([1, 1, 2])
    exact = stats.norm(row @ mean, np.sqrt(row @ covariance @ row)).interval(0.95)
    assert fit.credible_interval("mean", at={"x": 1, "twice": 2}) == pytest.approx(exact, abs=0.01)


def test_a_laplace_prior_is_the_lasso():
    names = ["x", "years", "trials", "life", "hours", "wins"]
    prior = {"mean:*": lk.Laplace(0, 0.03)}
    fit = lk.fit("y", "normal", table=T, covariates=names, fixed={"sd": 1}, prior=prior)
    peer = Lasso(alpha=1 / (0.03 * len(T)), tol=1e-12, max_iter=100_000).fit(T[names], T.y)
    assert values(fit.params)[1:-1] == pytest.approx(peer.coef_, rel=1e-6, abs=0)
    assert 0 < np.count_nonzero(peer.coef_) < 6


def test_a_bounded_prior_confines_a_coefficient():
    prior = {"mean:x": lk.Uniform(-1, 0.5)}
    fit = lk.fit("y", "normal", table=T.assign(x=T.x + 2000), covariates="x", prior=prior)
    assert "mean:x = 0.5" in fit.boundary
    assert fit.at({"x": 2000}).mean == pytest.approx((T.y - 0.5 * T.x).mean())


@pytest.mark.parametrize("method", ["newton", "gradient", "annealing"])
def test_every_method_finds_the_maximum(method):
    fit = lk.fit("y", "normal", table=T[:40], covariates="x", method=method, start={"mean:x": -3})
    assert fit.params["mean:x"] == pytest.approx(np.polyfit(T.x[:40], T.y[:40], 1)[0], rel=1e-5)


def test_a_family_of_ones_own_needs_only_its_density():
    class Maxwell(lk.Family):
        scale: float = lk.parameter(lk.POSITIVE)
        support = lk.POSITIVE

        def log_density(self, x):
            return stats.maxwell.logpdf(x, scale=self.scale)

    def loss(b):
        return -stats.maxwell.logpdf(T.life, scale=np.exp(b[0] + b[1] * T.x)).sum()

    fit = lk.fit("life", Maxwell, table=T, covariates="x")
    assert values(fit.params) == pytest.approx(optimize.minimize(loss, [2, 0]).x, abs=1e-5)


def test_a_stream_counts_its_missing_covariates_and_has_residuals():
    table = pl.from_pandas(T.assign(x=T.x.where(T.index > 1)))
    fit, other = (lk.fit("y", "normal", table=it, covariates="x") for it in (table, table.lazy()))
    assert "x in 2 rows" in str(other)
    assert other.residuals() == pytest.approx(fit.residuals())


def test_each_group_of_a_stream_is_fitted_as_in_memory():
    tables = T, pl.from_pandas(T).lazy()
    fits, other = (lk.fit("y", "normal", table=it, covariates="x", by="g") for it in tables)
    assert other["b"].params == pytest.approx(fits["b"].params)


def test_a_long_table_with_a_rare_level_agrees_with_the_peer():
    table = units(20_000)
    table.loc[[5, 6], ["g", "count"]] = "rare", 2
    fit = lk.fit("count", "poisson", table=table, covariates="x + g")
    peer = smf.glm("count ~ x + g", table, family=families.Poisson()).fit(tol=1e-12)
    assert fit.loglik == pytest.approx(peer.llf, abs=1e-6)
    assert fit.se["rate:g[T.rare]"] == pytest.approx(peer.bse["g[T.rare]"])


def test_a_saved_regression_predicts_the_same(tmp_path):
    table = T.assign(share=T.life / (T.life + 20), day=pd.date_range("2024", periods=len(T)))
    fit = lk.fit("share", "beta", table=table, covariates="bs(x, df=4) + g + day")
    lk.save(fit, tmp_path / "fit")
    for again in (lk.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert again.at(table) == fit.at(table)
        assert str(again) == str(fit)
        assert again.interval("mean", at=table[:2]).low == pytest.approx(
            fit.interval("mean", at=table[:2], method="wald").low
        )
        with pytest.raises(ValueError, match="held dates in the fit, but now holds numbers"):
            again.at({"x": 0, "g": "a", "day": 3})


def test_the_summary_has_the_peers_p_values_and_ratios():
    peer = smf.glm("count ~ g", T, family=families.Poisson()).fit(tol=1e-12)
    table = lk.fit("count", "poisson", table=T, covariates="g").table()
    row = dict(zip(table.header, table.rows[1], strict=True))
    assert row["p-value"] == pytest.approx(peer.pvalues["g[T.b]"])
    assert row["ratio"] == pytest.approx(np.exp(peer.params["g[T.b]"]))
    assert [row["95% low"], row["95% high"]] == pytest.approx(
        peer.conf_int().loc["g[T.b]"].tolist()
    )


def test_quantile_residuals_are_standard_normal():
    fit = lk.fit("y", "normal", table=T, covariates="x")
    assert fit.residuals() == pytest.approx((T.y - fit.at(T).mean).to_numpy() / fit.params["sd"])
    table = units(3000)
    late = table[table.hours > 8]
    for fit in (
        lk.fit("count", "poisson", table=table, covariates="x + g", exposure="years"),
        lk.fit(LIFE, "weibull", table=late, covariates="x + g", truncation=(8, None)),
    ):
        assert stats.kstest(fit.residuals(), "norm").pvalue > 0.05


def test_a_column_may_be_named_as_a_word_of_python():
    x, noise = np.random.default_rng(0).uniform(1, 2, (2, 50))
    table = {"yield": x, "y": x + noise}
    found = lk.fit("y", "normal", table=table, covariates="log(`yield`)").params
    assert found["mean:log(`yield`)"] == pytest.approx(np.polyfit(np.log(x), x + noise, 1)[0])


@pytest.mark.parametrize("frame", [dict, pl.DataFrame, pl.LazyFrame])
def test_a_bernoulli_response_may_be_words(frame):
    table = frame({"y": ["Yes", "no", "no ", None, "yes", "YES", "no"], "x": [0, 0, 0, 0, 1, 1, 1]})
    fit = lk.fit("y", "bernoulli", table=table, covariates=["x"])
    assert fit.at({"x": [0, 1]}).p == pytest.approx([1 / 3, 2 / 3])
    assert (fit.missing, lk.fit("y", "bernoulli", table=table).params) == (1, {"p": 0.5})
    with pytest.raises(ValueError, match="which is the event"):
        lk.fit(["cat", "dog"], "bernoulli")


def test_the_profile_of_a_mean_among_many_coefficients_is_that_of_least_squares():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=80), "c": rng.choice(list("abcdefgh"), 80)})
    table["y"], at = table.x + rng.normal(size=80), table[:3]
    fit = lk.fit("y", "normal", table=table, covariates="x + c")
    peer = smf.ols("y ~ x + c", table).fit().get_prediction(at)
    # The likelihood ratio of a normal mean is a function of Student's t.
    t = np.sqrt((80 - 9) * np.expm1(stats.chi2.ppf(0.95, 1) / 80))
    expected = peer.predicted_mean + np.outer([-t, t], peer.se_mean)
    np.testing.assert_allclose(fit.interval("mean", at=at), expected, rtol=1e-6)


def test_events_may_be_words_unless_the_columns_name_makes_them_doubtful():
    table = {"hours": [2, 3, 5], "state": ["Failed", "failed", "running"], "censored": [*"nny"]}
    fit = lk.fit(lk.right_censored("hours", "state"), "exponential", table=table)
    assert fit.params["rate"] == pytest.approx(2 / 10)
    with pytest.raises(ValueError, match="which is the event"):
        lk.fit(lk.right_censored("hours", "censored"), "exponential", table=table)

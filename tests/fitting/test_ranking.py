"""Ranking families."""

import numpy as np
import polars as pl
import pytest
from accuracy_ranking import has_an_end, winners
from scipy import stats

import likeliest as lk

X = lk.Gamma(3, 0.5).sample(200, seed=1)


def test_compare_ranks_the_families_that_suit_the_support():
    ranking = lk.compare(lk.LogNormal(0, 1).sample(3000, seed=0))
    table = ranking.table()
    assert ranking.best.family == "lognormal"
    assert table["score"].is_sorted()
    assert table["weight"].sum() == pytest.approx(1)
    assert not {"beta", "poisson", "von_mises"} & set(table["family"])
    assert "gamma" not in lk.compare(X - 5).table()["family"]


def test_compare_lists_failures_and_takes_incomplete_data():
    assert "outside the support" in lk.compare(X, ["beta", "gamma"]).failures["beta"]
    x = lk.Weibull(4, 10).sample(4000, seed=0)
    x = x[x > 3]
    ranking = lk.compare(
        lk.right_censored(np.minimum(x, 13), x < 13), truncation=(3, None), criterion="bic"
    )
    assert ranking.best.family == "weibull"
    by_site = lk.compare(np.r_[X, -X], ["gamma", "normal"], by=np.repeat(["up", "down"], 200))
    assert (by_site["up"].best.family, by_site["down"].best.family) == ("gamma", "normal")


def scores(ranking):
    return {row["family"]: row["score"] for row in ranking.rows() if not row["error"]}


@pytest.mark.parametrize(
    ("truth", "n", "censored"),
    [(lk.LogNormal(0, 0.2), 12, 0), (lk.LogNormal(0, 2), 10, 0.4), (lk.Normal(10, 2), 30, 0)],
)
def test_an_end_on_the_data_seldom_wins_a_small_sample_with_tails(truth, n, censored):
    assert sum(map(has_an_end, winners(truth, n, 50, censored))) <= 5


@pytest.mark.parametrize("truth", [lk.Uniform(2, 6), lk.Uniform(0, 1), lk.Pareto(2.5, 1)])
def test_a_true_end_wins_a_large_sample(truth):
    assert sum(fit.family == truth.name for fit in winners(truth, 400, 20)) >= 12


def test_the_table_shows_the_textbook_criterion_beside_the_score():
    x = X[:12]
    ranking = lk.compare(x, ["uniform", "gamma", "pareto"])
    aic = 4 + 24 * np.log(np.ptp(x))
    assert ranking["uniform"].aic == pytest.approx(aic)
    assert scores(ranking)["uniform"] == pytest.approx(aic + 4 * np.log(13))
    assert scores(ranking)["gamma"] == ranking["gamma"].aic
    assert "Ranked by score" in str(ranking)
    assert "score" not in str(lk.compare(x, ["weibull", "gamma"]))


def test_an_end_that_follows_from_a_shape_is_charged_and_a_fixed_one_is_not():
    x = np.sqrt(np.linspace(0.03, 1, 12) + X[:12] / 1e4)
    ranking = lk.compare(x, ["gev", "generalized_pareto", "weibull"])
    for name in ("gev", "generalized_pareto"):
        assert scores(ranking)[name] == pytest.approx(ranking[name].aic + 2 * np.log(13))
    held = lk.compare(x, ["uniform", "weibull"], fixed={"low": 0, "high": 2})
    assert scores(held)["uniform"] == pytest.approx(24 * np.log(2))


@pytest.mark.parametrize("truth", [lk.Poisson(3), lk.NegativeBinomial(6, 1.8), lk.Bernoulli(0.3)])
def test_true_counts_rank_as_counts(truth):
    counts = truth.sample(2000, seed=0)
    assert lk.compare(counts).best.family == truth.name
    assert all(fit.distribution.discrete for fit in lk.compare(counts, "counts"))


@pytest.mark.parametrize("step", [1, 10])
def test_finely_rounded_values_keep_their_fit_and_are_scored_by_their_cells(step):
    x = step * lk.Weibull(2.5, 300).sample(300, seed=0).round()
    ranking = lk.compare(x)
    assert ranking.best.params == lk.fit(x, "weibull").params
    twin = stats.weibull_min(ranking.best.params["shape"], scale=ranking.best.params["scale"])
    cells = np.log(twin.cdf(x + step / 2) - twin.cdf(x - step / 2)).sum()
    assert scores(ranking)["weibull"] == pytest.approx(4 - 2 * cells)
    assert "negative_binomial" in scores(ranking)
    assert not any(fit.distribution.discrete for fit in lk.compare(x, "continuous"))


def test_a_count_family_that_only_mimics_a_density_loses_the_tie():
    x = stats.gamma.ppf((np.arange(100) + 0.5) / 100, 30, scale=300).round()
    ranking = lk.compare(x, ["negative_binomial", "gamma"])
    assert ranking[0].aic == pytest.approx(ranking[1].aic, abs=0.05)
    assert ranking.best.family == "gamma"


def test_lifetimes_with_zeros_are_fitted_as_cells():
    x = lk.Weibull(0.8, 6).sample(500, seed=0).round()
    best = lk.compare(np.append(x, np.nan), ["weibull", "lognormal", "geometric"]).best
    cells = stats.CensoredData.interval_censored(np.maximum(x - 0.5, 0), x + 0.5)
    shape, _, scale = stats.weibull_min.fit(cells, floc=0)
    assert best.params == pytest.approx({"shape": shape, "scale": scale}, rel=1e-3)
    assert (best.n, best.missing) == (500, 1)


def test_limits_on_whole_numbers_mean_the_same_events_to_both_kinds():
    x = lk.Exponential(0.3).sample(600, seed=0).round()
    x = x[x >= 2]
    data = lk.right_censored(np.minimum(x, 8), x <= 8)
    ranking = lk.compare(data, ["exponential", "geometric"], truncation=(2, None))
    # Beyond the cell of 0, a rounded exponential is a geometric.
    assert ranking["exponential"].loglik == pytest.approx(ranking["geometric"].loglik, abs=0.01)


def test_weights_groups_and_streams_of_whole_numbers_rank_as_the_rows_do():
    x = lk.Gamma(2, 0.4).sample(12_000, seed=0).round()
    families = ["gamma", "normal", "negative_binomial"]
    expected = scores(lk.compare(x, families))
    values, counts = np.unique(x, return_counts=True)
    frame = pl.LazyFrame({"x": np.r_[x, x[:50]], "g": ["a"] * len(x) + ["b"] * 50})
    by_group = lk.compare("x", families, by="g", table=frame)
    assert scores(lk.compare(values, families, weights=counts)) == pytest.approx(expected)
    assert scores(by_group["a"]) == pytest.approx(expected)
    assert scores(by_group["b"]) == pytest.approx(scores(lk.compare(x[:50], families)))


def test_a_failure_names_the_users_own_row_of_a_long_sample():
    x = np.append(lk.Poisson(9).sample(12_000, seed=0), -4)
    assert "row 12001" in lk.compare(x, ["normal", "poisson"]).failures["poisson"]


def test_a_fixed_loc_reaches_the_families_that_have_one_and_the_others_are_ranked_too():
    x = 30 + lk.Exponential(0.1).sample(200, seed=0)
    ranking = lk.compare(x, fixed={"loc": 30})
    assert {fit.params["loc"] for fit in ranking if "loc" in fit.params} == {30}
    assert ranking.best.family == "generalized_pareto"
    assert ranking["gamma"].params == lk.fit(x, "gamma").params
    assert "outside the support" in lk.compare(x, fixed={"loc": 31}).failures["generalized_pareto"]


def test_trials_bring_both_families_that_take_them_into_a_ranking():
    ranking = lk.compare(lk.BetaBinomial(20, 2, 2).sample(40, seed=0), "counts", fixed={"n": 20})
    assert ranking["beta_binomial"].aic < ranking["binomial"].aic


def test_a_ranking_saves_with_its_scores(tmp_path):
    ranking = lk.compare(X[:12], ["uniform", "gamma"])
    lk.save(ranking, tmp_path / "r")
    assert lk.load(tmp_path / "r").rows() == ranking.rows()

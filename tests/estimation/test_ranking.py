"""Ranking families."""

import numpy as np
import pytest

import likeliest as lk

X = lk.Gamma(3, 0.5).sample(200, seed=1)


def test_compare_ranks_the_families_that_suit_the_support():
    ranking = lk.compare(lk.LogNormal(0, 1).sample(3000, seed=0))
    table = ranking.table()
    assert ranking.best.family == "lognormal"
    assert table["aic"].is_sorted()
    assert table["weight"].sum() == pytest.approx(1)
    assert not {"beta", "poisson", "von_mises"} & set(table["family"])
    assert "gamma" not in lk.compare(X - 5).table()["family"]


def test_compare_never_ranks_a_mass_against_a_density():
    counts = lk.NegativeBinomial(6, 1.8).sample(2000, seed=0)
    assert lk.compare(counts).best.family == "negative_binomial"
    assert all(fit.distribution.discrete for fit in lk.compare(counts))
    assert not any(fit.distribution.discrete for fit in lk.compare(counts + 1, "continuous"))
    with pytest.raises(ValueError, match="cannot be ranked"):
        lk.compare(counts, ["poisson", "normal"])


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

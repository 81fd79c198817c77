"""Counts whose rows each have an exposure or a number of trials."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import likeliest as lk


def rates(counts, prior, **options):
    table = {"k": counts, "t": [2, 5, 3]}
    return lk.fit("k", "poisson", table=table, exposure="t", prior=prior, **options)


def test_a_gamma_prior_is_conjugate_with_an_exposure():
    fit = rates([1, 0, 2], {"rate": lk.Gamma(2, 1)})
    assert fit.exact_posterior
    assert fit.posterior["rate"].params == {"shape": 5, "rate": 11}
    assert fit.predictive.pdf(1) == pytest.approx(stats.nbinom(5, 11 / 12).pmf(1))
    assert np.exp(fit.log_evidence) == pytest.approx(2 * 3**2 / 2 * 24 / 11**5)
    assert rates([1, 0, 2], fit.posterior).params["rate"] == pytest.approx(7 / 21)
    weighted = rates([1, 0, 2], {"rate": lk.Gamma(2, 1)}, weights=[2, 0, 3])
    assert weighted.posterior["rate"].params == {"shape": 10, "rate": 14}


def test_jeffreys_prior_bounds_a_rate_with_no_events():
    fit = rates([0, 0, 0], {"rate": lk.Gamma(0.5, 0.001)})
    ends = np.array(stats.gamma(0.5, scale=1 / 10.001).interval(0.95))
    assert fit.params["rate"] == pytest.approx(0.5 / 10.001)
    assert "exact" in str(fit)
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        assert each.interval("rate") == pytest.approx(ends)
        assert each.interval(lambda it: it.mean, at={"t": 4}) == pytest.approx(4 * ends)


@pytest.mark.parametrize("frame", [dict, pl.LazyFrame])
def test_a_beta_prior_is_conjugate_with_a_column_of_trials_in_each_group(frame):
    table = frame({"v": list("AABC"), "k": [0, 0, 3, 7], "n": [30, 20, 50, 7]})
    prior = {"p": lk.Beta(0.5, 0.5)}
    fits = lk.fit("k", "binomial", table=table, fixed={"n": "n"}, by="v", prior=prior)
    for label, (a, b) in {"A": (0.5, 50.5), "B": (3.5, 47.5), "C": (7.5, 0.5)}.items():
        assert fits[label].posterior["p"].params == {"a": a, "b": b}
        assert fits[label].credible_interval("p") == pytest.approx(stats.beta(a, b).interval(0.95))
        assert fits[label].predictive.mean == pytest.approx(a / (a + b))
    evidence = special.comb(50, 3) * special.beta(3.5, 47.5) / np.pi
    assert np.exp(fits["B"].log_evidence) == pytest.approx(evidence)


@pytest.mark.parametrize("shape", [0.5, 1, 2])
def test_exposures_of_one_change_nothing(shape):
    prior = {"rate": lk.Gamma(shape, 1)}
    plain = lk.fit([0, 0, 0], "poisson", prior=prior)
    exposed = lk.fit([0, 0, 0], "poisson", prior=prior, exposure=[1, 1, 1])
    assert exposed.params == pytest.approx(plain.params)
    assert exposed.boundary == plain.boundary

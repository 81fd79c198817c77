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


@pytest.mark.parametrize("exposure", [None, [1, 1, 1]])
def test_a_one_sided_bound_from_no_events_ends_where_its_quantity_does(exposure):
    fit = lk.fit([0, 0, 0], "poisson", exposure=exposure)
    assert fit.interval(lambda it: it.pdf(0), side="lower") == (pytest.approx(0.05 ** (1 / 3)), 1)
    assert fit.interval(lambda it: it.mean, side="upper") == (0, pytest.approx(np.log(20) / 3))


DOSES = {
    "k": [1, 9, 2, 15, 6, 19, 8, 24],
    "n": [20, 22, 25, 21, 24, 23, 20, 26],
    "m": [30] * 7 + [31],
    "dose": [0, 0, 1, 1, 2, 2, 3, 3],
}


def by_dose(family, trials="n", covariates="dose"):
    return lk.fit("k", family, table=DOSES, fixed={"n": trials}, covariates=covariates)


@pytest.mark.parametrize(("trials", "covariates"), [("n", "dose"), ("n", None), (30, "dose")])
def test_overdispersion_of_successes_has_half_the_chi_square_tail(trials, covariates):
    simple, full = (by_dose(it, trials, covariates) for it in ("binomial", "beta_binomial"))
    expected = stats.chi2(1).sf(2 * (full.loglik - simple.loglik)) / 2
    test = lk.likelihood_ratio_test(simple, full, method="chi_square")
    assert test.p_value == pytest.approx(expected, abs=0, rel=1e-6)


def test_fits_with_other_trials_are_not_nested():
    with pytest.raises(ValueError, match="cannot give its n"):
        lk.likelihood_ratio_test(by_dose("binomial"), by_dose("beta_binomial", "m"))


def test_the_chance_at_a_dose_needs_no_number_of_trials():
    fit = by_dose("binomial")
    assert fit.interval("p", at={"dose": 1}) == fit.interval("p", at={"dose": 1, "n": 7})
    with pytest.raises(ValueError, match="no value of 'n'"):
        fit.interval(lambda it: it.mean, at={"dose": 1})


@pytest.mark.parametrize(
    "asked",
    [
        {"param": "p", "method": "wald"},
        {"param": lambda it: it.sf(3), "side": "lower"},
        {"quantile": 0.5, "method": "bootstrap", "replicates": 99},
    ],
)
def test_a_band_is_nan_only_where_a_covariate_is_missing(asked):
    fit = by_dose("binomial")
    band = np.array(fit.interval(**asked, at={"dose": [None, 1, 2], "n": 10}))
    assert np.isnan(band[:, 0]).all()
    assert np.allclose(band[:, 1:], fit.interval(**asked, at={"dose": [1, 2], "n": 10}))


@pytest.mark.parametrize("slip", ["holders", "Holder"])
def test_a_misspelt_exposure_is_not_taken_for_one_unit(slip):
    table = {"claims": [3, 9], "Holders": [2, 4]}
    fit = lk.fit("claims", "poisson", table=table, exposure="Holders")
    assert fit.at({"Holders": 10}).mean == pytest.approx(20)
    assert fit.at({"region": "north"}).mean == pytest.approx(2)
    with pytest.raises(ValueError, match=f"'Holders'.*{slip}"):
        fit.at({slip: 10})

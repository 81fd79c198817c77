"""Posteriors and the evidence, against closed forms and quadrature."""

import itertools
import pickle

import numpy as np
import pytest
from accuracy_posteriors import credible_coverage
from scipy import integrate, special, stats

import likeliest as lk

TIMES, FAILED = np.array([3.0, 5, 9, 12, 12, 12]), np.array([1, 1, 0, 0, 0, 0])
LIFE = lk.right_censored(TIMES, FAILED)


@pytest.mark.parametrize("entry", [0, 2])
def test_censored_lifetimes_keep_a_gamma_prior_conjugate(entry):
    prior, window = lk.Gamma(2, 10), (entry, None)
    fit = lk.fit(LIFE, "exponential", prior={"rate": prior}, truncation=window)
    exposure = 10 + (TIMES - entry).sum()
    assert fit.exact_posterior
    assert fit.posterior["rate"].params == pytest.approx({"shape": 4, "rate": exposure})
    assert fit.log_evidence == pytest.approx(np.log(10**2 * special.gamma(4) / exposure**4))
    fit = lk.fit(LIFE, "rayleigh", prior={"theta": prior}, truncation=window)
    exposure = 10 + (TIMES**2 - entry**2).sum()
    assert fit.posterior["theta"].params == pytest.approx({"shape": 4, "rate": exposure})


def test_censored_waits_keep_a_beta_prior_conjugate():
    fit = lk.fit(LIFE, "geometric", prior={"p": lk.Beta(2, 3)})
    assert fit.posterior["p"].params == pytest.approx({"a": 4, "b": 3 + TIMES.sum() + 4})


def test_no_failures_leave_the_priors_shape():
    fit = lk.fit(lk.right_censored(TIMES, 0), "exponential", prior={"rate": lk.Gamma(2, 10)})
    assert fit.posterior["rate"].params == pytest.approx({"shape": 2, "rate": 10 + TIMES.sum()})


@pytest.mark.parametrize(
    "prior", [lk.Uniform(0.03, 0.031), lk.Uniform(0.2, 0.3), lk.Uniform(0, 50), lk.LogNormal(-2, 2)]
)
def test_the_evidence_is_the_integral_and_the_posterior_keeps_to_the_bounds(prior):
    fit = lk.fit(LIFE, "exponential", prior={"rate": prior})

    def moment(power):
        def joint(rate):
            return rate ** (2 + power) * np.exp(-rate * TIMES.sum()) * prior.pdf(rate)

        return integrate.quad(joint, prior.quantile(0), min(prior.quantile(1), 1))[0]

    assert fit.log_evidence == pytest.approx(np.log(moment(0)), abs=1e-3)
    after = fit.posterior["rate"]
    assert prior.quantile(0) <= after.quantile(0) < after.quantile(1) <= prior.quantile(1)
    assert after.mean == pytest.approx(moment(1) / moment(0), rel=0.04)


def test_the_evidence_counts_a_prior_on_the_variance_once():
    prior = {"mean": lk.Normal(5, 3), "variance": lk.InverseGamma(3, 20)}
    fit = lk.fit(TIMES, "normal", prior=prior)

    def joint(variance):  # the mean is integrated out exactly
        rows = stats.multivariate_normal(np.full(6, 5), variance * np.eye(6) + 9)
        return rows.pdf(TIMES) * stats.invgamma.pdf(variance, 3, scale=20)

    area = integrate.quad(joint, 0.01, 1000, epsabs=0)[0]
    assert fit.log_evidence == pytest.approx(np.log(area), abs=2e-3)
    after = fit.posterior["mean", "variance"]
    draws = after.sample(20_000, seed=0)
    assert draws[:, 1].min() > 0
    assert after.cov == pytest.approx(np.cov(draws.T), rel=0.1, abs=0.2)
    again = lk.fit(TIMES, "normal", prior=fit.posterior).posterior["mean", "variance"]
    twice = lk.fit(np.tile(TIMES, 2), "normal", prior=prior).posterior["mean", "variance"]
    assert again.mean == pytest.approx(twice.mean, rel=0.05)


def test_the_evidence_of_an_end_is_that_of_its_conjugate_pareto():
    fit = lk.fit(TIMES, "uniform", fixed={"low": 0}, prior={"high": lk.Pareto(shape=2, scale=5)})
    assert fit.log_evidence == pytest.approx(np.log(2 * 5**2 / (8 * 12.0**8)), abs=2e-3)


@pytest.mark.parametrize(
    ("counts", "shapes"),
    [
        ([0, 1, 2, 20, 22, 25], (2, 2)),
        ([0, 1, 1, 7, 5, 9], (2, 2)),
        ([0, 1, 2, 20, 22, 25], (2, 3)),
        ([0, 1, 1, 20, 22, 70, 75], (2, 2, 2)),
    ],
)
def test_the_evidence_of_a_mixture_sums_over_every_allocation(counts, shapes):
    counts, shapes, k = np.array(counts), np.array(shapes), len(shapes)
    prior = {f"rate{j + 1}": lk.Gamma(shape, 0.1) for j, shape in enumerate(shapes)}
    fit = lk.fit(counts, lk.mixture("poisson", k), prior=prior | {"weights": lk.Dirichlet([2] * k)})
    owners = np.eye(k)[list(itertools.product(range(k), repeat=len(counts)))]
    rows, totals = owners.sum(axis=1), counts @ owners
    rates = special.gammaln(shapes + totals) - (shapes + totals) * np.log(0.1 + rows)
    terms = (rates + special.gammaln(2 + rows)).sum(axis=1) - special.gammaln(2 * k + len(counts))
    constant = (shapes * np.log(0.1) - special.gammaln(shapes)).sum() + special.gammaln(2 * k)
    exact = special.logsumexp(terms) + constant - special.gammaln(counts + 1).sum()
    assert fit.log_evidence == pytest.approx(exact, abs=0.03)


def test_an_improper_posterior_is_refused():
    one_failure = lk.right_censored([3, 5, 9], [1, 0, 0])
    fit = lk.fit(one_failure, "weibull", prior={"shape": lk.LogNormal(-1, 0.2)})
    with pytest.raises(ValueError, match="no posterior"):  # a flat scale needs shape > 1
        _ = fit.posterior


def test_the_evidence_of_two_distant_normals_is_twice_that_of_one_allocation():
    halves = [lk.Normal(at, 1).sample(20, seed=at) for at in (0, 50)]
    prior = {"mean": lk.Normal(25, 30), "variance": lk.InverseGamma(3, 2)}
    each = sum(lk.fit(half, "normal", prior=prior).log_evidence for half in halves)
    prior["weights"] = lk.Dirichlet([1, 1])
    fit = lk.fit(np.concatenate(halves), lk.mixture("normal", 2), prior=prior)
    assert fit.log_evidence == pytest.approx(each + special.betaln(21, 21) + np.log(2), abs=0.03)


def test_a_conjugate_pair_has_exact_credible_intervals_also_when_loaded():
    fit = pickle.loads(pickle.dumps(lk.fit(LIFE, "exponential", prior={"rate": lk.Gamma(2, 10)})))
    rates = np.array(stats.gamma(4, scale=1 / 63).interval(0.9))
    assert fit.credible_interval("rate", level=0.9) == pytest.approx(rates)
    assert fit.credible_interval(quantile=0.5, level=0.9) == pytest.approx(np.log(2) / rates[::-1])
    bound = fit.credible_interval(lambda it: it.sf(5), side="lower")
    assert (*bound, bound.method) == (pytest.approx(np.exp(-5 * rates[1])), 1, "exact")
    normal = lk.fit(TIMES, "normal", prior=lk.NormalInverseGamma(5, 2, 3, 20))
    draws = normal.posterior["mean", "variance"].sample(200_000, seed=1)
    for name, values in (("mean", draws[:, 0]), ("sd", draws[:, 1] ** 0.5)):
        assert normal.credible_interval(name) == pytest.approx(
            np.quantile(values, [0.025, 0.975]), rel=0.01
        )
    shares = lk.fit(list("aab"), "categorical", prior={"probs": lk.Dirichlet([1, 1])})
    low, high = shares.credible_interval("probs")
    assert (low["a"], high["a"]) == pytest.approx(stats.beta(3, 2).interval(0.95))
    assert shares.credible_interval(lambda it: it.pdf("a")) == pytest.approx(
        (low["a"], high["a"]), abs=0.02
    )


@pytest.mark.parametrize("failed", [FAILED, np.ones(6)])
def test_credible_intervals_from_six_rows_are_those_of_quadrature(failed):
    prior = {"shape": lk.Gamma(3, 2), "scale": lk.LogNormal(3, 1.5)}
    fit = lk.fit(lk.right_censored(TIMES, failed), "weibull", prior=prior)
    shape, scale = np.meshgrid(np.geomspace(0.03, 15, 500), np.geomspace(1, 1e5, 2000))
    hazards = (TIMES / scale[..., None]) ** shape[..., None]
    loglik = (failed * np.log(shape[..., None] * hazards / TIMES + 1e-300) - hazards).sum(axis=-1)
    mass = np.exp(loglik) * prior["shape"].pdf(shape) * prior["scale"].pdf(scale) * shape * scale
    for found, values in (
        (fit.credible_interval("shape"), shape),
        (fit.credible_interval("scale"), scale),
        (fit.credible_interval(quantile=0.1), scale * (-np.log(0.9)) ** (1 / shape)),
    ):
        expected = np.quantile(values, [0.025, 0.975], weights=mass, method="inverted_cdf")
        assert found == pytest.approx(expected, rel=0.02)
        assert found.effective_draws > 4000
    draws = fit.posterior_sample(4000, seed=0)
    assert draws["shape"].mean() == pytest.approx(np.average(shape, weights=mass), rel=0.03)
    assert fit.posterior_sample(5, quantile=[0.1, 0.5]).shape == (5, 2)
    assert not np.array_equal(fit.posterior_sample(5, "shape"), fit.posterior_sample(5, "shape"))


def test_credible_intervals_cover_parameters_that_are_drawn_from_the_prior():
    assert credible_coverage(60, 0.7) == pytest.approx(0.7, abs=3 * np.sqrt(0.21 / 60))


def test_a_posterior_with_no_mode_is_given_by_its_mean():
    fit = lk.fit([0] * 59, "bernoulli", prior={"p": lk.Beta(0.5, 0.5)})
    assert fit.params["p"] == pytest.approx(0.5 / 60)
    assert "no mode" in fit.summary()
    assert fit.interval("p") == pytest.approx(stats.beta(0.5, 59.5).interval(0.95))
    prior = {"rate": lk.Weibull(0.5, 1)}  # not conjugate, and infinite at 0
    fit = lk.fit([0] * 4, "poisson", prior=prior)
    area, moment = (
        integrate.quad(lambda u, k=k: u ** (2 * k) * np.exp(-u - 4 * u * u), 0, 9)[0]
        for k in (0, 1)
    )
    assert fit.params["rate"] == pytest.approx(moment / area, rel=0.005)
    assert fit.log_evidence == pytest.approx(np.log(area), abs=2e-3)
    jeffreys = {"probs": lk.Dirichlet(dict.fromkeys("ab", 0.5))}
    assert lk.fit(["a"] * 3, "categorical", prior=jeffreys).params["probs"]["b"] == 0.5 / 4


def test_no_failures_give_an_exact_bound_to_which_the_refusal_points():
    survivors, scale = lk.right_censored(TIMES, 0), np.sqrt((TIMES**2).sum() / -np.log(0.05))
    assert lk.exact_bound(survivors, "weibull", fixed={"shape": 2}).scale == pytest.approx(scale)
    with pytest.raises(lk.FitError, match=f"bound on scale is {scale:.6g}; exact_bound"):
        lk.fit(survivors, "weibull", fixed={"shape": 2})
    undetected = lk.exact_bound(
        lk.censored(None, [0.5] * 8), "lognormal", fixed={"sdlog": 1}, level=0.9
    )
    assert undetected.cdf(0.5) == pytest.approx(0.1 ** (1 / 8))
    with pytest.raises(lk.FitError, match="censored on one side"):
        lk.exact_bound(LIFE, "exponential")


@pytest.mark.parametrize("family", ["gumbel", "laplace"])  # a cubic fits the first alone
def test_the_posterior_of_many_rows_matches_a_sum_over_a_grid(family):
    twin = {"gumbel": stats.gumbel_r, "laplace": stats.laplace}[family]
    x = twin.rvs(size=2500, random_state=0)
    fit = lk.fit(x, family, fixed={"scale": 1}, prior={"loc": lk.Normal(0.1, 0.05)})
    grid, step = np.linspace(-0.15, 0.15, 601, retstep=True)
    logs = twin.logpdf(x, grid[:, None]).sum(axis=1) + stats.norm.logpdf(grid, 0.1, 0.05)
    assert fit.log_evidence == pytest.approx(special.logsumexp(logs) + np.log(step), abs=0.005)
    ends = np.interp([0.025, 0.975], special.softmax(logs).cumsum(), grid + step / 2)
    assert fit.credible_interval("loc") == pytest.approx(ends, abs=5e-4)


def test_a_mean_has_an_interval_unless_much_of_the_posterior_has_no_mean():
    prior = {"df": lk.Gamma(shape=2, rate=0.5)}
    fit = lk.fit(lk.StudentT(5, 20, 2).sample(100, seed=0), "student_t", prior=prior)
    mean = fit.credible_interval(lambda it: it.mean)
    assert mean == pytest.approx(fit.credible_interval("loc"), abs=0.01)
    heavy = lk.fit(lk.Cauchy(20, 2).sample(100, seed=0), "student_t", prior=prior)
    with pytest.raises(ValueError, match=r"undefined in \d+% of the posterior"):
        heavy.credible_interval(lambda it: it.mean)

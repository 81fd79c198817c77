"""MAP by every route, and users' own likelihoods and families."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from statsmodels.discrete.discrete_model import Logit

import likeliest as lk

X = np.array([0.7, 2.1, 1.3, 3.2, 0.4, 1.8])
K = np.array([1, 0, 3, 2, 2, 0, 4])

# family, data, fixed, parameter, prior, SciPy's distribution at that parameter
PAIRS = [
    ("poisson", K, {}, "rate", lk.Gamma(3, 2), stats.poisson),
    ("exponential", X, {}, "rate", lk.Gamma(3, 2), lambda t: stats.expon(scale=1 / t)),
    ("gamma", X, {"shape": 2}, "rate", lk.Gamma(3, 2), lambda t: stats.gamma(2, scale=1 / t)),
    ("rayleigh", X, {}, "theta", lk.Gamma(3, 2), lambda t: stats.rayleigh(scale=(2 * t) ** -0.5)),
    ("bernoulli", K % 2, {}, "p", lk.Beta(2, 3), stats.bernoulli),
    ("binomial", K, {"n": 5}, "p", lk.Beta(2, 3), lambda t: stats.binom(5, t)),
    ("geometric", K, {}, "p", lk.Beta(2, 3), lambda t: stats.geom(t, loc=-1)),
    ("normal", X, {"sd": 1.5}, "mean", lk.Normal(1, 2), lambda t: stats.norm(t, 1.5)),
    ("normal", X, {"mean": 1}, "variance", lk.InverseGamma(3, 2), lambda t: stats.norm(1, t**0.5)),
]


@pytest.mark.parametrize(
    ("family", "x", "fixed", "name", "prior", "twin"), PAIRS, ids=[p[0] + "-" + p[3] for p in PAIRS]
)
def test_conjugate_pairs_match_numerical_integration(family, x, fixed, name, prior, twin):
    grid = np.linspace(*prior.quantile([1e-9, 1 - 1e-5]), 40_001)

    def likelihood(values):
        return np.prod(
            [getattr(twin(grid), "pmf" if fit.distribution.discrete else "pdf")(v) for v in values],
            axis=0,
        )

    fit = lk.fit(x, family, fixed=fixed, prior={name: prior})
    joint = likelihood(x) * prior.pdf(grid)
    evidence = integrate.simpson(joint, x=grid)
    assert (fit.method, fit.exact_posterior) == ("closed_form", True)
    assert getattr(fit.distribution, name) == pytest.approx(
        grid[joint.argmax()], abs=grid[1] - grid[0]
    )
    assert fit.log_evidence == pytest.approx(np.log(evidence), abs=1e-5)
    np.testing.assert_allclose(
        fit.posterior[name].pdf(grid[::4000]), joint[::4000] / evidence, rtol=1e-5
    )
    assert fit.predictive.pdf(x[0]) == pytest.approx(
        integrate.simpson(joint * likelihood(x[:1]), x=grid) / evidence, rel=1e-5
    )
    assert fit.predictive.cdf(x[0]) == pytest.approx(
        integrate.simpson(joint * twin(grid).cdf(x[0]), x=grid) / evidence, rel=1e-5
    )
    first = lk.fit(x[:3], family, fixed=fixed, prior={name: prior})
    assert lk.fit(x[3:], family, fixed=fixed, prior=first.posterior).params == pytest.approx(
        fit.params
    )
    for method in ("newton", "gradient", "annealing"):
        assert lk.fit(
            x, family, fixed=fixed, prior={name: prior}, method=method
        ).params == pytest.approx(fit.params, rel=1e-6)


def test_normal_inverse_gamma_evidence_is_the_product_of_predictives():
    prior = lk.NormalInverseGamma(mean=1, count=2, shape=3, scale=2)
    fit = lk.fit(X, "normal", prior=prior)
    scatter = 2 / 3 * (np.eye(6) + 1 / 2)
    assert fit.log_evidence == pytest.approx(stats.multivariate_t(np.ones(6), scatter, 6).logpdf(X))
    first = lk.fit(X[:-1], "normal", prior=prior)
    assert first.log_evidence + first.predictive.logpdf(X[-1]) == pytest.approx(fit.log_evidence)
    assert lk.fit(X, "normal", prior=prior, method="newton").params == pytest.approx(fit.params)


def test_multivariate_normal_priors():
    x = np.random.default_rng(0).normal([5, -3], [1, 2], (12, 2))
    prior = lk.NormalInverseWishart(mean=[4, -2], count=3, df=5, scale=[[2, 0.5], [0.5, 3]])
    fit = lk.fit(x, "multivariate_normal", prior=prior)

    def log_posterior(p):
        mean, cov = p[:2], np.array([[p[2], p[3]], [p[3], p[4]]])
        own = stats.invwishart(5, prior.scale).logpdf(cov) + stats.multivariate_normal(
            prior.mean, cov / 3
        ).logpdf(mean)
        return own + stats.multivariate_normal(mean, cov).logpdf(x).sum()

    best = optimize.minimize(
        lambda p: -log_posterior(p),
        [5, -3, 1, 0, 3],
        method="Nelder-Mead",
        options={"fatol": 1e-10},
    )
    assert fit.log_posterior == pytest.approx(-best.fun, abs=1e-6)
    first = lk.fit(x[:-1], "multivariate_normal", prior=prior)
    assert first.log_evidence + first.predictive.logpdf(x[-1]) == pytest.approx(fit.log_evidence)
    known = lk.fit(
        x,
        "multivariate_normal",
        fixed={"cov": np.eye(2)},
        prior={"mean": lk.MultivariateNormal([0, 0], np.eye(2) / 4)},
    )
    np.testing.assert_allclose(known.params["mean"], x.sum(axis=0) / 16)
    np.testing.assert_allclose(known.se["mean"], 0.25)
    np.testing.assert_allclose(known.posterior["mean"].cov, np.eye(2) / 16, atol=1e-15)


def test_dirichlet_prior_on_labels_and_counts():
    fit = lk.fit(
        list("aab"), "categorical", prior={"probs": lk.Dirichlet({"a": 2, "b": 2, "c": 2})}
    )
    assert fit.params["probs"] == pytest.approx({"a": 3 / 6, "b": 2 / 6, "c": 1 / 6})
    assert fit.log_evidence == pytest.approx(np.log(2 / 6 * 3 / 7 * 2 / 8))
    assert fit.predictive.pdf("c") == pytest.approx(2 / 9)
    counts = lk.fit([[2, 1, 0]], "multinomial", prior={"probs": lk.Dirichlet([2, 2, 2])})
    assert counts.log_evidence == pytest.approx(
        stats.dirichlet_multinomial([2, 2, 2], 3).logpmf([2, 1, 0])
    )


def test_a_flat_prior_gives_the_mle_or_its_own_edge():
    mle = lk.fit(X, "weibull")
    assert lk.fit(X, "weibull", prior={"shape": lk.Uniform(0, 100)}).params == pytest.approx(
        mle.params
    )
    edge = lk.fit(X, "weibull", prior={"shape": lk.Uniform(0.5, 1)})
    assert edge.params == pytest.approx({"shape": 1, "scale": X.mean()})
    assert edge.boundary.startswith("shape = 1")
    assert lk.fit([0, 0], "bernoulli", prior={"p": lk.Beta(1, 1)}).params == {"p": 0}


def test_a_laplace_prior_gives_the_soft_threshold():
    for scale, expected in ((1, X.mean() - 1 / 6), (0.05, 0)):
        fit = lk.fit(X, "normal", fixed={"sd": 1}, prior={"mean": lk.Laplace(0, scale)})
        assert fit.params["mean"] == pytest.approx(expected, abs=1e-8)


def test_a_prior_rescues_data_that_have_no_mle():
    fit = lk.fit(
        lk.right_censored([100, 300], [0, 0]), "exponential", prior={"rate": lk.Gamma(3, 1000)}
    )
    assert fit.params["rate"] == pytest.approx(2 / 1400)
    fits = lk.fit(
        [4.0, 1, 2, 3], "normal", prior={"variance": lk.InverseGamma(2, 7)}, by=list("abbb")
    )
    assert [fit.params["sd"] ** 2 for fit in fits.values()] == pytest.approx([14 / 7, 16 / 9])


def test_laplace_approximation_is_labelled_and_near_the_integral():
    x, prior = lk.Weibull(2, 1).sample(200, seed=0), lk.LogNormal(0.5, 0.5)
    fit = lk.fit(x, "weibull", fixed={"scale": 1}, prior={"shape": prior})
    area = integrate.quad(
        lambda k: np.exp(stats.weibull_min.logpdf(x, k).sum() - fit.loglik) * prior.pdf(k), 1, 4
    )[0]
    assert fit.log_evidence == pytest.approx(fit.loglik + np.log(area), abs=0.01)
    assert "The posterior has no closed form." in fit.summary()
    both = lk.fit(x[:100], "weibull", prior={"shape": prior})
    assert lk.fit(x[100:], "weibull", prior=both.posterior).params == pytest.approx(
        lk.fit(x, "weibull", prior={"shape": prior}).params, rel=0.01
    )


def test_annealing_and_auto_find_the_highest_of_several_peaks():
    x = np.array([-20, -9.5, -3, 0.5, 4, 9.9, 10, 10.15, 17])
    grid = np.linspace(-25, 25, 50_001)
    best = grid[stats.cauchy.logpdf(x[:, None], grid, 0.1).sum(axis=0).argmax()]

    def found(**settings):
        return lk.fit(x, "cauchy", fixed={"scale": 0.1}, **settings).params["loc"]

    assert abs(found(method="gradient", start={"loc": -19}) - best) > 1
    assert [found(), found(start={"loc": -19})] == pytest.approx([best] * 2, abs=1e-3)
    assert (
        sum(
            abs(found(method="annealing", start={"loc": -19}, seed=seed) - best) < 1e-3
            for seed in range(100)
        )
        >= 99
    )


@pytest.mark.parametrize("method", ["auto", "gradient", "annealing"])
@pytest.mark.parametrize("unit", [1, 1e5])
def test_maximize_matches_least_squares(method, unit):
    t, y = np.arange(6.0) * unit, X
    fit = lk.maximize(
        lambda a, b, sd: -0.5 * ((y - a - b * t) / sd) ** 2 - math.log(sd),
        {"a": 0, "b": 0, "sd": 1},
        method=method,
    )
    line = stats.linregress(t, y)
    assert (fit.params["a"], fit.params["b"]) == pytest.approx(
        (line.intercept, line.slope), rel=1e-6
    )
    assert fit.se["b"] == pytest.approx(line.stderr * np.sqrt(4 / 6), rel=1e-4)
    assert (np.diff(fit.trace.values) > -1e-9).all()
    half = line.stderr * np.sqrt(4 * np.expm1(stats.chi2.ppf(0.95, 1) / 6))
    assert fit.interval("b") == pytest.approx((line.slope - half, line.slope + half), rel=1e-4)


def test_maximize_with_bounds_a_prior_and_no_maximum():
    def loglik(mean):
        return -0.5 * (X - mean) ** 2

    assert lk.maximize(loglik, {"mean": 0}, bounds={"mean": (None, 1)}).boundary.startswith(
        "mean = 1"
    )
    assert lk.maximize(loglik, {"mean": 0}, prior={"mean": lk.Normal(0, 1)}).params[
        "mean"
    ] == pytest.approx(X.sum() / 7)
    for unit in (1e-3, 1, 1e6):
        with pytest.raises(lk.FitError):
            lk.maximize(lambda b, u=unit: -np.logaddexp(0, -b * u * X), {"b": 0})
    with pytest.raises(lk.FitError):
        lk.maximize(lambda a, b: -((a + b - 1) ** 2), {"a": 0, "b": 0})


class Maxwell(lk.Family):
    scale: float = lk.parameter(lk.POSITIVE)
    support = lk.POSITIVE

    def log_density(self, x):
        return stats.maxwell.logpdf(x, scale=self.scale)


class Bell(lk.Family):
    mean: float
    sd: float = lk.parameter(lk.POSITIVE)

    def log_density(self, x):
        return -0.5 * ((x - self.mean) / self.sd) ** 2 - np.log(self.sd * np.sqrt(2 * np.pi))


class Arrivals(lk.Family):
    rate: float = lk.parameter(lk.POSITIVE)
    support, discrete = lk.COUNTS, True

    def log_density(self, x):
        return stats.poisson.logpmf(x, self.rate)


@pytest.mark.parametrize(
    ("own", "twin"),
    [
        (Maxwell(1e4), stats.maxwell(scale=1e4)),
        (Bell(-300, 0.01), stats.norm(-300, 0.01)),
        (Arrivals(40), stats.poisson(40)),
    ],
)
def test_own_family_gets_tails_quantiles_and_moments_from_its_density(own, twin):
    levels = [1e-6, 0.3, 0.8, 1 - 1e-6]
    np.testing.assert_allclose(own.quantile(levels), twin.ppf(levels), rtol=1e-7)
    np.testing.assert_allclose(own.sf(twin.ppf(levels)), twin.sf(twin.ppf(levels)), rtol=1e-7)
    np.testing.assert_allclose([own.mean, own.variance], twin.stats(), rtol=1e-7)


def test_own_family_works_in_fits_priors_and_mixtures():
    x = 1e6 + 50 * X
    data = lk.right_censored(x, [1, 1, 0, 1, 1, 0])
    own, built_in = lk.fit(data, Bell), lk.fit(data, "normal")
    assert own.params == pytest.approx(built_in.params, rel=1e-6)
    assert own.se == pytest.approx(built_in.se, rel=1e-4)
    assert lk.fit(X, Maxwell).params["scale"] == pytest.approx(np.sqrt(np.mean(X**2) / 3))
    assert lk.fit(X, "gamma", prior={"shape": Bell(2, 1)}).params == pytest.approx(
        lk.fit(X, "gamma", prior={"shape": lk.Normal(2, 1)}).params
    )
    two = np.r_[X, X + 9]
    assert lk.fit(two, lk.mixture(Bell, 2, starts=2)).loglik == pytest.approx(
        lk.fit(two, lk.mixture("normal", 2)).loglik
    )


def test_a_curved_ridge_is_not_a_maximum():
    with pytest.raises(lk.FitError):
        lk.maximize(lambda a, b: stats.norm.logpdf(X - 1.6, a * b), {"a": 1.0, "b": 2.0})


def test_an_own_family_may_have_a_heavy_tail():
    class Lomax(lk.Family):
        shape: float = lk.parameter(lk.POSITIVE)
        support = lk.POSITIVE

        def log_density(self, x):
            return np.log(self.shape) - (self.shape + 1) * np.log1p(x)

    assert [Lomax(1.1).mean, Lomax(0.1).quantile(0.99), Lomax(1).mean] == pytest.approx(
        [10, 1e20, np.inf], rel=1e-6
    )


@pytest.mark.parametrize("bounds", [None, {"b": (0, None), "c": (0, 1)}])
@pytest.mark.parametrize(("origin", "unit"), [(2015, 1), (19_000, 1), (2e6, 1000), (1.7e9, 3e6)])
def test_own_likelihood_has_the_errors_of_statsmodels_along_a_ridge(origin, unit, bounds):
    t = origin + unit * np.repeat(np.arange(10.0), 10)
    y = np.tile(np.arange(10), 10) < np.repeat([1, 2, 2, 4, 5, 5, 6, 8, 8, 9], 10)

    def loglik(c, a, b):
        return np.sum(y * (a + b * t) - np.logaddexp(0, a + b * t)) - (c + 1) ** 2

    fit = lk.maximize(loglik, {"c": 0.5, "a": 0, "b": 0}, bounds=bounds)
    peer = Logit(y, np.c_[np.ones(100), (t - origin) / unit]).fit(disp=0)
    assert fit.params["b"] == pytest.approx(peer.params[1] / unit, rel=1e-5)
    assert fit.se["b"] == pytest.approx(peer.bse[1] / unit, rel=1e-3)

"""Every family of one variable, fitted plain and censored, beside its fastest peer."""

from functools import partial

import numpy as np
import surpyval
from scipy import special, stats
from statsmodels.discrete.count_model import ZeroInflatedNegativeBinomialP, ZeroInflatedPoisson
from statsmodels.discrete.discrete_model import NegativeBinomial
from timing import Race
from twins import TWINS, given

import likeliest as lk
from likeliest.distributions.catalogue import family_named

SIZES = 100, 150_000
# What SciPy must be told to hold, to fit the same family. For the rest, that is loc = 0.
HELD = {
    **{name: {} for name in ("normal", "logistic", "cauchy", "laplace", "gumbel", "student_t")},
    **{name: {} for name in ("gev", "uniform", "weibull3", "pearson3")},
    "beta": {"floc": 0, "fscale": 1},
    "von_mises": {"fscale": 1},
}
SURPYVAL = {
    "normal": "Normal", "lognormal": "LogNormal", "exponential": "Exponential", "gamma": "Gamma",
    "rayleigh": "Rayleigh", "weibull": "Weibull", "loglogistic": "LogLogistic", "beta": "Beta",
    "logistic": "Logistic", "gumbel": "GumbelLEV", "inverse_gaussian": "InverseGaussian",
    "poisson": "Poisson",
}  # fmt: skip
STATSMODELS = {
    "negative_binomial": NegativeBinomial,
    "zero_inflated_poisson": ZeroInflatedPoisson,
    "zero_inflated_negative_binomial": ZeroInflatedNegativeBinomialP,
}
# Families of counts: the bounds that SciPy's general fit needs.
BOUNDS = {
    "bernoulli": {},
    "binomial": {"n": (20, 20)},
    "beta_binomial": {"n": (20, 20), "a": (0, 100), "b": (0, 100)},
    "poisson": {"mu": (0, 100)},
    "geometric": {"loc": (-1, -1)},
}


def plain_peer(name, twin, x):
    """The peer's name, its fit, and the log-likelihood of what that returns."""
    if name in BOUNDS:
        return "SciPy", partial(stats.fit, twin.dist, x, BOUNDS[name]), lambda it: -it.nllf()
    if model := STATSMODELS.get(name):
        return "statsmodels", lambda: model(x, np.ones((len(x), 1))).fit(disp=0), lambda it: it.llf
    fit = partial(twin.dist.fit, x, **HELD.get(name, {"floc": 0}))
    return "SciPy", fit, lambda params: twin.dist.logpdf(x, *params).sum()


def censored_peers(name, twin, time, event):
    if name in SURPYVAL:
        fit = partial(getattr(surpyval, SURPYVAL[name]).fit, time, c=1 - event)
        yield "SurPyval", fit, lambda it: -it.neg_ll()
    if hasattr(twin, "logpdf"):

        def fit():
            data = stats.CensoredData.right_censored(time, ~event)
            return twin.dist(*twin.dist.fit(data, **HELD.get(name, {"floc": 0})))

        yield "SciPy", fit, lambda it: it.logpdf(time[event]).sum() + it.logsf(time[~event]).sum()


def race(name, x, kind, n, peer_name, peer, loglik):
    def no_worse(ours, theirs):
        return ours.loglik > loglik(theirs) - 1e-3

    ours = partial(lk.fit, x, name, fixed=given(name) or None)
    return Race(name, peer_name, ours, peer, no_worse, column=f"{kind}, {n:,}", small=n == SIZES[0])


class BareGamma(lk.Family):
    """A user's family, with nothing but its density."""

    shape: float = lk.parameter(lk.POSITIVE)
    rate: float = lk.parameter(lk.POSITIVE)
    support = lk.POSITIVE

    def log_density(self, x):
        y = self.rate * x
        return self.shape * np.log(y) - y - special.gammaln(self.shape) - np.log(x)


def numerical_defaults():
    """What has no formula, beside our own gamma, which has."""

    def interval(x, family):
        return partial(lk.fit(x, family).interval, quantile=0.9)

    def draws(family):
        return lambda: family(2.5, 0.5).sample(100_000, seed=1)  # a new one, with no tables yet

    def near(tolerance):
        return lambda ours, theirs: np.allclose(np.mean([*ours]), np.mean([*theirs]), tolerance)

    x = lk.Gamma(2.5, 0.1).sample(300, seed=1)
    counts, gamma = interval(x.round(), "negative_binomial"), interval(x, "gamma")
    work = "Profile interval of a quantile"
    yield Race(f"{work} of counts", "our gamma", counts, gamma, near(0.05), must=1 / 10)
    own = interval(x, BareGamma)
    yield Race(f"{work}, from log_density alone", "our gamma", own, gamma, near(1e-4), must=1 / 20)
    work = "100,000 draws, from log_density alone"
    yield Race(work, "our gamma", draws(BareGamma), draws(lk.Gamma), near(0.02), must=1 / 20)


def races():
    yield from numerical_defaults()
    for name, (params, make) in TWINS.items():
        truth, twin = family_named(name)(**params), make(**params)
        for n in SIZES:
            x = truth.sample(n, seed=1)
            yield race(name, x, "plain", n, *plain_peer(name, twin, x))
        for n in SIZES:
            x = truth.sample(n, seed=1)
            limit = truth.quantile(np.random.default_rng(2).uniform(0.4, 0.99, n))
            time, event = np.minimum(x, limit), x <= limit
            for peer in censored_peers(name, twin, time, event):
                yield race(name, lk.right_censored(time, event), "censored", n, *peer)

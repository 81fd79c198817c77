"""Fitting, beside SciPy, SurPyval, fitter, scikit-learn and KDEpy."""

import logging
import warnings
from functools import partial

import numpy as np
from scipy import stats
from timing import Race
from twins import loglik

import likeliest as lk

# Our family: SciPy's fit, and our parameters from its result.
SCIPY = {
    "normal": (stats.norm.fit, lambda m, s: {"mean": m, "sd": s}),
    "rayleigh": (partial(stats.rayleigh.fit, floc=0), lambda _, s: {"scale": s}),
    "gamma": (partial(stats.gamma.fit, floc=0), lambda a, _, s: {"shape": a, "rate": 1 / s}),
    "weibull": (partial(stats.weibull_min.fit, floc=0), lambda c, _, s: {"shape": c, "scale": s}),
    "student_t": (stats.t.fit, lambda df, m, s: {"df": df, "loc": m, "scale": s}),
    "gev": (stats.genextreme.fit, lambda c, m, s: {"loc": m, "scale": s, "shape": -c}),
}
RANKED = {
    "normal": "norm", "lognormal": "lognorm", "exponential": "expon", "rayleigh": "rayleigh",
    "gamma": "gamma", "inverse_gamma": "invgamma", "weibull": "weibull_min", "loglogistic": "fisk",
    "logistic": "logistic", "cauchy": "cauchy", "laplace": "laplace", "gumbel": "gumbel_r",
    "student_t": "t", "gev": "genextreme",
}  # fmt: skip


def beside_scipy(truth, n, must, seed=1):
    x, (peer, params) = truth.sample(n, seed), SCIPY[truth.name]

    def ours():
        return lk.fit(x, truth.name)

    def agree(fit, theirs):
        """SciPy's density judges both. Its own fit of a heavy-tailed GEV stops far short."""
        rivals = params(*theirs), truth.params
        found, *others = (loglik(truth.name, each, x) for each in (fit.params, *rivals))
        return abs(found - fit.loglik) < 1e-3 and found > max(others) - 1e-3

    which = f", shape {truth.shape:g}" if truth.name == "gev" else ""
    return Race(f"{truth.name} fit{which}, n = {n:,}", "SciPy", ours, lambda: peer(x), agree, must)


def races():
    warnings.simplefilter("ignore")
    weibull, t, gev = lk.Weibull(1.7, 3), lk.StudentT(4, 1, 2), lk.GEV(1, 2, 0.15)
    for truth in (lk.Normal(5, 2), lk.Rayleigh(2), lk.Gamma(2.5, 0.7)):
        yield beside_scipy(truth, 10_000_000, 3)
    for truth, must in ((weibull, 50), (t, 100), (gev, 100)):
        yield beside_scipy(truth, 1_000_000, must)
    for seed, shape in enumerate((-0.6, -0.3, 0.6), 2):  # the support's end makes a search harder
        yield beside_scipy(lk.GEV(1, 2, shape), 1_000_000, 100, seed)
    for truth in (weibull, t, gev):
        yield beside_scipy(truth, 200, 5)
    yield from censored(weibull)
    yield groups(weibull)
    yield ranking()
    yield gaussian_mixture()
    yield from map(mixture_of_normals, (3, 8, 18, 30))
    yield kernel_density()


def censored(truth):
    import surpyval

    life, limit = truth.sample(100_000, 1), np.random.default_rng(2).uniform(0, 8, 100_000)
    time, event = np.minimum(life, limit), life <= limit
    peers = {
        "SurPyval": lambda: surpyval.Weibull.fit(time, c=1 - event).beta,
        "SciPy": lambda: SCIPY["weibull"][0](stats.CensoredData.right_censored(time, ~event))[0],
    }
    for name, peer in peers.items():
        yield Race(
            "right-censored weibull, n = 100,000",
            name,
            lambda: lk.fit(lk.right_censored(time, event), "weibull").params["shape"],
            peer,
            partial(np.isclose, rtol=1e-3),
            8,
        )


def groups(truth):
    x, site = truth.sample(500_000, seed=0), np.tile(np.arange(5000), 100)
    return Race(
        "5,000 weibull groups of 100",
        "a loop over SciPy",
        lambda: lk.fit(x, "weibull", by=site).table()["shape"].to_numpy(),
        lambda: [SCIPY["weibull"][0](each)[0] for each in x.reshape(100, -1).T],
        partial(np.allclose, rtol=1e-3),
        300,
    )


def ranking():
    from fitter import Fitter

    logging.disable()
    x = lk.Gamma(2.5, 0.7).sample(100_000, seed=0)

    def peer():
        fitter = Fitter(x, distributions=list(RANKED.values()), timeout=120)
        fitter.fit(progress=False)
        return next(iter(fitter.get_best(method="aic")))

    def ours():
        return RANKED[lk.compare(x, list(RANKED)).best.family]

    return Race("rank 14 families, n = 100,000", "fitter", ours, peer, str.__eq__, 50)


def gaussian_mixture():
    from sklearn.mixture import GaussianMixture

    rng, eye = np.random.default_rng(3), np.eye(8)
    centres, roots = rng.normal(0, 1.5, (8, 8)), eye + rng.normal(0, 0.2, (8, 8, 8))
    x = lk.Mixture(list(map(lk.MultivariateNormal, centres, roots @ roots.mT))).sample(
        200_000, seed=0
    )
    means = centres + rng.normal(0, 0.7, centres.shape)
    start = lk.Mixture([lk.MultivariateNormal(mean, eye) for mean in means])
    peer = GaussianMixture(
        8, tol=1e-6, reg_covar=0, max_iter=1000, init_params="random_from_data",
        weights_init=start.weights, means_init=means, precisions_init=[eye] * 8,
    )  # fmt: skip
    return Race(
        "Gaussian mixture, 200,000 x 8, 8 components, to convergence",
        "scikit-learn",
        lambda: lk.fit(x, lk.mixture("multivariate_normal", 8), start=start).loglik / len(x),
        lambda: peer.fit(x),
        lambda ours, theirs: 0 <= ours - theirs.score(x) < 1e-5,
        10,
    )


def mixture_of_normals(count):
    """The peer stops at its default tolerance, short of the maximum that we must reach."""
    from sklearn.mixture import GaussianMixture

    rng = np.random.default_rng(count)
    x = rng.normal(size=1500) + 5 * rng.integers(count, size=1500)
    return Race(
        f"mixture of {count} normals, n = 1,500, ten starts",
        "scikit-learn",
        lambda: lk.fit(x, lk.mixture("normal", count)).loglik / len(x),
        lambda: GaussianMixture(count, n_init=10, random_state=0).fit(x[:, None]),
        lambda ours, theirs: ours > theirs.score(x[:, None]) - 1e-9,
        1,
    )


def kernel_density():
    from KDEpy import FFTKDE

    x, at = lk.Normal(0, 1).sample(1_000_000, 1), lk.Normal(0, 1).sample(1_000_000, 2)

    def peer():
        return np.log(np.interp(at, *FFTKDE(bw=0.06).fit(x).evaluate(1 << 14)))

    return Race(
        "kernel density, 1,000,000 points and queries",
        "KDEpy",
        lambda: lk.fit(x, lk.kde(0.06)).distribution.logpdf(at),
        peer,
        lambda ours, theirs: np.abs(ours - theirs)[np.abs(at) < 4].max() < 1e-4,
        3,
    )

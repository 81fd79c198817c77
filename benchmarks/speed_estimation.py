"""The rest of fitting: kinds of input, weights, groups, uncertainty, mixtures and densities."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import surpyval
import torch
from KDEpy import FFTKDE
from pomegranate import distributions, gmm
from scipy import interpolate, optimize, stats
from sklearn.mixture import GaussianMixture
from statsmodels.stats.weightstats import DescrStatsW
from statsmodels.tools.numdiff import approx_hess
from timing import ONE_READ, Race

import likeliest as lk

WEIBULL = lk.Weibull(1.7, 3)
close = partial(np.allclose, rtol=2e-3)
peer_weibull = partial(stats.weibull_min.fit, floc=0)


def params(*arguments, **settings):
    return list(lk.fit(*arguments, **settings).params.values())


def inputs(n):
    x = WEIBULL.sample(n, 1)
    forms = {
        "float32": x.astype(np.float32),
        "integers": np.ceil(100 * x).astype(int),
        "a column of a matrix": np.column_stack([x] * 4)[:, 1],
        "pandas": pd.Series(x),
        "Polars": pl.Series(x),
        "a list": x.tolist(),
    }
    for form, data in forms.items():
        calls = partial(params, data, "normal"), partial(stats.norm.fit, data)
        yield f"normal, {form}", "SciPy", *calls, close
    with_gaps = np.where(np.random.default_rng(0).random(n) < 0.05, np.nan, x)
    calls = (
        partial(params, with_gaps, "normal"),
        lambda: stats.norm.fit(with_gaps[~np.isnan(with_gaps)]),
    )
    yield "normal, missing cells", "SciPy", *calls, close
    labels = pd.Series(np.array(["low", "middle", "high"])[(x > 2) * 1 + (x > 4)])
    yield (
        "categorical, text",
        "pandas",
        lambda: params(labels, "categorical")[0]["low"],
        lambda: labels.value_counts(normalize=True)["low"],
        close,
    )


def incomplete(n):
    rng, x = np.random.default_rng(2), WEIBULL.sample(n, 1)
    weights, entry = rng.integers(1, 9, n), x * rng.random(n) * (rng.random(n) < 0.3)
    lower, upper = np.floor(2 * x) / 2 + 1e-3, np.floor(2 * x) / 2 + 0.5

    def described():
        found = DescrStatsW(x, weights)
        return found.mean, found.std

    def peer(**data):
        return surpyval.Weibull.fit(**data).params[::-1]

    ours = partial(params, family="weibull")
    weighted = partial(params, x, "normal", weights=weights)
    yield "normal, weights", "statsmodels", weighted, described, close
    jobs = {
        "weights": (partial(ours, x, weights=weights), partial(peer, x=x, n=weights)),
        "late entry": (partial(ours, x, truncation=(entry, None)), partial(peer, x=x, tl=entry)),
        "inspections": (
            partial(ours, lk.censored(lower, upper)),
            partial(peer, xl=lower, xr=upper),
        ),
    }
    for name, calls in jobs.items():
        yield f"weibull, {name}", "SurPyval", *calls, close


def groups(n):
    """Sizes follow Zipf's law, so a few groups hold most of the rows."""
    count = min(n // 25, 2000)
    sizes = np.maximum(n / np.log(count) / np.arange(1, count + 1), 5).astype(int)
    site = np.random.default_rng(3).permutation(np.repeat(np.arange(count), sizes))
    table = pd.DataFrame(
        {"x": WEIBULL.sample(len(site), seed=0), "site": [f"{k:05}" for k in site]}
    )

    def ours(family, name):
        return lk.fit("x", family, by="site", table=table).table()[name].to_numpy()

    yield (
        "normal, uneven groups",
        "pandas",
        partial(ours, "normal", "mean"),
        lambda: table.groupby("site")["x"].agg(["mean", "std", "count"])["mean"],
        close,
    )
    yield (
        "weibull, uneven groups",
        "SciPy",
        partial(ours, "weibull", "shape"),
        lambda: [peer_weibull(own)[0] for _, own in table.groupby("site")["x"]],
        close,
    )


def uncertainty(n):
    x = WEIBULL.sample(n, 1)

    def ours(*what, **settings):
        return lk.fit(x, "weibull").interval(*what, **settings)

    def peer(what, *arguments, **settings):
        return getattr(surpyval.Weibull.fit(x), what)(*arguments, **settings)

    near = partial(np.allclose, rtol=1 / np.sqrt(n))
    for ours_is, theirs_is in (("wald", "wald"), ("profile", "lr")):
        yield (
            f"weibull, {ours_is} interval",
            "SurPyval",
            partial(ours, "shape", method=ours_is),
            partial(peer, "param_cb", "beta", method=theirs_is),
            near,
        )
    yield (
        "weibull, profile interval of a quantile",
        "SurPyval",
        partial(ours, quantile=0.1),
        partial(peer, "quantile_cb", 0.1, method="lr"),
        lambda ours, theirs: near(ours, np.ravel(theirs)),
    )
    replicates = 999 if n < 1000 else 39
    settings = {"n_resamples": replicates, "method": "percentile", "rng": 0}
    statistics = {"weibull": ("shape", lambda x: peer_weibull(x)[0]), "normal": ("sd", np.std)}
    for family, (name, statistic) in statistics.items():
        yield (
            f"{family}, bootstrap interval",
            "SciPy",
            lambda f=family, p=name: lk.fit(x, f).interval(
                p, method="bootstrap", replicates=replicates
            ),
            lambda s=statistic: stats.bootstrap([x], s, **settings).confidence_interval,
            partial(np.allclose, rtol=2.5 / np.sqrt(n)),  # both are random
        )
    twins = {"weibull": (stats.weibull_min, {"loc": 0}), "normal": (stats.norm, {})}
    for family, (twin, known) in twins.items():
        yield (
            f"{family}, goodness of fit",
            "SciPy",
            lambda f=family: lk.fit(x, f).goodness_of_fit(replicates)["anderson_darling"],
            partial(stats.goodness_of_fit, twin, x, known_params=known, n_mc_samples=replicates),
            lambda ours, theirs: np.isclose(ours.statistic, theirs.statistic, rtol=0.1),
        )


def priors(n):
    x = lk.Gamma(2.5, 0.7).sample(n, 1)

    def loglik(shape, rate):
        return stats.gamma.logpdf(x, shape, scale=1 / rate).sum()

    def peer(log_prior=lambda shape: 0):
        def cost(point):
            return -loglik(*np.exp(point)) - log_prior(np.exp(point[0]))

        best = optimize.minimize(cost, [0, 0]).x
        approx_hess(best, cost)  # for the standard errors
        return np.exp(best)

    own = partial(lk.maximize, loglik, {"shape": 1, "rate": 1})
    yield "a likelihood of your own", "SciPy", lambda: [*own().params.values()], peer, close
    yield (
        "gamma, MAP",
        "SciPy",
        partial(params, x, "gamma", prior={"shape": lk.LogNormal(1, 0.5)}),
        partial(peer, partial(stats.lognorm.logpdf, s=0.5, scale=np.e)),
        close,
    )


def several_variables(n):
    rng = np.random.default_rng(4)
    x = rng.normal(size=(n, 10)) @ rng.normal(size=(10, 10))
    ours = lk.fit(x, "multivariate_normal").distribution

    def pomegranate():
        return distributions.Normal().fit(torch.from_numpy(x)).covs.numpy()

    for name, peer in (
        ("SciPy", lambda: stats.multivariate_normal.fit(x)[1]),
        ("pomegranate", pomegranate),
    ):
        fit = lambda: params(x, "multivariate_normal")[1]  # noqa: E731
        yield "multivariate normal, 10 columns", name, fit, peer, close
    twin = stats.multivariate_normal(ours.mean, ours.cov)
    yield (
        "multivariate normal, its density",
        "SciPy",
        partial(ours.logpdf, x),
        partial(twin.logpdf, x),
        close,
    )
    with_gaps = np.where(rng.random(x.shape) < 0.05, np.nan, x)
    heavy = x / np.sqrt(rng.chisquare(5, (n, 1)) / 5)
    shares, counts = rng.dirichlet(np.arange(1, 11), n), rng.multinomial(30, [0.1] * 10, n)
    for name, family, data, truth in (
        ("multivariate normal, missing cells", "multivariate_normal", with_gaps, 0),
        ("multivariate t", "multivariate_t", heavy, 5),
        ("dirichlet", "dirichlet", shares, np.arange(1, 11)),
        ("multinomial", "multinomial", counts, 0.1),
    ):
        yield (
            name,
            ONE_READ,
            partial(params, data, family),
            data.sum,
            lambda ours, _, t=truth: np.allclose(ours[0], t, rtol=1, atol=10 / np.sqrt(n)),
        )


def mixtures(n):
    """From the data alone, to the same maximum. By default the peers make one start, and we ten."""
    rng = np.random.default_rng(5)
    for columns, family in ((1, "normal"), (3, "multivariate_normal")):
        x = rng.normal(size=(n, columns)) + 3.5 * rng.integers(3, size=(n, 1))
        for starts in (1, 10):
            work = f"mixture of 3 {family}, {'one start' if starts == 1 else 'ten starts'}"
            ours = partial(lk.fit, x, lk.mixture(family, 3, starts=starts))
            for name, peer in (("scikit-learn", by_scikit_learn), ("pomegranate", by_pomegranate)):
                theirs = partial(peer, x, starts)
                yield work, name, ours, theirs, lambda fit, mean: fit.loglik / n > mean - 1e-5


def by_scikit_learn(x, starts):
    model = GaussianMixture(3, tol=1e-6, max_iter=1000, n_init=starts, random_state=0)
    return model.fit(x).lower_bound_


def by_pomegranate(x, starts):
    """In single precision, where it is fastest."""
    x, found = torch.from_numpy(x.astype(np.float32)), []
    for seed in range(starts):
        parts = [distributions.Normal() for _ in range(3)]
        model = gmm.GeneralMixtureModel(parts, tol=1e-6 * len(x), random_state=seed).fit(x)
        found.append(model.log_probability(x).mean().item())
    return max(found)


def densities(n):
    rng = np.random.default_rng(6)
    x, plane = rng.normal(size=n), rng.normal(size=(n, 2))

    def ours(data, width):
        return lk.fit(data, lk.kde(width)).distribution.pdf(data)

    def binned_plane():
        grid, heights = FFTKDE(bw=0.2).fit(plane).evaluate(512)
        axes = np.unique(grid[:, 0]), np.unique(grid[:, 1])
        return interpolate.interpn(axes, heights.reshape(512, 512), plane)

    def binned_line():
        return np.interp(x, *FFTKDE(bw=0.2).fit(x).evaluate(1 << 12))

    near = partial(np.allclose, rtol=0.02)
    jobs = ("kernel density", x, binned_line), ("kernel density, 2 columns", plane, binned_plane)
    for name, data, binned in jobs:
        yield name, "KDEpy", partial(ours, data, 0.2), binned, near
        if n < 1000:  # SciPy's time grows with the square
            calls = partial(ours, data, "scott"), lambda d=data: stats.gaussian_kde(d.T)(d.T)
            yield name, "SciPy", *calls, partial(np.allclose, rtol=0.2)
    yield (
        "histogram",
        "SciPy",
        lambda: lk.fit(x, lk.histogram(30)).distribution.pdf(x[x < 1]),
        lambda: stats.rv_histogram(np.histogram(x, 30), density=False).pdf(x[x < 1]),
        close,
    )


def many_groups():
    """Fits that are not one batch, beside one that is. They build a group's when it is read."""
    rng = np.random.default_rng(7)
    by = rng.integers(3000, size=90_000)
    counts, plane = rng.poisson(3, len(by)), rng.normal(size=(len(by), 2))

    def sizes(x, family):
        fits = lk.fit(x, family, by=by)
        return len(fits), fits[2999].n

    peer = partial(sizes, counts, "poisson")
    for family, x in ("categorical", counts), ("kde", plane[:, 0]), ("multivariate_normal", plane):
        ours = partial(sizes, x, family)
        yield Race(f"3,000 groups, {family}", "our Poisson", ours, peer, np.array_equal, 1 / 20)


def races():
    yield from many_groups()
    topics = inputs, incomplete, groups, uncertainty, priors, several_variables, mixtures, densities
    for topic in topics:
        for n in (100, 300_000):
            for race in topic(n):
                yield Race(*race, column=f"{n:,} rows", small=n == 100)

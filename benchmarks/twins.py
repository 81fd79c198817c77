"""Each family of one variable beside SciPy's version of it, for the tests and the benchmarks."""

import numpy as np
from scipy import stats


class _ZeroInflated:
    def __init__(self, zero_prob, counts):
        self.zero_prob, self.counts = zero_prob, counts

    def logpmf(self, k):
        rest = np.log1p(-self.zero_prob) + self.counts.logpmf(k)
        return np.where(
            k == 0, np.log(self.zero_prob + (1 - self.zero_prob) * self.counts.pmf(0)), rest
        )

    def sf(self, k):
        return np.where(k < 0, 1, (1 - self.zero_prob) * self.counts.sf(k))

    def cdf(self, k):
        return 1 - self.sf(k)

    def stats(self):
        k = np.arange(2000)
        mean = k @ np.exp(self.logpmf(k))
        return mean, (k - mean) ** 2 @ np.exp(self.logpmf(k))


def _negative_binomial(mean, size):
    return stats.nbinom(size, size / (size + mean)) if size < 1e9 else stats.poisson(mean)


def _generalized_gamma(mu, sigma, q):
    if abs(q) < 0.02 * sigma:  # SciPy's scale would leave the range of the doubles
        return stats.lognorm(sigma, scale=np.exp(mu))
    return stats.gengamma(q**-2, q / sigma, scale=np.exp(mu + sigma / q * np.log(q * q)))


# name: (a typical distribution's parameters, SciPy's distribution for any parameters)
TWINS = {
    "normal": ({"mean": 3, "sd": 2}, lambda mean, sd: stats.norm(mean, sd)),
    "lognormal": (
        {"meanlog": 1, "sdlog": 0.6},
        lambda meanlog, sdlog: stats.lognorm(sdlog, scale=np.exp(meanlog)),
    ),
    "exponential": ({"rate": 0.4}, lambda rate: stats.expon(scale=1 / rate)),
    "rayleigh": ({"scale": 3}, lambda scale: stats.rayleigh(scale=scale)),
    "gamma": ({"shape": 2.5, "rate": 0.5}, lambda shape, rate: stats.gamma(shape, scale=1 / rate)),
    "inverse_gamma": (
        {"shape": 5, "scale": 8},
        lambda shape, scale: stats.invgamma(shape, scale=scale),
    ),
    "weibull": (
        {"shape": 1.7, "scale": 4},
        lambda shape, scale: stats.weibull_min(shape, scale=scale),
    ),
    "loglogistic": ({"shape": 5, "scale": 3}, lambda shape, scale: stats.fisk(shape, scale=scale)),
    "beta": ({"a": 2, "b": 3.5}, lambda a, b: stats.beta(a, b)),
    "logistic": ({"loc": 2, "scale": 1.5}, lambda loc, scale: stats.logistic(loc, scale)),
    "cauchy": ({"loc": 2, "scale": 1.5}, lambda loc, scale: stats.cauchy(loc, scale)),
    "laplace": ({"loc": 2, "scale": 1.5}, lambda loc, scale: stats.laplace(loc, scale)),
    "gumbel": ({"loc": 2, "scale": 1.5}, lambda loc, scale: stats.gumbel_r(loc, scale)),
    "student_t": (
        {"df": 4.5, "loc": 2, "scale": 1.5},
        lambda df, loc, scale: stats.t(df, loc, scale),
    ),
    "inverse_gaussian": (
        {"mean": 3, "shape": 7},
        lambda mean, shape: stats.invgauss(mean / shape, scale=shape),
    ),
    "gev": (
        {"loc": 2, "scale": 1.5, "shape": 0.15},
        lambda loc, scale, shape: stats.genextreme(-shape, loc, scale),
    ),
    "generalized_pareto": (
        {"loc": 0, "scale": 2, "shape": 0.2},
        lambda loc, scale, shape: stats.genpareto(shape, loc, scale),
    ),
    "johnson_su": (
        {"centre": 2, "width": 1.5, "loc": 0.5, "scale": 1.1},
        lambda centre, width, loc, scale: stats.johnsonsu(-loc / scale, 1 / scale, centre, width),
    ),
    "pareto": ({"shape": 4.5, "scale": 2}, lambda shape, scale: stats.pareto(shape, scale=scale)),
    "uniform": ({"low": 1, "high": 4}, lambda low, high: stats.uniform(low, high - low)),
    "von_mises": ({"loc": 0.5, "kappa": 4}, lambda loc, kappa: stats.vonmises(kappa, loc)),
    "bernoulli": ({"p": 0.3}, lambda p: stats.bernoulli(p)),
    "binomial": ({"n": 20, "p": 0.3}, lambda n, p: stats.binom(n, p)),
    "poisson": ({"rate": 6}, lambda rate: stats.poisson(rate)),
    "geometric": ({"p": 0.2}, lambda p: stats.geom(p, loc=-1)),
    "negative_binomial": (
        {"mean": 8, "size": 2.5},
        _negative_binomial,
    ),
    "zero_inflated_poisson": (
        {"zero_prob": 0.2, "rate": 6},
        lambda zero_prob, rate: _ZeroInflated(zero_prob, stats.poisson(rate)),
    ),
    "zero_inflated_negative_binomial": (
        {"zero_prob": 0.2, "mean": 8, "size": 3},
        lambda zero_prob, mean, size: _ZeroInflated(zero_prob, _negative_binomial(mean, size)),
    ),
    "beta_binomial": (
        {"n": 20, "a": 2, "b": 3.5},
        lambda n, a, b: (
            stats.betabinom(n, a, b) if np.all(a + b < 1e7) else stats.binom(n, a / (a + b))
        ),
    ),
    "weibull3": (
        {"shape": 2.6, "scale": 4, "loc": 3},
        lambda shape, scale, loc: stats.weibull_min(shape, loc, scale),
    ),
    "pearson3": (
        {"mean": 3, "sd": 2, "skew": 0.7},
        lambda mean, sd, skew: stats.pearson3(skew, mean, sd),
    ),
    "generalized_gamma": ({"mu": 1, "sigma": 0.6, "q": 0.4}, _generalized_gamma),
    "gompertz": (
        {"shape": 0.5, "rate": 0.05},
        lambda shape, rate: stats.gompertz(rate / shape, scale=1 / shape),
    ),
    "burr": ({"a": 1.5, "c": 3, "scale": 4}, lambda a, c, scale: stats.burr12(c, a, scale=scale)),
    "lomax": ({"shape": 2.5, "scale": 4}, lambda shape, scale: stats.lomax(shape, scale=scale)),
}


def given(name):
    """The `fixed` argument that a fit of this family cannot do without."""
    return {"n": 20} if "n" in TWINS[name][0] else {}


def log_density(twin, x):
    return twin.logpmf(x) if hasattr(twin, "logpmf") else twin.logpdf(x)


def loglik(name, params, lower, upper=None, weights=1.0, window=None):
    """SciPy's log-likelihood of values that may be censored, weighted and truncated."""
    twin = TWINS[name][1](**params)

    def between(low, high):
        low, high = np.broadcast_arrays(low, high)
        if name == "von_mises":  # SciPy's cdf keeps rising past one turn; ours wraps
            centre = params["loc"]
            low, high = (
                np.where(
                    np.isinf(x),
                    centre + np.sign(x) * np.pi,
                    (x - centre + np.pi) % (2 * np.pi) - np.pi + centre,
                )
                for x in (low, high)
            )
            return np.log((twin.cdf(high) - twin.cdf(low)) % (1 + 1e-15))
        return np.log(
            np.where(
                twin.cdf(low) < 0.5, twin.cdf(high) - twin.cdf(low), twin.sf(low) - twin.sf(high)
            )
        )

    with np.errstate(all="ignore"):
        terms = log_density(twin, lower)
        if upper is not None:
            terms = np.where(lower == upper, terms, between(lower, upper))
        if window is not None:
            terms = terms - between(window[0] - hasattr(twin, "logpmf"), window[1])
        return float(np.sum(weights * terms))

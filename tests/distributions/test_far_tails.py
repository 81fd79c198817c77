"""Tails far beyond the smallest double, against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import likeliest as lk

mp.mp.dps = 60


def upper_gamma(a, x):
    return mp.gammainc(a, x, mp.inf, regularized=True)


def lower_gamma(a, x):
    return mp.gammainc(a, 0, x, regularized=True)


def lower_beta(a, b, x):
    return mp.betainc(a, b, 0, x, regularized=True)


def wald(x, sign, shape=7):
    root = mp.sqrt(shape / x)
    return mp.ncdf(sign * root * (x / 3 - 1)) + sign * mp.exp(2 * mp.mpf(shape) / 3) * mp.ncdf(
        -root * (x / 3 + 1)
    )


def von_mises(x):
    area = mp.quad(
        lambda t: mp.exp(2000 * (mp.cos(t) - mp.cos(x))), [x, x + 0.001, x + 0.01, x + 0.1, mp.pi]
    )
    return area * mp.exp(2000 * mp.cos(x)) / (2 * mp.pi * mp.besseli(0, 2000))


def log_gamma(w, q, upper):
    """The tail of log(q² G) / q. Beyond mpmath's series, the density is integrated."""
    q, a = mp.mpf(q), mp.mpf(q) ** -2
    if a < 1e4:
        return (upper_gamma if upper == (q > 0) else lower_gamma)(a, a * mp.exp(q * w))

    def log_density(t):
        return mp.log(abs(q)) + a * (mp.log(a) + q * t - mp.exp(q * t)) - mp.loggamma(a)

    ends = [w + step * (1 if upper else -1) for step in (0, 0.1, 1, 10)]
    area = mp.quad(lambda t: mp.exp(log_density(t) - log_density(w)), ends, maxdegree=4)
    return abs(area) * mp.exp(log_density(w))


CASES = [
    *[
        (
            lk.GeneralizedGamma(0, 1, q),
            f,
            np.exp(w),
            lambda x, q=q, f=f: log_gamma(mp.log(x), q, f == "logsf"),
        )
        for q, f, w in [
            (1e-7, "logsf", 6),
            (-0.009, "logcdf", -10),
            (0.009, "logsf", 12),
            (0.003, "logcdf", -50),
            (0.3, "logsf", 20),
            (30, "logcdf", -100),
            (-30, "logcdf", 100),
        ]
    ],
    (lk.Pearson3(0, 1, -0.5), "logcdf", -400, lambda x: upper_gamma(16, 16 - 4 * x)),
    (lk.Burr(2, 20, 1), "logcdf", 1e-30, lambda x: -mp.expm1(-2 * mp.log1p(x**20))),
    (lk.Gompertz(2, 1), "logcdf", 1e-200, lambda x: -mp.expm1(-mp.expm1(2 * x) / 2)),
    (lk.Lomax(9, 1), "logsf", 1e200, lambda x: (1 + x) ** -9),
    (
        lk.BetaBinomial(5000, 1, 900),
        "logsf",
        4000,
        lambda k: mp.rf(5000 - k, 900) / mp.rf(5001, 900),
    ),
    (lk.Normal(0, 1), "logsf", 100, lambda x: mp.ncdf(-x)),
    (lk.LogNormal(0, 1), "logcdf", 1e-40, lambda x: mp.ncdf(mp.log(x))),
    (lk.Exponential(2), "logcdf", 1e-300, lambda x: -mp.expm1(-2 * x)),
    (lk.Rayleigh(1), "logcdf", 1e-200, lambda x: -mp.expm1(-x * x / 2)),
    (lk.Gamma(2.5, 1), "logsf", 3000, lambda x: upper_gamma(2.5, x)),
    (lk.Gamma(300, 1), "logcdf", 2, lambda x: lower_gamma(300, x)),
    (lk.Gamma(1e4, 1), "logsf", 1.5e4, lambda x: upper_gamma(10_000, x)),
    (lk.Gamma(0.01, 1), "logsf", 1e-30, lambda x: upper_gamma(0.01, x)),
    (lk.InverseGamma(4, 1), "logcdf", 1e-4, lambda x: upper_gamma(4, 1 / x)),
    (lk.InverseGamma(4, 1), "logsf", 1e100, lambda x: lower_gamma(4, 1 / x)),
    (lk.Weibull(20, 1), "logcdf", 1e-30, lambda x: -mp.expm1(-(x**20))),
    (lk.LogLogistic(20, 1), "logsf", 1e30, lambda x: 1 / (1 + x**20)),
    (lk.Beta(200, 3), "logcdf", 1e-4, lambda x: lower_beta(200, 3, x)),
    (lk.Beta(2, 900), "logsf", 0.75, lambda x: lower_beta(900, 2, 1 - x)),
    (lk.Logistic(0, 1), "logsf", 2000, lambda x: 1 / (1 + mp.exp(x))),
    (lk.Cauchy(0, 1), "logsf", 1e200, lambda x: mp.atan(1 / x) / mp.pi),
    (lk.Cauchy(0, 1), "logpdf", 1e200, lambda x: 1 / (mp.pi * (1 + x * x))),
    (lk.Laplace(0, 1), "logcdf", -2000, lambda x: mp.exp(x) / 2),
    (lk.Gumbel(0, 1), "logsf", 2000, lambda x: -mp.expm1(-mp.exp(-x))),
    (lk.StudentT(5, 0, 1), "logsf", 1e200, lambda x: lower_beta(2.5, 0.5, 5 / (5 + x * x)) / 2),
    (
        lk.StudentT(2000, 0, 1),
        "logcdf",
        -70,
        lambda x: lower_beta(1000, 0.5, 2000 / (2000 + x * x)) / 2,
    ),
    (lk.InverseGaussian(3, 7), "logsf", 1e5, lambda x: wald(x, -1)),
    *[
        (lk.InverseGaussian(3, 3e-12), "logsf", x, lambda x: wald(x, -1, 3e-12))
        for x in (1e-5, 3, 1e13, 1e16)
    ],
    (lk.InverseGaussian(3, 7), "logcdf", 1e-3, lambda x: wald(x, 1)),
    (
        lk.GEV(0, 1, 0.1),
        "logsf",
        1e60,
        lambda x: -mp.expm1(-((1 + mp.mpf(0.1) * x) ** (-1 / mp.mpf(0.1)))),
    ),
    (lk.GeneralizedPareto(0, 1, 0.25), "logsf", 1e200, lambda x: (1 + x / 4) ** -4),
    (lk.Pareto(9, 1), "logsf", 1e200, lambda x: x**-9),
    (lk.VonMises(0, 2000), "logsf", 1.5, von_mises),
    (lk.Binomial(5000, 0.25), "logsf", 4000, lambda k: lower_beta(k + 1, 5000 - k, 0.25)),
    (lk.Poisson(3), "logsf", 500, lambda k: lower_gamma(k + 1, 3)),
    (lk.Poisson(5000), "logcdf", 10, lambda k: upper_gamma(k + 1, 5000)),
    (lk.Geometric(0.5), "logsf", 5000, lambda k: 2 ** -(k + 1)),
    (lk.NegativeBinomial(2, 2), "logsf", 3000, lambda k: lower_beta(k + 1, 2, 0.5)),
    (lk.ZeroInflatedPoisson(0.5, 3), "logsf", 500, lambda k: lower_gamma(k + 1, 3) / 2),
]


@pytest.mark.parametrize(
    ("member", "function", "x", "exact"), CASES, ids=lambda it: str(it)[:24] * (not callable(it))
)
def test_far_tails_hold_in_log_space(member, function, x, exact):
    assert getattr(member, function)(x) == pytest.approx(float(mp.log(exact(mp.mpf(x)))), rel=1e-11)


@pytest.mark.parametrize(
    ("member", "x", "density"),
    [
        (lk.Gamma(1, 3), 0, 3),
        (lk.Gamma(0.5, 3), 0, np.inf),
        (lk.Weibull(1, 4), 0, 0.25),
        (lk.Weibull(2, 4), 0, 0),
        (lk.Beta(1, 3), 0, 3),
        (lk.Beta(1, 3), 1, 0),
        (lk.GeneralizedPareto(0, 2, -1), 2, 0.5),
        (lk.Poisson(0), 0, 1),
        (lk.Binomial(4, 1), 4, 1),
    ],
)
def test_density_at_an_end_of_the_support_is_its_limit(member, x, density):
    assert member.pdf(x) == pytest.approx(density)


def test_a_beta_binomials_tails_are_sums_of_its_masses_whatever_the_trials_of_each_row():
    n, k = np.array([1, 7, 40, 900]), np.arange(901)[:, None]
    masses = stats.betabinom(n, 2.5, 60).pmf(k)
    ours = lk.BetaBinomial(n, 2.5, 60)
    np.testing.assert_allclose(ours.cdf(k), masses.cumsum(axis=0), rtol=1e-9)
    np.testing.assert_allclose(ours.sf(k - 1), masses[::-1].cumsum(axis=0)[::-1], rtol=1e-9)

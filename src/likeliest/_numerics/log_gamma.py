"""The law of W = log(q² G) / q, for G gamma with shape 1 / q² (Prentice, 1974).

It passes smoothly through the standard normal at q = 0. The generalized gamma is a shifted and
stretched exp W, and Pearson's type III a shifted and stretched G.
"""

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.differences import STEP
from likeliest._numerics.jets import branch, differenced, value_of
from likeliest._numerics.special import (
    EXPM1_OVER_X,
    LOG_ROOT_2PI,
    log1p_over,
    polynomial,
    stirling_error,
)
from likeliest._numerics.tails import either_tail, log_gamma_tail, moved_tail

_NEAR_NORMAL = 0.01  # the |q| below which the incomplete gamma function loses digits
_UNDERFLOW = -600  # a log G below which its cdf is G^shape / Gamma(shape + 1)
_TEMME = (
    (-1 / 3, 1 / 12, -2 / 135, 1 / 864, 1 / 2835, -139 / 777600),
    (-1 / 540, -1 / 288, 1 / 378, -77 / 77760),
)


def log_density(w: Real, q: Real) -> Real:
    """The log density of W."""
    return -(_exp_gap(w, q) + (stirling_error(q * q) + LOG_ROOT_2PI))


def log_tail(w: Real, q: Real, upper: bool) -> Real:
    """log P(W > w) if `upper`, or else log P(W <= w)."""
    at, size = value_of(w), np.abs(value_of(q))
    step = STEP * (size + 3 / (1 + np.abs(at))) / (1 + np.maximum(value_of(q) * at, 0))
    at_rest = differenced(lambda moved: _tail(at, moved, upper), [q], [step])
    return moved_tail(at_rest, w, lambda moved: log_density(moved, q), upper)


def quantile(p: Real, q: Real) -> Real:
    """The quantile of W."""

    def near_normal() -> Real:  # Newton's method on normal scores, whose slope is nearly 1
        w = goal = special.ndtri(p)
        for _ in range(4):
            score = special.ndtri_exp(_tail(w, q, False))
            w = w + (goal - score) * np.exp(score * score / -2 - LOG_ROOT_2PI - log_density(w, q))
        return w

    def by_gamma() -> Real:
        shape = 1 / (q * q)
        g = branch(
            q > 0, lambda: special.gammaincinv(shape, p), lambda: special.gammainccinv(shape, p)
        )
        tiny = (np.where(q > 0, np.log(p), np.log1p(-p)) + special.gammaln(shape + 1)) / shape
        return np.where(tiny < _UNDERFLOW, tiny - np.log(shape), np.log(g / shape)) / q

    return branch(np.abs(q) < _NEAR_NORMAL, near_normal, by_gamma)


def draw(rng: np.random.Generator, q: Real, size: tuple[int, ...]) -> Real:
    """Random W. A gamma of small shape may underflow, so it is drawn from one of shape 1 more."""
    q = np.where(np.abs(q) < 1e-9, 1e-9, q)
    shape = 1 / (q * q)
    log_ratio = np.log(rng.standard_gamma(shape + 1, size) / shape)
    return (log_ratio - rng.standard_exponential(size) / shape) / q


def log_mgf(s: Real, q: Real) -> Real:
    """log E exp(s W), which is infinite unless s q > -1."""
    grown = 1 + s * q
    errors = stirling_error(q * q / grown) - stirling_error(q * q) - np.log1p(s * q) / 2
    return np.where(grown > 0, grown * _exp_gap(-log1p_over(s, q), q) + errors, np.inf)


def _exp_gap(w: Real, q: Real) -> Real:
    """(exp(q w) - 1 - q w) / q², which is w² / 2 at q = 0."""
    u = q * w
    # The direct slopes lose 1e-16 / q**3 in absolute terms, which matters only for a small q.
    series = (np.abs(value_of(u)) < 0.1) & (np.abs(value_of(q)) < 0.05)
    return branch(
        series, lambda: w * w * polynomial(u, EXPM1_OVER_X[1:]), lambda: (np.expm1(u) - u) / (q * q)
    )


def _tail(w: Real, q: Real, upper: bool) -> Real:
    def near_normal() -> Real:  # the uniform expansion of Temme (1979)
        root, sign = np.sqrt(2 * _exp_gap(w, q)), np.where(w > 0, 1, -1)
        eta = sign * root * q
        correction = q * (polynomial(eta, _TEMME[0]) + q * q * polynomial(eta, _TEMME[1]))
        mills = special.erfcx(root / np.sqrt(2)) * np.sqrt(np.pi / 2)
        known = np.log(mills + sign * correction) - root * root / 2 - LOG_ROOT_2PI
        return either_tail(known, w > 0, upper)

    def by_gamma(above: bool) -> Real:
        shape = 1 / (q * q)
        log_g = q * w + np.log(shape)
        return branch(
            log_g < _UNDERFLOW,
            lambda: either_tail(shape * log_g - special.gammaln(shape + 1), False, above),
            lambda: log_gamma_tail(shape, shape * np.exp(q * w), above),
        )

    return branch(
        (np.abs(q) < _NEAR_NORMAL) & ~(np.abs(q * w) > 0.1),
        near_normal,
        lambda: branch(q > 0, lambda: by_gamma(upper), lambda: by_gamma(not upper)),
    )

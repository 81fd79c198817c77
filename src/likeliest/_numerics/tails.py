"""Tail probabilities in log space, however far out, with their derivatives."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.differences import STEP
from likeliest._numerics.jets import Jet, branch, differenced, value_of, where
from likeliest._numerics.special import log1mexp, log_gamma_kernel, log_gap, softplus

_UNDERFLOW = 1e-250


def either_tail(known: Real, known_is_upper: Real, upper: bool) -> Real:
    """The wanted log tail, from whichever of the two is known at each point."""
    return branch(known_is_upper == upper, lambda: known, lambda: log1mexp(known))


def from_smaller_tail(tail: Callable[[bool], Real], upper: bool) -> Real:
    """A log tail that is a sum. Near 1 a sum has lost its digits, so there the other is used."""
    direct = tail(upper)
    return branch(value_of(direct) > -1e-3, lambda: log1mexp(tail(not upper)), lambda: direct)


def log_difference(larger: Real, smaller: Real) -> Real:
    """log(exp(larger) - exp(smaller))."""
    empty = value_of(smaller) == -np.inf
    return branch(empty, lambda: larger, lambda: larger + log1mexp(smaller - larger))


def moved_tail(
    at_rest: Real, position: Real, log_density: Callable[[Real], Real], upper: bool
) -> Real:
    """Add to a log tail, taken at a resting position, its exact derivatives by that position."""
    if not isinstance(position, Jet):
        return at_rest
    # The midpoint rule is exact to second order, which is all that a jet holds.
    shift = position - position.value
    gained = shift * np.exp(log_density(0.5 * shift + position.value) - at_rest)
    return at_rest + np.log1p(-gained if upper else gained)


def log_extreme_tail(z: Real, upper: bool) -> Real:
    """A log tail of the smallest-extreme-value law, whose upper tail is exp(-exp z)."""
    if upper:
        return -np.exp(z)
    return branch(value_of(z) < -36, lambda: z, lambda: log1mexp(-np.exp(z)))


def log_gamma_tail(shape: Real, x: Real, upper: bool) -> Real:
    """log of the regularised incomplete gamma function: a tail of Gamma(shape, rate 1) at x."""
    if not isinstance(shape, Jet) and not isinstance(x, Jet):
        return _gamma_value(shape, x, upper)
    # With x / shape at rest, the tail changes slowly in the shape, however large that is.
    position, a = np.log(x / shape), value_of(shape)
    ratio = value_of(x) / a
    at_rest = differenced(lambda s: _gamma_value(s, s * ratio, upper), [shape], [STEP * a])
    return moved_tail(at_rest, position, lambda u: _log_ratio_density(u, shape), upper)


def log_beta_tail(a: Real, b: Real, logit: Real, upper: bool) -> Real:
    """log of the regularised incomplete beta function: a tail of Beta(a, b) at expit(logit)."""
    if upper:
        return log_beta_tail(b, a, -logit, False)
    if not isinstance(a, Jet) and not isinstance(b, Jet):
        at_rest = _beta_value(a, b, value_of(logit))
        return moved_tail(at_rest, logit, lambda t: _log_logit_density(t, a, b), False)
    position = logit - np.log(a / b)
    at_rest = differenced(
        lambda p, q: _beta_value(p, q, value_of(position) + np.log(p / q)),
        [a, b],
        [STEP * value_of(a), STEP * value_of(b)],
    )

    def log_density(u: Real) -> Real:
        return _log_logit_density(u + np.log(a / b), a, b)

    return moved_tail(at_rest, position, log_density, False)


def constant_where(certain: Real, impossible: Real, log_tail: Real) -> Real:
    """A log tail, set to 0 and to -infinity where a point lies beyond an end of the support."""
    if not np.any(certain) and not np.any(impossible):
        return log_tail
    return where(certain, 0.0, where(impossible, -np.inf, log_tail))


def _log_ratio_density(log_ratio: Real, shape: Real) -> Real:
    near = np.abs(value_of(log_ratio)) < 1
    gap = branch(
        near, lambda: log_gap(np.exp(log_ratio), 1.0), lambda: np.expm1(log_ratio) - log_ratio
    )
    return log_gamma_kernel(shape, gap)


def _log_logit_density(logit: Real, a: Real, b: Real) -> Real:
    if isinstance(a, Jet) or isinstance(b, Jet):
        log_beta = special.gammaln(a) + special.gammaln(b) - special.gammaln(a + b)
    else:
        log_beta = special.betaln(a, b)
    return -(a * softplus(-logit) + b * softplus(logit) + log_beta)


def _gamma_value(shape: Real, x: Real, upper: bool) -> Real:
    shape, x = np.broadcast_arrays(shape, x)
    above = x > np.maximum(shape - 1 / 3, 0.5 ** (1 / shape))  # roughly the median
    small = np.empty(x.shape)
    small[above] = special.gammaincc(shape[above], x[above])
    small[~above] = special.gammainc(shape[~above], x[~above])
    far = (small < _UNDERFLOW) & (x > 0) & (x < np.inf)
    np.log(small, out=small)
    if far.any():
        a, at = shape[far], x[far]
        small[far] = _far_tail(lambda u: _log_ratio_density(u, a), np.log(at / a), a - at)
    return either_tail(small, above, upper)


def _beta_value(a: Real, b: Real, logit: Real) -> Real:
    above = logit > np.log(a / b)
    a, b, logit = np.where(above, b, a), np.where(above, a, b), np.where(above, -logit, logit)
    x = special.expit(logit)
    rest = special.expit(-logit)
    small = np.empty(logit.shape)
    low = logit < 5  # beyond it, 1 - x has the digits that x lacks
    small[low] = special.betainc(a[low], b[low], x[low])
    small[~low] = special.betaincc(b[~low], a[~low], rest[~low])
    far = ((small < _UNDERFLOW) | (x < _UNDERFLOW)) & np.isfinite(logit)
    np.log(small, out=small)
    if far.any():
        p, q = a[far], b[far]
        slope = p * rest[far] - q * x[far]
        small[far] = _far_tail(lambda t: _log_logit_density(t, p, q), logit[far], slope)
    return either_tail(small, above, False)


def _far_tail(log_density: Callable[[Real], Real], position: Floats, slope: Floats) -> Real:
    """Integrate outwards from so far out that the density is nearly an exponential."""
    nodes, weights = _laguerre()
    here = log_density(position)
    correction = np.exp(log_density(position - nodes[:, None] / slope) - here + nodes[:, None])
    # Beyond 1e9 the differences above are rounding noise, and the correction is nil.
    return here - np.log(np.abs(slope)) + np.where(here < -1e9, 0, np.log(weights @ correction))


@cache
def _laguerre() -> tuple[Floats, Floats]:
    return np.polynomial.laguerre.laggauss(8)

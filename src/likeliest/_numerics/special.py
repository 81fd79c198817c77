"""Special functions in forms that do not cancel. All take numbers, arrays and jets."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import ONE, Jet, branch, chain, value_of

LOG_2 = float(np.log(2))
LOG_ROOT_2PI = float(0.5 * np.log(2 * np.pi))

_FEW_COUNTS = 1000  # for fewer, a table saves less than it costs
_STIRLING = (0, 1 / 12, 0, -1 / 360, 0, 1 / 1260, 0, -1 / 1680, 0, 1 / 1188, 0, -691 / 360360)
_LOG1P_OVER_X = tuple((-1) ** k / (k + 1) for k in range(10))
EXPM1_OVER_X = tuple(1 / math.factorial(k) for k in range(1, 12))
_LOG_GAP = (0, 0, *((-1) ** k / k for k in range(2, 10)))
_BESSEL = (0, 1 / 8, 1 / 16, 25 / 384, 13 / 128, 1073 / 5120, 103 / 192, 375733 / 229376)


def polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    """The polynomial with these coefficients, constant term first."""
    if isinstance(x, Jet):
        return x.through(*_horner(x.value, coefficients))
    value: Real = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        value = value * x + coefficient
    return value


def stirling_error(inverse: Real) -> Real:
    """log Gamma(a) minus Stirling's formula, as a function of 1 / a, which may be 0."""

    def direct() -> Real:
        a = 1 / value_of(inverse)
        log = np.log(a)
        value = special.gammaln(a) - (a - 0.5) * log + a - LOG_ROOT_2PI
        if not isinstance(inverse, Jet):
            return value
        # By the inverse relative to its value here, as a power of a could overflow.
        slope = a * (log - special.psi(a + 1)) + 0.5
        bend = a * (a * special.zeta(2, a + 1) - 1) + 0.5 - 2 * slope
        return (inverse / inverse.value).through(value, slope, bend)

    return branch(value_of(inverse) < 1 / 15, lambda: polynomial(inverse, _STIRLING), direct)


def log_gap(x: Real, center: Real) -> Real:
    """r - 1 - log r for r = x / center: the deviance behind the gamma and Poisson densities."""
    at, middle = value_of(x), value_of(center)
    excess = (at - middle) / middle
    value = excess - np.log(at / middle)
    if not np.ndim(excess):
        value = polynomial(excess, _LOG_GAP) if abs(excess) < 0.01 else value
    elif (near := np.abs(excess) < 0.01).any():
        value[near] = polynomial(excess[near], _LOG_GAP)
    if not isinstance(x, Jet) and not isinstance(center, Jet):
        return value
    # By r relative to its value here, the slope is r - 1 and the curvature 1.
    relative: Real = x / at if isinstance(x, Jet) else 1.0
    relative = relative / (center / middle) if isinstance(center, Jet) else relative
    return relative.through(value, excess, ONE)


def log1p_over(z: Real, shape: Real) -> Real:
    """log(1 + shape z) / shape, which is z at shape 0."""
    at, xi = value_of(z), value_of(shape)
    product = at * xi
    if not isinstance(z, Jet) and not isinstance(shape, Jet):
        return branch(xi == 0, lambda: at + 0 * xi, lambda: np.log1p(product) / xi)
    slope = 1 / (1 + product)
    ratio = at * slope

    def direct() -> Jet:
        value = np.log1p(product) / xi
        by_shape = (ratio - value) / xi
        return Jet(value, {1: by_shape}, {(1, 1): (ratio * ratio + 2 * by_shape) / -xi})

    def series() -> Jet:
        value, first, second = _horner(product, _LOG1P_OVER_X)
        return Jet(at * value, {1: at * at * first}, {(1, 1): at * at * at * second})

    # The direct slopes lose 1e-16 / shape**2 in absolute terms, which matters only near shape 0.
    small = np.abs(xi) < 1e-3
    part = branch(small & (np.abs(product) < 0.01) if np.any(small) else False, series, direct)
    bends = {(0, 0): slope * slope * -xi, (0, 1): -ratio * slope}
    return chain(part.value, (z, shape), part.first | {0: slope}, part.second | bends)


def log1p_square_over(z: Real, shape: Real) -> Real:
    """`log1p_over` of z², also where z² would overflow."""
    if isinstance(z, Jet):
        return log1p_over(z**2, shape)
    return branch(
        (np.abs(z) > 1e150) & (value_of(shape) > 0),
        lambda: (2 * np.log(np.abs(z)) + np.log(shape)) / shape,
        lambda: log1p_over(z * z, shape),
    )


def expm1_over(y: Real, shape: Real) -> Real:
    """(exp(shape y) - 1) / shape, the inverse of `log1p_over`."""
    product = shape * y
    if not isinstance(product, Jet):
        return np.where(shape == 0, y, np.expm1(product) / shape)
    near = np.abs(product.value) < 0.05
    return branch(
        near, lambda: y * polynomial(product, EXPM1_OVER_X), lambda: np.expm1(product) / shape
    )


def log1mexp(log_p: Real) -> Real:
    """log(1 - p) from log p: one tail from the other."""
    at = np.minimum(value_of(log_p), 0.0)
    value = branch(at > -LOG_2, lambda: np.log(-np.expm1(at)), lambda: np.log1p(-np.exp(at)))
    if not isinstance(log_p, Jet):
        return value
    odds = np.exp(at - value)
    return branch(odds == 0, lambda: value, lambda: log_p.through(value, -odds, -odds * (1 + odds)))


def softplus(x: Real) -> Real:
    """log(1 + exp x), in NumPy's vector instructions, which `np.logaddexp` does not use."""
    at = value_of(x)
    small = np.exp(-np.abs(at))
    value = np.maximum(at, 0) + np.log1p(small)
    if not isinstance(x, Jet):
        return value
    larger = 1 / (1 + small)
    return x.through(value, np.exp(np.minimum(at, 0)) * larger, small * larger * larger)


def tabulated(function: Callable[[Real], Real], counts: Real) -> Real:
    """An elementwise function, looked up in a table if there are many small whole numbers."""
    size = np.size(counts)
    if size >= _FEW_COUNTS and 0 <= counts.min() <= (top := counts.max()) < size / 4:
        places = counts.astype(np.intp)
        if (places == counts).all():
            table = function(np.arange(top + 1.0))
            if isinstance(table, Jet):
                return table.each(lambda entry: entry.take(places) if np.ndim(entry) else entry)
            return table.take(places)
    return function(counts)


def log_poisson(count: Real, rate: Real, log_rate: Real = None) -> Real:
    """log(rate^count exp(-rate) / count!), exact even for counts near 1e15 (Loader, 2000)."""
    mean = value_of(rate)

    def by_deviance(count: Real, mean: Real) -> Real:
        constant = stirling_error(1 / count) + 0.5 * np.log(count) + LOG_ROOT_2PI
        return np.where(count == 0, -mean, -(count * log_gap(mean, count) + constant))

    # For small counts the plain formula cancels no more than `stirling_error` does.
    if np.all(hard := (count > 15) | (mean == 0)):
        value = by_deviance(np.asarray(count), mean)[()]
    else:
        log_rate = value_of(np.log(rate)) if log_rate is None else log_rate
        value = count * log_rate - mean - tabulated(lambda k: special.gammaln(k + 1), count)
        if np.count_nonzero(hard):
            value[hard] = by_deviance(*(it[hard] for it in np.broadcast_arrays(count, mean)))
    if not isinstance(rate, Jet):
        return value
    unit = nonzero(mean)
    return (rate / unit).through(value, count - unit, -count)


def nonzero(x: Real) -> Real:
    """x with 1 for each 0, to divide by. If it has no 0, it is the very same array."""
    return x + zero if np.count_nonzero(zero := x == 0) else x


def log_gamma_kernel(shape: Real, gap: Real) -> Real:
    """log(y^shape exp(-y) / Gamma(shape)), given gap = log_gap(y, shape)."""
    return 0.5 * np.log(shape) - LOG_ROOT_2PI - stirling_error(1 / shape) - shape * gap


def log_beta_kernel(x: Real, rest: Real, a: Real, b: Real) -> Real:
    """log(x^a rest^b / B(a, b)) for rest = 1 - x."""
    both = a + b
    errors = stirling_error(1 / both) - stirling_error(1 / a) - stirling_error(1 / b)
    peak = 0.5 * np.log(a / both * b) - LOG_ROOT_2PI + errors
    return peak - a * log_gap(x, a / both) - b * log_gap(rest, b / both)


def log_i0e(kappa: Real) -> Real:
    """log(exp(-kappa) I0(kappa))."""
    at = value_of(kappa)

    def direct() -> Real:
        value = np.log(special.i0e(at))
        if not isinstance(kappa, Jet):
            return value
        ratio = special.i1e(at) / special.i0e(at)
        return kappa.through(value, ratio - 1, 1 - ratio / at - ratio * ratio)

    def asymptotic() -> Real:
        return polynomial(1 / kappa, _BESSEL) - 0.5 * np.log(kappa) - LOG_ROOT_2PI

    return branch(at > 200, asymptotic, direct)


def _horner(x: Real, coefficients: Sequence[float]) -> tuple[Real, Real, Real]:
    value: Real = coefficients[-1]
    first: Real = 0.0
    half_second: Real = 0.0
    for coefficient in coefficients[-2::-1]:
        half_second = half_second * x + first
        first = first * x + value
        value = value * x + coefficient
    return value, first, 2 * half_second

"""Wald intervals, on the log or logit scale of a quantity that has bounds."""

import contextlib
from collections.abc import Callable, Mapping

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Real
from likeliest.distributions.domains import Domain

Function = Callable[[dict[str, float]], float]  # of the parameters, by name

_FAR = 30.0  # factors of e, at which a function that has a limit has reached it


def wald(estimate: Real, se: Real, domain: Domain, level: float) -> tuple[Real, Real]:
    """Normal limits for log(x - low) - log(high - x), without the term of an infinite end."""
    if np.all(np.isnan(se)):
        raise ValueError("There is no standard error on a boundary. Use a profile interval.")
    above, below = np.subtract(estimate, domain.low), np.subtract(domain.high, estimate)
    ends = []
    for step in special.ndtri(0.5 + level / 2) * np.multiply.outer([-1, 1], se):
        link = step / above + step / below  # the step on the link's scale
        between = domain.low + (above + below) * special.expit(np.log(above / below) + link)
        end = np.select(
            [(step == 0) | (np.isinf(above) & np.isinf(below)), np.isinf(below), np.isinf(above)],
            [
                estimate + step,
                domain.low + above * np.exp(link),
                domain.high - below * np.exp(-link),
            ],
            between,
        )
        ends.append(np.clip(end, domain.low, domain.high))
    return np.minimum(ends[0], estimate)[()], np.maximum(ends[1], estimate)[()]


def proportions(probs: Floats, se: Floats, n: float, level: float) -> tuple[Floats, Floats]:
    """Logit limits for shares of one total. A share of 0 or 1 has the exact binomial bound."""
    inside = (probs > 0) & (probs < 1)
    low, high = wald(probs, np.where(inside, se, 0), Domain(0, 1), level)
    trials = np.median((probs * (1 - probs) / se**2)[inside]) if inside.any() else n
    bound = ((1 - level) / 2) ** (1 / trials)
    return np.where(probs == 1, bound, low), np.where(probs == 0, 1 - bound, high)


def delta_method_se(
    function: Function, params: dict[str, float], se: Mapping[str, float], correlation: Floats
) -> float:
    """The standard error of a function, by central differences that are small beside each error."""
    gradient = np.zeros(len(se))  # per standard error of each parameter
    for i, (name, error) in enumerate(se.items()):
        at = params[name]
        step = 1e-4 * np.minimum(error, 300 * abs(at) or np.inf)
        if not step > 0:  # a parameter on a boundary
            return np.nan
        up, down = at + step, at - step
        change = function(params | {name: up}) - function(params | {name: down})
        gradient[i] = change / (up - down) * error
    size = np.abs(gradient).max(initial=0)
    if not size > 0:
        return float(size)
    links = np.where(np.eye(len(se)), 1, np.nan_to_num(correlation))
    return float(size * np.sqrt(max((gradient / size) @ links @ (gradient / size), 0)))


def function_range(
    function: Function,
    params: dict[str, float],
    se: Mapping[str, float],
    domains: Mapping[str, Domain],
) -> Domain:
    """The bounds of a user's function, as its values far along each parameter show them.

    An extreme at which it levels off is a bound, as 1 is for a probability. So is 0, if the
    function never changes sign.
    """
    estimate = function(params)
    seen, limits = [estimate], []
    for name, domain in domains.items():
        unbounded = domain.low == -np.inf and domain.high == np.inf
        for side in (-1, 1):
            steps = side * np.array([1.0, _FAR, 1.2 * _FAR])
            moved = domain.move(params[name], np.sinh(steps) * se[name] if unbounded else steps)
            values = [_value_or_nan(function, params | {name: at}) for at in moved]
            seen += values
            if abs(values[2] - values[1]) < 1e-4 * abs(values[2] - estimate):
                limits.append(values[2])
    low, high = float(np.nanmin(seen)), float(np.nanmax(seen))
    if low not in limits or 0 < low < 1e-6 * estimate:
        low = 0.0 if low >= 0 and estimate > 0 else -np.inf
    if high not in limits or 1e-6 * estimate < high < 0:
        high = 0.0 if high <= 0 and estimate < 0 else np.inf
    return Domain(low, high)


def _value_or_nan(function: Function, params: dict[str, float]) -> float:
    with contextlib.suppress(ValueError, ArithmeticError):  # a user's function may balk out there
        return function(params)
    return np.nan

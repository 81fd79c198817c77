"""Wald intervals, on the log or logit scale of a quantity that has bounds."""

import contextlib
from collections.abc import Callable, Mapping

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Real
from likeliest.distributions.domains import SHARE, Domain

Function = Callable[[dict[str, float]], Floats]  # of the parameters, by name

_FAR = 30.0  # factors of e, at which a function that has a limit has reached it
_NEARER = (2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 12.0)  # the same, where it has no value so far out


def wald(estimate: Real, se: Real, domain: Domain, tail: float) -> tuple[Real, Real]:
    """Normal limits for log(x - low) - log(high - x), without the term of an infinite end."""
    if np.all(np.isnan(se)):
        raise ValueError("There is no standard error on a boundary. Use a profile interval.")
    above, below = np.subtract(estimate, domain.low), np.subtract(domain.high, estimate)
    ends = []
    for step in -special.ndtri(tail) * np.multiply.outer([-1, 1], se):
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


def proportions(probs: Floats, se: Floats, n: float, tail: float) -> tuple[Floats, Floats]:
    """Logit limits for shares of one total. A share of 0 or 1 has the exact binomial bound."""
    inside = (probs > 0) & (probs < 1)
    low, high = wald(probs, np.where(inside, se, 0), Domain(0, 1), tail)
    trials = np.median((probs * (1 - probs) / se**2)[inside]) if inside.any() else n
    bound = tail ** (1 / trials)
    return np.where(probs == 1, bound, low), np.where(probs == 0, 1 - bound, high)


def delta_method_se(
    function: Function, params: dict[str, float], se: Mapping[str, float], correlation: Floats
) -> Real:
    """The standard error of a function, by central differences that are small beside each error."""
    changes = []  # per standard error of each parameter
    for name, error in se.items():
        at = params[name]
        step = 1e-4 * np.minimum(error, 300 * abs(at) or np.inf)
        if not step > 0:  # a parameter on a boundary
            return np.nan
        up, down = at + step, at - step
        change = function(params | {name: up}) - function(params | {name: down})
        changes.append(change / (up - down) * error)
    gradient = np.moveaxis(np.array(changes or [0 * function(params)]), 0, -1)
    size = np.abs(gradient).max(axis=-1)
    unit = gradient / np.where(size > 0, size, 1)[..., None]  # whose squares cannot underflow
    links = np.where(np.eye(len(se)), 1, np.nan_to_num(correlation)) if se else np.eye(1)
    return size * np.sqrt(np.maximum(np.vecdot(unit @ links, unit), 0))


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
    # No step leads away from the edge of a domain, so the search starts inside it.
    inside = {name: it.middle for name, it in domains.items() if params[name] in (it.low, it.high)}
    limits = [function(params) * (1 if inside else np.nan)]
    params = params | inside
    estimate = function(params)
    seen = [estimate, *limits]

    def moved(name: str, step: float) -> Real:
        domain = domains[name]
        if domain.low == -np.inf and domain.high == np.inf:
            step = np.sinh(step) * (se[name] if se[name] > 0 else 1.0)
        return np.clip(domain.move(params[name], step), domain.low, domain.high)

    directions = [{name: side} for name in domains for side in (-1, 1)]
    # A share, such as that of extra zeros, caps what the others can reach until it is 0 too.
    shares = [name for name, domain in domains.items() if domain is SHARE]
    directions += [it | {share: -1} for share in shares for it in directions if share not in it]

    def along(direction: dict[str, int], step: float) -> Floats:
        place = {name: moved(name, side * step) for name, side in direction.items()}
        return _value_or_nan(function, params | place, estimate)

    for direction in directions:
        values = [along(direction, step) for step in (1.0, _FAR, 1.2 * _FAR)]
        seen += values
        # Where it has no value far out, nearer ones show whether it passes another way's limit.
        if (lost := np.isnan(values[1])).any():
            seen += [np.where(lost, along(direction, step), np.nan) for step in _NEARER]
        settled = np.abs(values[2] - values[1]) < 1e-4 * np.abs(values[2] - estimate)
        limits.append(np.where(settled, values[2], np.nan))
    ends = []
    for side, extreme in ((-1, np.fmin.reduce(seen)), (1, np.fmax.reduce(seen))):
        is_limit = (np.array(limits) == extreme).any(axis=0)
        keeps_sign = (side * extreme <= 0) & (side * estimate < 0)
        is_zero = keeps_sign & (~is_limit | (np.abs(extreme) < 1e-6 * np.abs(estimate)))
        is_one = is_limit & (side > 0) & (extreme < 1) & (extreme > 1 - 1e-12)  # not quite reached
        ends.append(np.select([is_zero, is_one, is_limit], [0.0, 1.0, extreme], side * np.inf)[()])
    return Domain(ends[0], ends[1])


def _value_or_nan(function: Function, params: dict[str, float], like: Floats) -> Floats:
    with contextlib.suppress(ValueError, ArithmeticError):  # a user's function may balk out there
        return function(params)
    return np.full(like.shape, np.nan)

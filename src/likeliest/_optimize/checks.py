"""Further tests of a maximum, where rounding noise could have passed for curvature."""

import numpy as np

from likeliest._numerics.arrays import Mask
from likeliest._optimize.newton import newton
from likeliest._optimize.problem import Problem, Solution

_VAGUE = 100  # a variance, in coordinates where a step of 1 is a large one
_LINKED = 0.999  # a squared correlation


def is_strict_maximum(problem: Problem, found: Solution) -> Mask:
    """Whether the function is clearly lower one standard error away, on every side.

    With no known units, a short Newton step cannot tell a peak from an asymptote. This can.
    """
    which = np.arange(len(found.point))
    falls = found.converged.copy()
    for i in range(found.point.shape[1]):
        stride = found.covariance[:, i] / np.sqrt(found.covariance[:, i, i, None])
        for probe in (found.point - stride, found.point + stride):
            inside = np.asarray(((probe >= problem.low) & (probe <= problem.high)).all(axis=1))
            there = problem.values(np.where(inside[:, None], probe, found.point), which)
            falls &= ~inside | ~(there > found.value - 1e-4)
    return falls


def is_identifiable(problem: Problem, found: Solution, converged: Mask, exact: bool) -> Mask:
    """Whether a very vague maximum draws a search back to itself, as no ridge or plateau does.

    Without `exact` derivatives, closely correlated coordinates are suspect too.
    """
    variances = found.covariance.diagonal(0, 1, 2)
    suspect = variances > _VAGUE
    if not exact:
        links = found.covariance**2 / (variances[:, :, None] * variances[:, None, :])
        suspect = suspect | ((links > _LINKED).sum(axis=2) > 1)
    if not np.count_nonzero(suspect):
        return converged
    some = np.flatnonzero(converged & suspect.any(axis=1))
    if not len(some):
        return converged
    widest = found.covariance[some, np.where(suspect, variances, 0)[some].argmax(axis=1)]
    reach = np.abs(widest).max(axis=1, keepdims=True)
    stride = widest / reach * np.minimum(np.sqrt(reach), 0.5)
    own, peak = problem.of(some), found.point[some]
    converged = converged.copy()
    for side in (-1, 1):
        again = newton(own, np.clip(peak + side * stride, own.low, own.high), evaluations=60)
        distance = np.abs(again.point - peak).max(axis=1)
        elsewhere = distance > 0.01 * np.abs(stride).max(axis=1)
        as_high = again.value > found.value[some] - 1e-7 * own.weight
        converged[some] &= ~(elsewhere & as_high)
    return converged

"""BFGS for one function that gives only its values, with as few calls of it as can be.

A gradient costs a call per coordinate, and a value one. So each line is searched by values, which
saves gradients.
"""

from collections.abc import Callable

import numpy as np

from likeliest._numerics.arrays import Floats

Function = Callable[[Floats], float]

_FORWARD = 3e-8  # near the root of a double's precision, where a forward difference errs least
_GAIN = 4e-13  # relative; so little that Newton's method then needs only one Hessian


def ascend(function: Function, low: Floats, high: Floats) -> Floats:
    """A point near the peak uphill of 0, where a step of 1 is large. Nothing is checked."""
    size = len(low)

    def gradient_at(point: Floats, value: float) -> Floats:
        steps = np.where(point + _FORWARD > high, -_FORWARD, _FORWARD)
        rises = [function(probe) - value for probe in point + np.diag(steps)]
        return np.asarray(rises / steps)

    def bounded(point: Floats) -> tuple[Floats, float]:
        return (inside := np.minimum(np.maximum(point, low), high)), function(inside)

    point, reach, last_slope = np.zeros(size), 0.25, 0.0
    gradient = gradient_at(point, value := function(point))
    # The size of a sum of log densities is the best guess at how many terms it has.
    inverse = np.eye(size) / max(abs(value), 1)
    for _ in range(20 + 10 * size):
        free = np.where(gradient > 0, point < high, point > low)
        direction = inverse @ (gradient * free) * free
        slope = float(gradient @ direction)
        negligible = _GAIN * max(abs(value), 1) / size**2  # a second Hessian would cost more
        if not negligible < slope < np.inf:
            break

        first = min(1, reach / np.abs(direction).max())
        reached, value = _line_search(bounded, point, direction, value, slope, first)
        if reached is point:
            break
        step, point = reached - point, reached
        if slope * slope < negligible * last_slope:  # at this rate, the next would be negligible
            break
        reach, last_slope = max(reach, 2 * np.abs(step).max()), slope
        before, gradient = gradient, gradient_at(point, value)
        change = (before - gradient) * free
        if (curvature := step @ change) > 0:
            pushed, across = inverse @ change, step / curvature
            half = np.outer(across * (curvature + change @ pushed) / 2 - pushed, across)
            inverse = inverse + half + half.T
    return point


def _line_search(
    probe: Callable[[Floats], tuple[Floats, float]],
    start: Floats,
    direction: Floats,
    here: float,
    slope: float,
    share: float,
) -> tuple[Floats, float]:
    """A point near the best in this direction, and its value, by parabolas. Or else the start."""
    best, top = start, here
    for _ in range(12):
        point, value = probe(start + share * direction)
        if value > top:
            best, top = point, value
        elif best is not start:
            break
        shortfall = 1 - (value - here) / (slope * share)  # a half at a parabola's peak
        factor = 0.5 / max(shortfall, 0.125) if shortfall < 5 else 0.1
        if best is point and 0.8 < factor < 1.25:
            break
        share *= factor
    return best, top

"""Newton's method with safeguards and bounds, for a batch of functions at once.

It is also the judge of every other solver: a point counts as a maximum only if the score
vanishes there, the Hessian is negative definite, and the next step would be tiny. The last test
tells a peak from a function that creeps up towards an asymptote.
"""

from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Mask
from likeliest._optimize.problem import ARMIJO, Problem, Solution, Trace, finite

_GAIN = 1e-13  # relative; the step that is taken unseen afterwards squares the error
_STEP = 1e-5  # the longest next step at a peak
_FLAT = 1e-12  # a relative slope or curvature that counts as none
_ON_BOUND = 1e-9  # a distance, in standard errors, that counts as none
_PATIENCE, _STALL = 15, 1e-10  # so many steps with no more relative rise show an asymptote


def newton(
    problem: Problem, start: Floats, evaluations: int = 300, tolerance: float = _GAIN
) -> Solution:
    """Ascend from `start`. Directions of upward curvature are mirrored, and steps are bounded."""
    count = len(start)
    which, point = np.arange(count), start.copy()
    low, high, weight = problem.low, problem.high, problem.weight
    resolution = problem.resolution
    value, gradient, hessian = first = problem.value_grad_hess(point, which)
    radius = np.where(finite(first), 2.0, 0.0)
    if np.count_nonzero(radius) < count:
        value[radius == 0] = -np.inf
        gradient[radius == 0] = 0
        hessian[radius == 0] = 0
    finished: list[tuple[Any, ...]] = []
    history, earlier = [value[0]], np.full(count, -np.inf)

    for left in range(evaluations, -1, -1):
        # The Newton step, in the coordinates that do not press on a bound.
        held = np.where(gradient > 0, point >= high, point <= low)
        if np.count_nonzero(held):  # a level function presses on no bound
            held &= np.abs(gradient) + np.abs(hessian.diagonal(0, 1, 2)) > _FLAT * weight[:, None]
        inverse, concave = inverse_curvature(hessian, held)
        direction = np.matvec(inverse, gradient)
        gain = np.vecdot(gradient, direction)
        length = np.maximum.reduce(np.abs(direction), axis=1, initial=0)

        # Functions that are at a peak, or can go no further, leave the batch.
        rounding = np.vecdot(np.abs(hessian.diagonal(0, 1, 2)), resolution * resolution)
        negligible = tolerance * np.maximum(weight, np.abs(value))
        peak = concave & (gain <= negligible + rounding)
        if np.count_nonzero(peak):
            vague = inverse.diagonal(0, 1, 2) * np.abs(value)[:, None] > 1 / _FLAT
            peak &= ~np.logical_or.reduce(vague | (np.abs(direction) > _STEP + resolution), axis=1)
            peak &= radius > 0
        stop = peak | (radius < 1e-14) | (length == 0) if left else np.ones(len(peak), bool)
        if left and (evaluations - left) % _PATIENCE == 0:
            stop |= value - earlier[which] <= _STALL * (weight + np.abs(value))
            earlier[which] = value
        if stopped := np.count_nonzero(stop):
            stepped = np.minimum(np.maximum(point + direction, low), high)
            # A peak may lie on a bound with no slope to press it there.
            near = _ON_BOUND * np.sqrt(inverse.diagonal(0, 1, 2))
            landed = peak[:, None] & (np.minimum(stepped - low, high - stepped) < near)
            if np.count_nonzero(landed):
                stepped = np.where(landed, np.where(stepped - low < near, low, high), stepped)
                held = held | landed
                inverse = inverse_curvature(hessian, held)[0]
            reached = value + np.where(peak, np.minimum(gain, negligible) / 2, 0)
            found = which, np.where(peak[:, None], stepped, point), reached, peak, inverse, held
            if stopped == len(stop):
                finished.append(found)
                break
            finished.append(tuple(each[stop] for each in found))
            going = ~stop
            which, point, value = which[going], point[going], value[going]
            gradient, hessian, direction = gradient[going], hessian[going], direction[going]
            length, rounding, radius = length[going], rounding[going], radius[going]
            low, high = low[going], high[going]
            weight, resolution = weight[going], resolution[going]

        # The others step within their radius, which grows on success and shrinks on failure.
        taken = np.minimum(length, radius)
        trial = np.minimum(np.maximum(point + direction * (taken / length)[:, None], low), high)
        there = problem.value_grad_hess(trial, which)
        noise = 1e-13 * (np.abs(value) + weight) + rounding
        promised = np.maximum(np.vecdot(gradient, trial - point), 0)
        better = finite(there) & (there.value >= value + ARMIJO * promised - noise)
        radius = np.where(better, np.maximum(radius, 2 * taken), taken / 4)
        if np.count_nonzero(better) == len(better):
            point, (value, gradient, hessian) = trial, there
        else:
            point[better] = trial[better]
            value[better] = there.value[better]
            gradient[better] = there.gradient[better]
            hessian[better] = there.hessian[better]
        if which[0] == 0 and better[0]:
            history.append(value[0])

    ends = finished[0] if len(finished) == 1 else _in_order(finished)
    _, point, value, converged, covariance, held = ends
    return Solution(point, value, converged, covariance, held, Trace("newton", np.array(history)))


def inverse_curvature(hessian: Floats, held: Mask) -> tuple[Floats, Mask]:
    """The inverse of -hessian with its eigenvalues made positive, and whether they all were."""
    size = hessian.shape[1]
    # Scaled to a unit diagonal, the eigenvalues say nothing about the coordinates' units.
    scale = (np.abs(hessian.diagonal(0, 1, 2)) + 1e-300) ** -0.5
    any_held = np.count_nonzero(held)
    if any_held:
        scale[held] = 0
    outer = scale[:, :, None] * scale[:, None, :]
    # Beside a diagonal of 0 an entry may overflow, and then `eigh` would fail the whole batch.
    scaled = np.minimum(np.maximum(-hessian * outer, -1e100), 1e100)
    if any_held:
        scaled += held[:, :, None] * np.eye(size)
    roots, vectors = np.linalg.eigh(scaled)
    inverse = (vectors / np.maximum(np.abs(roots), 1e-14)[:, None, :]) @ vectors.mT
    return inverse * outer, np.logical_and.reduce(roots > 10 * _FLAT, axis=1)


def _in_order(finished: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Results that came at different times, sorted by their first field: the function's number."""
    fields = [np.concatenate(each) for each in zip(*finished, strict=True)]
    order = fields[0].argsort()
    return tuple(each[order] for each in fields)

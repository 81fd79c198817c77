"""Newton's method with safeguards and bounds, for a batch of functions at once.

It is also the judge of every other solver: a point counts as a maximum only if the score
vanishes there, the Hessian is negative definite, and the next step would be tiny. The last test
tells a peak from a function that creeps up towards an asymptote.
"""

import numpy as np

from likeliest.numerics.arrays import Floats, Mask
from likeliest.solvers.problem import Landscape, Solution, Trace, finite

_GAIN = 1e-13  # per unit of weight; the step that is taken unseen afterwards squares the error
_STEP = 1e-5
_FLAT = 1e-12


def newton(landscape: Landscape, start: Floats, evaluations: int = 300) -> Solution:
    """Climb from `start`. Directions of upward curvature are mirrored, and steps are bounded."""
    count, size = start.shape
    which, point = np.arange(count), start.copy()
    low, high, weight = landscape.low, landscape.high, landscape.weight
    resolution = landscape.resolution
    value, gradient, hessian = first = landscape.slopes(point, which)
    radius = np.where(finite(first), 2.0, 0.0)
    if not radius.all():
        value[radius == 0], gradient[radius == 0], hessian[radius == 0] = -np.inf, 0, 0
    ends, values, converged = np.empty((count, size)), np.empty(count), np.zeros(count, bool)
    covariance, held_at_end = np.empty((count, size, size)), np.empty((count, size), bool)
    history = [value[0]]

    for left in range(evaluations, -1, -1):
        held = np.where(gradient > 0, point >= high, point <= low)
        inverse, concave = inverse_curvature(hessian, held)
        direction = np.matvec(inverse, gradient)
        gain = np.vecdot(gradient, direction)
        length = np.abs(direction).max(axis=1, initial=0)
        grain = np.vecdot(np.abs(hessian.diagonal(0, 1, 2)), resolution * resolution)
        peak = concave & (gain <= _GAIN * weight + grain) & (radius > 0)
        if peak.any():
            peak &= (np.abs(direction) <= _STEP + resolution).all(axis=1)
            peak &= inverse.diagonal(0, 1, 2).max(axis=1, initial=0) * np.abs(value) < 1 / _FLAT
        stop = peak | (radius < 1e-14) | (length == 0) | (left == 0)
        if stop.any():
            done = which[stop]
            last = np.minimum(np.maximum(point + direction, low), high)
            ends[done], values[done] = np.where(peak[:, None], last, point)[stop], value[stop]
            converged[done], covariance[done], held_at_end[done] = (
                peak[stop],
                inverse[stop],
                held[stop],
            )
            if stop.all():
                break
            state = which, point, value, gradient, hessian, direction, length, grain, radius
            which, point, value, gradient, hessian, direction, length, grain, radius = (
                each[~stop] for each in state
            )
            low, high, weight, resolution = (
                each[~stop] for each in (low, high, weight, resolution)
            )

        taken = np.minimum(length, radius)
        trial = np.minimum(np.maximum(point + direction * (taken / length)[:, None], low), high)
        there = landscape.slopes(trial, which)
        noise = 1e-13 * (np.abs(value) + weight) + grain
        promised = np.maximum(np.vecdot(gradient, trial - point), 0)
        better = finite(there) & (there.value >= value + 1e-4 * promised - noise)
        radius = np.where(better, np.maximum(radius, 2 * taken), taken / 4)
        if better.all():
            point, (value, gradient, hessian) = trial, there
        else:
            for ours, theirs in zip(
                (point, value, gradient, hessian), (trial, *there), strict=True
            ):
                ours[better] = theirs[better]
        if which[0] == 0 and better[0]:
            history.append(value[0])
    return Solution(
        ends, values, converged, covariance, held_at_end, Trace("newton", np.array(history))
    )


def inverse_curvature(hessian: Floats, held: Mask) -> tuple[Floats, Mask]:
    """The inverse of -hessian with its eigenvalues made positive, and whether they all were."""
    size = hessian.shape[1]
    # Scaled to a unit diagonal, the eigenvalues say nothing about the coordinates' units.
    scale = (np.abs(hessian.diagonal(0, 1, 2)) + 1e-300) ** -0.5
    any_held = held.any()
    if any_held:
        scale[held] = 0
    outer = scale[:, :, None] * scale[:, None, :]
    scaled = -hessian * outer
    if any_held:
        scaled += held[:, :, None] * np.eye(size)
    roots, vectors = np.linalg.eigh(scaled)
    inverse = (vectors / np.maximum(np.abs(roots), 1e-14)[:, None, :]) @ vectors.mT
    return inverse * outer, (roots > 10 * _FLAT).all(axis=1)

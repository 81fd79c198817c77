"""Slopes for functions that give only their values, such as a user's own likelihood."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._numerics.differences import STEP, differenced, stencil_centre
from likeliest._numerics.jets import Jet, as_arrays
from likeliest._optimize.problem import Derivatives, Problem

Values = Callable[[Floats, Integers], Floats]

_RIDGE = 0.02  # the least eigenvalue, at a unit diagonal, that plain differences give well
_FORWARD = 3e-8  # near the root of a double's precision, where a forward difference errs least


def numerical_derivatives(
    values: Values, points: Floats, which: Integers, low: Floats, high: Floats
) -> Derivatives:
    """Finite differences, along the function's own axes where its coordinates are correlated.

    The slight curvature along a ridge would be lost in the errors of the steep sides.
    """
    count, size = points.shape
    found = _along_coordinates(values, points, which, low, high)
    axes = unturned = np.tile(np.eye(size), (count, 1, 1))
    steepness = np.sqrt(np.abs(found.hessian.diagonal(0, 1, 2)))
    inside = np.minimum(points - low, high - points) * steepness > 0.05  # in standard errors
    for _ in range(3 if size > 1 else 0):
        turn = _own_axes(found.hessian, inside)
        if turn is None:
            break
        axes = axes @ turn
        axes /= np.abs(axes).max(axis=1, keepdims=True)
        found = _along_axes(values, points, which, low, high, axes)
    if axes is unturned:
        return found
    back = np.linalg.inv(axes)
    return Derivatives(found.value, np.vecmat(found.gradient, back), back.mT @ found.hessian @ back)


def _own_axes(hessian: Floats, inside: Mask) -> Floats | None:
    """Columns of directions that are uncorrelated, or None if the coordinates nearly are.

    A coordinate that is not `inside` its bounds stays a direction by itself.
    """
    scale = np.abs(hessian.diagonal(0, 1, 2)) ** -0.5
    usable = inside & np.isfinite(scale) & (scale > 0) & np.isfinite(hessian).all(axis=2)
    scale = np.where(usable, scale, 1)
    both = usable[:, :, None] & usable[:, None, :]
    apart = np.diag(np.arange(hessian.shape[1]) + 10.0 * hessian.shape[1])
    roots, vectors = np.linalg.eigh(
        np.where(both, -hessian * scale[:, :, None] * scale[:, None], apart)
    )
    if np.abs(roots).min() > _RIDGE:
        return None
    # The directions that stay apart have the largest roots. Put them back in their places.
    places = np.argsort(np.argsort(~usable, axis=1, kind="stable"), axis=1)
    return np.asarray(scale[:, :, None] * np.take_along_axis(vectors, places[:, None], axis=2))


def _along_axes(
    values: Values, points: Floats, which: Integers, low: Floats, high: Floats, axes: Floats
) -> Derivatives:
    def moved(steps: Floats, _: Integers) -> Floats:
        return values(points + np.matvec(axes, steps), which)

    def room(towards: Floats) -> Floats:
        """Half the way to the nearest bound, as a probe may move along two axes at once."""
        distance = np.where(towards > 0, (high - points)[:, :, None], (points - low)[:, :, None])
        return np.asarray(
            np.where(towards == 0, np.inf, distance / np.abs(towards)).min(axis=1) / 2
        )

    return _along_coordinates(moved, np.zeros(points.shape), which, -room(-axes), room(axes))


def _along_coordinates(
    values: Values, points: Floats, which: Integers, low: Floats, high: Floats
) -> Derivatives:
    """Each step suits the curvature of its own coordinate."""
    size = points.shape[1]
    values = _remembering(values)
    here = values(points, which)
    steps = [_step(values, points, which, here, i, low[:, i], high[:, i]) for i in range(size)]

    def function(*at: Floats) -> Floats:
        return values(np.stack(at, axis=1), which) if at else here

    variables = [Jet.variable(points[:, i], i) for i in range(size)]
    limits = list(zip(low.T, high.T, strict=True))
    return Derivatives(*as_arrays(differenced(function, variables, steps, limits), size))


def with_quick_gradients(problem: Problem, start: Floats) -> Problem:
    """Slopes by one forward difference per coordinate: good to seven digits, and no Hessian."""
    values = _remembering(problem.values)

    def slopes(points: Floats, which: Integers) -> Derivatives:
        here = values(points, which)
        steps = np.where(points + _FORWARD > problem.high[which], -_FORWARD, _FORWARD)
        rises = [values(points + steps * axis, which) - here for axis in np.eye(points.shape[1])]
        return Derivatives(here, np.transpose(rises) / steps, np.zeros(0))

    # The size of a sum of log densities is the best guess at how many terms it has.
    weight = np.maximum(problem.weight, np.abs(values(start, np.arange(len(start)))))
    return replace(problem, value_grad_hess=slopes, weight=weight)


def _step(
    values: Values, points: Floats, which: Integers, here: Floats, i: int, low: Floats, high: Floats
) -> Floats:
    """A step over which the function bends by about a millionth of its size."""
    step = np.minimum(STEP, (high - low) / 8)
    wanted = STEP**2 * np.maximum(np.abs(here), 1)
    for _ in range(8):
        probes = np.stack([points] * 3)
        centre = stencil_centre(points[:, i], step, low, high)
        probes[:, :, i] = centre + step * np.array([[-2], [0], [2]])
        down, middle, up = (values(probe, which) for probe in probes)
        # Beside a bound the probes stand inside, and may all lie past a sharp bend.
        away = (points[:, i] - centre) / step
        bend = (down - 2 * middle + up) / 4
        expected = middle + away * (up - down) / 4 + away * away * bend / 2
        bend = np.maximum(np.abs(bend), np.abs(here - expected))
        factor = np.where(np.isfinite(bend), np.clip(np.sqrt(wanted / bend), 0.01, 30), 0.05)
        better = np.minimum(step * factor, np.minimum(0.02, (high - low) / 8))
        if (np.abs(np.log(better / step)) < 1.5).all():
            break  # near enough, and these probes are then part of the stencil
        step = better
    return step


def _remembering(values: Values) -> Values:
    """A user's function may be slow, so no point is asked of it twice."""
    known: dict[bytes, Floats] = {}

    def remembered(points: Floats, which: Integers) -> Floats:
        if (key := points.tobytes()) not in known:
            known[key] = values(points, which)
        return known[key]

    return remembered

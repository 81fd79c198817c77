"""Maximize over one parameter with kinks or an end of the support, by bisection on the score."""

from collections.abc import Callable
from functools import partial

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest.distributions.family import Params
from likeliest.fitting.likelihood.objective import Objective
from likeliest.fitting.likelihood.transform import ParameterTransform

_FAR = 20.0  # scales, or factors of e


def maximize_nonsmooth(
    objective: Objective, batch_indices: Integers, params: Params, name: str
) -> tuple[Floats, Mask]:
    """The best value of one parameter with the others held, and whether it had to move."""
    count = len(batch_indices)
    at = params[name]
    flat = 1e-11 * objective.weight[batch_indices]
    transform = ParameterTransform(objective.family, params, [name], {})
    unit = np.abs(transform.slopes(np.zeros((count, 1)))[:, 0, 0])
    # An end is found to the last digit. Among thousands of kinks, each digit costs long passes.
    crowded = objective.weight[batch_indices] > (
        np.inf if transform.specs[0].kind == "end" else 1e4
    )
    resolution, stride = unit * np.where(crowded, [[1e-11], [1e-5]], [[1e-17], [1e-3]])

    def probe(x: Floats) -> tuple[Floats, Floats]:
        """The value and the slope, which is NaN where the data are impossible."""
        there = ParameterTransform(objective.family, params | {name: x}, [name], {})
        there.units[:] = transform.units
        found = objective.problem(there, batch_indices).value_grad_hess(
            np.zeros((count, 1)), np.arange(count)
        )
        return found.value, np.where(found.value > -np.inf, found.gradient[:, 0], np.nan)

    def slope(x: Floats) -> Floats:
        return probe(x)[1]

    def rises(least: Floats, x: Floats) -> Mask:
        """In a mixture, a step down may hide between two points of equal slope."""
        value, steepness = probe(x)
        onward: Mask = (side * steepness > least) & (value >= highest - 1e-12 * np.abs(highest))
        np.maximum(highest, value, out=highest, where=onward)
        return onward

    nudge = np.maximum(np.spacing(np.abs(at)), resolution)
    rises_above = slope(at + nudge) > flat
    rises_below = slope(at - nudge) < -flat
    side = np.where(rises_above, 1.0, np.where(rises_below, -1.0, 0.0))
    if not side.any():
        return at, side != 0
    highest = probe(at)[0]
    near = _last(partial(rises, flat), at, side * stride, resolution)
    # Between two middle values a Laplace likelihood is level. Take the center, as a median does.
    far = _last(
        partial(rises, -flat), near, side * 1e-9 * unit, np.maximum(resolution, 1e-12 * unit)
    )
    level = (np.abs(far - near) > 1e-9 * unit) & np.isfinite(far)
    best = np.where(level, (near + far) / 2, near)
    return best, ~(np.abs(best - at) < 1e-10 * unit)


def level_side(objective: Objective, batch_indices: Integers, params: Params, name: str) -> Floats:
    """The side, -1 or 1, on which the objective never falls as one parameter runs off; or 0."""
    transform = ParameterTransform(objective.family, params, [name], {})
    here = objective.value(params, batch_indices)
    noise = 1e-11 * (np.abs(here) + objective.weight[batch_indices])
    sides = np.zeros(len(batch_indices))
    for side in (-1, 1):
        far = transform.to_params(np.full((len(batch_indices), 1), side * _FAR))
        sides[objective.value(far, batch_indices) >= here - noise] = side
    return sides


def end_of_level(
    objective: Objective, batch_indices: Integers, params: Params, name: str, side: Floats
) -> Floats:
    """Where a level stretch that runs off on this `side` begins."""
    transform = ParameterTransform(objective.family, params, [name], {})
    unit = np.abs(transform.slopes(np.zeros((len(batch_indices), 1)))[:, 0, 0])

    def level(x: Floats) -> Mask:
        there = ParameterTransform(objective.family, params | {name: x}, [name], {})
        found = objective.problem(there, batch_indices).value_grad_hess(
            transform.units * 0, np.arange(len(x))
        )
        flat = np.abs(found.gradient[:, 0]) <= 1e-11 * objective.weight[batch_indices]
        return np.asarray(flat & (found.value > -np.inf))

    return _last(level, params[name], -side * 1e-3 * unit, 1e-17 * unit)


def _last(
    holds: Callable[[Floats], Mask], start: Floats, step: Floats, resolution: Floats
) -> Floats:
    """The last point, from `start` in the direction of `step`, at which something still holds."""
    near, far = start, start + step
    for _ in range(25):
        onward = holds(far) & (step != 0)
        if not onward.any():
            break
        step = step * 8
        near = np.where(onward, far, near)
        far = np.where(onward, far + step, far)
    else:
        near = np.where(onward, np.sign(step) * np.inf, near)
    while True:
        middle = (near + far) / 2
        unsettled = (np.abs(far - near) > resolution) & (middle != near) & (middle != far)
        if not unsettled.any():
            return near
        onward = holds(np.where(unsettled, middle, near))
        near = np.where(unsettled & onward, middle, near)
        far = np.where(unsettled & ~onward, middle, far)

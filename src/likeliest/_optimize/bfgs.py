"""Gradient ascent with a backtracking line search, preconditioned by the BFGS update.

Badly scaled and correlated coordinates converge too, and no step uses the Hessian.
"""

import dataclasses

import numpy as np

from likeliest._numerics.arrays import Floats
from likeliest._optimize.newton import newton
from likeliest._optimize.problem import ARMIJO, Problem, Solution, Trace


def gradient_ascent(problem: Problem, start: Floats, evaluations: int = 2000) -> Solution:
    """Ascend from `start` until the gradient vanishes, then have the end checked as a maximum."""
    point, trace = bfgs(problem, start, evaluations, gain=1e-19)
    return dataclasses.replace(newton(problem, point, evaluations=2), trace=trace)


def bfgs(problem: Problem, start: Floats, evaluations: int, gain: float) -> tuple[Floats, Trace]:
    """Ascend until a step promises less than `gain` per unit of weight. Nothing is checked."""
    count, size = start.shape
    point, active = start.copy(), np.arange(count)
    value, gradient, _ = problem.value_grad_hess(point, active)
    inverse_hessian = np.eye(size) / problem.weight[:, None, None]
    radius = np.full(count, 0.25)
    history = [value[0]]
    for _ in range(evaluations):
        low = problem.low[active]
        high = problem.high[active]
        weight = problem.weight[active]
        here, slope = point[active], gradient[active]
        free = np.where(slope > 0, here < high, here > low)
        direction = np.matvec(inverse_hessian[active], slope * free) * free
        length = np.abs(direction).max(axis=1, initial=0)
        going = (np.vecdot(slope, direction) > gain * weight) & (radius[active] > 1e-12)
        if not going.all():
            active = active[going]
            if not len(active):
                break
            continue

        taken = np.minimum(length, radius[active])
        trial = np.clip(here + direction * (taken / length)[:, None], low, high)
        there = problem.value_grad_hess(trial, active)
        step = trial - here
        enough = value[active] + ARMIJO * np.vecdot(slope, step) - 1e-14 * np.abs(value[active])
        better = np.isfinite(there.gradient).all(axis=1) & (there.value >= enough)
        radius[active] = np.where(better, np.maximum(radius[active], 2 * taken), taken / 4)
        moved = active[better]
        change = (slope - there.gradient) * free
        inverse_hessian[moved] = _bfgs_update(inverse_hessian[moved], step[better], change[better])
        point[moved] = trial[better]
        value[moved] = there.value[better]
        gradient[moved] = there.gradient[better]
        if active[0] == 0 and better[0]:
            history.append(value[0])
    return point, Trace("gradient", np.array(history))


def _bfgs_update(inverse_hessian: Floats, step: Floats, change: Floats) -> Floats:
    curvature = np.vecdot(step, change)[:, None, None]
    keep = np.eye(step.shape[1]) - step[:, :, None] * change[:, None, :] / curvature
    updated = keep @ inverse_hessian @ keep.mT + step[:, :, None] * step[:, None, :] / curvature
    # Where the function curves upwards there is nothing to learn but that steps may be longer.
    return np.where(curvature > 0, updated, 2 * inverse_hessian)

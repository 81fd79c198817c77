"""Slopes for functions that give only their values, such as a user's own likelihood."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from likeliest.numerics.arrays import Floats, Integers
from likeliest.numerics.differences import STEP, differenced, stencil_centre
from likeliest.numerics.jets import Jet
from likeliest.solvers.problem import Landscape, Slopes

Values = Callable[[Floats, Integers], Floats]

_FORWARD = 3e-8  # near the root of a double's precision, where a forward difference errs least


def numerical_slopes(
    values: Values, points: Floats, which: Integers, low: Floats, high: Floats
) -> Slopes:
    """Finite differences, each with a step that suits that coordinate's curvature."""
    size = points.shape[1]
    values = _remembering(values)
    here = values(points, which)
    steps = [_step(values, points, which, here, i, low[:, i], high[:, i]) for i in range(size)]

    def function(*at: Floats) -> Floats:
        return values(np.stack(at, axis=1), which) if at else here

    variables = [Jet.variable(points[:, i], i) for i in range(size)]
    limits = list(zip(low.T, high.T, strict=True))
    return Slopes.of(differenced(function, variables, steps, limits), size)


def with_quick_gradients(landscape: Landscape, start: Floats) -> Landscape:
    """Slopes by one forward difference per coordinate: good to seven digits, and no Hessian."""
    values = _remembering(landscape.values)

    def slopes(points: Floats, which: Integers) -> Slopes:
        here = values(points, which)
        steps = np.where(points + _FORWARD > landscape.high[which], -_FORWARD, _FORWARD)
        rises = [values(points + steps * axis, which) - here for axis in np.eye(points.shape[1])]
        return Slopes(here, np.transpose(rises) / steps, np.zeros(0))

    # The size of a sum of log densities is the best guess at how many terms it has.
    weight = np.maximum(landscape.weight, np.abs(values(start, np.arange(len(start)))))
    return replace(landscape, slopes=slopes, weight=weight)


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
        bend = np.abs(down - 2 * middle + up) / 4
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

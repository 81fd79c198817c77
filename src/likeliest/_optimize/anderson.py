"""Iterate an ascending map, such as EM, with acceleration that never lowers the objective.

Recent steps are combined into a leap by the method of Anderson (1965). A leap is kept only if the
objective did not fall; otherwise the plain step is taken.
"""

from collections.abc import Callable

import numpy as np

from likeliest._numerics.arrays import Floats
from likeliest._optimize.problem import Solution, Trace

# A point's objective, its image under the map, and each coordinate's unit. None: not a valid point.
Step = Callable[[Floats], tuple[float, Floats, Floats] | None]

_MEMORY = 8  # earlier steps that are combined with the last


def anderson_accelerate(
    step: Step, start: Floats, evaluations: int = 3000, tolerance: float = 1e-6
) -> Solution:
    """Stop when the distance left, judged by the step and by how fast it shrinks, is tiny.

    An EM step is the score times a positive definite matrix, so this is a test of the score.
    """
    point, here, converged = start, step(start), False
    history: list[float] = []
    images: list[Floats] = []
    moves: list[Floats] = []
    damping = 1.0  # the share of a leap that is tried
    while here is not None and evaluations > 0:
        value, image, units = here
        history.append(value)
        images = [*images[-_MEMORY:], image]
        moves = [*moves[-_MEMORY:], image - point]
        leap = _anderson(images, moves, units)
        length = max(np.abs((each - point) / units).max() for each in (image, leap))
        converged = bool(length < (tolerance if len(moves) > 1 else 1e-12))
        if converged:
            break
        # If the plain step falls, as one with a Newton update may, shorter ones follow it.
        trials = [point + (image - point) / 4**cuts for cuts in range(6)]
        if len(moves) > 2:
            # The leap seeks any fixed point. Near a saddle that lies behind, so go the other way.
            ahead = np.sign(((leap - image) / units) @ (moves[-1] / units))
            leap = image + (leap - image) * ahead * damping
            trials.insert(0, leap)
        for trial in trials:
            there, evaluations = step(trial), evaluations - 1
            if there is not None and there[0] >= value - 1e-13 * abs(value):
                damping = min(2 * damping, 1.0) if trial is leap else damping
                break
            if trial is leap:
                images, moves, damping = images[-1:], moves[-1:], damping / 2
            elif there is None:
                break  # the map itself has left the valid points
        else:
            break
        point, here = trial, there
    value = history[-1] if history and here is not None else -np.inf
    return Solution(
        point=point[None],
        value=np.array([value]),
        converged=np.array([converged]),
        covariance=np.empty((1, 0, 0)),
        active_bounds=np.zeros((1, 0), bool),
        trace=Trace("em", np.array(history)),
    )


def _anderson(images: list[Floats], moves: list[Floats], units: Floats) -> Floats:
    if len(moves) < 2:
        return images[-1]
    changes = np.diff(moves, axis=0) / units
    mix = np.linalg.lstsq(changes.T, moves[-1] / units, rcond=1e-10)[0]
    leap: Floats = images[-1] - mix @ np.diff(images, axis=0)
    return leap

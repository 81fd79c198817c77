"""Derivatives by finite differences, for the few functions that have none in closed form."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import First, Jet, Second, chain, value_of

STEP = 1e-3  # of an argument's own unit: rounding and truncation errors are then both near 1e-12


def differenced(
    function: Callable[..., Real],
    arguments: Sequence[Real],
    steps: Sequence[Real],
    limits: Sequence[tuple[Real, Real]] | None = None,
) -> Real:
    """`function(*arguments)`, as a jet if any argument is one.

    `function` sees plain numbers only, and never at or beyond `limits` except at the point itself.

    >>> round(float(differenced(np.sinh, [Jet.variable(0.0, 0)], [STEP]).first[0]), 10)
    1.0
    """
    point = [value_of(argument) for argument in arguments]
    value = function(*point)
    moving = [i for i, argument in enumerate(arguments) if isinstance(argument, Jet)]
    if not moving:
        return value

    # Near a limit the stencil stands a little inside, and its slopes are carried back from there.
    centre = list(point)
    if limits:
        for i in moving:
            centre[i] = stencil_centre(point[i], steps[i], *limits[i])
    shifted = any(np.any(centre[i] != point[i]) for i in moving)
    middle = function(*centre) if shifted else value

    def rise(moves: dict[int, int]) -> Real:
        moved = [at + moves[i] * steps[i] if i in moves else at for i, at in enumerate(centre)]
        return function(*moved) - middle

    first: First = {}
    second: Second = {}
    bend = {}
    for i in moving:
        up, down, far_up, far_down = (rise({i: move}) for move in (1, -1, 2, -2))
        bend[i] = up + down
        first[i] = (8 * (up - down) - (far_up - far_down)) / (12 * steps[i])
        second[i, i] = (16 * bend[i] - (far_up + far_down)) / (12 * steps[i] ** 2)
    for i, j in itertools.combinations(moving, 2):
        diagonal = rise({i: 1, j: 1}) + rise({i: -1, j: -1})
        second[i, j] = (diagonal - bend[i] - bend[j]) / (2 * steps[i] * steps[j])
    if shifted:
        for i, j in itertools.product(moving, moving):
            first[i] = first[i] + second[min(i, j), max(i, j)] * (point[j] - centre[j])
    return chain(value, arguments, first, second)


def stencil_centre(at: Real, step: Real, low: Real, high: Real) -> Real:
    """The nearest place to `at` from which two steps either way stay clear of the limits."""
    return np.clip(at, low + 2.5 * step, high - 2.5 * step)

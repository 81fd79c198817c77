"""Derivatives by finite differences, for functions that give only their values."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask, Real

BatchFunction = Callable[[Floats], Floats]  # from a point per row to a value per row
ValueGradHess = tuple[Floats, Floats, Floats]

STEP = 1e-3  # of an argument's own unit: rounding and truncation errors are then both near 1e-12
_STACKED_CELLS = 1 << 17  # coordinates in one call
_RIDGE = 0.02  # the least eigenvalue, at a unit diagonal, that plain differences give well


def central_difference(function: Callable[[Real], Real], step: Real) -> Real:
    """The derivative at 0 of a function of one number. Of a gradient, it is a Hessian's column."""
    return (function(step) - function(-step)) / (2 * step)


def partial_derivatives(
    values_at: Callable[[Iterable[Sequence[Real]]], Iterable[Real]],
    point: Sequence[Real],
    moving: Sequence[int],
    steps: Sequence[Real],
    limits: Sequence[tuple[Real, Real]] | None = None,
) -> tuple[Real, dict[int, Real], dict[tuple[int, int], Real]]:
    """A function's value at a point, and its first and second derivatives by `moving` arguments.

    `values_at` is given all the places of the five-point stencils, so it may take many at once.
    None is at or beyond `limits`, except the point.
    """
    # Near a limit the stencil stands a little inside, and the gradient is extrapolated back.
    center = list(point)
    if limits:
        for i in moving:
            center[i] = _stencil_center(point[i], steps[i], *limits[i])
    shifted = any(np.any(center[i] != point[i]) for i in moving)

    pairs = list(itertools.combinations(moving, 2))
    stencil = [{i: move} for i in moving for move in (1, -1, 2, -2)]
    stencil += [{i: move, j: move} for i, j in pairs for move in (1, -1)]

    def place(moves: dict[int, int]) -> list[Real]:
        moved = center.copy()
        for i, move in moves.items():
            moved[i] = center[i] + move * steps[i]
        return moved

    places = map(place, stencil)
    values = iter(values_at(itertools.chain([point, center] if shifted else [point], places)))
    value = next(values)
    middle = next(values) if shifted else value
    rises = (each - middle for each in values)

    first, second, bend = {}, {}, {}
    for i in moving:
        up, down, far_up, far_down = itertools.islice(rises, 4)
        bend[i] = up + down
        first[i] = (8 * (up - down) - (far_up - far_down)) / (12 * steps[i])
        second[i, i] = (16 * bend[i] - (far_up + far_down)) / (12 * steps[i] ** 2)
    for i, j in pairs:
        diagonal = next(rises) + next(rises)
        second[i, j] = (diagonal - bend[i] - bend[j]) / (2 * steps[i] * steps[j])
    if shifted:
        for i, j in itertools.product(moving, moving):
            first[i] = first[i] + second[min(i, j), max(i, j)] * (point[j] - center[j])
    return value, first, second


def stacked_derivatives(
    function: Callable[[Floats, Integers], Floats],
    points: Floats,
    steps: Sequence[Real],
    limits: Sequence[tuple[Real, Real]],
) -> tuple[Floats, dict[int, Real], dict[tuple[int, int], Real]]:
    """`partial_derivatives` at each point, of a function whose cost is mostly that of a call.

    It is given many places as rows, with the number of the point that each is near, and gives
    their values along its last axis.
    """
    count, size = points.shape

    def values_at(places: Iterable[Sequence[Real]]) -> Iterator[Floats]:
        places = iter(places)
        while some := list(itertools.islice(places, 1 + _STACKED_CELLS // (points.size + 1))):
            values = function(
                np.array(some).transpose(1, 0, 2).reshape(size, -1).T,
                np.tile(np.arange(count), len(some)),
            )
            yield from np.moveaxis(values.reshape(*values.shape[:-1], len(some), count), -2, 0)

    return partial_derivatives(values_at, list(points.T), range(size), steps, limits)


def numerical_derivatives(
    function: BatchFunction, points: Floats, low: Floats, high: Floats
) -> ValueGradHess:
    """With steps that suit the curvature, along the principal axes if coordinates are correlated.

    The slight curvature along a ridge would otherwise be lost in the errors of its steep sides.
    """
    count, size = points.shape
    value, gradient, hessian = _along_coordinates(function, points, low, high)
    axes = identity = np.tile(np.eye(size), (count, 1, 1))
    steepness = np.sqrt(np.abs(hessian.diagonal(0, 1, 2)))
    inside = np.minimum(points - low, high - points) * steepness > 0.05  # in standard errors
    for _ in range(3 if size > 1 else 0):
        rotation = _principal_axes(hessian, inside)
        if rotation is None:
            break
        axes = axes @ rotation
        axes /= np.abs(axes).max(axis=1, keepdims=True)
        value, gradient, hessian = _along_axes(function, points, low, high, axes)
    if axes is identity:
        return value, gradient, hessian
    back = np.linalg.inv(axes)
    return value, np.vecmat(gradient, back), back.mT @ hessian @ back


def has_ridge(hessian: Floats) -> bool:
    """Whether coordinates are so correlated that differences along them blur some curvature."""
    scale = np.abs(hessian.diagonal(0, 1, 2)) ** -0.5
    scaled = np.nan_to_num(hessian * scale[:, :, None] * scale[:, None], posinf=0, neginf=0)
    return bool(np.abs(np.linalg.eigvalsh(scaled)).min(initial=1) < _RIDGE / 10)


def curvature(
    function: Callable[[Floats], float], point: Floats, axes: Floats, step: float
) -> Floats:
    """Minus the Hessian along the columns of `axes`, over steps that may be long."""
    here = function(point)

    def bend(direction: Floats) -> float:
        there = function(point + step * direction) + function(point - step * direction)
        return (2 * here - there) / step**2

    matrix = np.diag([bend(axis) for axis in axes.T])
    for i, j in itertools.combinations(range(len(matrix)), 2):
        along, across = (bend((axes[:, i] + sign * axes[:, j]) / np.sqrt(2)) for sign in (1, -1))
        matrix[i, j] = matrix[j, i] = (along - across) / 2
    return matrix


def _principal_axes(hessian: Floats, inside: Mask) -> Floats | None:
    """Columns of directions that are uncorrelated, or None if the coordinates nearly are.

    A coordinate that is not `inside` its bounds stays a direction by itself.
    """
    scale = np.abs(hessian.diagonal(0, 1, 2)) ** -0.5
    usable = inside & np.isfinite(scale) & (scale > 0) & np.isfinite(hessian).all(axis=2)
    scale = np.where(usable, scale, 1)
    both = usable[:, :, None] & usable[:, None, :]
    apart = np.diag(np.arange(hessian.shape[1]) + 10.0 * hessian.shape[1])
    eigenvalues, vectors = np.linalg.eigh(
        np.where(both, -hessian * scale[:, :, None] * scale[:, None], apart)
    )
    if np.abs(eigenvalues).min() > _RIDGE:
        return None
    # The directions that stay apart have the largest eigenvalues. Put them back in their places.
    places = np.argsort(np.argsort(~usable, axis=1, kind="stable"), axis=1)
    return np.asarray(scale[:, :, None] * np.take_along_axis(vectors, places[:, None], axis=2))


def _along_axes(
    function: BatchFunction, points: Floats, low: Floats, high: Floats, axes: Floats
) -> ValueGradHess:
    def moved(steps: Floats) -> Floats:
        return function(points + np.matvec(axes, steps))

    def room(towards: Floats) -> Floats:
        """Half the way to the nearest bound, as a probe may move along two axes at once."""
        distance = np.where(towards > 0, (high - points)[:, :, None], (points - low)[:, :, None])
        return np.asarray(
            np.where(towards == 0, np.inf, distance / np.abs(towards)).min(axis=1) / 2
        )

    return _along_coordinates(moved, np.zeros(points.shape), -room(-axes), room(axes))


def _along_coordinates(
    function: BatchFunction, points: Floats, low: Floats, high: Floats
) -> ValueGradHess:
    count, size = points.shape
    known: dict[bytes, Floats] = {}

    def once(points: Floats) -> Floats:
        """A user's function may be slow, so no point is asked of it twice."""
        if (key := points.tobytes()) not in known:
            known[key] = function(points)
        return known[key]

    def of_coordinates(at: Sequence[Floats]) -> Floats:
        return once(np.stack(at, axis=1) if at else points)

    here = once(points)
    steps = [_step(once, points, here, i, low[:, i], high[:, i]) for i in range(size)]
    limits = list(zip(low.T, high.T, strict=True))
    values_at = partial(map, of_coordinates)
    _, first, second = partial_derivatives(values_at, [*points.T], range(size), steps, limits)
    gradient, hessian = np.empty((count, size)), np.empty((count, size, size))
    for (i, j), entry in second.items():
        gradient[:, i] = first[i]
        hessian[:, i, j] = hessian[:, j, i] = entry
    return here, gradient, hessian


def _step(
    function: BatchFunction, points: Floats, here: Floats, i: int, low: Floats, high: Floats
) -> Floats:
    """A step in coordinate i over which the function bends by about a millionth of its size."""
    step = np.minimum(STEP, (high - low) / 8)
    wanted = STEP**2 * np.maximum(np.abs(here), 1)
    for _ in range(8):
        probes = np.stack([points] * 3)
        center = _stencil_center(points[:, i], step, low, high)
        probes[:, :, i] = center + step * np.array([[-2], [0], [2]])
        down, middle, up = map(function, probes)
        # Beside a bound the probes stand inside, and may all lie past a sharp bend.
        away = (points[:, i] - center) / step
        bend = (down - 2 * middle + up) / 4
        expected = middle + away * (up - down) / 4 + away * away * bend / 2
        bend = np.maximum(np.abs(bend), np.abs(here - expected))
        factor = np.where(np.isfinite(bend), np.clip(np.sqrt(wanted / bend), 0.01, 30), 0.05)
        better = np.minimum(step * factor, np.minimum(0.02, (high - low) / 8))
        if (np.abs(np.log(better / step)) < 1.5).all():
            break  # near enough, and these probes are then part of the stencil
        step = better
    return step


def _stencil_center(at: Real, step: Real, low: Real, high: Real) -> Real:
    """The nearest place to `at` from which two steps either way stay clear of the limits."""
    return np.clip(at, low + 2.5 * step, high - 2.5 * step)

"""A maximum at a kink or on a very narrow ridge, from values alone.

Short differences fail there: they see one kink, or only rounding noise along the ridge. So the
function is measured over whole standard errors, along axes in which its Hessian is minus
the identity.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likeliest._numerics.arrays import Floats
from likeliest._numerics.differences import curvature

Function = Callable[[Floats], float]

_WIDE = 2.0  # standard errors, over which many small kinks add up to a curve
_SHORT = 0.02  # standard errors, over which a smooth peak is a parabola
_LONGEST = 1e6  # times a parameter's size: beyond it, rounding would pass for curvature
_ROUGH = 0.01  # standard errors, to which a search is carried before its peak is believed
_ROUNDS = 30
_MOST_PARAMETERS = 12  # for more, a simplex search is too slow


class Peak(NamedTuple):
    """The covariance is `axes @ axes.T`."""

    point: Floats
    value: float
    axes: Floats


def is_smooth(function: Function, point: Floats, here: float, axes: Floats) -> bool:
    """Whether the function has, close to the point, the curvature that these axes imply."""
    bends = [2 * here - function(point + step) - function(point - step) for step in _SHORT * axes.T]
    return not any(np.isfinite(bend) and abs(bend / _SHORT**2 - 1) > 0.2 for bend in bends)


def whitened_peak(function: Function, start: Floats) -> Peak | None:
    """The peak near `start`, if the function falls on every side and draws other searches to it."""
    if len(start) > _MOST_PARAMETERS:
        return None
    sizes = np.maximum(np.abs(start), 1)
    point, axes = start, np.diag(1e-4 * sizes)
    for _ in range(3):
        if (found := _whitening_axes(function, point, axes, _LONGEST * sizes)) is None:
            return None
        axes = found
        point = point + axes @ (
            moved := _simplex(function, point, axes, np.zeros(len(point)), _ROUGH)
        )
        if np.abs(moved).max() < 0.1:
            break
    else:
        return None
    value = function(point)
    if not all(
        function(point + step) < value - 0.1 for step in _WIDE * np.vstack([axes.T, -axes.T])
    ):
        return None
    for away in np.random.default_rng(0).normal(size=(3, len(point))):
        back = _simplex(function, point, axes, away / np.abs(away).max() * _WIDE, _ROUGH)
        if np.abs(back).max() > 0.5:
            return None
    for _ in range(2):  # a simplex may collapse early against a kink
        point = point + axes @ _simplex(function, point, axes, np.zeros(len(point)), 1e-7)
    roots, vectors = np.linalg.eigh(curvature(function, point, axes, 5 * _SHORT))
    close = axes @ vectors / np.sqrt(roots)
    value = function(point)
    smooth = roots.min() > 0.1 and is_smooth(function, point, value, close)
    return Peak(point, value, close if smooth else axes)


def _whitening_axes(
    function: Function, point: Floats, axes: Floats, longest: Floats
) -> Floats | None:
    """Axes, each a standard error long, in which the wide curvature is the identity."""
    for _ in range(_ROUNDS):
        matrix = curvature(function, point, axes, _WIDE)
        if not np.isfinite(matrix).all():
            axes = axes / 4
            continue
        roots, vectors = np.linalg.eigh(matrix)
        # The symmetric root turns the axes no more than it must, so that they settle.
        axes = axes @ (vectors / np.sqrt(np.maximum(np.abs(roots), 1e-3))) @ vectors.T
        if (np.abs(axes).max(axis=1) > longest).any():
            return None
        if np.abs(roots - 1).max() < 0.1:
            return np.asarray(axes)
    return None


def _simplex(
    function: Function, point: Floats, axes: Floats, start: Floats, tolerance: float
) -> Floats:
    """Where the search of Nelder and Mead (1965) ends, in steps along the axes."""
    from scipy import optimize

    size = len(start)
    vertices = start + np.vstack([np.zeros(size), np.eye(size) / 2])
    options = {
        "initial_simplex": vertices,
        "xatol": tolerance,
        "adaptive": size > 2,
        "maxfev": 500 * size,
    }
    found = optimize.minimize(
        lambda steps: -function(point + axes @ steps), start, method="Nelder-Mead", options=options
    )
    return np.asarray(found.x)

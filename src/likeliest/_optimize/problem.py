"""What every solver is given, and what every solver returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._stored import Stored

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from likeliest.plotting.canvas import PlotAxes, PlotPath

ARMIJO = 1e-4  # a step must deliver this share of the rise that the gradient promises


class Derivatives(NamedTuple):
    """Values, gradients and Hessians, one of each per function in the batch."""

    value: Floats
    gradient: Floats
    hessian: Floats

    @classmethod
    def unpack(cls, packed: Floats, size: int) -> "Derivatives":
        """From rows that hold a value, its gradient and its flattened Hessian."""
        hessian = packed[:, 1 + size :].reshape(len(packed), size, size)
        return cls(packed[:, 0], packed[:, 1 : 1 + size], hessian)


@dataclass(frozen=True)
class Problem:
    """A batch of functions to maximize, in coordinates where a step of 1 is a large one.

    `values` and `value_grad_hess` take points, a row each, and the index of the function at each
    point. The other fields have a row per function.
    """

    values: Callable[[Floats, Integers], Floats]
    value_grad_hess: Callable[[Floats, Integers], Derivatives]
    low: Floats
    high: Floats
    weight: Floats  # the number of terms in each function, which sets its rounding noise
    resolution: Floats  # the smallest step that changes anything

    def of(self, functions: Integers) -> "Problem":
        """A batch of some of the functions, which may repeat."""
        return Problem(
            lambda points, which: self.values(points, functions[which]),
            lambda points, which: self.value_grad_hess(points, functions[which]),
            *(each[functions] for each in (self.low, self.high, self.weight, self.resolution)),
        )


@dataclass(frozen=True)
class Trace(Stored):
    """How a solver got there: the objective after each of its steps."""

    method: str
    values: Floats

    _state_keys = ("method", "values")

    def plot(self, path: "PlotPath" = None, ax: "PlotAxes" = None) -> "Figure":
        """The objective against the step, saved to `path` if one is given."""
        from likeliest.plotting.lines import trace_figure

        return trace_figure(self.values, self.method, path, ax)


@dataclass(frozen=True)
class Solution:
    """Where each function's search ended, and whether that point was checked as a maximum."""

    point: Floats
    value: Floats
    converged: Mask
    covariance: Floats  # the inverse of minus the Hessian; 0 for coordinates held at a bound
    active_bounds: Mask
    trace: Trace  # of the first function


def finite(at: Derivatives) -> Mask:
    """Whether each value and all its derivatives are finite."""
    sound: Mask = np.isfinite(at.value + np.vecdot(at.gradient, np.add.reduce(at.hessian, axis=1)))
    return sound

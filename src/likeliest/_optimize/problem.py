"""What every solver is given, and what every solver returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask, Real
from likeliest._numerics.jets import Jet
from likeliest._stored import Stored

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ARMIJO = 1e-4  # a step must deliver this share of the rise that the gradient promises


class Derivatives(NamedTuple):
    """Values, gradients and Hessians, one of each per function in the batch."""

    value: Floats
    gradient: Floats
    hessian: Floats

    @classmethod
    def of(cls, jet: Real, size: int) -> "Derivatives":
        """From a jet in `size` variables whose entries are vectors."""
        return cls.unpack(np.stack(np.broadcast_arrays(*entries(jet, size)), axis=1), size)

    @classmethod
    def unpack(cls, packed: Floats, size: int) -> "Derivatives":
        """From rows of `entries`."""
        hessian = packed[:, 1 + size :].reshape(len(packed), size, size)
        return cls(packed[:, 0], packed[:, 1 : 1 + size], hessian)


def entries(jet: Real, size: int) -> list[Real]:
    """A jet in `size` variables as a flat list: value, gradient, Hessian."""
    if not isinstance(jet, Jet):
        return [jet] + [0.0] * (size + size * size)
    first = jet.first.get
    second = jet.second.get
    variables = range(size)
    hessian = [second((i, j) if i < j else (j, i), 0.0) for i in variables for j in variables]
    return [jet.value, *[first(i, 0.0) for i in variables], *hessian]


@dataclass(frozen=True)
class Problem:
    """A batch of functions to maximise, in coordinates where a step of 1 is a large one.

    `values` and `slopes` take points, a row each, and the number of the function at each point.
    The other fields have a row per function.
    """

    values: Callable[[Floats, Integers], Floats]
    slopes: Callable[[Floats, Integers], Derivatives]
    low: Floats
    high: Floats
    weight: Floats  # the number of terms in each function, which sets its rounding noise
    resolution: Floats  # the smallest step that changes anything

    def of(self, functions: Integers) -> "Problem":
        """A batch of some of the functions, which may repeat."""
        return Problem(
            lambda points, which: self.values(points, functions[which]),
            lambda points, which: self.slopes(points, functions[which]),
            *(each[functions] for each in (self.low, self.high, self.weight, self.resolution)),
        )


@dataclass(frozen=True)
class Trace(Stored):
    """How a solver got there: the objective after each of its steps."""

    method: str
    values: Floats

    _state_keys = ("method", "values")

    def plot(self, path: Any = None) -> "Figure":
        """The objective against the step, saved to `path` if one is given."""
        from likeliest.plotting.fits import trace_figure

        return trace_figure(self, path)


@dataclass(frozen=True)
class Solution:
    """Where each function's search ended, and whether that point was checked as a maximum."""

    point: Floats
    value: Floats
    converged: Mask
    covariance: Floats  # the inverse of minus the Hessian; 0 for coordinates held at a bound
    held: Mask
    trace: Trace  # of the first function


def finite(at: Derivatives) -> Mask:
    """Whether each value and all its derivatives are finite."""
    sound: Mask = np.isfinite(at.value + np.vecdot(at.gradient, np.add.reduce(at.hessian, axis=1)))
    return sound

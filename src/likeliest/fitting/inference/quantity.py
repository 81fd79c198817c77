"""What an interval is for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest.distributions.family import Family

Measure = Callable[[Family], Real]


@dataclass(frozen=True)
class Quantity:
    """A parameter, a quantile, or a function of the distribution."""

    name: str | None = None
    quantile: float | None = None
    function: Callable[[Any], float] | None = None

    def measure(self) -> Measure:
        """The quantity as a function of a member, whose parameters may be arrays."""
        name, level, function = self.name, self.quantile, self.function
        if name is not None:
            return lambda distribution: getattr(distribution, name)
        if level is not None:
            return lambda distribution: distribution.quantile(level)
        assert function is not None
        return partial(_one_by_one, function)


def _one_by_one(function: Callable[[Any], float], distribution: Family) -> Real:
    """A user's function takes one distribution, so it is called for each set of parameters."""

    def call(*values: float) -> float:
        params = dict(zip(distribution.params, map(np.float64, values), strict=True))
        one = distribution._unchecked(params)
        shown = one._public_distribution()
        return float(function(one.params if shown is None else shown))

    return np.vectorize(call, otypes=[float])(*distribution.params.values())[()]

"""What an interval is for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from likeliest.distributions.family import Family
from likeliest.numerics.arrays import Real

Measure = Callable[[Family], Real]


@dataclass(frozen=True)
class Quantity:
    """A parameter, a quantile, or a function of the distribution."""

    name: str | None = None
    quantile: float | None = None
    function: Callable[[Any], float] | None = None

    def measure(self) -> Measure:
        """The quantity as a function of a member, whose parameters may be arrays."""
        if self.name is not None:
            return lambda member: getattr(member, str(self.name))
        if (level := self.quantile) is not None:
            return lambda member: member.quantile(level)

        def one_by_one(member: Family) -> Real:
            def call(*values: float) -> float:
                one = member.unchecked(
                    dict(zip(member.params, map(np.float64, values), strict=True))
                )
                shown = one.presented()
                return float(self.function(one.params if shown is None else shown))  # type: ignore[misc]

            return np.vectorize(call, otypes=[float])(*member.params.values())[()]

        return one_by_one

"""The fixed-size summary from which some families are fitted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import branch


class SufficientStatistics(NamedTuple):
    """Exact values, reduced by two passes.

    The first finds the weight, range and mean. The second averages the family's `_statistics`,
    which it centers on that mean, so that they neither cancel nor overflow, and simply add.
    """

    weight: Real
    low: Real
    high: Real
    mean: Real
    statistics: Sequence[Real] = ()

    def pick(self, index: Any) -> "SufficientStatistics":
        """The summaries of some of the batch."""
        fields = self.weight[index], self.low[index], self.high[index], self.mean[index]
        return SufficientStatistics(*fields, [each[index] for each in self.statistics])

    @property
    def range(self) -> Real:
        """A unit in which deviations can be squared safely. It is never 0."""
        magnitude = np.abs(self.low) + (self.low == 0)
        return (self.high - self.low) + (self.high == self.low) * magnitude

    @property
    def narrow(self) -> Real:
        """Whether the values are so close, for their size, that their logarithms would cancel."""
        return self.high < 1.5 * self.low

    def log_ratio(self, x: Real) -> Real:
        """log(x / mean), with all its digits."""

        def wide() -> Real:
            logs = np.log(x)
            out = logs if np.ndim(self.mean) < 2 else None
            return np.subtract(logs, np.log(self.mean), out=out)

        return branch(self.narrow, lambda: np.log1p((x - self.mean) / self.mean), wide)

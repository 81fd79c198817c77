"""The beta family, for proportions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from likeliest.distributions.domains import FRACTION, POSITIVE
from likeliest.distributions.family import Family, Params, parameter
from likeliest.distributions.summary import Summary
from likeliest.numerics.arrays import Real
from likeliest.numerics.jets import branch
from likeliest.numerics.rows import Rows
from likeliest.numerics.special import log_beta_kernel
from likeliest.numerics.tails import log_beta_tail


class Beta(Family):
    """f(x) = x^(a - 1) (1 - x)^(b - 1) / B(a, b) between 0 and 1.

    >>> Beta(a=1, b=3).mean.item()
    0.25
    """

    a: Real = parameter(POSITIVE)
    b: Real = parameter(POSITIVE, per="a")

    support = FRACTION
    takes_jets = True
    advice = "Give an exact 0 or 1 as censored at the limit of resolution."

    def log_density(self, x: Real) -> Real:
        return log_beta_kernel(x, 1 - x, self.a, self.b) - np.log(x) - np.log1p(-x)

    def log_density_at_edge(self, x: Real) -> Real:
        powers = special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, -x)
        return powers - special.betaln(self.a, self.b)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return log_beta_tail(self.a, self.b, special.logit(x), upper)

    def inverse_cdf(self, p: Real) -> Real:
        return special.betaincinv(self.a, self.b, p)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return rng.beta(self.a, self.b, size)

    def moments(self) -> tuple[Real, Real]:
        both = self.a + self.b
        return self.a / both, self.a / both * self.b / both / (both + 1)

    @classmethod
    def statistics(cls, rows: Rows, about: Summary) -> Sequence[Real]:
        """The means of log(x / mean) and of log((1 - x) / (1 - mean))."""
        rest = branch(
            1 - about.low < 1.5 * (1 - about.high),
            lambda: np.log1p((about.mean - rows.x) / (1 - about.mean)),
            lambda: np.log1p(-rows.x) - np.log1p(-about.mean),
        )
        excess = rows.total(rows.x - about.mean)  # not quite 0, as the mean is rounded
        left = rows.total(about.log_ratio(rows.x)) - excess / about.mean
        return left, rows.total(rest) + excess / (1 - about.mean)

    def mean_log_density(self, data: Summary) -> Real:
        left, right = data.statistics
        return self.log_density(data.mean) + (self.a - 1) * left + (self.b - 1) * right

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        data = cls.summary_of(rows)
        gap = -(data.mean * data.statistics[0] + (1 - data.mean) * data.statistics[1])
        both = 0.5 / gap + 0.5
        return {"a": both * data.mean, "b": both * (1 - data.mean)}

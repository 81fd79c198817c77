"""The histogram as a density."""

import numpy as np

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.caching import cached
from likeliest.distributions.base import frozen
from likeliest.distributions.multivariate import checked_probabilities
from likeliest.distributions.univariate import Univariate


class Histogram(Univariate):
    """A density that is level within bins: f(x) = probs[i] / (edges[i + 1] - edges[i]).

    Bin i runs from edges[i] up to edges[i + 1]. The last bin includes its upper edge.

    Parameters
    ----------
    edges : array_like
        Finite and rising, one more than there are bins.
    probs : array_like
        The probability of each bin. They sum to 1.

    Examples
    --------
    >>> Histogram(edges=[0, 1, 3], probs=[0.5, 0.5]).pdf(2).item()
    0.25
    """

    edges: Real
    probs: Real

    def __post_init__(self) -> None:
        edges = frozen(self.edges)
        probs = checked_probabilities(self.probs, "probs of a histogram")
        one_more = np.shape(edges) == (len(probs) + 1,)
        if not (one_more and (np.diff(edges) > 0).all() and np.isfinite(edges).all()):
            raise ValueError("A histogram needs finite, rising edges, one more than it has bins.")
        vars(self).update(edges=edges, probs=probs)

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        return self.edges[0], self.edges[-1]

    def log_density(self, x: Real) -> Real:
        heights = np.log(self.probs / np.diff(self.edges))
        return self._within(x, x, heights[np.searchsorted(self.edges[1:-1], x, "right")])

    def log_tail(self, x: Real, upper: bool) -> Real:
        above = np.append(self.probs[::-1].cumsum()[::-1], 0)
        return np.log(np.minimum(np.interp(x, self.edges, above if upper else self._below), 1))

    def inverse_cdf(self, p: Real) -> Real:
        i = np.searchsorted(self._below[1:-1], p)
        return self.edges[i] + (p - self._below[i]) / self.probs[i] * np.diff(self.edges)[i]

    def moments(self) -> tuple[Real, Real]:
        widths = np.diff(self.edges)
        centers = self.edges[:-1] + widths / 2
        mean = self.probs @ centers
        return mean, self.probs @ ((centers - mean) ** 2 + widths**2 / 12)

    @cached
    def _below(self) -> Floats:
        return np.append(0, self.probs.cumsum())

"""The E-step of a Gaussian mixture in few dimensions, as two matrix products.

Every component's log density is linear in the same quadratic features of a row, and so are its
moments. This is three times as fast as measuring each component apart, but squares are then
taken about a common center, so it is used only while every component is near enough to that.
"""

from dataclasses import dataclass

import numpy as np

from likeliest._numerics.arrays import Floats
from likeliest._numerics.moments import Moments
from likeliest._numerics.special import LOG_ROOT_2PI
from likeliest.distributions.elliptical import Scatter
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.mixture import Mixture

_LARGEST_TERMS = 1e5  # of a log density: the larger they are, the more digits cancel in their sum


def to_responsibilities(logs: Floats, weights: Floats) -> float:
    """Turn joint log densities [component, row] into weighted responsibilities, in place.

    It returns the log-likelihood.
    """
    top = logs.max(axis=0)
    logs -= top
    np.maximum(logs, -700, out=logs)  # denormal numbers would slow every product that follows
    total = np.exp(logs, out=logs).sum(axis=0)
    logs *= weights / total
    return float((top + np.log(total)) @ weights)


@dataclass(frozen=True, eq=False)
class QuadraticStep:
    """The features of a row are the products of pairs among 1 and its deviations from `center`."""

    center: Floats
    coefficients: Floats  # [component, feature]

    @classmethod
    def suited_to(cls, mixture: Mixture) -> "QuadraticStep | None":
        """The features' coefficients, or None where this way would be slower or less exact."""
        parts, size = mixture.components, mixture.dimension
        if size > min(4 * len(parts), 32):  # the features grow as the square of the size
            return None
        if not all(isinstance(part, MultivariateNormal) for part in parts):
            return None
        center = mixture.weights @ [part.mean for part in parts]
        gaps = np.array([part.mean - center for part in parts])
        precisions = np.array([part._mahalanobis.precision for part in parts])
        extent = np.abs(gaps) + [part._mahalanobis.sd for part in parts]
        if np.vecdot(extent, np.matvec(np.abs(precisions), extent)).max() > _LARGEST_TERMS:
            return None
        forms = np.empty((len(parts), size + 1, size + 1))
        forms[:, 1:, 1:] = -precisions
        forms[:, 0, 1:] = np.matvec(precisions, gaps)
        half_logdets = [part._mahalanobis.half_logdet for part in parts]
        peaks = np.log(mixture.weights) - half_logdets - size * LOG_ROOT_2PI
        forms[:, 0, 0] = 2 * peaks - np.vecdot(gaps, forms[:, 0, 1:])
        i, j = np.triu_indices(size + 1)
        return cls(center, forms[:, i, j] * np.where(i == j, 0.5, 1))

    @property
    def block_cells(self) -> int:
        """A block whose features stay in cache."""
        return len(self.center) * 400_000 // sum(self.coefficients.shape)

    def summarize(self, columns: Floats, weights: Floats) -> Floats:
        """The log-likelihood of a block, and then each component's sums of features, flat."""
        size = len(columns)
        features = np.empty((self.coefficients.shape[1], len(weights)))
        features[0], at = 1, size + 1
        deviations = np.subtract(columns, self.center[:, None], out=features[1:at])
        for i in range(size):
            end = at + size - i
            np.multiply(deviations[i], deviations[i:], out=features[at:end])
            at = end
        shares = self.coefficients @ features
        return np.append(to_responsibilities(shares, weights), shares @ features.T)

    def expectation(self, sums: Floats) -> tuple[float, Floats, tuple[Scatter, ...]]:
        """The log-likelihood, weights and summaries, from the total of `summarize`."""
        count, size = len(self.coefficients), len(self.center)
        products = np.empty((count, size + 1, size + 1))
        i, j = np.triu_indices(size + 1)
        products[:, i, j] = products[:, j, i] = sums[1:].reshape(count, -1)
        weights = products[:, 0, 0]
        origin = np.tile(self.center, (count, 1))
        by_column = np.outer(weights, np.ones(size))
        moments = Moments.about(by_column, origin, products[:, 0, 1:], products[:, 1:, 1:])
        return float(sums[0]), weights, tuple(Scatter(weights[k], moments[k]) for k in range(count))

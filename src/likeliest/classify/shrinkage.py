"""Shrinkage: how the estimates of each class are drawn towards those of all classes together.

A strength is a prior sample size: the prior counts as that many rows. The constants here are
defaults for new models. A fitted likelihood stores its own copy of each that it uses.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.moments import Moments

NUMBER_STRENGTH = 2.0  # under smoothing="auto"
CATEGORY_STRENGTH = 1.0
MEAN_SHARE = 0.05  # of the strength, which acts on a mean
VARIANCE_FLOOR = 1e-3  # of a column's overall variance, added to the prior's
COVARIANCE_FLOOR = 1e-4  # the same for a covariance matrix
KEPT_CORRELATION = 0.5  # the share of the pooled correlations that the prior keeps
CONCENTRATIONS = (0.5, 2.0, 8.0, 32.0, 128.0)  # of a Dirichlet prior, averaged over


def covariance_strength(columns: int) -> float:
    """The default prior sample size of a class's covariance."""
    return 1 + 0.3 * columns


def shrunk_normals(
    moments: Moments,
    strength: float,
    mean_share: float = MEAN_SHARE,
    floor: float = VARIANCE_FLOOR,
) -> tuple[Floats, Floats]:
    """The means and variances of independent columns, as [class, column]."""
    pooled, weight = moments.pooled(), moments.weight
    seen = np.maximum(pooled.weight, 1e-300)
    # The prior is mostly the variance within classes: that between them would blur distant
    # classes. The overall variance counts as one row, which matters with one row a class.
    overall = pooled.squares / seen
    df = np.maximum(seen - (weight > 0).sum(axis=0), 0)
    prior = (moments.squares.sum(axis=0) + overall) / (df + 1) + floor * overall
    empty, on_mean = weight == 0, strength * mean_share
    mean = np.where(empty, pooled.mean, moments.mean)
    mean = mean + (pooled.mean - mean) * (on_mean / (weight + on_mean + empty))
    variance = (moments.squares + strength * prior) / (weight + strength + empty)
    return mean, np.where(empty, overall, variance)


@dataclass(frozen=True, eq=False)
class CovariancePrior:
    """A regularized covariance, after Friedman (1989): the pooled one with weaker correlations."""

    within: Floats  # the covariance within classes
    floor: Real  # added to each variance
    kept_correlation: float
    strength: float

    def shrunk(self, scatter: Floats, weight: Real) -> Floats:
        """The covariance of `weight` rows with this scatter. Both may be batches."""
        variances, kept = self.within.diagonal(), self.kept_correlation
        prior = kept * self.within + np.diag((1 - kept) * variances + self.floor)
        weight = np.asarray(weight)[..., None, None]
        posterior = (scatter + self.strength * prior) / (weight + self.strength)
        return np.asarray(np.where(weight > 0, posterior, prior))


def dirichlet_concentration(
    counts: Floats,
    shares: Floats,
    candidates: tuple[float, ...],
    by_column: Callable[[Floats], Floats],
) -> Floats:
    """How many rows each pooled column is worth, by marginal likelihood (empirical Bayes).

    Classes that are alike in a column are drawn together, and those that differ are left apart.
    `counts` is [slot, class], and `by_column` gives each slot the total of its column.
    """
    amounts = np.array(candidates)[:, None, None]
    prior = amounts * np.where(shares > 0, shares, 1)
    # The Dirichlet-multinomial likelihood of each column, as [slot, amount].
    cells = _log_rising(prior, counts).sum(axis=2).T
    totals = _log_rising(amounts, by_column(counts)).sum(axis=2).T
    posterior = special.softmax(by_column(cells) - totals, axis=1)
    return np.asarray(np.exp(posterior @ np.log(amounts[:, 0])))


def _log_rising(base: Floats, steps: Floats) -> Floats:
    """The log of the rising factorial, base (base + 1) ... (base + steps - 1)."""
    return np.asarray(special.gammaln(steps + base) - special.gammaln(base))

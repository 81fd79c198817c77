"""A multivariate normal per class: quadratic and linear discriminant analysis."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from likeliest._data.features import Features, Schema
from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.mahalanobis import Mahalanobis, SingularError, independent_columns
from likeliest._numerics.moments import Moments
from likeliest._numerics.special import LOG_ROOT_2PI
from likeliest._optimize.anderson import anderson_accelerate
from likeliest.classify.likelihoods.base import (
    UNFITTED,
    ClassLikelihood,
    Densities,
    LabeledBatch,
    ZeroVarianceError,
    observed_in,
)
from likeliest.classify.shrinkage import COVARIANCE_FLOOR, KEPT_CORRELATION, CovariancePrior
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.errors import FitError
from likeliest.fitting.multivariate.em import EM

MOST_JOINT_COLUMNS = 5000


def informative(moments: Moments) -> Integers:
    """The columns that are neither constant nor a combination of those before."""
    # Judged within the classes: over all rows, distant classes make any columns look collinear.
    within = moments.scatter.sum(axis=0)
    means = moments.mean[moments.weight[:, 0] > 0]
    sd = np.sqrt(np.where(within.diagonal() > 0, within.diagonal(), 1))
    correlation = within / sd / sd[:, None]
    kept = independent_columns(correlation, 1e-12)
    if kept.all():
        return np.arange(len(kept))
    # A column that follows from the others within each class may still differ between classes.
    slopes = np.linalg.solve(correlation[np.ix_(kept, kept)], correlation[np.ix_(kept, ~kept)])
    slopes = slopes * sd[~kept] / sd[kept, None]
    residuals = means[:, ~kept] - means[:, kept] @ slopes
    spread = np.ptp(means, axis=0) + np.sqrt(within.diagonal() / moments.weight[:, 0].sum())
    noise = 1e-14 * np.abs(means).max(axis=0) + 1e-7 * spread
    kept[~kept] = np.ptp(residuals, axis=0) > noise[~kept] + noise[kept] @ np.abs(slopes)
    return np.flatnonzero(kept)


@dataclass(frozen=True, eq=False)
class DiscriminantLikelihood(ClassLikelihood):
    """It covers all the numeric columns. `exact` is False if EM had to fill in missing cells."""

    covariance: str
    smoothing: float
    moments: Moments = UNFITTED
    exact: bool = True
    floor: float = COVARIANCE_FLOOR
    kept_correlation: float = KEPT_CORRELATION

    _state_keys = ("covariance", "smoothing", "moments", "exact", "floor", "kept_correlation")

    def fit(self, rows: LabeledBatch) -> Self:
        found = self.summarize(rows)
        if found.exact:
            return found
        return dataclasses.replace(found, moments=_MissingDataEM(rows, found).solved())

    def summarize(self, rows: LabeledBatch) -> Self:
        width = rows.features.numbers.shape[1]
        if width > MOST_JOINT_COLUMNS:
            raise ValueError(
                f"A joint density takes at most {MOST_JOINT_COLUMNS:,} columns, not {width:,}. Use "
                "NaiveBayes."
            )
        moments = rows.moments(full=True)
        complete = np.allclose(moments.weight[:, 0], rows.counts, rtol=1e-12, atol=0)
        return dataclasses.replace(self, moments=moments, exact=complete)

    @property
    def min_block_rows(self) -> int:
        return 1 if self.covariance == "shared" else 512

    def term_names(self, schema: Schema) -> list[str]:
        return ["numeric columns"]

    def log_likelihoods(self, block: Features) -> Floats:
        if not len(self.kept):
            return np.zeros((1, len(self.moments.weight), len(block)))
        x = block.some_columns(self.kept)
        squared, half_logdets, size = self._mahalanobis.squared_distances(x, block.has_missing)
        squared *= -0.5
        squared -= half_logdets + size * LOG_ROOT_2PI
        return squared[None]

    def n_observed(self, block: Features) -> tuple[Real, int]:
        return observed_in(block, self.kept)

    def scorer(self, weights: Floats) -> Callable[[Features], Floats]:
        if self.covariance != "shared" or not len(self.kept):
            return lambda block: self.log_likelihoods(block)[0] * weights[0]
        # With one covariance the squares are the same in every class, and a line is left.
        center, whitener = self._mahalanobis.center.mean(axis=0), self._mahalanobis.whitener
        means = (self._mahalanobis.center - center) @ whitener.T
        slopes = weights[0] * means @ whitener
        base = weights[0] * np.vecdot(means, means)[:, None] / 2
        near = base.max() < 1e6
        # Values this near 0, for their spread, lose no more than 1e-12 by staying as they are.
        as_given = (np.abs(slopes) @ np.abs(center)).max() < 2500
        if as_given:
            base = base + slopes @ center[:, None]
        # Only differences matter, so the first class needs no slopes.
        slopes = slopes[1:] - slopes[0]
        # BLAS may skip a column of slope 0, and then not show its NaN or infinity.
        shows_gaps = len(self.kept) == self.moments.weight.shape[1] and slopes.any(axis=0).all()

        def score(block: Features) -> Floats:
            if near and (shows_gaps or not block.has_missing):
                values = block.unchecked if shows_gaps else block.some_columns(self.kept)
                scores = np.zeros((len(base), len(block)))
                scores[1:] = slopes @ (values if as_given else values - center[:, None])
                scores -= base
                if np.isfinite(scores.sum()):
                    return scores
            return np.asarray(self.log_likelihoods(block)[0] * weights[0])

        return score

    def densities(self, schema: Schema) -> Densities:
        if not len(self.kept):
            return []
        distributions = [MultivariateNormal(*each) for each in zip(*self.estimates, strict=True)]
        return [(schema.numeric[self.kept], distributions)]

    def fill_dependent(self, table: NDArray[Any], schema: Schema) -> None:
        pooled, kept, numeric = self.moments.pooled(), self.kept, schema.numeric
        rest = np.setdiff1d(np.arange(len(numeric)), kept)
        scatter = pooled.scatter[kept]
        slopes = np.linalg.solve(scatter[:, kept], scatter[:, rest])
        deviations = table[:, numeric[kept]].astype(float) - pooled.mean[kept]
        table[:, numeric[rest]] = pooled.mean[rest] + deviations @ slopes

    def prior(self, within: Floats, variances: Floats) -> CovariancePrior:
        """From the covariance within classes, and the overall variances."""
        floor = self.floor * variances
        return CovariancePrior(within, floor, self.kept_correlation, self.smoothing)

    def check(self) -> None:
        if len(self.kept):
            _ = self._mahalanobis

    def __add__(self, other: Self) -> Self:
        exact = self.exact and other.exact
        return dataclasses.replace(self, moments=self.moments + other.moments, exact=exact)

    def reindex_classes(self, order: Integers) -> Self:
        return dataclasses.replace(self, moments=self.moments.reindex_classes(order))

    @cached
    def kept(self) -> Integers:
        """The numeric columns that the normals cover."""
        if self.covariance in ("diagonal", "spherical"):
            return np.flatnonzero(self.moments.pooled().squares > 0)
        return informative(self.moments)

    @cached
    def estimates(self) -> tuple[Floats, Floats]:
        """Each class's mean and covariance."""
        kept, moments = self.kept, self.moments
        if len(kept) < moments.weight.shape[1]:
            moments = moments.of_columns(kept)
        pooled = moments.apart().pooled()
        total = self.moments.weight[:, 0].sum()
        within = moments.scatter.sum(axis=0) / total
        prior = self.prior(within, pooled.squares / total)
        if self.covariance == "shared":
            cov = np.broadcast_to(prior.shrunk(total * within, total), moments.scatter.shape)
        else:
            cov = prior.shrunk(moments.scatter, moments.weight[:, 0])
        if self.covariance in ("diagonal", "spherical"):
            cov = np.array(list(map(EM(self.covariance).restricted, cov)))
        return np.where(moments.weight > 0, moments.mean, pooled.mean), cov

    @cached
    def _mahalanobis(self) -> Mahalanobis:
        shared = self.covariance == "shared"
        means, cov = self.estimates
        try:
            return Mahalanobis(means, cov[0] if shared else cov)
        except SingularError as singular:
            code = None if shared else singular.index
            raise ZeroVarianceError(code, self.kept[singular.column]) from None


class _MissingDataEM:
    """EM for rows with missing cells, given the fit to the `complete` rows.

    A point is every class's mean, as an offset from `origin`, and then every class's covariance.
    """

    def __init__(self, rows: LabeledBatch, complete: DiscriminantLikelihood) -> None:
        self.rows, self.complete, self.prior = rows, complete.moments, complete.prior
        self.covariance, self.smoothing = complete.covariance, complete.smoothing
        self.x = rows.features.cut(np.s_[:]).columns
        self.counts = rows.counts
        self.weight = np.outer(self.counts, np.ones(len(self.x)))
        self.incomplete = np.flatnonzero(np.isnan(self.x).any(axis=0))

        alone = rows.moments()
        overall = alone.pooled()
        self.origin = np.where(alone.weight > 0, alone.mean, overall.mean)
        self.variance = np.nan_to_num(overall.scatter / overall.weight)
        self.varies = np.flatnonzero(self.variance)
        sd = np.sqrt(np.where(self.variance > 0, self.variance, 1))
        classes = len(self.counts)
        self.units = np.append(np.tile(sd, classes), np.tile(np.outer(sd, sd), (classes, 1)))

    def solved(self) -> Moments:
        """The expected moments at the maximum of the likelihood of the cells that are there."""
        independent = np.tile(np.diag(self.variance), (len(self.counts), 1))
        start = np.append(np.zeros(self.origin.size), independent)
        evaluations = 20 if self.smoothing else 1000
        found = anderson_accelerate(self._step, start, evaluations=evaluations, tolerance=1e-8)
        if found.value[0] == -np.inf or not (found.converged[0] or self.smoothing):
            raise FitError(
                "Too many cells are missing for a covariance per class. Use smoothing='auto' "
                "(in a command, --model auto)."
            )
        return self._expected(found.point[0])

    def _step(self, point: Floats) -> tuple[float, Floats, Floats] | None:
        try:
            found = self._expected(point)
        except ValueError:
            return None
        offset = np.where(self.weight > 0, found.origin - self.origin + found.offset, 0)
        cov = found.scatter / np.maximum(self.counts, 1e-300)[:, None, None]
        return 0.0, np.append(offset, cov), self.units

    def _expected(self, point: Floats) -> Moments:
        """The moments of all the rows, with each missing cell as the point's normals expect it."""
        rows, origin, varies = self.rows, self.origin, self.varies
        means = origin + point[: origin.size].reshape(origin.shape)
        cov = point[origin.size :].reshape(self.complete.scatter.shape)
        pooled = np.tensordot(self.counts / self.counts.sum(), cov, 1)
        square = np.ix_(varies, varies)
        sums, products = np.zeros_like(means), np.zeros_like(cov)
        for code in np.flatnonzero(self.counts):
            own = self._shrunk(cov[code], pooled, self.counts[code])
            normal = MultivariateNormal(means[code, varies], own[square])
            members = self.incomplete[rows.codes[self.incomplete] == code]
            _, summarize = normal._e_step(self.x[np.ix_(varies, members)])
            seen = summarize(rows.each[members]).moments
            shift = seen.origin - origin[code, varies] + seen.offset
            sums[code, varies] = seen.weight * shift
            products[code][square] = seen.scatter + np.outer(sums[code, varies], shift)
        weight = self.weight - self.complete.weight
        return self.complete + Moments.about(weight, origin, sums, products)

    def _shrunk(self, own: Floats, pooled: Floats, count: float) -> Floats:
        """The covariance by which a class's cells are filled in."""
        shared = self.covariance == "shared"
        own = pooled if shared else EM(self.covariance).restricted(own)
        # The ridge lets collinear columns be completed, and is no part of the estimate.
        ridge = np.diag(1e-13 * self.variance)
        return self.prior(pooled, self.variance).shrunk(count * own, count) + ridge

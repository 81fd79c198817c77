"""Three discriminant analyses, which the default classifier blends with naive Bayes.

- "lda": linear discriminant analysis, a normal per class with one covariance for all.
- "t_qda": quadratic discriminant analysis with a Student t per class.
- "mda": mixture discriminant analysis (Hastie and Tibshirani, 1996), with Student t components.

They are one likelihood because they share their statistics: the moments of clusters within each
class, which one pass gathers.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from likeliest._data.features import Features, Schema
from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.kmeans import clusters
from likeliest._numerics.mahalanobis import Mahalanobis
from likeliest._numerics.moments import Moments
from likeliest._numerics.runner import BLOCK_CELLS, add_blocks, row_blocks
from likeliest.classify.likelihoods.base import UNFITTED, ClassLikelihood, LabeledBatch
from likeliest.classify.likelihoods.encoder import FeatureEncoder
from likeliest.classify.likelihoods.gaussian import AsinhTransform
from likeliest.classify.shrinkage import KEPT_CORRELATION, CovariancePrior, covariance_strength

_TITLES = {"lda": "LDA", "t_qda": "Student-t QDA", "mda": "MDA"}
_DF = 8.0  # of every t
_FLOOR = 0.01  # added to variances, in units of each column's own
_CLUSTER_PSEUDO_COUNT = 1e-3
_MOST_COLUMNS = 400
_ROWS_PER_CLUSTER = 15
_FEWEST_IN_CLUSTER = 4  # distinct rows, so that a saved center is no one's record


@dataclass(frozen=True, eq=False)
class MixtureDiscriminantLikelihood(ClassLikelihood):
    """Cluster i belongs to class `owners[i]`, in ascending order, and every class has one."""

    terms: tuple[str, ...]
    encoder: FeatureEncoder
    owners: Integers = UNFITTED
    moments: Moments = UNFITTED
    absent: Floats = UNFITTED  # [cluster, column]: the weight of cells imputed as its center
    strengths: tuple[float, float] = UNFITTED  # prior sample sizes: of a class, and of a cluster
    df: float = _DF
    floor: float = _FLOOR
    kept_correlation: float = KEPT_CORRELATION
    pseudo_count: float = _CLUSTER_PSEUDO_COUNT
    centers: Floats = UNFITTED  # by which `fit` assigns rows to clusters

    _state_keys = (
        *("terms", "encoder", "owners", "moments", "absent"),
        *("strengths", "df", "floor", "kept_correlation", "pseudo_count"),
    )
    overlaps = True

    @classmethod
    def named(
        cls, names: Sequence[str], sample: LabeledBatch, transform: AsinhTransform
    ) -> Self | None:
        encoder = FeatureEncoder.of(sample, transform)
        return None if encoder is None else cls(tuple(names), encoder)

    def prepare(self, sample: LabeledBatch) -> Self:
        encoder = self.encoder.narrowed(sample, _MOST_COLUMNS)
        classes, size = len(sample.classes), len(encoder.shift)
        points, weights = encoder(sample.features).T, sample.each
        rng = np.random.default_rng(0)
        # A cluster's cost grows with the square of the columns, and its use shrinks.
        most = min(max(3, 32 // classes), 300_000 // size**2) if "mda" in self.terms else 1
        owners, centers = [], []
        for code in range(classes):
            own = sample.codes == code
            found = _centers(points[own], weights[own], most, rng)
            owners += [code] * len(found)
            centers += found
        return dataclasses.replace(
            self,
            encoder=encoder,
            owners=np.array(owners),
            centers=np.array(centers),
            strengths=(covariance_strength(size), size + 2.0),
        )

    def fit(self, rows: LabeledBatch) -> Self:
        owners, centers = self.owners, self.centers
        # A slight preference for earlier centers settles ties the same way in any units.
        offsets = -(centers * centers).sum(axis=1) / 2 - 1e-9 * np.arange(len(owners))

        def of_block(part: slice) -> Any:
            block = rows.cut(part)
            points = self.encoder(block.features).T
            lacking = np.zeros(centers.shape)
            absent = np.isnan(points)
            has_missing = absent.any()
            nearness = (np.where(absent, 0, points) if has_missing else points) @ centers.T
            nearness += offsets
            if has_missing:
                nearness += absent @ (centers * centers).T / 2
            np.putmask(nearness, block.codes[:, None] != owners, -np.inf)
            nearest = nearness.argmax(axis=1)
            if has_missing:
                points = np.where(absent, centers[nearest], points)
                lacking = ((nearest == np.arange(len(owners))[:, None]) * block.each) @ absent
            moments = Moments.of(points, nearest, len(owners), block.weights, True)
            return dataclasses.replace(self, moments=moments, absent=lacking)

        parts = row_blocks(len(rows.codes), sum(centers.shape), 16 * BLOCK_CELLS)
        with np.errstate(all="ignore"):
            fitted: Self = add_blocks(of_block, parts)
        return fitted

    def term_names(self, schema: Schema) -> list[str]:
        return [f"joint: {_TITLES[term]}" for term in self.terms]

    def log_likelihoods(self, block: Features) -> Floats:
        points = self.encoder(block)
        has_missing = bool(np.count_nonzero(np.isnan(points)))
        return self.terms_at(self.terms, *self._fitted[0].squared_distances(points, has_missing))

    def terms_at(
        self, terms: Sequence[str], logs: Floats, half_logdets: Real, size: Real
    ) -> Floats:
        """Some terms at squared distances of [component, ...], which become the `logs` in place."""
        classes = self.owners[-1] + 1
        log_shares = self._fitted[1].reshape(-1, *[1] * (logs.ndim - 1))
        # The normal and t log densities, less the constants that all classes share.
        logs[:classes] *= -0.5
        of_t = logs[classes:]
        of_t *= 1 / self.df
        of_t += 1
        np.log(of_t, out=of_t)  # quicker than log1p, and only the absolute error matters
        of_t *= -(self.df + size) / 2
        logs -= half_logdets
        by_name = {"lda": logs[:classes], "t_qda": logs[classes : 2 * classes]}
        if "mda" in terms:
            clustered = logs[2 * classes :] + log_shares
            top = np.maximum.reduceat(clustered, self._first_clusters)
            clustered = np.exp(clustered - top[self.owners], out=clustered)
            by_name["mda"] = top + np.log(np.add.reduceat(clustered, self._first_clusters))
        return np.array([by_name[term] for term in terms])

    def for_em(self) -> Self:
        return dataclasses.replace(self, terms=("lda",))

    def __add__(self, other: Self) -> Self:
        moments, absent = self.moments + other.moments, self.absent + other.absent
        return dataclasses.replace(self, moments=moments, absent=absent)

    @cached
    def _first_clusters(self) -> Integers:
        return self.owners.searchsorted(np.arange(self.owners[-1] + 1))

    @cached
    def _fitted(self) -> tuple[Mahalanobis, Floats]:
        """LDA's classes, QDA's classes and the clusters; and the clusters' log shares."""
        cells, size = self.moments, self.absent.shape[1]
        weight = cells.weight[:, 0]
        total = weight.sum()
        # Missing cells were imputed as the center, so the variance that they lack is added back.
        usual = cells.squares.sum(axis=0) / np.maximum(total - self.absent.sum(axis=0), 1)
        lacking = (self.absent * usual)[:, :, None] * np.eye(size)
        cells = dataclasses.replace(cells, scatter=cells.scatter + lacking)
        pooled = [vars(cells[self.owners == it].pooled()).values() for it in np.unique(self.owners)]
        classes = Moments(*map(np.array, zip(*pooled, strict=True)))

        def within(moments: Moments) -> Floats:
            """The overall variance counts as one row, in case there are no degrees of freedom."""
            df = max(total - len(moments.weight), 0)
            return np.asarray((moments.scatter.sum(axis=0) + np.eye(size)) / (df + 1))

        # The shared covariance is shrunk towards its diagonal, by a row for each column.
        shared = within(classes)
        shared = CovariancePrior(shared, 0, 0, size).shrunk(total * shared, total)
        shared += self.floor * np.eye(size)
        of_class = CovariancePrior(shared, 0, self.kept_correlation, self.strengths[0])
        of_cluster = CovariancePrior(
            within(cells), self.floor, self.kept_correlation, self.strengths[1]
        )
        matrices = [
            np.broadcast_to(shared, classes.scatter.shape),
            of_class.shrunk(classes.scatter, classes.weight[:, 0]),
            of_cluster.shrunk(cells.scatter, weight),
        ]
        centers = np.concatenate([classes.mean, classes.mean, cells.mean])
        weight = weight + self.pseudo_count
        shares = weight / np.bincount(self.owners, weight)[self.owners]
        return Mahalanobis(centers, np.concatenate(matrices)), np.log(shares)[:, None]


def _centers(x: Floats, weights: Floats, most: int, rng: np.random.Generator) -> list[Floats]:
    """The centers of one class's clusters, or its mean if it has rows for only one."""
    seen = ~np.isnan(x)
    mean = weights @ np.nan_to_num(x) / np.maximum(weights @ seen, 1e-300)
    count = min(len(x) // _ROWS_PER_CLUSTER, most)
    if count <= 1:
        return [mean]
    x = np.where(seen, x, mean)
    members = clusters(x, weights, count, rng, standardize=False) == np.arange(count)[:, None]
    members = members[members.sum(axis=1) >= _FEWEST_IN_CLUSTER] * weights
    return list(members @ x / members.sum(axis=1, keepdims=True))

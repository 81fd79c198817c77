"""Three joint views of the classes, which the default classifier blends with naive Bayes.

They are one normal shape for all classes, a Student t per class, and a mixture of t per class.
All come from one pass that gathers the moments of clusters within each class.
"""

import dataclasses
from dataclasses import dataclass
from typing import Self

import numpy as np

from likeliest._data.features import Features, Schema
from likeliest._numerics.arrays import Floats, Integers
from likeliest._numerics.caching import cached
from likeliest._numerics.kmeans import clusters
from likeliest._numerics.mahalanobis import Mahalanobis
from likeliest._numerics.mahalanobis_batch import MahalanobisBatch
from likeliest._numerics.moments import Moments
from likeliest._numerics.runner import BLOCK_CELLS, add_blocks, row_blocks
from likeliest._stored import Stored
from likeliest.classify.likelihoods.base import ClassLikelihood, LabeledBatch, Learner
from likeliest.classify.likelihoods.categorical import Levels
from likeliest.classify.likelihoods.discriminant import shrinkage_target, shrunk, usual_strength
from likeliest.classify.likelihoods.gaussian import AsinhTransform

_DF = 8  # the degrees of freedom of every t
_MOST_COLUMNS = 400
_FLOOR = 0.01  # added to variances, in units of each column's own
_ROWS_PER_CLUSTER = 15
_FEWEST_IN_CLUSTER = 4  # distinct rows, so that a saved centre is no one's record


@dataclass(frozen=True, eq=False)
class FeatureEncoder(Stored):
    """A row as a point: warped numbers, and then indicators of common categories, standardised."""

    warp: AsinhTransform
    levels: Levels | None
    indicated: Integers  # the slots of `levels` that get an indicator
    shift: Floats
    scale: Floats

    _state_keys = ("warp", "levels", "indicated", "shift", "scale")

    def __getitem__(self, kept: Integers) -> "FeatureEncoder":
        numbers = len(self.warp.columns)
        warp = self.warp[kept[kept < numbers]]
        indicated = self.indicated[kept[kept >= numbers] - numbers]
        return FeatureEncoder(warp, self.levels, indicated, self.shift[kept], self.scale[kept])

    def __call__(self, block: Features) -> Floats:
        points = self.warp(block)
        if self.levels is not None and len(self.indicated):
            owners = self.levels.starts.searchsorted(self.indicated, "right") - 1
            slots = self.levels.slots(block).T[owners]
            absent = slots == self.levels.starts[owners, None]
            indicators = np.where(absent, np.nan, slots == self.indicated[:, None])
            points = np.concatenate([points, indicators])
        return np.divide(points - self.shift[:, None], self.scale[:, None], order="C")


@dataclass(frozen=True, eq=False)
class Shapes(ClassLikelihood):
    """Cluster i belongs to class `owners[i]`, in ascending order, and every class has one."""

    embedding: FeatureEncoder
    owners: Integers
    moments: Moments
    absent: Floats  # [cluster, column]: the weight of the missing cells, which hold its centre

    _state_keys = ("embedding", "owners", "moments", "absent")

    def parts(self, schema: Schema) -> list[str]:
        return ["joint: shared shape", "joint: class shape", "joint: clusters"]

    def terms(self, block: Features) -> Floats:
        shapes, shares = self._fitted
        classes = self.owners[-1] + 1
        points = self.embedding(block)
        squared, half_logdets, size = shapes.measure(points, bool(np.isnan(points.sum())))
        logs = squared
        logs[:classes] *= -0.5
        heavy = np.log1p(squared[classes:] / _DF, out=logs[classes:])
        heavy *= -(_DF + size) / 2
        logs -= half_logdets
        terms = np.empty((3, classes, len(block)))
        each = logs[2 * classes :] + shares
        terms[:2] = logs[: 2 * classes].reshape(2, classes, -1)
        for code, own in enumerate(np.split(each, np.flatnonzero(np.diff(self.owners)) + 1)):
            top = own.max(axis=0)
            terms[2, code] = top + np.log(np.exp(own - top).sum(axis=0))
        return terms

    def __add__(self, other: Self) -> Self:
        moments, absent = self.moments + other.moments, self.absent + other.absent
        return dataclasses.replace(self, moments=moments, absent=absent)

    @cached
    def _fitted(self) -> tuple[MahalanobisBatch, Floats]:
        """The ellipsoids of the three views, and each cluster's log share of its class."""
        cells, size = self.moments, self.absent.shape[1]
        weight = cells.weight[:, 0]
        floor = np.full(size, _FLOOR)
        total = weight.sum()
        # Missing cells were put at the centre, so the spread that they lack is given back.
        usual = cells.squares.sum(axis=0) / np.maximum(total - self.absent.sum(axis=0), 1)
        lacking = (self.absent * usual)[:, :, None] * np.eye(size)
        cells = dataclasses.replace(cells, scatter=cells.scatter + lacking)
        classes = _pooled_by_class(cells, self.owners)

        def within(moments: Moments) -> Floats:
            """With one imaginary row of the overall spread, for want of rows to spare."""
            spare = max(total - len(moments.weight), 0)
            return np.asarray((moments.scatter.sum(axis=0) + np.eye(size)) / (spare + 1))

        shared = within(classes)
        doubt = size / (size + total)
        shared = (1 - doubt) * shared + np.diag(doubt * shared.diagonal() + floor)
        own = shrunk(classes, shrinkage_target(shared, 0 * floor), usual_strength(size))
        clustered = shrunk(cells, shrinkage_target(within(cells), floor), size + 2)
        members = [
            *map(Mahalanobis(classes.mean[0], shared).moved, classes.mean),
            *map(Mahalanobis, classes.mean, own),
            *map(Mahalanobis, cells.mean, clustered),
        ]
        shares = (weight + 1e-3) / np.bincount(self.owners, weight + 1e-3)[self.owners]
        return MahalanobisBatch(members), np.log(shares)[:, None]


@dataclass(frozen=True, eq=False)
class ShapesLearner(Learner):
    """Learns `Shapes`, once `prepared` has placed the clusters."""

    embedding: FeatureEncoder
    owners: Integers | None = None
    centres: Floats | None = None

    def prepared(self, rows: LabeledBatch) -> "ShapesLearner":
        embedding = self._narrowed(rows)
        classes = len(rows.classes)
        points = embedding(rows.features).T
        weights = rows.each
        rng = np.random.default_rng(0)
        # A cluster's cost grows with the square of the columns, and its use shrinks.
        most = min(max(3, 32 // classes), 300_000 // points.shape[1] ** 2)
        owners, centres = [], []
        for code in range(classes):
            own = rows.codes == code
            found = _centres(points[own], weights[own], most, rng)
            owners += [code] * len(found)
            centres += found
        return ShapesLearner(embedding, np.array(owners), np.array(centres))

    def learn(self, rows: LabeledBatch) -> ClassLikelihood:
        owners, centres = self.owners, self.centres
        assert owners is not None
        assert centres is not None
        # A hair's preference for earlier centres settles ties the same way in any units.
        nearness = -(centres * centres).sum(axis=1) / 2 - 1e-9 * np.arange(len(owners))

        def of_block(part: slice) -> Shapes:
            block = rows.cut(part)
            points = self.embedding(block.features).T
            lacking = np.zeros(centres.shape)
            absent = np.isnan(points)
            has_missing = absent.any()
            merit = (np.where(absent, 0, points) if has_missing else points) @ centres.T + nearness
            if has_missing:
                merit += absent @ (centres * centres).T / 2
            np.putmask(merit, block.codes[:, None] != owners, -np.inf)
            nearest = merit.argmax(axis=1)
            if has_missing:
                points = np.where(absent, centres[nearest], points)
                lacking = ((nearest == np.arange(len(owners))[:, None]) * block.each) @ absent
            moments = Moments.of(points, nearest, len(owners), block.weights, True)
            return Shapes(self.embedding, owners, moments, lacking)

        parts = row_blocks(len(rows.codes), sum(centres.shape), 16 * BLOCK_CELLS)
        with np.errstate(all="ignore"):
            return add_blocks(of_block, parts)

    def _narrowed(self, rows: LabeledBatch) -> FeatureEncoder:
        """The embedding, or if it is too wide its columns whose class means differ most."""
        width = len(self.embedding.shift)
        if width <= _MOST_COLUMNS:
            return self.embedding
        moments = rows.moments_of(self.embedding, width)
        between = (moments.pooled().squares - moments.squares.sum(axis=0)).round(6)
        return self.embedding[np.sort(np.argsort(-between, kind="stable")[:_MOST_COLUMNS])]


def _centres(x: Floats, weights: Floats, most: int, rng: np.random.Generator) -> list[Floats]:
    """The centres of one class's clusters, or its mean if it has rows for only one."""
    seen = ~np.isnan(x)
    mean = weights @ np.nan_to_num(x) / np.maximum(weights @ seen, 1e-300)
    count = min(len(x) // _ROWS_PER_CLUSTER, most)
    if count <= 1:
        return [mean]
    x = np.where(seen, x, mean)
    members = clusters(x, weights, count, rng, standardize=False) == np.arange(count)[:, None]
    members = members[members.sum(axis=1) >= _FEWEST_IN_CLUSTER] * weights
    return list(members @ x / members.sum(axis=1, keepdims=True))


def _pooled_by_class(cells: Moments, owners: Integers) -> Moments:
    """The moments of the classes, from those of their clusters."""
    pooled = [cells[owners == code].pooled() for code in range(owners[-1] + 1)]
    by_field = zip(*(vars(each).values() for each in pooled), strict=True)
    return Moments(*map(np.array, by_field))

"""Independent normal columns, transformed first where that suits them better."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from likeliest._data.features import Features, Schema
from likeliest._numerics.arrays import Floats, Integers, Mask, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.moments import Moments
from likeliest._numerics.special import LOG_ROOT_2PI
from likeliest._stored import Stored
from likeliest.classify.likelihoods.base import (
    UNFITTED,
    ClassLikelihood,
    Densities,
    LabeledBatch,
    ZeroVarianceError,
    column_names,
    observed_in,
)
from likeliest.classify.shrinkage import MEAN_SHARE, VARIANCE_FLOOR, shrunk_normals
from likeliest.distributions.families.categorical import Categorical
from likeliest.distributions.families.johnson_su import JohnsonSU
from likeliest.distributions.families.normal import Normal

_FAR_OUT = -1e5  # a score so low that rounding blurs the differences between classes


@dataclass(frozen=True, eq=False)
class AsinhTransform(Stored):
    """Some numeric columns, each as asinh((x - center) / width), or as it is if its width is 0."""

    columns: Integers
    center: Floats
    width: Floats
    limits: Floats | None = None  # [low or high, column]: a value beyond counts as at the limit
    # Only in models of 0.1.0: what a value counts as from `outlier_reach` beyond the limits.
    outlier_values: Floats | None = None
    outlier_reach: Floats | None = None

    _state_keys = ("columns", "center", "width", "limits", "outlier_values", "outlier_reach")

    @classmethod
    def none(cls, columns: Integers) -> Self:
        """The columns as they are."""
        return cls(columns, np.zeros(len(columns)), np.zeros(len(columns)))

    def __call__(self, block: Features) -> Floats:
        values = block.some_columns(self.columns)
        if self.limits is not None:
            values = self._within_limits(values, self.limits[:, :, None])
        places, center, width = self._transformed
        if len(places):
            values = values.copy()
            values[places] = np.arcsinh((values.take(places, 0) - center) / width)
        return values

    def __getitem__(self, some: Mask | Integers) -> "AsinhTransform":
        limits = None if self.limits is None else self.limits[:, some]
        return AsinhTransform(self.columns[some], self.center[some], self.width[some], limits)

    def log_jacobian(self, block: Features) -> Floats:
        """Each row's log Jacobian."""
        places, center, width = self._transformed
        stretch = np.hypot(width, block.some_columns(self.columns)[places] - center)
        total: Floats = -np.nansum(np.log(stretch), axis=0)
        return total

    def _within_limits(self, values: Floats, limits: Floats) -> Floats:
        clipped: Floats = np.minimum(np.maximum(values, limits[0]), limits[1])
        if self.outlier_values is not None and self.outlier_reach is not None:
            beyond, reach = values - clipped, self.outlier_reach[:, None]
            np.copyto(clipped, self.outlier_values[0, :, None], where=beyond < -reach)
            np.copyto(clipped, self.outlier_values[1, :, None], where=beyond > reach)
        return clipped

    @cached
    def _transformed(self) -> tuple[Integers, Floats, Floats]:
        """The places, centers and widths of the columns that have a width."""
        places = np.flatnonzero(self.width)
        return places, self.center[places, None], self.width[places, None]


@dataclass(frozen=True, eq=False)
class GaussianLikelihood(ClassLikelihood):
    """A column that is constant over all classes says nothing, and is passed over."""

    transform: AsinhTransform
    smoothing: float
    moments: Moments = UNFITTED
    mean_share: float = MEAN_SHARE
    floor: float = VARIANCE_FLOOR

    _state_keys = ("transform", "smoothing", "moments", "mean_share", "floor")

    def fit(self, rows: LabeledBatch) -> Self:
        transform, width = self.transform, len(self.transform.columns)
        as_given = transform.limits is None and not transform.width.any()
        whole = as_given and width == rows.features.numbers.shape[1]
        moments = rows.moments() if whole else rows.moments_of(transform, width)
        return dataclasses.replace(self, moments=moments)

    def term_names(self, schema: Schema) -> list[str]:
        return column_names(schema, schema.numeric[self.transform.columns])

    def log_likelihoods(self, block: Features) -> Floats:
        mean, variance, varies = self._fitted
        z = (self.transform(block)[:, None] - mean.T[:, :, None]) / np.sqrt(variance.T)[:, :, None]
        terms = z * z * -0.5 - (np.log(variance.T) / 2 + LOG_ROOT_2PI)[:, :, None]
        terms[~varies] = 0
        return np.where(np.isnan(terms), 0.0, terms) if block.has_missing else terms

    def n_observed(self, block: Features) -> tuple[Real, int]:
        return observed_in(block, self.transform.columns[self._fitted[2]])

    def log_normalizer(self, block: Features) -> Real:
        return self.transform.log_jacobian(block)

    def scorer(self, weights: Floats) -> Callable[[Features], Floats]:
        return _Quadratic(self.transform, weights, *self._fitted).score

    def densities(self, schema: Schema) -> Densities:
        (mean, variance, varies), transform = self._fitted, self.transform

        def one(j: int, loc: float, sd: float) -> Real:
            if transform.width[j]:
                return JohnsonSU(transform.center[j], transform.width[j], loc, sd)
            return Normal(loc, sd) if varies[j] else Categorical({float(loc): 1.0})

        found: Densities = []
        for j, column in enumerate(transform.columns):
            by_class = zip(mean[:, j], np.sqrt(variance[:, j]), strict=True)
            found.append((schema.numeric[[column]], [one(j, loc, sd) for loc, sd in by_class]))
        return found

    def check(self) -> None:
        _ = self._fitted

    def __add__(self, other: Self) -> Self:
        return dataclasses.replace(self, moments=self.moments + other.moments)

    def reindex_classes(self, order: Integers) -> Self:
        return dataclasses.replace(self, moments=self.moments.reindex_classes(order))

    @cached
    def _fitted(self) -> tuple[Floats, Floats, Mask]:
        """The means and variances as [class, column], and which columns vary."""
        mean, variance = shrunk_normals(self.moments, self.smoothing, self.mean_share, self.floor)
        varies = self.moments.pooled().squares > 0
        no_spread = np.argwhere((variance == 0) & varies)
        if len(no_spread):
            code, j = no_spread[0]
            raise ZeroVarianceError(code, self.transform.columns[j])
        return mean, np.where(varies, variance, 1), varies


class _Quadratic:
    """The weighted sum of normal log densities is a quadratic, and so two matrix products."""

    def __init__(
        self,
        transform: AsinhTransform,
        weights: Floats,
        mean: Floats,
        variance: Floats,
        varies: Mask,
    ) -> None:
        precision = weights * varies / variance
        center = np.take_along_axis(mean, precision.argmax(axis=0)[None], axis=0)[0]
        # Values this near 0, for their spread, lose no more than 1e-12 by staying as they are.
        self.as_given = (precision * mean * mean).max() < 2500
        self.center = 0 * center if self.as_given else center
        self.transform, self.mean = transform, mean
        gap = mean - self.center

        # Expanding the square would cancel in a column whose classes are very far apart.
        self.distant = np.flatnonzero((precision * gap * gap).max(axis=0) > 1e6)
        self.distant_square = precision[:, self.distant, None] / -2
        precision[:, self.distant] = 0

        self.square = precision / -2
        self.linear = precision * gap
        self.constants = -(precision * gap * gap + weights * varies * np.log(variance)) / 2
        self.constant = self.constants.sum(axis=1, keepdims=True)

    def score(self, block: Features) -> Floats:
        """The sum as [class, row], up to a constant per row."""
        values = self.transform(block)
        deviations = values if self.as_given else values - self.center[:, None]
        base = self.constant
        if block.has_missing:
            absent = np.isnan(deviations)
            deviations = np.where(absent, 0, deviations)
            base = self.constants @ ~absent
        scores: Floats = self.linear @ deviations
        scores += base
        squares = self.square @ np.square(deviations)
        if squares.min() < _FAR_OUT:
            for row in np.flatnonzero((scores + squares).max(axis=0) < _FAR_OUT):
                best = (scores + squares)[:, row].argmax()
                squares[:, row] = self._against(best, values[:, row])
                scores[:, row] = base[:, row if block.has_missing else 0]
        scores += squares
        if len(self.distant):
            squared = (values[self.distant] - self.mean[:, self.distant, None]) ** 2
            squared *= self.distant_square
            scores += np.nansum(squared, axis=1)
        return scores

    def _against(self, best: np.intp, values: Floats) -> Floats:
        """One row's linear and square terms, less those of its best class.

        Far out, a column that is alike in the leading classes must cancel exactly.
        """
        far = np.nan_to_num(values - self.center)
        square, linear = self.square - self.square[best], self.linear - self.linear[best]
        return np.asarray(square @ far**2 + linear @ far)

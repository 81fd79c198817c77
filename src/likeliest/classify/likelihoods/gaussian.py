"""Independent normal columns, warped first where that suits them better."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from likeliest._data.features import Features, Schema
from likeliest._numerics.arrays import Floats, Integers, Mask, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.moments import Moments, times
from likeliest._numerics.special import LOG_ROOT_2PI
from likeliest._stored import Stored
from likeliest.classify.likelihoods.base import (
    ClassLikelihood,
    Densities,
    LabeledBatch,
    Learner,
    ZeroVarianceError,
    cells_in,
    column_names,
)
from likeliest.distributions.families.categorical import Categorical
from likeliest.distributions.families.johnson_su import JohnsonSU
from likeliest.distributions.families.normal import Normal

_WILD = 3  # times the width of a column's range
_FAR_OUT = -1e5  # a score so low that rounding blurs the differences between classes


@dataclass(frozen=True, eq=False)
class AsinhTransform(Stored):
    """Some numeric columns, each as asinh((x - centre) / width), or as it is if its width is 0."""

    columns: Integers
    centre: Floats
    width: Floats
    limits: Floats | None = None  # [low or high, column]: a value beyond counts as at the limit
    tame: Floats | None = None  # likewise: what a value counts as if it is wildly far beyond

    _state_keys = ("columns", "centre", "width", "limits", "tame")

    @classmethod
    def none(cls, columns: Integers) -> Self:
        """The columns as they are."""
        return cls(columns, np.zeros(len(columns)), np.zeros(len(columns)))

    def __call__(self, block: Features) -> Floats:
        values = block.some_columns(self.columns)
        if self.limits is not None:
            values = self._within_limits(values, self.limits[:, :, None])
        bent = self._bent
        if not len(bent):
            return values
        values = values.copy()
        values[bent] = np.arcsinh(self._relative(values))
        return values

    def __getitem__(self, some: Mask | Integers) -> "AsinhTransform":
        ends = (None if each is None else each[:, some] for each in (self.limits, self.tame))
        return AsinhTransform(self.columns[some], self.centre[some], self.width[some], *ends)

    def log_slopes(self, block: Features) -> Floats:
        """Each row's log Jacobian."""
        stretch = np.hypot(1, self._relative(block.some_columns(self.columns)))
        total: Floats = -np.nansum(np.log(stretch * self.width[self._bent, None]), axis=0)
        return total

    def _within_limits(self, values: Floats, limits: Floats) -> Floats:
        clipped: Floats = np.minimum(np.maximum(values, limits[0]), limits[1])
        if self.tame is None:
            return clipped
        beyond = values - clipped
        if not beyond.any():
            return clipped
        # So far out, a value may be a code such as -999, and the rim's evidence is too strong.
        reach = _WILD * (limits[1] - limits[0])
        np.copyto(clipped, self.tame[0, :, None], where=beyond < -reach)
        np.copyto(clipped, self.tame[1, :, None], where=beyond > reach)
        return clipped

    @cached
    def _bent(self) -> Integers:
        return np.flatnonzero(self.width)

    def _relative(self, values: Floats) -> Floats:
        return (values[self._bent] - self.centre[self._bent, None]) / self.width[self._bent, None]


def smoothed(moments: Moments, strength: float) -> tuple[Floats, Floats]:
    """Class means and variances, with `strength` imaginary pooled rows in each class."""
    pooled, weight = moments.pooled(), moments.weight
    seen = np.maximum(pooled.weight, 1e-300)
    # Mostly the spread within classes: that between them would blur classes that lie far apart.
    # Where there is little to go by, as with one row a class, the overall spread stands in.
    overall = pooled.squares / seen
    spare = np.maximum(seen - (weight > 0).sum(axis=0), 0)
    typical = (moments.squares.sum(axis=0) + overall) / (spare + 1) + 1e-3 * overall
    empty, doubt = weight == 0, strength / 20
    mean = np.where(empty, pooled.mean, moments.mean)
    mean = mean + (pooled.mean - mean) * (doubt / (weight + doubt + empty))
    variance = (moments.squares + strength * typical) / (weight + strength + empty)
    return mean, np.where(empty, pooled.squares / seen, variance)


@dataclass(frozen=True, eq=False)
class GaussianLikelihood(ClassLikelihood):
    """A column that is constant over all classes says nothing, and is passed over."""

    warp: AsinhTransform
    smoothing: float
    moments: Moments

    _state_keys = ("warp", "smoothing", "moments")

    def parts(self, schema: Schema) -> list[str]:
        return column_names(schema, schema.numeric[self.warp.columns])

    def terms(self, block: Features) -> Floats:
        mean, variance, varies = self._fitted
        z = (self.warp(block)[:, None] - mean.T[:, :, None]) / np.sqrt(variance.T)[:, :, None]
        terms = z * z * -0.5 - (np.log(variance.T) / 2 + LOG_ROOT_2PI)[:, :, None]
        terms[~varies] = 0
        return np.where(np.isnan(terms), 0.0, terms) if block.has_missing else terms

    def cells(self, block: Features) -> tuple[Real, int]:
        return cells_in(block, self.warp.columns[self._fitted[2]])

    def common(self, block: Features) -> Real:
        return self.warp.log_slopes(block)

    def scorer(self, weights: Floats) -> Callable[[Features], Floats]:
        return _Quadratic(self.warp, weights, *self._fitted).score

    def densities(self, schema: Schema) -> Densities:
        (mean, variance, varies), warp = self._fitted, self.warp

        def one(j: int, loc: float, sd: float) -> Real:
            if warp.width[j]:
                return JohnsonSU(warp.centre[j], warp.width[j], loc, sd)
            return Normal(loc, sd) if varies[j] else Categorical({float(loc): 1.0})

        found: Densities = []
        for j, column in enumerate(warp.columns):
            by_class = zip(mean[:, j], np.sqrt(variance[:, j]), strict=True)
            found.append((schema.numeric[[column]], [one(j, loc, sd) for loc, sd in by_class]))
        return found

    def check(self) -> None:
        _ = self._fitted

    def __add__(self, other: Self) -> Self:
        return dataclasses.replace(self, moments=self.moments + other.moments)

    def placed(self, order: Integers) -> Self:
        return dataclasses.replace(self, moments=self.moments.placed(order))

    @cached
    def _fitted(self) -> tuple[Floats, Floats, Mask]:
        """The means and variances as [class, column], and which columns vary."""
        mean, variance = smoothed(self.moments, self.smoothing)
        varies = self.moments.pooled().squares > 0
        no_spread = np.argwhere((variance == 0) & varies)
        if len(no_spread):
            code, j = no_spread[0]
            raise ZeroVarianceError(code, self.warp.columns[j])
        return mean, np.where(varies, variance, 1), varies


class _Quadratic:
    """The weighted sum of normal log densities is a quadratic, and so two matrix products."""

    def __init__(
        self, warp: AsinhTransform, weights: Floats, mean: Floats, variance: Floats, varies: Mask
    ) -> None:
        precision = weights * varies / variance
        centre = np.take_along_axis(mean, precision.argmax(axis=0)[None], axis=0)[0]
        # Values this near 0, for their spread, lose no more than 1e-12 by staying as they are.
        self.as_given = (precision * mean * mean).max() < 2500
        self.centre = 0 * centre if self.as_given else centre
        self.warp, self.mean = warp, mean
        gap = mean - self.centre

        # Expanding the square would cancel in a column whose classes are very far apart.
        self.distant = np.flatnonzero((precision * gap * gap).max(axis=0) > 1e6)
        self.distant_square = precision[:, self.distant, None] / -2
        precision[:, self.distant] = 0

        self.square = precision / -2
        self.linear = precision * gap
        self.constants = -(precision * gap * gap + weights * varies * np.log(variance)) / 2
        self.constant = self.constants.sum(axis=1, keepdims=True)

    def score(self, block: Features) -> Floats:
        """The sum as [class, row], give or take a constant per row."""
        values = self.warp(block)
        deviations = values if self.as_given else values - self.centre[:, None]
        base = self.constant
        if block.has_missing:
            absent = np.isnan(deviations)
            deviations = np.where(absent, 0, deviations)
            base = self.constants @ ~absent
        scores: Floats = times(self.linear, deviations) + base
        squares = times(self.square, np.square(deviations))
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
        far = np.nan_to_num(values - self.centre)
        square, linear = self.square - self.square[best], self.linear - self.linear[best]
        return np.asarray(square @ far**2 + linear @ far)


@dataclass(frozen=True, eq=False)
class NormalColumnsLearner(Learner):
    """Learns `GaussianLikelihood`."""

    warp: AsinhTransform
    smoothing: float

    def learn(self, rows: LabeledBatch) -> ClassLikelihood:
        warp, width = self.warp, len(self.warp.columns)
        as_given = warp.limits is None and not warp.width.any()
        whole = as_given and width == rows.features.numbers.shape[1]
        moments = rows.moments() if whole else rows.moments_of(warp, width)
        return GaussianLikelihood(warp, self.smoothing, moments)

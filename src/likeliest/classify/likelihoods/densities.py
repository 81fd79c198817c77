"""Any distribution per class, on one column or on several: given, or fitted by `fit`."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from likeliest._data.features import Features, Schema
from likeliest._numerics.arrays import Floats, Integers, Mask, Real, rows_at
from likeliest._numerics.caching import cached
from likeliest._numerics.moments import Moments
from likeliest.classify.likelihoods.base import (
    ClassLikelihood,
    Densities,
    LabeledBatch,
    Learner,
    cells_in,
    column_names,
)
from likeliest.classify.likelihoods.discriminant import JointNormalLearner, usual_strength
from likeliest.distributions.catalogue import family_named
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.mixture import Mixture
from likeliest.distributions.normal_inverse_wishart import NormalInverseWishart
from likeliest.distributions.summary import SufficientStatistics
from likeliest.errors import FitError
from likeliest.fitting.dispatch import fit
from likeliest.fitting.specs import KernelSpec, leading_family

BY_THE_MEAN = ("poisson", "geometric", "exponential")


@dataclass(frozen=True, eq=False)
class ClassDensities(ClassLikelihood):
    """One distribution per class, all of the same numeric columns."""

    columns: Integers
    members: Sequence[Any]

    _state_keys = ("columns", "members")

    def parts(self, schema: Schema) -> list[str]:
        if len(self.columns) == 1:
            return column_names(schema, schema.numeric[self.columns])
        return ["numeric columns"]

    def terms(self, block: Features) -> Floats:
        if not len(self.columns):
            return np.zeros((1, len(self.members), len(block)))
        x = block.some_columns(self.columns)
        logs = np.array([np.ravel(member.logpdf(x.T)) for member in self.members])
        # NaN is a missing value, or a row with gaps that its distribution cannot integrate out.
        return np.where(np.isnan(logs).any(axis=0), 0.0, logs)[None]

    def cells(self, block: Features) -> tuple[Real, int]:
        return cells_in(block, self.columns)

    def densities(self, schema: Schema) -> Densities:
        return [(schema.numeric[self.columns], self.members)] if len(self.columns) else []


@dataclass(frozen=True, eq=False)
class ColumnLearner(Learner):
    """Fits one column in each class. Smoothing mixes in that many rows' worth of the pooled fit."""

    column: int
    family: Any
    smoothing: float

    adds = False

    def learn(self, rows: LabeledBatch) -> ClassLikelihood:
        x = rows.features.columns[self.column]
        columns = np.array([self.column])
        name = column_names(rows.features.schema, rows.features.schema.numeric[columns])[0]
        fitted = partial(fit, name, self.family, weights=rows.weights, table={name: x})
        if np.fmin.reduce(x) == np.fmax.reduce(x) or np.isnan(x).all():
            return ClassDensities(columns[:0], [None] * len(rows.classes))
        pooled = fitted().distribution if self.smoothing else None
        fits = fit(name, self.family, by=rows.codes, **fitted.keywords)
        members = []
        for code, label in enumerate(rows.classes.tolist()):
            if code in fits and pooled is not None:
                share = self.smoothing / (self.smoothing + fits[code].n)
                members.append(Mixture([fits[code].distribution, pooled], [1 - share, share]))
            elif code in fits:
                members.append(fits[code].distribution)
            elif pooled is not None or code not in fits.failures:
                members.append(pooled or fitted().distribution)
            else:
                raise FitError(
                    f"Class {label!r} has no fit in column {name!r}: {fits.failures[code]} Or use "
                    "smoothing='auto'."
                )
        return ClassDensities(columns, members)


@dataclass(frozen=True, eq=False)
class JointLearner(Learner):
    """Fits all numeric columns together in each class. Smoothing is a prior on each covariance."""

    density: Any
    smoothing: float

    adds = False

    def learn(self, rows: LabeledBatch) -> ClassLikelihood:
        width = rows.features.numbers.shape[1]
        normal = JointNormalLearner("full", usual_strength(width)).learn(rows)
        x = rows.features.columns[normal.kept].T
        if not len(normal.kept):
            return ClassDensities(normal.kept, [None] * len(rows.classes))
        members = []
        for code, (mean, cov) in enumerate(zip(*normal.estimates, strict=True)):
            own = rows.codes == code
            try:
                members.append(self._fit(x[own], rows_at(rows.weights, own), mean, cov))
            except FitError as problem:
                if not self.smoothing and own.any():
                    raise FitError(
                        f"Class {rows.classes.tolist()[code]!r} has no fit. {problem} Or use "
                        "smoothing='auto'."
                    ) from None
                members.append(MultivariateNormal(mean, cov))
        return ClassDensities(normal.kept, members)

    def _fit(self, x: Floats, weights: Floats | None, mean: Floats, cov: Floats) -> Any:
        density, prior, size = self.density, None, len(mean)
        if self.smoothing and isinstance(density, KernelSpec) and density.bandwidth == "scott":
            rows = max(len(x) if weights is None else weights.sum(), 1)
            # Scott's rule, from the smoothed covariance.
            widths = np.sqrt(cov.diagonal()) * rows ** (-1 / (size + 4))
            density = dataclasses.replace(density, bandwidth=widths[0] if size == 1 else widths)
        elif self.smoothing and hasattr(leading_family(density), "_roles"):
            components = max(map(len, getattr(density, "candidates", [[density]])))
            strength = size + self.smoothing
            # Each component is expected to fill its share of the class's volume.
            scatter = cov * strength / components ** (2 / size)
            prior = NormalInverseWishart(mean, 0.01, strength, scatter)
        return fit(x, density, weights=weights, prior=prior).distribution


@dataclass(frozen=True, eq=False)
class OneParameterLikelihood(ClassLikelihood):
    """Columns of a family that the mean alone determines, so that their experts add."""

    family: str
    columns: Integers
    smoothing: float
    moments: Moments

    _state_keys = ("family", "columns", "smoothing", "moments")

    def parts(self, schema: Schema) -> list[str]:
        return column_names(schema, schema.numeric[self.columns])

    def terms(self, block: Features) -> Floats:
        x = _checked(block, self.columns, self.family)
        shape = (*self.moments.weight.T.shape, len(block))
        logs = self._members.log_density(x[:, None]) + np.zeros(shape)
        return np.where(np.isnan(x[:, None]) | self._silent[:, None, None], 0.0, logs)

    def cells(self, block: Features) -> tuple[Real, int]:
        return cells_in(block, self.columns)

    def densities(self, schema: Schema) -> Densities:
        ((name, values),) = self._members.params.items()
        found: Densities = []
        for column, by_class in zip(self.columns, values[:, :, 0], strict=True):
            members = [self._members._unchecked({name: value}) for value in by_class]
            found.append((schema.numeric[[column]], members))
        return found

    def __add__(self, other: Self) -> Self:
        return dataclasses.replace(self, moments=self.moments + other.moments)

    def placed(self, order: Integers) -> Self:
        return dataclasses.replace(self, moments=self.moments.placed(order))

    @cached
    def _silent(self) -> Mask:
        """The columns that are constant over all classes."""
        return np.asarray(self.moments.pooled().squares == 0)

    @cached
    def _members(self) -> Any:
        """One distribution, with parameters as [column, class, 1]."""
        weight, pooled = self.moments.weight, self.moments.pooled().mean
        extra = np.where(weight > 0, self.smoothing, 1)
        mean = ((weight * self.moments.mean + extra * pooled) / (weight + extra)).T[:, :, None]
        family = family_named(self.family)
        return family._unchecked(family.estimate(SufficientStatistics(weight, 0, np.inf, mean), {}))


@dataclass(frozen=True, eq=False)
class MeanColumnsLearner(Learner):
    """Learns `OneParameterLikelihood`."""

    family: str
    columns: Integers
    smoothing: float

    def learn(self, rows: LabeledBatch) -> ClassLikelihood:
        values = partial(_checked, columns=self.columns, family=self.family)
        moments = rows.moments_of(values, len(self.columns))
        return OneParameterLikelihood(self.family, self.columns, self.smoothing, moments)


def _checked(block: Features, columns: Integers, family: str) -> Floats:
    x = block.some_columns(columns)
    support = family_named(family).support
    outside = ~support.contains(x) & ~np.isnan(x)
    block.refuse(outside, x, f"{family} needs values that are {support}", columns)
    return x

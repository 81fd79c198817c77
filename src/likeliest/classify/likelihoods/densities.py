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
    UNFITTED,
    ClassLikelihood,
    Densities,
    LabeledBatch,
    column_names,
    observed_in,
)
from likeliest.classify.likelihoods.discriminant import DiscriminantLikelihood
from likeliest.classify.shrinkage import covariance_strength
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
    distributions: Sequence[Any] = UNFITTED
    density: Any = None  # what to fit. This and the next two serve only `fit`
    smoothing: float = 0.0
    multivariate: bool = False

    _state_keys = ("columns", "distributions")
    additive = False

    def fit(self, rows: LabeledBatch) -> Self:
        columns, fitted = self._fit_joint(rows) if self.multivariate else self._fit_column(rows)
        return type(self)(columns, fitted)

    def term_names(self, schema: Schema) -> list[str]:
        if len(self.columns) == 1:
            return column_names(schema, schema.numeric[self.columns])
        return ["numeric columns"]

    def log_likelihoods(self, block: Features) -> Floats:
        if not len(self.columns):
            return np.zeros((1, len(self.distributions), len(block)))
        x = block.some_columns(self.columns)
        logs = np.array([np.ravel(distribution.logpdf(x.T)) for distribution in self.distributions])
        # NaN is a missing value, or a row with gaps that its distribution cannot integrate out.
        return np.where(np.isnan(logs).any(axis=0), 0.0, logs)[None]

    def n_observed(self, block: Features) -> tuple[Real, int]:
        return observed_in(block, self.columns)

    def densities(self, schema: Schema) -> Densities:
        return [(schema.numeric[self.columns], self.distributions)] if len(self.columns) else []

    def _fit_column(self, rows: LabeledBatch) -> tuple[Integers, Sequence[Any]]:
        """Smoothing mixes in that many rows' worth of the fit to all classes."""
        x = rows.features.columns[self.columns[0]]
        columns = self.columns
        name = column_names(rows.features.schema, rows.features.schema.numeric[columns])[0]
        fitted = partial(fit, name, self.density, weights=rows.weights, table={name: x})
        if np.fmin.reduce(x) == np.fmax.reduce(x) or np.isnan(x).all():
            return columns[:0], [None] * len(rows.classes)
        pooled = fitted().distribution if self.smoothing else None
        fits = fit(name, self.density, by=rows.codes, **fitted.keywords)
        distributions = []
        for code, label in enumerate(rows.classes.tolist()):
            if code in fits and pooled is not None:
                share = self.smoothing / (self.smoothing + fits[code].n)
                distributions.append(Mixture([fits[code].distribution, pooled], [1 - share, share]))
            elif code in fits:
                distributions.append(fits[code].distribution)
            elif pooled is not None or code not in fits.failures:
                distributions.append(pooled or fitted().distribution)
            else:
                raise FitError(
                    f"Class {label!r} has no fit in column {name!r}: {fits.failures[code]} Or use "
                    "smoothing='auto'."
                )
        return columns, distributions

    def _fit_joint(self, rows: LabeledBatch) -> tuple[Integers, Sequence[Any]]:
        """Smoothing is a prior on each covariance. Columns that follow from others are left out."""
        width = rows.features.numbers.shape[1]
        normal = DiscriminantLikelihood("full", covariance_strength(width)).fit(rows)
        x = rows.features.columns[normal.kept].T
        if not len(normal.kept):
            return normal.kept, [None] * len(rows.classes)
        distributions = []
        for code, (mean, cov) in enumerate(zip(*normal.estimates, strict=True)):
            own = rows.codes == code
            try:
                distributions.append(self._fit_class(x[own], rows_at(rows.weights, own), mean, cov))
            except FitError as problem:
                if not self.smoothing and own.any():
                    raise FitError(
                        f"Class {rows.classes.tolist()[code]!r} has no fit. {problem} Or use "
                        "smoothing='auto'."
                    ) from None
                distributions.append(MultivariateNormal(mean, cov))
        return normal.kept, distributions

    def _fit_class(self, x: Floats, weights: Floats | None, mean: Floats, cov: Floats) -> Any:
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
    """Columns of a family that the mean alone determines, so that their fits add."""

    family: str
    columns: Integers
    smoothing: float
    moments: Moments = UNFITTED

    _state_keys = ("family", "columns", "smoothing", "moments")

    def fit(self, rows: LabeledBatch) -> Self:
        values = partial(_checked, columns=self.columns, family=self.family)
        return dataclasses.replace(self, moments=rows.moments_of(values, len(self.columns)))

    def term_names(self, schema: Schema) -> list[str]:
        return column_names(schema, schema.numeric[self.columns])

    def log_likelihoods(self, block: Features) -> Floats:
        x = _checked(block, self.columns, self.family)
        shape = (*self.moments.weight.T.shape, len(block))
        logs = self._distribution.log_density(x[:, None]) + np.zeros(shape)
        return np.where(np.isnan(x[:, None]) | self._constant[:, None, None], 0.0, logs)

    def n_observed(self, block: Features) -> tuple[Real, int]:
        return observed_in(block, self.columns)

    def densities(self, schema: Schema) -> Densities:
        ((name, values),) = self._distribution.params.items()
        found: Densities = []
        for column, by_class in zip(self.columns, values[:, :, 0], strict=True):
            distributions = [self._distribution._unchecked({name: value}) for value in by_class]
            found.append((schema.numeric[[column]], distributions))
        return found

    def __add__(self, other: Self) -> Self:
        return dataclasses.replace(self, moments=self.moments + other.moments)

    def reindex_classes(self, order: Integers) -> Self:
        return dataclasses.replace(self, moments=self.moments.reindex_classes(order))

    @cached
    def _constant(self) -> Mask:
        """The columns that are constant over all classes."""
        return np.asarray(self.moments.pooled().squares == 0)

    @cached
    def _distribution(self) -> Any:
        """One distribution, with parameters as [column, class, 1]."""
        weight, pooled = self.moments.weight, self.moments.pooled().mean
        extra = np.where(weight > 0, self.smoothing, 1)
        mean = ((weight * self.moments.mean + extra * pooled) / (weight + extra)).T[:, :, None]
        family = family_named(self.family)
        return family._unchecked(family.estimate(SufficientStatistics(weight, 0, np.inf, mean), {}))


def _checked(block: Features, columns: Integers, family: str) -> Floats:
    x = block.some_columns(columns)
    support = family_named(family).support
    outside = ~support.contains(x) & ~np.isnan(x)
    block.refuse(outside, x, f"{family} needs values that are {support}", columns)
    return x

"""What the multivariate normal and t share: a center, a scatter matrix, and their EM steps."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import Jet
from likeliest._numerics.mahalanobis import Distances, Mahalanobis, SingularError
from likeliest._numerics.moments import Moments
from likeliest.distributions.base import frozen
from likeliest.distributions.domains import REAL, Domain
from likeliest.distributions.family import Params
from likeliest.distributions.multivariate import Multivariate, Summarize


@dataclass(frozen=True, eq=False)
class Scatter:
    """Moments of the rows, each weighted by its pull on the center."""

    weight: float  # what the scatter is divided by
    moments: Moments
    tail_slopes: Real = 0.0  # for the t: the log-likelihood's two derivatives by 1 / df

    def __add__(self, other: "Scatter") -> "Scatter":
        return Scatter(
            self.weight + other.weight,
            self.moments + other.moments,
            self.tail_slopes + other.tail_slopes,
        )

    def around(self, center: Floats) -> Floats:
        """The sum of products of deviations from a center."""
        gap = self.moments.origin - center + self.moments.offset
        return self.moments.scatter + np.outer(self.moments.weight * gap, gap)


class Elliptical(Multivariate):
    """The density depends on a row only through its Mahalanobis distance."""

    _marginalizes = True
    _roles: ClassVar[tuple[str, str]]  # the names of the center and of the matrix

    def __post_init__(self) -> None:
        center, matrix = (frozen(getattr(self, name)) for name in self._roles)
        if center.ndim != 1 or np.shape(matrix) != 2 * center.shape:
            raise ValueError(
                f"A {self.name} needs a vector and a square matrix of its size, not shapes "
                f"{np.shape(center)} and {np.shape(matrix)}."
            )
        sizes = np.sqrt(np.abs(np.outer(matrix.diagonal(), matrix.diagonal())))
        if not (np.isfinite(center).all() and (np.abs(matrix - matrix.T) <= 1e-9 * sizes).all()):
            raise ValueError(f"The {self._roles[1]} of {self.name} must be finite and symmetric.")
        vars(self).update(zip(self._roles, (center, matrix), strict=True))
        try:
            _ = self._mahalanobis
        except SingularError as singular:
            singular.args = (
                f"The {self._roles[1]} of {self.name} must be positive definite, but column "
                f"{singular.column + 1} has no variance of its own.",
            )
            raise

    @cached
    def _mahalanobis(self) -> Mahalanobis:
        """The center and the matrix, factorised."""
        return Mahalanobis(*(getattr(self, name) for name in self._roles))

    @property
    def dimension(self) -> int:
        return len(self._mahalanobis.center)

    @abstractmethod
    def _radial(self, rows: Distances) -> Real:
        """The log density of each row."""

    def _radial_derivatives(self, rows: Distances) -> Real:
        """The same as a jet in the squared distance, and next in any coordinate of its shape."""
        return self._radial(replace(rows, squared=Jet.variable(rows.squared, 0)))  # type: ignore[arg-type]

    def _scatter(self, rows: Distances, weights: Floats) -> Scatter:
        """The summary of measured rows."""
        return Scatter(weights.sum(), self._moments(rows, weights, weights))

    def _parameter_domain(self, name: str) -> Domain:
        variances = np.eye(self.dimension, dtype=bool)
        return Domain(np.where(variances, 0, -np.inf)) if name == self._roles[1] else REAL

    def _parameter_count(self, name: str) -> int:
        triangle = self.dimension * (self.dimension + 1) // 2
        return triangle if name == self._roles[1] else super()._parameter_count(name)

    @classmethod
    def start(cls, columns: Floats, weights: Floats) -> Self:
        return cls._start_at(*rough_moments(columns, weights))

    @classmethod
    @abstractmethod
    def _start_at(cls, center: Floats, matrix: Floats) -> Self:
        """A start with this center and matrix."""

    def _e_step(self, columns: Floats) -> tuple[Floats, Summarize]:
        rows = self._mahalanobis.distances(columns)
        return self._radial(rows), lambda weights: self._scatter(rows, weights)

    def _m_step(self, summary: Scatter, fixed: Params) -> Params:
        center = fixed.get(self._roles[0], summary.moments.mean)
        matrix = summary.around(center) / summary.weight
        return dict(zip(self._roles, (center, (matrix + matrix.T) / 2), strict=True))

    def _directions(self) -> Iterator[tuple[str, Real]]:
        axes = self._mahalanobis.cholesky.T
        yield from ((self._roles[0], axis) for axis in axes)
        for i, j in zip(*np.triu_indices(len(axes)), strict=True):
            yield self._roles[1], (np.outer(axes[i], axes[j]) + np.outer(axes[j], axes[i])) / 2

    def _units(self) -> Params:
        # A mean at a large offset cannot settle more finely than the doubles there.
        sd = self._mahalanobis.sd
        grain = 1e7 * np.spacing(np.abs(self._mahalanobis.center))
        return dict(zip(self._roles, (np.maximum(sd, grain), np.outer(sd, sd)), strict=True))

    def _moments(self, rows: Distances, weights: Floats, pulls: Floats) -> Moments:
        pulled = rows.deviations * pulls
        products = pulled @ rows.deviations.T + rows.unseen_scatter(weights)
        total = np.full(self.dimension, pulls.sum())
        return Moments.about(total, self._mahalanobis.center, pulled.sum(axis=1), products)


def rough_moments(columns: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's mean, and a diagonal matrix of the variances, whatever cells are missing."""
    moments = Moments.of_all(columns.T, weights, full=False)
    return moments.mean, np.diag(np.nan_to_num(moments.scatter / moments.weight))

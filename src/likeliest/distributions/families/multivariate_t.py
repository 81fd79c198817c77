"""The multivariate Student t family."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.jets import Jet
from likeliest._numerics.mahalanobis import Distances
from likeliest._numerics.special import log1p_over
from likeliest.distributions.domains import POSITIVE, Domain
from likeliest.distributions.elliptical import Elliptical, Scatter
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.families.student_t import StudentT, log_t_density
from likeliest.distributions.family import Params


class MultivariateT(Elliptical):
    """The multivariate Student t distribution, in d dimensions.

        f(x) is proportional to (1 + (x - loc)' scale⁻¹ (x - loc) / df)^(-(df + d) / 2)

    A normal with heavy tails, whose fit resists outliers. The covariance is scale df / (df - 2). A
    NaN in a row is a missing cell, and is integrated out.

    Parameters
    ----------
    df : float
        The degrees of freedom, above 0. At infinity this is the multivariate normal.
    loc : array_like of shape (d,)
        The center.
    scale : array_like of shape (d, d)
        The scatter matrix, positive definite.

    Examples
    --------
    >>> MultivariateT(df=4, loc=[0, 0], scale=[[1, 0], [0, 3]]).variance.tolist()
    [2.0, 6.0]
    """

    df: Real
    loc: Real
    scale: Real

    _roles = ("loc", "scale")
    special_cases: ClassVar = {
        MultivariateNormal: lambda mean, cov: {"df": np.inf, "loc": mean, "scale": cov}
    }

    def __post_init__(self) -> None:
        if np.ndim(self.df) or not self.df > 0:
            raise ValueError(f"The df of multivariate_t must be a number above 0, not {self.df}.")
        object.__setattr__(self, "df", np.float64(self.df))
        super().__post_init__()

    def _parameter_domain(self, name: str) -> Domain:
        return POSITIVE if name == "df" else super()._parameter_domain(name)

    def _radial(self, rows: Distances) -> Real:
        return _log_density(rows, 1 / self.df)

    def _radial_derivatives(self, rows: Distances) -> Real:
        moving = replace(rows, squared=Jet.variable(rows.squared, 0))  # type: ignore[arg-type]
        return _log_density(moving, Jet.variable(1 / self.df, 1))

    def _first_marginal(self) -> StudentT:
        """The distribution of the first column."""
        return StudentT(self.df, self.loc[0], np.sqrt(self.scale[0, 0]))

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        half = min(self.df, 1e30) / 2
        stretch = np.sqrt(half / rng.standard_gamma(half, (*size, 1)))
        standard = stretch * rng.standard_normal((*size, self.dimension))
        return self.loc + standard @ self._mahalanobis.cholesky.T

    def moments(self) -> tuple[Real, Real]:
        defined = 1.0 if self.df > 1 else np.nan
        return defined * self.loc, defined * self.scale.diagonal() / np.maximum(1 - 2 / self.df, 0)

    @classmethod
    def _start_at(cls, center: Floats, matrix: Floats) -> Self:
        return cls(8.0, center, matrix)

    def _scatter(self, rows: Distances, weights: Floats) -> Scatter:
        heaviness = 1 / self.df
        pulls = weights * (1 + heaviness * rows.dimensions) / (1 + heaviness * rows.squared)
        by_tail = _log_density(rows, Jet.variable(heaviness, 0))
        slopes = np.array([by_tail.first[0] @ weights, by_tail.second[0, 0] @ weights])
        return Scatter(weights.sum(), self._moments(rows, weights, pulls), slopes)

    def _m_step(self, summary: Scatter, fixed: Params) -> Params:
        # A Newton step on the likelihood itself: the EM step for df is very slow.
        slope, bend = summary.tail_slopes
        heaviness = 1 / self.df
        step = np.clip(slope / abs(bend), -heaviness / 2 - 0.01, heaviness + 0.05)
        return {"df": max(heaviness + step, 0.0)} | super()._m_step(summary, fixed)

    def _directions(self) -> Iterator[tuple[str, Real]]:
        if self.df < np.inf:
            yield "df", 1 / self.df
        yield from super()._directions()

    def _units(self) -> Params:
        return {"df": 0.1 + 1 / self.df} | super()._units()

    def _boundary(self, fixed: Params) -> str | None:
        at_normal = self.df == np.inf and "df" not in fixed
        return "df -> infinity (multivariate normal)" if at_normal else None

    def _parameter_errors(self, errors: Params) -> Params:
        return errors | {"df": errors["df"] * self.df**2 if self.df < np.inf else np.nan}

    def _coordinates(self) -> Params:
        """The df is held as its reciprocal, in which the normal limit is an ordinary point."""
        return self.params | {"df": 1 / self.df}

    def _at(self, coordinates: Mapping[str, Real]) -> Self:
        return super()._at({**coordinates, "df": 1 / np.maximum(coordinates["df"], 0.0)})


def _log_density(rows: Distances, heaviness: Real) -> Real:
    decay = log1p_over(rows.squared, heaviness)
    return log_t_density(decay, heaviness, rows.dimensions) - rows.half_logdet

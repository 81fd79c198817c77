"""The Dirichlet family, for shares of a whole. It is also the conjugate prior of probabilities."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Mask, Real
from likeliest.distributions.base import frozen
from likeliest.distributions.domains import POSITIVE, Domain
from likeliest.distributions.family import Params
from likeliest.distributions.multivariate import Summarize, SummedFamily, Sums


class Dirichlet(SummedFamily):
    """The Dirichlet distribution: f(x) = prod(x_i^(a_i - 1)) / B(a), for shares x that sum to 1.

    A model of compositions, and the conjugate prior of categorical probabilities. The mean is a /
    sum(a).

    Parameters
    ----------
    concentration : array_like or dict
        The a_i: two or more, each above 0. As a prior on categories, it may be a dict by category.

    Examples
    --------
    >>> Dirichlet(concentration=[1, 3]).mean.tolist()
    [0.25, 0.75]
    """

    concentration: Real

    _needs = "above 0 and sum to 1"
    _on_simplex = True

    def __post_init__(self) -> None:
        given, values = self.concentration, self.values
        if values.ndim != 1 or len(values) < 2 or not ((values > 0) & (values < np.inf)).all():
            raise ValueError(f"A dirichlet needs two or more concentrations above 0, not {given}.")
        named = isinstance(given, Mapping)
        kept = dict(zip(given, values.tolist(), strict=True)) if named else values
        object.__setattr__(self, "concentration", kept)

    @property
    def values(self) -> Real:
        """The concentrations as a vector."""
        given = self.concentration
        return frozen(list(given.values()) if isinstance(given, Mapping) else given)

    @property
    def dimension(self) -> int:
        return len(self.concentration)

    @classmethod
    def _possible(cls, columns: Floats) -> Mask:
        inside: Mask = (columns > 0).all(axis=0) & (np.abs(columns.sum(axis=0) - 1) < 1e-6)
        return inside

    def _as_data(self) -> Sums:
        """The pseudo-counts whose likelihood this density is."""
        return Sums(0.0, self.values - 1)

    def _joint_log_density(self, *shares: Real) -> Real:
        """The log density as a prior. Shares may be jets, or 0 where the concentration is 1."""
        pairs = zip(shares, self.values, strict=True)
        return sum(np.log(share) * (a - 1) for share, a in pairs if a != 1) + self._constant()

    def _e_step(self, columns: Floats) -> tuple[Floats, Summarize]:
        logs = np.log(columns)
        return (self.values - 1) @ logs + self._constant(), lambda w: Sums(w.sum(), logs @ w)

    def _parameter_domain(self, name: str) -> Domain:
        return POSITIVE

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return rng.dirichlet(self.values, size)

    def moments(self) -> tuple[Real, Real]:
        mean = self.values / self.values.sum()
        return mean, mean * (1 - mean) / (self.values.sum() + 1)

    @classmethod
    def start(cls, columns: Floats, weights: Floats) -> Self:
        mean, mean_log = (each @ weights / weights.sum() for each in (columns, np.log(columns)))
        gap = mean @ (np.log(mean) - mean_log)
        if not gap > 1e-13:
            raise ValueError("all rows are equal, so the concentrations grow without limit.")
        return cls(mean * (len(mean) - 1) / (2 * gap))

    def _m_step(self, summary: Sums, fixed: Params) -> Params:
        """Newton's method. The Hessian is a diagonal plus a constant, so it needs no solver."""
        a = self.values
        for _ in range(50):
            slope = _slope(a, summary.total / summary.weight)
            bend = special.zeta(2, a)
            shift = (slope / bend).sum() / (1 / special.zeta(2, a.sum()) - (1 / bend).sum())
            step = (slope + shift) / bend
            a = a + step / max(1, 2 * (-step / a).max())
            if np.abs(step / a).max() < 1e-11:
                break
        return {"concentration": a}

    def _scores(self, columns: Floats) -> Floats:
        return np.asarray(_slope(self.values, np.log(columns.T)).T)

    def _hessian(self, summary: Sums) -> Floats:
        a = self.values
        return np.asarray(summary.weight * (special.zeta(2, a.sum()) - np.diag(special.zeta(2, a))))

    def _directions(self) -> Iterator[tuple[str, Real]]:
        return (("concentration", row) for row in np.diag(self.values))

    def _units(self) -> Params:
        return {"concentration": self.values}

    def _constant(self) -> Real:
        return special.gammaln(self.values.sum()) - special.gammaln(self.values).sum()


def _slope(a: Floats, mean_log: Floats) -> Real:
    return special.psi(a.sum()) - special.psi(a) + mean_log

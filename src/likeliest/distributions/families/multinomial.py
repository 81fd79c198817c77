"""The multinomial family, for rows of counts."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Mask, Real
from likeliest.distributions.domains import COUNTS, PROBABILITY, Domain
from likeliest.distributions.family import Params
from likeliest.distributions.multivariate import (
    Summarize,
    SummedFamily,
    Sums,
    checked_probabilities,
    simplex_directions,
)


class Multinomial(SummedFamily):
    """The multinomial distribution: P(x) = sum(x)! prod(probs_i^x_i / x_i!) for a row of counts x.

    Each row is taken with its own total.

    Parameters
    ----------
    probs : array_like
        The probability of each column. They sum to 1.
    trials : int, default 1
        The total used by `sample`, `mean` and `variance`. A fit sets it to the mean total.

    Examples
    --------
    >>> round(Multinomial(probs=[0.5, 0.5]).pdf([1, 1]).item(), 12)
    0.5
    """

    probs: Real
    trials: int = 1

    discrete = True
    _needs = "whole and 0 or more"
    _exact_m_step = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "probs", checked_probabilities(self.probs, "probs of multinomial"))

    @property
    def params(self) -> Params:
        return {"probs": self.probs}

    @property
    def dimension(self) -> int:
        return len(self.probs)

    @classmethod
    def _possible(cls, columns: Floats) -> Mask:
        inside: Mask = COUNTS.contains(columns).all(axis=0)
        return inside

    def _e_step(self, columns: Floats) -> tuple[Floats, Summarize]:
        orders = special.gammaln(columns.sum(axis=0) + 1) - _log_factorials(columns).sum(axis=0)
        log_mass = orders + np.log(np.where(self.probs > 0, self.probs, 1)) @ columns
        log_mass[columns[self.probs == 0].any(axis=0)] = -np.inf
        return log_mass, lambda weights: Sums(weights.sum(), columns @ weights)

    def _parameter_domain(self, name: str) -> Domain:
        return PROBABILITY

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return rng.multinomial(self.trials, self.probs, size)

    def moments(self) -> tuple[Real, Real]:
        return self.trials * self.probs, self.trials * self.probs * (1 - self.probs)

    @classmethod
    def start(cls, columns: Floats, weights: Floats) -> Self:
        counts = columns @ weights
        return cls((counts + 1) / (counts + 1).sum(), round(counts.sum() / weights.sum()))

    def _m_step(self, summary: Sums, fixed: Params) -> Params:
        return {"probs": summary.total / summary.total.sum()}

    def _scores(self, columns: Floats) -> Floats:
        return np.asarray(columns * np.where(self.probs > 0, 1 / self.probs, 0)[:, None])

    def _hessian(self, summary: Sums) -> Floats:
        return -np.diag(np.where(self.probs > 1e-100, summary.total / self.probs**2, 0))

    def _directions(self) -> Iterator[tuple[str, Real]]:
        return (("probs", move) for move in simplex_directions(self.probs))

    def _parameter_count(self, name: str) -> int:
        return self.dimension - 1

    def _boundary(self, fixed: Params) -> str | None:
        return None if self.probs.all() else "some probs = 0 (never seen)"

    def _units(self) -> Params:
        return {"probs": np.sqrt(self.probs) + 1e-6}

    def _at(self, coordinates: Mapping[str, Real]) -> Self:
        return type(self)(coordinates["probs"], self.trials)


def _log_factorials(counts: Floats) -> Floats:
    most = counts.max(initial=0)
    if not (counts.min(initial=0) >= 0 and most < counts.size / 4):
        return np.asarray(special.gammaln(counts + 1))
    return np.asarray(special.gammaln(np.arange(most + 1) + 1).take(counts.astype(np.intp)))

"""A weighted mixture of distributions, of one variable or of several."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.tails import from_smaller_tail
from likeliest.distributions.base import Distribution
from likeliest.distributions.domains import FRACTION, Domain
from likeliest.distributions.multivariate import checked_probabilities
from likeliest.distributions.univariate import Univariate


class Mixture(Univariate):
    """A finite mixture: f(x) = the sum over k of weights[k] f_k(x).

    To estimate one, give `mixture(...)` to `fit`.

    Parameters
    ----------
    components : sequence of Distribution
        The f_k: all densities or all masses, of one dimension.
    weights : array_like, optional
        The share of each component. They sum to 1, and are equal by default.

    Examples
    --------
    >>> from likeliest import Normal
    >>> Mixture([Normal(0, 1), Normal(10, 1)], [0.75, 0.25]).mean.item()
    2.5
    """

    components: Sequence[Any]
    weights: Real = None

    def __post_init__(self) -> None:
        parts = tuple(self.components)
        sound = all(isinstance(part, Distribution) for part in parts)
        if not parts or not sound:
            raise ValueError("The components of a mixture are distributions, such as Normal(0, 1).")
        if len({(part.discrete, getattr(part, "dimension", 1)) for part in parts}) > 1:
            raise ValueError(
                "A mixture cannot join masses with densities, or different dimensions."
            )
        given = np.full(len(parts), 1 / len(parts)) if self.weights is None else self.weights
        weights = checked_probabilities(given, "weights of a mixture")
        if len(weights) != len(parts):
            raise ValueError(f"There are {len(parts)} components but {len(weights)} weights.")
        vars(self).update(components=parts, weights=weights)

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return bool(self.components[0].discrete)

    @property
    def takes_jets(self) -> bool:  # type: ignore[override]
        return all(part.takes_jets for part in self.components)

    @property
    def _needs_tables(self) -> bool:
        return any(part._needs_tables for part in self.components)

    @property
    def dimension(self) -> int:
        """The number of columns."""
        return int(getattr(self.components[0], "dimension", 1))

    @cached
    def batch_shape(self) -> tuple[int, ...]:
        shapes = (part.batch_shape for part in self.components)
        return np.broadcast_shapes(*shapes, *map(np.shape, self.weights))

    def _with_arrays(self, change: Callable[[Real], Real]) -> Self:
        parts = [
            part._with_arrays(change) if part.batch_shape else part for part in self.components
        ]
        return self._unchecked({"components": parts, "weights": list(map(change, self.weights))})

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        if not all(isinstance(part, Univariate) for part in self.components):
            raise ValueError("Only a mixture of one numeric variable has tails and quantiles.")
        if any(part._circular for part in self.components):
            raise ValueError(
                "A mixture on the circle has no cdf, as its parts start it at different angles."
            )
        lows, highs = zip(*(part._support_bounds for part in self.components), strict=True)
        return reduce(np.minimum, lows), reduce(np.maximum, highs)

    def logpdf(self, x: ArrayLike) -> Floats:
        logs: Floats = special.logsumexp(self._joint(x), axis=-1)
        return logs

    def _first_marginal(self) -> "Mixture":
        """The distribution of the first column."""
        return Mixture([part._first_marginal() for part in self.components], self.weights)

    def responsibilities(self, x: ArrayLike) -> Floats:
        """The probability that each row came from each component.

        Parameters
        ----------
        x : array_like
            Values, or rows of them.

        Returns
        -------
        ndarray of shape (n, n_components)
            Each row sums to 1.
        """
        with np.errstate(invalid="ignore"):
            shares: Floats = special.softmax(self._joint(x), axis=-1)
        return shares

    def log_density(self, x: Real) -> Real:
        logs = self._weighted([part._log_density_anywhere(x) for part in self.components])
        return reduce(np.logaddexp, logs)

    def log_tail(self, x: Real, upper: bool) -> Real:
        def summed(side: bool) -> Real:
            tails = [part._log_tail_anywhere(x, side) for part in self.components]
            return reduce(np.logaddexp, self._weighted(tails))

        return from_smaller_tail(summed, upper)

    def _rough_quantile(self, p: Real) -> Real:
        """A few halvings of the range of the components' own quantiles, in which it must lie."""
        own = [(it._rough_quantile if it.discrete else it.quantile)(p) for it in self.components]
        low, high = reduce(np.minimum, own), reduce(np.maximum, own)

        def halfway() -> Real:  # a count is then sought in steps, so first find its order of size
            return np.sqrt(low + 1) * np.sqrt(high + 1) - 1 if self.discrete else (low + high) / 2

        for _ in range(7):
            middle = halfway()
            beyond = self._log_tail_anywhere(middle, False) >= np.log(p)
            low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
        return halfway()

    def _mean_above(self, x: Real) -> Real:
        logs = self._weighted([part._log_tail_anywhere(x, True) for part in self.components])
        total = reduce(np.logaddexp, logs)
        return sum(
            np.where(log == -np.inf, 0, part._mean_above(x)) * np.exp(log - total)
            for log, part in zip(logs, self.components, strict=True)
        )

    def _weighted(self, logs: Sequence[Real]) -> list[Real]:
        """Each component's log probability of something, plus the log of its weight."""
        return [log + np.log(weight) for log, weight in zip(logs, self.weights, strict=True)]

    def _parameter_domain(self, name: str) -> Domain:
        stem = name.rstrip("0123456789")
        if stem == "weight":
            return FRACTION
        domain: Domain = self.components[int(name[len(stem) :]) - 1]._parameter_domain(stem)
        return domain

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        if self.batch_shape:
            chosen = rng.choice(len(self.weights), (1, *size), p=self.weights)
            every = np.array([part.draw(rng, size) for part in self.components])
            return np.take_along_axis(every, chosen, axis=0)[0]
        counts = rng.multinomial(size[0], self.weights)
        draws = [part.draw(rng, (n,)) for part, n in zip(self.components, counts, strict=True)]
        return rng.permutation(np.concatenate(draws))

    def moments(self) -> tuple[Real, Real]:
        parts = [(w, *it.moments()) for w, it in zip(self.weights, self.components, strict=True)]
        mean = sum(w * own for w, own, _ in parts)
        variance = sum(w * (spread + (own - mean) ** 2) for w, own, spread in parts)
        return mean, np.where(np.isinf(mean), np.inf, variance)

    def _joint(self, x: ArrayLike) -> Floats:
        with np.errstate(divide="ignore"):
            logs = self._weighted([part.logpdf(x) for part in self.components])
        return np.stack(np.broadcast_arrays(*logs), axis=-1)

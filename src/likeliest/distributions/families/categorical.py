"""The categorical family, for labels."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from likeliest._data.columns import Labels, factorize, positions
from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.caching import cached
from likeliest.distributions.base import Distribution
from likeliest.distributions.domains import PROBABILITY, Domain
from likeliest.distributions.multivariate import checked_probabilities


class Categorical(Distribution):
    """The categorical distribution: P(k) = probs[k] for each label k.

    The estimates are the observed shares. Tails and quantiles take the labels in sorted order.

    Parameters
    ----------
    probs : dict or array_like
        Probabilities that sum to 1: a dict by label, or a vector for the labels 0, 1, ...

    Examples
    --------
    >>> Categorical(probs={"yes": 0.25, "no": 0.75}).pdf("yes").item()
    0.25
    """

    probs: Any

    discrete = True

    def __post_init__(self) -> None:
        by_label = isinstance(self.probs, Mapping)
        given = list(self.probs.values()) if by_label else self.probs
        values = checked_probabilities(given, "probs of categorical")
        kept = dict(zip(self.probs, values.tolist(), strict=True)) if by_label else values
        object.__setattr__(self, "probs", kept)

    @classmethod
    def _over(cls, labels: Labels, probs: ArrayLike) -> Self:
        """From labels and their probabilities side by side."""
        return cls(by_label(labels, np.asarray(probs)))

    @cached
    def categories(self) -> Labels:
        """The labels."""
        if not isinstance(self.probs, Mapping):
            return np.arange(len(self.probs))
        labels, codes = factorize(np.fromiter(self.probs, object, len(self.probs)))
        return labels[codes]

    @cached
    def values(self) -> Floats:
        """The probabilities as a vector, in the order of `categories`."""
        probs = list(self.probs.values()) if isinstance(self.probs, Mapping) else self.probs
        return np.array(probs)

    def logpdf(self, x: Any) -> Floats:
        one = np.isscalar(x) or x is None
        labels, codes = factorize([x] if one else x)
        with np.errstate(divide="ignore"):
            logs = np.log(np.append(self.values, 0)[positions(labels, self.categories)])
        logs[-1] = np.nan
        found: Floats = logs[codes[0] if one else codes]
        return found

    def cdf(self, x: ArrayLike) -> Floats:
        """P(X <= x), with labels in sorted order.

        Parameters
        ----------
        x : array_like
            Labels.
        """
        order = self.categories.argsort()
        below = np.append(0, self.values[order].cumsum())
        return below[self.categories[order].searchsorted(x, "right")]

    def sf(self, x: ArrayLike) -> Floats:
        """P(X > x), with labels in sorted order.

        Parameters
        ----------
        x : array_like
            Labels.
        """
        return np.maximum(1 - self.cdf(x), 0)

    def logcdf(self, x: ArrayLike) -> Floats:
        """log P(X <= x), with labels in sorted order.

        Parameters
        ----------
        x : array_like
            Labels.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.cdf(x))

    def logsf(self, x: ArrayLike) -> Floats:
        """log P(X > x), with labels in sorted order.

        Parameters
        ----------
        x : array_like
            Labels.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.sf(x))

    @property
    def median(self) -> Any:
        """The first label whose cdf reaches one half."""
        return self.quantile(0.5)

    def quantile(self, p: ArrayLike) -> Any:
        """The first label whose cdf reaches p.

        Parameters
        ----------
        p : array_like
            Probabilities.
        """
        ordered = np.sort(self.categories)
        return ordered[self.cdf(ordered[:-1]).searchsorted(p)]

    def _parameter_domain(self, name: str) -> Domain:
        return PROBABILITY

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return rng.choice(self.categories, size, p=self.values)

    def moments(self) -> tuple[Real, Real]:
        if self.categories.dtype.kind not in "biuf":
            raise ValueError("Categories that are not numbers have no mean or variance.")
        mean = self.values @ self.categories
        return mean, self.values @ (self.categories - mean) ** 2


def by_label(labels: Labels, values: Floats) -> Any:
    """Something to index by label: a vector if the labels are 0, 1, ..., and otherwise a dict."""
    if labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels))):
        return values
    return dict(zip(labels.tolist(), values.tolist(), strict=True))

"""A family written in other parameters, for a search or a regression that suits those better."""

from abc import abstractmethod
from typing import Self

from likeliest._numerics.arrays import Real
from likeliest.distributions.family import Family


class Reparameterized(Family):
    """A subclass declares the new parameters, and converts them to and from the `original`."""

    takes_jets = True

    @property
    @abstractmethod
    def original(self) -> Family:
        """The same distribution in its usual parameters."""

    @classmethod
    def _from_original(cls, original: Family) -> Self:
        """The inverse of `original`, where no further setting is needed."""
        raise NotImplementedError

    def _public_distribution(self) -> Family:
        return self.original

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        return self.original._support_bounds

    def log_density(self, x: Real) -> Real:
        return self.original.log_density(x)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return self.original.log_tail(x, upper)

    def inverse_cdf(self, p: Real) -> Real:
        return self.original.inverse_cdf(p)

    def moments(self) -> tuple[Real, Real]:
        return self.original.moments()

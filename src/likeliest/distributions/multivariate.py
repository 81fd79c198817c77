"""Families of several variables: what EM needs from each, alone or as a mixture's component."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from likeliest._data.columns import as_floats
from likeliest._numerics.arrays import Floats, Mask, Real
from likeliest._numerics.moments import by_columns
from likeliest._numerics.runner import BLOCK_CELLS, map_blocks, row_blocks
from likeliest.distributions.base import Distribution
from likeliest.distributions.family import Params

Summarize = Callable[[Floats], Any]  # from the rows' weights to a summary that adds


class Multivariate(Distribution):
    """A distribution of rows. Its hooks take a block as [column, row]."""

    _needs: ClassVar[str] = "finite"  # what `_possible` asks of a row, in words
    _marginalizes: ClassVar[bool] = False  # whether a row may lack some cells
    _exact_m_step: ClassVar[bool] = False  # whether one M-step on complete rows is the estimate
    _covariance: ClassVar[str | None] = None  # the parameter that `covariance=` can constrain

    def __init_subclass__(cls) -> None:
        """A subclass with a density of its own must not be fitted or drawn as its parent."""
        super().__init_subclass__()
        if "log_density" in vars(cls):
            raise TypeError(f"{cls.__name__} has several variables, so its density is `logpdf`.")

        def refuse(*_: Any) -> NoReturn:
            raise TypeError(
                f"{cls.__name__} has its own logpdf, so it cannot be fitted or drawn from as its "
                "parent is. Give it `draw` and `moments`, and fit it with maximize()."
            )

        if "logpdf" in vars(cls):
            for name in {"draw", "moments", "_first_marginal"} - vars(cls).keys():
                setattr(cls, name, refuse)
            for name in "start", "_m_step", "_score":
                setattr(cls, name, refuse)

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of columns."""

    def logpdf(self, x: ArrayLike) -> Floats:
        def of_block(columns: Floats) -> Floats:
            inside = np.where(self._possible(columns), self._e_step(columns)[0], -np.inf)
            if self._marginalizes:
                return inside
            return np.where(np.isnan(columns).any(axis=0), np.nan, inside)

        return map_rows(of_block, x, self.dimension)

    @classmethod
    def _possible(cls, columns: Floats) -> Mask:
        """Whether each row lies in the support."""
        return np.asarray(~np.isinf(columns).any(axis=0))

    @classmethod
    @abstractmethod
    def start(cls, columns: Floats, weights: Floats) -> Self:
        """Hook: a rough estimate from which EM starts.

        Parameters
        ----------
        columns : ndarray of shape (d, n)
            The data, by column.
        weights : ndarray of shape (n,)
            The weight of each row.
        """

    @abstractmethod
    def _e_step(self, columns: Floats) -> tuple[Floats, Summarize]:
        """The E-step: each row's log density, and a way to summarise the rows once weighted."""

    @abstractmethod
    def _m_step(self, summary: Any, fixed: Params) -> Params:
        """The M-step: better `_coordinates`, given a summary."""

    @abstractmethod
    def _directions(self) -> Iterator[tuple[str, Real]]:
        """The independent ways in which coordinates can move, each about one unit long."""

    @abstractmethod
    def _units(self) -> Params:
        """The size of a large change in each coordinate."""

    def _parameter_count(self, name: str) -> int:
        """How many free numbers a parameter holds."""
        return int(np.size(self.params[name]))

    def _boundary(self, fixed: Params) -> str | None:
        """The edge of the family on which this estimate lies, if any, in words."""
        return None

    def _parameter_errors(self, errors: Params) -> Params:
        """The parameters' standard errors, from those of the `_coordinates`."""
        return errors

    def _coordinates(self) -> Params:
        """The parameters, in the form in which EM's steps are combined."""
        return self.params

    def _at(self, coordinates: Mapping[str, Real]) -> Self:
        """The distribution with these coordinates."""
        return type(self)(**coordinates)


@dataclass(frozen=True, eq=False)
class Sums:
    """The weighted sum of some statistic of the rows."""

    weight: float
    total: Floats

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.weight + other.weight, self.total + other.total)


class SummedFamily(Multivariate):
    """A family with one vector of parameters, whose likelihood depends on the rows by `Sums`."""

    @abstractmethod
    def _scores(self, columns: Floats) -> Floats:
        """The slopes of each row's log density, as [parameter, row]."""

    @abstractmethod
    def _hessian(self, summary: Sums) -> Floats:
        """That of the log-likelihood."""


def map_rows(
    function: Callable[[Floats], Floats], x: ArrayLike, dimension: int, cells: int = BLOCK_CELLS
) -> Floats:
    """One number per row, from a function of [column, row] blocks. One row gives a number."""
    values = as_floats(x, "the rows")
    if dimension == 1 and values.shape[-1:] != (1,):
        values = values[..., None]
    if values.shape[-1:] != (dimension,):
        raise ValueError(f"Expected rows of {dimension} columns, but got shape {values.shape}.")
    rows = values.reshape(-1, dimension)
    parts = row_blocks(len(rows), dimension, cells)
    with np.errstate(all="ignore"):
        results = map_blocks(lambda part: function(by_columns(rows[part])), parts)
    return np.concatenate(results).reshape(values.shape[:-1])[()]


def simplex_directions(probs: Floats) -> Iterator[Floats]:
    """Moves of probability to each entry from the largest. An entry at 0 is on the boundary."""
    largest = probs.argmax()
    for i in np.flatnonzero(probs > 1e-9):
        if i != largest:
            move = np.zeros(len(probs))
            move[[i, largest]] = probs[i], -probs[i]
            yield move


def checked_probabilities(probs: ArrayLike, what: str) -> Floats:
    """A read-only vector of probabilities, rescaled to sum to 1 within rounding."""
    values = np.array(probs, dtype=float)
    if values.ndim != 1 or not (values >= 0).all() or not abs(values.sum() - 1) < 1e-6:
        raise ValueError(f"The {what} must be 0 or more and sum to 1, but they are {values}.")
    if abs(values.sum() - 1) > 1e-14:
        values /= values.sum()
    values.flags.writeable = False
    return values

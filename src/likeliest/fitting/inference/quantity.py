"""What an interval is for: a parameter, a quantile or a function, alone or as an array."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from likeliest._numerics.arrays import Floats, Integers, Mask, Real
from likeliest._numerics.caching import cached
from likeliest.distributions.family import Family, Params
from likeliest.distributions.hooks import UnivariateHooks

Function = Callable[[Any], ArrayLike]  # of a distribution, or of a dict of a user's own parameters


@dataclass(frozen=True, eq=False)
class Quantity:
    """A parameter, a quantile, or a function of the distribution. Exactly one is given."""

    name: str | None = None
    quantile: Floats | None = None
    function: Function | None = None
    missing: Mask | None = None  # the elements that depend on a missing covariate

    @classmethod
    def checked(
        cls, param: str | Function | None, quantile: ArrayLike | None, function: Function | None
    ) -> "Quantity":
        """From a user's arguments, where a function may stand in the place of the name."""
        if sum(each is not None for each in (param, quantile, function)) != 1:
            raise ValueError("Ask for one of: a parameter's name, quantile=, or function=.")
        if quantile is None:
            return cls(function=param) if callable(param) else cls(param, None, function)
        levels = np.asarray(quantile, dtype=float)
        if not levels.size or not np.all((levels > 0) & (levels < 1)):
            raise ValueError(f"A quantile must lie between 0 and 1, not at {quantile}.")
        return cls(quantile=levels)

    def of(self, distribution: Any) -> Floats:
        """Its value, for a distribution that has one set of parameters."""
        if self.name is not None:
            return np.asarray(distribution._parameter(self.name), dtype=float)
        if self.quantile is not None:
            return np.asarray(distribution.quantile(self.quantile), dtype=float)
        assert self.function is not None
        if isinstance(distribution, Family):
            distribution = distribution._public_distribution() or distribution.params
        return np.asarray(self.function(distribution), dtype=float)

    def masked(self, values: Any) -> Any:
        """Values in its shape, with NaN for the elements that are missing."""
        return values if self.missing is None else np.where(self.missing, np.nan, values)[()]


class Measure:
    """A quantity's elements, in flat order, at many values of a family's parameters."""

    def __init__(self, of: Quantity, fitted: Family, se: Mapping[str, float]) -> None:
        self.quantity, self.fitted, self._se = of, fitted, se
        estimate = of.of(fitted)
        self.shape, self.size, self.estimate = estimate.shape, estimate.size, estimate.ravel()

    def of_each(self, params: Params) -> Floats:
        """Every element at each set of parameters, as [set, element]."""
        count = len(next(iter(params.values())))
        if self.quantity.function is not None and not self._broadcasts:
            return np.array([self._of_one(params, i) for i in range(count)]).reshape(count, -1)
        grid = {name: at.repeat(self.size).reshape(count, -1) for name, at in params.items()}
        return self._on_grid(grid)

    def paired(self, params: Params, elements: Integers, near: Integers | None = None) -> Floats:
        """Element `elements[i]` at the parameters numbered i. Those alike in `near` are close."""
        of, family = self.quantity, type(self.fitted)
        if of.name is not None:
            return np.asarray(family._unchecked(params)._parameter(of.name))
        if of.quantile is not None and not self.fitted.batch_shape:  # as it has at several rows
            return _quantiles(family._unchecked(params), of.quantile.ravel()[elements], near)
        if not self._broadcasts:
            return np.array([self._of_one(params, i)[j] for i, j in enumerate(elements)])
        # Each set goes in the column of its element, and the estimate fills the gaps.
        order = elements.argsort(kind="stable")
        rows = np.empty(len(elements), np.intp)
        rows[order] = np.arange(len(elements)) - elements[order].searchsorted(elements[order])
        grid = {}
        for name, at in self.fitted.params.items():
            grid[name] = np.full((rows.max() + 1, self.size), at)
            grid[name][rows, elements] = params[name]
        return self._on_grid(grid)[rows, elements]

    def shaped(self, values: Floats) -> Real:
        """A value for each element, in the quantity's own shape."""
        return values.reshape(self.shape) if self.shape else float(values[0])

    def _of_one(self, params: Params, index: int) -> Floats:
        one = {name: at[index] for name, at in params.items()}
        return self.quantity.of(self.fitted._unchecked(one)).ravel()

    def _on_grid(self, grid: Params) -> Floats:
        """From parameters that are [row, element], by one call with arrays."""
        rows = len(next(iter(grid.values())))
        arrays = {name: at.reshape(rows, *self.shape) for name, at in grid.items()}
        many = self.fitted._unchecked(arrays)
        function = self.quantity.function
        values = self.quantity.of(many) if function is None else function(many)
        return np.reshape(values, (rows, self.size))

    @cached
    def _broadcasts(self) -> bool:
        """Whether a user's function, which is written for one distribution, also takes arrays.

        Most do, such as `lambda it: it.sf(hours)`, and then one call serves all the elements.
        """
        if self.fitted._public_distribution() is None:
            return False
        rng, grid = np.random.default_rng(0), {}
        for name, at in self.fitted.params.items():
            moved = at + np.nan_to_num(self._se.get(name, 0)) * rng.normal(0, 0.1, (7, self.size))
            grid[name] = np.where(self.fitted._parameter_domain(name).contains(moved), moved, at)
        with contextlib.suppress(Exception):  # whatever it raises on arrays, it is called singly
            values = self._on_grid(grid)
            for row, j in enumerate({0, self.size // 2, self.size - 1}):
                alone = self._of_one({name: at[:, j] for name, at in grid.items()}, row)[j]
                if not np.isclose(values[row, j], alone, rtol=1e-9, atol=0, equal_nan=True):
                    return False
            return True
        return False


def between_counts(p: Real, counts: Family) -> Floats:
    """The quantile under a cdf that is straight between counts. Its ceiling is the true one."""
    top = counts.quantile(p)
    return np.asarray(top - (counts.cdf(top) - p) / counts.pdf(top))


def _quantiles(many: Family, levels: Floats, near: Integers | None) -> Floats:
    """Where they must be searched for, one search gives the start for all that are near it."""
    searched = type(many).inverse_cdf is UnivariateHooks.inverse_cdf and not many.discrete
    if near is not None and searched and not many._needs_tables:
        _, first, owner = np.unique(near, return_index=True, return_inverse=True)
        if len(first) < len(near):
            guess = many._pick(first).quantile(levels[first])[owner]
            return np.asarray(many._polished_quantile(levels, guess))
    return np.asarray(many.quantile(levels))

"""Coordinates around a starting point, in which a solver need not know any units."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Mask
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import Jet, value_of
from likeliest.distributions.family import Family, Params

Bounds = Mapping[str, tuple[float, float]]

_ROUNDING = 4e-16  # relative: about two units in the last place of a double


class ParameterTransform:
    """Point 0 is `origin`. A step of 1 moves a location by one scale, or a scale by a factor e.

    `origin` has every parameter, with one value per function in the batch.
    """

    def __init__(
        self, family: type[Family], origin: Params, free: Sequence[str], bounds: Bounds
    ) -> None:
        self.family = family
        self.origin = origin
        self.free = tuple(free)
        self.specs = [family.parameters()[name] for name in free]
        shape = len(next(iter(origin.values()))), len(free)
        self.units = np.ones(shape)
        self.resolution = np.full(shape, _ROUNDING)
        self.low, self.high = np.full(shape, -np.inf), np.full(shape, np.inf)
        self.bounds: list[tuple[float, float]] = []
        self._partners: list[int | None] = []
        distribution = family._unchecked(origin)
        for i, (name, spec) in enumerate(zip(free, self.specs, strict=True)):
            domain, at = spec.domain, origin[name]
            if domain.low == -np.inf and domain.high == np.inf:
                unit = distribution._search_unit(name)
                self.units[:, i] = unit
                self.resolution[:, i] = np.spacing(np.abs(at)) / unit
            elif domain.high < np.inf:
                self.resolution[:, i] = np.spacing(at) / (domain.high - at) + _ROUNDING
            low, high = bounds.get(name, (-np.inf, np.inf))
            floor = spec.floor if spec.floor_while_free in (None, *free) else -np.inf
            low, high = max(low, domain.low, floor), min(high, domain.high, spec.ceiling)
            self.bounds.append((low, high))
            if spec.limit or name in bounds or floor > -np.inf or spec.ceiling < np.inf:
                for edges, edge in ((self.low, low), (self.high, high)):
                    distance = domain.coordinate(np.float64(edge)) - domain.coordinate(at)
                    edges[:, i] = distance / self.units[:, i]
            tied = spec.per in free and name not in bounds
            self._partners.append(self.free.index(spec.per) if spec.per and tied else None)
        self._axes = family._search_axes(self.free, [name for name in free if name in bounds])
        if self._axes is not None:
            self.resolution = self.resolution @ np.abs(np.linalg.inv(self._axes)).T

    def params(self, steps: Sequence[Any], index: Any) -> Params:
        """The parameters of the functions at `index`, moved by one step per free parameter."""
        params = {name: values[index] for name, values in self.origin.items()}
        if self._axes is not None and self.free:
            steps = _along(self._axes, steps)
        for i, name in enumerate(self.free):
            spec, partner = self.specs[i], self._partners[i]
            step = steps[i] if partner is None else steps[i] + steps[partner]
            if spec.domain.low == -np.inf and spec.domain.high == np.inf:
                step = step * self.units[index, i]
            params[name] = spec.domain.move(params[name], step)
        return params

    def only(self, places: list[int]) -> "ParameterTransform":
        """That of some free parameters and their partners alone, with no axes to mix them."""
        part = copy.copy(self)
        part.free, part.specs = tuple(self.free[i] for i in places), [self.specs[i] for i in places]
        part.units, part._axes = self.units[:, places], None
        partners = (self._partners[i] for i in places)
        part._partners = [None if each is None else places.index(each) for each in partners]
        return part

    @cached
    def blocks(self) -> Mask | None:
        """The sets of coordinates that any axes mix, as [set, coordinate]."""
        if self._axes is None:
            return None
        firsts = (np.abs(self._axes.T) @ np.abs(self._axes) > 0).argmax(axis=1)
        return np.asarray(firsts == np.unique(firsts)[:, None])

    def unmixed(self, points: Floats) -> "tuple[ParameterTransform, Floats, Floats | None]":
        """The transform without its axes, the same points in that, and the axes.

        Jets along the axes would each carry a slope for every coordinate.
        """
        if self._axes is None:
            return self, points, None
        return self.only(list(range(len(self.free)))), points @ self._axes.T, self._axes

    def linear_slopes(self) -> Floats:
        """`slopes`, for the parameters that have no bounds and no partner."""
        axes = np.eye(len(self.free)) if self._axes is None else self._axes
        return np.asarray(self.units[:, :, None] * axes)

    def distribution(self, points: Floats, which: Any, index: Any, jets: bool) -> Family:
        """The distribution at `points[index]`, which belong to the functions `which[index]`."""
        steps = [points[index, i] for i in range(len(self.free))]
        if jets:
            steps = [Jet.variable(step, i) for i, step in enumerate(steps)]
        return self.family._unchecked(self.params(steps, which[index]))

    def to_params(self, points: Floats) -> Params:
        """The parameters at each function's point. One on a bound is exactly that bound."""
        params = self.params(list(points.T), slice(None))
        if np.count_nonzero((points <= self.low) | (points >= self.high)):
            for i, (name, (low, high)) in enumerate(zip(self.free, self.bounds, strict=True)):
                inner = np.where(points[:, i] >= self.high[:, i], high, params[name])
                params[name] = np.where(points[:, i] <= self.low[:, i], low, inner)
        return params

    def slopes(self, points: Floats) -> Floats:
        """How fast the free parameters move there, as [function, parameter, coordinate]."""
        plain, along, axes = self.unmixed(points)
        moved = plain.params([Jet.variable(step, i) for i, step in enumerate(along.T)], slice(None))
        slopes = np.zeros((*points.shape, len(self.free)))
        for i, name in enumerate(self.free):
            for j, slope in moved[name].first.items():
                slopes[:, i, j] = slope
        return slopes if axes is None else slopes @ axes


def _along(axes: Floats, steps: Sequence[Any]) -> list[Any]:
    """Each parameter's step, from those along some axes. Jets must be the variables, in order."""
    along = np.array(list(map(value_of, steps)))
    values = list((axes @ along.reshape(len(axes), -1)).reshape(along.shape))
    if not isinstance(steps[0], Jet):
        return values
    slopes = ({j: slope for j, slope in enumerate(line) if slope} for line in axes.tolist())
    return [Jet(value, first, {}) for value, first in zip(values, slopes, strict=True)]

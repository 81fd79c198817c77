"""Where the data's own cdf puts its mass, in the forms that plots need."""

import dataclasses

import numpy as np

from likeliest._data.empirical_cdf import empirical_cdf
from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats
from likeliest.distributions.univariate import Univariate

_NO_MASS = 1e-9


class EmpiricalMass:
    """The cdf rises to `reached[i]` from `starts[i]` to `steps[i]`: at once, for an exact value.

    Mass that is known only to lie below or above a limit gets a range in which to be drawn, as
    wide as the fit suggests. Those are the `open_ranges`.
    """

    def __init__(self, data: Columns, fitted: Univariate, log_axis: bool) -> None:
        low, high = data.truncation or (-np.inf, np.inf)
        low = fitted._just_below(low) + 0.5 * fitted.discrete
        truncation = None if data.truncation is None else (low, np.asarray(high))
        self.name, steps, reached = empirical_cdf(dataclasses.replace(data, truncation=truncation))
        rises = np.diff(reached, prepend=0) > (_NO_MASS if self.name == "Turnbull" else 0)
        self.steps, self.reached = steps[rises], np.minimum(reached[rises], 1)

        lower, upper = np.maximum(data.lower, low), data.lower if data.upper is None else data.upper
        lefts = np.union1d(lower, np.append(self.steps, -np.inf))
        exact = np.isin(self.steps, data.lower[data.lower == upper])
        self.starts = np.where(exact, self.steps, lefts[lefts.searchsorted(self.steps) - 1])

        self._fitted, self._log_axis = fitted, log_axis
        finite = np.append(lower, upper)[np.isfinite(np.append(lower, upper))]
        self._reach = float(np.ptp(finite) or abs(finite[0]) or 1)
        self.open_ranges: list[tuple[float, float]] = []
        if len(self.steps) and not (exact[0] or self._can_draw_from(self.starts[0])):
            self.starts[0] = self._start_below(self.steps[0])
            self.open_ranges.append((self.starts[0], self.steps[0]))
        starts = np.floor(self.starts) - exact if fitted.discrete else self.starts
        starts = np.minimum(starts, np.nextafter(self.steps, -np.inf))
        self._knots = np.column_stack([starts, self.steps]).ravel()
        self._levels = np.append(0, np.repeat(self.reached, 2))[:-1]
        if (seen := self.reached.max(initial=0)) < 1 - _NO_MASS:
            last = max(lower.max(), self.steps.max(initial=-np.inf))
            self.open_ranges.append((last, self._end_above(last)))
            self._knots = np.append(self._knots, self.open_ranges[-1])
            self._levels = np.append(self._levels, [seen, 1])

    def below(self, x: Floats) -> Floats:
        """The cdf, with the mass of each range spread evenly over it."""
        return np.asarray(np.interp(x, self._knots, self._levels))

    def bin_edges(self, even: Floats) -> Floats:
        """Edges near these, that hold all the mass and give each open range a bin of its own."""
        ends = [self._knots[0], self._knots[-1]]
        if self.name == "Turnbull" and len(self.steps):  # it is known only at its own steps
            even = self.steps[np.minimum(self.steps.searchsorted(even), len(self.steps) - 1)]
        if len(self.steps) and self.starts[0] == self.steps[0]:
            ends[0] = self.steps[0]
        for start, end in self.open_ranges:
            even = even[(even < start) | (even > end)]
        edges = np.union1d(even, np.append(ends, self.open_ranges))
        return edges if len(edges) > 1 else np.append(edges, edges + 1)

    def plotting_positions(self) -> tuple[Floats, Floats]:
        """A value for each step, and the level of the cdf there, strictly between 0 and 1.

        An exact value stands midway up its jump (Hazen, 1914). A range is known at its top, unless
        the cdf reaches 1 there, which no quantile does; then it stands at its middle.
        """
        midway = (self.starts == self.steps) | (self.reached > 1 - _NO_MASS)
        values = np.where(midway, self.starts + (self.steps - self.starts) / 2, self.steps)
        return values, self.reached - midway * np.diff(self.reached, prepend=0) / 2

    def _can_draw_from(self, start: float) -> bool:
        on_axis = start > (0 if self._log_axis else -np.inf)
        return bool(on_axis and start >= self._fitted._support_bounds[0])

    def _start_below(self, limit: float) -> float:
        fitted = self._fitted
        least = float(fitted._support_bounds[0]) - fitted.discrete
        if not self._log_axis and 0 < limit - least <= self._reach:
            return least
        start = float(fitted.quantile(0.1 * fitted.cdf(limit)))
        if self._log_axis:
            return float(np.clip(start, limit / 100, limit / 1.5))
        return float(np.clip(start, limit - self._reach, limit - self._reach / 20))

    def _end_above(self, limit: float) -> float:
        end = float(self._fitted.quantile(1 - 0.2 * self._fitted.sf(limit)))
        if self._log_axis:
            return float(np.clip(end, 1.5 * limit, 100 * limit))
        end = float(np.clip(end, limit + self._reach / 20, limit + self._reach))
        return float(np.ceil(end)) if self._fitted.discrete else end

"""The four panels for a fit of one variable: its density, its cdf, Q-Q and P-P."""

import dataclasses
import re
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from likeliest._numerics.arrays import Floats
from likeliest.fitting.inference.goodness import conditional_cdf
from likeliest.fitting.inference.parametric_bootstrap import widest_truncation
from likeliest.fitting.plots.empirical_mass import EmpiricalMass
from likeliest.fitting.plots.fitted import Fitted
from likeliest.plotting.canvas import DATA, FITTED, curves, label

_MOST_POINTS = 1500
_CURVE_POINTS = 400
_MOST_BARS = 90


class Picture:
    """The fit and the truth, both within the truncation window, beside the data."""

    def __init__(self, fit: Fitted, truth: Any) -> None:
        data = fit.observations()
        fitted = fit.distribution._first_marginal()
        lower = np.ravel(data.lower)
        if fitted._circular and data.upper is None:
            lower = (lower - fitted.loc + np.pi) % (2 * np.pi) + fitted.loc - np.pi
        self.data = dataclasses.replace(data, lower=lower)
        self.fitted = fitted
        self.name = variable_name(fit)
        self.curves = curves(fitted, None if truth is None else truth._first_marginal())
        self.window = widest_truncation(data)
        ends = np.concatenate([lower, [] if data.upper is None else data.upper])
        self.log, span = _axis(ends[np.isfinite(ends)], fitted.discrete)
        self.mass = EmpiricalMass(self.data, fitted, self.log)
        self.estimate, self.steps, self.reached = self.mass.name, self.mass.steps, self.mass.reached
        self.observed_span = span
        shown = [*span, *np.ravel(self.mass.open_ranges)]
        self.span = min(shown), max(shown)

    def density(self, panel: Any) -> None:
        """Bars for the data, under a curve for a density or stems for a mass."""
        grid = self._grid()
        if self.fitted.discrete:
            heights = self._bars(panel, grid)
            self._stems(panel, grid)
            ylabel = "probability"
        else:
            heights = self._histogram(panel)
            stretch = grid * np.log(10) if self.log else 1
            for distribution, name, color, style in self.curves:
                height = self._height(distribution, grid) * stretch
                panel.plot(grid, height, style, color=color, label=name)
            ylabel = "density per decade" if self.log else "density"
            panel.set_xlim(grid[0], grid[-1])
        ceiling = 2.5 * heights.max(initial=0) or np.inf  # or a pole would flatten the data
        panel.set_ylim(0, min(1.2 * panel.get_ylim()[1], ceiling))
        self._finish(panel, ylabel, legend="upper right")

    def cdf(self, panel: Any) -> None:
        """The steps of the data's own cdf, beside the curves."""
        some, grid = self._some(), self._grid()
        steps = np.append(self.steps[:1], self.steps[some])
        reached = np.append(0, self.reached[some])
        if len(steps) and self.mass.starts[0] < steps[0]:  # its rise to there is not known
            steps, reached = steps[1:], reached[1:]
        elif not len(steps):
            steps, reached = np.array(self.observed_span), np.zeros(2)
        panel.step(steps, reached, where="post", color="black", linewidth=1, label=self.estimate)
        for distribution, name, color, style in self.curves:
            drawstyle = "steps-post" if distribution.discrete else "default"
            levels = conditional_cdf(distribution, grid, self.window)
            panel.plot(grid, levels, style, color=color, label=name, drawstyle=drawstyle)
        panel.set_xlim(grid[0], grid[-1])
        self._finish(panel, "cumulative probability", legend="lower right")

    def qq(self, panel: Any) -> None:
        """Observed values against the fit's quantiles."""
        some = self._some()
        first, last = 0, 1
        if self.window is not None:
            low, high = self.window
            first, last = self.fitted.cdf([self.fitted._just_below(low), high])
        values, positions = self.mass.plotting_positions()
        levels = first + (last - first) * positions[some]
        _against_diagonal(panel, self.fitted.quantile(levels), values[some])
        panel.set(title="Q-Q", xlabel="fitted quantile", ylabel=f"observed {self.name}")
        if self.log:
            panel.set(xscale="log", yscale="log")

    def pp(self, panel: Any) -> None:
        """The data's cdf against the fit's."""
        some = self._some()
        values, observed = self.mass.plotting_positions()
        if self.fitted.discrete:
            values, observed = self.steps, self.reached
        expected = conditional_cdf(self.fitted, values[some], self.window)
        _against_diagonal(panel, expected, observed[some])
        panel.set(title="P-P", xlabel="fitted probability", ylabel=f"{self.estimate} probability")

    def _bars(self, panel: Any, grid: Floats) -> Any:
        """Draw the share of the data at each count, and return the heights."""
        edges = np.append(grid[0] - 1, grid)
        heights = np.diff(self.mass.below(edges)) / np.diff(edges)
        spacing = np.diff(grid).min(initial=np.inf).clip(max=np.ptp(grid) + 1)
        panel.bar(grid, heights, 0.8 * spacing, color=DATA, alpha=0.6, label="data")
        self._hatch(panel, edges, heights)
        return heights

    def _stems(self, panel: Any, grid: Floats) -> None:
        for number, (distribution, name, color, style) in enumerate(self.curves):
            height = self._height(distribution, grid)
            at = grid + 0.25 * (number - (len(self.curves) - 1) / 2)
            panel.vlines(at, 0, height, color, style)
            panel.plot(at, height, "os"[number], color=color, markersize=4, label=name)

    def _histogram(self, panel: Any) -> Any:
        """Draw the density of the data in bins, and return the heights."""
        bins = int(np.clip(2 * len(self.steps) ** (1 / 3), 6, 60))  # Rice's rule
        edges = self.mass.bin_edges(self._spaced(*self.observed_span, bins + 1))
        reached = np.append(0, self.mass.below(edges[1:]))
        heights = np.diff(reached) / np.diff(np.log10(edges) if self.log else edges)
        exact = self.data.upper is None and self.estimate == "empirical"
        name = "data" if exact else f"data ({self.estimate})"
        panel.stairs(heights, edges, fill=True, color=DATA, alpha=0.6, label=name)
        self._hatch(panel, edges, heights)
        return heights

    def _hatch(self, panel: Any, edges: Floats, heights: Floats) -> None:
        """Mark the bars whose area is known, but not how far they reach."""
        style = {"facecolor": "none", "edgecolor": DATA, "hatch": "//"}
        for number, ends in enumerate(self.mass.open_ranges):
            height = heights[min(int(edges.searchsorted(ends[0])), len(heights) - 1)]
            at = np.add(ends, 0.5 * self.fitted.discrete)
            panel.fill_between(at, height, label="" if number else "censored", **style)

    def _height(self, distribution: Any, grid: Floats) -> Any:
        if self.window is None:
            return distribution.pdf(grid)
        low, high = self.window
        below = distribution._just_below(low)
        log_mass = (
            distribution._log_between(below, high) if high < np.inf else distribution.logsf(below)
        )
        return np.where(
            (grid >= low) & (grid <= high), np.exp(distribution.logpdf(grid) - log_mass), 0
        )

    def _some(self) -> Any:
        """Enough of the steps to draw, with both tails whole."""
        count = len(self.steps)
        spread = np.linspace(0, count - 1, min(count, _MOST_POINTS)).astype(int)
        return np.unique(np.concatenate([spread, np.arange(count)[:100], np.arange(count)[-100:]]))

    def _grid(self) -> Floats:
        low, high = self.span
        if self.fitted.discrete:
            step = np.ceil((high - low + 5) / _MOST_BARS)
            return np.arange(max(low - 2, self.fitted._support_bounds[0]), high + 3, step)
        margin = 0 if self.log else (0.08 * (high - low) or 1)
        return self._spaced(low - margin, high + margin, _CURVE_POINTS)

    def _spaced(self, low: float, high: float, count: int) -> Floats:
        high = high if high > low else low + 1
        return np.geomspace(low, high, count) if self.log else np.linspace(low, high, count)

    def _finish(self, panel: Any, ylabel: str, legend: str) -> None:
        panel.set(xlabel=self.name, ylabel=ylabel, xscale="log" if self.log else "linear")
        if self.fitted.discrete:
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.legend(frameon=False, loc=legend)


def variable_name(fit: Fitted) -> str:
    """The name of the fitted column, as an axis shows it."""
    named = re.match(r'column "(.*)"', fit.subject)
    return label(named[1]) if named else "value"


def _axis(values: Floats, discrete: bool) -> tuple[bool, tuple[float, float]]:
    """Whether the axis is logarithmic, and the range that it shows.

    Positive values that span decades are legible only on a log axis; wild outliers on none.
    """
    low, inner_low, inner_high, high = np.quantile(values, [0, 0.05, 0.95, 1])
    spans_decades = low > 0 and high > 300 * low and high > 20 * np.median(values)
    if spans_decades and not discrete:
        return True, (low, high)
    reach = 2 * (inner_high - inner_low) or np.inf
    return False, (max(low, inner_low - reach), min(high, inner_high + reach))


def _against_diagonal(panel: Any, x: Floats, y: Floats) -> None:
    both = np.append(x, y)
    finite = both[np.isfinite(both)]
    ends = (finite.min(), finite.max()) if len(finite) else ()
    panel.plot(ends, ends, color=DATA, linewidth=1)
    panel.plot(x, y, ".", color=FITTED, markersize=4)

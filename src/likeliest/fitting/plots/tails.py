"""Plots that stretch the tails: probability paper, return levels, and the log-log tail."""

from dataclasses import replace
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats
from likeliest.errors import unknown
from likeliest.fitting.plots.scene import Scene
from likeliest.plotting import lines
from likeliest.plotting.axis import log_axis, spaced, value_axis
from likeliest.plotting.paper import PAPERS, rule, straightest

_PERCENTILES = np.linspace(0.01, 0.99, 99)


def probability(panel: Any, scene: Scene) -> None:
    """The cdf on probability paper: by default, the one on which the first fit is straightest."""
    values = np.concatenate([observed.values for observed, _ in scene.samples])
    first = scene.layers[0].distribution
    positive = bool(np.all(_positions(scene)[0] > 0) and values.max() > 0)
    name = scene.paper or straightest(_PERCENTILES, first.quantile(_PERCENTILES), positive)
    if name not in PAPERS:
        raise unknown("paper", name, PAPERS)
    paper = PAPERS[name]
    if paper.log and not positive:
        raise ValueError(f"{name.title()} paper needs values above 0. Use normal or gumbel paper.")

    levels = _positions(scene)[1]
    bottom, top = paper.forward(np.array([levels.min(initial=0.02), levels.max(initial=0.5)]))
    bottom, top = paper.inverse(np.array([bottom, top]) + np.array([-0.08, 0.08]) * (top - bottom))
    top = min(top, 1 - 1e-10)
    # The curves cross the whole sheet, if they do so within reach of the data.
    ends = np.ravel([layer.seen.quantile([bottom, top]) for layer in scene.layers])
    grid = _around(values, ends, paper.log)
    for observed, style in scene.samples:
        lines.points(panel, *observed.positions(), style)
    scene.draw(panel, lambda it, x: it.cdf(x), grid)
    rule(panel, paper, bottom, top)
    value_axis(panel, grid, paper.log)
    panel.set(xlabel=scene.name, ylabel=f"cumulative probability ({name.title()} paper)")
    lines.legend(panel, "best" if len(scene.samples) > 1 else "upper left")


def return_level(panel: Any, scene: Scene) -> None:
    """The value that is exceeded once in each period, on average."""
    per_year = 1.0 if scene.per_year is None else scene.per_year
    if not 0 < per_year < np.inf:
        raise ValueError(f"per_year is the number of values in a year, and cannot be {per_year}.")
    for observed, style in scene.samples:
        values, levels = observed.positions()
        lines.points(panel, 1 / ((1 - levels) * per_year), values, style)
    # Counted in values: to several times the longest record, and at least to 200 years.
    longest = max(200 * per_year, 3 / (1 - _positions(scene)[1].max(initial=0.5)))
    periods = spaced(1.05, longest, log=True)
    if scene.discrete:  # the quantiles of counts jump, so they have no profile
        scene = replace(scene, level=None)
    scene.draw(panel, lambda it, p: it.quantile(p), 1 - 1 / periods, periods / per_year)
    log_axis(panel, "x", 1 / per_year, longest / per_year)
    drawn = np.concatenate([line.get_ydata() for line in panel.lines])
    low, high = _around(drawn[np.isfinite(drawn)], panel.dataLim.intervaly[1:], scene.log)[[0, -1]]
    if scene.log:
        log_axis(panel, "y", low, high)
    else:
        panel.set_ylim(low, high)
    unit = "observations" if scene.per_year is None else "years"
    panel.set(xlabel=f"return period ({unit})", ylabel=f"return level of {scene.name}")
    panel.grid(which="both", color="0.92")
    lines.legend(panel, "upper left")


def tail(panel: Any, scene: Scene) -> None:
    """The chance of exceeding each positive value, on log axes, where a power law is straight."""
    values, levels = _positions(scene)
    if not np.any(values > 0):
        raise ValueError("A log-log tail needs values above 0 that are not right-censored.")
    for observed, style in scene.samples:
        x, below = observed.positions()
        lines.points(panel, x[x > 0], 1 - below[x > 0], style)
    # The lowest twentieth may reach down for decades, and says nothing of the tail.
    start = values[(values > 0) & (levels >= min(0.05, levels[values > 0].max()))].min()
    grid = spaced(start, 2 * values.max(), log=True)
    scene.draw(panel, lambda it, x: it.sf(x), grid)
    log_axis(panel, "x", grid[0], grid[-1])
    log_axis(panel, "y", (1 - levels.max()) / 5, 1.2)
    panel.set(xlabel=scene.name, ylabel="probability of exceeding")
    lines.legend(panel, "lower left")


def _positions(scene: Scene) -> tuple[Floats, Floats]:
    """The values and plotting positions of all the data together."""
    values, levels = np.hstack([observed.positions() for observed, _ in scene.samples])
    return values, levels


def _around(values: Floats, wanted: Floats, log: bool) -> Floats:
    """A grid over the values, widened towards those `wanted` by at most its own width."""
    if log:
        return np.exp(_around(np.log(values[values > 0]), np.log(wanted[wanted > 0]), False))
    low, high = values.min(), values.max()
    width = high - low or 1
    ends = np.append(wanted.clip(low - width, high + width), [low - width / 30, high + width / 30])
    return spaced(np.nanmin(ends), np.nanmax(ends), log=False)

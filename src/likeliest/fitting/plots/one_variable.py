"""A density, a cdf, a survival curve or a hazard over the data; and Q-Q and P-P plots."""

from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats
from likeliest.fitting.plots.scene import Observed, Scene
from likeliest.plotting import lines
from likeliest.plotting.axis import log_axis, spaced
from likeliest.plotting.styles import GRAY, Style

_MOST_HISTOGRAMS = 4  # more would hide each other
_MOST_TICKS = 300


def density(panel: Any, scene: Scene) -> None:
    """Bars for the data, under a curve for a density or stems for a mass."""
    grid, tallest = scene.grid(open_ranges=True), 0.0
    alone = len(scene.samples) == 1
    for observed, style in scene.samples if len(scene.samples) <= _MOST_HISTOGRAMS else ():
        look = {"color": GRAY, "alpha": 0.6} if alone else {"color": style.color, "alpha": 0.2}
        if scene.discrete:
            edges = np.append(grid[0] - 1, grid)
            heights = np.diff(observed.mass.below(edges)) / np.diff(edges)
            spacing = np.diff(grid).min(initial=np.inf).clip(max=np.ptp(grid) + 1)
            panel.bar(grid, heights, 0.8 * spacing, label=style.name, **look)
        else:
            heights, edges = _histogram(observed, scene.log)
            estimate = observed.mass.name
            name = f"data ({estimate})" if alone and estimate != "empirical" else style.name
            panel.stairs(heights, edges, fill=True, label=name, **look)
        _hatch(panel, observed, edges, heights, 0.5 * scene.discrete, alone)
        tallest = max(tallest, heights.max(initial=0))
    stretch = grid * np.log(10) if scene.log else 1
    series = [(layer.seen.pdf(grid) * stretch, layer.style) for layer in scene.layers]
    if scene.discrete and np.all(np.diff(grid) == 1):
        lines.stems(panel, grid, series)
    else:
        for heights, style in series:
            lines.curve(panel, grid, heights, style)
    ceiling = 2.5 * tallest or np.inf  # or a pole would flatten the data
    panel.set_ylim(0, min(1.2 * panel.get_ylim()[1], ceiling))
    ylabel = "probability" if scene.discrete else "density per decade" if scene.log else "density"
    scene.finish(panel, grid, ylabel, "upper right")


def cdf(panel: Any, scene: Scene) -> None:
    """The steps of the data's own cdf, beside the curves."""
    grid = scene.grid()
    for observed, style in scene.samples:
        _steps(panel, observed, style, upper=False)
    scene.draw(panel, lambda it, x: it.cdf(x), grid)
    scene.finish(panel, grid, "cumulative probability", "lower right")


def survival(panel: Any, scene: Scene) -> None:
    """The same from above. Lifetimes start at 0, unless the axis is logarithmic."""
    grid = scene.grid()
    start = min(float(layer.seen._support_bounds[0]) for layer in scene.layers)
    if not (scene.log or scene.discrete) and start >= 0:
        grid = spaced(start, grid[-1], log=False)
    for observed, style in scene.samples:
        _steps(panel, observed, style, upper=True)
    scene.draw(panel, lambda it, x: it.sf(x), grid)
    scene.finish(panel, grid, "survival probability", "best")


def hazard(panel: Any, scene: Scene) -> None:
    """The hazard, over the data's mean hazard in bins that hold equally many events."""
    grid = scene.grid()
    low = min(observed.span[0] for observed, _ in scene.samples)
    high = max(observed.span[1] for observed, _ in scene.samples)
    grid = grid[(grid >= low) & (grid <= high)] if high > low else grid
    for observed, style in scene.samples if len(scene.samples) <= _MOST_HISTOGRAMS else ():
        mass = observed.mass
        steps, reached = mass.steps[mass.reached < 1], mass.reached[mass.reached < 1]
        if len(steps) > 1 and not scene.discrete:
            bins = int(np.clip(np.sqrt(len(steps)) / 1.5, 1, 20))
            cuts = np.linspace(0, len(steps) - 1, bins + 1).astype(int)
            rates = -np.diff(np.log1p(-reached[cuts])) / np.diff(steps[cuts])
            look = {"color": style.color, "linewidth": 0.8, "label": style.name}
            panel.stairs(rates, steps[cuts], baseline=None, **look)
    scene.draw(panel, lambda it, x: it.hazard(x), grid)
    # A hazard may have a pole at either end, which must not flatten the rest.
    usual = [np.nanquantile(it.seen.hazard(grid), 0.9, method="lower") for it in scene.layers]
    if 0 < 30 * min(usual) < max(usual) < np.inf:  # nor must one curve flatten another
        log_axis(panel, "y", min(usual) / 30, 3 * max(usual))
    else:
        panel.set_ylim(0, min(1.3 * panel.dataLim.y1, 3 * max(usual) or np.inf))
    scene.finish(panel, grid, "hazard", "best")


def qq(panel: Any, scene: Scene) -> None:
    """Observed values against the fit's quantiles."""
    pairs = []
    for layer in scene.layers:
        values, levels = layer.observed.positions()
        pairs.append((layer.seen.quantile(levels), values))
    _against_diagonal(panel, scene, pairs)
    panel.set(title="Q-Q", xlabel="fitted quantile", ylabel=f"observed {scene.name}")
    if scene.log:
        panel.set(xscale="log", yscale="log")


def pp(panel: Any, scene: Scene) -> None:
    """The data's cdf against the fit's."""
    pairs = []
    for layer in scene.layers:
        mass, some = layer.observed.mass, layer.observed.some()
        values, levels = layer.observed.positions()
        if scene.discrete:
            values, levels = mass.steps[some], mass.reached[some]
        pairs.append((layer.seen.cdf(values), levels))
    _against_diagonal(panel, scene, pairs)
    estimate = scene.layers[0].observed.mass.name
    panel.set(title="P-P", xlabel="fitted probability", ylabel=f"{estimate} probability")


def _histogram(observed: Observed, log: bool) -> tuple[Floats, Floats]:
    """The density of the data in bins, and their edges."""
    mass = observed.mass
    bins = int(np.clip(2 * len(mass.steps) ** (1 / 3), 6, 60))  # Rice's rule
    low, high = observed.span
    low = max(low, mass.starts[0]) if len(mass.starts) else low  # no mass lies before that
    edges = mass.bin_edges(spaced(low, high, log, bins + 1))
    reached = np.append(0, mass.below(edges[1:]))
    return np.diff(reached) / np.diff(np.log10(edges) if log else edges), edges


def _hatch(
    panel: Any, observed: Observed, edges: Floats, heights: Floats, shift: float, named: bool
) -> None:
    """Mark the bars whose area is known, but not how far they reach."""
    look = {"facecolor": "none", "edgecolor": GRAY, "hatch": "//"}
    for number, ends in enumerate(observed.mass.open_ranges):
        height = heights[min(int(edges.searchsorted(ends[0])), len(heights) - 1)]
        name = "censored" if named and not number else ""
        panel.fill_between(np.add(ends, shift), height, label=name, **look)


def _steps(panel: Any, observed: Observed, style: Style, upper: bool) -> None:
    """The data's own cdf, or 1 minus it, with a tick at each right-censored value."""
    mass, some, data = observed.mass, observed.some(), observed.data
    # Mass that is known only to lie in a range is spread evenly over it.
    x = np.column_stack([mass.starts[some], mass.steps[some]]).ravel()
    x = np.concatenate([[observed.values.min()], x, [observed.values.max()]])
    levels = np.repeat(np.append(0, mass.reached[some]), 2)
    if len(some) and mass.starts[0] < x[0]:  # its rise to the first limit is not known
        x, levels = x[2:], levels[2:]
    levels = 1 - levels if upper else levels
    name = style.name and mass.name
    panel.plot(x, levels, color=style.color, linewidth=0.9, label=name)
    if mass.name == "Kaplan-Meier" and data.upper is not None:
        times = np.unique(data.lower[data.upper == np.inf])
        if 0 < len(times) <= _MOST_TICKS:
            at = levels[x.searchsorted(times, "right") - 1]
            panel.plot(times, at, "|", color=style.color, markersize=5, label=name and "censored")


def _against_diagonal(panel: Any, scene: Scene, pairs: list[tuple[Floats, Floats]]) -> None:
    both = np.concatenate([each for pair in pairs for each in pair])
    finite = both[np.isfinite(both)]
    ends = (finite.min(), finite.max()) if len(finite) else ()
    panel.plot(ends, ends, color=GRAY, linewidth=1)
    for pair, layer in zip(pairs, scene.layers, strict=True):
        lines.points(panel, *pair, layer.style)
    if len(pairs) > 1:
        lines.legend(panel, "upper left")

"""A line for each name: shares of categories, the evidence for a row's class, and intervals."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from likeliest._numerics.arrays import Floats
from likeliest.plotting.axis import grid_around, log_axis, spans_decades
from likeliest.plotting.canvas import Canvas, PlotAxes, PlotPath
from likeliest.plotting.lines import legend
from likeliest.plotting.styles import BLUE, GRAY, RED, Style, label, labels
from likeliest.wording import rounded

_MOST_SHARES = 30


def draw_shares(
    canvas: Canvas,
    names: Iterable[object],
    what: object,
    series: Sequence[tuple[Floats, Style]],
    counts: Floats | None = None,
) -> None:
    """The largest shares under some distributions, over bars for any observed counts."""
    (panel,) = canvas.panels()
    sizes = series[0][0] if counts is None else counts / counts.sum()
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_SHARES])
    places = np.arange(len(shown))
    panel.barh(places, sizes[shown], color=GRAY, alpha=0.6, label="" if counts is None else "data")
    for shares, style in series:
        panel.plot(shares[shown], places, style.marker, color=style.color, label=style.name)
    panel.set_yticks(places, labels(np.fromiter(names, object)[shown], 24))
    panel.tick_params("y", labelsize="medium" if len(shown) <= 20 else "x-small")
    panel.invert_yaxis()
    panel.set(xlabel="share", ylabel=label(what))
    legend(panel, "best")


def draw_amounts(
    panel: Any,
    names: Iterable[object],
    amounts: Sequence[float],
    colors: str | Sequence[str] = BLUE,
) -> None:
    """A named bar for each amount, with its figure."""
    bars = panel.barh(range(len(amounts)), np.clip(amounts, -1e300, 1e300), 0.65, color=colors)
    panel.bar_label(bars, list(map(rounded, amounts)), padding=3, fontsize="small")
    panel.set_yticks(range(len(amounts)), labels(names, 36))
    panel.invert_yaxis()
    panel.margins(x=0.16)
    panel.locator_params("x", nbins=5)


def amounts_figure(amounts: Mapping[str, float], what: str, path: PlotPath) -> Figure:
    """`draw_amounts` by itself."""
    canvas = Canvas(path)
    (panel,) = canvas.panels()
    draw_amounts(panel, amounts, list(amounts.values()))
    panel.set_xlabel(what)
    return canvas.finish()


def explanation_figure(
    shares: Sequence[tuple[str, str, float]],
    of: object,
    against: object,
    chances: Sequence[str],
    path: PlotPath,
    ax: PlotAxes,
) -> Figure:
    """See `Explanation.plot`. A share is a name, the row's value or "", and its size."""
    names = [
        f"{label(name, 28)} = {label(at, 18)}" if at else label(name) for name, at, _ in shares
    ]
    sizes = [size for _, _, size in shares]
    of, against = label(of, 24), label(against, 24)
    canvas = Canvas(path, ax)
    (panel,) = canvas.panels()
    colors = [BLUE if size > 0 else RED for size in sizes]
    panel.barh(range(len(names)), np.clip(sizes, -1e3, 1e3), color=colors)
    panel.set_yticks(range(len(names)), names)
    panel.invert_yaxis()
    panel.axvline(0, color="black", linewidth=0.8)
    title = f"{of} ({chances[0]}) against\n{against} ({chances[1]}): log-odds {sum(sizes):.2f}"
    panel.set(title=title, xlabel=f"share of the log-odds (above 0: for {of})")
    return canvas.finish()


def intervals_figure(
    estimates: Mapping[str, tuple[float, float, float]], what: str, path: PlotPath
) -> Figure:
    """Named estimates, each between the ends of its interval. One with no end leaves the panel."""
    canvas = Canvas(path)
    (panel,) = canvas.panels()
    values, lows, highs = figures = np.array(list(estimates.values())).T
    finite = figures[np.isfinite(figures)]
    places = np.arange(len(values))
    if spans_decades(finite):
        log_axis(panel, "x", finite.min() / 1.3, finite.max() * 1.3)
    else:
        panel.set_xlim(grid_around(finite.min(), finite.max(), False, None)[[0, -1]])
        panel.locator_params("x", nbins=5)
    panel.hlines(places, *np.clip([lows, highs], *panel.get_xlim()), BLUE)
    panel.plot(values, places, "o", color=BLUE)
    panel.set_yticks(places, labels(estimates, 28))
    panel.set(xlabel=label(what, 60), ylim=(len(values) - 0.5, -0.5))
    return canvas.finish()

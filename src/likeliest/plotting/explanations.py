"""The picture of why one row got its class."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from likeliest.plotting.canvas import FITTED, TRUE, Canvas, PlotAxes, PlotPath, label


def explanation_figure(
    shares: Sequence[tuple[str, float]], of: object, against: object, path: PlotPath, ax: PlotAxes
) -> Figure:
    """See `Explanation.plot`. The named shares add up to the log-odds of `of`."""
    names, sizes = zip(*shares, strict=True)
    of, against = label(of, 24), label(against, 24)
    canvas = Canvas(path, ax)
    (panel,) = canvas.panels()
    colors = [FITTED if size > 0 else TRUE for size in sizes]
    panel.barh(range(len(names)), np.clip(sizes, -1e3, 1e3), color=colors)
    panel.set_yticks(range(len(names)), [label(name, 32) for name in names])
    panel.invert_yaxis()
    panel.axvline(0, color="black", linewidth=0.8)
    title = f"{of} against {against}: log-odds {sum(sizes):.2f}"
    panel.set(title=title, xlabel=f"share of the log-odds (above 0: for {of})")
    return canvas.finish()

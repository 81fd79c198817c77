"""Curves."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from likeliest._numerics.arrays import Floats
from likeliest.plotting.canvas import FITTED, Canvas, PlotAxes, PlotPath


def trace_figure(values: Floats, method: str, path: PlotPath, ax: PlotAxes) -> Figure:
    """See `Trace.plot`."""
    canvas = Canvas(path, ax)
    (panel,) = canvas.panels()
    panel.plot(values, marker=".", color=FITTED)
    panel.set(xlabel="step", ylabel="objective", title=f"Search by {method}")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return canvas.finish()

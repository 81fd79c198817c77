"""What all plots share: colors, safe labels, and saving."""

import math
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from likeliest._writing import atomically
from likeliest.wording import counted, printable

# Okabe and Ito's palette, which color-blind readers can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
MARKERS = "os^Dv<>P*"
FITTED, TRUE, DATA = COLORS[0], COLORS[1], "#999999"
FORMATS = (".png", ".svg", ".pdf")
LINE_STYLES = ("-", "--", "-.", ":")

PlotPath: TypeAlias = str | PathLike[str] | None
PlotAxes: TypeAlias = Axes | Iterable[Axes] | None


class Canvas:
    """Where a plot goes: on the caller's axes or in a new figure, and to a file if one is named.

    A new figure that is not saved belongs to pyplot, so that `show` shows it.
    """

    figure: Figure

    def __init__(self, path: PlotPath = None, ax: PlotAxes = None, pyplot: bool = True) -> None:
        if path is not None:
            check_format(path)
        self._path = path
        self._given = None if ax is None else np.ravel(np.array(ax, object)).tolist()
        self._pyplot = pyplot and path is None

    def panels(self, count: int = 1, projection: str | None = None) -> list[Any]:
        """The axes to draw on. New ones stand three to a row, or four in a square."""
        if self._given is not None:
            if len(self._given) != count:
                raise ValueError(
                    f"This plot has {counted(count, 'panel')}, so ax= needs as many axes, "
                    f"not {len(self._given)}."
                )
            if projection and self._given[0].name != projection:
                raise ValueError(f"This plot needs axes made with projection={projection!r}.")
            self.figure = self._given[0].get_figure(root=True)
            return list(self._given)
        rows = math.ceil(count / 3)
        columns = math.ceil(count / rows)
        size = (6.4, 4.4) if count == 1 else (4.8 * columns, 3.8 * rows)
        if self._pyplot:
            from matplotlib import pyplot

            self.figure = pyplot.figure(figsize=size, layout="constrained")
        else:
            self.figure = Figure(figsize=size, layout="constrained")
        panels = [
            self.figure.add_subplot(rows, columns, place + 1, projection=projection)
            for place in range(count)
        ]
        for panel in panels:
            panel.spines[["top", "right"]].set_visible(False)
        return panels

    def finish(self, title: str = "") -> Figure:
        """The figure, after saving it if there is a path. The caller's own figure gets no title."""
        if title and self._given is None:
            self.figure.suptitle(label(title, 70))
        if self._path is not None:
            with atomically(self._path) as stream:
                write(self.figure, stream, Path(self._path).suffix.lower()[1:])
        return self.figure


def curves(fitted: Any, truth: Any) -> list[tuple[Any, str, str, str]]:
    """The distributions to draw, each with its name, color and line style."""
    drawn = [(fitted, "fitted", FITTED, "-")]
    if truth is not None:
        drawn.append((truth, "true", TRUE, "--"))
    return drawn


def check_format(path: str | PathLike[str]) -> None:
    """Refuse a file name that says no known format."""
    if Path(path).suffix.lower() not in FORMATS:
        raise ValueError(f"Cannot write the plot {path}: use one of {', '.join(FORMATS)}.")


def write(figure: Figure, stream: BinaryIO, kind: str) -> None:
    """The figure's bytes."""
    figure.savefig(stream, format=kind, dpi=130)


def label(text: object, longest: int = 48) -> str:
    """Users' text, which Matplotlib must not take for mathematics or hide from a legend."""
    shown = printable(str(text))
    shown = shown if len(shown) <= longest else shown[: longest - 1] + "…"
    if shown.startswith("_"):
        shown = " " + shown
    return shown.replace("$", r"\$")

"""Where a plot is drawn, and how it is saved."""

import math
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from likeliest._writing import atomically
from likeliest.plotting.styles import label
from likeliest.wording import counted

FORMATS = (".png", ".svg", ".pdf")

PlotPath: TypeAlias = str | PathLike[str] | None
PlotAxes: TypeAlias = Axes | Iterable[Axes] | None


class Canvas:
    """Where a plot goes: on the caller's axes or in a new figure, and to a file if one is named.

    A new figure that is not saved belongs to pyplot, so that `show` shows it.
    """

    figure: Figure

    def __init__(self, path: PlotPath = None, ax: PlotAxes = None) -> None:
        if path is not None:
            check_format(path)
        self._path = path
        self._given = None if ax is None else np.ravel(np.array(ax, object)).tolist()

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
        if self._path is None:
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
            panel.set_axisbelow(True)
        return panels

    def finish(self, title: str = "") -> Figure:
        """The figure, after saving it if there is a path. The caller's own figure gets no title."""
        if self._given is None:
            self._make_room_for_legends()
            if title:
                self.figure.suptitle(label(title, int(10 * self.figure.get_figwidth())))
        if self._path is not None:
            with atomically(self._path) as stream:
                write(self.figure, stream, Path(self._path).suffix.lower()[1:])
        return self.figure

    def _make_room_for_legends(self) -> None:
        """Widen the figure by any legend that stands beside its panel."""
        beside = [
            legend.get_window_extent().width / self.figure.dpi
            for panel in self.figure.axes
            if (legend := panel.get_legend()) and legend.get_bbox_to_anchor().x0 >= panel.bbox.x1
        ]
        self.figure.set_figwidth(self.figure.get_figwidth() + sum(beside[:2]))


def check_format(path: str | PathLike[str]) -> None:
    """Refuse a file name that says no known format."""
    if Path(path).suffix.lower() not in FORMATS:
        raise ValueError(f"Cannot write the plot {path}: use one of {', '.join(FORMATS)}.")


def write(figure: Figure, stream: BinaryIO, kind: str) -> None:
    """The figure's bytes."""
    figure.savefig(stream, format=kind, dpi=130)

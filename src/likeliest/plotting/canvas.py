"""What all plots share: colours, safe labels, and saving."""

import math
from pathlib import Path
from typing import Any, BinaryIO

from matplotlib.figure import Figure

from likeliest._writing import atomically
from likeliest.wording import printable

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
MARKERS = "os^Dv<>P*"
FITTED, TRUE, DATA = COLOURS[0], COLOURS[1], "#999999"
FORMATS = (".png", ".svg", ".pdf")

UNSHOWN = object()  # as a path: draw the figure, but neither save it nor hand it to pyplot


def canvas(path: Any, rows: int = 1, columns: int = 1, **axes: Any) -> tuple[Figure, list[Any]]:
    """A figure and its panels. One with no path belongs to pyplot, so `show` shows it."""
    size = (6.4, 4.4) if rows * columns == 1 else (4.8 * columns, 3.8 * rows)
    if path is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=size, layout="constrained")
    else:
        figure = Figure(figsize=size, layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, subplot_kw=axes).ravel())
    if not axes:
        for panel in panels:
            panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def grid_canvas(path: Any, count: int) -> tuple[Figure, list[Any]]:
    """A figure with `count` panels, at most three to a row."""
    rows = math.ceil(count / 3)
    figure, panels = canvas(path, rows, math.ceil(count / rows))
    for spare in panels[count:]:
        spare.set_visible(False)
    return figure, panels[:count]


def curves(fitted: Any, truth: Any) -> list[tuple[Any, str, str, str]]:
    """The distributions to draw, each with its name, colour and line style."""
    drawn = [(fitted, "fitted", FITTED, "-")]
    if truth is not None:
        drawn.append((truth, "true", TRUE, "--"))
    return drawn


def finished(figure: Figure, path: Any) -> Figure:
    """The figure, after saving it if there is a path."""
    if path is not None and path is not UNSHOWN:
        check_format(path)
        with atomically(path) as stream:
            write(figure, stream, Path(path).suffix.lower()[1:])
    return figure


def check_format(path: Any) -> None:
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

"""Pictures of a classifier: decision regions."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy import special

from likeliest._data.columns import factorize
from likeliest._data.features import Coded, Features, Schema
from likeliest._numerics.arrays import Floats, Integers
from likeliest.classify.likelihoods.base import column_names
from likeliest.classify.model import Model
from likeliest.decisions.loss import Loss
from likeliest.errors import unknown
from likeliest.plotting.canvas import Canvas, PlotAxes, PlotPath
from likeliest.plotting.lines import curve, legend
from likeliest.plotting.styles import DATA, Style, label, styles

_PIXELS, _ZOOM = 400, 4
_MOST_POINTS = 1000  # of each class
_MOST_NAMED_THRICE = 5  # classes whose region, curve and rows each have a line in the legend


def regions_figure(
    model: Model, x: Any, y: Any, loss: Loss | None, columns: Any, path: PlotPath, ax: PlotAxes
) -> Figure:
    """See `plot` of the classifiers. With one column, the posteriors are drawn over the regions."""
    schema = model.schema
    loss = loss or Loss.zero_one(model.classes)
    chosen = _chosen_columns(schema, columns)
    points = schema.read(x).cut(np.s_[:]).columns[chosen]
    steps = _PIXELS if len(chosen) == 1 else _PIXELS // _ZOOM
    axes = [np.linspace(np.nanmin(each), np.nanmax(each), steps) for each in points]
    logs = model.log_posterior(_grid(schema, chosen, axes))
    if len(axes) > 1:  # the model is asked at few points, and its answers are interpolated
        coarse = np.maximum(logs, -700).reshape(steps, steps, -1)
        zoom = [
            np.interp(np.linspace(0, steps - 1, _PIXELS), range(steps), it) for it in np.eye(steps)
        ]
        logs = np.einsum("ai,abc,bj->ijc", zoom, coarse, zoom, optimize=True).reshape(
            _PIXELS**2, -1
        )
    proba = special.softmax(logs, axis=1)
    choices = loss.decide(proba, model.classes).choices

    canvas = Canvas(path, ax)
    (panel,) = canvas.panels()
    classes = model.classes.tolist()
    # An action that is named after a class has that class's color.
    names = list(dict.fromkeys([*classes, *loss.actions]))
    style_of = dict(zip(names, styles(names), strict=True))
    _regions(panel, axes, choices, [style_of[action].color for action in loss.actions])
    many = len(classes) > _MOST_NAMED_THRICE
    if len(axes) == 1:
        for style, posterior in zip(map(style_of.__getitem__, classes), proba.T, strict=True):
            curve(
                panel,
                axes[0],
                posterior,
                style._replace(name="" if many else f"P({style.name} | x)"),
            )
    _rows(panel, points, y, style_of)

    taken = [loss.actions[choice] for choice in np.unique(choices)]
    patches = [
        Patch(color=style_of[action].color, alpha=0.3, label=f"decide {style_of[action].name}")
        for action in taken
        if not (many and y is not None and action in classes)
    ]
    legend(panel, "beside", [*patches, *panel.get_legend_handles_labels()[0]][:24])
    names = column_names(schema, schema.numeric[chosen])
    ylabel = label(names[1]) if len(axes) > 1 else "posterior"
    panel.set(xlabel=label(names[0]), ylabel=ylabel, title="Decision regions")
    return canvas.finish()


def _chosen_columns(schema: Schema, columns: Any) -> list[int]:
    """Their places among the numeric columns: by default, the first two."""
    numeric = [schema.names[place] for place in schema.numeric]
    names = list(columns or numeric[:2])
    for name in names:
        if name not in numeric:
            raise unknown("numeric column", name, numeric)
    if len(names) not in (1, 2):
        raise ValueError("Decision regions are drawn in one or two numeric columns.")
    return [numeric.index(name) for name in names]


def _grid(schema: Schema, chosen: list[int], axes: list[Floats]) -> Features:
    """A row for each point of the picture, in which all the other columns are unknown."""
    rows = len(axes[0]) ** len(axes)
    numbers = np.full((rows, len(schema.numeric)), np.nan)
    numbers[:, chosen] = np.transpose([each.ravel() for each in np.meshgrid(*axes)])
    width = len(schema.categorical)
    absent = Coded(np.full((rows, width), -1), [np.empty(0)] * width) if width else None
    texts = (np.full(rows, "", object),) * len(schema.texts)
    hidden = ~np.isin(np.arange(len(schema.names)), schema.numeric[chosen])
    return Features(schema, numbers, absent, range(rows), texts).hiding(hidden[:, None])


def _regions(panel: Any, axes: list[Floats], choices: Integers, colors: list[str]) -> None:
    bottom, top = axes[1][[0, -1]] if len(axes) > 1 else (-0.05, 1.02)
    panel.imshow(
        choices.reshape(-1, _PIXELS),
        extent=(axes[0][0], axes[0][-1], bottom, top),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        cmap=ListedColormap(colors),
        vmin=-0.5,
        vmax=len(colors) - 0.5,
        alpha=0.22,
    )


def _rows(panel: Any, points: Floats, y: Any, style_of: dict[Any, Style]) -> None:
    """The first rows of each class. With one column, they lie just under the posteriors."""
    labels, codes = factorize(["rows"] * points.shape[1] if y is None else y)
    for code, name in enumerate(labels.tolist()):
        own = points[:, codes == code][:, :_MOST_POINTS]
        heights = (
            own[1] if len(own) > 1 else np.full(own.shape[1], -0.05 * (code + 0.5) / len(labels))
        )
        style = style_of.get(name) or DATA._replace(name=label(name, 24))
        panel.plot(
            own[0], heights, style.marker, color=style.color, markersize=2.5, label=style.name
        )

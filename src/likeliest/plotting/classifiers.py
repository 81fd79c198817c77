"""Pictures of a classifier: decision regions, an explanation, and how well it did."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from likeliest._data.columns import factorize
from likeliest._data.features import Coded, Features, Schema
from likeliest._numerics.arrays import Floats, Integers
from likeliest.classify.explanation import Explanation
from likeliest.classify.likelihoods.base import column_names
from likeliest.classify.model import Model
from likeliest.decisions.evaluation import Evaluation
from likeliest.decisions.loss import Loss
from likeliest.errors import unknown
from likeliest.plotting.canvas import COLOURS, DATA, FITTED, MARKERS, TRUE, canvas, finished, label

_STYLES = ("-", "--", "-.", ":")
_MOST_POINTS = 1000  # of each class


def regions_figure(
    model: Model, x: Any, y: Any, loss: Loss | None, columns: Any, path: Any
) -> Figure:
    """See `plot` of the classifiers. With one column, the posteriors are drawn over the regions."""
    schema = model.schema
    loss = loss or Loss.zero_one(model.classes)
    chosen = _chosen_columns(schema, columns)
    points = schema.read(x).cut(np.s_[:]).columns[chosen]
    axes = [np.linspace(np.nanmin(each), np.nanmax(each), 600 // len(chosen)) for each in points]
    proba = model.posterior(_grid(schema, chosen, axes))
    choices = loss.decide(proba, model.classes).choices

    figure, (panel,) = canvas(path)
    classes = model.classes.tolist()
    # An action that is named after a class has that class's colour.
    colours = dict(zip(dict.fromkeys([*classes, *loss.actions]), cycle(COLOURS), strict=False))
    _regions(panel, axes, choices, [colours[action] for action in loss.actions])
    if len(axes) == 1:
        for name, posterior, style in zip(classes, proba.T, cycle(_STYLES), strict=False):
            words = f"P({label(name, 24)} | x)"
            panel.plot(axes[0], posterior, style, color=colours[name], label=words)
    _rows(panel, points, y, colours)

    taken = [loss.actions[choice] for choice in np.unique(choices)]
    patches = [
        Patch(color=colours[action], alpha=0.3, label=f"decide {label(action, 24)}")
        for action in taken
    ]
    lines, _ = panel.get_legend_handles_labels()
    figure.legend(handles=[*patches, *lines][:24], loc="outside right center", frameon=False)
    names = column_names(schema, schema.numeric[chosen])
    ylabel = label(names[1]) if len(axes) > 1 else "posterior"
    panel.set(xlabel=label(names[0]), ylabel=ylabel, title="Decision regions")
    return finished(figure, path)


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
    """A row for each point of the picture, in which all the other columns are missing."""
    rows = len(axes[0]) ** len(axes)
    numbers = np.full((rows, len(schema.numeric)), np.nan)
    numbers[:, chosen] = np.transpose([each.ravel() for each in np.meshgrid(*axes)])
    width = len(schema.categorical)
    absent = Coded(np.full((rows, width), -1), [np.empty(0)] * width) if width else None
    return Features(schema, numbers, absent, range(rows))


def _regions(panel: Any, axes: list[Floats], choices: Integers, colours: list[str]) -> None:
    bottom, top = axes[1][[0, -1]] if len(axes) > 1 else (-0.05, 1.02)
    panel.imshow(
        choices.reshape(-1, len(axes[0])),
        extent=(axes[0][0], axes[0][-1], bottom, top),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        cmap=ListedColormap(colours),
        vmin=-0.5,
        vmax=len(colours) - 0.5,
        alpha=0.22,
    )


def _rows(panel: Any, points: Floats, y: Any, colours: dict[Any, str]) -> None:
    """The first rows of each class. With one column, they lie just under the posteriors."""
    labels, codes = factorize(["rows"] * points.shape[1] if y is None else y)
    for code, name in enumerate(labels.tolist()):
        own = points[:, codes == code][:, :_MOST_POINTS]
        heights = own[1] if len(own) > 1 else np.full(own.shape[1], -0.025)
        marker, colour = MARKERS[code % len(MARKERS)], colours.get(name, "black")
        panel.plot(own[0], heights, marker, color=colour, markersize=2.5, label=label(name, 24))


def explanation_figure(explanation: Explanation, row: int, path: Any) -> Figure:
    """See `Explanation.plot`."""
    names, shares = zip(*explanation.largest(row), strict=True)
    of = label(explanation.of[row], 24)
    against = label(explanation.against[row], 24)
    figure, (panel,) = canvas(path)
    colours = [FITTED if share > 0 else TRUE for share in shares]
    panel.barh(range(len(names)), np.clip(shares, -1e3, 1e3), color=colours)
    panel.set_yticks(range(len(names)), [label(name, 32) for name in names])
    panel.invert_yaxis()
    panel.axvline(0, color="black", linewidth=0.8)
    title = f"{of} against {against}: log-odds {explanation.log_odds[row]:.2f}"
    panel.set(title=title, xlabel=f"share of the log-odds (above 0: for {of})")
    return finished(figure, path)


def evaluation_figure(evaluation: Evaluation, path: Any) -> Figure:
    """See `Evaluation.plot`."""
    figure, panels = canvas(path, 1, 3)
    for draw, panel in zip((_reliability, _roc, _rejection), panels, strict=True):
        draw(evaluation, panel)
        panel.legend(framealpha=0.9, edgecolor="none", fontsize="small")
    return finished(figure, path)


def _reliability(found: Evaluation, panel: Any) -> None:
    two = len(found.classes) == 2
    said = found.proba[:, 1] if two else found.proba.max(axis=1)
    happened = found.codes == (1 if two else found.proba.argmax(axis=1))
    bins = np.minimum((said * 10).astype(int), 9)
    totals = np.array([np.bincount(bins, found.weights * each) for each in (1, said, happened)])
    weight, total_said, total_happened = totals[:, totals[0] > 0]
    mean, share = total_said / weight, total_happened / weight
    error = np.sqrt(mean * (1 - mean) / weight)
    panel.plot([0, 1], [0, 1], color=DATA, linewidth=1, label="perfect")
    panel.errorbar(mean, share, error, fmt="o", color=FITTED, label="observed ± 1 standard error")
    what = label(found.classes[1], 24) if two else "the chosen class"
    panel.set(
        title="Reliability",
        xlabel=f"predicted probability of {what}",
        ylabel="observed share",
        ylim=(-0.03, 1.03),
    )


def _roc(found: Evaluation, panel: Any) -> None:
    """Each of the most common classes against the rest."""
    sizes = np.bincount(found.codes, minlength=len(found.classes))
    common = np.argsort(-sizes, kind="stable")[: len(COLOURS)]
    shown = [1] if len(found.classes) == 2 else sorted(common)
    for code, colour, style in zip(shown, COLOURS, cycle(_STYLES), strict=False):
        _, ties = np.unique(-found.proba[:, code], return_inverse=True)
        hits, alarms = (
            np.append(0, np.bincount(ties, found.weights * each).cumsum())
            for each in (found.codes == code, found.codes != code)
        )
        if hits[-1] and alarms[-1]:
            hits, alarms = hits / hits[-1], alarms / alarms[-1]
            name = f"{label(found.classes[code], 24)}: area {np.trapezoid(hits, alarms):.3f}"
            panel.plot(alarms, hits, style, color=colour, label=name)
    panel.plot([0, 1], [0, 1], color=DATA, linewidth=1, label="chance")
    panel.set(title="ROC", xlabel="false positive rate", ylabel="true positive rate")


def _rejection(found: Evaluation, panel: Any) -> None:
    """Reject the riskiest rows, and decide the rest by actions whose loss varies by class."""
    matrix = found.loss.matrix(found.classes, len(found.codes))
    committed = np.ptp(matrix, axis=-1).reshape(-1, matrix.shape[-2]).any(axis=0)
    risks = np.where(committed | ~committed.any(), found.decisions.risks, np.inf)
    order = np.argsort(risks.min(axis=1), kind="stable")
    weights = found.weights[order]
    incurred = found.losses[order, risks.argmin(axis=1)[order]]
    rate = 1 - weights.cumsum() / weights.sum()
    for values, name, colour, style in (
        (incurred, "realised", FITTED, "-"),
        (risks.min(axis=1)[order], "predicted", TRUE, "--"),
    ):
        mean = (values * weights).cumsum() / np.maximum(weights.cumsum(), 1e-300)
        panel.plot(rate[rate < 0.9], mean[rate < 0.9], style, color=colour, label=name)
    panel.set(
        title="Risk against reject rate",
        xlabel="share of rows rejected",
        ylabel="mean loss of the rest",
    )
    panel.set_ylim(bottom=0)

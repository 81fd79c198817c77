"""Pictures of a classifier: decision regions, an explanation, and how well it did."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from likeliest.classify.expert import column_names
from likeliest.classify.explanation import Explanation
from likeliest.classify.model import Model
from likeliest.decisions.evaluation import Evaluation
from likeliest.decisions.loss import Loss
from likeliest.errors import unknown
from likeliest.report.canvas import COLOURS, DATA, FITTED, MARKERS, TRUE, canvas, finished, label
from likeliest.tables.columns import factorise
from likeliest.tables.features import Coded, Features

_STYLES = ("-", "--", "-.", ":")


def regions_figure(
    model: Model, x: Any, y: Any, loss: Loss | None, columns: Any, path: Any
) -> Figure:
    """See `plot` of the classifiers. With one column, the posteriors are drawn over the regions."""
    schema = model.schema
    loss = loss or Loss.zero_one(model.classes)
    numeric = [schema.names[place] for place in schema.numeric]
    for name in set(columns or ()) - set(numeric):
        raise unknown("numeric column", name, numeric)
    chosen = [numeric.index(name) for name in columns or numeric[:2]]
    if len(chosen) not in (1, 2):
        raise ValueError("Decision regions are drawn in one or two numeric columns.")
    points = schema.read(x).cut(np.s_[:]).columns[chosen]
    axes = [np.linspace(np.nanmin(each), np.nanmax(each), 600 // len(chosen)) for each in points]
    grid = np.full((len(axes[0]) ** len(axes), len(numeric)), np.nan)
    grid[:, chosen] = np.transpose([each.ravel() for each in np.meshgrid(*axes)])
    absent = Coded(
        np.full((len(grid), len(schema.categorical)), -1), [np.empty(0)] * len(schema.categorical)
    )
    proba = model.posterior(
        Features(schema, grid, absent if len(schema.categorical) else None, range(len(grid)))
    )
    choices = loss.decide(proba, model.classes).choices

    figure, (panel,) = canvas(path)
    names = column_names(schema, schema.numeric[chosen])
    classes = model.classes.tolist()
    order = list(dict.fromkeys([*classes, *loss.actions]))
    colours = [COLOURS[order.index(action) % len(COLOURS)] for action in loss.actions]
    extent = (*axes[0][[0, -1]], *(axes[1][[0, -1]] if len(axes) > 1 else (-0.05, 1.02)))
    regions = {
        "cmap": ListedColormap(colours),
        "vmin": -0.5,
        "vmax": len(colours) - 0.5,
        "alpha": 0.22,
    }
    panel.imshow(
        choices.reshape(-1, len(axes[0])),
        extent=extent,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        **regions,
    )
    for code, name in enumerate(classes if len(axes) == 1 else ()):
        panel.plot(
            axes[0],
            proba[:, code],
            _STYLES[code % 4],
            color=COLOURS[code % 8],
            label=f"P({label(name, 24)} | x)",
        )
    labels, codes = factorise(["rows"] * points.shape[1] if y is None else y)
    for code, name in enumerate(labels.tolist()):
        own = points[:, codes == code][:, :1000]
        colour = COLOURS[order.index(name) % 8] if name in order else "black"
        panel.plot(
            own[0],
            own[1] if len(axes) > 1 else 0 * own[0] - 0.025,
            MARKERS[code % 9],
            color=colour,
            markersize=2.5,
            label=label(name, 24),
        )
    patches = [
        Patch(color=colours[i], alpha=0.3, label=f"decide {label(loss.actions[i], 24)}")
        for i in np.unique(choices)
    ]
    figure.legend(
        handles=[*patches, *panel.get_legend_handles_labels()[0]][:24],
        loc="outside right center",
        frameon=False,
    )
    panel.set(
        xlabel=label(names[0]),
        ylabel=label(names[1]) if len(axes) > 1 else "posterior",
        title="Decision regions",
    )
    return finished(figure, path)


def explanation_figure(explanation: Explanation, row: int, path: Any) -> Figure:
    """See `Explanation.plot`."""
    names, shares = zip(*explanation.largest(row), strict=True)
    of = label(explanation.of[row], 24)
    against = label(explanation.against[row], 24)
    figure, (panel,) = canvas(path)
    panel.barh(
        range(len(names)),
        np.clip(shares, -1e3, 1e3),
        color=[FITTED if share > 0 else TRUE for share in shares],
    )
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
    weight, mean, share = (np.bincount(bins, found.weights * each) for each in (1, said, happened))
    mean, share, weight = (each[weight > 0] for each in (mean, share, weight))
    error = np.sqrt(mean / weight * (1 - mean / weight) / weight)
    panel.plot([0, 1], [0, 1], color=DATA, linewidth=1, label="perfect")
    panel.errorbar(
        mean / weight,
        share / weight,
        error,
        fmt="o",
        color=FITTED,
        label="observed ± 1 standard error",
    )
    what = label(found.classes[1], 24) if two else "the chosen class"
    panel.set(
        title="Reliability",
        xlabel=f"predicted probability of {what}",
        ylabel="observed share",
        ylim=(-0.03, 1.03),
    )


def _roc(found: Evaluation, panel: Any) -> None:
    """Each of the most common classes against the rest."""
    common = np.argsort(-np.bincount(found.codes, minlength=len(found.classes)), kind="stable")[:8]
    for number, code in enumerate([1] if len(found.classes) == 2 else np.sort(common)):
        _, ties = np.unique(-found.proba[:, code], return_inverse=True)
        hits, alarms = (
            np.append(0, np.bincount(ties, found.weights * each).cumsum())
            for each in (found.codes == code, found.codes != code)
        )
        if hits[-1] and alarms[-1]:
            hits, alarms = hits / hits[-1], alarms / alarms[-1]
            name = f"{label(found.classes[code], 24)}: area {np.trapezoid(hits, alarms):.3f}"
            panel.plot(alarms, hits, _STYLES[number % 4], color=COLOURS[number], label=name)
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

"""Pictures of an evaluation."""

from typing import Any, Protocol

import numpy as np
from matplotlib.figure import Figure

from likeliest._data.columns import Labels
from likeliest._numerics.arrays import Floats, Integers
from likeliest.decisions import metrics
from likeliest.decisions.loss import Decisions, Loss
from likeliest.errors import unknown
from likeliest.plotting import lines
from likeliest.plotting.axis import log_axis
from likeliest.plotting.bars import draw_amounts
from likeliest.plotting.canvas import Canvas, PlotAxes, PlotPath
from likeliest.plotting.styles import BLUE, COLORS, FITTED, GRAY, TRUE, label, styles

_RARE = 0.02  # a median bin below this is legible only on log axes
_MOST_ACTIONS = 6


class Scored(Protocol):
    """The part of an `Evaluation` that its plots read."""

    @property
    def proba(self) -> Floats: ...
    @property
    def codes(self) -> Integers: ...
    @property
    def classes(self) -> Labels: ...
    @property
    def weights(self) -> Floats: ...
    @property
    def loss(self) -> Loss: ...
    @property
    def losses(self) -> Floats: ...
    @property
    def decisions(self) -> Decisions: ...
    @property
    def rare(self) -> int: ...
    def reliability(self) -> metrics.Reliability: ...


def evaluation_figure(evaluation: Scored, kind: str, path: PlotPath, ax: PlotAxes) -> Figure:
    """See `Evaluation.plot`."""
    views = {
        "diagnostics": [_reliability, _roc, _rejection],
        "reliability": [_reliability],
        "roc": [_roc],
        "precision_recall": [_precision_recall],
        "rejection": [_rejection],
        "risk": [_risk],
    }
    if kind not in views:
        raise unknown("kind of plot", kind, views)
    canvas = Canvas(path, ax)
    for view, panel in zip(views[kind], canvas.panels(len(views[kind])), strict=True):
        view(evaluation, panel)
    return canvas.finish()


def _reliability(found: Scored, panel: Any) -> None:
    _, predicted, observed, low, high = found.reliability()
    least = 0.0
    if np.median(predicted) < _RARE:  # what lies below the axes is drawn on them
        least = max(predicted.min(), high.min() / 30) / 2
        predicted, observed, low = np.maximum([predicted, observed, low], least)
        top = min(2 * max(high.max(), predicted.max()), 1.1)
        log_axis(panel, "x", least / 1.3, top)
        log_axis(panel, "y", least / 1.3, top)
    panel.plot([least, 1], [least, 1], color=GRAY, linewidth=1, label="perfect")
    gaps = np.abs([observed - low, high - observed])
    panel.errorbar(predicted, observed, gaps, fmt="o", color=BLUE, label="observed, 95% interval")
    what = (
        label(found.classes[found.rare], 24) if len(found.classes) == 2 else "the likeliest class"
    )
    panel.set(
        title="Reliability", xlabel=f"predicted probability of {what}", ylabel="observed share"
    )
    lines.legend(panel, "upper left")


def _roc(found: Scored, panel: Any) -> None:
    """The rare class against the other; or of many classes, the hardest against the rest."""
    codes = [found.rare] if len(found.classes) == 2 else range(len(found.classes))
    scored = {code: (found.proba[:, code], found.codes == code, found.weights) for code in codes}
    areas = {code: area for code in codes if np.isfinite(area := metrics.auc(*scored[code]))}
    shown = sorted(areas, key=areas.__getitem__)[: len(COLORS) - 2]
    for code, style in zip(shown, styles(found.classes[shown], 24), strict=True):
        hits, alarms = metrics.roc_counts(*scored[code])
        style = style._replace(name=f"{style.name}: AUC {areas[code]:.3f}")
        lines.curve(panel, alarms / alarms[-1], hits / hits[-1], style)
    panel.plot([0, 1], [0, 1], color=GRAY, linewidth=1, label="chance")
    title = "ROC" + (f" of the {len(shown)} hardest classes" if len(shown) < len(areas) else "")
    panel.set(title=title, xlabel="false positive rate", ylabel="true positive rate")
    lines.legend(panel, "lower right")


def _precision_recall(found: Scored, panel: Any) -> None:
    scored = found.proba[:, found.rare], found.codes == found.rare, found.weights
    hits, alarms = metrics.roc_counts(*scored)
    precision = hits[1:] / np.maximum(hits + alarms, 1e-300)[1:]
    words = f"average precision {metrics.average_precision(*scored):.3f}"
    panel.step(hits / hits[-1], np.append(precision[0], precision), color=BLUE, label=words)
    panel.axhline(precision[-1], color=GRAY, linewidth=1, label="chance")
    title = f"Finding {label(found.classes[found.rare], 32)}"
    panel.set(title=title, xlabel="recall", ylabel="precision", ylim=(0, None))
    lines.legend(panel, "best")


def _risk(found: Scored, panel: Any) -> None:
    """The mean loss of the decisions, beside those of the best constant actions."""
    incurred = found.losses[np.arange(len(found.codes)), found.decisions.choices]
    constant = np.average(found.losses, axis=0, weights=found.weights)
    best = np.argsort(constant, kind="stable")[:_MOST_ACTIONS]
    names = ["the model's decisions", *(f"always {found.loss.actions[at]}" for at in best)]
    amounts = [np.average(incurred, weights=found.weights), *constant[best]]
    draw_amounts(panel, names, amounts, [BLUE] + [GRAY] * len(best))
    panel.set_xlabel("mean loss per case")


def _rejection(found: Scored, panel: Any) -> None:
    """Reject the riskiest rows, and decide the rest by actions whose loss varies by class."""
    matrix = found.loss.matrix(found.classes, len(found.codes))
    committed = np.ptp(matrix, axis=-1).reshape(-1, matrix.shape[-2]).any(axis=0)
    risks = np.where(committed | ~committed.any(), found.decisions.risks, np.inf)
    order = np.argsort(risks.min(axis=1), kind="stable")
    weights = found.weights[order]
    incurred = found.losses[order, risks.argmin(axis=1)[order]]
    rate = 1 - weights.cumsum() / weights.sum()
    for values, style in (
        (incurred, FITTED._replace(name="realised")),
        (risks.min(axis=1)[order], TRUE._replace(name="predicted")),
    ):
        mean = (values * weights).cumsum() / np.maximum(weights.cumsum(), 1e-300)
        lines.curve(panel, rate[rate < 0.9], mean[rate < 0.9], style)
    panel.set(
        title="Risk against reject rate",
        xlabel="share of rows rejected",
        ylabel="mean loss of the rest",
    )
    panel.set_ylim(bottom=min(0, panel.get_ylim()[0]))
    lines.legend(panel, "best")

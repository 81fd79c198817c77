"""Pictures of a fit with covariates: its quantiles over the data, and its residuals."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import special

from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats
from likeliest.distributions.families.normal import Normal
from likeliest.errors import unknown
from likeliest.fitting.plots.figures import draw_scene, fit_figure
from likeliest.fitting.plots.fitted import Fitted
from likeliest.fitting.plots.scene import Layer, Observed, Scene, variable_name
from likeliest.plotting import axis, lines
from likeliest.plotting.canvas import Canvas, PlotAxes, PlotPath
from likeliest.plotting.styles import BLUE, DATA, FITTED, GRAY, Style, label, labels
from likeliest.wording import shown

_OF_RESIDUALS = ("density", "cdf", "qq", "pp", "diagnostics")
REGRESSION_KINDS = ("quantiles", "residuals", *_OF_RESIDUALS, "profile", "posterior")
_MOST_POINTS = 3000


class Regressed(Fitted, Protocol):
    """`RegressionFit` has these too."""

    @property
    def at(self) -> Callable[..., Any]: ...
    def _covariate_values(self) -> dict[Any, NDArray[Any]]: ...
    def _residual_observations(self) -> Columns: ...


class _Covariate:
    """The x axis, a column of numbers, dates or levels; and the values of the other columns."""

    def __init__(self, fit: Regressed, name: Any, at: Mapping[Any, Any]) -> None:
        if not (columns := fit._covariate_values()):
            raise ValueError("This fit has no covariate to plot against. Use kind='diagnostics'.")
        self.name = next(iter(columns)) if name is None else name
        for each in (self.name, *at):
            if each not in columns:
                raise unknown("covariate", each, columns)
        self.values = values = columns.pop(self.name)
        self.held = {other: at.get(other, _typical(columns[other])) for other in columns}
        self.is_factor = values.dtype == object
        if not self.is_factor:
            self.grid = self.places = values.min() + np.ptp(values) * np.linspace(0, 1, 60)
            self.rows = values
            try:
                fit.at(self.held | {self.name: self.grid})
            except ValueError:  # C() has made levels of the numbers
                self.is_factor = True
        if self.is_factor:
            self.grid, codes = np.unique(values, return_inverse=True)
            self.places = np.arange(len(self.grid))
            self.rows = codes + np.random.default_rng(0).uniform(-0.25, 0.25, len(codes))

    def finish(self, panel: Any) -> None:
        if self.is_factor:
            names = labels(map(shown, self.grid), 20)
            slanted = {"rotation": 40, "ha": "right"} if len("".join(names)) > 40 else {}
            panel.set_xticks(self.places, names, **slanted)
        panel.set_xlabel(label(self.name))


@np.errstate(all="ignore")
def regression_figure(
    fit: Regressed,
    truth: Any,
    kind: str,
    path: PlotPath,
    ax: PlotAxes,
    level: float | None,
    against: Any,
    at: Mapping[Any, Any] | None,
    quantiles: Sequence[float],
) -> Figure:
    """See `RegressionFit.plot`."""
    if kind not in REGRESSION_KINDS:
        raise unknown("kind of plot for a fit with covariates", kind, REGRESSION_KINDS)
    if truth is not None:
        raise ValueError("A fit with covariates is plotted without a truth; see summary(truth).")
    if kind in ("profile", "posterior"):
        return fit_figure(fit, None, kind, path, ax, level=level)
    canvas = Canvas(path, ax)
    if kind in _OF_RESIDUALS:
        normal = Normal(0, 1)
        residuals = Observed(fit._residual_observations(), normal, log=False, discrete=False)
        layer = Layer(residuals, normal, FITTED._replace(name="standard normal"), DATA)
        draw_scene(Scene([layer], "quantile residual", log=False), kind, canvas)
    else:
        covariate = _Covariate(fit, against, at or {})
        (panel,) = canvas.panels()
        if kind == "quantiles":
            _quantiles(panel, fit, covariate, quantiles, level)
        else:
            _rows(panel, covariate, fit._residual_observations())
            panel.axhline(0, color=BLUE)
            for limit, name in ((1.96, "95% of rows, if the model holds"), (-1.96, "")):
                panel.axhline(limit, color=BLUE, linestyle=":", label=name)
            panel.set_ylabel("quantile residual")
        covariate.finish(panel)
        lines.legend(panel, "beside")
    return canvas.finish(f"{fit.family} fitted to {fit.subject}")


def _typical(values: NDArray[Any]) -> Any:
    """The commonest level, or else a median that is one of the values."""
    distinct, counts = np.unique(values, return_counts=True)
    middle = counts.cumsum().searchsorted(len(values) / 2)
    return distinct[counts.argmax() if values.dtype == object else middle]


def _adjusted(fit: Regressed, covariate: _Covariate) -> Columns:
    """Each row at its own quantile, had its other covariates been those of the curves.

    The raw values would scatter with those covariates, and make a good model look poor.
    """
    residuals, fitted = (
        fit._residual_observations(),
        fit.at(covariate.held | {covariate.name: covariate.values}),
    )

    def moved(scores: Floats) -> Floats:
        levels = special.ndtr(scores).clip(1e-12, 1 - 1e-12)
        return np.where(np.isinf(scores), scores, fitted.quantile(levels))

    return Columns(
        moved(residuals.lower), None if residuals.upper is None else moved(residuals.upper)
    )


def _quantiles(
    panel: Any,
    fit: Regressed,
    covariate: _Covariate,
    quantiles: Sequence[float],
    level: float | None,
) -> None:
    """Each quantile as a curve, or as a mark on each level. The middle one has a band."""
    held = covariate.held
    rows = held | {covariate.name: covariate.grid}
    values = _rows(panel, covariate, _adjusted(fit, covariate) if held else fit.observations())
    fitted, x = fit.at(rows), covariate.places
    if covariate.is_factor:  # a level's figure is drawn as a short line, with a gap after it
        x = (x[:, None] + [-0.35, 0.35, np.nan]).ravel()
    copies = len(x) // len(covariate.grid)
    ordered = sorted(quantiles)
    middle = ordered[len(ordered) // 2]
    drawn = [values]
    for p in reversed(ordered):
        style = Style(
            f"{100 * p:g}% quantile", BLUE, "-" if p == middle else "--" if p > middle else ":"
        )
        drawn.append(np.broadcast_to(fitted.quantile(p), len(covariate.grid)))
        lines.curve(panel, x, drawn[-1].repeat(copies), style)
    if level and not fitted.discrete and not fit.irregular:
        if fit.log_posterior is None:
            ends = fit.interval(quantile=middle, at=rows, level=level, method="wald")
        else:
            ends = fit.credible_interval(quantile=middle, at=rows, level=level)
        words = f"{100 * level:g}% band of the {100 * middle:g}%"
        lines.band(panel, x, [np.repeat(end, copies) for end in ends], FITTED._replace(name=words))
    heights = np.concatenate(drawn)
    heights = heights[np.isfinite(heights)]
    if heights.min() > 0 and heights.max() > 30 * heights.min() and not fitted.discrete:
        axis.log_axis(panel, "y", heights.min() / 1.3, heights.max() * 1.3)
    panel.set_ylabel(label(variable_name(fit)))
    if held:
        others = ", ".join(f"{name} {shown(value)}" for name, value in held.items())
        panel.set_title(label(f"data adjusted to {others}", 70), fontsize="small")


def _rows(panel: Any, covariate: _Covariate, data: Columns) -> Floats:
    """Draw the rows, each censored one at its limit or its middle, and return where they are."""
    lower, upper = data.lower, data.lower if data.upper is None else data.upper
    above, below = np.isinf(upper), np.isinf(lower)
    y: Floats = np.where(above, lower, np.where(below, upper, lower + (upper - lower) / 2))
    some = np.arange(len(y)) % -(-len(y) // _MOST_POINTS) == 0
    for chosen, style in (
        (lower == upper, DATA),
        (above, Style("censored: at least", GRAY, marker="^")),
        (below, Style("censored: at most", GRAY, marker="v")),
        ((lower < upper) & ~above & ~below, Style("middle of a range", GRAY, marker="s")),
    ):
        if np.any(chosen := chosen & some):
            lines.points(panel, covariate.rows[chosen], y[chosen], style)
    return y

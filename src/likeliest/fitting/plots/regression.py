"""Pictures of a fit with covariates: its curves over the data, and its residuals."""

import itertools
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
from likeliest.fitting.inference.interval import Confidence
from likeliest.fitting.plots.figures import MOST_GROUPS, draw_scene, fit_figure
from likeliest.fitting.plots.fitted import Fitted
from likeliest.fitting.plots.scene import Band, Layer, Observed, Scene, variable_name
from likeliest.plotting import axis, lines
from likeliest.plotting.canvas import Canvas, PlotAxes, PlotPath
from likeliest.plotting.styles import BLUE, DATA, FITTED, GRAY, Style, label, labels
from likeliest.wording import shown

_OF_RESIDUALS = ("density", "cdf", "qq", "pp", "diagnostics")
CURVE_KINDS = ("probability", "survival", "hazard", "return_level", "tail")
REGRESSION_KINDS = ("quantiles", "residuals", *_OF_RESIDUALS, *CURVE_KINDS, "profile", "posterior")
_MOST_VALUES = 6  # of a covariate, for each to have a curve
_MOST_POINTS = 3000


class Regressed(Fitted, Protocol):
    """`RegressionFit` has these too."""

    @property
    def at(self) -> Callable[..., Any]: ...
    @property
    def covariates(self) -> tuple[Any, ...]: ...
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
        first = {key: next(iter(it), None) if np.ndim(it) else it for key, it in at.items()}
        self.held: dict[Any, Any] = {
            other: first.get(other, _typical(columns[other])) for other in columns
        }
        self.is_factor = values.dtype == object
        if not self.is_factor:
            self.grid = self.places = values.min() + np.ptp(values) * np.linspace(0, 1, 40)
            self.rows = values
            try:
                fit.at(self.held | {self.name: self.grid})
            except ValueError:  # C() has made levels of the numbers
                self.is_factor = True
        if self.is_factor:
            self.grid, codes = np.unique(values, return_inverse=True)
            self.places = np.arange(len(self.grid))
            self.rows = codes + np.random.default_rng(0).uniform(-0.25, 0.25, len(codes))

    @property
    def curve_rows(self) -> dict[Any, Any]:
        """The covariates along a curve."""
        return self.held | {self.name: self.grid}

    @property
    def x(self) -> Floats:
        """Where a curve is drawn. A level's height is a short line, with a gap after it."""
        across = [-0.35, 0.35, np.nan]
        return np.asarray(np.add.outer(self.places, across) if self.is_factor else self.places)

    def curve(self, panel: Any, heights: Floats, style: Style) -> None:
        heights = np.broadcast_to(heights, len(self.grid))
        lines.curve(panel, self.x.ravel(), heights.repeat(self.x.size // len(heights)), style)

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
    quantiles: Sequence[float] | None,
    **options: Any,
) -> Figure:
    """See `RegressionFit.plot`."""
    if kind not in REGRESSION_KINDS:
        raise unknown("kind of plot for a fit with covariates", kind, REGRESSION_KINDS)
    if truth is not None:
        raise ValueError("A fit with covariates is plotted without a truth; see summary(truth).")
    if kind in ("profile", "posterior"):
        return fit_figure(fit, None, kind, path, ax, level=level)
    if level is not None:
        Confidence(level, "both")  # which checks it
    canvas = Canvas(path, ax)
    if kind in _OF_RESIDUALS:
        normal = Normal(0, 1)
        residuals = Observed(fit._residual_observations(), normal, log=False, discrete=False)
        layer = Layer(residuals, normal, FITTED._replace(name="standard normal"), DATA)
        draw_scene(Scene([layer], "quantile residual", log=False), kind, canvas)
    elif kind in CURVE_KINDS:
        scene, held = _scene(fit, against, at or {}, level=level, **options)
        _say_adjusted(draw_scene(scene, kind, canvas)[0], held)
    else:
        covariate = _Covariate(fit, against, at or {})
        (panel,) = canvas.panels()
        if kind == "quantiles":
            if quantiles is None and _counts_successes(fit):
                _proportion(panel, fit, covariate, level)
            else:
                _quantiles(panel, fit, covariate, quantiles, level)
                _say_adjusted(panel, covariate.held)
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


def _say_adjusted(panel: Any, held: Mapping[Any, Any]) -> None:
    if held:
        panel.set_title(label(f"data adjusted to {_words(held)}", 70), fontsize="small")


def _words(values: Mapping[Any, Any]) -> str:
    return ", ".join(f"{name} {shown(value)}" for name, value in values.items())


def _adjusted(fit: Regressed, fitted: Any, stretch: Floats | float = 1.0) -> Columns:
    """Each row at its own quantile of `fitted`, whose level is first multiplied by `stretch`.

    The raw values would scatter with the other covariates, and make a good model look poor.
    """
    residuals = fit._residual_observations()

    def moved(scores: Floats) -> Floats:
        levels = special.ndtr(scores).clip(1e-12, 1 - 1e-12) * stretch
        return np.where(np.isinf(scores), scores, fitted.quantile(levels))

    upper = None if residuals.upper is None else moved(residuals.upper)
    return Columns(moved(residuals.lower), upper, residuals.weights)


def _finite_share(fitted: Any, truncation: Any = None) -> Floats:
    """The probability of a finite value, which is below 1 if some are cured."""
    if np.isfinite(fitted.quantile(1 - 1e-12)).all():
        return np.ones(())
    seen = fitted if truncation is None else fitted.truncated(*truncation)
    return np.asarray(seen.cdf(np.finfo(float).max) * (1 - 1e-9))


def _scene(
    fit: Regressed, against: Any, at: Mapping[Any, Any], **options: Any
) -> tuple[Scene, dict[Any, Any]]:
    """The fit at some values of its covariates, and the values to which its data are adjusted."""
    covariate = _Covariate(fit, against, at)
    name, values = covariate.name, covariate.values
    settings, own_rows = covariate.held | dict(at), False
    if name not in at and (against is not None or not any(map(np.ndim, at.values()))):
        distinct = np.unique(values)
        own_rows = covariate.is_factor or len(distinct) <= _MOST_VALUES
        spread = np.sort(values)[(len(values) * np.array([0.1, 0.5, 0.9])).astype(int)]
        settings[name] = distinct[:MOST_GROUPS] if own_rows else np.unique(spread)
    settings.setdefault(name, _typical(values))
    varied = {key: list(it) for key, it in settings.items() if np.ndim(it)}
    held = {key: it for key, it in settings.items() if key not in varied}
    cases = {}
    for chosen in itertools.product(*varied.values()):
        row = dict(zip(varied, chosen, strict=True))
        fitted = fit.at(held | row)
        if np.isnan(fitted.quantile(0.5)):
            raise ValueError(f"A value of at= is missing: {_words(held | row)}.")
        data = _adjusted(fit, fitted)
        kept = values == row[name] if own_rows else slice(None)
        lower, upper = data.lower[kept], (data.lower if data.upper is None else data.upper)[kept]
        # A row that would be among the cured outlasts all the others.
        lower = np.minimum(lower, data.lower[np.isfinite(data.lower)].max(initial=-np.inf))
        weights = None if data.weights is None else data.weights[kept]
        data = Columns(lower, None if np.array_equal(lower, upper) else upper, weights)
        cases[_words(row) or "fitted"] = (data, fitted, held | row)
    if not 0 < len(cases) <= MOST_GROUPS:
        raise ValueError(f"A plot has 1 to {MOST_GROUPS} curves, and at= asks for {len(cases)}.")
    adjusted_to = held if own_rows or not varied else held | dict.fromkeys(varied, "of each curve")
    return Scene.of_covariates(fit, cases, **options), adjusted_to


def _counts_successes(fit: Regressed) -> bool:
    """Whether each row is an exact count from 0 to a number of trials."""
    fitted, data = fit.at(fit._covariate_values()), fit.observations()
    low, high = fitted._support_bounds
    exact = data.upper is None and data.truncation is None
    return bool(exact and fitted.discrete and np.all(low == 0) and np.isfinite(high).all())


def _share(fitted: Any) -> Floats:
    return np.asarray(fitted.mean / fitted._support_bounds[1])


def _proportion(panel: Any, fit: Regressed, covariate: _Covariate, level: float | None) -> None:
    """The probability of a success, over the data's share of successes in bins of equal counts."""
    data, own = fit.observations(), fit.at(fit._covariate_values())
    trials = own._support_bounds[1] + np.zeros(len(data))
    moved = fit.at(covariate.held | {covariate.name: covariate.values})
    shares = data.lower / trials + _share(moved) - _share(own)  # partial residuals
    weights = trials * (1 if data.weights is None else data.weights)
    distinct, bins = np.unique(covariate.values, return_inverse=True)
    panel.xaxis.update_units(covariate.places)  # dates are averaged as the axis counts them
    x = bins if covariate.is_factor else np.asarray(panel.xaxis.convert_units(covariate.values))
    most = int(np.clip(np.sqrt(weights.sum()) / 2, 4, 25))
    if not covariate.is_factor and len(distinct) > most:
        bins = np.sort(bins).searchsorted(bins) * most // len(bins)
    totals = np.bincount(bins, weights)
    x, y = (np.bincount(bins, weights * it) / totals for it in (x, shares))
    lines.points(panel, x, y.clip(0, 1), DATA._replace(name="share in the data"))
    rows = covariate.curve_rows
    covariate.curve(panel, _share(fit.at(rows)), FITTED)
    if level:
        Band(fit, level, FITTED).draw(panel, covariate.x, _share, rows)
    panel.set_ylabel(label(f"probability of {variable_name(fit)}"))
    _say_adjusted(panel, {key: it for key, it in covariate.held.items() if key in fit.covariates})


def _quantiles(
    panel: Any,
    fit: Regressed,
    covariate: _Covariate,
    quantiles: Sequence[float] | None,
    level: float | None,
) -> None:
    """Each quantile as a curve, or as a mark on each level. The middle one has a band."""
    rows, data = covariate.curve_rows, fit.observations()
    if covariate.held:
        moved = fit.at(covariate.held | {covariate.name: covariate.values})
        # Where some are cured, a row keeps its quantile among the rest, so that it stays finite.
        own = _finite_share(fit.at(fit._covariate_values()), data.truncation)
        data = _adjusted(fit, moved, _finite_share(moved) / own)
    fitted, drawn = fit.at(rows), [_rows(panel, covariate, data)]
    ordered = sorted((0.1, 0.5, 0.9) if quantiles is None else quantiles)
    middle = ordered[len(ordered) // 2]
    for p in reversed(ordered):
        drawn.append(np.ravel(fitted.quantile(p)))
        words = f"{100 * p:g}% quantile" + " (infinite)" * bool(np.isinf(drawn[-1]).all())
        line = "-" if p == middle else "--" if p > middle else ":"
        covariate.curve(panel, drawn[-1], Style(words, BLUE, line))
    heights = np.concatenate(drawn)
    heights = heights[np.isfinite(heights)]
    low, high = heights.min(), heights.max()
    log = low > 0 and high > 30 * low and not fitted.discrete
    if level and not fitted.discrete and not fit.irregular:
        band = Band(fit, level, FITTED, of=f" of the {100 * middle:g}%")
        ends = band.draw(panel, covariate.x, lambda it: it.quantile(middle), rows)
        if not log and np.isinf(ends).any():  # an open band must not flatten the rest
            panel.set_ylim(low - (high - low) / 10, high + (high - low) / 10)
    if log:
        axis.log_axis(panel, "y", low / 1.3, high * 1.3)
    panel.set_ylabel(label(variable_name(fit)))


def _rows(panel: Any, covariate: _Covariate, data: Columns) -> Floats:
    """Draw the rows, each censored one at its limit or its middle, and return where they are."""
    lower, upper = data.lower, data.lower if data.upper is None else data.upper
    above, below = upper == np.inf, lower == -np.inf
    y: Floats = np.where(above, lower, np.where(below, upper, lower + (upper - lower) / 2))
    every = -(-len(y) // _MOST_POINTS)
    some = np.arange(len(y)) % every == 0
    if every > 1:
        panel.plot([], [], " ", label=f"1 row in {every:,} is drawn")
    for chosen, style in (
        (lower == upper, DATA),
        (above, Style("censored: at least", GRAY, marker="^")),
        (below, Style("censored: at most", GRAY, marker="v")),
        ((lower < upper) & ~above & ~below, Style("middle of a range", GRAY, marker="s")),
    ):
        if np.any(chosen := chosen & some):
            lines.points(panel, covariate.rows[chosen], y[chosen], style)
    return y

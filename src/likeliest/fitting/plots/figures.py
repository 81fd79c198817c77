"""Pictures of a fit: its density over the data, diagnostics and profiles."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import special

from likeliest.distributions.families.categorical import Categorical
from likeliest.errors import unknown
from likeliest.fitting.plots.fitted import Fitted
from likeliest.fitting.plots.one_variable import Picture, variable_name
from likeliest.fitting.plots.planes import plane_figure
from likeliest.plotting.canvas import DATA, FITTED, TRUE, Canvas, PlotAxes, PlotPath, label

KINDS = ("density", "cdf", "qq", "pp", "diagnostics", "profile", "wireframe")
_MOST_PROFILES = 9


def fit_figure(fit: Fitted, truth: Any, kind: str, path: PlotPath, ax: PlotAxes) -> Figure:
    """See `Fit.plot`."""
    if kind not in KINDS:
        raise unknown("kind of plot", kind, KINDS)
    if isinstance(truth, Mapping):
        truth = dataclasses.replace(fit.distribution, **fit.distribution._resolve_aliases(truth))
    canvas = Canvas(path, ax)
    with np.errstate(all="ignore"):
        if kind == "profile":
            _profiles(fit, truth, canvas)
        elif fit.family in ("categorical", "multinomial", "dirichlet"):
            _shares(fit, truth, canvas)
        elif getattr(fit.distribution, "dimension", 0) > 1 or kind == "wireframe":
            plane_figure(fit, truth, kind, canvas)
        else:
            _one_variable(fit, truth, kind, canvas)
    return canvas.finish(f"{fit.family} fitted to {fit.subject}")


def groups_figure(fits: Mapping[Any, Fitted], most: int, canvas: Canvas) -> Figure:
    """The densities of the first few groups, side by side."""
    shown = list(fits.items())[:most]
    for _, fit in shown:
        if getattr(fit.distribution, "dimension", 1) > 1 or fit.family == "categorical":
            raise ValueError("Groups are plotted only for one numeric column.")
    panels = canvas.panels(len(shown))
    for (group, fit), panel in zip(shown, panels, strict=True):
        with np.errstate(all="ignore"):
            Picture(fit, None).density(panel)
        panel.set_title(f"{label(group, 24)}: {fit.family}")
    return canvas.finish(f"The first {most} of {len(fits):,} groups" if len(fits) > most else "")


def _one_variable(fit: Fitted, truth: Any, kind: str, canvas: Canvas) -> None:
    picture = Picture(fit, truth)
    drawings = {"density": picture.density, "cdf": picture.cdf, "qq": picture.qq, "pp": picture.pp}
    if kind == "diagnostics":
        panels = canvas.panels(4)
        for draw, panel in zip(drawings.values(), panels, strict=True):
            draw(panel)
    else:
        (panel,) = canvas.panels()
        drawings[kind](panel)


def _profiles(fit: Fitted, truth: Any, canvas: Canvas) -> None:
    needs = "A profile needs estimated parameters of one variable, and the fit's data."
    if "profile" not in fit.interval_methods:
        raise ValueError(needs)
    names = [name for name in fit.se if not name.startswith("weight")][:_MOST_PROFILES]
    if not names:
        raise ValueError(needs)
    panels = canvas.panels(len(names))
    for name, panel in zip(names, panels, strict=True):
        _profile(fit, name, truth, panel)


def _profile(fit: Fitted, name: str, truth: Any, panel: Any) -> None:
    low, high = fit.interval(name, level=0.995)
    size = abs(low if np.isfinite(low) else high) or 1
    first = low if np.isfinite(low) else high - 10 * size
    last = high if np.isfinite(high) else low + 10 * size
    values = np.linspace(first, last, 41)
    top = fit.loglik if fit.log_posterior is None else fit.log_posterior
    panel.plot(values, fit.profile(name, values) - top, color=FITTED, label="profile")
    limit = special.ndtri(0.975) ** 2 / 2
    words = "" if name in fit.irregular else "95% limit"
    panel.axhline(-limit, color=DATA, linestyle=":", label=words)
    if hasattr(truth, name):
        panel.axvline(getattr(truth, name), color=TRUE, linestyle="--", label="true")
    panel.set(xlabel=label(name), ylabel="log-likelihood below the maximum")
    panel.legend(frameon=False, loc="lower center")


def _shares(fit: Fitted, truth: Any, canvas: Canvas) -> None:
    """Categories, or the columns of counts or shares: the 30 largest."""
    data, fitted = fit.observations(), fit.distribution
    if isinstance(fitted, Categorical):
        names, seen = data.lower, data.weights
        ylabel = variable_name(fit)
        heights = [each.pdf(names) for each in (fitted, truth) if each is not None]
    else:
        names = np.arange(fitted.dimension) + 1
        seen = np.average(data.lower, axis=0, weights=data.weights)
        ylabel = "column"
        heights = [each.mean / each.mean.sum() for each in (fitted, truth) if each is not None]
    assert seen is not None
    (panel,) = canvas.panels()
    shown = np.sort(np.argsort(-seen, kind="stable")[:30])
    places = np.arange(len(shown))
    panel.barh(places, seen[shown] / seen.sum(), color=DATA, alpha=0.6, label="data")
    styles = [("fitted", FITTED, "o"), ("true", TRUE, "s")]
    for height, (name, color, marker) in zip(heights, styles, strict=False):
        panel.plot(height[shown], places, marker, color=color, label=name)
    panel.set_yticks(places, [label(name, 24) for name in names[shown]])
    panel.invert_yaxis()
    panel.set(xlabel="share", ylabel=ylabel)
    panel.legend(frameon=False)

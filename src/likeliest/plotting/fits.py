"""Pictures of a fit: its density over the data, diagnostics, profiles and a solver's trace."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import special

from likeliest._optimize.problem import Trace
from likeliest.distributions.families.categorical import Categorical
from likeliest.errors import unknown
from likeliest.fitting.result import Fit
from likeliest.plotting.canvas import DATA, FITTED, TRUE, canvas, finished, grid_canvas, label
from likeliest.plotting.one_variable import Picture, variable_name
from likeliest.plotting.planes import plane_figure

KINDS = ("density", "cdf", "qq", "pp", "diagnostics", "profile", "wireframe")
_MOST_PROFILES = 9


def fit_figure(fit: Fit, truth: Any, kind: str, path: Any) -> Figure:
    """See `Fit.plot`."""
    if kind not in KINDS:
        raise unknown("kind of plot", kind, KINDS)
    if isinstance(truth, Mapping):
        truth = dataclasses.replace(fit.distribution, **fit.distribution._resolve_aliases(truth))
    with np.errstate(all="ignore"):
        if kind == "profile":
            figure = _profiles(fit, truth, path)
        elif fit.family in ("categorical", "multinomial", "dirichlet"):
            figure = _shares(fit, truth, path)
        elif getattr(fit.distribution, "dimension", 0) > 1 or kind == "wireframe":
            figure = plane_figure(fit, truth, kind, path)
        else:
            figure = _one_variable(fit, truth, kind, path)
    figure.suptitle(label(f"{fit.family} fitted to {fit.subject}", 70))
    return finished(figure, path)


def groups_figure(fits: Mapping[Any, Fit], most: int, path: Any) -> Figure:
    """The densities of the first few groups, side by side."""
    shown = list(fits.items())[:most]
    for _, fit in shown:
        if getattr(fit.distribution, "dimension", 1) > 1 or fit.family == "categorical":
            raise ValueError("Groups are plotted only for one numeric column.")
    figure, panels = grid_canvas(path, len(shown))
    for (group, fit), panel in zip(shown, panels, strict=True):
        with np.errstate(all="ignore"):
            Picture(fit, None).density(panel)
        panel.set_title(f"{label(group, 24)}: {fit.family}")
    if len(fits) > most:
        figure.suptitle(f"The first {most} of {len(fits):,} groups")
    return finished(figure, path)


def trace_figure(trace: Trace, path: Any) -> Figure:
    """See `Trace.plot`."""
    figure, (panel,) = canvas(path)
    panel.plot(trace.values, marker=".", color=FITTED)
    panel.set(xlabel="step", ylabel="objective", title=f"Search by {trace.method}")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return finished(figure, path)


def _one_variable(fit: Fit, truth: Any, kind: str, path: Any) -> Figure:
    picture = Picture(fit, truth)
    drawings = {"density": picture.density, "cdf": picture.cdf, "qq": picture.qq, "pp": picture.pp}
    if kind == "diagnostics":
        figure, panels = canvas(path, 2, 2)
        for draw, panel in zip(drawings.values(), panels, strict=True):
            draw(panel)
    else:
        figure, (panel,) = canvas(path)
        drawings[kind](panel)
    return figure


def _profiles(fit: Fit, truth: Any, path: Any) -> Figure:
    needs = "A profile needs estimated parameters of one variable, and the fit's data."
    if "profile" not in fit.interval_methods:
        raise ValueError(needs)
    names = [name for name in fit.se if not name.startswith("weight")][:_MOST_PROFILES]
    if not names:
        raise ValueError(needs)
    figure, panels = grid_canvas(path, len(names))
    for name, panel in zip(names, panels, strict=True):
        _profile(fit, name, truth, panel)
    return figure


def _profile(fit: Fit, name: str, truth: Any, panel: Any) -> None:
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


def _shares(fit: Fit, truth: Any, path: Any) -> Figure:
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
    figure, (panel,) = canvas(path)
    shown = np.sort(np.argsort(-seen, kind="stable")[:30])
    places = np.arange(len(shown))
    panel.barh(places, seen[shown] / seen.sum(), color=DATA, alpha=0.6, label="data")
    styles = [("fitted", FITTED, "o"), ("true", TRUE, "s")]
    for height, (name, colour, marker) in zip(heights, styles, strict=False):
        panel.plot(height[shown], places, marker, color=colour, label=name)
    panel.set_yticks(places, [label(name, 24) for name in names[shown]])
    panel.invert_yaxis()
    panel.set(xlabel="share", ylabel=ylabel)
    panel.legend(frameon=False)
    return figure

"""The `plot` methods of a fit, of a ranking and of groups: which picture each kind is."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from likeliest.distributions.plots import draw_several, is_one_variable
from likeliest.errors import unknown
from likeliest.fitting.plots import one_variable, parameters, tails
from likeliest.fitting.plots.fitted import Fitted
from likeliest.fitting.plots.scene import MOST_BANDS, Scene, variable_name
from likeliest.plotting.canvas import Canvas, PlotAxes, PlotPath
from likeliest.plotting.styles import FITTED, TRUE, label, styles
from likeliest.wording import group_name

_VIEWS = {
    "density": [one_variable.density],
    "cdf": [one_variable.cdf],
    "qq": [one_variable.qq],
    "pp": [one_variable.pp],
    "diagnostics": [one_variable.density, one_variable.cdf, one_variable.qq, one_variable.pp],
    "survival": [one_variable.survival],
    "hazard": [one_variable.hazard],
    "probability": [tails.probability],
    "return_level": [tails.return_level],
    "tail": [tails.tail],
}
KINDS = (*_VIEWS, "profile", "posterior", "wireframe")
MOST_GROUPS = 12


@np.errstate(all="ignore")
def fit_figure(
    fit: Fitted, truth: Any, kind: str, path: PlotPath, ax: PlotAxes, **options: Any
) -> Figure:
    """See `Fit.plot`."""
    if kind not in KINDS:
        raise unknown("kind of plot", kind, KINDS)
    if isinstance(truth, Mapping):
        truth = dataclasses.replace(fit.distribution, **fit.distribution._resolve_aliases(truth))
    canvas = Canvas(path, ax)
    if kind == "profile":
        parameters.profiles(fit, truth, options["level"] or 0.95, canvas)
    elif kind == "posterior":
        fits = [(fit, FITTED._replace(name="posterior"))]
        parameters.posteriors(fits, truth, options["level"] or 0.95, canvas)
    elif is_one_variable(fit.distribution):
        draw_scene(Scene.of_fit(fit, truth, **options), kind, canvas)
    else:
        drawn = [(fit.distribution, FITTED)] + [(truth, TRUE)] * (truth is not None)
        names = fit.columns or (
            None if hasattr(fit.distribution, "dimension") else [variable_name(fit)]
        )
        draw_several(canvas, drawn, kind, fit.observations(), names)
    return canvas.finish(f"{fit.family} fitted to {fit.subject}")


@np.errstate(all="ignore")
def families_figure(
    fits: Sequence[Fitted], kind: str, path: PlotPath, ax: PlotAxes, **options: Any
) -> Figure:
    """See `Ranking.plot`."""
    _check_overlay(fits, kind)
    canvas = Canvas(path, ax)
    draw_scene(Scene.of_families(fits, **options), kind, canvas)
    return canvas.finish(f"Families fitted to {fits[0].subject}")


@np.errstate(all="ignore")
def groups_figure(
    fits: Mapping[Any, Fitted],
    groups: Iterable[Any] | None,
    kind: str | None,
    path: PlotPath,
    ax: PlotAxes,
    **options: Any,
) -> Figure:
    """See `Fits.plot`."""
    groups = islice(fits, MOST_GROUPS) if groups is None else groups
    shown = {group: fits[group] for group in groups}
    apart = kind != "posterior" and any(hasattr(fit, "covariates") for fit in shown.values())
    kind = kind or ("quantiles" if apart else "cdf")
    if not apart and (kind != "posterior" or not shown):
        _check_overlay(list(shown.values()), kind)
    families = {fit.family for fit in shown.values()}
    named = {
        group_name(group) + (f": {fit.family}" if len(families) > 1 else ""): fit
        for group, fit in shown.items()
    }
    canvas = Canvas(path, ax)
    if kind == "posterior":
        styled = list(zip(named.values(), styles(named), strict=True))
        parameters.posteriors(styled, None, options.get("level") or 0.95, canvas)
    elif apart:  # each row has a distribution of its own, so there is none to overlay
        _side_by_side(named, kind, canvas, options)
    else:
        draw_scene(Scene.of_groups(named, **options), kind, canvas)
    which = "each group" if len(shown) == len(fits) else f"{len(shown)} of {len(fits):,} groups"
    return canvas.finish(
        f"{families.pop() if len(families) == 1 else 'Families'} fitted to {which}"
    )


def draw_scene(scene: Scene, kind: str, canvas: Canvas) -> list[Any]:
    """Draw the panel, or the panels, of this kind, and return them."""
    if kind not in _VIEWS:
        raise unknown("kind of plot", kind, _VIEWS)
    panels = canvas.panels(len(_VIEWS[kind]))
    for view, panel in zip(_VIEWS[kind], panels, strict=True):
        view(panel, scene)
    return panels


def _side_by_side(fits: Mapping[str, Any], kind: str, canvas: Canvas, options: Any) -> None:
    if kind in ("profile", "diagnostics"):
        raise ValueError(f"A plot of the kind {kind!r} has several panels. Choose another kind.")
    options = options if len(fits) <= MOST_BANDS else options | {"level": None}
    for (name, fit), panel in zip(fits.items(), canvas.panels(len(fits)), strict=True):
        fit.plot(kind=kind, ax=panel, **options)
        panel.set_title(f"{label(name)}\n{panel.get_title()}".strip(), fontsize="small")
        if name != list(fits)[-1] and kind == "quantiles":
            panel.get_legend().remove()  # the last one's serves all


def can_overlay(fit: Fitted) -> bool:
    """Whether the fit is one distribution of one number."""
    return not hasattr(fit, "covariates") and is_one_variable(fit.distribution)


def _check_overlay(fits: Sequence[Fitted], kind: str) -> None:
    if not fits:
        raise ValueError("There is no fit to plot; `failures` says why.")
    if kind in KINDS and kind not in _VIEWS:
        raise ValueError(f"Plots of the kind {kind!r} cannot be overlaid. Plot each fit by itself.")
    if not all(map(can_overlay, fits)):
        raise ValueError("Only fits of one numeric column can be overlaid. Plot each by itself.")

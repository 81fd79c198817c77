"""Fit a family of one variable, to one sample or to all its groups at once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from likeliest._data.columns import Labels
from likeliest._data.observations import Recipe
from likeliest.distributions.family import Family
from likeliest.errors import FitError
from likeliest.fitting.assumptions import with_objections, with_thresholds
from likeliest.fitting.closed_form import fit_plain
from likeliest.fitting.family_fit import family_fit
from likeliest.fitting.groups import Fits
from likeliest.fitting.inference.bootstrap import Refit
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.likelihood.priors import Prior
from likeliest.fitting.options import Request, checked_fixed, checked_values
from likeliest.fitting.result import Fit
from likeliest.fitting.search.diagnosis import bad_data, no_maximum
from likeliest.fitting.search.local import Estimates
from likeliest.fitting.search.multistart import search

Diagnose = Callable[[SampleObjective, Estimates, int], str]


def fit_family(family: type[Family], request: Request) -> Fit | Fits:
    """The fit, or with `by` the fits."""
    stated = with_thresholds(family, checked_values(family, request.fixed, "fixed"), request)
    fixed = checked_fixed(family, stated)
    if (plain := fit_plain(family, fixed, request)) is not None:
        return plain
    free = [name for name in family.parameters() if name not in fixed]
    prior = Prior.checked(request.prior, family, free)
    start = checked_values(family, request.start, "start")
    start = {name: value for name, value in start.items() if name in free}
    sample = with_objections(family, stated, request.sample(family.support_given(fixed)))
    objective = SampleObjective(family=family, fixed=fixed, prior=prior, sample=sample)
    find = partial(search, method=request.method, start=start, seed=request.seed)
    return solve(objective, request, find, search)


def solve(
    objective: SampleObjective,
    request: Request,
    find: Refit,
    refit: Refit,
    diagnose: Diagnose = no_maximum,
) -> Fit | Fits:
    """Run a search, and turn each target's outcome into a fit or a reason."""
    sample, subject = objective.sample, request.recipe.subject
    prefix = f"Cannot fit {objective.family.name} to {subject}: "
    if sample.labels is None and (reason := bad_data(objective, 0)):
        raise FitError(prefix + reason)
    if not sample.size:
        raise FitError(prefix + "no row has a group.")
    found = find(objective)
    for name, spec in objective.family.parameters().items():
        if name in objective.free:
            found.params[name] = spec.domain.tidy(found.params[name])
    if sample.labels is not None:
        return _by_group(objective, found, sample.labels, request.recipe, refit, diagnose)
    if not found.converged[0]:
        raise FitError(prefix + diagnose(objective, found, 0))
    return family_fit(objective, found, 0, subject, refit, request.recipe)


def _by_group(
    objective: SampleObjective,
    found: Estimates,
    labels: Labels,
    recipe: Recipe,
    refit: Refit,
    diagnose: Diagnose,
) -> Fits:
    """A group's fit is built only when it is asked for, and a plain table needs none of them."""
    census = objective.sample.census
    failed = {*np.flatnonzero(~found.converged | (objective.weight == 0)).tolist(), *census.faults}
    reasons = {
        target: bad_data(objective, target) or diagnose(objective, found, target)
        for target in failed
    }

    def build(target: int) -> Fit:
        with np.errstate(all="ignore"):
            subject = f"{recipe.subject}, group {labels[target]}"
            return family_fit(objective, found, target, subject, refit, recipe)

    def columns() -> dict[str, Any]:
        names, loglik = list(found.params), found.value
        errors = {f"{name}_se": found.errors.se[:, names.index(name)] for name in objective.free}
        boundary = [
            None if target in failed else words for target, words in enumerate(found.boundary)
        ]
        figures = {
            "loglik": loglik,
            "aic": 2 * len(errors) - 2 * loglik,
            "missing": census.missing[:-1],
        }
        return {"n": objective.weight} | found.params | errors | figures | {"boundary": boundary}

    at_once = objective.prior is None and objective.family.reported is Family.reported
    return Fits(labels, build, reasons, int(census.missing[-1]), columns if at_once else None)

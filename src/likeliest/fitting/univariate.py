"""Fit a family of one variable, to one sample or to all its groups at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from likeliest._data.columns import Labels
from likeliest._data.observations import DataSpec
from likeliest.distributions.family import Family
from likeliest.errors import FitError
from likeliest.fitting.assumptions import with_objections, with_thresholds
from likeliest.fitting.family_fit import family_fit
from likeliest.fitting.groups import Fits
from likeliest.fitting.inference.bootstrap import Refit
from likeliest.fitting.inference.posterior import with_posterior_means
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.likelihood.priors import Prior
from likeliest.fitting.options import FitOptions, checked_fixed, checked_values
from likeliest.fitting.result import Fit
from likeliest.fitting.search.diagnosis import bad_data, no_maximum
from likeliest.fitting.search.local import Estimates
from likeliest.fitting.search.multistart import search

Diagnose = Callable[[SampleObjective, Estimates, int], str]


def fit_family(family: type[Family], options: FitOptions) -> Fit | Fits:
    """The fit, or with `by` the fits."""
    stated = with_thresholds(family, checked_values(family, options.fixed, "fixed"), options)
    fixed = checked_fixed(family, stated)
    free = [name for name in family.parameters() if name not in fixed]
    prior = Prior.checked(options.prior, family, free)
    start = checked_values(family, options.start, "start")
    start = {name: value for name, value in start.items() if name in free}
    sample = with_objections(family, stated, options.sample_for(family, fixed))
    objective = SampleObjective(family=family, fixed=fixed, prior=prior, sample=sample)

    def find(it: SampleObjective) -> Estimates:
        return with_posterior_means(it, search(it, options.method, start, options.seed))

    return solve(objective, options, find, search)


def solve(
    objective: SampleObjective,
    options: FitOptions,
    find: Refit,
    refit: Refit,
    diagnose: Diagnose = no_maximum,
) -> Fit | Fits:
    """Run a search, and turn each group's outcome into a fit or a reason."""
    sample, subject = objective.sample, options.data_spec.subject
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
        return _by_group(objective, found, sample.labels, options.data_spec, refit, diagnose)
    if not found.converged[0]:
        raise FitError(prefix + diagnose(objective, found, 0))
    return family_fit(objective, found, 0, subject, refit, options.data_spec)


def _by_group(
    objective: SampleObjective,
    found: Estimates,
    labels: Labels,
    data_spec: DataSpec,
    refit: Refit,
    diagnose: Diagnose,
) -> Fits:
    """A group's fit is built only when it is asked for, and a plain table needs none of them."""
    sample_counts = objective.sample.counts
    failed = {
        *np.flatnonzero(~found.converged | (objective.weight == 0)).tolist(),
        *sample_counts.faults,
    }
    reasons = {
        batch_index: bad_data(objective, batch_index) or diagnose(objective, found, batch_index)
        for batch_index in failed
    }

    def build(batch_index: int) -> Fit:
        with np.errstate(all="ignore"):
            subject = f"{data_spec.subject}, group {labels[batch_index]}"
            return family_fit(objective, found, batch_index, subject, refit, data_spec)

    def columns() -> dict[str, Any]:
        names, loglik = list(found.params), found.value
        errors = {f"{name}_se": found.errors.se[:, names.index(name)] for name in objective.free}
        boundary = [
            None if batch_index in failed else words
            for batch_index, words in enumerate(found.boundary)
        ]
        figures = {
            "loglik": loglik,
            "aic": 2 * len(errors) - 2 * loglik,
            "missing": sample_counts.missing[:-1],
        }
        return {"n": objective.weight} | found.params | errors | figures | {"boundary": boundary}

    at_once = objective.prior is None and objective.family._public_params is Family._public_params
    return Fits(
        labels, build, reasons, int(sample_counts.missing[-1]), columns if at_once else None
    )

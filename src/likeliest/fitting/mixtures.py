"""Fit a mixture of one variable: its settings, checked and handed to the search."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from likeliest._numerics.runner import blas_on_one_thread
from likeliest.distributions.family import Family, Params
from likeliest.distributions.mixture import Mixture
from likeliest.distributions.mixture_family import MixtureFamily, mixture_family
from likeliest.distributions.multivariate import checked_probabilities
from likeliest.errors import FitError
from likeliest.fitting.assumptions import with_objections
from likeliest.fitting.components import are_exchangeable, split_prior
from likeliest.fitting.groups import Fits
from likeliest.fitting.likelihood.mixture import MixtureObjective
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.likelihood.priors import Prior
from likeliest.fitting.options import FitOptions, checked_fixed, checked_values
from likeliest.fitting.result import Fit
from likeliest.fitting.search.local import Estimates
from likeliest.fitting.search.mixture import search_mixture
from likeliest.fitting.search.multistart import check_method
from likeliest.fitting.univariate import solve
from likeliest.wording import counted


class TooManyComponents(FitError):
    """There are more parameters than rows, as there would be with any more components."""


def fit_mixture(
    parts: tuple[type[Family], ...], covariance: str, starts: int, options: FitOptions
) -> Fit | Fits:
    """In `fixed` or `prior`, a name without its number means every component's."""
    family = mixture_family(parts, (parts[0]._covariance,) if covariance == "shared" else ())
    given = dict(options.fixed or {})
    if "weight1" in given:
        given["share1"] = given.pop("weight1")
    if "weights" in given:
        given |= family.join([], list(checked_probabilities(given.pop("weights"), "fixed weights")))
    stated = checked_values(family, _for_each_component(family, given), "fixed")
    fixed = checked_fixed(family, stated)
    free = [name for name in family.parameters() if name not in fixed]
    prior = _prior(family, options.prior, free)
    start = _checked_start(family, options.start)
    sample = with_objections(family, stated, options.sample(family._support_given(fixed)))
    rows = np.maximum(sample.counts.weight, sample.counts.rows).max(initial=0)
    if 0 < rows < len(free) and prior is None and not sample.counts.faults:
        raise TooManyComponents(
            f"Cannot fit {family.name} to {options.data_spec.subject}: {counted(int(rows), 'row')} "
            f"cannot settle its {len(free)} parameters. Use fewer components, or give a prior."
        )
    objective = MixtureObjective(family=family, fixed=fixed, prior=prior, sample=sample)
    methods = ["em"] if objective.nonsmooth else ["em", "newton", "gradient", "annealing"]
    check_method(options.method, methods, "a mixture")
    ordered = len(parts) > 1 and are_exchangeable(parts, options)

    def find(it: Any, method: str = options.method, tries: int = starts) -> Estimates:
        with blas_on_one_thread():  # its threads only hinder each other on matrices this small
            return search_mixture(it, method, start, tries, options.seed, ordered)

    refit = partial(find, method="auto", tries=min(starts, 2))
    return solve(objective, options, find, refit, _no_maximum)


def _checked_start(family: type[MixtureFamily], start: Any) -> Params:
    if isinstance(start, Mixture):
        if tuple(map(type, start.components)) != family.parts:
            raise ValueError(f"The start must be a {family.name}, like the fit.")
        start = family.join([part.params for part in start.components], list(start.weights))
    return checked_values(family, start, "start")


def _for_each_component(family: type[MixtureFamily], given: Mapping[Any, Any]) -> dict[Any, Any]:
    spread = {}
    for key, value in given.items():
        names = key if isinstance(key, tuple) else (key,)
        owners = [
            k
            for k, part in enumerate(family.parts)
            if all(n in part.parameters() or n in part._aliases for n in names)
        ]
        for k in owners:
            own = tuple(
                name if name in family._aliases else family.numbered(name, k) for name in names
            )
            spread[own if isinstance(key, tuple) else own[0]] = value
        if not owners:
            spread[key] = value
    return spread


def _prior(family: type[MixtureFamily], given: Any, free: list[str]) -> Prior | None:
    terms, on_weights = split_prior(given, len(family.parts))
    prior = Prior.checked(_for_each_component(family, terms), family, free)
    if on_weights is None:
        return prior
    names = tuple(f"weight{k + 1}" for k in range(len(family.parts)))
    return Prior({**(prior.terms if prior else {}), names: on_weights})


def _no_maximum(objective: SampleObjective, found: Estimates, batch_index: int) -> str:
    ran_off = "ran off past a truncation limit, " if objective.sample.counts.truncated else ""
    return (
        f"from every start, a component collapsed onto a few values, {ran_off}vanished or merged "
        "with another, so no maximum was found. Use fewer components, or give a prior on their "
        "spread."
    )

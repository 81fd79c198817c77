"""Fit a mixture of one variable: seeded starts, EM steps, and Newton's method to finish."""

import dataclasses
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.runner import blas_on_one_thread
from likeliest._optimize.newton import newton
from likeliest._optimize.problem import Trace
from likeliest.distributions.families.dirichlet import Dirichlet
from likeliest.distributions.family import Family, Params
from likeliest.distributions.mixture import Mixture
from likeliest.distributions.mixture_family import MixtureFamily, mixture_family
from likeliest.distributions.multivariate import checked_probabilities
from likeliest.errors import FitError
from likeliest.fitting.assumptions import with_objections
from likeliest.fitting.groups import Fits
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.likelihood.priors import Prior
from likeliest.fitting.options import FitOptions, checked_fixed, checked_values
from likeliest.fitting.result import Fit
from likeliest.fitting.search.local import Estimates, local_maximize, pick
from likeliest.fitting.search.mixture_starts import insertion_starts, mixture_starts
from likeliest.fitting.search.multistart import (
    best_of,
    check_method,
    retry,
    solver_for,
    with_limits,
)
from likeliest.fitting.univariate import solve
from likeliest.wording import counted

_EM_STEPS = 12
_FIRST_STEPS = 25  # of Newton's method, which every start gets
_HOPELESS = 5.0  # how far below a maximum a start must then be, in log-likelihood, to be dropped


class TooManyComponents(FitError):
    """There are more parameters than rows, as there would be with any more components."""


def fit_mixture(
    parts: tuple[type[Family], ...], covariance: str, starts: int, options: FitOptions
) -> Fit | Fits:
    """In `fixed` or `prior`, a name without its number means every component's."""
    family = mixture_family(parts, ("sd",) if covariance == "shared" else ())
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
    objective = SampleObjective(family=family, fixed=fixed, prior=prior, sample=sample)
    methods = ["em"] if objective.nonsmooth else ["em", "newton", "gradient", "annealing"]
    check_method(options.method, methods, "a mixture")
    ordered = len(set(parts)) == 1 and not _singles_out_components(options) and not start

    def find(it: SampleObjective, method: str = options.method, tries: int = starts) -> Estimates:
        with blas_on_one_thread():  # its threads only hinder each other on matrices this small
            found = _search(it, method, start, tries, options.seed)
        return _in_order(it, found) if ordered else found

    refit = partial(find, method="auto", tries=min(starts, 2))
    return solve(objective, options, find, refit, _no_maximum)


def _checked_start(family: type[MixtureFamily], start: Any) -> Params:
    if isinstance(start, Mixture):
        if tuple(map(type, start.components)) != family.parts:
            raise ValueError(f"The start must be a {family.name}, like the fit.")
        start = family.join([part.params for part in start.components], list(start.weights))
    return checked_values(family, start, "start")


def _singles_out_components(options: FitOptions) -> bool:
    """Whether `fixed` or `prior` tells the components apart, so that they keep their places."""
    fixed = dict(options.fixed or {})
    priors = options.prior if isinstance(options.prior, Mapping) else {}
    return "weights" in fixed or any(re.search(r"\d", str(key)) for key in [*fixed, *priors])


def _search(
    objective: SampleObjective, method: str, given: Params, tries: int, seed: int
) -> Estimates:
    family: Any = objective.family
    sample = objective.sample
    free = objective.free
    batch_indices = np.arange(objective.sample.size)
    small = dataclasses.replace(objective, sample=sample.pilot())
    known = given | objective.fixed
    starts = [
        each | {name: np.full(sample.size, at) for name, at in known.items()}
        for each in mixture_starts(small, 1 if given else tries, seed)
    ]

    def em(it: SampleObjective, which: Integers, start: Params) -> Estimates:
        if method not in ("auto", "em"):
            return _sound(
                it, which, local_maximize(it, which, start, free, solver_for(method, 2.0, seed))
            )
        # An M-step is one Newton step on Q (Lange's EM gradient), so any family or prior will do.
        complete = mixture_family(family.parts, family.shared, complete_data=True)
        surrogate = dataclasses.replace(it, family=complete)
        early = local_maximize(
            surrogate, which, start, free, partial(newton, evaluations=_EM_STEPS)
        )
        late = _race(it, which, early.params)
        trace = Trace("em", np.append(early.trace.values[:-1], late.trace.values))
        return _sound(it, which, dataclasses.replace(late, trace=trace))

    found = em(objective if given else small, batch_indices, starts[0])
    if len(starts) > 1:
        others = starts[1:] + insertion_starts(small, starts[0], tries // 2)
        found = best_of(partial(em, small), batch_indices, others, found)
    if small.sample is not sample and not given:
        if method == "auto":
            found = local_maximize(objective, batch_indices, found.params, free)
        else:
            found = em(objective, batch_indices, found.params)
        trace = Trace("em" if method == "auto" else method, found.trace.values)
        found = dataclasses.replace(found, trace=trace)
    found = retry(objective, batch_indices, found, newton)
    return _sound(objective, batch_indices, with_limits(objective, found))


def _race(objective: SampleObjective, batch_indices: Integers, starts: Params) -> Estimates:
    """Newton's method from each start, given up where it lags far behind another's maximum."""
    free = objective.free
    found = local_maximize(
        objective, batch_indices, starts, free, partial(newton, evaluations=_FIRST_STEPS)
    )
    stopped = found.converged.copy()
    sound = _sound(objective, batch_indices, found).converged
    best = np.full(objective.sample.size, -np.inf)
    np.maximum.at(best, batch_indices[sound], found.value[sound])
    going = np.flatnonzero(~stopped & (found.value > best[batch_indices] - _HOPELESS))
    if not len(going):
        return found
    onward = partial(newton, evaluations=125)
    rest = local_maximize(objective, batch_indices[going], pick(found.params, going), free, onward)
    trace = Trace("newton", np.append(found.trace.values[:-1], rest.trace.values))
    return found.replaced(going, dataclasses.replace(rest, trace=trace), np.ones(len(going), bool))


def _sound(objective: SampleObjective, batch_indices: Integers, found: Estimates) -> Estimates:
    """A component with no more rows than parameters is a spike on them, not a maximum to report."""
    distribution: Any = objective.family._unchecked(found.params)
    if objective.prior is not None or distribution.discrete:
        return found
    unshared = dict.fromkeys(set(objective.free) - set(distribution.shared))
    rows = np.maximum(objective.weight, objective.sample.counts.rows)[batch_indices]
    for k, weight in enumerate(distribution.mixture.weights):
        parameters = len(distribution.own(unshared, k))
        if parameters > 1:
            found.converged[rows * weight < parameters + 0.5] = False
    return found


def _in_order(objective: SampleObjective, found: Estimates) -> Estimates:
    """Like components are numbered by their medians, so that results can be compared."""
    if not found.converged.any():
        return found
    family: Any = objective.family
    mixture = family._unchecked(found.params).mixture
    # Counts often share a median, and then the mean breaks the tie.
    medians = [
        part.quantile(0.5) + 1e-9 * part.discrete * np.nan_to_num(part.mean)
        for part in mixture.components
    ]
    order = np.argsort(medians, axis=0, kind="stable")
    some = np.flatnonzero(found.converged & (np.diff(order, axis=0) < 0).any(axis=0))
    if not len(some):
        return found

    def sort(values: list[Floats]) -> Real:
        return np.take_along_axis(np.array(values), order, axis=0)

    own = {
        name: sort([getattr(part, name) for part in mixture.components])
        for name in family.parts[0].parameters()
    }
    start = family.join([pick(own, k) for k in range(len(order))], list(sort(mixture.weights)))
    again = local_maximize(objective, some, pick(start, some), objective.free)
    return found.replaced(some, dataclasses.replace(again, trace=found.trace), again.converged)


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
    terms = Prior.keyed(given)
    on_weights = terms.pop("weights", None)
    prior = Prior.checked(_for_each_component(family, terms), family, free)
    if on_weights is None:
        return prior
    if not isinstance(on_weights, Dirichlet) or on_weights.dimension != len(family.parts):
        raise ValueError(f"The prior of the weights must be a Dirichlet of {len(family.parts)}.")
    names = tuple(f"weight{k + 1}" for k in range(len(family.parts)))
    return Prior({**(prior.terms if prior else {}), names: on_weights})


def _no_maximum(objective: SampleObjective, found: Estimates, batch_index: int) -> str:
    return (
        "from every start, a component collapsed onto a few values, vanished or merged with "
        "another, so no maximum was found. Use fewer components, or give a prior on their spread."
    )

"""The whole search for a maximum: closed form or starts, second tries, and the family's limits."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask, Real
from likeliest._optimize.annealing import anneal
from likeliest._optimize.bfgs import gradient_ascent
from likeliest._optimize.newton import newton
from likeliest._optimize.problem import Trace
from likeliest.distributions.domains import REAL
from likeliest.distributions.family import Family, Limit, Params
from likeliest.errors import unknown
from likeliest.fitting.likelihood import conjugate
from likeliest.fitting.likelihood.objective import Objective, SampleObjective
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.sample.blocks import Blocks
from likeliest.fitting.search.local import (
    Estimates,
    Solver,
    StandardErrors,
    known_maximum,
    local_maximize,
    pick,
    with_level_stretches,
    with_nonsmooth_errors,
)
from likeliest.fitting.search.starts import (
    family_starts,
    highest_peaks,
    is_inside,
    nearby_kinks,
    rough_estimate,
)

METHODS = ("auto", "closed_form", "newton", "gradient", "em", "annealing")

_FEW_ROWS = 60  # below this, a second peak is common enough to look for
_BRIEF = partial(newton, evaluations=20)  # enough, unless the search follows a curved ridge
_RUNAWAY = 20  # factors of e, between a scale that has run off and its start


def check_method(method: str, applicable: list[str], case: str) -> None:
    """Refuse a method that does not apply, naming those that do."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if method != "auto" and method not in applicable:
        listed = ", ".join(map(repr, ["auto", *applicable]))
        raise ValueError(f"The method {method!r} does not apply to {case}. Use one of: {listed}.")


def solver_for(method: str, reach: Real, seed: int) -> Solver:
    """The solver behind a method's name."""
    if method == "annealing":
        return partial(anneal, reach=reach, seed=seed)
    return gradient_ascent if method == "gradient" else newton


def search(
    objective: SampleObjective, method: str = "auto", start: Params | None = None, seed: int = 0
) -> Estimates:
    """The best maximum of each group. `converged` says which have one."""
    family, fixed = objective.family, objective.fixed
    exact = _closed_form(objective)
    at_kink = bool(objective.nonsmooth) and objective.plain and objective.prior is None
    applicable = []
    if exact is not None or at_kink:
        applicable.append("closed_form")
    if not objective.nonsmooth:
        applicable += ["newton", "gradient", "annealing"]
    check_method(method, applicable, f"this {family.name} fit")
    if exact is not None and method in ("auto", "closed_form"):
        found = known_maximum(objective, exact)
        np.logical_and(found.converged, is_inside(family, exact, fixed), out=found.converged)
        return with_limits(objective, found)
    found = _from_starts(objective, method, start or {}, seed)
    if objective.nonsmooth:
        trace = Trace("closed_form" if at_kink else "bisection", found.trace.values)
        found = dataclasses.replace(found, trace=trace)
    found = with_nonsmooth_errors(objective, with_limits(objective, found))
    return with_level_stretches(objective, found)


def with_limits(objective: SampleObjective, found: Estimates) -> Estimates:
    """Put one of the family's limits in place of each search that it beats."""
    family, weight = objective.family, objective.weight
    for limit in family._limits(objective.fixed):
        doubtful = ~found.converged
        if limit.via is not None:
            doubtful |= (weight <= _FEW_ROWS) | family._needs_restart(found.params)
        edge = _at_limit(objective, limit, found.params) if doubtful.any() else None
        if edge is not None:
            # A search that was heading for the limit ends just below it, or above by rounding.
            reached = edge.value >= found.value - 1e-9 * (np.abs(edge.value) + 1e-3 * weight)
            beaten = doubtful & edge.converged & reached
            found = found.replaced(np.arange(len(weight)), edge, beaten)
    return found


def retry(
    objective: Objective, batch_indices: Integers, found: Estimates, solver: Solver
) -> Estimates:
    """Search again from where a search stalled, with units that suit that place."""
    if found.converged.all():
        return found
    stalled = np.flatnonzero(~found.converged & (found.value > -np.inf))
    if not len(stalled):
        return found
    again = local_maximize(
        objective, batch_indices[stalled], pick(found.params, stalled), objective.free, solver
    )
    return found.improved(stalled, again)


def _closed_form(objective: SampleObjective) -> Params | None:
    family, fixed = objective.family, objective.fixed
    if not objective.sample.counts.plain:
        return None
    if objective.prior is not None:
        exact = conjugate.mode(objective)
    elif not objective.free:
        exact = {}
    elif family._starts_at_maximum and objective.sample.blocks is not None:
        exact = family_starts(family, objective.sample.imputed_values(), fixed)
    else:
        exact = family.estimate(objective.summary, fixed) if family._has_estimate() else None
    return None if exact is None else _for_each(exact | fixed, objective)


def _from_starts(objective: SampleObjective, method: str, given: Params, seed: int) -> Estimates:
    family, fixed, sample = objective.family, objective.fixed, objective.sample
    # A kink sits on a data value, so its start should see them all.
    pilot = sample if objective.nonsmooth and sample.blocks is not None else sample.pilot()
    small = objective if pilot is sample else dataclasses.replace(objective, sample=pilot)
    values = pilot.imputed_values()
    own = rough_estimate(family, values, fixed, sample.support)
    start = rough_estimate(family, values, fixed | given, sample.support) if given else own

    if method == "annealing":
        found = _maximize_all(
            small, start, solver_for(method, _reach(small, values, start, own), seed)
        )
        if small is objective:
            return found
        return dataclasses.replace(
            _maximize_all(objective, found.params, newton), trace=found.trace
        )
    if method == "gradient" or (method == "newton" and given):
        return _maximize_all(objective, start, solver_for(method, 0, seed))

    found = _by_newton(small, values, start)
    found = _with_other_starts(objective, small, values, found, own if given else None)
    _reject_runaways(objective, found, own)
    if small is objective:
        return found
    start = {name: np.where(found.converged, found.params[name], start[name]) for name in start}
    return _by_newton(objective, values, start)


def _maximize_all(objective: SampleObjective, start: Params, solver: Solver) -> Estimates:
    """One search of every group, and a second of those that stall."""
    batch_indices = np.arange(objective.sample.size)
    found = local_maximize(objective, batch_indices, start, objective.free, solver)
    return retry(objective, batch_indices, found, solver)


def _by_newton(objective: SampleObjective, values: Blocks, start: Params) -> Estimates:
    """Newton's method for every group, and again for those that stall."""
    batch_indices = np.arange(objective.sample.size)
    found = retry(
        objective, batch_indices, _ascend(objective, values, batch_indices, start), newton
    )
    return _along_ridges(objective, values, batch_indices, found, 0.5)


def _ascend(
    objective: SampleObjective, values: Blocks, batch_indices: Integers, start: Params
) -> Estimates:
    """One search, which changes early to the family's other parameters if it has some."""
    if not _has_ridges(objective):
        return local_maximize(objective, batch_indices, start, objective.free)
    found = local_maximize(objective, batch_indices, start, objective.free, _BRIEF)
    # A heavy tail pins the support's end to the least value. Censoring may leave only the middle.
    for level in (1e-9, 0.5):
        found = _along_ridges(objective, values, batch_indices, found, level)
    return found


def _has_ridges(objective: Objective) -> bool:
    own = objective.family._reparameterization is not Family._reparameterization
    return own and not objective.fixed


def _along_ridges(
    objective: SampleObjective,
    values: Blocks,
    batch_indices: Integers,
    found: Estimates,
    level: float,
) -> Estimates:
    """Go on with the searches that stalled, in parameters anchored at this quantile of the data."""
    if not _has_ridges(objective):
        return found
    stalled = np.flatnonzero(~found.converged & (found.value > -np.inf))
    if not len(some := batch_indices[stalled]):
        return found
    center = values.take(some).total(lambda block: block.rows.quantiles(level), 1)[:, 0]
    distribution = objective.family._unchecked(pick(found.params, stalled))._reparameterization(
        center
    )
    if distribution is None:
        return found
    other: Any = type(distribution)
    free = [name for name, spec in other.parameters().items() if spec.kind != "given"]
    straight = dataclasses.replace(objective, family=other, prior=None)
    ends = local_maximize(
        straight, some, distribution.params, free, partial(newton, evaluations=60)
    )
    # A search that runs off in these parameters too is taken up from there, and soon ends.
    start = other._unchecked(ends.params).original.params
    return found.improved(stalled, local_maximize(objective, some, start, objective.free, _BRIEF))


def _with_other_starts(
    objective: SampleObjective,
    small: SampleObjective,
    values: Blocks,
    found: Estimates,
    unused: Params | None,
) -> Estimates:
    """Search the pilot, `small`, from more starts wherever a higher peak may have been missed.

    `unused` is the family's own start, if the user's took its place.
    """
    family, fixed, free, prior = objective.family, objective.fixed, objective.free, objective.prior
    sample = objective.sample
    shapes = [each for each in family._other_starts if not each.keys() & fixed.keys()]
    if prior is not None:
        shapes.append(prior.medians(family))
    without_prior = [name for name in free if prior is None or name not in prior.names]
    locations = [name for name in free if family.parameters()[name].unit]
    peaks = locations if family._peaks_at_data(without_prior) else []
    # Truncation bends a likelihood upwards between its kinks, so that each may be a peak.
    kinks = objective.nonsmooth if sample.counts.truncated else ()

    if unused or peaks or kinks or prior:
        some = np.arange(sample.size)
    elif shapes:
        some = np.flatnonzero(_doubtful(objective, found))
    else:
        return found
    if not len(some):
        return found

    starts = [
        rough_estimate(family, values.take(some), fixed | dict(shape), sample.support)
        for shape in shapes
    ]
    if unused:
        starts.append(pick(unused, some))
    for name in peaks:
        starts += highest_peaks(small, values, found.params, some, name)
    for name in kinks:
        starts += nearby_kinks(small, values, found.params, some, name)
    return best_of(partial(_ascend, small, values), some, starts, found)


def _doubtful(objective: SampleObjective, found: Estimates) -> Mask:
    """The groups whose search failed, or may have ended on a lesser peak."""
    family, rows = objective.family, objective.sample.counts.rows
    suspect = family._needs_restart(found.params) & (rows <= family._restarts_up_to)
    doubtful: Mask = ~found.converged | suspect
    if not (family.discrete and objective.plain):
        doubtful |= rows <= _FEW_ROWS
    return doubtful


def _reject_runaways(objective: Objective, found: Estimates, start: Params) -> None:
    """With no Hessian to say so, a scale that has run off shows that there is no maximum."""
    family = objective.family
    for name in objective.nonsmooth:
        if unit := family.parameters()[name].unit:
            now = getattr(family._unchecked(found.params), unit)
            before = getattr(family._unchecked(start), unit)
            found.converged[~(np.abs(np.log(now / before)) < _RUNAWAY)] = False


def best_of(
    run: Callable[[Integers, Params], Estimates],
    batch_indices: Integers,
    starts: list[Params],
    found: Estimates,
) -> Estimates:
    """Search from several more starts per group, all in one batch."""
    joined = {name: np.concatenate([start[name] for start in starts]) for name in found.params}
    ends = run(np.tile(batch_indices, len(starts)), joined)
    for first in range(0, len(ends.value), len(batch_indices)):
        found = found.improved(batch_indices, ends.pick(slice(first, first + len(batch_indices))))
    return found


def _reach(objective: Objective, values: Blocks, start: Params, own: Params) -> Floats:
    """How far annealing should look: a few units, or for a location over the range of the data.

    A location is a parameter without bounds whose `own` start lies among the data.
    """
    transform = ParameterTransform(objective.family, start, objective.free, {})
    reach = np.full(transform.units.shape, 3.0)
    ends = values.total(lambda b: b.rows.quantiles(0.02, 0.98), 2)
    for i, (name, spec) in enumerate(zip(objective.free, transform.specs, strict=True)):
        if spec.domain == REAL and spec.floor == -np.inf:
            gaps = (ends - start[name][:, None]) / transform.units[:, i, None]
            among = (ends[:, 0] <= own[name]) & (own[name] <= ends[:, 1])
            reach[:, i] = np.maximum(3, among * np.abs(gaps).max(axis=1))
    return reach


def _at_limit(objective: SampleObjective, limit: Limit, near: Params) -> Estimates | None:
    """The best fit at one of the family's limits, or None where that is not on offer."""
    if limit.via is None:
        edge = _held_at_limit(objective, limit, near)
    else:
        edge = _via_other_family(objective, limit, limit.via)
    if edge is None:
        return None
    return dataclasses.replace(edge, boundary=np.full(len(edge.value), limit.words, dtype=object))


def _held_at_limit(objective: SampleObjective, limit: Limit, near: Params) -> Estimates | None:
    ruled_out = any(objective.fixed.get(name, at) != at for name, at in limit.fixed.items())
    already_there = limit.fixed.keys() <= objective.fixed.keys()
    if ruled_out or already_there:
        return None
    fixed = objective.fixed | {name: np.float64(at) for name, at in limit.fixed.items()}
    held = dataclasses.replace(objective, fixed=fixed)
    return local_maximize(
        held, np.arange(objective.sample.size), _for_each(near | fixed, held), held.free
    )


def _via_other_family(
    objective: SampleObjective, limit: Limit, other: type[Family]
) -> Estimates | None:
    if objective.prior is not None:
        return None
    edge = search(dataclasses.replace(objective, family=other, fixed=dict(limit.fixed)))
    errors = partial(StandardErrors.unknown, len(edge.value), len(objective.family.parameters()))
    params = _for_each(limit.back(edge.params), objective)
    return dataclasses.replace(edge, params=params, find_errors=errors)


def _for_each(params: Params, objective: SampleObjective) -> Params:
    zeros = np.zeros(objective.sample.size)
    return {name: params[name] + zeros for name in objective.family.parameters()}

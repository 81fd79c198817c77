"""The search for a mixture of one variable: short runs of EM, and Newton's method to finish."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask, Real
from likeliest._optimize.newton import newton
from likeliest._optimize.problem import Trace
from likeliest.distributions.family import Params
from likeliest.fitting.components import best_first, component_order, has_collapsed
from likeliest.fitting.likelihood.mixture import MixtureObjective
from likeliest.fitting.search.local import Estimates, local_maximize, pick
from likeliest.fitting.search.mixture_em import binned, short_run
from likeliest.fitting.search.mixture_starts import insertion_starts, mixture_starts
from likeliest.fitting.search.multistart import retry, solver_for, with_limits

_ALL_FINISHED = (
    5  # components; a Newton step costs as their square, so beyond it fewer runs get any
)
_STEPS, _ROUNDS = 25, 6  # of Newton's method
_RUNAWAY = 15.0  # factors of e in one round
_HOPELESS = 5.0  # how far below a maximum a run must be, in log-likelihood, to be dropped


def search_mixture(
    objective: MixtureObjective, method: str, given: Params, tries: int, seed: int, ordered: bool
) -> Estimates:
    """The best maximum of each group, from `tries` starts or from the `given` one."""
    groups = np.arange(objective.sample.size)
    if objective.near is not None:
        start = {name: np.full(len(groups), at) for name, at in objective.near.items()}
        found = _without_spikes(objective, groups, _race(objective, groups, start))
        found = _in_order(objective, found) if ordered else found
        if not len(rest := np.flatnonzero(~found.converged)):
            return found
        others = replace(objective, near=None, sample=objective.sample.of_groups(rest))
        return found.improved(rest, search_mixture(others, method, given, tries, seed, ordered))
    pilot = replace(objective, sample=objective.sample.pilot())
    rough = binned(pilot)
    known = {name: np.full(len(groups), at) for name, at in (given | objective.fixed).items()}
    starts = [each | known for each in mixture_starts(rough, 1 if given else tries, seed)]
    if given:
        found = _run(objective, groups, starts[0], method, seed)
    else:
        starts += insertion_starts(rough, starts[0], tries // 2)
        joined = {name: np.concatenate([each[name] for each in starts]) for name in starts[0]}
        ends, values, converged = _from_starts(rough, joined, method, seed)
        if rough is not pilot and (some := np.flatnonzero(converged)).size:
            values[some] = pilot.value(pick(ends, some), some % len(groups))
        found, best = _on_all_rows(objective, ends, values, converged, ordered)
        if rough.sample is objective.sample and len(groups) == 1:
            # With few rows, it is cheap to trace the whole path of the best start.
            path = _run(objective, groups, pick(joined, best), method, seed)
            found = replace(found, trace=path.trace)
    found = with_limits(objective, retry(objective, groups, found, newton))
    found = _without_spikes(objective, groups, found)
    found = replace(found, trace=Trace("em" if method == "auto" else method, found.trace.values))
    return _in_order(objective, found) if ordered else found


def _on_all_rows(
    objective: MixtureObjective, ends: Params, values: Floats, converged: Mask, ordered: bool
) -> tuple[Estimates, Integers]:
    """Each group's best maximum, finished, or the next if that collapses; and the best's index."""
    size = objective.sample.size
    maxima = np.where(converged, values, -np.inf).reshape(-1, size)
    # A group with no maximum goes on from its highest end, which may lie near a limit.
    merits = np.where(maxima.max(axis=0) > -np.inf, maxima, values.reshape(-1, size))
    best = np.fmax(merits, -np.inf).argmax(axis=0) * size + np.arange(size)

    def finish(chosen: Integers) -> Estimates:
        start = pick(ends, chosen)
        return _race(objective, chosen % size, _sorted(objective, start) if ordered else start)

    found = finish(best)
    maxima.flat[best], solved = -np.inf, found.converged.copy()
    for chosen in best_first(maxima, solved):
        found = found.improved(chosen % size, finish(chosen))
        solved |= found.converged
    return found, best


def _from_starts(
    objective: MixtureObjective, starts: Params, method: str, seed: int
) -> tuple[Params, Floats, Mask]:
    """Where each start ended, its objective there, and whether that is a maximum."""
    family: Any = objective.family
    size = objective.sample.size
    owners = np.arange(len(next(iter(starts.values())))) % size
    if method not in ("auto", "em"):
        found = _run(objective, owners, starts, method, seed)
        return found.params, found.value, found.converged
    ends, values, _ = short_run(objective, owners, starts, objective.free)
    ends = {name: each.copy() for name, each in ends.items()}
    converged, solved = np.zeros(len(owners), bool), np.zeros(size, bool)
    at_once = math.ceil(len(owners) / size * (_ALL_FINISHED / len(family.parts)) ** 2)
    for chosen in best_first(values.reshape(-1, size), solved, at_once):
        found = _race(objective, owners[chosen], pick(ends, chosen))
        for name, each in found.params.items():
            ends[name][chosen] = each
        values[chosen], converged[chosen] = found.value, found.converged
        solved[owners[chosen[found.converged]]] = True
    return ends, values, converged


def _run(
    objective: MixtureObjective, batch_indices: Integers, start: Params, method: str, seed: int
) -> Estimates:
    """One whole search from each start."""
    if method not in ("auto", "em"):
        solver = solver_for(method, 2.0, seed)
        found = local_maximize(objective, batch_indices, start, objective.free, solver)
        return _without_spikes(objective, batch_indices, found)
    params, _, early = short_run(objective, batch_indices, start, objective.free)
    found = _race(objective, batch_indices, params)
    return replace(found, trace=Trace("em", np.append(early.values[:-1], found.trace.values)))


def _race(objective: MixtureObjective, batch_indices: Integers, starts: Params) -> Estimates:
    """Newton's method from each start, in rounds, after each of which hopeless runs are dropped."""
    steps = partial(newton, evaluations=_STEPS)
    going, best = np.arange(len(batch_indices)), np.full(objective.sample.size, -np.inf)
    found, history = None, np.zeros(0)
    for _ in range(_ROUNDS):
        owners = batch_indices[going]
        ends = local_maximize(objective, owners, starts, objective.free, steps)
        stopped = ends.converged | _ran_away(objective, starts, ends.params)
        sound = _without_spikes(objective, owners, ends).converged
        np.maximum.at(best, owners[sound], ends.value[sound])
        found = ends if found is None else found.replaced(going, ends, np.ones(len(going), bool))
        if going[0] == 0:
            history = np.append(history[:-1], ends.trace.values)
        onward = ~stopped & (ends.value > best[owners] - _HOPELESS)
        going, starts = going[onward], pick(ends.params, onward)
        if not len(going):
            break
    assert found is not None
    return replace(found, trace=Trace("newton", history))


def _ran_away(objective: MixtureObjective, before: Params, after: Params) -> Mask:
    """Whether a positive parameter is heading for 0 or infinity, as a spike's spread does."""
    specs = objective.family.parameters()
    names = [name for name in objective.free if specs[name].domain.low == 0]
    ratios = [after[name] / before[name] for name in names if not specs[name].limit]
    return np.asarray((np.abs(np.log(ratios)) > _RUNAWAY).any(axis=0))


def _without_spikes(
    objective: MixtureObjective, batch_indices: Integers, found: Estimates
) -> Estimates:
    """The same estimates, where one with a collapsed component does not count as converged."""
    distribution: Any = objective.family._unchecked(found.params)
    if objective.prior is not None or distribution.discrete:
        return found
    unshared = dict.fromkeys(set(objective.free) - set(distribution.shared))
    rows = np.maximum(objective.weight, objective.sample.counts.rows)[batch_indices]
    for k, weight in enumerate(distribution.mixture.weights):
        parameters = len(distribution.own(unshared, k))
        if parameters > 1:
            found.converged[has_collapsed(weight, rows, parameters)] = False
    return found


def _order(objective: MixtureObjective, params: Params) -> tuple[Any, Integers]:
    mixture = objective.family._unchecked(params).mixture  # type: ignore[attr-defined]
    return mixture, component_order(mixture.components)


def _sorted(objective: MixtureObjective, params: Params) -> Params:
    """The same mixtures, with their components numbered from the lowest up."""
    family: Any = objective.family
    mixture, order = _order(objective, params)

    def sort(values: list[Real]) -> Real:
        return np.take_along_axis(np.array(values).reshape(len(order), -1), order, axis=0)

    own = {
        name: sort([part._parameter(name) for part in mixture.components])
        for name in family.parts[0].parameters()
    }
    components = [pick(own, k) for k in range(len(order))]
    return dict(family.join(components, list(sort(mixture.weights))))


def _in_order(objective: MixtureObjective, found: Estimates) -> Estimates:
    """Sort the components of the maxima whose last steps changed their order."""
    if not found.converged.any():
        return found
    unsorted = (np.diff(_order(objective, found.params)[1], axis=0) < 0).any(axis=0)
    some = np.flatnonzero(found.converged & unsorted)
    if not len(some):
        return found
    start = _sorted(objective, pick(found.params, some))
    again = local_maximize(objective, some, start, objective.free)
    return found.replaced(some, replace(again, trace=found.trace), again.converged)

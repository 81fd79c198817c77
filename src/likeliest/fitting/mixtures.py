"""Fit a mixture of one variable: seeded starts, EM steps, and Newton's method to finish."""

import dataclasses
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from likeliest.distributions.family import Family, Params
from likeliest.distributions.mixture import Mixture
from likeliest.distributions.mixture_family import MixtureFamily, mixture_family
from likeliest.distributions.multivariate import checked_probabilities
from likeliest.estimation.climb import Estimates, climb, pick
from likeliest.estimation.objective import SampleObjective
from likeliest.estimation.priors import Prior
from likeliest.estimation.search import best_of, check_method, retry, solver_for, with_limits
from likeliest.estimation.starts import rough_estimate
from likeliest.fitting.groups import Fits
from likeliest.fitting.request import Request, checked_fixed, checked_values
from likeliest.fitting.result import Fit
from likeliest.fitting.univariate import solve
from likeliest.numerics.arrays import Floats, Real, ones_unless
from likeliest.numerics.rows import Rows
from likeliest.samples.blocks import Block
from likeliest.solvers.newton import newton
from likeliest.solvers.problem import Trace

_EM_STEPS = 12


def fit_mixture(
    parts: tuple[type[Family], ...], covariance: str, starts: int, request: Request
) -> Fit | Fits:
    """In `fixed` or `prior`, a name without its number means every component's."""
    family = mixture_family(parts, ("sd",) if covariance == "shared" else ())
    given = dict(request.fixed or {})
    if "weight1" in given:
        given["share1"] = given.pop("weight1")
    if "weights" in given:
        given |= family.join([], list(checked_probabilities(given.pop("weights"), "fixed weights")))
    fixed = checked_fixed(family, _for_each_component(family, given))
    prior = _prior(
        family, request.prior, [name for name in family.parameters() if name not in fixed]
    )
    start = request.start
    if isinstance(start, Mixture):
        if tuple(map(type, start.components)) != parts:
            raise ValueError(f"The start must be a {family.name}, like the fit.")
        start = family.join([part.params for part in start.components], list(start.weights))
    start = checked_values(family, start, "start")
    objective = SampleObjective(
        family=family, fixed=fixed, prior=prior, sample=request.sample(family.support_given(fixed))
    )
    check_method(
        request.method,
        ["em"] + ([] if objective.rough else ["newton", "gradient", "annealing"]),
        "a mixture",
    )
    numbered = "weights" in (request.fixed or {}) or any(
        re.search(r"\d", str(key))
        for key in [*given, *(request.prior if isinstance(request.prior, Mapping) else ())]
    )
    ordered = len(set(parts)) == 1 and not numbered and not start

    def find(it: SampleObjective, method: str = request.method, tries: int = starts) -> Estimates:
        found = _search(it, method, start, tries, request.seed)
        return _in_order(it, found) if ordered else found

    return solve(
        objective, request, find, partial(find, method="auto", tries=min(starts, 2)), _no_maximum
    )


def _search(
    objective: SampleObjective, method: str, given: Params, tries: int, seed: int
) -> Estimates:
    family: Any = objective.family
    sample = objective.sample
    free = objective.free
    targets = np.arange(objective.sample.size)
    small = dataclasses.replace(objective, sample=sample.pilot())
    starts = [
        each | {name: np.full(sample.size, at) for name, at in (given | objective.fixed).items()}
        for each in _starts(small, 1 if given else tries, seed)
    ]

    def em(it: SampleObjective, which: Any, start: Params) -> Estimates:
        if method not in ("auto", "em"):
            return _sound(it, which, climb(it, which, start, free, solver_for(method, 2.0, seed)))
        # An M-step is one Newton step on Q (Lange's EM gradient), so any family or prior will do.
        surrogate = dataclasses.replace(
            it, family=mixture_family(family.parts, family.shared, True)
        )
        early = climb(surrogate, which, start, free, partial(newton, evaluations=_EM_STEPS))
        late = climb(it, which, early.params, free, partial(newton, evaluations=150))
        trace = Trace("em", np.append(early.trace.values[:-1], late.trace.values))
        return _sound(it, which, dataclasses.replace(late, trace=trace))

    found = em(objective if given else small, targets, starts[0])
    if len(starts) > 1:
        found = best_of(partial(em, small), targets, starts[1:], found)
    if small.sample is not sample and not given:
        found = (
            em(objective, targets, found.params)
            if method != "auto"
            else climb(objective, targets, found.params, free)
        )
        found = dataclasses.replace(
            found, trace=Trace(method.replace("auto", "em"), found.trace.values)
        )
    return _sound(
        objective, targets, with_limits(objective, retry(objective, targets, found, newton))
    )


def _sound(objective: SampleObjective, targets: Any, found: Estimates) -> Estimates:
    """A component with no more rows than parameters is a spike on them, not a maximum to report."""
    member: Any = objective.family.unchecked(found.params)
    if objective.prior is None:
        for k, weight in enumerate(member.mixture.weights):
            own = len(member.own(dict.fromkeys(set(objective.free) - set(member.shared)), k))
            rows = np.maximum(objective.weight, objective.sample.census.rows)[targets] * weight
            found.converged[(rows < own + 0.5) & (own > 1) & (not member.discrete)] = False
    return found


def _starts(objective: SampleObjective, count: int, seed: int) -> list[Params]:
    """Each component is fitted to a stretch of the sorted values: even ones, then random ones."""
    family: Any = objective.family
    parts = family.parts
    sample = objective.sample
    rng = np.random.default_rng(seed)
    values, starts = sample.stand_ins(), []
    told_apart = len(set(parts)) > 1 or objective.fixed or objective.prior
    for attempt in range(count):
        shares = (
            rng.dirichlet(np.full(len(parts), 1.5)) * 0.9 + 0.1 / len(parts)
            if attempt
            else np.full(len(parts), 1 / len(parts))
        )
        edges = np.append(0, shares.cumsum())
        places = rng.permutation(len(parts)) if attempt and told_apart else range(len(parts))
        # Every third start has one wide component, for outliers and for mixtures of scales.
        wide = rng.integers(len(parts)) if attempt % 3 == 2 else None
        cuts = None if attempt % 3 == 1 else edges
        components = []
        for k, (part, place) in enumerate(zip(parts, places, strict=True)):
            held = family.own(objective.fixed, k)
            support = part.support_given(held)
            stretch = partial(_stretch, support, place, k == wide, cuts, len(parts), seed + attempt)
            blocks = dataclasses.replace(values, blocks=[stretch(block) for block in values.blocks])
            if any(spec.kind == "end" for spec in part.parameters().values()):
                blocks = dataclasses.replace(values, blocks=list(map(_trimmed, blocks.blocks)))
            components.append(rough_estimate(part, blocks, held, support))
        weights = [
            np.full(sample.size, 1 / len(parts) if cuts is None else shares[place])
            for place in places
        ]
        starts.append(family.join(components, weights))
    return starts


def _stretch(
    support: Any, place: int, wide: bool, edges: Floats | None, parts: int, seed: int, block: Block
) -> Block:
    """A block with its weight on one stretch of values: between quantiles, or around a centre."""
    rows = block.rows
    if edges is None:
        nearest = np.abs(rows.x - np.sort(_far_apart(rows, parts, seed), axis=0)).argmin(axis=0)
        inside = nearest == place
    else:
        low, high = rows.quantiles(*np.clip(edges[place : place + 2], 1e-9, 1 - 1e-9))
        inside = (rows.x >= low) & (rows.x <= high)
    possible = support.contains(rows.x)
    weights = (
        possible * np.where(inside | wide, 1, 1e-9) * (1 if rows.weights is None else rows.weights)
    )
    return dataclasses.replace(
        block,
        rows=Rows(
            np.where(
                possible, rows.x, np.floor(support.middle) if support.whole else support.middle
            ),
            weights,
        ),
    )


def _trimmed(block: Block) -> Block:
    """An end of the support follows the extreme values whatever their weights, so cut them."""
    low, high = block.rows.quantiles(1e-5, 1 - 1e-5)
    return dataclasses.replace(
        block, rows=Rows(np.clip(block.rows.x, low, high), block.rows.weights)
    )


def _far_apart(rows: Rows, count: int, seed: int) -> Real:
    """Centres drawn as in k-means++, which finds small clusters that lie far from the rest."""
    rng, centres = np.random.default_rng(seed), []
    weights = ones_unless(rows.weights, rows.x.shape)
    distance = np.ones(rows.x.shape)
    for level in rng.uniform(0.01, 0.99, count):
        centres += Rows(rows.x, weights * distance).quantiles(level)
        distance = np.min([np.abs(rows.x - centre) for centre in centres], axis=0) ** 2 + 1e-300
    return np.reshape(centres, (count, *rows.x.shape[:-1], 1))


def _in_order(objective: SampleObjective, found: Estimates) -> Estimates:
    """Like components are numbered by their medians, so that results can be compared."""
    family: Any = objective.family
    mixture = family.unchecked(found.params).mixture
    order = np.argsort(
        [
            part.quantile(0.5) + 1e-9 * part.discrete * np.nan_to_num(part.mean)
            if found.converged.any()
            else found.value
            for part in mixture.components
        ],
        axis=0,
        kind="stable",
    )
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
    again = climb(objective, some, pick(start, some), objective.free)
    return found.replaced(some, dataclasses.replace(again, trace=found.trace), again.converged)


def _for_each_component(family: type[MixtureFamily], given: Mapping[Any, Any]) -> dict[Any, Any]:
    spread = {}
    for key, value in given.items():
        names = key if isinstance(key, tuple) else (key,)
        owners = [
            k
            for k, part in enumerate(family.parts)
            if all(n in part.parameters() or n in part.aliases for n in names)
        ]
        for k in owners:
            own = tuple(
                name if name in family.aliases else family.numbered(name, k) for name in names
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
    if getattr(on_weights, "name", None) != "dirichlet" or on_weights.dimension != len(
        family.parts
    ):
        raise ValueError(f"The prior of the weights must be a Dirichlet of {len(family.parts)}.")
    names = tuple(f"weight{k + 1}" for k in range(len(family.parts)))
    return Prior({**(prior.terms if prior else {}), names: on_weights})


def _no_maximum(objective: SampleObjective, found: Estimates, target: int) -> str:
    return (
        "from every start, a component collapsed onto a few values, vanished or merged with "
        "another, so no maximum was found. Use fewer components, or give a prior on their spread."
    )

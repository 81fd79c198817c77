"""One interval for each of many fits. The groups of one search are profiled as one batch."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Integers
from likeliest._numerics.runner import row_blocks
from likeliest._progress import tracked
from likeliest.fitting.family_fit import LikelihoodInference
from likeliest.fitting.inference.interval import Confidence, Interval
from likeliest.fitting.inference.likelihood_region import LikelihoodRegions
from likeliest.fitting.inference.profile import SKEWED, ends_by_newton
from likeliest.fitting.inference.quantity import Measure, Quantity, between_counts
from likeliest.fitting.likelihood.objective import Objective, SampleObjective
from likeliest.fitting.result import Fit
from likeliest.fitting.search.local import Estimates
from likeliest.fitting.search.multistart import search

_ELEMENTS = 2048  # in one batch, over all its groups. More would only take more memory


def intervals_of(fits: Sequence[Fit], **request: Any) -> list[Interval]:
    """`Fit.interval` of each. One that has none gets NaN and the reason, unless all are so."""
    batches: dict[Estimates, list[Fit]] = defaultdict(list)
    for fit in fits if request.get("method") in (None, "profile") else ():
        it = fit.inference
        regular = isinstance(it, LikelihoodInference) and not it.objective.nonsmooth
        if regular and fit.n_params and not fit.boundary:
            batches[vars(it)["batch"]].append(fit)
    found: dict[Fit, Interval] = {}
    for members in batches.values():
        if members[1:]:
            with np.errstate(all="ignore"), contextlib.suppress(ValueError):  # see the next loop
                found.update(_together(members, request))
    problems = []
    for fit in tracked([fit for fit in fits if fit not in found], "groups"):
        try:
            found[fit] = fit.interval(**request)
        except ValueError as problem:
            problems.append(problem)
            found[fit] = Interval(np.nan, np.nan, request.get("level", 0.95), f"none: {problem}")
    if problems and len(problems) == len(fits):
        raise problems[0]
    return [found[fit] for fit in fits]


def _together(fits: list[Fit], request: dict[str, Any]) -> Iterator[tuple[Fit, Interval]]:
    """The intervals that Newton's method settles."""
    asked = Confidence(request.get("level", 0.95), request.get("side", "both"))
    quantity = [request.get(each) for each in ("param", "quantile", "function", "at")]
    first, of = fits[0]._quantity(*quantity)
    assert isinstance(first.inference, LikelihoodInference)
    measure, limit = first.inference.measure(of), special.ndtri(asked.tail) ** 2 / 2
    at_limits = cache(partial(_best_at_limits, first.inference.objective))
    for part in tracked(row_blocks(len(fits), measure.size, _ELEMENTS), "batches of groups"):
        batch_indices = np.array([vars(fit.inference)["batch_index"] for fit in fits[part]])
        ends = _ends(first.inference, batch_indices, measure, limit, at_limits)
        for fit, own in zip(fits[part], ends, strict=True):
            if not np.isnan(own).any():
                low, high = map(measure.shaped, own)
                # Only an open end depends on the fit, which is costly to make at given rows.
                closed = asked.side == "both" and np.isfinite(own).all()
                sided = first if closed else fit._quantity(*quantity)[0]
                yield fit, sided._sided(Interval(low, high, asked.level, "profile"), of, asked.side)


def _ends(
    inference: LikelihoodInference,
    batch_indices: Integers,
    measure: Measure,
    limit: float,
    at_limits: Callable[[], Floats],
) -> Floats:
    """As [group, low or high, element], with NaN where a group needs a search of its own."""
    objective, found = inference.objective, inference.batch.pick(batch_indices)
    regions = LikelihoodRegions(objective, batch_indices, found, limit)
    if len(objective.free) == 1:
        ends = _images(regions, found, measure)
    elif measure.quantity.quantile is not None and objective.family.discrete:
        between = Quantity(function=partial(between_counts, measure.quantity.quantile))
        smooth = ends_by_newton(regions, Measure(between, measure.fitted, inference.se))[0]
        ends = np.abs(np.ceil(smooth))  # with no -0
    else:
        ends = ends_by_newton(regions, measure)[0]
    if len(objective.free) > 1 and (skewed := regions.skewness > SKEWED).any():
        # Newton's method does not see where a region touches another family.
        ends[skewed & (at_limits()[batch_indices] > regions.levels)] = np.nan
    estimates = measure.of_each(found.params)
    return np.stack([np.minimum(ends[:, 0], estimates), np.maximum(ends[:, 1], estimates)], 1)


def _best_at_limits(objective: Objective) -> Floats:
    """Each group's greatest likelihood in the other families that are limits of its own."""
    best = np.full(len(objective.weight), -np.inf)
    if objective.prior is None and isinstance(objective, SampleObjective):
        for limit in objective.family._limits(objective.fixed):
            if limit.via is not None:
                other = replace(objective, family=limit.via, fixed=dict(limit.fixed))
                best = np.fmax(best, search(other).value)
    return best


def _images(regions: LikelihoodRegions, found: Estimates, measure: Measure) -> Floats:
    """The range of a quantity over the interval of the only free parameter."""
    (name,) = regions.free
    span = ends_by_newton(regions, Measure(Quantity(name), measure.fitted, {}))[0][..., 0]
    ends = np.full((len(span), 2, measure.size), np.nan)
    if (solved := np.isfinite(span).all(axis=1)).any():
        values = np.linspace(
            span[solved, 0], span[solved, 1], 65 if measure.quantity.name is None else 2
        )
        held = {each: np.tile(at[solved], len(values)) for each, at in found.params.items()}
        seen = measure.of_each(held | {name: values.ravel()}).reshape(*values.shape, -1)
        ends[solved] = np.stack([np.fmin.reduce(seen), np.fmax.reduce(seen)], 1)
    return ends

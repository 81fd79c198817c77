"""Profile-likelihood intervals: how far a quantity can move before the best fit falls too much."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Integers, Mask, Real
from likeliest._numerics.roots import find_root
from likeliest._optimize.newton import newton
from likeliest._progress import progress
from likeliest.distributions.family import Params
from likeliest.fitting.inference.function_profile import climb, inner_outlines
from likeliest.fitting.inference.interval import Confidence, Interval
from likeliest.fitting.inference.likelihood_region import (
    LikelihoodRegion,
    LikelihoodRegions,
    movable,
)
from likeliest.fitting.inference.quantity import Measure, Quantity
from likeliest.fitting.likelihood.objective import Objective, SampleObjective
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.sample.sample import Sample
from likeliest.fitting.search.local import Estimates, local_maximize, pick
from likeliest.fitting.search.multistart import search
from likeliest.fitting.search.starts import rough_estimate

_BRIEF_SEARCH = partial(newton, evaluations=80)
_PLACES = special.expit(np.arange(0.0, -16, -1))  # on the way from a family's middle to its limit
_LONG_CLIMB = 1e5  # problems times rows, above which two batches cost less than one
_SIGNS = np.array([[-1], [1]])  # which turn low and high ends into gains, and back
_ENDLESS = 1e9  # times its estimate, a count that is taken to have no end
SKEWED = 1.0  # a third derivative, in standard errors, at which a region is far from an ellipse


@progress("profile")
def interval(
    objective: Objective, batch_index: int, found: Estimates, measure: Measure, asked: Confidence
) -> Interval:
    """The values whose profile lies within a limit of the maximum."""
    limit, method = _allowed_drop(objective, batch_index, found, measure.quantity, asked)
    counts = measure.quantity.quantile is not None and objective.family.discrete
    if counts and len(objective.free) > 1:
        ends = _ends(objective, batch_index, found, _BetweenCounts(measure), limit)
        low, high = np.ceil(ends) + 0.0
    else:
        low, high = _ends(objective, batch_index, found, measure, limit)
    low, high = np.fmin(low, measure.estimate), np.fmax(high, measure.estimate)
    return Interval(measure.shaped(low), measure.shaped(high), asked.level, method)


def _allowed_drop(
    objective: Objective, batch_index: int, found: Estimates, of: Quantity, asked: Confidence
) -> tuple[float, str]:
    """Half a chi-square quantile (Wilks, 1938) where that holds, and the method's name."""
    # Where the estimate makes the data certain, as p = 0 does no events, the likelihood is the
    # probability of a tail, as in Clopper and Pearson's interval.
    certain = objective.family.discrete and found.boundary[0] and found.value[0] > -1e-12
    if certain and objective.prior is None:
        return -np.log(asked.tail), "exact"
    # Past an end of the support the fall is exponential, and all the error lies on one side.
    free, specs = objective.free, objective.family.parameters()
    ends = [each for each in free if specs[each].kind == "end"]
    if of.name in ends or (of.name is None and len(ends) == len(free)):
        n = objective.weight[batch_index]
        return -np.log1p(-asked.level) * n / max(n - len(free) + 1, 1e-9), "profile"
    return special.ndtri(asked.tail) ** 2 / 2, "profile"


def _ends(
    objective: Objective, batch_index: int, found: Estimates, measure: Measure, limit: float
) -> tuple[Floats, Floats]:
    of, free = measure.quantity, objective.free
    name = objective.family._aliases.get(of.name or "", (of.name,))[0]
    if not free:
        return measure.estimate, measure.estimate
    # A fit at a limit of its family has no Hessian, so the region is surveyed from further in.
    if inner := _inside_limit(objective, batch_index, found, limit):
        found, limit, name = inner, limit - (found.value[0] - inner.value[0]), None

    def image(moved: str) -> tuple[Floats, Floats]:
        """The range of a quantity that depends on one parameter alone."""
        path = ParameterProfile(objective, batch_index, found, moved)
        low, high = path.end(-1, limit), path.end(1, limit)
        may_turn = of.name is None and high < np.inf
        values = np.linspace(low, high, 65) if may_turn else np.array([low, high])
        held = {each: at.repeat(len(values)) for each, at in found.params.items()}
        seen = measure.of_each(held | {moved: values})
        return np.fmin.reduce(seen), np.fmax.reduce(seen)

    if len(free) == 1:
        return image(free[0])
    if name in free and (objective.nonsmooth or found.boundary[0]):
        return image(str(name))
    if not movable(objective, found.params):
        raise ValueError("Every parameter is on a boundary, so only they have intervals.")
    region = LikelihoodRegion(objective, batch_index, found, limit)
    ends, _ = _by_newton(region, measure)
    has_faces = any(each.via for each in objective.family._limits(objective.fixed))
    if name in free and np.isnan(ends).any() and not has_faces:  # a walk jams beside a face
        return image(str(name))
    if not inner and not np.isnan(ends).any() and region.skewness[0] <= SKEWED:
        return ends[0], ends[1]
    known = np.fmax.reduce([np.full(ends.size, -np.inf), *_gains_at_limits(region, measure)])
    if np.isnan(ends).any() and (straighter := _along_ridges(region, found, measure)):
        region, measure = straighter
    low, high = _completed(region, measure, ends, known)
    return low, high


def _inside_limit(
    objective: Objective, batch_index: int, found: Estimates, limit: float
) -> Estimates | None:
    """For a fit at one of its family's limits, the furthest best fit on the way in that is good."""
    limits = objective.family._limits(objective.fixed)
    approach = next((it.approach for it in limits if it.words == found.boundary[0]), None)
    if approach is None or not isinstance(objective, SampleObjective):
        return None
    (name, value_at), sample = approach, objective.sample
    values = sample.pilot().imputed_values().take(np.array([batch_index]))
    others = [each for each in objective.free if each != name]
    inner, twice = found, np.full(2, batch_index)
    for place in _PLACES:
        held = objective.fixed | {name: value_at(place)}
        fresh = rough_estimate(objective.family, values, held, sample.support)
        last = fresh if inner is found else inner.params | {name: fresh[name]}
        starts = {each: np.r_[fresh[each], last[each]] for each in fresh}
        both = local_maximize(objective, twice, starts, others, _BRIEF_SEARCH)
        inner = both.pick([both.value.argmax()])
        if inner.value[0] > found.value[0] - limit / 2:
            return inner
    raise ValueError("No fit near this boundary is regular, so there is no profile interval.")


def _gains_at_limits(region: LikelihoodRegion, measure: Measure) -> Iterator[Floats]:
    """The greatest `_gains` over each face on which the region touches another family."""
    objective = region.objective
    limits = [each for each in objective.family._limits(objective.fixed) if each.via]
    if not limits or objective.prior or not isinstance(objective, SampleObjective):
        return
    sample = objective.sample
    if sample.size > 1 and sample.stream is None:
        sample.check_unchanged(region.batch_index)
        sample = Sample.of(sample.rows_of(region.batch_index), None, sample.support)

    def original(back: Callable[[Params], Params], params: Params) -> Params:
        own = back(params) | objective.fixed
        return dict(zip(own, np.broadcast_arrays(*own.values()), strict=True))

    for limit in limits if sample.size == 1 else ():
        other = replace(
            objective, family=limit.via or objective.family, fixed=dict(limit.fixed), sample=sample
        )
        edge = search(other)
        if edge.converged[0] and edge.value[0] > region.level:
            face = LikelihoodRegion(other, 0, edge, edge.value[0] - region.level)
            mapped = _Mapped(measure, partial(original, limit.back))
            yield (_SIGNS * _completed(face, mapped, _by_newton(face, mapped)[0])).ravel()


def _along_ridges(
    region: LikelihoodRegion, found: Estimates, measure: Measure
) -> tuple[LikelihoodRegion, Measure] | None:
    """The same in the family's other parameters, if it has some that straighten its ridges."""
    objective, index = region.objective, region.batch_index
    plain = objective.prior is None and not objective.fixed and not found.boundary[0]
    if not plain or not isinstance(objective, SampleObjective):
        return None
    values = objective.sample.pilot().imputed_values().take(np.array([index]))
    median = values.total(lambda block: block.rows.quantiles(0.5), 1)[:, 0]
    other: Any = objective.family._unchecked(found.params)._reparameterization(median)
    if other is None:
        return None
    specs = other.parameters()
    given = {name: at[0] for name, at in other.params.items() if specs[name].kind == "given"}
    straight = replace(objective, family=type(other), fixed=given)
    region = LikelihoodRegion(straight, index, replace(found, params=other.params), region.limit)
    return region, _Mapped(measure, lambda params: other._unchecked(params).original.params)


class _Mapped(Measure):
    """A measure, at values of other parameters from which its own follow."""

    def __init__(self, measure: Measure, original: Callable[[Params], Params]) -> None:
        self.size, self.estimate = measure.size, measure.estimate
        self._measure, self._original = measure, original

    def of_each(self, params: Params) -> Floats:
        return self._measure.of_each(self._original(params))

    def paired(self, params: Params, elements: Integers, near: Integers | None = None) -> Floats:
        return self._measure.paired(self._original(params), elements, near)


def _by_newton(region: LikelihoodRegion, measure: Measure) -> tuple[Floats, Floats]:
    """The ends as [low or high, element], NaN where not found, and the points that give them."""
    ends, points = ends_by_newton(region, measure)
    return ends[0], points[0]


def ends_by_newton(regions: LikelihoodRegions, measure: Measure) -> tuple[Floats, Floats]:
    """The same, with a first axis for the groups."""
    count, size = len(regions.levels), measure.size
    groups, sides, elements = np.indices((count, 2, size)).reshape(3, -1)
    ends, points = np.full(len(groups), np.nan), np.zeros((len(groups), len(regions.free)))

    def gain(params: Params, problems: Integers) -> Floats:
        values = measure.paired(params, elements[problems], problems)
        return np.asarray((2 * sides[problems] - 1) * values)

    if not regions.objective.nonsmooth:
        points, converged = regions.maxima(gain, points, groups)
        # A function may be level or infinite at the estimate, and a skewed region has far corners.
        doubtful = np.asarray(~converged.reshape(count, -1).all(axis=1))
        doubtful = doubtful if doubtful.all() else doubtful | (regions.skewness > SKEWED)
        if doubtful.any():
            some, own = np.flatnonzero(doubtful), np.flatnonzero(doubtful[groups])
            outlines = regions.outlines(some)
            rays = outlines.shape[1]
            around = regions.params(outlines.reshape(len(some) * rays, -1), some.repeat(rays))
            gains = _gains(measure, around).reshape(len(some), rays, -1)
            best = np.take_along_axis(outlines, gains.argmax(axis=1)[..., None], axis=1)
            reached = gain(regions.params(points[own], groups[own]), own)
            again = ~converged[own] | (gains.max(axis=1).ravel() > reached + 1e-6 * abs(reached))
            rest = own[again]
            points[rest], converged[rest] = regions.maxima(
                lambda params, problems: gain(params, rest[problems]),
                best.reshape(len(own), -1)[again],
                groups[rest],
            )
        if converged.any():
            params = regions.params(points[converged], groups[converged])
            ends[converged] = measure.paired(params, elements[converged])
    return ends.reshape(count, 2, size), points.reshape(count, 2, size, -1)


def _completed(
    region: LikelihoodRegion, measure: Measure, ends: Floats, known: Real = -np.inf
) -> Floats:
    """The `ends`, with those that Newton's method left, and widened to some `known` gains."""
    unsolved, best = np.isnan(ends).ravel(), np.fmax((_SIGNS * ends).ravel(), known)
    if unsolved.any() and len(region.free) <= 2 and region.objective.nonsmooth:
        # Round kinks and ends of the support, the outline is quicker and surer than a search.
        best = np.fmax(best, region.outline_maxima(partial(_gains, measure)))
    elif unsolved.any():
        best = _climbed(region, measure, unsolved, best)
    return np.asarray(_SIGNS * best.reshape(2, -1))


def _climbed(region: LikelihoodRegion, measure: Measure, unsolved: Mask, known: Floats) -> Floats:
    """The greatest gains, by a climb from near the best point of the outline for each."""
    outlined = _gains(measure, region.params(region.outline))
    runner_up, top = np.sort(outlined, axis=0)[-2:]
    varies = unsolved & (outlined != top).any(axis=0)
    if len(region.free) > 2 and any(map(_moves_in_jumps, outlined.T[varies])):
        raise ValueError(
            "The function moves in jumps, so it has no profile interval in so many parameters. "
            "Use bootstrap, or for a quantile of counts give quantile=."
        )
    starts, further_in = inner_outlines(region)
    inner = _gains(measure, starts)
    best, rays = np.fmax(known, top), inner.argmax(axis=0)
    steps = np.abs(inner - _gains(measure, further_in))[rays, np.arange(len(top))]
    saturated = np.isclose(top, runner_up, rtol=1e-10, atol=0)
    pending = np.flatnonzero(unsolved & ~saturated & (steps > 0) & np.isfinite(steps + best))

    def climb_for(some: Integers) -> Mask:
        """Raise `best`, and say which of these gains were higher than was known."""
        if not len(some):
            return np.zeros(0, bool)
        reached, params = climb(
            region,
            lambda params, problems: _gain(measure, params, some[problems]),
            pick(starts, rays[some]),
            steps[some],
            before := best[some],
        )
        best[some] = reached
        np.fmax(best, _gains(measure, params).max(axis=0), out=best)  # each point bounds every end
        return np.asarray(reached > before)

    if len(pending) * region.objective.weight[region.batch_index] > _LONG_CLIMB:
        # Neighbors along a band that peak on one ray go the same way, so a run's ends go first.
        # If they find nothing beyond the faces, nor will those between.
        runs = np.cumsum(np.diff(rays[pending], prepend=-1) != 0)
        outer = (np.diff(runs, prepend=0) != 0) | (np.diff(runs, append=0) != 0)
        pending = pending[~outer & np.isin(runs, runs[outer][climb_for(pending[outer])])]
    climb_for(pending)
    return np.asarray(best)


def _moves_in_jumps(values: Floats) -> bool:
    return bool(np.isfinite(values).all() and np.array_equal(values, values.round()))


def _gain(measure: Measure, params: Params, problems: Integers) -> Floats:
    """Gain number `problems[i]` of `_gains`, at the parameters numbered i."""
    signs = np.where(problems < measure.size, -1, 1)
    return np.asarray(signs * measure.paired(params, problems % measure.size, problems))


def _gains(measure: Measure, params: Params) -> Floats:
    """Minus each element and then plus each, as [point, end], so that every end is a maximum."""
    seen = measure.of_each(params)
    return np.asarray(np.fmax(np.c_[-seen, seen], -np.inf))


class _BetweenCounts(Measure):
    """Quantiles of a cdf that is drawn straight between counts. Their ceilings are the counts'."""

    def __init__(self, measure: Measure) -> None:
        if np.prod(measure.fitted.batch_shape) > 1:
            raise ValueError("Profile a count's quantile one row at a time, or use the bootstrap.")
        vars(self).update(vars(measure))
        self._levels = np.ravel(measure.quantity.quantile)  # type: ignore[arg-type]

    def of_each(self, params: Params) -> Floats:
        count = len(next(iter(params.values())))
        sets, elements = np.indices((count, self.size)).reshape(2, -1)
        return self.paired(pick(params, sets), elements).reshape(count, -1)

    def paired(self, params: Params, elements: Integers, near: Integers | None = None) -> Floats:
        # Near sets keep to one count's line, so that no difference spans a kink.
        near = np.arange(len(elements)) if near is None else near
        _, first, owner = np.unique(near, return_index=True, return_inverse=True)
        many, p = self.fitted._unchecked(params), self._levels[elements]
        far = _ENDLESS * (self.estimate[elements[first]] + 1)
        reached = self.fitted._unchecked(pick(params, first)).cdf(far)
        ends, k = reached >= p[first], np.where(np.isnan(reached), np.nan, np.inf)
        k[ends] = self.fitted._unchecked(pick(params, first[ends])).quantile(p[first[ends]])
        spare = p * np.expm1(many.logcdf(k[owner]) - np.log(p)) / many.pdf(k[owner])
        return np.asarray(np.where(ends[owner], k[owner] - spare, k[owner]))


def _trends(objective: Objective, found: Estimates, name: str) -> dict[str, float]:
    """How the best fit moves with one parameter, in those that a search must move together."""
    free, names = objective.free, list(found.params)
    if (axes := objective.family._search_axes(free, ())) is None:
        return {}
    i, j = free.index(name), names.index(name)
    se, correlation = found.errors.se[0], found.errors.correlation[0]
    slopes = dict(zip(names, np.nan_to_num(correlation[j] * se / se[j]), strict=True))
    linked = np.abs(axes) @ np.abs(axes[i]) > 0
    return {it: slopes[it] for it, link in zip(free, linked, strict=True) if link and it != name}


class ParameterProfile:
    """Best fits with one parameter held. Position 0 is the estimate, and 1 is a large step on."""

    def __init__(self, objective: Objective, batch_index: int, found: Estimates, name: str) -> None:
        self.objective = objective
        self.batch_indices = np.array([batch_index])
        self.top = found.value[0]
        self.name, self.domain = name, objective.family.parameters()[name].domain
        self.visited: dict[float, Params] = {0.0: found.params}
        self.origin = found.params[name][0]
        free = movable(objective, found.params)
        self.others = [each for each in free if each != name]
        if name not in free:
            outwards = np.sign(self.domain.coordinate(self.origin))
            self.origin = self.domain.move(self.domain.middle, 30 * outwards)
        start = found.params | {name: np.array([self.origin])}
        transform = ParameterTransform(objective.family, start, [name], objective.bounds)
        self.unit, self.bounds = transform.units[0, 0], transform.bounds[0]
        slope = abs(transform.slopes(np.zeros((1, 1))).item())
        se = found.errors.se[0, list(found.params).index(name)] / slope
        self.step = min(se, 0.5) if se > 0 else 0.1 / np.sqrt(objective.weight[batch_index])
        self.trends = _trends(objective, found, name)
        far = 1e12 if self.domain.low == -np.inf else 100.0
        self.edges = max(transform.low.item(), -far), min(transform.high.item(), far)

    def end(self, side: int, limit: float) -> float:
        """The value on one side at which the drop reaches `limit`, or else the bound."""
        edge, stride = self.edges[side > 0], self.step
        inner = 0.0, 0.0
        while inner[0] != edge:
            far = side * min(abs(inner[0]) + stride, abs(edge))
            if (fall := self._drop(far)) > limit:
                return self._value(find_root(self._drop, limit, inner, (far, fall)))
            inner, stride = (far, fall), 1.5 * stride
        return self.bounds[side > 0]

    def drop_at(self, value: float) -> float:
        """How far the best fit with this value lies below the maximum."""
        if not self.bounds[0] <= value <= self.bounds[1]:
            return np.inf
        distance = self.domain.coordinate(value) - self.domain.coordinate(self.origin)
        return self._drop(distance / self.unit)

    def _value(self, position: float) -> float:
        return float(self.domain.move(self.origin, position * self.unit))

    def _drop(self, position: float) -> float:
        """Each search starts from the nearest one on the way out."""
        same_side = (known for known in self.visited if known * position >= 0)
        inner = [known for known in same_side if abs(known) <= abs(position)]
        before, held = self.visited[max(inner, key=abs)], np.array([self._value(position)])
        params = before | {self.name: held}
        params |= {
            it: before[it] + by * (held - before[self.name]) for it, by in self.trends.items()
        }
        if self.others:
            params = local_maximize(
                self.objective, self.batch_indices, params, self.others, _BRIEF_SEARCH
            ).params
        value = self.objective.value(params, self.batch_indices)[0]
        if not np.isfinite(value):
            return np.inf
        self.visited[position] = params
        return max(float(self.top - value), 0.0)

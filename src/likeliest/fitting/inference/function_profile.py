"""The extremes of functions over a likelihood region, where Newton's method cannot reach them.

That is where the likelihood has kinks or ends of the support, or its region is bent or unbounded.
The method of centers (Huard, 1967) approaches them from inside. A logarithmic barrier keeps each
search off the rim, and off any floor of a parameter, where the support's end would jam it against
the data. Round by round the barrier weakens. All the functions are one batch, and every point on
the way is plausible, so no end can overshoot.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.differences import stacked_derivatives
from likeliest._numerics.jets import Jet, as_arrays
from likeliest._optimize.newton import newton
from likeliest._optimize.problem import Derivatives, Problem
from likeliest.distributions.family import Params
from likeliest.fitting.inference.likelihood_region import Gain, LikelihoodRegion
from likeliest.fitting.likelihood.objective import Distributions, Objective
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.search.local import local_maximize, pick, warm_start_bfgs

_ROUND = partial(newton, evaluations=15, tolerance=1e-3)
_MOST_ROUNDS = 30
_PULL = 10  # the weight of the gain, where that of each barrier is 1
_WEAKENING = 10
_PRECISION = 1e-6  # of an end's distance from its start, or from 0 if that is less
_FURTHEST_START = 5.0  # scales, or factors of e: further out, a parameter may have no effect
# First steps beyond which a gain is taken to have no end: if no center has been found for some
# rounds, and in any case, as rounding would then decide.
_ADRIFT, _FAR, _TOO_FAR = 3, 1e3, 1e9


def inner_outlines(region: LikelihoodRegion) -> tuple[Params, Params]:
    """Points a little inside the outline, at which a climb can start, and points further in."""
    reach = np.abs(region.outline).max(axis=1, keepdims=True)
    points = 0.9 * region.outline * np.minimum(1, _FURTHEST_START / reach)
    first = np.zeros(len(points), np.intp)
    loglik = region.objective.value(region.params(points), first + region.batch_index)
    clear = _clearance(region.transform, [*points.T], first) > -np.inf
    points = points[(loglik > region.level) & clear]
    return region.params(points), region.params(0.9 * points)


def climb(
    region: LikelihoodRegion, gain: Gain, starts: Params, steps: Floats, known: Floats
) -> tuple[Floats, Params]:
    """Each problem's greatest gain, and where its search ended.

    `starts` lie inside the region, and `steps` are about how much more is to be gained from there.
    A search that is closing in on a gain `known` from elsewhere need not finish.
    """
    active = np.arange(len(steps))
    params, first = dict(starts), gain(starts, active)
    gains, slack, adrift = first.copy(), steps.copy(), np.zeros(len(steps))
    barrier = _Barrier.of(region, gain, first)
    kinks = [it for it in barrier.nonsmooth if barrier.family.parameters()[it].kind != "end"]
    others = [it for it in region.free if it not in kinks]
    for _ in range(_MOST_ROUNDS):
        barrier.floors[active] = gains[active] - _PULL * slack[active]
        before = barrier.value(here := pick(params, active), active)
        if kinks:  # Newton's method jams at them, but BFGS does not (Lewis and Overton, 2013)
            here = warm_start_bfgs(barrier, active, here, 40, region.free, gain=1e-4)
        found = local_maximize(barrier, active, here, others, _ROUND)
        for name in region.free:
            params[name][active] = found.params[name]
        gains[active] = gain(found.params, active)
        arrived = found.converged | ~(barrier.value(found.params, active) > before + 0.03)
        slack[active] = (gains - barrier.floors)[active] / _PULL / np.where(arrived, _WEAKENING, 1)
        adrift[active] = np.where(arrived, 0, adrift[active] + 1)
        size = np.minimum(np.abs(gains - first) + steps, np.abs(gains) + _PRECISION * steps)
        going = slack > size * np.where(known > barrier.best, _PRECISION**0.5, _PRECISION)
        # A small probability may grow by any factor, and yet have an end.
        far = np.where(adrift < _ADRIFT, _TOO_FAR, _FAR) * steps
        endless = (barrier.best - first > far) & (barrier.best > 1)
        if not len(active := active[(going & ~endless)[active]]):
            break
    return np.where(endless, np.inf, np.fmax(barrier.best, known)), params


def _clearance(transform: ParameterTransform, steps: list[Real], which: Integers) -> Real:
    """The barrier at the parameters' floors and ceilings. Far from them it levels off at 0."""
    total: Real = np.zeros(len(which))
    for i, (spec, (low, high)) in enumerate(zip(transform.specs, transform.bounds, strict=True)):
        if low == spec.floor > -np.inf:
            total = total + np.log(-np.expm1(transform.low[which, i] - steps[i]))
        if high == spec.ceiling < np.inf:
            total = total + np.log(-np.expm1(steps[i] - transform.high[which, i]))
    return total


@dataclass(frozen=True, eq=False, kw_only=True)
class _Barrier(Objective):
    """log(loglik - level) + pull log(gain - floor), with a problem in the place of each group."""

    region: LikelihoodRegion
    gain: Gain
    floors: Floats
    best: Floats  # the greatest gain that each problem has met inside the region

    @classmethod
    def of(cls, region: LikelihoodRegion, gain: Gain, gains: Floats) -> "_Barrier":
        it = region.objective
        return cls(
            family=it.family, fixed=it.fixed, prior=it.prior, limits=it.bounds,
            region=region, gain=gain, floors=gains.copy(), best=gains.copy(),
        )  # fmt: skip

    @property
    def weight(self) -> Floats:
        return np.ones(len(self.floors))

    def likelihood(
        self, distributions: Distributions, batch_indices: Integers, size: int
    ) -> Floats:
        raise NotImplementedError  # `problem` asks the region's objective

    def value(self, params: Params, batch_indices: Integers) -> Floats:
        transform = ParameterTransform(self.family, params, self.region.free, self.bounds)
        points, which = np.zeros(transform.low.shape), np.arange(len(batch_indices))
        return self.problem(transform, batch_indices).values(points, which)

    def problem(self, transform: ParameterTransform, batch_indices: Integers) -> Problem:
        region, size = self.region, len(transform.free)
        plain = region.objective.problem(transform, np.full(len(batch_indices), region.batch_index))
        strides = [region.strides[region.free.index(name)] for name in transform.free]

        def gains(points: Floats, which: Integers) -> Floats:
            return self.gain(transform.params(list(points.T), which), batch_indices[which])

        def height(loglik: Real, gain: Real, steps: list[Real], which: Integers) -> Real:
            room, rise = loglik - region.level, gain - self.floors[batch_indices[which]]
            return np.log(room) + _PULL * np.log(rise) + _clearance(transform, steps, which)

        def values(points: Floats, which: Integers) -> Floats:
            found = height(plain.values(points, which), gains(points, which), [*points.T], which)
            return np.asarray(np.fmax(found, -np.inf))

        def slopes(points: Floats, which: Integers) -> Derivatives:
            if not size:
                return Derivatives(values(points, which), points, np.zeros((len(points), 0, 0)))
            loglik = plain.value_grad_hess(points, which)
            limits = list(zip(plain.low[which].T, plain.high[which].T, strict=True))
            gain = Jet(
                *stacked_derivatives(lambda at, i: gains(at, which[i]), points, strides, limits)
            )
            inside = loglik.value >= region.level
            np.fmax.at(self.best, batch_indices[which[inside]], gain.value[inside])
            steps = [Jet.variable(step, i) for i, step in enumerate(points.T)]
            return Derivatives(*as_arrays(height(_jet(loglik), gain, steps, which), size))

        return replace(plain, values=values, value_grad_hess=slopes, weight=np.ones(len(plain.low)))


def _jet(at: Derivatives) -> Jet:
    pairs = zip(*np.triu_indices(at.gradient.shape[1]), strict=True)
    second = {(int(i), int(j)): at.hessian[:, i, j] for i, j in pairs}
    return Jet(at.value, dict(enumerate(at.gradient.T)), second)

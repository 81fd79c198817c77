"""The profile of a function by a walk outwards, for where Newton's method cannot reach its ends.

That is where the likelihood has kinks or ends of the support, or its region is unbounded.
A penalty pulls the function towards a value. Wherever the pull ends, the fit is the best among
those with that value of the function: a point on its profile. The walk outwards goes in legs,
each on a scale that makes the function locally straight, so a probability of 1e-90 is as easy to
reach as a mean.
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.differences import stacked_derivatives
from likeliest._numerics.jets import Jet, as_arrays
from likeliest._numerics.roots import find_root
from likeliest._numerics.special import log1p_over
from likeliest._optimize.newton import newton
from likeliest._optimize.problem import Derivatives, Problem
from likeliest.distributions.family import Family, Params
from likeliest.fitting.inference.likelihood_region import LikelihoodRegion
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.search.local import local_maximize

BRIEF_SEARCH = partial(newton, evaluations=80)
_FIRMNESS = 16.0  # of the pull, where the likelihood's own curvature is 1
_FAR = 1e12  # standard errors


class _Leg(NamedTuple):
    """The function's value, its standard error, and how it bends within one of those."""

    center: float
    scale: float
    bend: float


class FunctionProfile:
    """The profile of one number, `measure`, within a likelihood region."""

    def __init__(self, region: LikelihoodRegion, measure: Callable[[Family], Real]) -> None:
        self.objective, self.free, self.covariance = (
            region.objective,
            region.free,
            region.covariance,
        )
        self.batch_indices = np.array([region.batch_index])
        self.measure = measure
        self.best = region.transform.origin
        self.end_params: Params | None = None  # where a walk has met the limit
        self.top = region.level + region.limit
        self.strides = dict(zip(self.free, region.strides, strict=True))
        center, scale, bend = self._straightened(self.best)
        self.has_slope, self._se = scale > 0, scale
        # A far tail's probability changes by orders of magnitude: only its log can be differenced.
        self.logged = scale > 2 * center > 0 and abs(bend * center / scale - 1) < 0.25
        if self.logged:
            self.measure = lambda it: np.log(measure(it))

    def end(self, side: int, limit: float) -> float:
        """The value on one side at which the best fit has fallen by `limit`."""
        reached = self._walk(side, limit)
        return float(np.exp(reached)) if self.logged else reached

    def _walk(self, side: int, limit: float) -> float:
        base = self.best
        fallen = 0.0
        stride = 1.25 * np.sqrt(2 * limit)
        for _ in range(60):
            leg = self._straightened(base)
            if not leg.scale > 0:
                break
            fits = {0.0: base}
            drop = partial(self._drop, leg, side, fits)
            reached = drop(stride)
            if not reached < limit:
                sure = self._converged
                outer = stride, reached
                end = find_root(drop, limit, (0.0, fallen), outer, 1e-10 if sure else 1e-4)
                inside = fits[end]
                if not sure:  # a search that gave up overstates the fall, so try from nearer
                    for position in [each for each in fits if each > end]:
                        del fits[position]
                if sure or not (reached := drop(stride)) < limit:
                    self.end_params = inside
                    return self._at(inside)
            change = abs(self._at(fits[stride]) - leg.center)
            settled = change <= 1e-9 * max(abs(leg.center), abs(self._at(self.best)))
            if stride > 100 and settled and reached - fallen < 1e-4:
                return self._at(fits[stride])  # the function has a limit of its own
            if not self.logged and change > _FAR * self._se and reached <= fallen:
                break  # the profile is level, and further on rounding would decide
            base = fits[stride]
            fallen = reached
            stride = min(1.5 * stride, 200)
        here = self._at(base)
        return here if here in (0, 1) else side * np.inf

    def _drop(self, leg: _Leg, side: int, fits: dict[float, Params], position: float) -> float:
        """How far the best fit falls when pulled to a position on a leg. It is added to `fits`."""
        penalty = partial(self._pull, side * position, leg)
        pulled = dataclasses.replace(self.objective, penalty=penalty)
        near = fits[max(known for known in fits if known <= position)]
        found = local_maximize(pulled, self.batch_indices, near, self.free, BRIEF_SEARCH)
        fits[position], self._converged = found.params, bool(found.converged[0])
        return float(self.top - self.objective.value(fits[position], self.batch_indices)[0])

    def _at(self, params: Params) -> float:
        return float(np.ravel(self.measure(self.objective.family._unchecked(params)))[0])

    def _transform(self, params: Params) -> ParameterTransform:
        return ParameterTransform(self.objective.family, params, self.free, self.objective.bounds)

    def _straightened(self, params: Params) -> _Leg:
        transform = self._transform(params)
        jet = self._jet(transform, np.zeros(transform.low.shape), np.arange(1))
        value, gradient, hessian = (each[0] for each in as_arrays(jet, len(self.free)))
        size = np.abs(gradient).max(initial=0)
        along = self.covariance @ (gradient / size)
        spread = np.sqrt(along @ (gradient / size))
        bend = along @ (hessian / size) @ along / spread**3
        return _Leg(float(value), float(size * spread), float(bend))

    def _values(self, transform: ParameterTransform, points: Floats, which: Integers) -> Floats:
        distribution = transform.family._unchecked(transform.params(list(points.T), which))
        return np.asarray(self.measure(distribution) + np.zeros(len(which)))

    def _jet(self, transform: ParameterTransform, points: Floats, which: Integers) -> Real:
        def at(places: Floats, near: Integers) -> Floats:
            return self._values(transform, places, which[near])

        if not transform.free:
            return self._values(transform, points, which)
        limits = list(zip(transform.low[which].T, transform.high[which].T, strict=True))
        strides = [self.strides[name] for name in transform.free]
        return Jet(*stacked_derivatives(at, points, strides, limits))

    def _pull(
        self, goal: float, leg: _Leg, transform: ParameterTransform, plain: Problem
    ) -> Problem:
        def penalty(measured: Real) -> Real:
            miss = log1p_over((measured - leg.center) / leg.scale, leg.bend) - goal
            return miss * miss * (-_FIRMNESS / 2)

        def values(points: Floats, which: Integers) -> Floats:
            pull = penalty(self._values(transform, points, which))
            return np.asarray(plain.values(points, which) + pull)

        def slopes(points: Floats, which: Integers) -> Derivatives:
            pull = as_arrays(penalty(self._jet(transform, points, which)), points.shape[1])
            return Derivatives(*map(np.add, plain.value_grad_hess(points, which), pull))

        return dataclasses.replace(plain, value_grad_hess=slopes, values=values)

"""The profile of any function of the distribution, with no parameter eliminated by hand.

A penalty pulls the function towards a value. Wherever the pull ends, the fit is the best among
those with that value of the function: a point on its profile. The walk outwards goes in legs,
each on a scale that makes the function locally straight, so a probability of 1e-90 is as easy to
reach as a mean.
"""

import dataclasses
from functools import partial
from typing import NamedTuple

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.differences import differenced
from likeliest._numerics.jets import Jet, as_arrays
from likeliest._numerics.roots import find_root
from likeliest._numerics.special import log1p_over
from likeliest._optimize.newton import inverse_curvature, newton
from likeliest._optimize.problem import Derivatives, Problem
from likeliest.distributions.family import Params
from likeliest.fitting.inference.quantity import Measure
from likeliest.fitting.likelihood.objective import Objective
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.search.local import Estimates, local_maximize

BRIEF_SEARCH = partial(newton, evaluations=80)
_FIRMNESS = 16.0  # of the pull, where the likelihood's own curvature is 1


def movable(objective: Objective, params: Params) -> list[str]:
    """The free parameters, less any that sits at an infinitely distant limit."""
    specs = objective.family.parameters()
    return [
        name
        for name in objective.free
        if np.isfinite(specs[name].domain.coordinate(params[name][0]))
    ]


class _Leg(NamedTuple):
    """The function's value, its standard error, and how it bends within one of those."""

    centre: float
    scale: float
    bend: float


class FunctionProfile:
    """The profile of `measure` around one target's maximum."""

    def __init__(
        self, objective: Objective, batch_index: int, found: Estimates, measure: Measure
    ) -> None:
        self.objective = objective
        self.batch_indices = np.array([batch_index])
        self.measure = measure
        self.best = found.params
        self.top = found.value[0]
        self.free = movable(objective, found.params)
        hessian = self._hessian(objective.weight[batch_index])
        inverse, _ = inverse_curvature(hessian[None], np.zeros((1, len(self.free)), bool))
        self.covariance = inverse[0]
        strides = np.minimum(0.01 / np.sqrt(np.abs(hessian.diagonal())), 1e-3)
        self.strides = dict(zip(self.free, strides, strict=True))
        centre, scale, bend = self._straightened(self.best)
        if not scale > 0:
            raise ValueError(
                f"The function is {self._at(self.best):g} at the estimate, and level or infinite "
                "there, so it has no profile interval."
            )
        # A far tail's probability changes by orders of magnitude: only its log can be differenced.
        self.logged = scale > 2 * centre > 0 and abs(bend * centre / scale - 1) < 0.25
        if self.logged:
            self.measure = lambda it: np.log(measure(it))

    def end(self, side: int, limit: float) -> float:
        """The value on one side at which the best fit has fallen by `limit`."""
        reached = self._walk(side, limit)
        return float(np.exp(reached)) if self.logged else reached

    def _hessian(self, weight: float) -> Floats:
        """The curvature at the maximum. Of a rough or level parameter, only its order of size."""
        transform = self._transform(self.best)
        problem = self.objective.problem(transform, self.batch_indices)
        slopes = problem.value_grad_hess(np.zeros(transform.low.shape), np.arange(1))
        hessian: Floats = np.nan_to_num(slopes.hessian)[0]
        for i, (name, spec) in enumerate(zip(self.free, transform.specs, strict=True)):
            if name in self.objective.nonsmooth or not hessian[i, i]:
                hessian[i] = hessian[:, i] = 0
                hessian[i, i] = -(weight**2) if spec.kind == "end" else -weight
        return hessian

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
                return self._at(fits[find_root(drop, limit, (0.0, fallen), (stride, reached))])
            change = abs(self._at(fits[stride]) - leg.centre)
            settled = change <= 1e-9 * max(abs(leg.centre), abs(self._at(self.best)))
            if stride > 100 and settled and reached - fallen < 1e-4:
                return self._at(fits[stride])  # the function has a limit of its own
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
        fits[position] = local_maximize(
            pulled, self.batch_indices, near, self.free, BRIEF_SEARCH
        ).params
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

    def _jet(self, transform: ParameterTransform, points: Floats, which: Integers) -> Real:
        def at(*steps: Floats) -> Real:
            distribution = transform.family._unchecked(transform.params(steps, which))
            return self.measure(distribution) + np.zeros(len(which))

        variables = [Jet.variable(points[:, i], i) for i in range(points.shape[1])]
        limits = list(zip(transform.low[which].T, transform.high[which].T, strict=True))
        return differenced(at, variables, [self.strides[name] for name in transform.free], limits)

    def _pull(
        self, goal: float, leg: _Leg, transform: ParameterTransform, plain: Problem
    ) -> Problem:
        def slopes(points: Floats, which: Integers) -> Derivatives:
            standardised = (self._jet(transform, points, which) - leg.centre) / leg.scale
            miss = log1p_over(standardised, leg.bend) - goal
            penalty = as_arrays(miss * miss * (-_FIRMNESS / 2), points.shape[1])
            return Derivatives(*map(np.add, plain.value_grad_hess(points, which), penalty))

        return dataclasses.replace(
            plain, value_grad_hess=slopes, values=lambda *at: slopes(*at).value
        )

"""The parameters whose log-likelihood is within a limit of its maximum, and extremes over them.

The ends of a profile interval are the least and the greatest value of the quantity in this region.
For a smooth likelihood they are found all at once, by Newton's method on the Lagrange conditions
(Venzon and Moolgavkar, 1988).
"""

from collections.abc import Callable

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.differences import stacked_derivatives
from likeliest._optimize.newton import inverse_curvature
from likeliest._optimize.problem import Derivatives, finite
from likeliest.distributions.family import Params
from likeliest.fitting.likelihood.objective import Objective
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.search.local import Estimates

Gain = Callable[[Params, Integers], Floats]  # of each problem, at parameters of its own

_MOST_STEPS = 30
_RAYS = 128
_ON_RIM = 1e-7  # in log-likelihood
_SHARED_ROWS = 20_000  # problems times rows, above which near points share a pass over the data
_TAYLOR_ERROR = 1e-5  # in log-likelihood, that such sharing may cost


class LikelihoodRegion:
    """Points are coordinates of a `ParameterTransform` around the maximum."""

    def __init__(
        self, objective: Objective, batch_index: int, found: Estimates, limit: float
    ) -> None:
        self.objective, self.batch_index, self.limit = objective, batch_index, limit
        self.level = found.value[0] - limit
        self.free = movable(objective, found.params)
        self.transform = ParameterTransform(
            objective.family, found.params, self.free, objective.bounds
        )
        self.low, self.high = self.transform.low[0], self.transform.high[0]
        self._weight = objective.weight[batch_index]
        self._problem = objective.problem(self.transform, np.array([batch_index]))
        self._top = self._exactly(np.zeros((1, len(self.free))))
        hessian = self._rough_hessian()
        self.covariance = inverse_curvature(
            hessian[None], np.zeros(self._top.gradient.shape, bool)
        )[0][0]
        self.strides = np.minimum(0.01 / np.sqrt(np.abs(hessian.diagonal())), 1e-3)
        self._root = np.linalg.cholesky(self.covariance)
        self._whitener = np.linalg.inv(self._root)
        self._expansions: dict[bytes, tuple[Floats, Derivatives]] = {}

    def params(self, points: Floats) -> Params:
        """The parameters at each point."""
        return self.transform.params(list(points.T), np.zeros(len(points), np.intp))

    def maxima(self, gain: Gain, starts: Floats) -> tuple[Floats, Mask]:
        """Where each problem's gain is greatest, and whether the search for that converged."""
        count = len(starts)
        points, steps = starts.copy(), np.zeros(starts.shape)
        converged, active = np.zeros(count, bool), np.arange(count)
        shared = count > 8 and count * self._weight > _SHARED_ROWS
        for _ in range(_MOST_STEPS):
            if not len(active):
                break
            trial = np.clip(points[active] + steps[active], self.low, self.high)
            loglik = self._nearly(trial) if shared else self._exactly(trial)
            height = self._gain_derivatives(gain, trial, active)
            unbounded = (height.value == np.inf) & (loglik.value >= self.level)
            sound = finite(loglik) & finite(height) & height.gradient.any(axis=1)
            sound &= loglik.value > self.level - 3 * self.limit - 1
            stuck = ~sound & ~steps[active].any(axis=1)
            points[active[sound | unbounded]] = trial[sound | unbounded]
            steps[active[~sound]] /= 2
            step, is_maximum = self._newton_step(
                trial[sound],
                *(Derivatives(*(each[sound] for each in it)) for it in (loglik, height)),
            )
            length = np.linalg.norm(step @ self._whitener.T, axis=1)  # in standard errors
            reach = 2 + np.linalg.norm(trial[sound] @ self._whitener.T, axis=1)
            steps[active[sound]] = step * np.minimum(1, reach / length)[:, None]
            done = active[sound][(length < 1e-4) & is_maximum]
            points[done] = np.clip(points[done] + np.nan_to_num(steps[done]), self.low, self.high)
            converged[done] = converged[active[unbounded]] = True
            active = active[~converged[active] & ~stuck]
        return points, converged

    @cached
    def outline(self) -> Floats:
        """Points all round the region. In two parameters they are at equal angles, in order."""
        if len(self.free) == 2:
            return self._rim_at(np.arange(_RAYS) * (2 * np.pi / _RAYS))
        directions = np.random.default_rng(0).normal(size=(_RAYS, len(self.free)))
        return self._rim(directions / np.linalg.norm(directions, axis=1, keepdims=True))

    def outline_maxima(self, gains: Callable[[Params], Floats]) -> Floats:
        """The greatest of several gains, [point, gain], round a region of two parameters."""
        step = 2 * np.pi / _RAYS
        angles, seen = np.arange(_RAYS) * step, gains(self.params(self.outline))
        for _ in range(4 if seen.shape[1] <= 16 else 1):  # a band needs fewer digits
            step /= 8
            angles = (
                np.unique(angles[seen.argmax(axis=0)])[:, None] + step * np.arange(-8, 9)
            ).ravel()
            seen = gains(self.params(self._rim_at(angles)))
        return np.asarray(seen.max(axis=0))

    @cached
    def skewness(self) -> float:
        """The largest third derivative, in standard errors. It is 0 for a quadratic."""
        hessians = self._exactly(np.clip(self._root.T, self.low, self.high)).hessian
        third = np.abs(self._root.T @ (hessians - self._top.hessian) @ self._root).max()
        return float(np.nan_to_num(third, nan=1e9))

    def _rim_at(self, angles: Real) -> Floats:
        # Rounded, so that a ray along an end of the support stays on it.
        return self._rim(np.c_[np.cos(angles), np.sin(angles)].round(12))

    def _rim(self, directions: Floats) -> Floats:
        """Where rays from the maximum leave the region, by values alone.

        The first steps take the fall for a square, as it is with many rows. Bisection follows.
        """
        rays = directions @ self._root.T * np.sqrt(2 * self.limit)
        inside, outside = np.zeros(len(rays)), np.full(len(rays), np.inf)
        active, guess = np.arange(len(rays)), np.ones(len(rays))
        for step in range(32):
            near, far = inside[active], outside[active]
            middle = np.where(far < np.inf, (near + far) / 2, 2 * near + 1)
            trusted = (step < 6) & (guess > near) & (guess < np.minimum(far, 2 * near + 2))
            at = np.where(trusted, guess, middle)
            points = np.clip(rays[active] * at[:, None], self.low, self.high)
            room = self._problem.values(points, np.zeros(len(active), np.intp)) - self.level
            inside[active] = np.where(room >= 0, at, near)
            outside[active] = np.where(room >= 0, far, at)
            going = ~((room >= 0) & (room < _ON_RIM))
            guess = (at * np.sqrt((self.limit - _ON_RIM / 2) / (self.limit - room)))[going]
            if not len(active := active[going]):
                break
        return np.asarray(np.clip(rays * inside[:, None], self.low, self.high))

    def _gain_derivatives(self, gain: Gain, points: Floats, problems: Integers) -> Derivatives:
        """By finite differences, of each gain or of its log, whichever is straighter."""
        count, size = points.shape

        def with_logs(places: Floats, near: Integers) -> Floats:
            gains = gain(self.params(places), problems[near])
            return np.array([gains, np.sign(gains) * np.log(np.abs(gains))])

        limits = list(zip(self.low, self.high, strict=True))
        value, first, second = stacked_derivatives(with_logs, points, list(self.strides), limits)
        gradient, hessian = np.stack(list(first.values()), -1), np.empty((2, count, size, size))
        for (i, j), each in second.items():
            hessian[..., i, j] = hessian[..., j, i] = each
        bends = np.abs(hessian @ self.strides) @ self.strides
        bend, log_bend = bends / (np.abs(gradient) @ self.strides)
        logged = (bend > 0.01) & (log_bend < bend)  # such as a far tail's probability
        chosen = logged.astype(np.intp), np.arange(count)
        return Derivatives(value[0], gradient[chosen], hessian[chosen])

    def _newton_step(
        self, points: Floats, loglik: Derivatives, height: Derivatives
    ) -> tuple[Floats, Mask]:
        """The step to the greatest gain on the limit of a quadratic model, and if that is a peak.

        Only the direction of the gain's gradient and the curvature of its contours count, so a
        probability of 1e-90 is as easy as a mean.
        """
        size = np.abs(height.gradient).max(axis=1, keepdims=True, initial=0)
        normal, curvature = height.gradient / size, height.hessian / size[:, :, None]
        along = normal @ self.covariance
        along /= (variance := np.vecdot(along, normal)[:, None])
        tangent = np.eye(points.shape[1]) - along[:, :, None] * normal[:, None, :]
        multiplier = np.maximum(-np.vecdot(loglik.gradient, along), 0)[:, None]
        hessian = loglik.hessian + multiplier[:, :, None] * (tangent.mT @ curvature @ tangent)
        pull = loglik.gradient + multiplier * normal
        pull = np.where(multiplier > 0, pull, pull + normal * np.sqrt(2 * self.limit / variance))
        across = normal[:, :, None] * (normal / variance)[:, None, :]

        def solved(held: Mask) -> tuple[Floats, Mask]:
            inverse, concave = inverse_curvature(hessian, held)
            # A profile may level off or curve up: only the contours of the gain must curve down.
            for stiffness in (1, 10, 100):
                if (rest := ~concave).any():
                    stiffer = hessian[rest] - stiffness * across[rest]
                    inverse[rest], concave[rest] = inverse_curvature(stiffer, held[rest])
            back, out = np.matvec(inverse, loglik.gradient), np.matvec(inverse, normal)
            room = 2 * (loglik.value - self.level) + np.vecdot(loglik.gradient, back)
            push = np.sqrt(np.maximum(room, 0) / np.vecdot(normal, out))
            return back + np.nan_to_num(push, posinf=0)[:, None] * out, concave & (room > 0)

        def pressing(direction: Floats) -> Mask:
            return np.asarray(np.where(direction > 0, points >= self.high, points <= self.low))

        step, is_maximum = solved(held := pressing(pull))
        blocked = pressing(step) & ~held
        return solved(held | blocked) if blocked.any() else (step, is_maximum)

    def _exactly(self, points: Floats) -> Derivatives:
        return self._problem.value_grad_hess(points, np.zeros(len(points), np.intp))

    def _nearly(self, points: Floats) -> Derivatives:
        """The same from Taylor expansions, one for all the points in a cell of a fine grid."""
        width = np.cbrt(6 * _TAYLOR_ERROR / (self.skewness + 1e-9))  # in standard errors
        cells = np.round(points @ self._whitener.T / width) + 0.0
        keys = [cell.tobytes() for cell in cells]
        new = {key: i for i, key in enumerate(keys) if key not in self._expansions}
        if new:
            centers = points[list(new.values())]
            found = zip(new, centers, zip(*self._exactly(centers), strict=True), strict=True)
            self._expansions |= {key: (center, Derivatives(*at)) for key, center, at in found}
        places, there = zip(*map(self._expansions.__getitem__, keys), strict=True)
        value, gradient, hessian = map(np.array, zip(*there, strict=True))
        gaps = points - np.array(places)
        change = np.matvec(hessian, gaps)
        return Derivatives(
            value + np.vecdot(gradient + change / 2, gaps), gradient + change, hessian
        )

    def _rough_hessian(self) -> Floats:
        """The curvature at the maximum. Of a nonsmooth or level parameter, its order of size."""
        hessian: Floats = np.nan_to_num(self._top.hessian)[0]
        for i, (name, spec) in enumerate(zip(self.free, self.transform.specs, strict=True)):
            if name in self.objective.nonsmooth or not hessian[i, i]:
                hessian[i] = hessian[:, i] = 0
                hessian[i, i] = -(self._weight**2) if spec.kind == "end" else -self._weight
        return hessian


def movable(objective: Objective, params: Params) -> list[str]:
    """The free parameters, less any that sits at an infinitely distant limit."""
    specs = objective.family.parameters()
    return [
        name
        for name in objective.free
        if np.isfinite(specs[name].domain.coordinate(params[name][0]))
    ]

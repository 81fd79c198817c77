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
from likeliest._numerics.runner import row_blocks
from likeliest._optimize.newton import inverse_curvature
from likeliest._optimize.problem import Derivatives, finite
from likeliest.distributions.family import Params
from likeliest.fitting.likelihood.objective import Objective
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.search.local import Estimates

Gain = Callable[[Params, Integers], Floats]  # of each problem, at parameters of its own

_MOST_STEPS = 30
_RAYS = 128
_NOISE = 1e-11  # a relative rise over a stride, below which rounding hides its direction
_FEW = 6  # parameters, up to which derivatives are taken along every axis
_ON_RIM = 1e-7  # in log-likelihood
_SHARED_ROWS = 20_000  # problems times rows, above which near points share a pass over the data
_TAYLOR_ERROR = 1e-5  # in log-likelihood, that such sharing may cost


class LikelihoodRegions:
    """Those of a batch of groups. A point's coordinates are around its own group's maximum."""

    def __init__(
        self, objective: Objective, batch_indices: Integers, found: Estimates, limit: float
    ) -> None:
        self.objective, self.batch_indices, self.limit = objective, batch_indices, limit
        self.levels = found.value - limit
        self.free = movable(objective, found.params)
        self.transform = ParameterTransform(
            objective.family, found.params, self.free, objective.bounds
        )
        self._weights = objective.weight[batch_indices]
        self._problem = objective.problem(self.transform, batch_indices)
        self._exactly = self._problem.value_grad_hess
        self._top = self._exactly(np.zeros(self.transform.low.shape), np.arange(len(batch_indices)))
        hessians = self._rough_hessians()
        self._covariances = inverse_curvature(hessians, np.zeros(self._top.gradient.shape, bool))[0]
        self._strides = np.minimum(0.01 / np.sqrt(np.abs(hessians.diagonal(0, 1, 2))), 1e-3)
        self._roots: Floats = np.asarray(np.linalg.cholesky(self._covariances))
        self._whiteners = np.linalg.inv(self._roots)
        self._expansions: dict[bytes, tuple[Floats, Derivatives]] = {}

    def params(self, points: Floats, groups: Integers | None = None) -> Params:
        """The parameters at each point. By default, all are points of the first group."""
        return self.transform.params(list(points.T), _first_unless(groups, points))

    def maxima(
        self, gain: Gain, starts: Floats, groups: Integers | None = None
    ) -> tuple[Floats, Mask]:
        """Where each problem's gain is greatest, and whether the search for that converged."""
        count, groups = len(starts), _first_unless(groups, starts)
        points, steps = starts.copy(), np.zeros(starts.shape)
        converged, active = np.zeros(count, bool), np.arange(count)
        crowd = np.bincount(groups)[groups]
        shared = ((crowd > 8) & (crowd * self._weights[groups] > _SHARED_ROWS)).any()
        for _ in range(_MOST_STEPS):
            if not len(active):
                break
            own, level = groups[active], self.levels[groups[active]]
            trial = self._inside(points[active] + steps[active], own)
            loglik = self._nearly(trial, own) if shared else self._exactly(trial, own)
            height = self._gain_derivatives(gain, trial, active, own)
            flat, moved = ~height.gradient.any(axis=1), steps[active].any(axis=1)
            topmost = ((height.value == np.inf) | (flat & moved)) & (loglik.value >= level)
            sound = finite(loglik) & finite(height) & ~flat
            sound &= loglik.value > level - 3 * self.limit - 1
            stuck = ~sound & ~moved
            points[active[sound | topmost]] = trial[sound | topmost]
            steps[active[~sound]] /= 2
            step, is_maximum = self._newton_step(
                trial[sound],
                own[sound],
                *(Derivatives(*(each[sound] for each in it)) for it in (loglik, height)),
            )
            whiteners = self._whiteners[own[sound]]
            length = np.linalg.norm(np.matvec(whiteners, step), axis=1)  # in standard errors
            reach = 2 + np.linalg.norm(np.matvec(whiteners, trial[sound]), axis=1)
            steps[active[sound]] = step * np.minimum(1, reach / length)[:, None]
            # Two expansions disagree by about 1e-4, so a search could go to and fro between them.
            done = active[sound][(length < (1e-3 if shared else 1e-4)) & is_maximum]
            points[done] = self._inside(points[done] + np.nan_to_num(steps[done]), groups[done])
            converged[done] = converged[active[topmost]] = True
            active = active[~converged[active] & ~stuck]
        return points, converged

    def outlines(self, groups: Integers) -> Floats:
        """Points all round each, as [group, ray]. In two parameters they are at equal angles."""
        if len(self.free) == 2:
            directions = _at_angles(np.arange(_RAYS) * (2 * np.pi / _RAYS))
        else:
            directions = np.random.default_rng(0).normal(size=(_RAYS, len(self.free)))
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        points = self._rim(np.tile(directions, (len(groups), 1)), groups.repeat(_RAYS))
        return points.reshape(len(groups), _RAYS, -1)

    @cached
    def skewness(self) -> Floats:
        """Each one's largest third derivative, in standard errors. It is 0 for a quadratic.

        Many axes share a few probes, in which their effects add up.
        """
        count, size = self._top.gradient.shape
        probes = np.eye(min(size, _FEW))[np.arange(size) % _FEW]
        lengths = np.sqrt(probes.sum(axis=0))
        groups = np.arange(count).repeat(len(lengths))
        points = self._inside((self._roots @ (probes / lengths)).mT.reshape(-1, size), groups)
        changes = self._exactly(points, groups).hessian - self._top.hessian[groups]
        third = np.abs(self._roots[groups].mT @ changes @ self._roots[groups])
        largest = third.reshape(count, len(lengths), -1).max(axis=2) * lengths
        return np.asarray(np.nan_to_num(largest.max(axis=1), nan=1e9))

    def _inside(self, points: Floats, groups: Integers) -> Floats:
        return np.clip(points, self.transform.low[groups], self.transform.high[groups])

    def _rim(self, directions: Floats, groups: Integers) -> Floats:
        """Where rays from the maximum leave the region, by values alone.

        The root of the fall is nearly straight, so secants find it. Bisection guards them.
        """
        rays = np.matvec(self._roots[groups], directions) * np.sqrt(2 * self.limit)
        inside, outside = np.zeros(len(rays)), np.full(len(rays), np.inf)
        active, guess = np.arange(len(rays)), np.ones(len(rays))
        last, last_root = np.zeros((2, len(rays)))
        for step in range(32):
            near, far, own = inside[active], outside[active], groups[active]
            middle = np.where(far < np.inf, (near + far) / 2, 2 * near + 1)
            trusted = (
                (step < 9 or step % 3 == 0)
                & (guess > near)
                & (guess < np.minimum(far, 2 * near + 2))
            )
            at = np.where(trusted, guess, middle)
            points = self._inside(rays[active] * at[:, None], own)
            room = self._problem.values(points, own) - self.levels[own]
            inside[active] = np.where(room >= 0, at, near)
            outside[active] = np.where(room >= 0, far, at)
            going = ~((room >= 0) & (room < _ON_RIM))
            root, goal = np.sqrt(self.limit - room), np.sqrt(self.limit - _ON_RIM / 2)
            guess = (at + (goal - root) * (at - last) / (root - last_root))[going]
            last, last_root = at[going], root[going]
            if not len(active := active[going]):
                break
        return self._inside(rays * inside[:, None], groups)

    def _gain_derivatives(
        self, gain: Gain, points: Floats, problems: Integers, groups: Integers
    ) -> Derivatives:
        def gains(places: Floats, near: Integers) -> Floats:
            return gain(self.params(places, groups[near]), problems[near])

        low, high = self.transform.low[groups], self.transform.high[groups]
        if len(self.free) <= _FEW or (blocks := self.transform.blocks) is None:
            return _differenced(gains, points, self._strides[groups], low, high)
        return _differenced_by_blocks(gains, points, self._strides[groups], low, high, blocks)

    def _newton_step(
        self, points: Floats, groups: Integers, loglik: Derivatives, height: Derivatives
    ) -> tuple[Floats, Mask]:
        """The step to the greatest gain on the limit of a quadratic model, and if that is a peak.

        Only the direction of the gain's gradient and the curvature of its contours count, so a
        probability of 1e-90 is as easy as a mean.
        """
        size = np.abs(height.gradient).max(axis=1, keepdims=True, initial=0)
        normal, curvature = height.gradient / size, height.hessian / size[:, :, None]
        along = np.matvec(self._covariances[groups], normal)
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
            room = 2 * (loglik.value - self.levels[groups]) + np.vecdot(loglik.gradient, back)
            push = np.sqrt(np.maximum(room, 0) / np.vecdot(normal, out))
            return back + np.nan_to_num(push, posinf=0)[:, None] * out, concave & (room > 0)

        def pressing(direction: Floats) -> Mask:
            low, high = self.transform.low[groups], self.transform.high[groups]
            return np.asarray(np.where(direction > 0, points >= high, points <= low))

        step, is_maximum = solved(held := pressing(pull))
        blocked = pressing(step) & ~held
        return solved(held | blocked) if blocked.any() else (step, is_maximum)

    def _nearly(self, points: Floats, groups: Integers) -> Derivatives:
        """The same from Taylor expansions, one for all the points in a cell of a fine grid."""
        width = np.cbrt(
            6 * _TAYLOR_ERROR / (self.skewness[groups, None] + 1e-9)
        )  # in standard errors
        cells = np.c_[groups, np.round(np.matvec(self._whiteners[groups], points) / width) + 0.0]
        keys = [cell.tobytes() for cell in cells]
        new = {key: i for i, key in enumerate(keys) if key not in self._expansions}
        if new:
            centers, own = points[list(new.values())], groups[list(new.values())]
            found = zip(new, centers, zip(*self._exactly(centers, own), strict=True), strict=True)
            self._expansions |= {key: (center, Derivatives(*at)) for key, center, at in found}
        places, there = zip(*map(self._expansions.__getitem__, keys), strict=True)
        value, gradient, hessian = map(np.array, zip(*there, strict=True))
        gaps = points - np.array(places)
        change = np.matvec(hessian, gaps)
        return Derivatives(
            value + np.vecdot(gradient + change / 2, gaps), gradient + change, hessian
        )

    def _rough_hessians(self) -> Floats:
        """The curvature at the maximum. Of a nonsmooth or level parameter, its order of size."""
        hessians: Floats = np.nan_to_num(self._top.hessian)
        for i, (name, spec) in enumerate(zip(self.free, self.transform.specs, strict=True)):
            rough = (hessians[:, i, i] == 0) | (name in self.objective.nonsmooth)
            hessians[rough, i] = hessians[rough, :, i] = 0
            hessians[rough, i, i] = -(self._weights[rough] ** (2 if spec.kind == "end" else 1))
        return hessians


class LikelihoodRegion(LikelihoodRegions):
    """That of one group."""

    def __init__(
        self, objective: Objective, batch_index: int, found: Estimates, limit: float
    ) -> None:
        super().__init__(objective, np.array([batch_index]), found, limit)
        self.batch_index, self.level = batch_index, self.levels[0]
        self.strides = self._strides[0]

    @cached
    def outline(self) -> Floats:
        """Points all round the region."""
        return np.asarray(super().outlines(np.arange(1))[0])

    def outlines(self, groups: Integers) -> Floats:
        return self.outline[None]

    def outline_maxima(self, gains: Callable[[Params], Floats]) -> Floats:
        """The greatest of several gains, [point, gain], round a region of one or two parameters."""
        step = 2 * np.pi / _RAYS
        angles, seen = np.arange(_RAYS) * step, gains(self.params(self.outline))
        rounds = 4 if seen.shape[1] <= 16 else 1  # a band needs fewer digits
        for _ in range(rounds * (len(self.free) - 1)):
            step /= 8
            angles = (
                np.unique(angles[seen.argmax(axis=0)])[:, None] + step * np.arange(-8, 9)
            ).ravel()
            seen = gains(self.params(self._rim(_at_angles(angles), np.zeros(len(angles), np.intp))))
        return np.asarray(seen.max(axis=0))


def _differenced(
    gains: Callable[[Floats, Integers], Floats],
    points: Floats,
    strides: Floats,
    low: Floats,
    high: Floats,
) -> Derivatives:
    """By finite differences, of each gain or of its log, whichever is straighter."""
    count, size = points.shape

    def with_logs(places: Floats, near: Integers) -> Floats:
        values = gains(places, near)
        return np.array([values, np.sign(values) * np.log(np.abs(values))])

    limits = list(zip(low.T, high.T, strict=True))
    value, first, second = stacked_derivatives(with_logs, points, list(strides.T), limits)
    gradient, hessian = np.stack(list(first.values()), -1), np.empty((2, count, size, size))
    for (i, j), each in second.items():
        hessian[..., i, j] = hessian[..., j, i] = each
    bends = np.vecdot(np.abs(np.matvec(hessian, strides)), strides)
    bend, log_bend = bends / np.vecdot(np.abs(gradient), strides)
    logged = (bend > 0.01) & (log_bend < bend)  # such as a far tail's probability
    rises = np.vecdot(np.abs(gradient[0]), strides)
    gradient[:, rises < _NOISE * np.abs(value[0])] = 0  # as of a cdf that is all but 1
    chosen = logged.astype(np.intp), np.arange(count)
    return Derivatives(value[0], gradient[chosen], hessian[chosen])


def _differenced_by_blocks(
    gains: Callable[[Floats, Integers], Floats],
    points: Floats,
    strides: Floats,
    low: Floats,
    high: Floats,
    blocks: Mask,
) -> Derivatives:
    """The same along one direction in each block of coordinates: that of the gain's gradient.

    What holds at one row of a regression depends on a block through one linear predictor, so it
    bends in no other direction. For any other gain, Newton's method only takes more steps.
    """
    (count, size), alone = points.shape, blocks.sum(axis=1) == 1
    slopes = np.empty(points.shape)
    for part in row_blocks(size, points.size):
        steps = np.eye(size)[part, None] * strides / 10
        places = (points + np.array([steps, -steps])).reshape(-1, size)
        up, down = gains(places, np.arange(len(places)) % count).reshape(2, -1, count)
        slopes[:, part] = (up - down).T / strides[:, part]
    directions = np.where(blocks, np.where(alone[:, None], 1, slopes[:, None]), 0)
    for order in (np.inf, 2):  # the first keeps the squares of the second from underflowing
        directions /= np.maximum(np.linalg.norm(directions, order, 2, keepdims=True), 5e-324)
    first = blocks.argmax(axis=1)
    value, gradient, hessian = _differenced(
        lambda steps, near: gains(points[near] + np.vecmat(steps, directions[near]), near),
        np.zeros((count, len(blocks))),
        np.where(blocks, strides[:, None], np.inf).min(axis=2),
        np.where(alone, (low - points)[:, first], -np.inf),
        np.where(alone, (high - points)[:, first], np.inf),
    )
    return Derivatives(value, np.vecmat(gradient, directions), directions.mT @ hessian @ directions)


def _at_angles(angles: Real) -> Floats:
    # Rounded, so that a ray along an end of the support stays on it.
    return np.asarray(np.c_[np.cos(angles), np.sin(angles)].round(12))


def _first_unless(groups: Integers | None, points: Floats) -> Integers:
    return np.zeros(len(points), np.intp) if groups is None else groups


def movable(objective: Objective, params: Params) -> list[str]:
    """The free parameters, less any that sits at an infinitely distant limit."""
    specs = objective.family.parameters()
    return [
        name
        for name in objective.free
        if np.isfinite(specs[name].domain.coordinate(params[name][0]))
    ]

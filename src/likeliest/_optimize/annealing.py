"""Simulated annealing (Kirkpatrick et al., 1983): many chains cool together.

Newton's method then polishes the best points that they found.
"""

import numpy as np

from likeliest._numerics.arrays import Floats, Real
from likeliest._optimize.newton import newton
from likeliest._optimize.problem import Problem, Solution, Trace

_CHAINS = 48
_SWEEPS = 200
_POLISHED = 12


def anneal(problem: Problem, start: Floats, reach: Real, seed: int) -> Solution:
    """Search globally. `reach` is how far from `start`, by coordinate, a peak may well lie."""
    rng = np.random.default_rng(seed)
    count, size = start.shape
    which = np.repeat(np.arange(count), _CHAINS)
    low, high = problem.low[which], problem.high[which]
    reach = np.minimum(np.broadcast_to(reach, start.shape)[which], high - low)

    def propose(points: Floats) -> tuple[Floats, Floats]:
        # Steps of every length, so that a chain can both cross the range and settle in a spike.
        lengths = reach * 10 ** rng.uniform(-3, 0.3, (len(points), 1))
        moves = rng.standard_normal(points.shape) * (rng.random(points.shape) < max(0.5, 1 / size))
        trial = np.clip(points + lengths * moves, low, high)
        return trial, np.nan_to_num(problem.values(trial, which), nan=-np.inf, neginf=-np.inf)

    point, value = propose(start[which])
    best, best_value = point.copy(), value.copy()
    temperature = np.repeat(_spread(value.reshape(count, _CHAINS)), _CHAINS)
    cooling = (np.minimum(0.05, 1e-3 * temperature) / temperature) ** (1 / _SWEEPS)
    history = []
    for _ in range(_SWEEPS):
        trial, trial_value = propose(point)
        accepted = trial_value >= value - temperature * rng.standard_exponential(len(value))
        accepted &= trial_value > -np.inf
        point[accepted] = trial[accepted]
        value[accepted] = trial_value[accepted]
        record = value > best_value
        best[record], best_value[record] = point[record], value[record]
        temperature = temperature * cooling
        history.append(best_value[:_CHAINS].max())

    ranks = np.argsort(-best_value.reshape(count, _CHAINS))[:, :_POLISHED]
    finalists = (ranks + _CHAINS * np.arange(count)[:, None]).ravel()
    polished = newton(problem.of(which[finalists]), best[finalists])
    merit = np.where(polished.converged, polished.value, -np.inf).reshape(count, _POLISHED)
    winners = merit.argmax(axis=1) + _POLISHED * np.arange(count)
    trace = Trace("annealing", np.array([*history, polished.value[winners[0]]]))
    found = (
        polished.point,
        polished.value,
        polished.converged,
        polished.covariance,
        polished.active_bounds,
    )
    point, value, converged, covariance, held = (each[winners] for each in found)
    return Solution(point, value, converged, covariance, held, trace)


def _spread(values: Floats) -> Floats:
    """A starting temperature per function: the fall from its best value to a middling one."""
    ordered = -np.sort(-values, axis=1)
    middle = np.take_along_axis(ordered, np.isfinite(ordered).sum(1, keepdims=True) // 2, axis=1)
    fall: Floats = np.nan_to_num(ordered[:, 0] - middle[:, 0], nan=1.0, posinf=1.0)
    return np.maximum(fall, 1.0)

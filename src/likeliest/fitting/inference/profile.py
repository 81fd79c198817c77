"""Profile-likelihood intervals: how far a quantity can move before the best fit falls too much."""

from functools import partial

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.roots import bisect, find_root
from likeliest.distributions.family import Family, Params
from likeliest.fitting.inference.function_profile import BRIEF_SEARCH, FunctionProfile, movable
from likeliest.fitting.inference.interval import Interval
from likeliest.fitting.inference.quantity import Measure, Quantity
from likeliest.fitting.likelihood.objective import Objective
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.search.local import Estimates, local_maximize


def interval(
    objective: Objective, batch_index: int, found: Estimates, of: Quantity, level: float
) -> Interval:
    """The values whose profile lies within the chi-square limit of the maximum.

    Where the estimate makes the data certain, as p = 0 does no events, the likelihood is their
    probability. The values at which that exceeds (1 - level) / 2 are the exact interval.
    """
    certain = objective.prior is None and objective.family.discrete and found.boundary[0]
    if certain and found.value[0] > -1e-12:
        limit, method = -np.log((1 - level) / 2), "exact"
    else:
        limit, method = _allowed_drop(objective, batch_index, of, level), "profile"
    return Interval(*_ends(objective, batch_index, found, of, of.measure(), limit), level, method)


def _ends(
    objective: Objective,
    batch_index: int,
    found: Estimates,
    of: Quantity,
    measure: Measure,
    limit: float,
) -> tuple[float, float]:
    family, free = objective.family, objective.free
    name = family._aliases.get(of.name or "", (of.name,))[0]

    def at(params: Params) -> Real:
        return measure(family._unchecked(params))

    if name in free or len(free) == 1:
        moved = str(name) if name in free else free[0]
        path = ParameterProfile(objective, batch_index, found, moved)
        low, high = path.end(-1, limit), path.end(1, limit)
        # With one parameter, a function's interval is the image of the parameter's.
        may_turn = of.name is None and high < np.inf
        values = np.linspace(low, high, 65) if may_turn else np.array([low, high])
        image = at(found.params | {moved: np.append(values, found.params[moved])})
        return float(np.min(image)), float(np.max(image))
    if of.quantile is not None and family.discrete and free:
        return _count_quantile(objective, batch_index, found, of.quantile, limit)
    if not free:
        known = float(np.ravel(at(found.params))[0])
        return known, known
    curve = FunctionProfile(objective, batch_index, found, measure)
    return curve.end(-1, limit), curve.end(1, limit)


def _allowed_drop(objective: Objective, batch_index: int, of: Quantity, level: float) -> Real:
    """Half a chi-square quantile; but for an end of the support, the fall is exponential."""
    free, specs = objective.free, objective.family.parameters()
    ends = [each for each in free if specs[each].kind == "end"]
    if of.name in ends or (of.name is None and len(ends) == len(free)):
        n = objective.weight[batch_index]
        return -np.log1p(-level) * n / max(n - len(free) + 1, 1e-9)
    return special.ndtri(0.5 + level / 2) ** 2 / 2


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
        params = self.visited[max(inner, key=abs)] | {self.name: np.array([self._value(position)])}
        if self.others:
            params = local_maximize(
                self.objective, self.batch_indices, params, self.others, BRIEF_SEARCH
            ).params
        value = self.objective.value(params, self.batch_indices)[0]
        if not np.isfinite(value):
            return np.inf
        self.visited[position] = params
        return max(float(self.top - value), 0.0)


def _count_quantile(
    objective: Objective, batch_index: int, found: Estimates, p: float, limit: float
) -> tuple[float, float]:
    """A count is a plausible p-quantile if the interval for its cdf allows that."""
    estimate = float(objective.family._unchecked(found.params).quantile(p)[0])

    def reaches(side: int, count: Floats) -> Real:
        def log_odds(distribution: Family) -> Real:
            return distribution.logcdf(count) - distribution.logsf(count)

        ends = _ends(objective, batch_index, found, Quantity(), log_odds, limit)
        return np.asarray(ends[side] >= special.logit(p))

    may_reach, must_reach = partial(reaches, 1), partial(reaches, 0)
    low = bisect(may_reach, np.float64(-1), estimate, whole=True)
    beyond = estimate
    while not must_reach(np.array(beyond)):
        beyond = 2 * beyond + 1
        if beyond > 1e6 * (estimate + 1):
            return float(low), np.inf
    high = bisect(must_reach, np.float64(estimate - 1), beyond, whole=True)
    return float(low), float(high)

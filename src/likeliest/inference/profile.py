"""Profile-likelihood intervals: how far a quantity can move before the best fit falls too much."""

from functools import partial

import numpy as np
from scipy import special

from likeliest.distributions.family import Family, Params
from likeliest.estimation.chart import Chart
from likeliest.estimation.climb import Estimates, climb
from likeliest.estimation.objective import Objective
from likeliest.inference.function_profile import BRIEF_SEARCH, FunctionProfile, movable
from likeliest.inference.quantity import Measure, Quantity
from likeliest.numerics.arrays import Floats, Real
from likeliest.numerics.inversion import crossing, first_reaching


def interval(
    objective: Objective,
    target: int,
    found: Estimates,
    of: Quantity,
    measure: Measure,
    level: float,
) -> tuple[float, float]:
    """The values whose profile lies within the chi-square limit of the maximum."""
    family, free = objective.family, objective.free
    name = family.aliases.get(of.name or "", (of.name,))[0]
    ends = [each for each in free if family.parameters()[each].kind == "end"]
    limit = special.ndtri(0.5 + level / 2) ** 2 / 2
    if name in ends or (name is None and len(ends) == len(free)):
        # For an end of the support the fall is exponential, not half a chi-square.
        n = objective.weight[target]
        limit = -np.log1p(-level) * n / max(n - len(free) + 1, 1e-9)

    def at(params: Params) -> Real:
        return measure(family.unchecked(params))

    if name in free or len(free) == 1:
        name = name if name in free else free[0]
        path = ParameterPath(objective, target, found, str(name))
        low, high = (path.end(side, limit) for side in (-1, 1))
        # With one parameter, a function's interval is the image of the parameter's.
        image = at(
            found.params
            | {
                str(name): np.linspace(low, high, 65)
                if of.name is None and high < np.inf
                else np.array([low, high])
            }
        )
        return float(np.min(image)), float(np.max(image))
    if of.quantile is not None and family.discrete and free:
        return _count_quantile(objective, target, found, of.quantile, level)
    if not free:
        known = float(np.ravel(at(found.params))[0])
        return known, known
    curve = FunctionProfile(objective, target, found, measure)
    return curve.end(-1, limit), curve.end(1, limit)


class ParameterPath:
    """Best fits with one parameter held. Position 0 is the estimate, and 1 is a large step on."""

    def __init__(self, objective: Objective, target: int, found: Estimates, name: str) -> None:
        self.objective = objective
        self.targets = np.array([target])
        self.top = found.value[0]
        self.name, self.domain = name, objective.family.parameters()[name].domain
        self.visited: dict[float, Params] = {0.0: found.params}
        self.origin = found.params[name][0]
        free = movable(objective, found.params)
        self.others = [each for each in free if each != name]
        if name not in free:
            outwards = np.sign(self.domain.coordinate(self.origin))
            self.origin = self.domain.move(self.domain.middle, 30 * outwards)
        chart = Chart(
            objective.family,
            found.params | {name: np.array([self.origin])},
            [name],
            objective.bounds,
        )
        self.unit, self.bounds = chart.units[0, 0], chart.bounds[0]
        se = found.errors.se[0, list(found.params).index(name)] / abs(
            chart.slopes(np.zeros((1, 1))).item()
        )
        self.step = min(se, 0.5) if se > 0 else 0.1 / np.sqrt(objective.weight[target])
        far = 1e12 if self.domain.low == -np.inf else 100.0
        self.edges = max(chart.low.item(), -far), min(chart.high.item(), far)

    def end(self, side: int, limit: float) -> float:
        """The value on one side at which the drop reaches `limit`, or else the bound."""
        edge, stride = self.edges[side > 0], self.step
        inner = 0.0, 0.0
        while inner[0] != edge:
            far = side * min(abs(inner[0]) + stride, abs(edge))
            if (fall := self._drop(far)) > limit:
                return self._value(crossing(self._drop, limit, inner, (far, fall)))
            inner, stride = (far, fall), 1.5 * stride
        return self.bounds[side > 0]

    def drop_at(self, value: float) -> float:
        """How far the best fit with this value lies below the maximum."""
        if not self.bounds[0] <= value <= self.bounds[1]:
            return np.inf
        return self._drop(
            (self.domain.coordinate(value) - self.domain.coordinate(self.origin)) / self.unit
        )

    def _value(self, position: float) -> float:
        return float(self.domain.move(self.origin, position * self.unit))

    def _drop(self, position: float) -> float:
        """Each search starts from the nearest one on the way out."""
        inner = [
            known for known in self.visited if known * position >= 0 and abs(known) <= abs(position)
        ]
        params = self.visited[max(inner, key=abs)] | {self.name: np.array([self._value(position)])}
        if self.others:
            params = climb(self.objective, self.targets, params, self.others, BRIEF_SEARCH).params
        if not np.isfinite(value := self.objective.value(params, self.targets)[0]):
            return np.inf
        self.visited[position] = params
        return max(float(self.top - value), 0.0)


def _count_quantile(
    objective: Objective, target: int, found: Estimates, p: float, level: float
) -> tuple[float, float]:
    """A count is a plausible p-quantile if the interval for its cdf allows that."""
    estimate = float(objective.family.unchecked(found.params).quantile(p)[0])

    def reaches(side: int, count: Floats) -> Real:
        def log_odds(member: Family) -> Real:
            return member.logcdf(count) - member.logsf(count)

        return np.asarray(
            interval(objective, target, found, Quantity(), log_odds, level)[side]
            >= special.logit(p)
        )

    low = first_reaching(partial(reaches, 1), np.float64(-1), estimate, whole=True)
    high = estimate
    while not reaches(0, np.array(high)):
        if (high := 2 * high + 1) > 1e6 * (estimate + 1):
            return float(low), np.inf
    return float(low), float(
        first_reaching(partial(reaches, 0), np.float64(estimate - 1), high, whole=True)
    )

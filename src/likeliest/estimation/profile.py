"""Profile-likelihood intervals: how far a quantity can move before the best fit falls too much."""

import dataclasses
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from likeliest.distributions.family import Family, Params
from likeliest.estimation.chart import Chart
from likeliest.estimation.climb import Estimates, climb
from likeliest.estimation.objective import Objective
from likeliest.estimation.result import Quantity
from likeliest.numerics.arrays import Floats, Integers, Real
from likeliest.numerics.differences import differenced
from likeliest.numerics.inversion import first_reaching
from likeliest.numerics.jets import Jet
from likeliest.solvers.newton import newton
from likeliest.solvers.problem import Landscape, Slopes, entries

Measure = Callable[[Family], Real]

_SEARCH = partial(newton, evaluations=80)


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
        low, high = (path.value(_crossing(path, side, limit)) for side in (-1, 1))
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
    if of.quantile is not None and family.discrete:
        return _count_quantile(objective, target, found, of.quantile, level)
    curve = _FunctionPath(objective, target, found, measure)
    return curve.value(_crossing(curve, -1, limit)), curve.value(_crossing(curve, 1, limit))


class _Path:
    """Best fits along a path from the maximum, at position 0. Each starts from the nearest."""

    step: float  # a first stride, about one standard error
    edges: tuple[float, float]

    def __init__(self, objective: Objective, target: int, found: Estimates) -> None:
        self.objective, self.targets, self.top = objective, np.array([target]), found.value[0]
        self.visited: dict[float, Params] = {0.0: found.params}
        specs = objective.family.parameters()
        # A parameter that sits at an infinitely distant limit stays there.
        self.free = [
            name
            for name in objective.free
            if np.isfinite(specs[name].domain.coordinate(found.params[name][0]))
        ]

    def drop(self, position: float) -> float:
        """How far the best fit at a position lies below the maximum."""
        inner = (
            [known for known in self.visited if 0 <= known / position <= 1] if position else [0.0]
        )
        params = self.fit(position, self.visited[max(inner, key=abs)])
        value = self.objective.value(params, self.targets)[0]
        if not np.isfinite(value):
            return np.inf
        self.visited[position] = params
        return max(float(self.top - value), 0.0)

    def fit(self, position: float, near: Params) -> Params:
        raise NotImplementedError


class ParameterPath(_Path):
    """One parameter is held at each value in turn."""

    def __init__(self, objective: Objective, target: int, found: Estimates, name: str) -> None:
        super().__init__(objective, target, found)
        self.name, self.domain = name, objective.family.parameters()[name].domain
        self.estimate = self.origin = found.params[name][0]
        if name not in self.free:
            self.origin = self.domain.move(
                self.domain.middle, np.sign(self.domain.coordinate(self.estimate)) * 30
            )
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

    def value(self, position: float) -> float:
        """The parameter at a position, or its bound at an edge."""
        if position <= self.edges[0] or position >= self.edges[1]:
            return self.bounds[position >= self.edges[1]]
        return float(self.domain.move(self.origin, position * self.unit))

    def drop_at(self, value: float) -> float:
        """`drop`, by the parameter's own value."""
        if not self.bounds[0] <= value <= self.bounds[1]:
            return np.inf
        return self.drop(
            (self.domain.coordinate(value) - self.domain.coordinate(self.origin)) / self.unit
        )

    def fit(self, position: float, near: Params) -> Params:
        start = near | {self.name: np.array([self.domain.move(self.origin, position * self.unit)])}
        others = [name for name in self.free if name != self.name]
        return (
            climb(self.objective, self.targets, start, others, _SEARCH).params if others else start
        )


class _FunctionPath(_Path):
    """A penalty pulls the function towards each value in turn.

    Wherever the pull ends, the fit is the best among those with that value of the function: a
    point on its profile. So no parameter has to be eliminated by hand.
    """

    def __init__(
        self, objective: Objective, target: int, found: Estimates, measure: Measure
    ) -> None:
        super().__init__(objective, target, found)
        self.measure, self.step, self.edges = measure, 0.7, (-40.0, 40.0)
        self.centre = float(np.ravel(measure(objective.family.unchecked(found.params)))[0])
        if not np.isfinite(self.centre):
            raise ValueError(
                f"The function is {self.centre} at the estimate, so it has no interval."
            )
        chart = Chart(objective.family, found.params, self.free, objective.bounds)
        places = [list(found.params).index(name) for name in self.free]
        slopes = np.abs(chart.slopes(np.zeros(chart.low.shape))[0].diagonal())
        spread = np.nan_to_num(
            found.errors.se[0, places] / slopes, nan=objective.weight[target] ** -0.5
        )
        self.strides = list(np.minimum(0.01 * spread, 1e-3))
        gradient = self._jet(chart, np.zeros(chart.low.shape), np.arange(1)).first
        self.scale = (
            float(
                np.sqrt(
                    sum((gradient[i] * each).item() ** 2 for i, each in enumerate(spread))
                    / len(spread)
                )
            )
            if self.free
            else 0.0
        )
        if not self.scale > 0:
            raise ValueError("The function is level at the estimate. Use a bootstrap interval.")

    def value(self, position: float) -> float:
        """The function at a visited position. At an edge it is infinite, unless it has a limit."""
        reached = float(
            np.ravel(
                self.measure(
                    self.objective.family.unchecked(self.visited.get(position, self.visited[0.0]))
                )
            )[0]
        )
        runaway = (
            position in self.edges
            and not abs(np.arcsinh((reached - self.centre) / self.scale)) < 15
        )
        return float(np.sign(position) * np.inf) if runaway else reached

    def fit(self, position: float, near: Params) -> Params:
        pulled = dataclasses.replace(self.objective, penalty=partial(self._pull, position))
        vars(pulled).update(
            {name: kept for name, kept in vars(self.objective).items() if name == "summary"}
        )
        return climb(pulled, self.targets, near, self.free, _SEARCH).params

    def _jet(self, chart: Chart, points: Floats, which: Integers) -> Jet:
        def at(*steps: Floats) -> Real:
            return self.measure(chart.family.unchecked(chart.params(steps, which))) + np.zeros(
                len(which)
            )

        variables = [Jet.variable(points[:, i], i) for i in range(points.shape[1])]
        strides = [self.strides[self.free.index(name)] for name in chart.free]
        jet: Jet = differenced(
            at, variables, strides, list(zip(chart.low[which].T, chart.high[which].T, strict=True))
        )
        return jet

    def _pull(self, position: float, chart: Chart, plain: Landscape) -> Landscape:
        def slopes(points: Floats, which: Integers) -> Slopes:
            size = points.shape[1]
            # Distances grow logarithmically, so that a far end needs no stiffer a pull.
            miss = (
                np.arcsinh((self._jet(chart, points, which) - self.centre) / self.scale) - position
            )
            penalty = np.stack(np.broadcast_arrays(*entries(miss * miss * -8.0, size)), axis=1)
            return Slopes(*map(np.add, plain.slopes(points, which), Slopes.unpack(penalty, size)))

        return dataclasses.replace(plain, slopes=slopes, values=lambda *at: slopes(*at).value)


def _crossing(path: _Path, side: int, limit: float) -> float:
    """The position on one side at which the drop reaches `limit`, or the edge if it never does."""

    def excess(position: float) -> float:  # the root of the drop is nearly linear
        return float(np.sqrt(min(path.drop(position), 1e6)) - np.sqrt(limit))

    edge = path.edges[side > 0]
    near, below, stride = 0.0, -np.sqrt(limit), path.step
    while True:
        far = side * min(abs(near) + stride, abs(edge))
        if far == near or ((above := excess(far)) <= 0 and far == edge):
            return edge
        if above > 0:
            break
        near, below, stride = far, above, 1.5 * stride
    for attempt in range(200):  # the secant method, falling back on bisection
        middle = (
            (near + far) / 2
            if above > 100 or attempt % 4 == 3
            else near - below * (far - near) / (above - below)
        )
        if abs(here := excess(middle)) < 1e-7:
            return middle
        near, below, far, above = (
            (middle, here, far, above) if here < 0 else (near, below, middle, here)
        )
        if abs(far - near) < 1e-10 * path.step:
            break
    return near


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

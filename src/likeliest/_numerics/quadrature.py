"""Adaptive quadrature in log space, for many integrals at once and at any scale.

Each range is cut into panels, which are split until a Gauss-Lobatto rule in log |x| is exact on
them. The rule sees both ends of a panel, so a steep tail cannot hide between its nodes. If
`whole`, an integral from a to b is the sum over the integers a <= k < b.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.runner import row_blocks
from likeliest._numerics.special import log1mexp

# The log of the function at x[node, panel], given the integral that each panel belongs to.
Integrand = Callable[[Floats, Integers], Floats]

_NODES = 16
_CUTS = np.linspace(0, 1, 6)[:, None]  # where a panel is split
_TOLERANCE = 1e-9  # of the last Legendre coefficients: on a smooth panel the error is its square
_NEGLIGIBLE = np.log(1e-15)  # an error, as a share of the whole integral
_MOST_PANELS = 4000  # for each integral: only rounding noise in the function asks for more
_MAGNITUDES = np.exp([-690, -300, -100, -40, -16, -6, -2, 0, 2, 6, 16, 40, 100])
_PROBES = 10.0 ** np.r_[12:40:2, 40:140:10]
_COUNTS = np.array([16, 32, 48, 64, 256, 4096, 1e6, 1e9])


def edges_between(low: Floats, high: Floats, whole: bool, farthest: Real = 1e300) -> Floats:
    """First panels for each range, as [integral, edge]. Past the last edge lies a power law."""
    ends = np.abs([low, high])
    last = np.minimum(1e130 * np.where(ends < np.inf, ends, 0).max(axis=0, initial=1), farthest)
    inner = np.minimum(_COUNTS if whole else _MAGNITUDES, last[:, None])
    side = np.column_stack([inner, last, np.full(len(low), np.inf)])
    edges: Floats = np.column_stack([-side[:, ::-1], np.zeros(len(low)), side])
    return edges.clip(low[:, None], high[:, None])


def log_integral(
    log_f: Integrand, edges: Callable[[slice], Floats], count: int, whole: bool
) -> Floats:
    """The logs of `count` integrals, given the first edges of any block of them."""

    def of_block(block: slice) -> Floats:
        first = edges(block)
        owner, _, _, logs = _panels(lambda x, i: log_f(x, i + block.start), first, whole)
        return _log_totals(logs, owner, len(first))

    return np.concatenate([of_block(block) for block in row_blocks(count, cells=1024)])


class CumulativeTable:
    """The tails of several densities at the edges of their panels, as [density, edge]."""

    def __init__(self, log_f: Integrand, low: Floats, high: Floats, whole: bool) -> None:
        self.log_f, self.whole = log_f, whole
        first = edges_between(low, high + whole, whole, _reach(log_f, len(low)))
        owner, starts, _, logs = _panels(log_f, first, whole, is_density=True)
        self.log_total = _log_totals(logs, owner, len(low))
        order = np.lexsort([starts, owner])
        owner = owner[order]
        column = np.arange(len(owner)) - owner.searchsorted(owner)
        self.edges = np.tile((high + whole)[:, None], column.max(initial=0) + 2)
        self.edges[owner, column] = starts[order]
        masses = np.zeros(self.edges.shape)
        masses[owner, column] = np.exp(logs[order] - self.log_total[owner])
        self.above = masses[:, ::-1].cumsum(axis=1)[:, ::-1]
        self.below = np.roll(masses, 1, axis=1).cumsum(axis=1)

    def log_tail(self, x: Floats, owner: Integers, upper: bool) -> Floats:
        """log P(X > x) if `upper`, or else log P(X <= x), each for the density `owner`."""
        cut = np.clip(x + self.whole, self.edges[owner, 0], self.edges[owner, -1])
        tails = self._log_beyond(cut, owner, upper)
        if (near_one := tails > -1e-3).any():
            tails[near_one] = log1mexp(self._log_beyond(cut[near_one], owner[near_one], not upper))
        return tails

    def rough_quantile(self, p: Floats, owner: Integers) -> Floats:
        """Within a panel, the log odds are taken to be linear in log |x|."""
        odds = np.log(self.below / self.above).clip(-750, 750)
        goal = special.logit(p) - 1e-10  # so that a gap with no mass gives its lower end
        i = _panel_of(goal, owner, odds)
        left, right = odds[owner, i], odds[owner, i + 1]
        share = (p - self.below[owner, i]) / (self.below[owner, i + 1] - self.below[owner, i])
        share = np.where(right - left < 100, (goal - left) / (right - left), share)
        return _between(self.edges[owner, i], self.edges[owner, i + 1], share.clip(0, 1))

    def log_integral(self, log_f: Integrand, low: Floats, high: Floats, owner: Integers) -> Floats:
        """Integrals that start from these panels, and so miss none of the density's peaks."""

        def edges(block: slice) -> Floats:
            return np.clip(self.edges[owner[block]], low[block, None], high[block, None])

        return log_integral(log_f, edges, len(owner), self.whole) - self.log_total[owner]

    def _log_beyond(self, cut: Floats, owner: Integers, upper: bool) -> Floats:
        i = _panel_of(cut, owner, self.edges) + upper
        edge = self.edges[owner, i]
        part, _ = _rule(self.log_f, owner, *((cut, edge) if upper else (edge, cut)), self.whole)
        rest = (self.above if upper else self.below)[owner, i]
        tails: Floats = np.log(rest + np.exp(part - self.log_total[owner]))
        # The panels are exact to a share of the whole, so a far tail needs finer ones of its own.
        if (far := tails < np.log(1e-6)).any():
            at, which = cut[far], owner[far]
            low, high = (at, self.edges[which, -1]) if upper else (self.edges[which, 0], at)
            tails[far] = self.log_integral(lambda x, j: self.log_f(x, which[j]), low, high, which)
        return np.where(np.isnan(cut), np.nan, tails)


def _reach(log_f: Integrand, count: int) -> Floats:
    """How far out each density's formula can be trusted.

    Large terms that cancel leave only rounding error, which shows as an impossible amount of mass.
    """
    x = np.outer(np.concatenate([_PROBES, -_PROBES]), np.ones(count))
    impossible = log_f(x, np.arange(count)) + np.log(np.abs(x)) > 35
    return np.asarray(np.where(impossible, np.ceil(1e-7 * np.abs(x)), 1e300).min(axis=0))


def _panels(
    log_f: Integrand, edges: Floats, whole: bool, is_density: bool = False
) -> tuple[Integers, Floats, Floats, Floats]:
    """The final panels: the integral that each belongs to, its ends, and the log of its area."""
    count = len(edges)
    owner, panels = np.empty(0, np.intp), np.empty((4, 0))
    new = np.arange(count)
    while True:
        rows, columns = np.nonzero(edges[:, :-1] < edges[:, 1:])
        ends = edges[rows, columns], edges[rows, columns + 1]
        panels = np.hstack([panels, [*ends, *_rule(log_f, new[rows], *ends, whole)]])
        owner = np.concatenate([owner, new[rows]])
        low, high, logs, errors = panels
        totals, sizes = _log_totals(logs, owner, count), np.bincount(owner, minlength=count)
        split = (logs + errors > totals[owner] + _NEGLIGIBLE) & (sizes < _MOST_PANELS)[owner]
        if is_density and not split.any():
            # Mass that is missing lies in a further peak, which finer nodes may find.
            split = (
                ((totals < -1e-6) & (sizes < _MOST_PANELS / 4))[owner] & (low != 0) & (high != 0)
            )
        # A panel that is open, or only a few doubles wide, cannot be split.
        split &= high - low > np.maximum(1e-14 * np.abs([low, high]).max(axis=0), _NODES * whole)
        if not split.any():
            return owner, low, high, logs
        low, high = low[split], high[split]
        cuts = _between(low, high, _CUTS)
        if whole:
            cuts = np.minimum(low + _NODES * np.ceil((cuts - low) / _NODES), high)
        cuts[0], cuts[-1] = low, high
        edges, new, owner, panels = cuts.T, owner[split], owner[~split], panels[:, ~split]


def _rule(log_f: Integrand, owner: Integers, low: Floats, high: Floats, whole: bool) -> Floats:
    """The log of each panel's area, and that of its relative error unless it is within bounds."""
    found = np.full((2, len(owner)), -np.inf)
    short = (high - low <= _NODES) & whole

    def joined(x: Floats, which: Integers) -> Floats:
        """Straight lines between the terms of a long sum enclose the same area."""
        k = np.floor(x)
        terms = _finite(log_f(np.concatenate([k, k + 1]), which)).reshape(2, *x.shape)
        return np.asarray(np.logaddexp(*(terms + np.log([1 - (x - k), x - k]))))

    for chosen, summed in ((np.flatnonzero(short), True), (np.flatnonzero(~short), False)):
        for block in row_blocks(len(chosen), _NODES) if len(chosen) else ():
            i = chosen[block]
            if summed:
                k = low[i] + np.arange(_NODES)[:, None]
                top, terms = _scaled(np.where(k < high[i], log_f(k, owner[i]), -np.inf))
                found[0, i] = top + np.log(terms.sum(axis=0))
            else:
                found[:, i] = _lobatto(joined if whole else log_f, owner[i], low[i], high[i], whole)
    return found


def _lobatto(
    log_f: Integrand, owner: Integers, low: Floats, high: Floats, whole: bool
) -> tuple[Floats, Floats]:
    places, weights = _lobatto_rule()
    sign = np.where(high > 0, 1.0, -1.0)
    near, far = np.minimum(np.abs(low), np.abs(high)), np.maximum(np.abs(low), np.abs(high))
    to_zero, to_infinity = near == 0, far == np.inf
    near, far = np.where(to_zero, far / 8, near), np.where(to_infinity, near * 8, far)
    span = np.log1p((far - near) / near)
    x = near * np.exp(places * span)
    x[0], x[-1] = np.nextafter(near, far), np.nextafter(far, near)  # a support's end may be open
    logs = _finite(log_f(sign * x, owner))
    top, heights = _scaled(logs + places * span)
    mean, *last = weights @ heights
    area = near * span * mean
    if whole:  # the straight lines take half of each end's term
        area += sign * (heights[0] - heights[-1] * near / far) / 2
    error = np.hypot(*last) / mean
    noise = np.minimum(1e-14 * (np.abs(top) + 1 / span), 1e-3)
    found = np.where(low < high, top + np.log(area), -np.inf)
    if (open_ := (to_zero | to_infinity) & (low < high) & (top > -np.inf)).any():
        # An open panel holds a power law, whose area is infinite unless it falls fast enough.
        fall = ((logs[-1] - logs[0]) / span + 1) * np.where(to_zero, 1, -1)
        inner = np.where(to_zero, logs[-1] + np.log(far), logs[0] + np.log(near))
        found = np.where(open_, inner - np.log(np.where(fall > 1e-11, fall, 0)), found)
    inexact = (error > _TOLERANCE + noise) & ~open_
    return np.fmax(found, -np.inf), np.where(inexact, np.log(error), -np.inf)


@cache
def _lobatto_rule() -> tuple[Floats, Floats]:
    """Nodes from 0 to 1, and the weights of the mean and of the last two Legendre coefficients."""
    nodes = np.concatenate([[-1], np.polynomial.Legendre.basis(_NODES - 1).deriv().roots(), [1]])
    coefficients = np.linalg.inv(np.polynomial.legendre.legvander(nodes.real, _NODES - 1))
    return (nodes.real[:, None] + 1) / 2, coefficients[[0, -2, -1]]


def _between(low: Floats, high: Floats, share: Real) -> Floats:
    """The point a share of the way across: by ratio, or by difference from an end at 0."""
    by_ratio: Floats = low * (high / low) ** share
    return np.where(np.isfinite(by_ratio) & (high != 0), by_ratio, low + share * (high - low))


def _finite(logs: Floats) -> Floats:
    """Far outside its bulk, a formula may overflow to NaN or infinity. There it counts as 0."""
    return np.where(logs < np.inf, logs, -np.inf)


def _scaled(logs: Floats) -> tuple[Floats, Floats]:
    logs = _finite(logs)
    top = logs.max(axis=0)
    return top, np.exp(logs - np.maximum(top, -1e308))


def _log_totals(logs: Floats, owner: Integers, count: int) -> Floats:
    top = np.full(count, -np.inf)
    np.maximum.at(top, owner, logs)
    totals = top + np.log(np.bincount(owner, np.exp(logs - top[owner]), count))
    return np.asarray(np.where(np.isinf(top), top, totals))


def _panel_of(x: Floats, owner: Integers, rising: Floats) -> Integers:
    """The panel of row `owner` that holds x. Complex numbers sort by row and then by value."""
    table, keys = np.empty(rising.shape, complex), np.empty(x.shape, complex)
    table.real, table.imag = np.arange(len(rising))[:, None], np.fmin(rising, np.inf)
    keys.real, keys.imag = owner, np.fmin(x, np.inf)
    found: Integers = table.ravel().searchsorted(keys) - owner * rising.shape[1] - 1
    return found.clip(0, rising.shape[1] - 2)

"""The actions of least total risk, where some may be taken only so often.

This is a transportation problem. It is solved exactly by canceling negative cycles (Klein 1967) in
a graph whose nodes are the actions: along each edge go the rows that lose least by the change.
Rows move in batches whose size is halved down to one, so the number of steps grows with log n.
"""

import numpy as np

from likeliest._numerics.arrays import Floats, Integers

_ROUNDING = 1e-13  # a relative gain below this is none


def assign_within(risks: Floats, caps: Integers) -> Integers:
    """Each row's action, from risks as [row, action] and caps that add up to the rows or more."""
    rows = len(risks)
    capped, free = np.flatnonzero(caps < rows), np.flatnonzero(caps >= rows)
    if not len(capped):
        return np.asarray(risks.argmin(axis=1))
    actions = np.repeat(capped[:, None], rows, axis=1)  # as [node, row]
    if len(free):  # these are one node, which stands for each row's best among them
        actions = np.vstack([actions, free[risks[:, free].argmin(axis=1)]])
    costs = risks[np.arange(rows), actions]
    limits = np.append(caps[capped], rows)[: len(actions)]
    nodes = _greedy(costs, limits, start=(actions == risks.argmin(axis=1)).argmax(axis=0))
    if _improved(costs, limits, nodes, batch=1, most=1):
        for power in reversed(range(int(caps[capped].max()).bit_length())):
            _improved(costs, limits, nodes, batch=1 << power)
    return np.asarray(actions[nodes, np.arange(rows)])


def _greedy(costs: Floats, limits: Integers, start: Integers) -> Integers:
    """A node that is too full keeps the rows that gain most from it. One cap needs no more."""
    nodes, open_nodes = start, np.arange(len(limits))
    while (excess := np.bincount(nodes, minlength=len(limits)) - limits).max() > 0:
        full = excess.argmax()
        open_nodes = open_nodes[open_nodes != full]
        own = np.flatnonzero(nodes == full)
        others = costs[np.ix_(open_nodes, own)]
        leaving = np.argsort(costs[full, own] - others.min(axis=0), kind="stable")[limits[full] :]
        nodes[own[leaving]] = open_nodes[others[:, leaving].argmin(axis=0)]
    return nodes


def _improved(
    costs: Floats, limits: Integers, nodes: Integers, batch: int, most: int | None = None
) -> bool:
    """Move batches of rows round cycles, in place, until none gains. Returns whether any did."""
    size = len(limits)
    edges, spare = np.empty((size, size)), np.empty(size, bool)
    members, changed, cycles = {}, list(range(size)), 0
    while cycles != most:
        for node in changed:
            members[node] = own = np.flatnonzero(nodes == node)
            spare[node] = limits[node] - len(own) >= batch
            edges[node] = np.inf
            if len(own) >= batch:  # an edge costs what the last row of its batch would lose
                losses = costs.take(own, axis=1) - costs[node].take(own)
                losses.partition(batch - 1, axis=1)
                edges[node] = losses[:, batch - 1]
        # A node with room may keep what it receives, at no cost.
        stays = spare[:, None] & (edges >= 0)
        changed = _negative_cycle(np.where(stays, 0, edges + _ROUNDING * np.abs(edges)))
        if not changed:
            break
        for node, to in zip(changed, np.roll(changed, -1), strict=True):
            if not stays[node, to]:
                own = members[node]
                losses = costs[to].take(own) - costs[node].take(own)
                nodes[own[losses.argpartition(batch - 1)[:batch]]] = to
        cycles += 1
    return cycles > 0


def _negative_cycle(edges: Floats) -> list[int]:
    """The nodes of a negative cycle with the fewest edges, in order, or none."""
    walks, last_stops = edges, []  # the cheapest walk of each length between any two nodes
    for _ in range(len(edges) - 1):
        longer = walks[:, :, None] + edges
        last_stops.append(longer.argmin(axis=1))
        walks = longer.min(axis=1)
        if walks.diagonal().min() < 0:
            cycle = [start := int(walks.diagonal().argmin())]
            for stops in reversed(last_stops):
                cycle.append(int(stops[start, cycle[-1]]))
            return cycle[::-1]
    return []

"""Shapley (1953) values: what each player adds to a game, averaged over the orders of joining."""

from collections.abc import Callable
from functools import cache
from math import comb

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._numerics.runner import row_blocks

MOST_EXACT = 8  # players, whose 256 coalitions lie along 70 orders

# From orders as [order, step], the worth of the players so far, as [order, step, row].
Game = Callable[[Integers], Floats]


def shapley_values(game: Game, players: int, most_orders: int, cells: int) -> Floats:
    """Each player's value as [player, row], where no players are worth 0.

    They are exact for a few players. For more they are a seeded estimate, which still adds up to
    the worth of all. `cells` is the memory that the game takes for one order.
    """
    if players <= MOST_EXACT:
        orders = _covering_orders(players)
        worths = np.concatenate([game(orders[part]) for part in row_blocks(len(orders), cells)])
        by_coalition = np.zeros((2**players, worths.shape[-1]))
        by_coalition[(1 << orders).cumsum(axis=1)] = worths
        return coalition_weights(players) @ by_coalition
    orders = _balanced_orders(players, most_orders)
    total: Floats = np.zeros((players, 1))
    for part in row_blocks(len(orders), cells):
        gains = np.diff(game(orders[part]), axis=1, prepend=0)
        total = total + gains[np.arange(len(gains))[:, None], orders[part].argsort()].sum(axis=0)
    return total / len(orders)


@cache
def coalitions(players: int) -> Mask:
    """Who is in each coalition, as [player, coalition]: player i is bit i of its number."""
    return np.asarray(np.arange(2**players) >> np.arange(players)[:, None] & 1, bool)


@cache
def coalition_weights(players: int) -> Floats:
    """The matrix that turns the worths of all coalitions into Shapley values."""
    members = coalitions(players)
    chance = np.array([1 / (players * comb(players - 1, others)) for others in range(players)])
    sizes = chance[members.sum(axis=0) - members]
    return np.asarray(np.where(members, sizes, -sizes))


@cache
def _covering_orders(players: int) -> Integers:
    """The fewest orders that pass through every coalition: de Bruijn's symmetric chains."""
    chains: list[tuple[list[int], list[int]]] = [([], [])]  # the first coalition, and who joins
    for new in range(players):
        shortened = [([*first, new], joining[:-1]) for first, joining in chains if joining]
        chains = [(first, [*joining, new]) for first, joining in chains] + shortened
    return np.array([list(dict.fromkeys([*a, *b, *range(players)])) for a, b in chains])


@cache
def _balanced_orders(players: int, most: int) -> Integers:
    """Rows of a random Latin square, which puts each player once in each place, and their reverses.

    An order and its reverse share the interaction of any two players exactly.
    """
    rng = np.random.default_rng(0)
    shifts, places, names = (rng.permutation(players) for _ in range(3))
    orders = names[(shifts[: max(1, most // 2), None] + places) % players]
    return np.concatenate([orders, orders[:, ::-1]])
